"""Where a scan passes through a thin wall of a cloud. Beyond that it lies on the far face, and seems to fit."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.inspection.m3c2 import Change
from alignlab.inspection.measurement import Values
from alignlab.solvers.registration.geometry.mesh import dots

_SAMPLES, _NEIGHBOURS, _LEVEL_NEIGHBOURS = 20_000, 64, 16


def mark_crossings(change: Change, unmatched: Values, source: KDTree, target: KDTree) -> None:
    """Make the points along each crossing unmatched, by the wall's thickness.

    There the feet of neighbouring points lie on two parallel sheets. The target has both sheets at both places, and
    the source has only one layer at each. At an edge that merely hides a surface behind it, the near sheet ends.
    """
    measured = np.flatnonzero(~np.isnan(change.distances))
    rows = np.random.default_rng(0).choice(measured, min(len(measured), _SAMPLES), replace=False)
    if len(rows) <= _NEIGHBOURS:
        return
    feet = source.data[rows] - change.distances[rows, None] * change.normals[rows]
    gaps, neighbours = KDTree(source.data[rows]).query(source.data[rows], _NEIGHBOURS)
    spacings = gaps[:, -1] * np.sqrt(np.pi / _NEIGHBOURS * len(rows) / len(measured))
    first, second = np.repeat(np.arange(len(rows)), _NEIGHBOURS), neighbours.ravel()
    offsets, normals = feet[second] - feet[first], change.normals[rows[first]]
    heights = dots(offsets, normals)
    is_apart = dots(offsets, offsets) - heights**2 > 4 * np.maximum(change.widths[rows], spacings)[first] ** 2
    is_parallel = np.abs(dots(normals, change.normals[rows[second]])) > 0.98
    is_step = np.abs(heights) > np.maximum(0.2 * gaps.ravel(), 5 * change.level_of_detection[rows[first]])
    first, second, rises = (
        each[is_apart & is_parallel & is_step] for each in (first, second, heights[:, None] * normals)
    )

    is_crossing = np.ones(len(first), np.bool_)
    for places in (feet[second] - rises, feet[first] + rises):
        offsets, is_level = _level_neighbours(target, places, rises)
        directions = offsets / (np.linalg.norm(offsets, axis=2, keepdims=True) + np.finfo(float).tiny)
        # Points on all sides have directions that largely cancel.
        is_crossing &= np.linalg.norm((directions * is_level[..., None]).sum(axis=1), axis=1) + 1 < 0.7 * is_level.sum(
            axis=1
        )
        offsets, is_level = _level_neighbours(source, places, rises)
        is_crossing &= ~(is_level & (np.linalg.norm(offsets, axis=2) < 2 * spacings[first, None])).any(axis=1)
    rows = rows[first[is_crossing]]
    change.distances[rows], unmatched[rows] = np.nan, np.linalg.norm(rises[is_crossing], axis=1)


def _level_neighbours(cloud: KDTree, places: Points, rises: Points) -> tuple[Points, NDArray[np.bool_]]:
    """The offsets (n, k, 3) to each place's nearest points, and which are level with it to a quarter of its rise."""
    offsets = cloud.data[cloud.query(places, range(1, min(_LEVEL_NEIGHBOURS, cloud.n) + 1))[1]] - places[:, None]
    return offsets, np.abs(np.einsum("nki,ni->nk", offsets, rises)) < dots(rises, rises)[:, None] / 4
