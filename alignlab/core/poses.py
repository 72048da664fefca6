"""Rigid poses in NumPy.

A pose is a (4, 4) float64 matrix [[R, t], [0, 1]] that sends a point p to R p + t. Points are rows, shape (n, 3).
`Poses` is a stack, shape (k, 4, 4).

These are plain arrays, and not SciPy's `RigidTransform`, because they must also carry what it refuses or repairs:
a reflection, a scale factor, or the NaN of a network that diverged.
"""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Pose = NDArray[np.float64]
Poses = NDArray[np.float64]


def make_pose(rotation: NDArray[np.float64], translation: NDArray[np.float64]) -> Pose:
    """From (..., 3, 3) and (..., 3), a pose or a stack of them."""
    pose = np.zeros((*np.shape(rotation)[:-2], 4, 4))
    pose[..., :3, :3], pose[..., :3, 3], pose[..., 3, 3] = rotation, translation, 1
    return pose


def apply_pose(pose: Pose, points: Points) -> Points:
    return points @ pose[:3, :3].T + pose[:3, 3]


def invert_pose(pose: Pose) -> Pose:
    """Of a pose or a stack of them."""
    transposed = pose[..., :3, :3].mT
    return make_pose(transposed, -(transposed @ pose[..., :3, 3:])[..., 0])


def nearest_rotation(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """The proper rotation closest to a (3, 3) matrix in the Frobenius norm."""
    left, _, right = np.linalg.svd(matrix)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right


def procrustes(source: Points, target: Points, weights: NDArray[np.float64] | None = None) -> Pose:
    """The pose that minimises sum w_i |R source_i + t - target_i|^2 over proper rotations."""
    normalised = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_mean, target_mean = normalised @ source, normalised @ target
    rotation = nearest_rotation((target - target_mean).T @ (normalised[:, None] * (source - source_mean)))
    return make_pose(rotation, target_mean - rotation @ source_mean)


def rms_radius(points: Points) -> float:
    """The root mean square distance from the centroid."""
    return float(np.sqrt(points.var(axis=0).sum()))


def mean_displacement(first: Pose, second: Pose, points: Points) -> float:
    """The mean distance between where two poses put the points: the "RMSE" of the DeepGMR literature."""
    return float(np.linalg.norm(apply_pose(first - second, points), axis=1).mean())


def degrees_between(first: Pose, second: Pose) -> float:
    """The angle of the rotation that separates two poses."""
    relative = first[:3, :3].T @ second[:3, :3]
    # The arccosine of the trace alone loses half its digits near zero.
    sine = np.linalg.norm(relative - relative.T) / np.sqrt(8)
    return float(np.degrees(np.arctan2(sine, (np.trace(relative) - 1) / 2)))
