"""Scoring a pose against the true one."""

import time
from typing import Any

import numpy as np
import pandas as pd
from torch import nn
from torchmetrics import Metric

from alignlab.core.checks import whole_or_none
from alignlab.core.poses import Pose, mean_displacement
from alignlab.core.processes import parallel_calls
from alignlab.core.registration import RECALL_THRESHOLD, PoseEstimator, Registrar
from alignlab.core.threads import thread_count
from alignlab.lightning_modules.method import Scoring
from alignlab.lightning_modules.metrics import ColumnMean, ColumnMedian, Row
from alignlab.lightning_modules.registration.rows import (
    KnownMatches,
    KnownPose,
    answer,
    gives_own_pose,
    score_pair,
    score_pair_in_worker,
)
from alignlab.lightning_modules.registration.scan_figures import scan_figures, scene_mean

# A worker takes about as long to start as this many poses take to refine.
_PAIRS_WORTH_A_PROCESS = 40
# Those of a method that gives matches or descriptors, and their columns.
_MATCH_METRICS = {"inlier_ratio": "inlier_ratio", "feature_match_recall": "features_match"}


class RegistrationScoring(Scoring):
    """Scores the method's own pose, and the pose and verdict that `alignlab.register` would make of it.

    Args:
        refine: Whether that second pose is refined.
        processes: How many pairs are scored at once; None for one a core. Only the times depend on it. `auto` runs a
            solver alone, since it is being timed, and refines a network's poses on as many cores as pay.
    """

    def __init__(self, refine: bool = True, seed: int = 0, processes: int | str | None = "auto") -> None:
        self.processes = processes if processes == "auto" else whole_or_none("task.scoring.processes", processes)
        self.refine = refine
        self.seed = seed
        self._test_size = 0

    def warm_up(self, solver: PoseEstimator | Registrar, data: Any) -> None:
        self._test_size = data.test_size()
        self.score(solver, data.test_problem(0))

    def predict(self, solver: PoseEstimator | Registrar, problem: dict[str, Any]) -> Pose:
        return answer(solver, problem["source"], problem["target"], self.refine, self.seed)[0]

    def validation_error(self, solver: PoseEstimator | Registrar, problem: dict[str, Any]) -> float:
        return mean_displacement(self.predict(solver, problem), problem["pose"], problem["source"])

    def score_batch(self, solver: Any, problems: list[dict[str, Any]]) -> list[Row]:
        """A network registers the whole batch at once, and each pair is charged an equal part of the time."""
        problems = [_complete(problem) for problem in problems]
        has_network = isinstance(getattr(solver, "descriptor", None), nn.Module)
        if has_network and hasattr(solver, "match") and not gives_own_pose(solver):
            return self._score_matched_here(solver, problems)
        if not hasattr(solver, "estimate_batch"):
            return self._score_each([solver] * len(problems), problems, automatic=1)
        started = time.perf_counter()
        poses = solver.estimate_batch(*([problem[side] for problem in problems] for side in ("source", "target")))
        milliseconds = 1000 * (time.perf_counter() - started) / len(problems)
        rows = self._score_each([KnownPose(pose) for pose in poses], problems, automatic=self._worth_starting)
        return [row | {"milliseconds": milliseconds} for row in rows]

    def score(self, solver: PoseEstimator | Registrar, problem: dict[str, Any]) -> Row:
        return score_pair(solver, problem, self.refine, self.seed)

    def _score_matched_here(self, solver: Any, problems: list[dict[str, Any]]) -> list[Row]:
        """The network stays in this process, which has its GPU."""
        started = time.perf_counter()
        known = [KnownMatches(solver.match(pair["source"], pair["target"], seed=self.seed)) for pair in problems]
        milliseconds = 1000 * (time.perf_counter() - started) / len(problems)
        rows = self._score_each(known, problems, automatic=self._worth_starting)
        return [row | {"milliseconds": row["milliseconds"] + milliseconds} for row in rows]

    @property
    def _worth_starting(self) -> int:
        return max(1, min(thread_count(), self._test_size // _PAIRS_WORTH_A_PROCESS))

    def _score_each(self, solvers: list[Any], problems: list[dict[str, Any]], automatic: int) -> list[Row]:
        processes = automatic if isinstance(self.processes, str) else self.processes or thread_count()
        if processes == 1:
            return list(map(self.score, solvers, problems))
        calls = {n: (solvers[n], problem, self.refine, self.seed) for n, problem in enumerate(problems)}
        rows = dict(parallel_calls(score_pair_in_worker, calls, processes))
        return [rows[number] for number in calls]

    def summarise(self, samples: pd.DataFrame) -> dict[str, float]:
        figures = super().summarise(samples) | (scan_figures(samples) if "scene" in samples else {})
        for name, column in _MATCH_METRICS.items():
            if column in samples:
                figures[name] = float(samples[column].mean())
                figures |= {f"{name}_scene_mean": scene_mean(samples, column)} if "scene" in samples else {}
        if len(right := samples[samples["right"]]):
            figures["rotation_error_of_right"] = float(right["rotation_error"].mean())
            figures["translation_error_of_right"] = float(right.get("origin_error", right["translation_error"]).mean())
        return figures

    def averaged_columns(self) -> dict[str, str]:
        return super().averaged_columns() | _MATCH_METRICS

    def metrics(self) -> dict[str, Metric]:
        return {
            "rmse": ColumnMean("rmse"),
            "median_rmse": ColumnMedian("rmse"),
            "recall": ColumnMean("right"),
            "rotation_error": ColumnMean("rotation_error"),
            "translation_error": ColumnMean("translation_error"),
            "milliseconds": ColumnMean("milliseconds"),
            "refined_rmse": ColumnMean("refined_rmse"),
            "refined_recall": ColumnMean("refined_right"),
            "listed_recall": ColumnMean("listed_right"),
            "sure": ColumnMean("sure"),
            "sure_but_wrong": ColumnMean("sure_but_wrong"),
        }


def _complete(problem: dict[str, Any]) -> dict[str, Any]:
    """A user's own loader need only give the two clouds and the pose, in any precision."""
    arrays = {key: np.asarray(problem[key], dtype=np.float64) for key in ("source", "target", "pose")}
    return {"name": "", "tolerance": RECALL_THRESHOLD, **problem, **arrays}
