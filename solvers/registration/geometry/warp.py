"""How far two clouds are bent against each other, as by a depth camera's calibration or by drift in a fusion."""

from typing import NamedTuple

import numpy as np

from alignlab.core.poses import Pose, rms_radius
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.surfels import Surfels

_MIN_COSINE, _MIN_NEIGHBOURS = 0.7, 4


class Warp(NamedTuple):
    """The part of the residuals that neighbouring points share, which no number of points averages away.

    Attributes:
        median, rms: Its size. The median ignores creases, where two sets of voxels always differ a little.
        radius: That of the overlap.
    """

    median: float
    rms: float
    radius: float

    @staticmethod
    def between(moving: Surfels, fixed: Surfels, pose: Pose) -> "Warp":
        found = find_correspondences(moving, fixed, pose[None], samples=len(moving.points))
        is_matched = (found.within(max(moving.spacing, fixed.spacing)) & (np.abs(found.cosines) > _MIN_COSINE))[0]
        # Along each point's own normal, as the other cloud's normals may change sign from one match to the next.
        signed = is_matched * (np.copysign(1, found.cosines) * found.residuals)[0]
        counts = is_matched[moving.neighbours].sum(axis=1)
        if not (rows := np.flatnonzero(is_matched & (counts >= _MIN_NEIGHBOURS))).size:
            return Warp(0.0, 0.0, 0.0)
        near, counts = signed[moving.neighbours[rows]], counts[rows]
        # The mean product of two different neighbours' residuals, in which independent noise cancels.
        covariances = (near.sum(axis=1) ** 2 - np.square(near).sum(axis=1)) / (counts * (counts - 1))
        median, rms = np.sqrt(np.clip([np.median(covariances), covariances.mean()], 0, None))
        return Warp(float(median), float(rms), rms_radius(moving.points[rows]))
