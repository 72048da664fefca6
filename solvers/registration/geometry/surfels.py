"""Surfels, which are points with a tangent plane each, and a grid that looks up nearest points in constant time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit
from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.normals import fit_planes

# The grid answers within this many cells of the points. A cell is one spacing wide, unless that needs too many cells.
_GRID_RANGE = 5
_MAX_CELLS = 2_000_000
# While the grid is built, a cell holds a quantised squared distance in its high bits and a row in its low bits, so
# that one integer minimum picks the nearer point.
_ROW_BITS = 16
_DISTANCE_STEPS = 256
_OUT_OF_RANGE = _GRID_RANGE**2 * _DISTANCE_STEPS << _ROW_BITS


class Surfels(NamedTuple):
    """It holds only arrays and numbers, so that Numba functions can take it.

    Attributes:
        points: Shape (n, 3), in random order, so that the first rows are a random sample.
        normals: Unit vectors of either sign, shape (n, 3).
        roughness: The RMS distance of each point's neighbours from their plane, shape (n,).
        spacings: The local point spacing: the square root of the surface area per point, shape (n,).
        neighbours: The rows of each point's nearest points, itself first, shape (n, k).
        spacing: The median of `spacings`.
        cells: A 3D grid of the row of the point nearest to each cell's centre, or -1 where none is in range.
        corner, cell_size: The grid's lowest corner, and the side of a cell.
    """

    points: Points
    normals: Points
    roughness: NDArray[np.float64]
    spacings: NDArray[np.float64]
    neighbours: NDArray[np.int32]
    spacing: float
    cells: NDArray[np.int32]
    corner: NDArray[np.float64]
    cell_size: float

    def scaled(self, factor: float) -> "Surfels":
        lengths = ("points", "roughness", "spacings", "spacing", "corner", "cell_size")
        return self._replace(**{name: factor * getattr(self, name) for name in lengths})

    def sample(self, rows: NDArray[np.intp]) -> "Surfels":
        """Some of the points, to be matched to other surfels. Nothing can be matched to them."""
        fields = ("points", "normals", "roughness", "spacings")
        return self._replace(**{name: getattr(self, name)[rows] for name in fields})


def make_surfels(
    points: Points,
    rng: np.random.Generator,
    *,
    neighbour_count: int,
    isolation_limit: float,
    max_cells: int = _MAX_CELLS,
) -> Surfels:
    """The surfels of distinct points, 65,536 at most.

    Args:
        neighbour_count: How many points each plane is fitted to.
        isolation_limit: Points whose neighbourhood's radius exceeds this many times the median are dropped.
        max_cells: The size of the grid, beyond which its cells are made wider than the spacing.
    """
    points = points[rng.permutation(len(points))]
    count = min(neighbour_count, len(points))
    radii, neighbours = _neighbourhoods(points, count)
    kept = radii <= isolation_limit * np.median(radii)
    if not kept.all():
        points = points[kept]
        radii, neighbours = _neighbourhoods(points, min(count, len(points)))
    spacings = radii * np.sqrt(np.pi / count)
    spacing = float(np.median(spacings))
    normals, roughness = fit_planes(points, neighbours)
    return Surfels(points, normals, roughness, spacings, neighbours, spacing, *_grid(points, spacing, max_cells))


def _neighbourhoods(points: Points, count: int) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """The radius and the rows of each point's `count` nearest points."""
    tree = KDTree(points, balanced_tree=False)
    # In the tree's own order, each query finds what it needs in the processor's cache.
    distances, rows = tree.query(points[tree.indices], range(1, count + 1))
    back = np.argsort(tree.indices)
    return distances[back, -1], rows.astype(np.int32)[back]


def _grid(points: Points, cell_size: float, max_cells: int) -> tuple[NDArray[np.int32], NDArray[np.float64], float]:
    extent = np.ptp(points, axis=0)
    while (shape := (extent / cell_size).astype(int) + 2 * _GRID_RANGE + 3).prod(dtype=float) > max_cells:
        cell_size *= 1.2
    corner = points.min(axis=0) - (_GRID_RANGE + 1) * cell_size
    cells = np.full(shape, _OUT_OF_RANGE, dtype=np.int32)
    _fill_cells((points - corner) / cell_size, cells, np.empty(2 * _GRID_RANGE + 1, dtype=np.int32))
    _unpack_rows(cells.reshape(-1))
    return cells, corner, cell_size


@jit(error_model="numpy", fastmath=True, nogil=True)
def _fill_cells(points: Points, cells: np.ndarray, along_z: np.ndarray) -> None:
    """Write each point, given in grid coordinates, into the cells in its range that hold no nearer one."""
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        lowest = int(z) - _GRID_RANGE
        for k in range(2 * _GRID_RANGE + 1):
            along_z[k] = (int((lowest + k + 0.5 - z) ** 2 * _DISTANCE_STEPS) << _ROW_BITS) | row
        for i in range(int(x) - _GRID_RANGE, int(x) + _GRID_RANGE + 1):
            for j in range(int(y) - _GRID_RANGE, int(y) + _GRID_RANGE + 1):
                along_xy = int(((i + 0.5 - x) ** 2 + (j + 0.5 - y) ** 2) * _DISTANCE_STEPS) << _ROW_BITS
                if along_xy < _OUT_OF_RANGE:
                    line = cells[i, j, lowest:]
                    for k in range(2 * _GRID_RANGE + 1):
                        line[k] = min(line[k], along_xy + along_z[k])


@jit(nogil=True)
def _unpack_rows(cells: np.ndarray) -> None:
    for cell in range(len(cells)):
        cells[cell] = -1 if cells[cell] == _OUT_OF_RANGE else cells[cell] & (2**_ROW_BITS - 1)
