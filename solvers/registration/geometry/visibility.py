"""What a scanner saw: where it stood, which side of each surface faced it, and the space that it looked through."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit
from alignlab.core.poses import Points, rms_radius
from alignlab.solvers.registration.geometry.axes import spread_directions
from alignlab.solvers.registration.geometry.downsample import subsample
from alignlab.solvers.registration.geometry.surfels import Surfels

# Lengths in spacings. A ray starts this far off its own surface, and has hit another this close to one of its points.
_RAY_OFFSET = 1.5
_HIT_DISTANCE = 0.75
_EMPTY_STEP = 3.5
_FREE_CELL = 2.0
_MAX_FREE_CELLS_A_SIDE = 100
_FREE_REACH = 1.0  # radii beyond the cloud

# The search for a viewpoint: shells about the centroid as (radii, places), then random steps from the best place.
_SHELLS = ((0.5, 8), (1.3, 16), (2.4, 30))
_STEP_SIZES = (0.3, 0.2, 0.15, 0.1)
_PLACES_PER_STEP = 7
_RAYS = 200
# Seen from far behind, a room looks like a solid block, and about as plausible. So each radius of distance costs this.
_DISTANCE_PENALTY = 0.02

# The test of a stated viewpoint. From the true one, about 0.02 of a depth frame's or laser station's points lie at a
# depth edge, 0.1 of a fused room fragment's, and up to 0.3 of a thinned street's. From most other places, more do.
_FIT_POINTS, _FIT_QUERIES, _FIT_NEIGHBOURS = 20_000, 2_000, 32
_MAX_DEPTH_EDGES = 0.3
# From far off, a surface's back is as good a range image as its front. Scans of small objects span 0.05 to 0.1 radians.
_MIN_ANGULAR_RADIUS = 0.03


class View(NamedTuple):
    """A viewpoint, and how well it explains a surface.

    Attributes:
        reverse: The best viewpoint on the surface's other side. A mask and its mould have one shape, so geometry
            alone may choose the wrong side. It equals `viewpoint` where that is known.
        visible: The fraction of the surface that nothing hides. About 1 for a scan, and a half for a whole model.
        margin: By how much the viewpoint's score exceeds the reverse one's; 1 if it is known.
    """

    viewpoint: Points
    reverse: Points
    visible: float
    margin: float

    @property
    def is_known(self) -> bool:
        return self.margin == 1


class FreeSpace(NamedTuple):
    """A grid of the space between a surface and its viewpoint.

    Attributes:
        cells: Four flags a cell: a ray passed through it; rays passed through its neighbours too; and the same two
            for the reverse viewpoint.
        corner, cell_size: The grid's lowest corner, and the side of a cell.
    """

    cells: NDArray[np.bool]
    corner: Points
    cell_size: float

    def scaled(self, factor: float) -> "FreeSpace":
        return FreeSpace(self.cells, factor * self.corner, factor * self.cell_size)


def fits_viewpoint(points: Points, viewpoint: Points) -> bool:
    """Whether the points form a range image from there: one layer of surface, in more than a speck of the view.

    Files also store placeholders and global shifts as a scanner's pose, and merged clouds keep their first scan's.
    In a range image, the point that is nearest in direction is also a neighbour in space, except at a depth edge.
    """
    rays = np.unique(subsample(points, _FIT_POINTS, np.random.default_rng(0)), axis=0) - viewpoint
    rays = rays[rays.any(axis=1)]
    directions = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    if len(rays) < 2 or not rms_radius(directions) >= _MIN_ANGULAR_RADIUS:
        return False
    queries = slice(None, None, 1 + len(rays) // _FIT_QUERIES)
    _, nearest = KDTree(directions).query(directions[queries], 2)
    gaps = np.linalg.norm(rays[nearest[:, 0]] - rays[nearest[:, 1]], axis=1)
    radii, _ = KDTree(rays).query(rays[queries], _FIT_NEIGHBOURS + 1)
    return bool((gaps > radii[:, -1]).mean() <= _MAX_DEPTH_EDGES)


def find_view(surface: Surfels, rng: np.random.Generator, viewpoint: Points | None = None) -> View:
    """The place from which most of the surface is unhidden and is seen squarely, unless `viewpoint` gives it.

    The surface should be centred, with a radius of about 1.
    """
    if viewpoint is not None:
        return View(viewpoint, viewpoint, float(_visibility(surface, viewpoint[None])[0].mean()), 1.0)
    places = np.vstack([np.zeros(3), *(radius * spread_directions(count) for radius, count in _SHELLS)])
    visible, cosines = _visibility(surface, places)

    def best_of_each_side() -> tuple[NDArray[np.float64], list[np.intp]]:
        # Scanners return few points from surfaces that they graze, and about as many from all the others.
        scores = (visible * np.tanh(2 * np.abs(cosines))).mean(axis=1)
        scores -= _DISTANCE_PENALTY * np.linalg.norm(places, axis=1)
        is_opposite = (cosines * cosines[scores.argmax()] < 0).mean(axis=1) > 0.5
        return scores, [scores.argmax(), (scores + 2 * is_opposite).argmax()]

    for size in _STEP_SIZES:
        starts = np.repeat(places[best_of_each_side()[1]], _PLACES_PER_STEP, axis=0)
        steps = size * np.linalg.norm(starts, axis=1, keepdims=True).clip(min=0.5)
        nearby = starts + steps * rng.normal(size=starts.shape)
        more_visible, more_cosines = _visibility(surface, nearby)
        places, visible = np.vstack([places, nearby]), np.vstack([visible, more_visible])
        cosines = np.vstack([cosines, more_cosines])
    scores, (front, back) = best_of_each_side()
    return View(places[front], places[back], float(visible[front].mean()), float(scores[front] - scores[back]))


def facing(surface: Surfels, viewpoint: Points) -> Surfels:
    """The surface with its normals turned towards the viewpoint."""
    is_away = np.vecdot(surface.normals, viewpoint - surface.points) < 0
    return surface._replace(normals=np.where(is_away[:, None], -surface.normals, surface.normals))


def carve_free_space(surface: Surfels, view: View | None) -> FreeSpace:
    """Follow rays from each point towards the viewpoints, until they hit something. Without a view nothing is free."""
    if view is None:
        return FreeSpace(np.zeros((0, 0, 0, 4), dtype=np.bool), np.zeros(3), 1.0)
    places = np.array([view.viewpoint, view.reverse])
    low, high = surface.points.min(axis=0), surface.points.max(axis=0)
    towards = places.clip(low - _FREE_REACH, high + _FREE_REACH)
    low, high = np.minimum(low, towards.min(axis=0)), np.maximum(high, towards.max(axis=0))
    size = float(max(_FREE_CELL * surface.spacing, (high - low).max() / _MAX_FREE_CELLS_A_SIDE))
    free = FreeSpace(np.zeros((*((high - low) / size + 5).astype(int), 4), dtype=np.bool), low - 2 * size, size)
    # A cell is several points wide, so half of the rays are enough.
    lengths, cosines = np.empty((2, 2, len(surface.points) // 2))
    _cast_rays(surface, places, lengths, cosines)
    _carve(surface.points, places, lengths, free)
    return free


def _visibility(surface: Surfels, places: Points) -> tuple[NDArray[np.bool], NDArray[np.float64]]:
    """Whether each place sees each sample point, and the cosine between that ray and the point's normal."""
    lengths, cosines = np.empty((2, len(places), min(_RAYS, len(surface.points))))
    _cast_rays(surface, places, lengths, cosines)
    return np.isinf(lengths), cosines


