"""Benchmarks' rules for when a pose is right. Each is called with a pose between the scans as they are stored."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Pose, degrees_between

PoseRule = Callable[[Pose], bool]


@dataclass(frozen=True, eq=False)
class WithinBounds:
    """The rule of LiDAR benchmarks: the errors of rotation, and of translation at the source's origin, are bounded."""

    truth: Pose
    degrees: float
    distance: float

    def __call__(self, pose: Pose) -> bool:
        translation_error = np.linalg.norm(pose[:3, 3] - self.truth[:3, 3])
        return bool(degrees_between(pose, self.truth) <= self.degrees and translation_error <= self.distance)


@dataclass(frozen=True, eq=False)
class WithinRmse:
    """The rule of the Redwood and 3DMatch benchmarks: the RMS error of the true correspondences is bounded.

    That error is a quadratic form in the translation and the quaternion's x, y, z of `inv(truth) @ pose`.

    Attributes:
        information: The form's (6, 6) matrix. Its first entry counts the correspondences; with none, no pose is right.
    """

    truth: Pose
    information: NDArray[np.float64]
    rmse: float

    def __call__(self, pose: Pose) -> bool:
        correspondences = self.information[0, 0]
        if correspondences <= 0 or not np.isfinite(pose).all() or np.linalg.det(pose[:3, :3]) <= 0:
            return False
        relative = np.linalg.solve(self.truth, pose)
        error = np.r_[relative[:3, 3], Rotation.from_matrix(relative[:3, :3]).as_quat(canonical=True)[:3]]
        return bool(error @ self.information @ error / correspondences <= self.rmse**2)


@dataclass(frozen=True, eq=False)
class AfterMove:
    """A rule, for poses that were found after the source had been moved by `move`."""

    rule: PoseRule
    move: Pose

    def __call__(self, pose: Pose) -> bool:
        return self.rule(pose @ self.move)
