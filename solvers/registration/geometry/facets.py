"""The flat pieces of a dense cloud, each fitted to all its raw points, and a k-d tree that finds a point's piece.

Voxel centroids round every edge, which limits a fit to a fraction of the voxel. Facets stop at edges, so they hold a
scan's surfaces to its noise in about a megabyte, however many points it has.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Points, Pose

_LEAF_POINTS, _FEWEST_POINTS, _WIDER_POINTS, _MAX_FACETS = 16, 7, 100, 16_000
# Cells are not split below this deviation along an axis, in radii. It keeps the near field from using up the facets.
_MIN_SPREAD = 5e-4
# A cell is flat if its variance across its plane is at most this many times that of the noise.
_FLAT_VARIANCE = 2.0
# A scan line, or a ball of noise, fixes no plane.
_MAX_LENGTH_OVER_WIDTH, _MIN_WIDTH_OVER_ROUGHNESS = 8.0, 5.0
# In standard deviations of its points, a facet reaches to its edges at the square root of 3.
_EXTENT = 1.8
# By `_least_fill`, three lines have 0.5 and an even spread 0.8.
_MIN_FILL = 0.25
_ROUNDING = 1e-7


class Facets(NamedTuple):
    """For a cloud with a radius of about 1. It holds only arrays and numbers, so that Numba functions can take it.

    Attributes:
        centres, axes, spreads: Each facet's centroid; its principal axes (n, 3, 3) as rows, the normal first; and the
            standard deviations along those, of which the first is its roughness.
        is_firm: Whether it has too many points to be flat by chance, as a few scan lines on two trunks can be.
        children, split_axes, thresholds: For each node of the tree, its two children. A leaf's first is the bitwise
            complement of its facet.
        noise: The usual roughness of a small facet.
    """

    centres: NDArray[np.float32]
    axes: NDArray[np.float32]
    spreads: NDArray[np.float32]
    is_firm: NDArray[np.bool_]
    children: NDArray[np.int32]
    split_axes: NDArray[np.int8]
    thresholds: NDArray[np.float32]
    noise: float


def make_facets(points: Points, viewpoint: Points | None) -> Facets | None:
    """Reorders the points, so that neighbouring rows are neighbours in space. None if nothing is flat.

    With a viewpoint, the normals face it.
    """
    most = len(points) // 4 + 1
    moments, nodes, thresholds = np.zeros((most, 10)), np.zeros((most, 4), np.int32), np.zeros(most, np.float32)
    count = _split(points, moments, nodes, thresholds)
    moments, nodes = moments[:count], nodes[:count]
    counts, centres = moments[:, 0], moments[:, 1:4]
    variances, axes = np.linalg.eigh(moments[:, [4, 5, 6, 5, 7, 8, 6, 8, 9]].reshape(-1, 3, 3))
    spreads = np.sqrt((variances * (counts / (counts - 3).clip(min=1))[:, None]).clip(min=_ROUNDING**2))
    roughness, width, length = spreads.T
    is_sheet = (_MAX_LENGTH_OVER_WIDTH * width > length) & (width > _MIN_WIDTH_OVER_ROUGHNESS * roughness)
    is_sheet &= counts >= _FEWEST_POINTS
    if viewpoint is not None:
        heights = np.vecdot(viewpoint - centres, axes[..., 0])
        axes[heights < 0] *= -1
        # One column of a scan lies in a plane through the scanner, whatever it hits.
        is_sheet &= np.abs(heights) > 0.02 * np.linalg.norm(viewpoint - centres, axis=1)
    is_small, is_wider = (
        is_sheet & (size <= counts) & (counts < 4 * size) for size in (_FEWEST_POINTS * 2, _WIDER_POINTS)
    )
    if not is_small.any() or not is_wider.any():
        return None
    # Range noise shows most on surfaces that are met squarely, so an upper quantile stands for it.
    # Depth that is rounded to steps is exactly flat on each, and only wider cells show that.
    noise = float(max(np.quantile(roughness[is_small], 0.6), np.quantile(roughness[is_wider], 0.3)))
    rows = np.flatnonzero(_highest(nodes[:, 2], is_sheet & (roughness**2 <= _FLAT_VARIANCE * noise**2)))
    # Two parallel scan lines lie in a plane too, though it cuts through the trunk or the pipe that they are on.
    rows = rows[_least_fill(points, nodes[rows], centres[rows], axes[rows]) > _MIN_FILL]
    if not len(rows):
        return None
    rows = np.sort(rows[np.argsort(-(width * length)[rows], stable=True)[:_MAX_FACETS]])
    children, kept = _pruned(nodes[:, 2], rows)
    places, frames, sizes = (np.ascontiguousarray(each[rows], np.float32) for each in (centres, axes.mT, spreads))
    return Facets(
        places,
        frames,
        sizes,
        counts[rows] >= 2 * _LEAF_POINTS,
        children,
        nodes[kept, 3].astype(np.int8),
        thresholds[kept],
        noise,
    )


def match_facets(
    facets: Facets, points: NDArray[np.float32], pose: Pose, reach: float
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The facet that each moved point lies over, or within `reach` of that, else -1; and its height above it."""
    rows, heights = np.empty(len(points), np.int32), np.zeros(len(points))
    _match(facets, points, np.ascontiguousarray(pose), float(reach), rows, heights)
    return rows, heights


