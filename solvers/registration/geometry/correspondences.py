"""Nearest-point correspondences between two surfaces, and their normal equations, for many poses at once.

The compiled functions are all in this file because Numba's cache does not notice a change to a callee in another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.geometry.surface import Surface

Systems = NDArray[np.float64]
_Vector = tuple[float, float, float]


class Correspondences(NamedTuple):
    """Each sample point's nearest point on the other surface, under each pose. All have shape (poses, samples).

    Attributes:
        rows: The nearest point's row, or -1 where none is in the grid's range; the other fields are zero there.
        residuals: The point-to-plane distance along the two points' mean normal. As in symmetric ICP, it is zero for
            two points on one circular arc, so curvature does not count as misfit. It is positive behind the
            other surface, which is the side that its normal points away from.
        tangential: The distance at right angles to that normal.
        cosines: The cosine between the two normals.
    """

    rows: NDArray[np.int32]
    residuals: NDArray[np.float32]
    tangential: NDArray[np.float32]
    cosines: NDArray[np.float32]


class _Matches(NamedTuple):
    """Working memory for one pose: each moved sample point, the offset to its match, their mean normal and cosine."""

    points: Points
    offsets: Points
    normals: Points
    cosines: NDArray[np.float64]


def nearest_rows(surface: Surface, queries: Points) -> NDArray[np.int32]:
    """The row of the point nearest to each query, or -1 beyond the grid's range."""
    rows = np.empty(len(queries), dtype=np.int32)
    _find_nearest(surface, np.ascontiguousarray(queries), True, rows)
    return rows


def find_correspondences(
    moving: Surface, fixed: Surface, poses: Poses, *, samples: int, exact: bool = True
) -> Correspondences:
    """Match the first `samples` points of `moving`. Without `exact`, a match is only the nearest to a grid cell."""
    shape = len(poses), min(samples, len(moving.points))
    found = Correspondences(np.empty(shape, dtype=np.int32), *np.zeros((3, *shape), dtype=np.float32))
    _fill_correspondences(moving, fixed, np.ascontiguousarray(poses), exact, _empty_matches(shape[1]), found)
    return found


def normal_equations(
    moving: Surface,
    fixed: Surface,
    poses: Poses,
    *,
    samples: int,
    kernel_scale: float,
    point_to_point_weight: float = 0.0,
    exact: bool = True,
) -> Systems:
    """For each pose, [H | g] of shape (6, 7), where H x = g gives the Gauss-Newton twist x of robust ICP.

    The cost is sum w (residual^2 + point_to_point_weight distance^2) over the correspondences. The weight w is that
    of the Geman-McClure kernel, times the squared cosine between the normals.

    Args:
        samples, exact: As for `find_correspondences`.
        kernel_scale: The residual at which the kernel's weight has fallen to a quarter.
    """
    count = min(samples, len(moving.points))
    systems = np.zeros((len(poses), 6, 7))
    scratch = _empty_matches(count), np.empty(count, dtype=np.int32), np.empty(count)
    poses = np.ascontiguousarray(poses)
    _fill_systems(moving, fixed, poses, exact, kernel_scale, point_to_point_weight, *scratch, systems)
    return systems


def plane_equations(points: Points, offsets: Points, normals: Points, weights: NDArray[np.float64]) -> Systems:
    """The same [H | g], of shape (1, 6, 7), for given correspondences: each point's match lies at its offset."""
    systems = np.zeros((1, 6, 7))
    _fill_system(points, offsets, normals, weights, 0.0, systems[0])
    return systems


def _empty_matches(count: int) -> _Matches:
    return _Matches(np.empty((count, 3)), np.empty((count, 3)), np.empty((count, 3)), np.empty(count))


# Fast math could let a NaN through the bounds check.
@jit(error_model="numpy", fastmath=False, nogil=True)
def _find_nearest(surface: Surface, queries: Points, exact: bool, rows: np.ndarray) -> None:
    """Fill `rows` with the point nearest to each query's cell, or -1 beyond the grid's range.

    With `exact`, continue from there along the neighbour graph, for as long as that leads nearer to the query.
    """
    points, neighbours, cells, corner = surface.points, surface.neighbours, surface.cells, surface.corner
    scale = 1 / surface.cell_size
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        i, j, k = (x - corner[0]) * scale, (y - corner[1]) * scale, (z - corner[2]) * scale
        inside = 0 <= i < cells.shape[0] and 0 <= j < cells.shape[1] and 0 <= k < cells.shape[2]
        best = cells[int(i), int(j), int(k)] if inside else -1
        start, shortest = -1, 1e300
        while exact and best != start:
            start = best
            for column in range(neighbours.shape[1]):
                row = np.uint32(neighbours[start, column])
                dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
                squared = dx * dx + dy * dy + dz * dz
                if squared < shortest:
                    best, shortest = np.int64(row), squared
        rows[query] = best


@jit(error_model="numpy", fastmath=True, nogil=True)
def _row(vectors: np.ndarray, row: int) -> _Vector:
    return vectors[row, 0], vectors[row, 1], vectors[row, 2]


