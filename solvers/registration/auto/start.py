"""The pose that a search starts from, so that a pair that is already nearly aligned stays so."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from alignlab.core.poses import Points, Pose, apply_pose
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.geometry.consensus import consensus_poses


class Origin(Enum):
    AS_STORED = auto()  # the clouds' own coordinates, which may mean nothing
    GUESS = auto()  # the user's, which is kept if it fits and no other pose is better
    ESTIMATE = auto()  # another method's, which is only refined: it fails if another pose is better


class Start(NamedTuple):
    """An input pose, and where it came from."""

    pose: Pose
    origin: Origin


@dataclass(frozen=True)
class Found:
    """What a search has found.

    Attributes:
        optimum: The local optimum beside the start, unless that was far from any fit.
        is_trusted: Whether the start was given, or ICP hardly moved it.
        elsewhere: Input poses in other parts of a large cloud, with their log odds.
    """

    hypotheses: HypothesisSet
    optimum: Hypothesis | None = None
    is_trusted: bool = False
    elsewhere: tuple[tuple[Pose, float], ...] = ()


def with_matches(
    problem: Problem, source: Points, target: Points, start: Start, estimates: list[Pose]
) -> tuple[Start, list[Pose]]:
    """With the poses on which matched points agree. One that far more agree on than on any other becomes the guess."""
    settings, reach = problem.settings, problem.settings.max_match_distance * problem.spacing * problem.unit
    poses = consensus_poses(source, target, reach, settings.consensus_poses)
    if len(poses) and start.origin is Origin.AS_STORED:
        best, *others = (np.linalg.norm(apply_pose(pose, source) - target, axis=1) < reach for pose in poses)
        rival = max(((each & ~best).sum() for each in others), default=0)
        start = Start(poses[0], Origin.GUESS) if best.sum() >= settings.consensus_lead * (rival + 1) else start
    return start, [*estimates, *poses]


def input_poses(found: Found | None) -> list[Pose]:
    """Every answer, the best first, and then the poses elsewhere."""
    if found is None:
        return []
    problem, answers = found.hypotheses.problem, found.hypotheses.answers()
    return [*(problem.to_input(each.pose) for each in answers), *(pose for pose, _ in found.elsewhere)]


def begin(problem: Problem, start: Start) -> Found:
    """A set of hypotheses that holds the optimum beside the start, if there is one."""
    settings, hypotheses = problem.settings, HypothesisSet(LearnedVerifier(problem))
    poses = first = problem.to_working(start.pose)[None]
    if start.origin is Origin.ESTIMATE:
        return Found(hypotheses, hypotheses.add(poses, settings.estimate_icp)[0], is_trusted=True)
    # A step at a time, since most starts are wrong and show it at once.
    for scale in settings.guess_icp.kernel_scales:
        poses = problem.icp(poses, replace(settings.guess_icp, kernel_scales=(scale,)), freeze_degenerate=True)
        if (motion := problem.distance(poses[0], first[0])) > settings.max_guess_motion:
            return Found(hypotheses)
    (optimum,) = hypotheses.add(poses)
    if max(optimum.overlaps) < settings.min_overlap:
        return Found(hypotheses)
    return Found(hypotheses, optimum, start.origin is Origin.GUESS or motion <= settings.trusted_guess_motion)
