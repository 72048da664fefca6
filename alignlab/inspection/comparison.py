"""The result of comparing a cloud with a surface: each point's distance, and what an inspector asks of them."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.core.registration import Registration
from alignlab.inspection.measurement import Measurement, Values
from alignlab.inspection.regions import Grouping, Region, group
from alignlab.inspection.strays import stray_rows

PERCENTILES = (50, 90, 95, 99)
# A few points, or a scan of a corner, are no evidence for a part. One view of a solid shows 20 to 50%.
MIN_COVERAGE = 5.0
# Against a mesh, a point deviates if it is this many standard deviations of the noise off.
_DEVIATIONS = 4.0
# The `excess` that a change needs. In five generated surveys with no change, chance gave at most 119, among trees.
_MIN_EXCESS = 150.0


@dataclass(frozen=True, eq=False)
class Comparison:
    """How far a source lies from a target. Lengths are in the target's unit; statistics leave out the strays.

    Attributes:
        points: The source's rows (n, 3) in the target's frame.
        rows, measurement: Those of them that are finite and no no-returns, and what was measured of those.
        tolerance: The largest distance, either way, that is acceptable.
        min_share, min_coverage: The percentages of the points within it, and of the target checked, that a pass needs.
        registration: The pose that the source was moved by. If that has `failed`, no point is measured.
        unit: The name of the target's unit of length, if its file states one.
        axis_factors: Take the target's coordinates to its unit in plan, which the measurement is in.
    """

    points: Points = field(repr=False)
    rows: NDArray[np.bool_] | slice = field(repr=False)
    measurement: Measurement = field(repr=False)
    tolerance: float | None = None
    min_share: float = 100.0
    min_coverage: float = MIN_COVERAGE
    registration: Registration | None = None
    unit: str = ""
    axis_factors: Values = field(default_factory=lambda: np.ones(3), repr=False)

    @cached_property
    def distances(self) -> Values:
        """One for each row of the source; NaN for a point that is not measured."""
        return self._for_all_rows(self.measurement.distances)

    @property
    def signed(self) -> bool:
        """Whether the distances have a sign, which is negative inside a mesh or behind a cloud."""
        return self.measurement.is_signed

    @cached_property
    def level_of_detection(self) -> Values:
        """For each row, the distance that noise exceeds once in twenty. A smaller one is no evidence of change."""
        levels = self.measurement.level_of_detection
        return self._for_all_rows(0 * self.measurement.distances + 1.96 * self._noise if levels is None else levels)

    @property
    def significant(self) -> NDArray[np.bool_]:
        """For each row, whether its distance exceeds its level of detection."""
        return np.abs(self.distances) > self.level_of_detection

    @cached_property
    def measured(self) -> int:
        """How many points have a distance."""
        return int(np.count_nonzero(~np.isnan(self.measurement.distances)))

    @property
    def unmatched(self) -> int:
        """How many have none because the target has nothing there, though it could have been seen."""
        return 0 if self.measurement.unmatched is None else int(np.count_nonzero(self.measurement.unmatched > 0))

    @property
    def strays(self) -> int:
        """How many isolated points beyond the tolerance are set aside."""
        return len(self._stray_rows)

    @property
    def mean(self) -> float:
        return float(self._values.mean()) if self._values.size else np.nan

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.square(self._values).mean())) if self._values.size else np.nan

    @property
    def minimum(self) -> float:
        return float(self._values.min()) if self._values.size else np.nan

    @property
    def maximum(self) -> float:
        return float(self._values.max()) if self._values.size else np.nan

    @cached_property
    def percentiles(self) -> dict[int, float]:
        """Of the absolute distance."""
        sizes = np.abs(self._values) if self._values.size else [np.nan]
        return dict(zip(PERCENTILES, np.percentile(sizes, PERCENTILES, overwrite_input=True).tolist(), strict=True))

    @cached_property
    def counts(self) -> tuple[int, int]:
        """How many points lie beyond the tolerance, and how many were judged. Unmatched points count as beyond it."""
        judged = np.count_nonzero(~np.isnan(self._deviations)) - self.strays
        return int(np.count_nonzero(self._is_beyond)) - self.strays, int(judged)

    @property
    def within_tolerance(self) -> float | None:
        """The fraction of the judged points that are; None without a tolerance."""
        return None if self.tolerance is None else (self.counts[1] - self.counts[0]) / max(self.counts[1], 1)

    @property
    def passed(self) -> bool | None:
        """Whether enough points are within the tolerance, and they have checked enough of the target."""
        if self.tolerance is None:
            return None
        beyond, judged = self.counts
        # In decimals, since 99.9 has no exact binary form and 999 of 1,000 must meet it.
        is_within = judged > 0 and 100 * (judged - beyond) >= Fraction(str(self.min_share)) * judged
        return is_within and 100 * self.coverage >= self.min_coverage - 1e-9

    @property
    def coverage(self) -> float:
        """The fraction of the target's area that the scan has checked, finely enough for any tolerance."""
        areas = self.measurement.sample.areas
        return float(areas[self._is_checked].sum() / areas.sum()) if areas.size else 0.0

    @property
    def unchecked(self) -> Points:
        """Samples of the rest of the target."""
        return self.measurement.sample.points[~self._is_checked] / self.axis_factors

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """The places beyond the tolerance, the highest first; or without one those that changed, the clearest first."""
        if self.tolerance is None:
            return self._changes.regions()
        excess = np.where(self._is_beyond, np.abs(self._deviations) / self.tolerance - 1, 0)
        excess[self._stray_rows] = 0
        return group(self.points[self.rows], self._deviations, excess, min_points=3).regions(by_peak=True)

    @property
    def cut(self) -> float:
        """The volume that the changed places have lost, in the target's unit cubed; NaN without a sign."""
        return self._volumes[0]

    @property
    def fill(self) -> float:
        """The volume that they have gained."""
        return self._volumes[1]

    def _for_all_rows(self, values: Values) -> Values:
        whole = np.full(len(self.points), np.nan)
        whole[self.rows] = values
        return whole

    @cached_property
    def _deviations(self) -> Values:
        """The distances; and with a tolerance those of the unmatched points, which nothing shows to be within it."""
        distances, unmatched = self.measurement.distances, self.measurement.unmatched
        return (
            distances if unmatched is None or self.tolerance is None else np.where(unmatched > 0, unmatched, distances)
        )

    @cached_property
    def _is_beyond(self) -> NDArray[np.bool_]:
        levels = self.measurement.level_of_detection
        return np.abs(self._deviations) > np.fmax(self.tolerance or np.inf, 0 if levels is None else levels)

    @cached_property
    def _stray_rows(self) -> NDArray[np.intp]:
        is_exact = self.measurement.level_of_detection is None
        return stray_rows(self.measurement.points, self._deviations, self._is_beyond, is_exact=is_exact)

    @cached_property
    def _values(self) -> Values:
        distances = np.delete(self.measurement.distances, self._stray_rows)
        return distances[~np.isnan(distances)]

    @cached_property
    def _noise(self) -> float:
        """From the differences between neighbours, in which the part's own errors cancel."""
        from scipy.spatial import KDTree

        rows = np.flatnonzero(~np.isnan(self.measurement.distances))
        rows = rows[:: 1 + len(rows) // 20_000]
        rows = rows[np.unique(self.measurement.points[rows], axis=0, return_index=True)[1]]
        if len(rows) < 2:
            return 0.0
        # Neighbours on the surface, since the nearest point in space tends to be one with the same error.
        distances = self.measurement.distances[rows]
        feet = self.measurement.points[rows] - distances[:, None] * self.measurement.normals[rows]
        differences = distances - distances[KDTree(feet).query(feet, [2])[1][:, 0]]
        return float(np.median(np.abs(differences)) / 0.6745 / np.sqrt(2))

    @cached_property
    def _is_checked(self) -> NDArray[np.bool_]:
        from alignlab.inspection.coverage import MOST_FEET, is_checked

        found = self.measurement
        is_evidence = ~np.isnan(found.distances)
        is_evidence[self._stray_rows] = False
        if found.level_of_detection is not None and self.tolerance is not None:
            is_evidence &= found.level_of_detection <= self.tolerance
        rows = np.flatnonzero(is_evidence)
        rows = np.random.default_rng(0).choice(rows, min(len(rows), MOST_FEET), replace=False)
        rows = rows[np.unique(found.points[rows], axis=0, return_index=True)[1]]
        normals = found.normals[rows]
        return is_checked(found.sample, found.points[rows] - found.distances[rows, None] * normals, normals)

    @cached_property
    def _changes(self) -> Grouping:
        distances, levels = self.measurement.distances, self.measurement.level_of_detection
        excess = np.abs(distances) / ((_DEVIATIONS * self._noise if levels is None else levels) + 1e-300) - 1
        # A few wild points must not outweigh a wide, slight change.
        excess = excess.clip(max=5) * self.measurement.weights
        least = 0 if levels is None else _MIN_EXCESS
        return group(self.points[self.rows], distances, excess, min_excess=least, levels=levels)

    @cached_property
    def _volumes(self) -> tuple[float, float]:
        if not self.signed:
            return np.nan, np.nan
        if not (is_changed := self._changes.members(self.measurement.unmatched)).any():
            return 0.0, 0.0
        from alignlab.inspection.volumes import cut_and_fill

        return cut_and_fill(self.measurement, is_changed)
