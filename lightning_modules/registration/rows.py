"""One pair's row of `samples.csv`. Worker processes import this, so it leaves out Lightning and torch."""

import json
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from alignlab.core.poses import Points, Pose, degrees_between, mean_displacement
from alignlab.core.registration import PoseEstimator, Registrar
from alignlab.solvers.registration import refine_and_verify

_warm_solvers: set[type] = set()


@dataclass(frozen=True)
class KnownPose:
    """Stands in for the network that has already registered this pair."""

    pose: Pose

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        return self.pose


def score_pair(solver: PoseEstimator | Registrar, problem: dict[str, Any], refine: bool, seed: int) -> dict[str, Any]:
    """A pose is right by the problem's `rule` or, without one, if its mean error is under the `tolerance`."""
    source, target, truth = (problem[key] for key in ("source", "target", "pose"))
    # Copies, so that a solver which works in place cannot change what it is scored on.
    clouds = source.copy(), target.copy()
    started = time.perf_counter()
    if isinstance(solver, Registrar):
        result = solver.register(*clouds, refine=refine, seed=seed)
        pose, seconds = result.transform, time.perf_counter() - started
    else:
        pose = solver.estimate(*clouds, seed=seed)
        seconds = time.perf_counter() - started
        result = refine_and_verify(source, target, pose, refine=refine, seed=seed)

    is_right = problem.get("rule") or (lambda found: mean_displacement(found, truth, source) < problem["tolerance"])
    refined_right = is_right(result.transform)
    return {
        "name": problem["name"],
        **problem.get("columns", {}),
        "rmse": mean_displacement(pose, truth, source),
        "right": is_right(pose),
        "rotation_error": degrees_between(pose, truth),
        "translation_error": float(np.linalg.norm((pose - truth)[:3] @ [*source.mean(axis=0), 1])),
        "milliseconds": 1000 * seconds,
        "refined_rmse": mean_displacement(result.transform, truth, source),
        "refined_right": refined_right,
        "listed_right": refined_right or any(map(is_right, result.alternatives)),
        "verdict": result.verdict,
        **({} if np.isnan(result.confidence) else {"confidence": result.confidence}),
        "sure": result.verdict == "sure",
        "sure_but_wrong": result.verdict == "sure" and not refined_right,
        "transform": json.dumps(pose.tolist()),
    }


def score_pair_in_worker(solver: Any, problem: dict[str, Any], refine: bool, seed: int) -> dict[str, Any]:
    """A process's first call loads compiled code, which is no part of a method's time, so that call is repeated."""
    if type(solver) not in _warm_solvers and not isinstance(solver, KnownPose):
        score_pair(solver, problem, refine, seed)
        _warm_solvers.add(type(solver))
    return score_pair(solver, problem, refine, seed)
