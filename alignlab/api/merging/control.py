"""What control points add to a merge: starting poses, joins that the geometry could not make, and the site's frame."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alignlab.api.merging.reading import ReadScan
from alignlab.core.control import SITE, ControlResidual, Picks
from alignlab.core.errors import InputError
from alignlab.core.multiway import Merge
from alignlab.core.number_text import figure_text
from alignlab.core.poses import Pose
from alignlab.io.scans.control import ControlTable
from alignlab.solvers.registration.geometry.control import control_residuals, pooled, tie_frames

logger = logging.getLogger(__name__)


class Control:
    """The picks of a merge, in its common unit. The site's coordinates are in the first scan's units."""

    def __init__(self, table: ControlTable, scans: Sequence[ReadScan], level: bool) -> None:
        self._scans, self._level, self._name = scans, level, table.name
        self._picks: Picks = {
            frame: {name: point * scans[max(frame, 0)].factors for name, point in own.items()}
            for frame, own in table.picks([scan.name for scan in scans]).items()
        }
        picked = {name for frame, own in self._picks.items() if frame != SITE for name in own}
        surveyed, needed = picked & self._picks.get(SITE, {}).keys(), 2 if level else 3
        if SITE in self._picks and len(surveyed) < needed:
            raise InputError(
                f"{table.name}: the site's frame needs {needed} points that have site coordinates and are picked in a "
                f"scan{'' if level else ', or 2 with --level'}; there are {len(surveyed)}"
            )

    def starts(self) -> list[dict[int, Pose]]:
        """For each set of scans that the picks tie together. These are verified, so stations may be taken as level."""
        are_stations = all(self._scans[frame].is_station for frame in self._picks if frame != SITE)
        tied = tie_frames(self._picks, self._level, may_be_level=are_stations)
        return [{scan: pose for scan, pose in poses.items() if scan != SITE} for poses in tied if len(poses) > 1]

    def applied(self, found: Merge) -> tuple[Merge, tuple[ControlResidual, ...], int | None]:
        """With groups joined as rigid bodies; each pick's residual; and the group in the site's frame, if any."""
        first = self._joined(found, self._picks)
        residuals = control_residuals(self._picks, first, float(np.median(found.residuals)))
        # A mistyped pick moves the place that it shares with others, so the groups are joined again without it.
        wrong = {(each.scan, each.point) for each in residuals if each.is_outlier}
        kept = {frame: {n: p for n, p in own.items() if (frame, n) not in wrong} for frame, own in self._picks.items()}
        second = self._joined(found, kept)
        groups = second if list(map(set, second)) == list(map(set, first)) else first
        residuals = control_residuals(self._picks, groups, float(np.median(found.residuals)))

        poses, labels, uncertainties = found.poses.copy(), found.groups.copy(), found.uncertainties.copy()
        site = next((label for label, group in enumerate(groups) if SITE in group), None)
        checked = [each.residual for each in residuals if np.isfinite(each.residual) and not each.is_outlier]
        for label, group in enumerate(groups):
            members = sorted(group.keys() - {SITE})
            poses[members], labels[members] = [group[scan] for scan in members], label
            by_picks = [scan for scan in members if label == site or found.groups[scan] != found.groups[members[0]]]
            uncertainties[by_picks] = np.hypot(uncertainties[by_picks], np.sqrt(np.mean(np.square(checked or 0))))
        self._check_site(groups, site)
        return replace(found, poses=poses, groups=labels, uncertainties=uncertainties), residuals, site

    def _joined(self, found: Merge, picks: Picks) -> list[dict[int, Pose]]:
        """The new groups, largest first, each with its scans' poses. Each old group is known by its first scan."""
        members = [np.flatnonzero(found.groups == group).tolist() for group in range(found.groups.max() + 1)]
        bodies = {own[0]: {scan: found.poses[scan] for scan in own} for own in members}
        bodies |= {SITE: {SITE: np.eye(4)}} if SITE in picks else {}
        tied = tie_frames({first: pooled(picks, poses) for first, poses in bodies.items()}, self._level)
        groups = [{scan: each[first] @ pose for first in each for scan, pose in bodies[first].items()} for each in tied]
        return sorted(
            (group for group in groups if group.keys() != {SITE}), key=lambda group: -len(group.keys() - {SITE})
        )

    def _check_site(self, groups: list[dict[int, Pose]], site: int | None) -> None:
        if SITE in self._picks and site is None:
            raise InputError(
                f"{self._name}: the site coordinates fit the picks of no group of scans; they need the scans' units, "
                "x to the east and y to the north, and three points off a line within one group"
            )
        # The mirror image of points on flat ground is also those points upside down.
        stations = [
            groups[site][n]
            for n, scan in enumerate(self._scans)
            if site is not None and scan.is_station and n in groups[site]
        ]
        if stations and all(pose[2, 2] < 0 for pose in stations):
            raise InputError(f"{self._name}: the site coordinates turn the scans upside down; are x and y swapped?")


def warn_of_outliers(residuals: Sequence[ControlResidual], names: Sequence[str]) -> None:
    for each in residuals:
        if each.is_outlier:
            message = "the control point %s is %s off in %s, far more than the others, and is left out"
            logger.warning(message, each.point, figure_text(each.residual), names[each.scan])
