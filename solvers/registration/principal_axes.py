"""Alignment of centroids and principal axes: the simplest global method, and the control in experiments."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose, make_pose
from alignlab.solvers.registration.geometry.downsample import subsample

_PROPER_SIGNS = ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))
_MAX_SOURCE_POINTS = 2_000
_MAX_TARGET_POINTS = 50_000


class PrincipalAxes:
    """Maps the source's centroid and covariance eigenvectors onto the target's (principal component analysis).

    An eigenvector's sign is arbitrary, which leaves four rotations. The one with the least mean distance from a source
    point to its nearest target point is chosen. Both clouds must cover the whole shape, with three distinct variances.
    """

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        """The pose (4, 4) that puts `source` (n, 3) onto `target` (m, 3). `seed` fixes how large clouds are sampled."""
        rng = np.random.default_rng(seed)
        samples = subsample(source, _MAX_SOURCE_POINTS, rng)
        tree = KDTree(subsample(target, _MAX_TARGET_POINTS, rng))
        return min(axis_poses(source, target), key=lambda pose: tree.query(apply_pose(pose, samples))[0].mean())


def axis_poses(source: Points, target: Points) -> list[Pose]:
    """The four poses that put the source's centroid and principal axes onto the target's."""
    source_axes, target_axes = _right_handed_axes(source), _right_handed_axes(target)
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    rotations = [(target_axes * signs) @ source_axes.T for signs in _PROPER_SIGNS]
    return [make_pose(rotation, target_centre - rotation @ source_centre) for rotation in rotations]


def _right_handed_axes(points: Points) -> NDArray[np.float64]:
    axes = np.linalg.eigh(np.cov(points.T)).eigenvectors
    return axes * np.sign(np.linalg.det(axes))
