"""Scoring matches against the true poses or partners."""

import json
import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from torchmetrics import Metric

from alignlab.core.alignment import Alignment, Matrix, Rows, closer_fraction
from alignlab.lightning_modules.method import Scoring
from alignlab.lightning_modules.metrics import ColumnMean, ColumnMedian, Row
from alignlab.solvers.alignment.base import Aligner

_MEANS = ("angle_error", "accuracy", "foscttm", "exact", "angle_error_with_anchors", "accuracy_with_anchors")


class AlignmentScoring(Scoring):
    """Scores leave the anchors out unless their names say otherwise.

    A match is right within the dataset's tolerance or, where it has classes instead of angles, in the right class.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def predict(self, solver: Aligner, problem: dict[str, Any]) -> Rows:
        return self._align(solver, problem).matches

    def _align(self, solver: Aligner, problem: dict[str, Any]) -> Alignment:
        x, y, anchors = (problem[key].copy() for key in ("x", "y", "anchors"))
        return solver.align(x, y, anchors, seed=self.seed + problem.get("draw", 0))

    def score(self, solver: Aligner, problem: dict[str, Any]) -> Row:
        started = time.process_time()
        result = self._align(solver, problem)
        seconds = time.process_time() - started
        unknown = np.ones(len(result.matches), dtype=bool)
        unknown[problem["anchors"][:, 0]] = False
        own, matched = problem["x_truth"], problem["y_truth"][result.matches]
        row = {"name": problem["name"], "draw": problem["draw"]}
        if problem["tolerance"] is None:
            right = own == matched
        else:
            errors = angle_errors(own, matched, problem["period"])
            right = errors <= problem["tolerance"] + 1e-9
            row |= {"angle_error": errors[unknown].mean(), "angle_error_with_anchors": errors.mean()}
            row["errors"] = json.dumps(errors[unknown].round(2).tolist())
        paired = np.flatnonzero(unknown & (problem["partners"] >= 0))
        if len(paired):
            partners = problem["partners"][paired]
            row["foscttm"] = foscttm(result.x_embedding, result.y_embedding, paired, partners)
            row["exact"] = np.mean(result.matches[paired] == partners)
        row |= {
            "accuracy": right[unknown].mean(),
            "accuracy_with_anchors": right.mean(),
            "distinct_matches": len(np.unique(result.matches)),
            "left_out_error": result.left_out_error,
            "confidence": result.confidence[unknown].mean(),
            "cpu_seconds": seconds,
            "choice": result.choice,
            "notes": "; ".join(result.notes),
            "_embeddings": (result.x_embedding, result.y_embedding),
            "_matches": result.matches,
            "_right": right,
        }
        return row

    def metrics(self) -> dict[str, Metric]:
        # The median leaves out the first call's compiling and loading.
        return {name: ColumnMean(name) for name in _MEANS} | {"cpu_seconds": ColumnMedian("cpu_seconds")}

    def summarise(self, samples: pd.DataFrame) -> dict[str, float]:
        """Each score over the problems that have it: only some have angles, and only some have partners."""
        scores = {}
        for name, metric in self.metrics().items():
            if name in samples:
                metric.update(samples.dropna(subset=name))
                scores[name] = float(metric.compute())
        return scores


def angle_errors(first: Matrix, second: Matrix, period: float | None) -> Matrix:
    errors = np.abs(first - second)
    return errors if period is None else np.minimum(errors % period, -errors % period)


def foscttm(x: Matrix, y: Matrix, x_rows: Rows, y_rows: Rows) -> float:
    """The share of the other set that lies closer than the true partner, over these pairs and both directions.

    Ties count half, so that a collapsed embedding scores 0.5, as chance does.
    """
    return (closer_fraction(cdist(x[x_rows], y), y_rows) + closer_fraction(cdist(y[y_rows], x), x_rows)) / 2
