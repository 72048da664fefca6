"""Rigid twists, which are a rotation vector and then a translation, shape (k, 6), and distances between poses."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import RigidTransform, Rotation

from alignlab.core.jit import jit
from alignlab.core.poses import Points, Pose, Poses, invert_pose, make_pose
from alignlab.solvers.registration.geometry.axes import Axes

_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


def cross_matrices(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """The matrices (k, 3, 3) that take the cross product with vectors (k, 3)."""
    return (vectors @ _CROSS).reshape(-1, 3, 3)


def from_twists(twists: NDArray[np.float64]) -> Poses:
    """The exponential map of SE(3)."""
    return RigidTransform.from_exp_coords(twists).as_matrix()


def twists_between(starts: Poses, ends: Poses) -> NDArray[np.float64]:
    """The logarithmic map: the twist, in each start's source frame, that takes it to its end."""
    return RigidTransform.from_matrix(invert_pose(starts) @ ends).as_exp_coords()


def adjoints(poses: Poses) -> NDArray[np.float64]:
    """The matrices (k, 6, 6) that express a twist of each pose's source frame in its target frame."""
    matrices = np.zeros((len(poses), 6, 6))
    matrices[:, :3, :3] = matrices[:, 3:, 3:] = poses[:, :3, :3]
    # A reflection reverses the sense of a rotation.
    matrices[:, :3, :3] *= np.linalg.det(poses)[:, None, None]
    matrices[:, 3:, :3] = cross_matrices(poses[:, :3, 3]) @ matrices[:, :3, :3]
    return matrices


def tilts(poses: Poses, source_up: Points, target_up: Points) -> Points:
    """The least rotations (..., 3) of the source after which the poses take its vertical to the target's."""
    ups = target_up @ poses[..., :3, :3]
    axes = np.cross(source_up, ups)
    sines = np.linalg.norm(axes, axis=-1, keepdims=True)
    # Upside down, any horizontal axis will do.
    across = np.linalg.svd(source_up[None]).Vh[1]
    return np.where(sines > 1e-12, axes / (sines + 1e-300), across) * np.arctan2(sines, (ups @ source_up)[..., None])


def levelled(poses: Poses, source_up: Points, target_up: Points) -> Poses:
    """The poses without their tilt, which is taken out about the source's origin."""
    rotations = Rotation.from_rotvec(tilts(poses, source_up, target_up)).as_matrix()
    return poses @ make_pose(rotations, np.zeros(3))


class PoseMetric:
    """The distance between two poses: the RMS displacement of a cloud's points, in RMS radii of that cloud."""

    def __init__(self, axes: Axes) -> None:
        # The distance depends on the centroid and the covariance alone, so four columns stand for the whole cloud.
        self.columns = axes.frame * np.sqrt(np.append(axes.variances, 1) / axes.variances.sum())

    def distances(self, poses: Poses, pose: Pose) -> NDArray[np.float64]:
        return np.linalg.norm((poses - pose) @ self.columns, axis=(1, 2))

    def distinct(self, poses: Poses, min_distance: float) -> list[int]:
        """Non-maximum suppression: the indices of the poses that are far from all those chosen before them."""
        # The metric is Euclidean in these 12 coordinates.
        embedded = (poses[:, :3] @ self.columns).reshape(-1, 12)
        is_chosen = np.zeros(len(poses), dtype=np.bool)
        _choose_distinct(embedded, min_distance, is_chosen)
        return np.flatnonzero(is_chosen).tolist()


@jit(nogil=True)
def _choose_distinct(vectors: NDArray[np.float64], min_distance: float, is_chosen: NDArray[np.bool]) -> None:
    for row in range(len(vectors)):
        is_chosen[row] = True
        for earlier in range(row):
            if is_chosen[earlier]:
                squared = 0.0
                for column in range(vectors.shape[1]):
                    squared += (vectors[row, column] - vectors[earlier, column]) ** 2
                if squared <= min_distance**2:
                    is_chosen[row] = False
                    break
