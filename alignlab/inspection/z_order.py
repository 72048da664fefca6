"""Querying a tree with millions of points, in an order that keeps neighbours together and the tree in the cache."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.core.threads import threaded_map

_BITS_PER_AXIS = 10
_ROW_BITS = 63 - 3 * _BITS_PER_AXIS
_POINTS_AT_ONCE = 2**16
# Each cell number with two zeros put between its bits.
_SPREAD = sum(((np.arange(2**_BITS_PER_AXIS) >> bit) & 1) << (3 * bit) for bit in range(_BITS_PER_AXIS))


def z_order(points: Points) -> NDArray[np.intp]:
    """The rows of finite points, in their order along the Morton curve."""
    low, high = np.percentile(points[:: max(1, len(points) // 10_000)], [0.5, 99.5], axis=0)
    cell_size = float((high - low).max()) / 2**_BITS_PER_AXIS or 1.0
    keys = np.arange(len(points))

    def add_codes(batch: slice) -> None:
        for axis in range(3):
            cells = ((points[batch, axis] - low[axis]) / cell_size).clip(0, 2**_BITS_PER_AXIS - 1)
            keys[batch] |= np.take(_SPREAD, cells.astype(np.intp)) << (_ROW_BITS + axis)

    list(threaded_map(add_codes, _batches(len(points))))
    # With the row in its low bits, a key needs only a sort, which is several times faster than an argsort.
    keys.sort()
    keys &= 2**_ROW_BITS - 1
    return keys


def map_rows(
    function: Callable[[NDArray[np.intp]], NDArray[np.float64]], rows: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The values (n, k) that `function` gives for the rows 0 to n - 1, in batches of the given order, on all cores."""
    values, batches = np.empty((0, 0)), _batches(len(rows))
    for batch, found in zip(batches, threaded_map(lambda batch: function(rows[batch]), batches), strict=True):
        values = values if len(values) else np.empty((len(rows), found.shape[1]))
        values[rows[batch]] = found
    return values


def _batches(count: int) -> list[slice]:
    return [slice(start, start + _POINTS_AT_ONCE) for start in range(0, count, _POINTS_AT_ONCE)]
