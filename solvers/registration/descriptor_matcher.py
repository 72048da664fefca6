"""Descriptors as a registration method: keypoints, mutual nearest neighbours, and the poses that matches agree on."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import positive, whole
from alignlab.core.errors import InputError
from alignlab.core.matches import Matches, mutual_matches
from alignlab.core.poses import Points, Pose, Poses, rms_radius
from alignlab.solvers.registration.geometry.consensus import consensus_poses

# In RMS radii of the pair, so about 10 cm on 3DMatch: the distance within which a match agrees with a pose.
INLIER_DISTANCE = 0.1


class Descriptor(Protocol):
    def describe(self, points: Points, rows: NDArray[np.intp]) -> NDArray[Any]:
        """A vector for each of the given rows of a cloud (n, 3), shape (len(rows), d)."""


@dataclass(frozen=True)
class DescriptorMatcher:
    """Draws keypoints at random, so that all descriptors are compared under the same sampling.

    Attributes:
        keypoints: Of each cloud.
        unit: Both clouds are centred and divided by this length. None takes their RMS radius, which suits any unit.
        poses: How many `estimate` gives. With more than one it gives a stack, as a proposer for `auto` may.
    """

    descriptor: Descriptor
    keypoints: int = 2500
    unit: float | None = None
    poses: int = 1

    def __post_init__(self) -> None:
        if not hasattr(self.descriptor, "describe"):
            raise InputError(f"{type(self.descriptor).__name__} has no `estimate`, `match` or `describe`")
        whole("keypoints", self.keypoints, least=3)
        whole("poses", self.poses)
        if self.unit is not None:
            positive("unit", self.unit)

    def unit_of(self, source: Points, target: Points) -> float:
        return self.unit or pair_radius(source, target)

    def match(self, source: Points, target: Points, seed: int = 0) -> Matches:
        rng, unit = np.random.default_rng(seed), self.unit_of(source, target)
        rows = [rng.permutation(len(cloud))[: self.keypoints] for cloud in (source, target)]
        first, second = mutual_matches(
            self._described((source - source.mean(axis=0)) / unit, rows[0]),
            self._described((target - target.mean(axis=0)) / unit, rows[1]),
        ).T
        return np.column_stack([rows[0][first], rows[1][second]])

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose | Poses:
        poses = poses_of_matches(source, target, self.match(source, target, seed), self.poses)
        return poses[0] if self.poses == 1 else poses

    def _described(self, points: Points, rows: NDArray[np.intp]) -> NDArray[Any]:
        descriptors = np.asarray(self.descriptor.describe(points, rows))
        if descriptors.ndim != 2 or len(descriptors) != len(rows):
            raise InputError(
                f"{len(rows)} keypoints need descriptors of shape ({len(rows)}, d), not {descriptors.shape}"
            )
        return descriptors


def poses_of_matches(source: Points, target: Points, matches: Matches, count: int = 1) -> Poses:
    """Up to `count`, best first. Where the matches give none, one pose of NaN, which is scored as a failure."""
    distance = INLIER_DISTANCE * pair_radius(source, target)
    poses = consensus_poses(source[matches[:, 0]], target[matches[:, 1]], distance, count)
    return poses if len(poses) else np.full((1, 4, 4), np.nan)


def pair_radius(source: Points, target: Points) -> float:
    return float(np.hypot(rms_radius(source), rms_radius(target)) / np.sqrt(2)) or 1.0
