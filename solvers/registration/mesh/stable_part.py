"""Fitting a pose to the part of a scan that has not changed, so that what has changed does not drag it."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose, rms_radius
from alignlab.solvers.registration.geometry.projection import TargetSurface
from alignlab.solvers.registration.geometry.robust_fit import (
    STABLE_DEVIATIONS,
    Motions,
    consensus_steps,
    stable_deviation,
    stable_step,
)
from alignlab.solvers.registration.mesh.scan import least_deviation
from alignlab.solvers.registration.mesh.settings import SETTINGS

_MIN_POINTS = 100
_CONSENSUS_ROUNDS, _REFITS = 2, 4
# A point has changed if this many of its nearest, itself among them, lie off the surface.
_VOTES, _VOTERS = 3, 7
# A part that moved along its own surface still fits in bands, which are left out with this many points around each.
_MARGIN_POINTS = 48
# Steps omit the motions that a smaller share of the points resists, along which a pose would drift with the noise.
_MIN_STIFFNESS = 0.002


class StablePart:
    """The heights over a surface, under a pose that is nearly right, of the points that overlap it.

    Attributes:
        is_measurable: Whether enough points do. Nothing else has a meaning otherwise.
    """

    def __init__(self, points: Points, surface: TargetSurface, pose: Pose) -> None:
        self._points, self._surface, self.pose = points, surface, pose
        moved, radius = apply_pose(pose, points), rms_radius(points)
        heights, normals, is_opposite = surface.project(moved)
        overlaps = is_opposite & (np.abs(heights) <= SETTINGS.reach * radius)
        self.is_measurable = bool(overlaps.sum() >= _MIN_POINTS)
        self._heights = heights[overlaps]
        self._least = least_deviation(radius, surface)
        self._deviation = stable_deviation(self._heights, self._least)
        if self.is_measurable:
            self._centring = make_pose(np.eye(3), -moved[overlaps].mean(axis=0))
            self._centred = apply_pose(self._centring, moved[overlaps])
            self._motions = Motions(self._centred)
            self._jacobian = self._motions.jacobian(self._centred, normals[overlaps])

    @property
    def changed(self) -> float:
        return float(self._is_changed.mean())

    @property
    def residual(self) -> float:
        stable = self._heights[np.abs(self._heights) <= STABLE_DEVIATIONS * self._deviation]
        return float(np.sqrt(np.square(stable).mean()))

    def may_be_dragged(self, rng: np.random.Generator) -> bool:
        """Whether much has changed or, to first order, another pose fits most of the points clearly more closely."""
        deviation = stable_deviation(self._heights + self._jacobian @ self._consensus_step(rng), self._least)
        return deviation < SETTINGS.stable_gain * self._deviation or self.changed >= SETTINGS.min_changed

    def refitted(self, rng: np.random.Generator) -> "StablePart":
        part = self
        for number in range(_CONSENSUS_ROUNDS + _REFITS):
            if not part.is_measurable:
                break
            step = part._consensus_step(rng) if number < _CONSENSUS_ROUNDS else part._stable_step()
            motion = invert_pose(part._centring) @ part._motions.poses(step) @ part._centring
            part = StablePart(self._points, self._surface, motion @ part.pose)
        return part

    def improves_on(self, other: "StablePart") -> bool:
        if not self.is_measurable:
            return False
        gain = 1.0 if self.changed >= SETTINGS.min_changed else SETTINGS.stable_gain
        return self._deviation < gain * other._deviation

    @cached_property
    def _is_changed(self) -> NDArray[np.bool_]:
        """By a vote among neighbours, since scanners also leave single points far off, while a change is an area."""
        is_off = np.abs(self._heights) > STABLE_DEVIATIONS * self._deviation
        return is_off[self._tree.query(self._centred, _VOTERS)[1]].sum(axis=1) >= _VOTES

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._centred)

    def _consensus_step(self, rng: np.random.Generator) -> NDArray[np.float64]:
        scale = max(float(np.quantile(np.abs(self._heights), 0.15)), self._least)
        return consensus_steps(self._centred, self._jacobian, self._heights, scale, rng)[0]

    def _stable_step(self) -> NDArray[np.float64]:
        is_kept = np.ones(len(self._heights), np.bool_)
        is_kept[self._tree.query(self._centred[self._is_changed], _MARGIN_POINTS)[1]] = False
        if is_kept.mean() < 1 / 4:
            is_kept = ~self._is_changed
        heights = self._heights[is_kept]
        deviation = stable_deviation(heights, self._least)
        return stable_step(self._jacobian[is_kept], heights, deviation, _MIN_STIFFNESS * len(heights))
