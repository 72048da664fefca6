"""Small rigid motions fitted to distances from a surface, when some of those distances are not noise.

Near a pose, the points' heights over the surface are `heights + jacobian @ step`, with a step of six numbers.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import RigidTransform

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.geometry.se3 import from_twists

Array = NDArray[np.float64]

# Points within this many standard deviations of the surface are stable: Gaussian noise exceeds it once in 16,000.
STABLE_DEVIATIONS = 4.0
# Levenberg damping, as a fraction of the total weight.
_DAMPING = 1e-6
_CLIPPING_DEVIATIONS = 3.0
# The standard deviation of a unit Gaussian that is clipped there, and its median absolute value.
_CLIPPED_DEVIATION, _GAUSSIAN_MEDIAN = 0.9866, 0.6745
_CLIPPING_ITERATIONS = 8
# With 35% of the points changed, about 8 of these subsets hold none of them.
_SUBSETS, _SUBSET_SIZE = 256, 8
_SIDES, _SIDE_SHARE = 48, 0.4
_SCREENING_POINTS = 300
_POLISHED_SUBSETS, _POLISHING_ITERATIONS = 6, 4


class Motions:
    """Coordinates for the rigid motions of points centred on the origin, in which a step's length is their RMS shift.

    Attributes:
        basis: The matrix (6, 6) from a step to a twist.
    """

    def __init__(self, points: Points) -> None:
        scatter = points.T @ points / len(points)
        inertias, axes = np.linalg.eigh(np.trace(scatter) * np.eye(3) - scatter)
        self.basis = np.eye(6)
        self.basis[:3, :3] = axes / np.sqrt(inertias.clip(min=1e-6 * inertias[-1]))

    def jacobian(self, points: Points, normals: Array) -> Array:
        """From normals (..., n, 3) in the points' frame, shape (..., n, 6)."""
        return np.concatenate([np.cross(points, normals) @ self.basis[:3, :3], normals], axis=-1)

    def poses(self, steps: Array) -> Poses:
        return from_twists(steps @ self.basis.T)

    def step_of(self, pose: Pose) -> Array:
        return np.linalg.solve(self.basis, RigidTransform.from_matrix(pose).as_exp_coords())


def cauchy_weights(heights: Array, scale: float) -> Array:
    return 1 / (1 + np.square(heights / scale))


def tukey_weights(heights: Array, deviation: float) -> Array:
    """Zero for a point that has changed, so that it does not pull at all."""
    return np.square((1 - np.square(heights / (1.2 * STABLE_DEVIATIONS * deviation))).clip(min=0))


def weighted_step(jacobian: Array, heights: Array, weights: Array, min_stiffness: float = 0.0) -> Array:
    """The steps (..., 6) of weighted least squares. They omit motions that fewer than `min_stiffness` points resist."""
    weighted = (jacobian * weights[..., None]).mT
    hessian, gradient = weighted @ jacobian, weighted @ heights[..., None]
    if min_stiffness:
        stiffnesses, directions = np.linalg.eigh(hessian)
        firm = directions * (stiffnesses[..., None, :] >= min_stiffness)
        gradient = firm @ firm.mT @ gradient
    damping = _DAMPING * weights.sum(axis=-1)[..., None, None] + np.finfo(float).tiny ** 0.5
    return -np.linalg.solve(hessian + damping * np.eye(6), gradient)[..., 0]


def stable_deviation(heights: Array, least: float) -> float:
    """The standard deviation of the majority of the heights, by sigma clipping from their median; `least` or more."""
    sizes = np.abs(heights)
    deviation = max(float(np.median(sizes)) / _GAUSSIAN_MEDIAN, least) if len(sizes) else least
    for _ in range(_CLIPPING_ITERATIONS):
        if not len(kept := sizes[sizes <= _CLIPPING_DEVIATIONS * deviation]):
            break
        deviation = max(float(np.sqrt(np.square(kept).mean())) / _CLIPPED_DEVIATION, least)
    return deviation


def stable_step(jacobian: Array, heights: Array, deviation: float, min_stiffness: float = 0.0) -> Array:
    """The step that fits the stable points alone, from a pose that is already within a few deviations of it."""
    step = np.zeros(6)
    for _ in range(_POLISHING_ITERATIONS):
        moved = heights + jacobian @ step
        step += weighted_step(jacobian, moved, tukey_weights(moved, deviation), min_stiffness)
    return step


def consensus_steps(points: Points, jacobian: Array, heights: Array, scale: float, rng: np.random.Generator) -> Array:
    """Steps (k, 6) that each put many of the points, given in random order, within `scale` of the surface; best first.

    A fit to all points settles between two groups of them that have moved apart. Fits to subsets need not, and the
    best of those are polished on all points, as in FAST-LTS (Rousseeuw and Van Driessen 2006). The subsets are a few
    points from anywhere, and whole sides of the cloud, since what has changed is usually in one place.
    """

    def polished(steps: Array, count: int, iterations: int) -> Array:
        """On the first `count` points."""
        rows, offsets = jacobian[:count], heights[:count]
        for _ in range(iterations):
            moved = offsets + steps @ rows.T
            steps = steps + weighted_step(rows, moved, cauchy_weights(moved, 2 * scale) ** 2)
        return steps[np.argsort(np.log1p(np.square((offsets + steps @ rows.T) / scale)).sum(axis=1))]

    subsets = rng.integers(len(heights), size=(_SUBSETS, _SUBSET_SIZE))
    scattered = weighted_step(jacobian[subsets], heights[subsets], np.ones(subsets.shape))
    depths = rng.normal(size=(_SIDES, 3)) @ points[:_SCREENING_POINTS].T
    is_inside = depths < np.quantile(depths, _SIDE_SHARE, axis=1, keepdims=True)
    sides = weighted_step(jacobian[:_SCREENING_POINTS], heights[:_SCREENING_POINTS], is_inside.astype(np.float64))
    steps = polished(np.vstack([scattered, sides]), _SCREENING_POINTS, 0)[: 4 * _POLISHED_SUBSETS]
    steps = polished(steps, _SCREENING_POINTS, _POLISHING_ITERATIONS)[:_POLISHED_SUBSETS]
    return polished(np.vstack([steps, np.zeros(6)]), len(heights), _POLISHING_ITERATIONS)
