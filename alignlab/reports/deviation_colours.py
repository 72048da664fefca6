"""The colours of a comparison, the same in its output file and in its report."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alignlab.inspection.comparison import Comparison

Colour = tuple[int, int, int]

UNMEASURED: Colour = (150, 150, 150)
_ON_SURFACE: Colour = (140, 205, 150)
# From just beyond the tolerance to the end of the scale.
_OUTSIDE: tuple[Colour, ...] = ((250, 225, 90), (240, 130, 40), (165, 15, 30))
_INSIDE: tuple[Colour, ...] = ((130, 215, 240), (50, 130, 210), (30, 30, 130))
# The scale ends at the worst region's peak, or at this many medians, which leaves noise green.
_NOISE_MEDIANS = 12
_STEPS = 4096


@dataclass(frozen=True)
class ColourScale:
    """Green on the surface, through yellow to red outside, and through cyan to blue inside.

    Attributes:
        limit: The distance at either end of the scale.
        tolerance: All within it is plain green.
    """

    limit: float
    tolerance: float | None
    signed: bool

    @classmethod
    def of(cls, comparison: Comparison) -> "ColourScale":
        floor = 2 * comparison.tolerance if comparison.tolerance else _NOISE_MEDIANS * comparison.percentiles[50]
        worst = max((abs(region.peak) for region in comparison.regions), default=comparison.percentiles[99])
        limit = max(floor, worst)
        return cls(limit if limit > 0 else 1.0, comparison.tolerance, comparison.signed)

    @property
    def stops(self) -> list[tuple[float, Colour]]:
        """Distances in ascending order, between which the colour is interpolated."""
        first = self.tolerance or self.limit / len(_OUTSIDE)
        places = np.linspace(first, self.limit, len(_OUTSIDE)).tolist()
        band = [(self.tolerance, _ON_SURFACE)] if self.tolerance else []
        outside, inside = ([*band, *zip(places, ramp, strict=True)] for ramp in (_OUTSIDE, _INSIDE))
        return [(-place, colour) for place, colour in inside[::-1] if self.signed] + [(0.0, _ON_SURFACE), *outside]

    def colours(self, distances: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Red, green and blue (n, 3); grey where the distance is NaN."""
        places, colours = zip(*self.stops, strict=True)
        # Steps divide the tolerance evenly, and each holds its outer end, so that green means exactly "within".
        band = self.tolerance or self.limit
        step = band / max(1, round(_STEPS * band / self.limit))
        count = min(int(np.ceil(self.limit / step)), 16 * _STEPS)
        numbers = np.arange(-count, count + 1)
        middles = (numbers - np.sign(numbers) / 2) * step
        table = np.column_stack([np.interp(middles, places, channel) for channel in np.transpose(colours)])
        palette = np.vstack([table.round(), UNMEASURED]).astype(np.uint8)
        steps = np.copysign(np.ceil(np.abs(distances) / step).clip(max=count), distances) + count
        return palette.take(np.where(np.isnan(steps), len(table), steps).astype(np.intp), axis=0)
