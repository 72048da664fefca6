"""Grouping the points that deviate from a surface into connected regions, such as dents."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from alignlab.core.number_text import figure_text
from alignlab.core.poses import Points

MOST_REGIONS = 10
_MOST_POINTS_GROUPED = 100_000
_SPACING_SAMPLES = 20_000
_LINKS = 8
# Points this many spacings apart are still neighbours, which allows for faces that were scanned at a slant.
LINK_SPACINGS = 4
# Between stray points, the distance changes by about half of their gap.
SMOOTH_SLOPE = 0.15
_SMOOTHING_NEIGHBOURS = 16
_VAGUE = 3
_SUMMIT_POINTS, _CENTRAL_POINTS = 36, 5
# A distance this small, over the size of the coordinates, is rounding in single precision.
_ROUNDING = 2e-7


@dataclass(frozen=True)
class Region:
    """Neighbouring points that all lie too far to one side of the surface.

    Attributes:
        peak: The distance where the region is deepest or highest, with the noise averaged out.
        place: The x, y and z of that spot.
        length, width: The region's extent along its two principal axes.
        points: How many points it holds; an estimate where over 100,000 deviate in all.
    """

    peak: float
    place: tuple[float, float, float]
    length: float
    width: float
    points: int

    @property
    def place_text(self) -> str:
        """To about a hundredth of the region's length, however far from the origin it lies."""
        decimals = max(0, int(np.ceil(2 - np.log10(self.length or 1))))
        return f"({', '.join(f'{value:.{decimals}f}' for value in self.place)})"

    @property
    def size_text(self) -> str:
        return f"{figure_text(self.length)} by {figure_text(self.width)}"


@dataclass(frozen=True, eq=False)
class Grouping:
    """Connected groups among the deviating points, or among a random part of very many.

    Attributes:
        points, is_deviating: Of all points.
        rows, labels, distances, smoothed: Those grouped, the group of each, its distance, and its mean distance with
            its neighbours there.
        excess: For each group, the sum of its points' excess; 0 for one that is too small to be a region.
        thinning: How many deviating points each grouped one stands for.
    """

    points: Points
    is_deviating: NDArray[np.bool_]
    rows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    labels: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    distances: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    smoothed: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    excess: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    thinning: float = 1.0

    def regions(self, *, by_peak: bool = False) -> tuple[Region, ...]:
        """The worst of them, by their excess or by their peaks."""
        heights = np.zeros(len(self.excess))
        np.maximum.at(heights, self.labels, self.smoothed)
        scores = heights * (self.excess > 0) if by_peak else self.excess
        members = (self.labels == label for label in np.argsort(-scores)[:MOST_REGIONS] if scores[label])
        found = [
            _region(self.points[self.rows[m]], self.distances[m], self.smoothed[m], self.thinning) for m in members
        ]
        return tuple(sorted(found, key=lambda region: -abs(region.peak)) if by_peak else found)

    def members(self, unmatched: NDArray[np.float64] | None) -> NDArray[np.bool_]:
        """Which points lie in any region. Those that were not grouped go with the nearest that was."""
        is_member, is_region = np.zeros(len(self.points), np.bool_), self.excess[self.labels] > 0
        if is_region.any():
            from scipy.spatial import KDTree

            rows = np.flatnonzero(self.is_deviating)
            is_member[rows] = is_region[KDTree(self.points[self.rows]).query(self.points[rows])[1]]
            # The steep side of a heap or a pit has nothing opposite it, but is about as near to the rest as it is high.
            rows, inside = np.flatnonzero(False if unmatched is None else unmatched > 0), self.rows[is_region]
            gaps, nearest = KDTree(self.points[inside]).query(self.points[rows])
            is_member[rows] = gaps <= 2 * np.abs(self.distances[is_region][nearest])
        return is_member


