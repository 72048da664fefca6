"""Points matched to another scan's surface, and the statistics by which such a fit is weighed and reported."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.axes import spread_directions
from alignlab.solvers.registration.geometry.gauss_newton import Array, NormalEquations, normal_equations

# A gap is measured among the surfaces that face within about 30 degrees of one direction, if they hold enough points.
_DIRECTIONS, _FACING, _MIN_POINTS, _MIN_FRACTION = spread_directions(40)[20:], 0.85, 30, 0.01
# The size that this fraction of Gaussian residuals stays below is their standard deviation.
_WITHIN_A_DEVIATION = 0.683
_BLOCKS_A_SIDE = 4
# The least cosine between the normals of parallel surfaces.
PARALLEL = 0.9


class SurfaceMatches(NamedTuple):
    """Of some of a fixed list of sample points, in the frame of the scan that moves.

    Attributes:
        rows: The points' places in that list, by which two poses are compared point for point.
        normals, residuals: The unit direction in which each residual grows, and its signed length.
        is_parallel: Whether the point's own surface is known to be parallel to the one that it is matched to.
    """

    rows: NDArray[np.intp]
    points: Points
    normals: Points
    residuals: Array
    is_parallel: NDArray[np.bool_]

    def where(self, is_kept: NDArray[np.bool_]) -> "SurfaceMatches":
        return SurfaceMatches._make(column[is_kept] for column in self)

    def weights(self, scale: float) -> Array:
        """Those of the Geman-McClure kernel."""
        return 1 / np.square(1 + np.square(self.residuals / scale))

    def equations(self, scale: float) -> NormalEquations:
        return normal_equations(self.points, self.normals, self.residuals, self.weights(scale))

    def variance(self, scale: float) -> float:
        """What one residual's variance would have to be, for the fit to be as uncertain as it is with independent ones.

        A warp or a wrong calibration shifts whole regions together, and more points there tell nothing new. So this is
        the larger of the plain variance, and that of the sums over blocks of the overlap (Kish's design effect).
        """
        weights, low = self.weights(scale), self.points.min(axis=0)
        cells = ((self.points - low) / (np.ptp(self.points, axis=0) + 1e-300) * (_BLOCKS_A_SIDE - 1e-9)).astype(int)
        blocks, pulls = np.ravel_multi_index(tuple(cells.T), (_BLOCKS_A_SIDE,) * 3), weights * self.residuals
        by_block = sum(np.square(np.bincount(blocks, pulls * column)).sum() for column in self.normals.T)
        return float(max(pulls @ self.residuals, by_block) / weights.sum())


def joined(parts: Sequence[SurfaceMatches]) -> SurfaceMatches:
    return SurfaceMatches(*map(np.concatenate, zip(*parts, strict=True)))


def surface_gap(residuals: Array, normals: Points) -> float:
    """The distance between two scans' surfaces, in the direction in which it is largest; 0 without residuals.

    A scan that is misplaced along a floor still has most of its points on that floor, so an average would hide it.
    """
    if not len(sizes := np.abs(residuals)):
        return 0.0
    groups = np.abs(_DIRECTIONS @ normals.T) > _FACING
    groups = groups[groups.sum(axis=1) >= max(_MIN_POINTS, _MIN_FRACTION * len(sizes))]
    # Within a group the median is taken, since a small one can hold many chance matches, such as those among leaves.
    return float(max([np.quantile(sizes, _WITHIN_A_DEVIATION), *(np.median(sizes[rows]) for rows in groups)]))


def advantage(pairs: Iterable[tuple[SurfaceMatches, SurfaceMatches, float]], unknowns: int) -> float:
    """By how many standard errors more points lie on the surfaces under some poses than under others.

    It is a paired test. Each pair of scans gives its matches under the first and the second, and a kernel scale.
    What the first poses gain merely by having `unknowns` more values fitted to the noise is taken off.
    """
    changes = []
    for own, other, scale in pairs:
        rows, weights = np.append(own.rows, other.rows), np.append(own.weights(scale), -other.weights(scale))
        changes.append(np.bincount(rows, weights))
    pooled = np.concatenate(changes)
    return float(pooled.sum() / (np.linalg.norm(pooled) + 1e-12) - np.sqrt(unknowns) / 2)
