"""One registration or one merge with a known answer, and how it turned out."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import alignlab
from alignlab.core.multiway import Merge
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, mean_displacement, rms_radius
from alignlab.core.registration import Registration
from alignlab.datamodules.base import Problem
from alignlab.solvers.registration import AutoRegistrar, MultiwayRegistrar
from benchmarks.harness import timed
from benchmarks.registration_scans import clouds_of, is_right


class Outcome(NamedTuple):
    """`error` is the mean displacement of the source's points in its RMS radii, or NaN where no pose is right."""

    right: bool
    verdict: str
    confidence: float
    error: float


# From the solver's settings, or None for its defaults, to the outcome of each pair.
Trial = Callable[[Any], list[Outcome]]
# Whether a result is right, and its error.
Judgement = tuple[bool, float]
Judge = Callable[[Registration], Judgement]


def scored(trial: Trial, settings: Any) -> pd.DataFrame:
    """A row for each of its pairs, which share its CPU time."""
    cost = timed(trial, settings)
    rows = [
        (int(right), verdict, round(chance, 3), float(f"{error:.3g}")) for right, verdict, chance, error in cost.value
    ]
    return pd.DataFrame(rows, columns=Outcome._fields).assign(seconds=round(cost.cpu_seconds / len(rows), 3))


def registration(source: Any, target: Any, judge: Judge, **options: Any) -> Trial:
    """Through `alignlab.register`, as users run it."""
    return lambda settings: [
        _outcome(alignlab.register(source, target, AutoRegistrar(settings=settings), **options), judge)
    ]


def known_pair(problem: Problem, **options: Any) -> Trial:
    return registration(*clouds_of(problem), partial(by_rule, problem), **options)


def given_pose(problem: Problem, pose: Pose) -> Trial:
    def run(settings: Any) -> list[Outcome]:
        result = AutoRegistrar(settings=settings).refine_and_verify(
            problem["source"], problem["target"], pose, refine=True
        )
        return [_outcome(result, partial(by_rule, problem))]

    return run


def merge(scans: list[Points], pairs: list[tuple[int, int]], judge: Callable[[int, int, Pose], Judgement]) -> Trial:
    """Each of the pairs counts as `sure` if its scans are in one group, and else as `failed`."""

    def outcome(found: Merge, source: int, target: int) -> Outcome:
        if found.groups[source] != found.groups[target]:
            return Outcome(False, "failed", 0.0, np.nan)
        right, error = judge(source, target, invert_pose(found.poses[target]) @ found.poses[source])
        return Outcome(bool(right), "sure", 1.0, error)

    def run(settings: Any) -> list[Outcome]:
        found = MultiwayRegistrar(settings).merge(scans, processes=1)
        return [outcome(found, *pair) for pair in pairs]

    return run


def by_rule(problem: Problem, result: Registration) -> Judgement:
    return is_right(problem, result.transform), error_in_radii(result.transform, problem["pose"], problem["source"])


def error_in_radii(pose: Pose, truth: Pose, source: Points) -> float:
    points = source[:: 1 + len(source) // 2_000]
    return mean_displacement(pose, truth, points) / rms_radius(apply_pose(truth, points))


def _outcome(result: Registration, judge: Judge) -> Outcome:
    right, error = judge(result)
    return Outcome(bool(right), result.verdict, result.confidence, error)