@jit(error_model="numpy", nogil=True)
def _cast_rays(surface: Surfels, places: Points, lengths: np.ndarray, cosines: np.ndarray) -> None:
    """Sphere tracing from the first points towards each place. A ray that hits nothing has an infinite length."""
    points, normals, cells, corner = surface.points, surface.normals, surface.cells, surface.corner
    spacing, scale = surface.spacing, 1 / surface.cell_size
    for place in range(len(places)):
        for row in range(lengths.shape[1]):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            dx, dy, dz = places[place, 0] - x, places[place, 1] - y, places[place, 2] - z
            distance = np.sqrt(dx * dx + dy * dy + dz * dz) + 1e-12
            dx, dy, dz = dx / distance, dy / distance, dz / distance
            cosine = dx * normals[row, 0] + dy * normals[row, 1] + dz * normals[row, 2]
            offset = np.copysign(_RAY_OFFSET * spacing, cosine)
            x, y, z = x + offset * normals[row, 0], y + offset * normals[row, 1], z + offset * normals[row, 2]
            cosines[place, row], lengths[place, row], length = cosine, np.inf, 0.0
            while length < distance:
                px, py, pz = x + length * dx, y + length * dy, z + length * dz
                i, j, k = (px - corner[0]) * scale, (py - corner[1]) * scale, (pz - corner[2]) * scale
                if not (0 <= i < cells.shape[0] and 0 <= j < cells.shape[1] and 0 <= k < cells.shape[2]):
                    break
                near = cells[int(i), int(j), int(k)]
                gap = _EMPTY_STEP * surface.cell_size
                if near >= 0:
                    gap = np.sqrt(
                        (points[near, 0] - px) ** 2 + (points[near, 1] - py) ** 2 + (points[near, 2] - pz) ** 2
                    )
                if gap < _HIT_DISTANCE * spacing:
                    lengths[place, row] = length
                    break
                length += max(gap - _HIT_DISTANCE * spacing, _HIT_DISTANCE * spacing)


@jit(error_model="numpy", nogil=True)
def _carve(points: Points, places: Points, lengths: np.ndarray, free: FreeSpace) -> None:
    cells, corner, size = free
    for place in range(len(places)):
        flag = 2 * place
        for row in range(lengths.shape[1]):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            dx, dy, dz = places[place, 0] - x, places[place, 1] - y, places[place, 2] - z
            distance, length = np.sqrt(dx * dx + dy * dy + dz * dz), size
            while length < min(distance, lengths[place, row] - size):
                part = length / distance
                i, j = (x + part * dx - corner[0]) / size, (y + part * dy - corner[1]) / size
                k = (z + part * dz - corner[2]) / size
                if not (0 <= i < cells.shape[0] and 0 <= j < cells.shape[1] and 0 <= k < cells.shape[2]):
                    break
                cells[int(i), int(j), int(k), flag] = True
                length += 0.7 * size
        for a in range(1, cells.shape[0] - 1):
            for b in range(1, cells.shape[1] - 1):
                for c in range(1, cells.shape[2] - 1):
                    cells[a, b, c, flag + 1] = (
                        cells[a, b, c, flag]
                        and (cells[a - 1, b, c, flag] and cells[a + 1, b, c, flag])
                        and (cells[a, b - 1, c, flag] and cells[a, b + 1, c, flag])
                        and (cells[a, b, c - 1, flag] and cells[a, b, c + 1, flag])
                    )
