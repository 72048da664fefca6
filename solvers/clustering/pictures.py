"""Telling pictures from other arrays, whatever shape they come in."""

import numpy as np

from alignlab.solvers.clustering.gradients import asymmetry
from alignlab.solvers.clustering.graphs import Array

# Smaller pictures have too few pixels for their gradients to say more than their values do.
SHORTEST_SIDE = 12
_MOST_ELONGATED = 3
_MOST_VALUES_TESTED = 2**21


def as_pictures(samples: Array) -> Array | None:
    """The samples as (n, h, w) if neighbouring pixels vary together both across and down; otherwise None.

    Rows are tried at every width, so flattened pictures are recovered in either pixel order. A set that is plainly
    more symmetric from top to bottom than from left to right lies on its side, and is turned.
    """
    rows = samples.reshape(len(samples), -1)
    size = rows.shape[1]
    widths = [samples.shape[2]] if samples.ndim == 3 else [w for w in range(1, size + 1) if _is_usual(w, size)]
    widths = [width for width in widths if min(width, size // width) >= SHORTEST_SIDE]
    if not widths:
        return None
    tested = rows[:: 1 + rows.size // max(_MOST_VALUES_TESTED, 16 * size)].astype(np.float64)
    changes = tested - tested.mean(axis=0)

    def roughness(lag: int) -> float:
        """One less the correlation of values that are `lag` apart."""
        return float(np.sum((changes[:, lag:] - changes[:, :-lag]) ** 2) / max(2 * np.sum(changes**2), 1e-300))

    width = min(widths, key=roughness)
    is_smooth = max(roughness(1), roughness(width)) < 0.9
    # A spectrum or a time series is smooth too, but does not grow alike again after one line.
    has_lines = 1 - roughness(width) > 0.1 + 1 - min(roughness(width // 2), roughness(width // 3))
    if not is_smooth or not (has_lines or samples.ndim == 3):
        return None
    some = tested.reshape(len(tested), -1, width)
    pictures = rows.reshape(len(rows), -1, width)
    return pictures.transpose(0, 2, 1) if asymmetry(some.transpose(0, 2, 1)) < 0.8 * asymmetry(some) else pictures


def _is_usual(width: int, size: int) -> bool:
    return size % width == 0 and 1 / _MOST_ELONGATED <= width**2 / size <= _MOST_ELONGATED
