"""The visibility check between scans: where they overlap, and which points lie in another's free space."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Pose, invert_pose
from alignlab.solvers.registration.auto.level import Level
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.multiway.settings import MergeSettings

# The flags of `FreeSpace` for cells deep in free space, from the viewpoint and from the reverse one.
_DEEP, _DEEP_IN_REVERSE = 1, 3


class Visibility(NamedTuple):
    """Of the viewed scans' keypoints.

    Attributes:
        overlaps: The fraction of each viewed scan's that lies on each viewer, shape (viewed, viewers).
        confirmed: How many lie on some viewer.
        violations: How many lie on none, in space that some viewer saw to be free. A point that another viewer confirms
            does not count, so an error in one estimated viewpoint does little harm.
        crossings: How often any of them lies in a viewer's free space, whatever the other viewers say.

    In both, a viewer whose viewpoint is uncertain counts only in part.
    """

    overlaps: NDArray[np.float64]
    confirmed: int
    violations: float
    crossings: float


def check_visibility(
    scans: Sequence[Scan],
    viewed: Mapping[int, Pose],
    viewers: Mapping[int, Pose],
    settings: MergeSettings,
    reversed_viewers: Container[int] = (),
) -> Visibility:
    """A scan that is in both components does not view itself.

    Args:
        viewed, viewers: Scans' poses, in one frame.
        reversed_viewers: Those that were seen from the other side than their own shape suggests.
    """
    numbers, poses = np.array(list(viewed)), np.array(list(viewed.values()))
    points = np.array([scans[each].keypoints for each in viewed])
    reaches = np.sqrt(np.einsum("nki,nki->nk", points, points).max(axis=1))
    overlaps = np.zeros((len(viewers), len(viewed)))
    touches, crossings = np.zeros(points.shape[:2], dtype=np.int32), np.zeros(points.shape[:2])
    for (number, pose), own in zip(viewers.items(), overlaps, strict=True):
        viewer = scans[number]
        is_near = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1) < reaches + np.linalg.norm(
            viewer.coarse.surfels.corner
        )
        if (rows := np.flatnonzero(is_near & (numbers != number))).size:
            flag = _DEEP_IN_REVERSE if number in reversed_viewers else _DEEP
            relative = invert_pose(pose) @ poses[rows]
            weight = min(float(viewer.view.margin) / settings.certain_margin, 1.0)
            _look(viewer.coarse, flag, weight, settings.touch_distance, points, rows, relative, own, touches, crossings)
    violations = crossings[touches == 0].clip(max=1).sum()
    return Visibility(overlaps.T, int(np.count_nonzero(touches)), float(violations), float(crossings.sum()))


def side_evidence(viewer: Scan, viewed: Scan, pose: Pose, settings: MergeSettings) -> float:
    """Positive if the viewed scan crosses less free space from the viewer's viewpoint than from its reverse."""
    # The counts start from a few points' worth, so that a handful of crossings says little.
    floor = 4 * min(viewer.view.margin / settings.certain_margin, 1.0) + 1e-12
    checks = (check_visibility([viewed, viewer], {0: pose}, {1: np.eye(4)}, settings, each) for each in ((), (1,)))
    front, back = (check.crossings + floor for check in checks)
    return float(np.log(back / front))


def violation(*checks: Visibility) -> float:
    """The fraction of the visible points that lie in another scan's free space."""
    violations = sum(each.violations for each in checks)
    return violations / max(violations + sum(each.confirmed for each in checks), 1)


@jit(error_model="numpy", nogil=True)
def _look(
    viewer: Level,
    flag: int,
    weight: float,
    touch_distance: float,
    points: np.ndarray,
    rows: np.ndarray,
    poses: np.ndarray,
    overlaps: np.ndarray,
    touches: np.ndarray,
    crossings: np.ndarray,
) -> None:
    surfels, (free, free_corner, free_size) = viewer.surfels, viewer.free_space
    own, cells, corner, size = surfels.points, surfels.cells, surfels.corner, surfels.cell_size
    limit = (touch_distance * surfels.spacing) ** 2
    for index, row in enumerate(rows):
        pose = poses[index]
        for sample in range(points.shape[1]):
            px, py, pz = points[row, sample, 0], points[row, sample, 1], points[row, sample, 2]
            x = pose[0, 0] * px + pose[0, 1] * py + pose[0, 2] * pz + pose[0, 3]
            y = pose[1, 0] * px + pose[1, 1] * py + pose[1, 2] * pz + pose[1, 3]
            z = pose[2, 0] * px + pose[2, 1] * py + pose[2, 2] * pz + pose[2, 3]
            near = _at(cells, corner, size, x, y, z)
            if near >= 0 and (own[near, 0] - x) ** 2 + (own[near, 1] - y) ** 2 + (own[near, 2] - z) ** 2 < limit:
                touches[row, sample] += 1
                overlaps[row] += 1 / points.shape[1]
            elif _at(free[..., flag], free_corner, free_size, x, y, z) > 0:
                crossings[row, sample] += weight


@jit(error_model="numpy", inline="always")
def _at(cells: np.ndarray, corner: np.ndarray, size: float, x: float, y: float, z: float) -> int:
    """A grid's value at a point, or -1 outside it."""
    i, j, k = (x - corner[0]) / size, (y - corner[1]) / size, (z - corner[2]) / size
    is_inside = 0 <= i < cells.shape[0] and 0 <= j < cells.shape[1] and 0 <= k < cells.shape[2]
    return int(cells[int(i), int(j), int(k)]) if is_inside else -1
