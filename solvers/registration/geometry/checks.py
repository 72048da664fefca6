"""Checking that a user's array is a cloud that can be registered."""

import numpy as np
from numpy.typing import ArrayLike

from alignlab.core.errors import InputError
from alignlab.core.poses import Points

# Squares of coordinates, summed over a cloud, must stay within float64.
_LARGEST_COORDINATE = 1e100
_SMALLEST_EXTENT = 1e-100
# Rounding to float32 gives a line about this width, as a fraction of its length.
_MIN_RELATIVE_WIDTH = 1e-6
# An extent within this many units in the last place of the coordinates is rounding error.
_ROUNDING_ULPS = 4
_ROWS_AT_ONCE = 2**18


def checked_cloud(points: ArrayLike, name: str) -> Points:
    """The finite rows as a C-ordered float64 array (n, 3); the input itself where it already is one.

    Raises:
        InputError: If they cannot fix a pose. The message begins with `name`.
    """
    cloud = _as_array(points, name)
    if not len(cloud):
        raise InputError(f"{name} has no points")
    if not np.isfinite(cloud).all():
        cloud = cloud[np.isfinite(cloud).all(axis=1)]
    if len(cloud) < 3:
        raise InputError(f"{name} has {len(cloud)} finite point{'s' * (len(cloud) != 1)}; a pose needs at least 3")
    _check_spread(cloud, name)
    return cloud


def _as_array(points: ArrayLike, name: str) -> Points:
    try:
        array = np.asarray(points)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an (n, 3) array of numbers") from error
    if array.dtype.kind not in "fiu":
        found = array.dtype if isinstance(points, np.ndarray) else f"this {type(points).__name__}"
        raise InputError(f"{name} must be an (n, 3) array of real numbers, not {found}")
    if array.size and (array.ndim != 2 or array.shape[1] != 3):
        raise InputError(f"{name} must have shape (n, 3), not {array.shape}")
    return np.ascontiguousarray(array, dtype=np.float64).reshape(-1, 3)


def _check_spread(cloud: Points, name: str) -> None:
    magnitude = max(cloud.max(), -cloud.min())
    if magnitude > _LARGEST_COORDINATE:
        raise InputError(f"{name} has coordinates as large as {magnitude:.3g}; the limit is {_LARGEST_COORDINATE:g}")
    rounding = _ROUNDING_ULPS * np.spacing(magnitude)
    # Nearly every cloud shows its width in a small sample; only the rest pay for a pass over all rows.
    for rows in (cloud[:: max(1, len(cloud) // 1000)], cloud):
        length, width = _length_and_width(rows)
        if length > _SMALLEST_EXTENT and width > max(rounding, _MIN_RELATIVE_WIDTH * length):
            return
    if length <= max(rounding, _SMALLEST_EXTENT):
        raise InputError(f"{name} has all its points in one place, which fixes no rotation")
    raise InputError(f"{name} has all its points on one line, which leaves the rotation about that line open")


def _length_and_width(cloud: Points) -> tuple[float, float]:
    """The RMS distances from the first point along the cloud's two longest directions."""
    scatter = np.zeros((3, 3))
    for start in range(0, len(cloud), _ROWS_AT_ONCE):
        offsets = cloud[start : start + _ROWS_AT_ONCE] - cloud[0]
        scatter += offsets.T @ offsets
    _, width, length = np.sqrt(np.linalg.eigvalsh(scatter / len(cloud)).clip(min=0))
    return float(length), float(width)
