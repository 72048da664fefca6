"""Iterative closest point, from the identity."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.checks import whole
from alignlab.core.errors import InputError, unknown_name
from alignlab.core.poses import Points, Pose, apply_pose, procrustes, rms_radius
from alignlab.solvers.registration.geometry.downsample import subsample
from alignlab.solvers.registration.geometry.gauss_newton import onto_planes
from alignlab.solvers.registration.geometry.normals import outward_normals

_METRICS = ("point", "plane")
_MAX_SOURCE_POINTS = 5_000
_MAX_TARGET_POINTS = 200_000
_NORMAL_NEIGHBOURS = 20
_CONVERGENCE_IN_RADII = 1e-6


@dataclass(frozen=True)
class Icp:
    """Iterative closest point: a local method, which needs the clouds to be roughly aligned.

    From the identity, it alternates between matching each source point p to its nearest target point q, whose normal
    is n, and minimising over the pose (R, t) either

        point:  sum |R p + t - q|^2            Besl and McKay 1992, in closed form
        plane:  sum ((R p + t - q) . n)^2      Chen and Medioni 1992, by one Gauss-Newton step

    Attributes:
        metric: `point` or `plane`.
        iterations: The limit on iterations. It stops sooner once the points no longer move.
        max_distance: Drop matches that are longer, in RMS radii of the target; None keeps them all.
    """

    metric: str = "point"
    iterations: int = 100
    max_distance: float | None = None

    def __post_init__(self) -> None:
        if self.metric not in _METRICS:
            raise unknown_name("model.metric", str(self.metric), _METRICS)
        whole("model.iterations", self.iterations)
        if self.max_distance is not None and not (isinstance(self.max_distance, int | float) and self.max_distance > 0):
            raise InputError(f"model.max_distance must be above 0, or null, not {self.max_distance!r}")

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        """The pose (4, 4) that puts `source` (n, 3) onto `target` (m, 3). `seed` fixes how large clouds are sampled."""
        rng = np.random.default_rng(seed)
        source, target = subsample(source, _MAX_SOURCE_POINTS, rng), subsample(target, _MAX_TARGET_POINTS, rng)
        radius = rms_radius(target)
        max_distance = np.inf if self.max_distance is None else self.max_distance * radius
        tree = KDTree(target)
        normals = outward_normals(tree, _NORMAL_NEIGHBOURS) if self.metric == "plane" else None
        pose = np.eye(4)
        for _ in range(self.iterations):
            moved = apply_pose(pose, source)
            distances, rows = tree.query(moved, distance_upper_bound=max_distance)
            matched = np.isfinite(distances)
            if matched.sum() < 3:
                break
            moved, rows = moved[matched], rows[matched]
            if normals is None:
                step = procrustes(moved, target[rows])
            else:
                step = onto_planes(moved, target[rows], normals[rows], radius)
            pose = step @ pose
            if np.abs(apply_pose(step, moved) - moved).max() < _CONVERGENCE_IN_RADII * radius:
                break
        return pose
