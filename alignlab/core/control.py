"""Control points: named points that were picked in scans, or surveyed in the site's coordinates."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

# Stands in the place of a scan's number for the site's own coordinates.
SITE = -1
# For each scan, or for the site, its points by name.
Picks = dict[int, dict[str, NDArray[np.float64]]]


@dataclass(frozen=True)
class ControlResidual:
    """How far one pick lies from the point's site coordinates, or else from where the other scans put the point.

    Attributes:
        point, scan: The point's name, and the number of the scan that it was picked in.
        offset, residual: That vector in the result's frame, and its length; NaN where nothing checks the pick.
        is_outlier: Whether the residual is far beyond those of the other picks, so that the pick was left out.
    """

    point: str
    scan: int
    offset: tuple[float, ...]
    residual: float
    is_outlier: bool

    def scaled(self, factor: float) -> "ControlResidual":
        offset = tuple(float(factor * value) for value in self.offset)
        return replace(self, offset=offset, residual=float(factor * self.residual))