@jit(error_model="numpy", fastmath=True, nogil=True)
def _dot(first: _Vector, second: _Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@jit(error_model="numpy", fastmath=True, nogil=True)
def _rotated(pose: np.ndarray, vector: _Vector) -> _Vector:
    return _dot(_row(pose, 0), vector), _dot(_row(pose, 1), vector), _dot(_row(pose, 2), vector)


@jit(error_model="numpy", fastmath=True, nogil=True)
def _match(moving: Surface, fixed: Surface, pose: Pose, exact: bool, rows: np.ndarray, matches: _Matches) -> None:
    """Fill `rows` and `matches` for the first points of `moving` under one pose. A row of -1 marks no match."""
    points, offsets, normals, cosines = matches
    moving_points, moving_normals, fixed_points, fixed_normals = (
        moving.points,
        moving.normals,
        fixed.points,
        fixed.normals,
    )
    for sample in range(len(rows)):
        for axis, rotated in enumerate(_rotated(pose, _row(moving_points, sample))):
            points[sample, axis] = rotated + pose[axis, 3]
    _find_nearest(fixed, points, exact, rows)
    for sample, row in enumerate(rows):
        if row < 0:
            continue
        own, other = _rotated(pose, _row(moving_normals, sample)), _row(fixed_normals, row)
        cosine = _dot(own, other)
        cosines[sample] = cosine
        # The unit vector halfway between the two normals, once their signs agree.
        scale = 1 / np.sqrt(2 + 2 * abs(cosine))
        for axis in range(3):
            normals[sample, axis] = np.copysign(scale, cosine) * own[axis] + scale * other[axis]
            offsets[sample, axis] = fixed_points[row, axis] - points[sample, axis]


@jit(error_model="numpy", fastmath=True, nogil=True)
def _split(offset: _Vector, normal: _Vector) -> tuple[float, float]:
    """An offset's signed length along the normal, and its squared length at right angles to it."""
    residual = _dot(offset, normal)
    return residual, max(_dot(offset, offset) - residual * residual, 0.0)


@jit(error_model="numpy", fastmath=True, nogil=True)
def _fill_correspondences(
    moving: Surface, fixed: Surface, poses: Poses, exact: bool, matches: _Matches, found: Correspondences
) -> None:
    _, offsets, normals, match_cosines = matches
    rows, residuals, tangential, cosines = found
    for index in range(len(poses)):
        _match(moving, fixed, poses[index], exact, rows[index], matches)
        for sample in range(rows.shape[1]):
            if rows[index, sample] >= 0:
                residual, squared_tangential = _split(_row(offsets, sample), _row(normals, sample))
                residuals[index, sample] = residual
                tangential[index, sample] = np.sqrt(squared_tangential)
                cosines[index, sample] = match_cosines[sample]


@jit(error_model="numpy", fastmath=True, nogil=True)
def _fill_systems(
    moving: Surface,
    fixed: Surface,
    poses: Poses,
    exact: bool,
    kernel_scale: float,
    point_to_point_weight: float,
    matches: _Matches,
    rows: np.ndarray,
    weights: np.ndarray,
    systems: Systems,
) -> None:
    points, offsets, normals, cosines = matches
    spacings, squared_scale = fixed.spacings, kernel_scale * kernel_scale
    for index in range(len(poses)):
        _match(moving, fixed, poses[index], exact, rows, matches)
        for sample, row in enumerate(rows):
            weights[sample] = 0
            if row >= 0:
                residual, squared_tangential = _split(_row(offsets, sample), _row(normals, sample))
                # Along the surface, a true match may be a whole spacing away.
                misfit = residual * residual / squared_scale + squared_tangential / (
                    squared_scale + 2 * spacings[row] ** 2
                )
                weights[sample] = (cosines[sample] / (1 + misfit)) ** 2
        _fill_system(points, offsets, normals, weights, point_to_point_weight, systems[index])


@jit(error_model="numpy", fastmath=True, nogil=True)
def _fill_system(
    points: Points, offsets: Points, normals: Points, weights: np.ndarray, point_to_point_weight: float, system: Systems
) -> None:
    """Add each correspondence of non-zero weight to the normal equations [H | g], shape (6, 7)."""
    for sample, weight in enumerate(weights):
        if weight == 0:
            continue
        (x, y, z), (dx, dy, dz), (nx, ny, nz) = _row(points, sample), _row(offsets, sample), _row(normals, sample)

        # Point to plane: the Jacobian is (point x normal, normal).
        a, b, c = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
        residual = dx * nx + dy * ny + dz * nz
        for i, term in enumerate((a, b, c, nx, ny, nz)):
            weighted = weight * term
            system[i, 0] += weighted * a
            system[i, 1] += weighted * b
            system[i, 2] += weighted * c
            system[i, 3] += weighted * nx
            system[i, 4] += weighted * ny
            system[i, 5] += weighted * nz
            system[i, 6] += weighted * residual

        if point_to_point_weight == 0:
            continue
        # Point to point: the Jacobian is (-[point]x, I). Only the upper triangle of H is summed.
        weight *= point_to_point_weight
        system[0, 0] += weight * (y * y + z * z)
        system[1, 1] += weight * (x * x + z * z)
        system[2, 2] += weight * (x * x + y * y)
        system[0, 1] -= weight * x * y
        system[0, 2] -= weight * x * z
        system[1, 2] -= weight * y * z
        system[0, 4] -= weight * z
        system[0, 5] += weight * y
        system[1, 3] += weight * z
        system[1, 5] -= weight * x
        system[2, 3] -= weight * y
        system[2, 4] += weight * x
        system[3, 3] += weight
        system[4, 4] += weight
        system[5, 5] += weight
        system[0, 6] += weight * (y * dz - z * dy)
        system[1, 6] += weight * (z * dx - x * dz)
        system[2, 6] += weight * (x * dy - y * dx)
        system[3, 6] += weight * dx
        system[4, 6] += weight * dy
        system[5, 6] += weight * dz
    for i in range(6):
        for j in range(i):
            system[i, j] = system[j, i]
