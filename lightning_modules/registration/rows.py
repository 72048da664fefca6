"""One pair's row of `samples.csv`. Worker processes import this, so it leaves out Lightning and torch."""

import inspect
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alignlab.core.matches import MIN_INLIER_RATIO, Matches, checked_matches, inlier_ratio
from alignlab.core.poses import Points, Pose, degrees_between, mean_displacement
from alignlab.core.registration import Registrar, Registration
from alignlab.solvers.registration import AutoRegistrar
from alignlab.solvers.registration.descriptor_matcher import DescriptorMatcher, poses_of_matches

_warm_solvers: set[type] = set()

Attributes = tuple[Mapping[str, Any], Mapping[str, Any]]


@dataclass(frozen=True)
class KnownPose:
    """Stands in for the network that has already registered this pair."""

    pose: Pose

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        return self.pose


@dataclass(frozen=True)
class KnownMatches:
    """Stands in for the network that has already matched this pair."""

    matches: Matches

    def match(self, source: Points, target: Points, seed: int = 0) -> Matches:
        return self.matches


def gives_own_pose(solver: Any) -> bool:
    """Otherwise its pose is that of its matches, which `DescriptorMatcher.estimate` would only find again."""
    estimate = getattr(solver, "estimate", None)
    is_inherited = getattr(estimate, "__func__", None) is DescriptorMatcher.estimate
    return hasattr(solver, "register") or not (estimate is None or is_inherited)


def answer(
    solver: Any, source: Points, target: Points, refine: bool, seed: int, attributes: Attributes | None = None
) -> tuple[Pose, Registration | None, Matches | None, float]:
    """The method's best pose, its verdict and its matches where it has those, and the seconds that the pose took."""
    if not any(hasattr(solver, name) for name in ("register", "estimate", "match")):
        solver = DescriptorMatcher(solver)
    has_own_pose = gives_own_pose(solver)

    def clouds() -> tuple[Points, Points]:
        """Copies, so that a solver which works in place cannot change what it is scored on."""
        return source.copy(), target.copy()

    matches, given, started = None, clouds(), time.perf_counter()
    # Without `seed`, it is a helper that happens to have the name.
    if hasattr(solver, "match") and (not has_own_pose or "seed" in inspect.signature(solver.match).parameters):
        matches = checked_matches(solver.match(*given, seed=seed), source, target, "the rows from `match`")
        if not has_own_pose:
            return poses_of_matches(source, target, matches)[0], None, matches, time.perf_counter() - started
        given, started = clouds(), time.perf_counter()
    if isinstance(solver, Registrar):
        result = solver.register(*_for_auto(solver, given, attributes, seed), refine=refine, seed=seed)
        return result.transform, result, matches, time.perf_counter() - started
    return np.reshape(solver.estimate(*given, seed=seed), (-1, 4, 4))[0], None, matches, time.perf_counter() - started


def _for_auto(solver: Any, clouds: tuple[Points, Points], attributes: Attributes | None, seed: int) -> tuple[Any, Any]:
    """With their colours, as `alignlab.register` would hand them to it. Other solvers get the points alone."""
    if not attributes or not isinstance(solver, AutoRegistrar):
        return clouds
    first, second = (
        solver.prepare(cloud, attributes=own, seed=seed) for cloud, own in zip(clouds, attributes, strict=True)
    )
    return first, second


def score_pair(solver: Any, problem: dict[str, Any], refine: bool, seed: int) -> dict[str, Any]:
    """A pose is right by the problem's `rule` or, without one, if its mean error is under the `tolerance`."""
    source, target, truth = (problem[key] for key in ("source", "target", "pose"))
    pose, result, matches, seconds = answer(solver, source, target, refine, seed, problem.get("attributes"))
    auto = AutoRegistrar()
    result = result or auto.refine_and_verify(
        *_for_auto(auto, (source, target), problem.get("attributes"), seed), pose, refine=refine, seed=seed
    )

    is_right = problem.get("rule") or (lambda found: mean_displacement(found, truth, source) < problem["tolerance"])
    refined_right = is_right(result.transform)
    return {
        "name": problem["name"],
        **problem.get("columns", {}),
        "rmse": mean_displacement(pose, truth, source),
        "right": is_right(pose),
        "rotation_error": degrees_between(pose, truth),
        "translation_error": float(np.linalg.norm((pose - truth)[:3] @ [*source.mean(axis=0), 1])),
        **_stored_translation_error(pose, problem),
        **({} if matches is None else _match_columns(matches, problem)),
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


def _stored_translation_error(pose: Pose, problem: dict[str, Any]) -> dict[str, float]:
    """The benchmarks' translation error, which is taken at the origin of the source as it is stored."""
    if "move" not in problem:
        return {}
    return {"origin_error": float(np.linalg.norm(((pose - problem["pose"]) @ problem["move"])[:3, 3]))}


def _match_columns(matches: Matches, problem: dict[str, Any]) -> dict[str, Any]:
    distance = problem.get("inlier_distance") or problem["tolerance"]
    ratio = inlier_ratio(problem["source"], problem["target"], matches, problem["pose"], distance)
    return {"matches": len(matches), "inlier_ratio": ratio, "features_match": ratio > MIN_INLIER_RATIO}


def score_pair_in_worker(solver: Any, problem: dict[str, Any], refine: bool, seed: int) -> dict[str, Any]:
    """A process's first call loads compiled code, which is no part of a method's time, so that call is repeated."""
    if type(solver) not in _warm_solvers and not isinstance(solver, KnownPose | KnownMatches):
        score_pair(solver, problem, refine, seed)
        _warm_solvers.add(type(solver))
    return score_pair(solver, problem, refine, seed)
