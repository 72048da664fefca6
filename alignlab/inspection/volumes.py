"""The volumes between a scan and its target: each point's distance, times the area of its Voronoi cell."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.inspection.measurement import Measurement, Values
from alignlab.solvers.registration.geometry.mesh import dots

_NEIGHBOURS, _SPOKES, _AT_ONCE, _MOST_POINTS = 28, 12, 10_000, 100_000
_PLANE_POINTS = 8
_FILLED_AT_BOUNDARY = 0.55


def cut_and_fill(measurement: Measurement, is_changed: NDArray[np.bool_]) -> tuple[float, float]:
    """The volumes behind the target and in front of it, over the points that have changed."""
    # A random part of the points has larger cells, and so the same volume.
    is_drawn = np.random.default_rng(0).random(len(is_changed)) * is_changed.sum() < _MOST_POINTS
    if measurement.up is not None and measurement.target is not None:
        frame = np.linalg.svd(measurement.up[None]).Vh[[1, 2, 0]]
        frame[2] = measurement.up
        points, is_changed = measurement.points[is_drawn] @ frame.T, is_changed[is_drawn]
        # Beside a step, patches reach a little way under the change, so the points around it are taken too.
        around = KDTree(points[:, :2], balanced_tree=False).query(
            points[is_changed, :2], min(2 * _NEIGHBOURS, len(points))
        )[1]
        is_changed[around] = True
        feet, normals = points * [1, 1, 0], np.broadcast_to([0.0, 0, 1], points.shape)
        heights = points[is_changed, 2] - _heights_at(points[is_changed, :2], measurement.target @ frame.T)
    else:
        is_drawn &= ~np.isnan(measurement.distances)
        distances, normals, is_changed = (
            each[is_drawn] for each in (measurement.distances, measurement.normals, is_changed)
        )
        feet, heights = measurement.points[is_drawn] - distances[:, None] * normals, distances[is_changed]
    volumes = np.nan_to_num(heights * _cell_areas(feet, normals, np.flatnonzero(is_changed)))
    return float(abs(volumes[volumes < 0].sum())), float(volumes[volumes > 0].sum())


def _heights_at(places: Values, cloud: Points) -> Values:
    """Of planes through the nearest points in plan; NaN where those lie all to one side."""
    rows = KDTree(cloud[:, :2], balanced_tree=False).query(places, range(1, min(_PLANE_POINTS, len(cloud)) + 1))[1]
    centres = cloud[rows].mean(axis=1)
    offsets, away = cloud[rows] - centres[:, None], places - centres[:, :2]
    scatters = offsets.mT @ offsets
    sizes = np.trace(scatters[:, :2, :2], axis1=1, axis2=2)
    regularised = scatters[:, :2, :2] + (1e-3 * sizes[:, None, None] + np.finfo(float).tiny) * np.eye(2)
    heights = centres[:, 2] + dots(away, np.linalg.solve(regularised, scatters[:, :2, 2:])[..., 0])
    return np.where(dots(away, away) <= 9 * sizes / rows.shape[1], heights, np.nan)


def _cell_areas(feet: Points, normals: Points, rows: NDArray[np.intp]) -> Values:
    """In the tangent plane, by the cell's radius along spokes at random angles. Repeated points share a cell."""
    tree, rng, areas = KDTree(feet, balanced_tree=False), np.random.default_rng(0), []
    for batch in np.array_split(rows, 1 + len(rows) // _AT_ONCE):
        gaps, neighbours = tree.query(feet[batch], range(1, min(_NEIGHBOURS + 1, tree.n) + 1))
        first = np.cross(normals[batch], rng.normal(size=(len(batch), 3)))
        first /= np.linalg.norm(first, axis=1, keepdims=True)
        planar = (feet[neighbours] - feet[batch, None]) @ np.stack([first, np.cross(normals[batch], first)], axis=-1)
        # The far face of a thin wall is near, but is another surface.
        planar *= np.einsum("nki,ni->nk", normals[neighbours], normals[batch])[..., None] > -0.5
        angles = 2 * np.pi * np.arange(_SPOKES) / _SPOKES
        along, squares = planar @ [np.cos(angles), np.sin(angles)], np.vecdot(planar, planar)[..., None]
        radii = np.divide(squares, 2 * along, out=np.full(along.shape, np.inf), where=along > 0).min(axis=1)
        # A cell at the scan's boundary is open, or long on one side. It gets an equal part of what its neighbours fill
        # of their disc. Between scan lines, a cell is long on both sides.
        limits = np.where(np.roll(radii, _SPOKES // 2, axis=1) < radii / 2, 0.6, 1.0) * gaps[:, -1:]
        is_open, disc = (radii > limits).any(axis=1), np.pi * gaps[:, -1] ** 2
        cells = np.pi * np.square(radii).mean(axis=1) / (gaps == 0).sum(axis=1)
        areas.append(np.where(is_open, _FILLED_AT_BOUNDARY * disc / gaps.shape[1], cells))
    return np.concatenate(areas)
