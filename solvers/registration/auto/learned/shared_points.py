"""A test for exact correspondences: whether two clouds hold the same points, as a copy or a crop does.

Where they do, the points identify the pose even on a surface that does not, such as a cylinder.
"""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses, invert_pose
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.surfels import Surfels

# The statistic is an input of the verifier, whose weights hold only for this definition.
_SAMPLES = 1_024
# How close two points must be to count as one, in spacings.
_TANGENTIAL_DEVIATION, _NORMAL_DEVIATION = 0.3, 0.7
# A pose under which every sample point coincides this well gets at least that statistic.
_EXACT_COINCIDENCE, _EXACT_Z = 0.99, 10


class SharedPointTest:
    """Tests whether a pose makes points coincide more often than chance would.

    Chance is measured on null samples: positions interpolated between neighbours. They lie on the same surface, but
    cannot be points of the other cloud.
    """

    def __init__(self, moving: Surfels, fixed: Surfels) -> None:
        self._directions = [(own, _null_samples(own), other) for own, other in ((moving, fixed), (fixed, moving))]

    def z_scores(self, poses: Poses) -> NDArray[np.float32]:
        """For each pose, the excess of coincidence over chance, in standard errors."""
        observed, chance = [], []
        for (own, nulls, other), motions in zip(self._directions, (poses, invert_pose(poses)), strict=True):
            observed.append(coincidence(own, other, motions, _SAMPLES))
            chance.append(np.mean([coincidence(null, other, motions, _SAMPLES) for null in nulls], axis=0))
        excess = np.hstack(observed) - np.hstack(chance)
        z_scores = excess.sum(axis=1) / np.sqrt(np.square(excess).sum(axis=1) + 1)
        # A handful of points is too few for the statistic, but they would not all coincide exactly by chance.
        is_exact = np.hstack(observed).min(axis=1) > _EXACT_COINCIDENCE
        return np.where(is_exact, z_scores.clip(min=_EXACT_Z), z_scores)


def coincidence(moving: Surfels, fixed: Surfels, poses: Poses, samples: int) -> NDArray[np.float32]:
    """How nearly each sample point coincides with a point of `fixed`, from 0 to 1, shape (poses, samples)."""
    rows, residuals, tangential, _ = find_correspondences(moving, fixed, poses, samples=samples)
    squares = np.square(tangential / _TANGENTIAL_DEVIATION)
    squares += np.square(residuals / _NORMAL_DEVIATION)
    return np.exp(squares / (-2 * fixed.spacing**2)) * (rows >= 0)


def _null_samples(surfels: Surfels) -> list[Surfels]:
    """Two sets of them, each from a pair of neighbours whose ranks put them about one spacing away."""
    points, neighbours = surfels.points, surfels.neighbours.take([[3, 2], [2, 4]], axis=1, mode="clip")
    # The weights 2/3, 2/3 and -1/3 sum to one, and so do their squares: a null sample is as noisy as a real point.
    nulls = (2 * points + 2 * points[neighbours[..., 0].T] - points[neighbours[..., 1].T]) / 3
    return [surfels._replace(points=np.ascontiguousarray(each)) for each in nulls]
