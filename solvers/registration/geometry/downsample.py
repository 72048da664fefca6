"""Random subsampling and voxel downsampling."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Points

# A voxel's three indices are packed into one 64-bit key.
_BITS_PER_AXIS = 21
_AXIS_MASK = 2**_BITS_PER_AXIS - 1
# Fibonacci hashing: 2^64 over the golden ratio spreads neighbouring keys over the table.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Growing the voxel a little more than predicted saves a last, tiny iteration.
_OVERSHOOT = 1.04


def subsample(points: Points, count: int, rng: np.random.Generator) -> Points:
    """A random `count` of the points, in their original order; all of them if there are no more."""
    if len(points) <= count:
        return points
    return points[np.sort(rng.choice(len(points), count, replace=False, shuffle=False))]


def voxel_downsample(points: Points, voxel_size: float) -> Points:
    """The centroid of the points in each occupied voxel. The cloud must span under two million voxels a side."""
    sums = _voxels(points, voxel_size)
    return sums[:, :3] / sums[:, 3:4]


def voxel_downsample_to(points: Points, count: int, min_voxel_size: float) -> tuple[Points, float]:
    """At most `count` voxel centroids, and the voxel size: about the smallest that leaves so few."""
    voxel_size = min_voxel_size
    while len(centroids := voxel_downsample(points, voxel_size)) > count:
        # On a surface the number of occupied voxels falls with the square of their size.
        voxel_size *= _OVERSHOOT * np.sqrt(len(centroids) / count)
    return centroids, voxel_size


def one_per_voxel(points: Points, voxel_size: float) -> Points:
    """One of the points in each occupied voxel. Unlike a centroid, it lies on the surface even at an edge."""
    return points[_voxels(points, voxel_size)[:, 4].astype(np.intp)]


def _voxels(points: Points, voxel_size: float) -> NDArray[np.float64]:
    """For each occupied voxel: the sum of its points, their count, and the row of the last."""
    table = np.full(2 ** (len(points).bit_length() + 1), -1, dtype=np.int32)
    keys, sums = np.empty(len(points), dtype=np.int64), np.zeros((len(points), 5))
    return sums[: _sum_by_voxel(np.ascontiguousarray(points), 1 / voxel_size, table, keys, sums)]


@jit(error_model="numpy", nogil=True)
def _sum_by_voxel(points: Points, inverse_size: float, table: np.ndarray, keys: np.ndarray, sums: np.ndarray) -> int:
    """Add each point to its voxel's row of `sums`. `table` is an open-addressed hash table."""
    count, last_slot = 0, len(table) - 1
    for row in range(len(points)):
        key = 0
        for axis in range(3):
            # Voxels are centred on the axes, so that a flat cloud through the origin is not split into two layers.
            key = (key << _BITS_PER_AXIS) | (int(np.floor(points[row, axis] * inverse_size + 0.5)) & _AXIS_MASK)
        slot = np.int64((np.uint64(key) * _HASH_MULTIPLIER) >> np.uint64(32)) & last_slot
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & last_slot
        if table[slot] < 0:
            table[slot], keys[count] = count, key
            count += 1
        voxel = table[slot]
        for axis in range(3):
            sums[voxel, axis] += points[row, axis]
        sums[voxel, 3], sums[voxel, 4] = sums[voxel, 3] + 1, row
    return count
