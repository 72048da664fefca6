"""Points that the user has matched between two clouds: a few named ones, or many rows of which most may be wrong."""

from typing import Any

import numpy as np

from alignlab.core.control import SITE, ControlResidual
from alignlab.core.errors import InputError
from alignlab.core.matches import checked_matches
from alignlab.core.poses import Points, Pose
from alignlab.io.clouds.units import CommonUnit
from alignlab.io.scans.control import ControlTable
from alignlab.solvers.registration.geometry.control import control_residuals, fit_points


class PickedPairs:
    """The control points of `register`, in the clouds' common unit. The source is scan 0."""

    def __init__(self, table: ControlTable, names: tuple[str, str], unit: CommonUnit) -> None:
        picks = table.picks(names, aliases=("source", "target"))
        if SITE in picks:
            raise InputError(f"{table.name}: register keeps the target's frame; for site coordinates, use merge")
        shared = [name for name in picks.get(0, {}) if name in picks.get(1, {})]
        self._name, self._shared = table.name, shared
        self._source, self._target = (
            np.reshape([picks[scan][name] for name in shared], (-1, 3)) * factors
            for scan, factors in enumerate((unit.source, unit.target))
        )

    def pose(self, level: bool) -> Pose:
        if (pose := fit_points(self._source, self._target, level)) is None:
            needed = "two points" if level else "three points off a line"
            raise InputError(
                f"{self._name}: its {len(self._shared)} points in both clouds fix no pose; that needs {needed} that "
                "are equally far apart in both"
            )
        return pose

    def residuals(self, pose: Pose, noise: float) -> tuple[ControlResidual, ...]:
        picks = {
            frame: dict(zip(self._shared, own, strict=True)) for frame, own in ((0, self._source), (SITE, self._target))
        }
        return control_residuals(picks, [{0: pose, SITE: np.eye(4)}], noise)


def matched_points(rows: Any, source: Points, target: Points) -> tuple[Points, Points]:
    """From rows (n, 2) of the two clouds as they were given. Those of points that are not finite are dropped."""
    rows = checked_matches(rows, source, target, "the correspondences")
    first, second = source[rows[:, 0]], target[rows[:, 1]]
    is_finite = np.isfinite(first + second).all(axis=1)
    return first[is_finite], second[is_finite]
