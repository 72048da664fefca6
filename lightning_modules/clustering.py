"""Scoring clusters against the true classes."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from torchmetrics import Metric

from alignlab.core.labels import agreement
from alignlab.lightning_modules.method import Scoring
from alignlab.lightning_modules.metrics import ColumnMean, Row
from alignlab.solvers.clustering.common.estimator import fit_copy

_AFFINITY_PIXELS = 200


class ClusteringScoring(Scoring):
    """Scores any scikit-learn clusterer.

    Args:
        give_count: Whether the method is told the number of classes, or must estimate it.
    """

    def __init__(self, give_count: bool = True, seed: int = 0) -> None:
        self.give_count = give_count
        self.seed = seed

    def predict(self, solver: Any, problem: dict[str, Any]) -> NDArray[Any]:
        count = problem.get("classes") if self.give_count else None
        return fit_copy(solver, problem["samples"].copy(), count, self.seed).labels_

    def score(self, solver: Any, problem: dict[str, Any]) -> Row:
        samples, truth, classes = problem["samples"], problem["labels"], problem["classes"]
        started, cpu_started = time.perf_counter(), time.process_time()
        fitted = fit_copy(solver, samples.copy(), classes if self.give_count else None, self.seed)
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        return {
            **({"set": problem["set"]} if "set" in problem else {}),
            "classes": classes,
            "draw": problem["draw"],
            "samples": len(truth),
            **agreement(truth, fitted.labels_),
            "clusters": len(np.unique(fitted.labels_)),
            "seconds": seconds,
            "cpu_seconds": cpu_seconds,
            "method": getattr(fitted, "method_", type(fitted).__name__),
            "_labels": fitted.labels_,
            "_affinity": _affinity_by_class(fitted, truth),
        }

    def metrics(self) -> dict[str, Metric]:
        return {name: ColumnMean(name) for name in ("accuracy", "nmi", "ari", "seconds")}


def _affinity_by_class(fitted: Any, truth: NDArray[Any]) -> NDArray[np.float32] | None:
    """The method's graph with the samples sorted by class, summed into a small picture."""
    if getattr(fitted, "affinity_matrix_", None) is None:
        return None
    classes = truth[getattr(fitted, "graph_rows_", slice(None))]
    pixel_of = np.arange(len(classes)) * min(len(classes), _AFFINITY_PIXELS) // len(classes)
    pooling = sparse.csr_array((np.ones(len(classes)), (pixel_of, np.argsort(classes, kind="stable"))))
    return sparse.csr_array(pooling @ fitted.affinity_matrix_ @ pooling.T).toarray().astype(np.float32)
