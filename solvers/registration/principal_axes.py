"""Alignment of centroids and principal axes: the simplest global method, and the control in experiments."""

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose
from alignlab.solvers.registration.geometry.axes import AXIS_FLIPS, axis_alignments, fit_axes
from alignlab.solvers.registration.geometry.downsample import subsample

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
        poses = axis_alignments(fit_axes(source), fit_axes(target), AXIS_FLIPS)
        return min(poses, key=lambda pose: tree.query(apply_pose(pose, samples))[0].mean())
