"""Principal component analysis of a cloud."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, make_pose


class Axes(NamedTuple):
    """A cloud's centroid and principal axes.

    Attributes:
        frame: The pose from the right-handed frame of the axes to the cloud's coordinates.
        variances: Along each axis, in ascending order.
    """

    frame: Pose
    variances: NDArray[np.float64]


def fit_axes(points: Points) -> Axes:
    centre = points.mean(axis=0)
    offsets = points - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(points))
    return Axes(make_pose(axes * np.sign(np.linalg.det(axes)), centre), variances.clip(min=0))
