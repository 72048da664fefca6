"""The principal axes of a cloud, and sets of rotations and directions to try."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses, invert_pose, make_pose

_SIGNED_PERMUTATIONS = [
    np.eye(3)[list(order)] * signs
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
]
# The 24 rotations that map axes onto axes. The first four are the identity and the flips (180 degrees) about x, y, z.
CUBE_ROTATIONS = np.array([matrix for matrix in _SIGNED_PERMUTATIONS if np.linalg.det(matrix) > 0])
AXIS_FLIPS = CUBE_ROTATIONS[:4]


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


def axis_alignments(source: Axes, target: Axes, rotations: NDArray[np.float64]) -> Poses:
    """The poses that put one frame onto the other, with each of `rotations` (k, 3, 3) between the two."""
    return target.frame @ make_pose(rotations, np.zeros(3)) @ invert_pose(source.frame)


def spread_directions(count: int) -> Points:
    """A Fibonacci lattice on the unit sphere."""
    z, azimuths = (2 * np.arange(count) + 1) / count - 1, np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuths), np.sqrt(1 - z**2) * np.sin(azimuths), z])
