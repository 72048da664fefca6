"""Robust statistics for distances from a surface, when some of those distances are not noise."""

import numpy as np

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.gauss_newton import Array, Motions

# Points within this many standard deviations of the surface are stable: Gaussian noise exceeds it once in 16,000.
STABLE_DEVIATIONS = 4.0
_CLIPPING_DEVIATIONS, _CLIPPING_ITERATIONS = 3.0, 8
# The standard deviation of a unit Gaussian that is clipped there, and its median absolute value.
_CLIPPED_DEVIATION, _GAUSSIAN_MEDIAN = 0.9866, 0.6745
# With 35% of the points changed, about 8 of these subsets hold none of them.
_SUBSETS, _SUBSET_SIZE = 256, 8
_SIDES, _SIDE_SHARE = 48, 0.4
_SCREENING_POINTS = 300
_POLISHED_SUBSETS, _POLISHING_ITERATIONS = 6, 4


def cauchy_weights(residuals: Array, scale: float) -> Array:
    return 1 / (1 + np.square(residuals / scale))


def tukey_weights(residuals: Array, deviation: float) -> Array:
    """Zero for a point that has changed, so that it does not pull at all."""
    return np.square((1 - np.square(residuals / (1.2 * STABLE_DEVIATIONS * deviation))).clip(min=0))


def stable_deviation(residuals: Array, least: float) -> float:
    """The standard deviation of the majority of the residuals, by sigma clipping from their median; `least` or more."""
    sizes = np.abs(residuals)
    deviation = max(float(np.median(sizes)) / _GAUSSIAN_MEDIAN, least) if len(sizes) else least
    for _ in range(_CLIPPING_ITERATIONS):
        if not len(kept := sizes[sizes <= _CLIPPING_DEVIATIONS * deviation]):
            break
        deviation = max(float(np.sqrt(np.square(kept).mean())) / _CLIPPED_DEVIATION, least)
    return deviation


def consensus_steps(
    motions: Motions, points: Points, normals: Points, residuals: Array, scale: float, rng: np.random.Generator
) -> Array:
    """Steps (k, 6) that each put many of the points, given in random order, within `scale` of the surface; best first.

    A fit to all points settles between two groups of them that have moved apart. Fits to subsets need not, and the
    best of those are polished on all points, as in FAST-LTS (Rousseeuw and Van Driessen 2006). The subsets are a few
    points from anywhere, and whole sides of the cloud, since what has changed is usually in one place.
    """
    jacobian, first = motions.jacobian(points, normals), slice(_SCREENING_POINTS)

    def polished(steps: Array, rows: slice, iterations: int) -> Array:
        for _ in range(iterations):
            moved = residuals[rows] + steps @ jacobian[rows].T
            steps = steps + motions.solve_linear(jacobian[rows], moved, cauchy_weights(moved, 2 * scale) ** 2)
        moved = residuals[rows] + steps @ jacobian[rows].T
        return steps[np.argsort(np.log1p(np.square(moved / scale)).sum(axis=1))]

    subsets = rng.integers(len(residuals), size=(_SUBSETS, _SUBSET_SIZE))
    scattered = motions.solve_linear(jacobian[subsets], residuals[subsets], np.ones(subsets.shape))
    depths = rng.normal(size=(_SIDES, 3)) @ points[first].T
    is_inside = depths < np.quantile(depths, _SIDE_SHARE, axis=1, keepdims=True)
    sides = motions.solve_linear(jacobian[first], residuals[first], is_inside)
    steps = polished(np.vstack([scattered, sides]), first, 0)[: 4 * _POLISHED_SUBSETS]
    steps = polished(steps, first, _POLISHING_ITERATIONS)[:_POLISHED_SUBSETS]
    return polished(np.vstack([steps, np.zeros(6)]), slice(None), _POLISHING_ITERATIONS)
