"""The page of one comparison, for `alignlab compare --report`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.colors import Colormap, ListedColormap

from alignlab.core.number_text import figure_text, unit_symbol
from alignlab.core.poses import Points
from alignlab.inspection.comparison import Comparison
from alignlab.inspection.regions import Region
from alignlab.reports.cloud_views import DistanceLayer, Layer, cloud_view, distance_histogram, shown_rows
from alignlab.reports.deviation_colours import ColourScale
from alignlab.reports.page import Section, Table, write_page
from alignlab.reports.tables import matrix_text

_RING_COLOUR = (20, 20, 20)
_UNCHECKED = (190, 60, 190)
_RING_POINTS = 400
# As a fraction of the scan's extent, so that the ring around a tiny region can be seen.
_SMALLEST_RING = 0.015
_REGION_BUTTONS = 5
_MOST_DEVIATING_SHOWN = 10_000
_COLOURS = 1024
_MEANINGS = {
    "measured": "those that have the target's surface opposite them",
    "unmatched": "these count against a tolerance",
    "coverage": "the share of the target's area that has measured points on it",
    "significant": "noise alone takes about 5% of the points there",
    "volumes": "behind and in front of the target, where it has changed; in its unit cubed",
    "mean": "of their distances from the target",
    "RMS": "the root mean square of those distances",
    "percentiles": "of the distances without their sign",
}


@dataclass(frozen=True, eq=False)
class _DeviationLayer(DistanceLayer):
    tolerance: float | None = None

    @property
    def colours(self) -> Colormap:
        scale = ColourScale(self.limit, self.tolerance, self.signed)
        return ListedColormap(scale.colours(np.linspace(*self.bounds, _COLOURS)) / 255)


def deviation_page(path: Path, title: str, facts: Mapping[str, str], comparison: Comparison) -> None:
    """The statistics; the scan coloured by distance, with its worst regions ringed; a histogram; and those regions."""
    scale, distances, unit = ColourScale.of(comparison), comparison.distances, unit_symbol(comparison.unit)

    def layer(rows: np.ndarray, limit: float) -> DistanceLayer:
        values = distances[rows].clip(-limit, limit)
        return _DeviationLayer("distance", comparison.points[rows], values, scale.limit, scale.signed, scale.tolerance)

    shown = layer(_rows_to_show(comparison, scale), scale.limit)
    rings = [_ring(region, shown.points) for region in comparison.regions]
    choices: dict[str, list[Layer | DistanceLayer]] = {"All": [shown, *rings]}
    choices |= {
        f"Region {number}": [shown, ring] for number, ring in enumerate(rings[:_REGION_BUTTONS], 1) if rings[1:]
    }
    if len(comparison.unchecked):
        # Alone, since the scan would hide the far side, which would then show through it as speckles.
        choices["Not checked"] = [Layer("the target where it is not checked", comparison.unchecked, _UNCHECKED)]
    sides = "Red lies outside the target and blue inside. " if scale.signed else ""
    green = "within the tolerance" if scale.tolerance else "on the target"
    note = f"Green lies {green}. {sides}Grey points are not measured."
    histogram = distance_histogram(layer(np.flatnonzero(~np.isnan(distances)), np.inf), unit)
    for bound in (-scale.tolerance, scale.tolerance)[not scale.signed :] if scale.tolerance else ():
        histogram.axes[0].axvline(bound, color="0.2", linestyle="--", linewidth=1)
    # A dent is a tiny share of the points.
    histogram.axes[0].set_yscale("log")
    histogram.axes[0].yaxis.set_major_formatter(lambda share, _: f"{figure_text(100 * share, digits=1)}%")
    registration = comparison.registration
    matrices = {"The source was moved by": matrix_text(registration.transform)} if registration else None
    verdict_first = dict(sorted(facts.items(), key=lambda fact: fact[0] != "tolerance"))
    sections = [
        Section("Result", table=Table.of_facts(verdict_first, _MEANINGS), matrices=matrices),
        Section("Colour map", note, view=cloud_view(choices, unit)),
        _regions(comparison, unit),
        Section("Histogram", "Dashed lines mark the tolerance." if scale.tolerance else "", images=[histogram]),
    ]
    write_page(path, title, sections)


def _rows_to_show(comparison: Comparison, scale: ColourScale) -> np.ndarray:
    """A random sample, and more of the points that deviate, since a small dent in a huge scan could fall through it."""
    rows = np.flatnonzero(np.isfinite(comparison.points).all(axis=1) & comparison.points.any(axis=1))
    deviating = np.flatnonzero(np.abs(comparison.distances) > (scale.tolerance or scale.limit / 2))
    return np.union1d(rows[shown_rows(len(rows))], deviating[shown_rows(len(deviating), _MOST_DEVIATING_SHOWN)])


def _ring(region: Region, points: Points) -> Layer:
    """A circle around the region's peak, in the plane of the scan there."""
    offsets = points - region.place
    gaps = np.linalg.norm(offsets, axis=1)
    radius = max(min(0.75 * region.width, 0.1 * gaps.max()), _SMALLEST_RING * gaps.max())
    near = offsets[gaps <= max(radius, gaps.min())]
    angles = np.linspace(0, 2 * np.pi, _RING_POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.eigh(near.T @ near).eigenvectors.T[1:]
    return Layer("around a region's peak", region.place + radius * circle, _RING_COLOUR, shaded=False)


def _regions(comparison: Comparison, unit: str) -> Section:
    beyond = "the tolerance" if comparison.tolerance else "the noise"
    if not comparison.regions:
        return Section("Worst regions", f"No region lies beyond {beyond}.")
    rows = [
        (number, figure_text(region.peak, unit, signed=True), region.size_text, region.place_text, f"{region.points:,}")
        for number, region in enumerate(comparison.regions, 1)
    ]
    note = f"Connected points beyond {beyond}. The peak is their largest distance, with the noise averaged out."
    return Section("Worst regions", note, Table(("Region", "Peak", "Size", "Place of the peak", "Points"), rows))
