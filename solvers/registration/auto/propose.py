"""Proposals from principal axes, from voting, and near a pose that is already found. All are working poses."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose, Poses, invert_pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.hypotheses import Hypothesis
from alignlab.solvers.registration.auto.learned.shared_points import coincidence
from alignlab.solvers.registration.auto.ppf import OrientedPoints, PairTable
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.settings import VotingPass
from alignlab.solvers.registration.geometry.axes import axis_alignments
from alignlab.solvers.registration.geometry.se3 import from_twists

_REFERENCES_AT_ONCE = 35


def axis_poses(problem: Problem, rotations: NDArray[np.float64], mirrored: bool = False) -> Poses:
    """Centroid onto centroid and axes onto axes, with each of the rotations (k, 3, 3) between them."""
    return axis_alignments(problem.moving_axes, problem.fixed_axes, -rotations if mirrored else rotations)


def variance_gap(problem: Problem) -> float:
    """The largest relative difference between the two clouds' principal variances."""
    floor = problem.spacing**2
    return float(np.abs((problem.moving_axes.variances + floor) / (problem.fixed_axes.variances + floor) - 1).max())


def symmetry_axes(problem: Problem) -> list[int]:
    """The principal axes about which the moving cloud's covariance is nearly symmetric, so that it fixes no angle."""
    others = (np.delete(problem.moving_axes.variances, axis) for axis in range(3))
    return [axis for axis, (low, high) in enumerate(others) if high <= (1 + problem.settings.similar_variance) * low]


def rotations_about(problem: Problem, pose: Pose, axes: list[int], angles: NDArray[np.float64]) -> Poses:
    """The pose rotated by each angle about each of these principal axes of the moving cloud."""
    frame = problem.moving_axes.frame
    twists = (np.eye(6)[axes, None] * angles[:, None]).reshape(-1, 6)
    return pose @ frame @ from_twists(twists) @ invert_pose(frame)


def scan_angle(problem: Problem, pose: Pose, axis: int) -> Pose:
    """The pose rotated about a principal axis by the angle at which most points coincide.

    On a surface of revolution only shared points can fix that angle, and ICP has no gradient towards it.
    """
    settings = problem.settings
    poses = rotations_about(problem, pose, [axis], np.arange(-np.pi, np.pi, settings.angle_step * problem.spacing))
    return poses[coincidence(problem.moving, problem.fixed, poses, settings.screening_samples).sum(axis=1).argmax()]


def voted_poses(problem: Problem, voting: VotingPass, mirrored: bool) -> Poses:
    """By point pair features, in order of falling votes. The table grows with a fixed cloud that has more points."""
    settings = problem.settings
    moving, fixed = (OrientedPoints(*level.keypoints[:2]) for level in problem.levels)
    growth = np.clip(len(fixed.points) / max(len(moving.points), voting.origins), 1, settings.wide_size_ratio)
    step = settings.voting_step * problem.spacing * np.sqrt(max(len(moving.points) / voting.resolution, 1))
    table = PairTable(fixed, int(voting.origins * growth), int(voting.partners * np.sqrt(growth)), step)

    def vote(start: int) -> tuple[Poses, NDArray[np.float64]]:
        references = slice(start, min(start + _REFERENCES_AT_ONCE, voting.last_reference))
        return table.vote(moving, references, voting.partners, settings.voting_peaks, mirrored=mirrored)

    starts = range(voting.first_reference, voting.last_reference, _REFERENCES_AT_ONCE)
    poses, votes = map(np.concatenate, zip(*threaded_map(vote, starts), strict=True))
    return poses[np.argsort(-votes, kind="stable")]


def slides(problem: Problem, hypothesis: Hypothesis, distance: float) -> Poses:
    """The pose moved by `distance` radii, both ways along the three weakest motions: as many as a plane leaves free."""
    weakest = problem.motions.eigenmotions(hypothesis.information)[1][:3]
    return hypothesis.pose @ problem.motions.poses(distance * np.concatenate([weakest, -weakest]))
