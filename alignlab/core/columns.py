"""The ranges and spreads of a table's columns, measured so that a few mistyped cells do not change them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Two rows that differ in one category lie so far apart, in standard deviations of a number. At 1.4 the penguins part
# by sex rather than by species; at 0.5, categories that carry the classes give way to noise in the numbers.
CATEGORY_DISTANCE = 0.7
# The fraction of a column, at either end, that may be wild without moving its fences.
_TAIL = 0.02
# Among fewer values, none can be called wild.
_MIN_VALUES = 20
# Of a longer column, an even sample is enough.
_MAX_VALUES = 20_000


def fences(rows: NDArray[Any], margin: float = 0.5) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each column's lowest and highest believable value: the range of its bulk, widened by `margin` of that each way.

    The default lies four standard deviations from the mean of a normal column. A column whose bulk is one value, such
    as a rare flag, has no fences. NaN is ignored.
    """
    rows = rows[:: 1 + len(rows) // _MAX_VALUES]
    ordered = np.sort(rows, axis=0)
    last = np.count_nonzero(~np.isnan(rows), axis=0) - 1
    tail = np.ceil(_TAIL * last).astype(np.intp) * (last >= _MIN_VALUES)
    low, high = np.take_along_axis(ordered, np.stack([tail, last - tail]), axis=0)
    width = np.where(high > low, margin * high - margin * low, np.inf)
    with np.errstate(over="ignore"):
        return low - width, high + width


def column_spreads(rows: NDArray[Any]) -> NDArray[np.float64]:
    """What to divide each column by, to put all in common units; 0 for a constant one. NaN is ignored.

    It is the standard deviation within the fences. A flag, or one of three years, would then have gaps wide enough to
    pass for clusters, so a column of two or three values is weighted as a category is.
    """
    ordered = np.sort(rows.clip(*fences(rows)), axis=0).astype(np.float64)
    steps = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)
    ranges = np.fmax.reduce(ordered, axis=0) - ordered[0]
    found = np.where(steps > 0, ranges / CATEGORY_DISTANCE, 0)
    fine = steps > 2
    # In units of the range, so that squares stay within the range of floats.
    found[fine] = np.nanstd(ordered[:, fine] / ranges[fine], axis=0) * ranges[fine]
    return found
