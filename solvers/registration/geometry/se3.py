"""Stacks of poses, shape (k, 4, 4), and twists: a rotation vector followed by a translation, shape (k, 6)."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose
from alignlab.solvers.registration.geometry.axes import Axes

Poses = NDArray[np.float64]

_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


def stacked(rotations: NDArray[np.float64], translations: NDArray[np.float64]) -> Poses:
    poses = np.zeros((len(rotations), 4, 4))
    poses[:, :3, :3], poses[:, :3, 3], poses[:, 3, 3] = rotations, translations, 1
    return poses


def inverted(poses: Poses) -> Poses:
    back = poses[:, :3, :3].mT
    return stacked(back, -(back @ poses[:, :3, 3:])[..., 0])


def cross_matrices(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """The matrices (k, 3, 3) that take the cross product with vectors (k, 3)."""
    return (vectors @ _CROSS).reshape(-1, 3, 3)


def from_twists(twists: NDArray[np.float64]) -> Poses:
    """The exponential map of SE(3)."""
    cross = cross_matrices(twists[:, :3])
    square = cross @ cross
    # Below this angle the three ratios have reached their limits, and rounding would spoil them.
    angle = np.sqrt(np.vecdot(twists[:, :3], twists[:, :3])).clip(min=1e-4)[:, None, None]
    first, second = np.sin(angle) / angle, 2 * (np.sin(angle / 2) / angle) ** 2
    sweep = np.eye(3) + second * cross + (1 - first) / angle**2 * square
    return stacked(np.eye(3) + first * cross + second * square, (sweep @ twists[:, 3:, None])[..., 0])


def adjoints(poses: Poses) -> NDArray[np.float64]:
    """The matrices (k, 6, 6) that express a twist of each pose's source frame in its target frame."""
    matrices = np.zeros((len(poses), 6, 6))
    matrices[:, :3, :3] = matrices[:, 3:, 3:] = poses[:, :3, :3]
    # A reflection reverses the sense of a rotation.
    matrices[:, :3, :3] *= np.linalg.det(poses)[:, None, None]
    matrices[:, 3:, :3] = cross_matrices(poses[:, :3, 3]) @ matrices[:, :3, :3]
    return matrices


class PoseMetric:
    """The distance between two poses: the RMS displacement of a cloud's points, in RMS radii of that cloud."""

    def __init__(self, axes: Axes) -> None:
        # The distance depends on the centroid and the covariance alone, so four columns stand for the whole cloud.
        self._columns = axes.frame * np.sqrt(np.append(axes.variances, 1) / axes.variances.sum())

    def distances(self, poses: Poses, pose: Pose) -> NDArray[np.float64]:
        return np.linalg.norm((poses - pose) @ self._columns, axis=(1, 2))

    def distinct(self, poses: Poses, min_distance: float, max_count: int) -> list[int]:
        """Non-maximum suppression: the indices of the first poses that are far from all those chosen before them."""
        # The metric is Euclidean in these 12 coordinates.
        embedded = (poses[:, :3] @ self._columns).reshape(-1, 12)
        half_norms = np.vecdot(embedded, embedded) / 2
        remaining = np.ones(len(poses), dtype=bool)
        chosen: list[int] = []
        while len(chosen) < max_count and remaining.any():
            chosen.append(index := int(remaining.argmax()))
            remaining &= half_norms - embedded @ embedded[index] > min_distance**2 / 2 - half_norms[index]
        return chosen
