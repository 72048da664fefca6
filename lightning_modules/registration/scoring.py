"""Scoring a pose against the true one."""

import json
import time
from typing import Any

import numpy as np
from torchmetrics import Metric

from alignlab.core.poses import degrees_between, mean_displacement
from alignlab.core.registration import PoseEstimator, Registrar
from alignlab.lightning_modules.method import Scoring
from alignlab.lightning_modules.metrics import ColumnMean, ColumnMedian, Row
from alignlab.solvers.registration import refine_and_verify


class RegistrationScoring(Scoring):
    """Scores the method's own pose, and the pose and verdict that `alignlab.register` would make of it.

    Args:
        refine: Whether that second pose is refined.
    """

    def __init__(self, refine: bool = True, seed: int = 0) -> None:
        self.refine = refine
        self.seed = seed

    def warm_up(self, solver: PoseEstimator | Registrar, data: Any) -> None:
        self.score(solver, data.test_problem(0))

    def score(self, solver: PoseEstimator | Registrar, problem: dict[str, Any]) -> Row:
        source, target, truth, tolerance = (problem[key] for key in ("source", "target", "pose", "tolerance"))
        # Copies, so that a solver which works in place cannot change what it is scored on.
        clouds = source.copy(), target.copy()
        started = time.perf_counter()
        if isinstance(solver, Registrar):
            result = solver.register(*clouds, refine=self.refine, seed=self.seed)
            pose, seconds = result.transform, time.perf_counter() - started
        else:
            pose = solver.estimate(*clouds, seed=self.seed)
            seconds = time.perf_counter() - started
            result = refine_and_verify(source, target, pose, refine=self.refine, seed=self.seed)

        error, refined_error, *alternative_errors = (
            mean_displacement(candidate, truth, source) for candidate in (pose, result.transform, *result.alternatives)
        )
        return {
            "name": problem["name"],
            "rmse": error,
            "right": error < tolerance,
            "rotation_error": degrees_between(pose, truth),
            "translation_error": float(np.linalg.norm((pose - truth)[:3] @ [*source.mean(axis=0), 1])),
            "milliseconds": 1000 * seconds,
            "refined_rmse": refined_error,
            "refined_right": refined_error < tolerance,
            "listed_right": min([refined_error, *alternative_errors]) < tolerance,
            "verdict": result.verdict,
            "sure": result.verdict == "sure",
            "sure_but_wrong": result.verdict == "sure" and not refined_error < tolerance,
            "transform": json.dumps(pose.tolist()),
        }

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
