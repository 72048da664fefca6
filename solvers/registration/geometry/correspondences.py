"""Nearest-point correspondences between two sets of surfels, and the point-to-plane residual, for many poses at once.

The compiled functions are all in this file because Numba's cache does not notice a change to a callee in another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit, jit_helper
from alignlab.core.poses import Points, Pose, Poses, invert_pose
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations
from alignlab.solvers.registration.geometry.se3 import adjoints
from alignlab.solvers.registration.geometry.surfels import Surfels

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

    def within(self, distance: float) -> NDArray[np.bool]:
        return (self.rows >= 0) & (np.hypot(self.residuals, self.tangential) < distance)


class _Matches(NamedTuple):
    """Working memory for one pose: each moved sample point, the offset to its match, their mean normal and cosine."""

    points: Points
    offsets: Points
    normals: Points
    cosines: NDArray[np.float64]


def nearest_rows(surface: Surfels, queries: Points) -> NDArray[np.int32]:
    """The row of the point nearest to each query, or -1 beyond the grid's range."""
    rows = np.empty(len(queries), dtype=np.int32)
    _find_nearest(surface, np.ascontiguousarray(queries), True, rows)
    return rows


def find_correspondences(
    moving: Surfels, fixed: Surfels, poses: Poses, *, samples: int, exact: bool = True
) -> Correspondences:
    """Match the first `samples` points of `moving`. Without `exact`, a match is only the nearest to a grid cell."""
    shape = len(poses), min(samples, len(moving.points))
    found = Correspondences(np.empty(shape, dtype=np.int32), *np.zeros((3, *shape), dtype=np.float32))
    _fill_correspondences(moving, fixed, np.ascontiguousarray(poses), exact, _empty_matches(shape[1]), found)
    return found


def point_to_plane(
    moving: Surfels,
    fixed: Surfels,
    poses: Poses,
    kernel_scale: float,
    *,
    samples: int,
    point_to_point_weight: float = 0.0,
    two_way: bool = False,
    exact: bool = True,
    side: int = 0,
) -> NormalEquations:
    """The residual of robust ICP, for rigid motions.

    The cost is sum w (residual^2 + point_to_point_weight distance^2) over the correspondences. The weight w is that
    of the Geman-McClure kernel, times the squared cosine between the normals.

    Args:
        kernel_scale: The residual at which the kernel's weight has fallen to a quarter.
        samples, exact: As for `find_correspondences`.
        two_way: Also match the points of `fixed` to `moving`.
        side: 1 to match only normals that point the same way, and -1 only opposed ones.
    """

    def in_frame_of(other: Surfels, own: Surfels, poses: Poses) -> NDArray[np.float64]:
        count, systems = min(samples, len(own.points)), np.zeros((len(poses), 6, 7))
        options = exact, side, float(kernel_scale), float(point_to_point_weight)
        _fill_systems(own, other, poses, options, _empty_matches(count), np.empty(count, dtype=np.int32), systems)
        return systems

    adjoint, equations = adjoints(poses), np.zeros((len(poses), 7, 8))
    forward = adjoint.mT @ in_frame_of(fixed, moving, np.ascontiguousarray(poses))
    equations[:, :6, :6], equations[:, :6, 7] = forward[..., :6] @ adjoint, forward[..., 6]
    if two_way:
        # A tangent plane's error grows with the square of the spacing, and so its variance with the fourth power.
        reverse = in_frame_of(moving, fixed, invert_pose(poses)) * (fixed.spacing / moving.spacing) ** 4
        equations[:, :6, :6] += reverse[..., :6]
        equations[:, :6, 7] -= reverse[..., 6]
    return equations


def _empty_matches(count: int) -> _Matches:
    return _Matches(np.empty((count, 3)), np.empty((count, 3)), np.empty((count, 3)), np.empty(count))


# Fast math could let a NaN through the bounds check.
@jit(error_model="numpy", fastmath=False, nogil=True)
def _find_nearest(surface: Surfels, queries: Points, exact: bool, rows: np.ndarray) -> None:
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


@jit_helper(error_model="numpy", fastmath=True)
def _row(vectors: np.ndarray, row: int) -> _Vector:
    return vectors[row, 0], vectors[row, 1], vectors[row, 2]


@jit_helper(error_model="numpy", fastmath=True)
def _dot(first: _Vector, second: _Vector) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@jit_helper(error_model="numpy", fastmath=True)
def _rotated(pose: np.ndarray, vector: _Vector) -> _Vector:
    return _dot(_row(pose, 0), vector), _dot(_row(pose, 1), vector), _dot(_row(pose, 2), vector)


@jit_helper(error_model="numpy", fastmath=True)
def _match(moving: Surfels, fixed: Surfels, pose: Pose, exact: bool, rows: np.ndarray, matches: _Matches) -> None:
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


@jit_helper(error_model="numpy", fastmath=True)
def _split(offset: _Vector, normal: _Vector) -> tuple[float, float]:
    """An offset's signed length along the normal, and its squared length at right angles to it."""
    residual = _dot(offset, normal)
    return residual, max(_dot(offset, offset) - residual * residual, 0.0)


@jit(error_model="numpy", fastmath=True, nogil=True)
def _fill_correspondences(
    moving: Surfels, fixed: Surfels, poses: Poses, exact: bool, matches: _Matches, found: Correspondences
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
    moving: Surfels,
    fixed: Surfels,
    poses: Poses,
    options: tuple[bool, int, float, float],
    matches: _Matches,
    rows: np.ndarray,
    systems: np.ndarray,
) -> None:
    exact, side, kernel_scale, point_to_point_weight = options
    for index in range(len(poses)):
        _match(moving, fixed, poses[index], exact, rows, matches)
        _fill_system(matches, rows, fixed.spacings, side, kernel_scale**2, point_to_point_weight, systems[index])


@jit_helper(error_model="numpy", fastmath=True)
def _fill_system(
    matches: _Matches,
    rows: np.ndarray,
    spacings: np.ndarray,
    side: int,
    squared_scale: float,
    point_to_point_weight: float,
    system: np.ndarray,
) -> None:
    """Sum the normal equations [H | g], shape (6, 7), for a twist in the frame of the matches."""
    points, offsets, normals, cosines = matches
    for sample, row in enumerate(rows):
        if row < 0 or side * cosines[sample] < 0:
            continue
        (x, y, z), (dx, dy, dz), (nx, ny, nz) = _row(points, sample), _row(offsets, sample), _row(normals, sample)
        residual, squared_tangential = _split((dx, dy, dz), (nx, ny, nz))
        # Along the surface, a true match may be a whole spacing away.
        misfit = residual * residual / squared_scale + squared_tangential / (squared_scale + 2 * spacings[row] ** 2)
        weight = (cosines[sample] / (1 + misfit)) ** 2

        # Point to plane: the Jacobian is (point x normal, normal).
        a, b, c = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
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
