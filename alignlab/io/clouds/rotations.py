"""Rotations as files hold them: quaternions in the order w, x, y, z, and matrices with rounded entries."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import Pose, make_pose

# Lets through a rotation that was typed with two decimals.
LARGEST_DISTORTION = 0.02


def pose_from(translation: Sequence[float], quaternion: Sequence[float]) -> Pose:
    if not np.isfinite([*translation, *quaternion]).all():
        raise InputError("a scanner's pose is not finite")
    # No rotation, which some programs write as four zeros.
    if not np.linalg.norm(quaternion[1:]):
        return make_pose(np.eye(3), np.array(translation))
    # SciPy's spatial package takes longer to import than most files take to read.
    from scipy.spatial.transform import Rotation

    return make_pose(Rotation.from_quat(quaternion, scalar_first=True).as_matrix(), np.array(translation))


def stated_pose(pose: Pose | None) -> Pose | None:
    """None for the identity, which PCL writes into every PCD and PLY file whose viewpoint it does not know."""
    return None if pose is None or np.array_equal(pose, np.eye(4)) or not np.isfinite(pose).all() else pose


def quaternion_of(rotation: NDArray[np.float64]) -> NDArray[np.float64]:
    from scipy.spatial.transform import Rotation

    return Rotation.from_matrix(rotation).as_quat(canonical=True, scalar_first=True)