@jit(error_model="numpy", nogil=True)
def _split(points: Points, moments: np.ndarray, nodes: np.ndarray, thresholds: np.ndarray) -> int:
    """Build the tree, each cell split at its mean along its widest axis, and return the number of its nodes.

    A node has its first and last rows, the first of its two children or 0, and its axis. Its moments are its count,
    its mean and the upper triangle of its covariance.
    """
    nodes[0, 1], count, node = len(points), 1, 0
    while node < count:
        start, stop = nodes[node, 0], nodes[node, 1]
        ox, oy, oz = points[start, 0], points[start, 1], points[start, 2]
        sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
        for row in range(start, stop):
            x, y, z = points[row, 0] - ox, points[row, 1] - oy, points[row, 2] - oz
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        n = float(stop - start)
        sx, sy, sz = sx / n, sy / n, sz / n
        xx, yy, zz = xx / n - sx * sx, yy / n - sy * sy, zz / n - sz * sz
        xy, xz, yz = xy / n - sx * sy, xz / n - sx * sz, yz / n - sy * sz
        for column, value in enumerate((n, ox + sx, oy + sy, oz + sz, xx, xy, xz, yy, yz, zz)):
            moments[node, column] = value
        widest = max(xx, yy, zz)
        if n >= _LEAF_POINTS and widest > _MIN_SPREAD**2 and count + 2 <= len(nodes):
            axis = 0 if widest == xx else 1 if widest == yy else 2
            threshold, middle = moments[node, 1 + axis], start
            for row in range(start, stop):
                # Every row is swapped, since a branch that cannot be predicted costs more.
                is_below = points[row, axis] < threshold
                for column in range(3):
                    points[row, column], points[middle, column] = points[middle, column], points[row, column]
                middle += is_below
            nodes[node, 2], nodes[node, 3], thresholds[node] = count, axis, threshold
            nodes[count, 0], nodes[count, 1], nodes[count + 1, 0], nodes[count + 1, 1] = start, middle, middle, stop
            count += 2
        node += 1
    return count


@jit(allocates=True, nogil=True)
def _highest(first_children: np.ndarray, is_flat: np.ndarray) -> np.ndarray:
    """The flat nodes that have no flat ancestor."""
    is_covered = np.zeros(len(is_flat), np.bool_)
    for node, child in enumerate(first_children):
        if child:
            is_covered[child] = is_covered[child + 1] = is_covered[node] or is_flat[node]
    return is_flat & ~is_covered


@jit(allocates=True, error_model="numpy", nogil=True)
def _least_fill(points: Points, nodes: np.ndarray, centres: Points, axes: np.ndarray) -> np.ndarray:
    """Each node's kurtosis less its squared skewness less 1, along the worse of its two long axes.

    By Pearson's inequality that is zero only for points with two distinct values.
    """
    fills = np.full(len(nodes), np.inf)
    for node in range(len(nodes)):
        for axis in (1, 2):
            second = third = fourth = 0.0
            for row in range(nodes[node, 0], nodes[node, 1]):
                along = 0.0
                for i in range(3):
                    along += (points[row, i] - centres[node, i]) * axes[node, i, axis]
                second, third, fourth = second + along**2, third + along**3, fourth + along**4
            count = nodes[node, 1] - nodes[node, 0]
            fills[node] = min(fills[node], count * (fourth / second**2 - third**2 / second**3) - 1)
    return fills


def _pruned(first_children: NDArray[np.int32], leaves: NDArray[np.intp]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The children in a tree that has only these leaves, and which nodes it keeps. An empty side joins the other."""
    stand_ins = np.full(len(first_children), -1)
    stand_ins[leaves] = leaves
    _find_stand_ins(first_children, stand_ins)
    kept = np.flatnonzero(stand_ins == np.arange(len(stand_ins)))
    children = np.searchsorted(kept, stand_ins[first_children[kept, None] + np.arange(2)])
    children[np.searchsorted(kept, leaves), 0] = ~np.arange(len(leaves))
    return children.astype(np.int32), kept


@jit(nogil=True)
def _find_stand_ins(first_children: np.ndarray, stand_ins: np.ndarray) -> None:
    """For each node, the highest at or below it that is a facet or has facets on both sides; -1 if there is none."""
    for node in range(len(stand_ins) - 1, -1, -1):
        if stand_ins[node] < 0 and first_children[node]:
            below, above = stand_ins[first_children[node]], stand_ins[first_children[node] + 1]
            stand_ins[node] = node if min(below, above) >= 0 else max(below, above)


@jit(allocates=True, error_model="numpy", nogil=True)
def _match(facets: Facets, points: np.ndarray, pose: Pose, reach: float, rows: np.ndarray, heights: np.ndarray) -> None:
    centres, axes, spreads, _, children, split_axes, thresholds, _ = facets
    moved, along = np.empty(3), np.empty(3)
    for row in range(len(points)):
        for i in range(3):
            moved[i] = pose[i, 0] * points[row, 0] + pose[i, 1] * points[row, 1] + pose[i, 2] * points[row, 2]
            moved[i] += pose[i, 3]
        node = 0
        while children[node, 0] >= 0:
            node = children[node, np.intp(moved[split_axes[node]] >= thresholds[node])]
        facet = ~children[node, 0]
        x, y, z = moved[0] - centres[facet, 0], moved[1] - centres[facet, 1], moved[2] - centres[facet, 2]
        for i in range(3):
            along[i] = x * axes[facet, i, 0] + y * axes[facet, i, 1] + z * axes[facet, i, 2]
        beyond = max(abs(along[1]) - _EXTENT * spreads[facet, 1], abs(along[2]) - _EXTENT * spreads[facet, 2])
        rows[row], heights[row] = facet if beyond <= reach else -1, along[0]