def group(
    points: Points,
    distances: NDArray[np.float64],
    excess: NDArray[np.float64],
    *,
    min_points: int = 5,
    min_excess: float = 0,
    levels: NDArray[np.float64] | None = None,
) -> Grouping:
    """Of points (n, 3) with distances (n,) that may be NaN.

    Args:
        excess: What each point adds to its group's rank; not positive for a point that does not deviate.
        min_points, min_excess: What a group needs to be a place on the part, rather than noise.
        levels: Each point's level of detection.
    """
    rows = np.flatnonzero(is_deviating := excess > 0)
    rows = rows[np.abs(distances[rows]) > _ROUNDING * np.abs(points[rows[:1000]] - points[rows[:1]]).max(initial=0)]
    if len(rows) < min_points:
        return Grouping(points, is_deviating)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    rng = np.random.default_rng(0)
    thinning = max(1.0, len(rows) / _MOST_POINTS_GROUPED)
    rows = rng.choice(rows, min(len(rows), _MOST_POINTS_GROUPED), replace=False)
    # Copies of a point would use up its links.
    rows = rows[np.unique(points[rows], axis=0, return_index=True)[1]]
    usual, local = _spacings(points, np.flatnonzero(~np.isnan(distances)), points[rows], rng)
    whole, (points, distances) = (points, is_deviating), (points[rows], distances[rows])

    gaps, neighbours = KDTree(points).query(points, range(1, min(_SMOOTHING_NEIGHBOURS, len(rows)) + 1))
    if levels is not None:
        # A far vaguer point than its neighbours, as at a crease, must not set their region's peak.
        is_vague = levels[rows] > _VAGUE * np.median(levels[rows[neighbours]], axis=1)
        distances[is_vague] = np.median(distances[neighbours[is_vague]], axis=1)
    # A far part of a scan is sparse, and so are stray points in the air; but only the first lies on a surface.
    is_smooth = np.abs(distances[neighbours] - distances[:, None]).sum(axis=1) < SMOOTH_SLOPE * gaps.sum(axis=1)
    link_lengths = LINK_SPACINGS * np.where(is_smooth, local.clip(min=usual), usual) * np.sqrt(thinning)
    is_linked = (gaps <= link_lengths[:, None]) & (distances[neighbours] * distances[:, None] > 0)
    first, ranks = np.nonzero(is_linked[:, :_LINKS])
    links = coo_array((np.ones(len(first)), (first, neighbours[first, ranks])), shape=(len(rows), len(rows)))
    _, labels = connected_components(links, directed=False)

    is_member = labels[neighbours] == labels[:, None]
    smoothed = np.abs(distances[neighbours] * is_member).sum(axis=1) / is_member.sum(axis=1, dtype=np.float64)
    totals = thinning * np.bincount(labels, excess[rows]).astype(np.float64)
    totals[(np.bincount(labels) < min_points) | (totals < min_excess)] = 0
    return Grouping(*whole, rows, labels, distances, smoothed, totals, thinning)


def _spacings(
    points: Points, rows: NDArray[np.intp], places: Points, rng: np.random.Generator
) -> tuple[float, NDArray[np.float64]]:
    """The median spacing of these rows, and their spacing at each place.

    They come from a random sample, whose spacing on a surface is larger by the square root of the thinning.
    """
    from scipy.spatial import KDTree

    drawn = points[rng.choice(rows, min(len(rows), _SPACING_SAMPLES), replace=False)]
    tree = KDTree(np.unique(drawn, axis=0))
    count = min(_SMOOTHING_NEIGHBOURS, tree.n)
    per_radius = np.sqrt(np.pi / count * len(drawn) / len(rows))
    usual, local = (per_radius * tree.query(queries, [count])[0][:, 0] for queries in (drawn[:1000], places))
    return float(np.median(usual)), local


def _region(points: Points, distances: NDArray[np.float64], smoothed: NDArray[np.float64], thinning: float) -> Region:
    # The largest local mean is itself raised by noise, so the peak is the mean over all that come close to it.
    # The largest of n Gaussian values lies about sqrt(2 ln n) deviations above their mean.
    noise = 1.5 * np.median(np.abs(np.abs(distances) - smoothed)) / np.sqrt(_SMOOTHING_NEIGHBOURS)
    at_peak = smoothed >= smoothed.max() - (np.sqrt(2 * np.log(len(points))) + 1) * noise
    summit = points[at_peak]
    place = summit[np.linalg.norm(summit - summit.mean(axis=0), axis=1).argmin()]
    peak = float(distances[at_peak].mean())
    if len(summit) < _SUMMIT_POINTS <= len(points):
        peak = _pointed_peak(points - place, distances)
    offsets = points - points.mean(axis=0)
    _, width, length = np.sort(np.ptp(offsets @ np.linalg.eigh(offsets.T @ offsets).eigenvectors, axis=0)).tolist()
    x, y, z = place.tolist()
    return Region(peak, (x, y, z), length, width, round(len(points) * thinning))


def _pointed_peak(offsets: Points, distances: NDArray[np.float64]) -> float:
    """The top of a paraboloid through the nearest points. Where few lie at the top, their mean would blunt it."""
    nearest = np.argsort(np.linalg.norm(offsets, axis=1))[: min(_SUMMIT_POINTS, len(offsets) // 3)]
    offsets, distances = offsets[nearest], distances[nearest]
    u, v = np.linalg.svd(offsets - offsets.mean(axis=0), full_matrices=False).U.T[:2]
    terms = np.column_stack([np.ones_like(u), u, v, u * u, u * v, v * v])
    fitted = terms @ np.linalg.lstsq(terms, distances)[0]
    middle = fitted[:_CENTRAL_POINTS]
    return float(np.clip(middle[np.abs(middle).argmax()], distances.min(), distances.max()))
