"""Distances from a cloud: M3C2, less what only one of the two could see, and with a consistent sign."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.duplicates import distinct_rows
from alignlab.core.poses import Points
from alignlab.inspection.crossings import mark_crossings
from alignlab.inspection.m3c2 import Change, m3c2
from alignlab.inspection.measurement import Measurement, SurfaceSample
from alignlab.inspection.signs import are_oriented, is_terrain
from alignlab.inspection.stations import Beams, estimate_station
from alignlab.inspection.z_order import map_rows, z_order
from alignlab.solvers.registration.geometry.mesh import dots
from alignlab.solvers.registration.geometry.patches import CloudSurface, quick_tree

_SAMPLES = 5_000
# In widths of a patch. A point that is farther from every point of the target lies beyond it, and not in a chance gap.
_BEYOND = 1.5

Rows = NDArray[np.intp]


class Epoch(NamedTuple):
    """A cloud's points, and what its file says of them.

    Attributes:
        stations: Where the scanner stood, shape (1, 3), or for each point (n, 3). They must fit the points.
    """

    points: Points
    normals: Points | None = None
    stations: Points | None = None


def cloud_distances(source: Epoch, target: Epoch, positive: Points | None = None) -> Measurement:
    """`positive` is the direction of the positive side. By default that is the scanner's, the normals', or up."""
    (tree, _, rows), (target_tree, kept, _) = _distinct(source.points), _distinct(target.points)
    surface = CloudSurface(target_tree, remember=False)
    surface.calibrate()
    change, sample = m3c2(tree, surface), _sample(surface)
    station = _station(target, sample)
    unmatched = np.where(np.isnan(change.distances) & (change.gaps > _BEYOND * change.widths), change.gaps, np.nan)
    _drop_unresolved(change, unmatched, tree, target_tree.data)
    mark_crossings(change, unmatched, tree, target_tree)
    own = None if station is None else _station(source, _sample(CloudSurface(tree, remember=False)))
    if station is not None and own is not None:
        _drop_hidden(change, unmatched, Beams(tree.data, own), Beams(target_tree.data, station))

    up, fronts = positive, None
    if up is None and target.stations is not None:
        fronts = (
            np.broadcast_to(target.stations, target.points.shape)[kept][change.rows] - target_tree.data[change.rows]
        )
    elif up is None and target.normals is not None and are_oriented(target.points, target.normals):
        fronts = target.normals[kept][change.rows]
    elif up is None and station is not None:
        fronts = station - target_tree.data[change.rows]
    # An upright face of a terrain has its front where the scanner or the normals say, but its volumes are vertical.
    if up is None and is_terrain(target_tree.data) and (fronts is None or np.mean(fronts[:, 2] > 0) > 0.5):
        up = np.array([0.0, 0.0, 1.0])
    sides = (
        dots(change.normals, fronts) if fronts is not None else change.distances if up is None else change.normals @ up
    )
    signs = np.where(sides < 0, -1.0, 1.0)
    return Measurement(
        source.points,
        (signs * change.distances)[rows],
        (signs[:, None] * change.normals)[rows],
        fronts is not None or up is not None,
        sample,
        np.where(np.isnan(change.distances), np.nan, change.level_of_detection)[rows],
        unmatched[rows],
        1 / np.bincount(change.rows[rows])[change.rows[rows]],
        up,
        target_tree.data,
    )


def _distinct(points: Points) -> tuple[KDTree, Rows, Rows]:
    """A tree in z-order without repeats, which would pass for a noiseless surface; its rows; each row's place in it."""
    kept, places = z_order(points), np.empty(len(points), np.intp)
    places[kept] = np.arange(len(points))
    tree = quick_tree(points[kept])
    if tree.query(tree.data[:: 1 + tree.n // _SAMPLES], [2])[0].all():
        return tree, kept, places
    firsts, merged = distinct_rows(tree.data)
    order = np.argsort(firsts)
    return quick_tree(tree.data[firsts[order]]), kept[firsts[order]], np.argsort(order)[merged[places]]


def _sample(surface: CloudSurface) -> SurfaceSample:
    rows = np.random.default_rng(0).choice(surface.tree.n, min(surface.tree.n, _SAMPLES), replace=False)
    normals, areas = surface.tangent_planes(rows)
    # A stray point has a huge neighbourhood, and would stand for much of the surface.
    is_kept = (areas > 0) & (areas <= 10 * np.quantile(areas, 0.98))
    return SurfaceSample(surface.tree.data[rows[is_kept]], normals[is_kept], areas[is_kept], is_oriented=False)


def _station(epoch: Epoch, sample: SurfaceSample) -> Points | None:
    if epoch.stations is not None:
        return epoch.stations[0] if len(epoch.stations) == 1 else None
    return estimate_station(epoch.points, sample) if len(sample.points) else None


def _drop_hidden(change: Change, unmatched: NDArray[np.float64], source: Beams, target: Beams) -> None:
    """A surface has moved only if both scanners saw the same side of it, and one saw through its other place."""
    distances, sizes = change.distances, np.abs(change.distances)
    rows = np.flatnonzero(sizes > change.level_of_detection)
    points, normals = source.points[rows], change.normals[rows]
    feet = points - distances[rows, None] * normals
    is_seen = source.faces(points, normals) == target.faces(feet, normals)
    far = np.flatnonzero(is_seen & (sizes[rows] > 3 * change.level_of_detection[rows]))
    beyond = target.beyond(points[far], normals[far]), source.beyond(feet[far], normals[far])
    is_seen[far] = (np.array(beyond) > sizes[rows[far], None] / 2).all(axis=2).any(axis=0)
    distances[rows[~is_seen]], unmatched[rows[~is_seen]] = np.nan, change.gaps[rows[~is_seen]]

    # What the target's scanner could not see does not count against the source.
    rows = np.flatnonzero(~np.isnan(unmatched))
    rays = source.points[rows] - target.station
    beyond_each = target.beyond(source.points[rows], rays / np.linalg.norm(rays, axis=1, keepdims=True))
    unmatched[rows[np.where(np.isnan(beyond_each[:, 0]), target.is_panoramic, (beyond_each < 0).any(axis=1))]] = np.nan


def _drop_unresolved(change: Change, unmatched: NDArray[np.float64], source: KDTree, target: Points) -> None:
    """A point is no evidence of change if the source still shows the target's point that it was measured from.

    It then lies on another surface, or on a detail that falls between the target's points.
    """
    sizes = np.abs(change.distances)
    rows = np.flatnonzero(sizes > 1.5 * change.level_of_detection)
    if not len(rows):
        return
    places = target[change.rows[rows]]
    gaps, nearest = map_rows(lambda batch: np.column_stack(source.query(places[batch])), np.arange(len(rows))).T
    rows = rows[(gaps < change.widths[rows] / 2) & ~(sizes[nearest.astype(np.intp)] > sizes[rows] / 3)]
    change.distances[rows] = np.nan
    unmatched[rows] = np.where(change.gaps[rows] > _BEYOND * change.widths[rows], change.gaps[rows], np.nan)
