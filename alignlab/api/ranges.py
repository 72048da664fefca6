"""The option `range`, which keeps a background, or the robot that carries the scanner, out of a fit."""

from typing import Any

import numpy as np

from alignlab.core.errors import InputError
from alignlab.core.poses import Points
from alignlab.io.clouds.fields import Fields

Limits = tuple[float, float]


def checked_range(given: Any) -> Limits | None:
    """From two numbers, or the text `MIN,MAX`, in which either may be left empty."""
    if given is None:
        return None
    try:
        low, high = given.split(",") if isinstance(given, str) else given
        limits = float(low or 0), np.inf if high in ("", None) else float(high)
    except (TypeError, ValueError):
        limits = np.nan, np.nan
    if not 0 <= limits[0] < limits[1]:
        raise InputError(f"the range must be MIN,MAX, from 0 up and with MIN below MAX, not {given!r}")
    return limits


def within_range(
    points: Points, attributes: Fields, viewpoint: Points | None, limits: Limits | None
) -> tuple[Points, Fields]:
    """Ranges are from the scanner, which is at the origin unless the file says where it stood."""
    if limits is None:
        return points, attributes
    ranges = np.linalg.norm(points if viewpoint is None else points - viewpoint, axis=1)
    is_kept = (limits[0] <= ranges) & (ranges <= limits[1])
    if is_kept.sum() < 3 <= len(points):
        place = "the origin" if viewpoint is None else "the scanner"
        raise InputError(
            f"the range leaves it no points: they lie {ranges.min():.4g} to {ranges.max():.4g} from {place}"
        )
    return points[is_kept], {name: values[is_kept] for name, values in attributes.items()}
