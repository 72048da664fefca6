"""Nearest-point correspondences between two surfaces, and their normal equations, for many poses at once.

The compiled functions are all in this file because Numba's cache does not notice a change to a callee in another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.se3 import Poses
from alignlab.solvers.registration.geometry.surface import Surface


class Correspondences(NamedTuple):
    """Each sample point's nearest point on the other surface, under each pose. All have shape (poses, samples).

    Attributes:
        rows: The nearest point's row, or -1 where none is in the grid's range; the other fields are zero there.
        residuals: The point-to-plane distance along the two points' mean normal. As in symmetric ICP, it is zero for
            two points on one circular arc, so curvature does not count as misfit.
        tangential: The distance at right angles to that normal.
        cosines: The absolute cosine between the two normals.
    """

    rows: NDArray[np.int32]
    residuals: NDArray[np.float32]
    tangential: NDArray[np.float32]
    cosines: NDArray[np.float32]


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
    _fill_correspondences(moving, fixed, np.ascontiguousarray(poses), exact, np.empty((shape[1], 3)), found)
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
) -> NDArray[np.float64]:
    """For each pose, [H | g] of shape (6, 7), where H x = g gives the Gauss-Newton twist x of robust ICP.

    The cost is sum w (residual^2 + point_to_point_weight distance^2) over the correspondences. The weight w is that
    of the Geman-McClure kernel, times the squared cosine between the normals.

    Args:
        samples, exact: As for `find_correspondences`.
        kernel_scale: The residual at which the kernel's weight has fallen to a quarter.
    """
    count = min(samples, len(moving.points))
    systems = np.zeros((len(poses), 6, 7))
    scratch = np.empty((count, 3)), np.empty(count, dtype=np.int32)
    poses = np.ascontiguousarray(poses)
    _fill_systems(moving, fixed, poses, exact, kernel_scale, point_to_point_weight, *scratch, systems)
    return systems


# Fast math could let a NaN through the bounds check.
@jit(error_model="numpy", fastmath=False)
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


@jit(error_model="numpy", fastmath=True)
def _rotated(pose: np.ndarray, vectors: np.ndarray, row: int) -> tuple[float, float, float]:
    x, y, z = vectors[row, 0], vectors[row, 1], vectors[row, 2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z,
    )


@jit(error_model="numpy", fastmath=True)
def _move(pose: np.ndarray, points: np.ndarray, moved: np.ndarray) -> None:
    for row in range(len(moved)):
        x, y, z = _rotated(pose, points, row)
        moved[row, 0], moved[row, 1], moved[row, 2] = x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@jit(error_model="numpy", fastmath=True)
def _mean_normal(first: tuple[float, float, float], normals: np.ndarray, row: int) -> tuple[float, float, float, float]:
    """The unit vector between two normals of either sign, and the cosine between them."""
    cosine = first[0] * normals[row, 0] + first[1] * normals[row, 1] + first[2] * normals[row, 2]
    scale = 1 / np.sqrt(2 + 2 * abs(cosine))
    signed = np.copysign(scale, cosine)
    return (
        signed * first[0] + scale * normals[row, 0],
        signed * first[1] + scale * normals[row, 1],
        signed * first[2] + scale * normals[row, 2],
        abs(cosine),
    )


@jit(error_model="numpy", fastmath=True)
def _fill_correspondences(
    moving: Surface, fixed: Surface, poses: Poses, exact: bool, moved: np.ndarray, found: Correspondences
) -> None:
    points, normals, own_normals = fixed.points, fixed.normals, moving.normals
    all_rows, residuals, tangential, cosines = found
    for index in range(len(poses)):
        pose, rows = poses[index], all_rows[index]
        _move(pose, moving.points, moved)
        _find_nearest(fixed, moved, exact, rows)
        for sample in range(len(moved)):
            row = rows[sample]
            if row < 0:
                continue
            nx, ny, nz, cosine = _mean_normal(_rotated(pose, own_normals, sample), normals, row)
            dx, dy, dz = (
                points[row, 0] - moved[sample, 0],
                points[row, 1] - moved[sample, 1],
                points[row, 2] - moved[sample, 2],
            )
            residual = dx * nx + dy * ny + dz * nz
            residuals[index, sample] = abs(residual)
            tangential[index, sample] = np.sqrt(max(dx * dx + dy * dy + dz * dz - residual * residual, 0.0))
            cosines[index, sample] = cosine


@jit(error_model="numpy", fastmath=True)
def _fill_systems(
    moving: Surface,
    fixed: Surface,
    poses: Poses,
    exact: bool,
    kernel_scale: float,
    point_to_point_weight: float,
    moved: np.ndarray,
    rows: np.ndarray,
    systems: np.ndarray,
) -> None:
    points, normals, spacings, own_normals = fixed.points, fixed.normals, fixed.spacings, moving.normals
    for index in range(len(poses)):
        pose, system = poses[index], systems[index]
        _move(pose, moving.points, moved)
        _find_nearest(fixed, moved, exact, rows)
        for sample in range(len(moved)):
            row = rows[sample]
            if row < 0:
                continue
            nx, ny, nz, cosine = _mean_normal(_rotated(pose, own_normals, sample), normals, row)
            x, y, z = moved[sample, 0], moved[sample, 1], moved[sample, 2]
            dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
            residual = dx * nx + dy * ny + dz * nz
            squared_tangential = dx * dx + dy * dy + dz * dz - residual * residual
            misfit = (
                1
                + residual * residual / (kernel_scale * kernel_scale)
                + squared_tangential / (kernel_scale * kernel_scale + 2 * spacings[row] ** 2)
            )
            weight = cosine * cosine / (misfit * misfit)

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
        # The point-to-point terms were added to the upper triangle only.
        for i in range(6):
            for j in range(i):
                system[i, j] = system[j, i]
