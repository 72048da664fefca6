"""Scoring a pose against the true one."""

import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from torchmetrics import Metric

from alignlab.core.poses import Points, Pose, degrees_between, mean_displacement
from alignlab.core.registration import RECALL_THRESHOLD, PoseEstimator, Registrar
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

    def predict(self, solver: PoseEstimator | Registrar, problem: dict[str, Any]) -> Pose:
        clouds = problem["source"].copy(), problem["target"].copy()
        if isinstance(solver, Registrar):
            return solver.register(*clouds, refine=self.refine, seed=self.seed).transform
        return solver.estimate(*clouds, seed=self.seed)

    def validation_error(self, solver: PoseEstimator | Registrar, problem: dict[str, Any]) -> float:
        return mean_displacement(self.predict(solver, problem), problem["pose"], problem["source"])

    def score_batch(self, solver: Any, problems: list[dict[str, Any]]) -> list[Row]:
        """A network registers the whole batch at once, and each pair is charged an equal part of the time."""
        problems = [_complete(problem) for problem in problems]
        if not hasattr(solver, "estimate_batch"):
            return super().score_batch(solver, problems)
        started = time.perf_counter()
        poses = solver.estimate_batch(*([problem[side] for problem in problems] for side in ("source", "target")))
        milliseconds = 1000 * (time.perf_counter() - started) / len(problems)
        return [
            self.score(_KnownPose(pose), problem) | {"milliseconds": milliseconds}
            for pose, problem in zip(poses, problems, strict=True)
        ]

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


@dataclass(frozen=True)
class _KnownPose:
    """Stands in for the network that has already registered this pair."""

    pose: Pose

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        return self.pose


def _complete(problem: dict[str, Any]) -> dict[str, Any]:
    """A user's own loader need only give the two clouds and the pose, in any precision."""
    arrays = {key: np.asarray(problem[key], dtype=np.float64) for key in ("source", "target", "pose")}
    return {"name": "", "tolerance": RECALL_THRESHOLD, **problem, **arrays}
