"""A test for exact correspondences: whether two clouds hold the same points, as a copy or a crop does.

Where they do, the points identify the pose even on a surface that does not, such as a cylinder.
"""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses, invert_pose
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.surface import Surface


class SharedPointTest:
    """Tests whether a pose makes points coincide more often than chance would.

    Chance is measured on null samples: positions interpolated between neighbours. They lie on the same surface, but
    cannot be points of the other cloud.
    """

    def __init__(self, moving: Surface, fixed: Surface) -> None:
        self._directions = [(own, _null_samples(own), other) for own, other in ((moving, fixed), (fixed, moving))]

    def z_scores(self, poses: Poses) -> NDArray[np.float32]:
        """For each pose, the excess of coincidence over chance, in standard errors."""
        samples = SETTINGS.shared_point_samples
        observed, chance = [], []
        for (own, nulls, other), motions in zip(self._directions, (poses, invert_pose(poses)), strict=True):
            observed.append(coincidence(own, other, motions, samples))
            chance.append(np.mean([coincidence(null, other, motions, samples) for null in nulls], axis=0))
        excess = np.hstack(observed) - np.hstack(chance)
        z_scores = excess.sum(axis=1) / np.sqrt(np.square(excess).sum(axis=1) + 1)
        # A handful of points is too few for the statistic, but they would not all coincide exactly by chance.
        is_exact = np.hstack(observed).min(axis=1) > SETTINGS.exact_coincidence
        return np.where(is_exact, z_scores.clip(min=SETTINGS.exact_z), z_scores)


def coincidence(moving: Surface, fixed: Surface, poses: Poses, samples: int) -> NDArray[np.float32]:
    """How nearly each sample point coincides with a point of `fixed`, from 0 to 1, shape (poses, samples)."""
    rows, residuals, tangential, _ = find_correspondences(moving, fixed, poses, samples=samples)
    squares = np.square(tangential / SETTINGS.shared_tangential_deviation)
    squares += np.square(residuals / SETTINGS.shared_normal_deviation)
    return np.exp(squares / (-2 * fixed.spacing**2)) * (rows >= 0)


def _null_samples(surface: Surface) -> list[Surface]:
    points, neighbours = surface.points, surface.neighbours
    # The weights 2/3, 2/3 and -1/3 sum to one, and so do their squares: a null sample is as noisy as a real point.
    return [
        surface._replace(points=(2 * points + 2 * points[towards] - points[away]) / 3)
        for towards, away in (
            neighbours.take(ranks, axis=1, mode="clip").T for ranks in SETTINGS.null_sample_neighbours
        )
    ]
