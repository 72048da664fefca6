"""What `alignlab.merge` returns."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from alignlab.core.control import ControlResidual
from alignlab.core.multiway import Merge
from alignlab.core.poses import Pose
from alignlab.io.scans.poses import FORMAT


@dataclass(frozen=True, eq=False)
class MergedScans(Merge):
    """A `Merge` of named scans. Its matrices apply to the scans as they are stored, so they include a change of units.

    Attributes:
        names: Each scan's file, followed by `#` and its number if the file holds several; or `scan 0` and so on.
        scanner_poses: Each scanner's pose in its group's frame, or None where the file does not give it.
        unreadable: By name, why each file of a folder that should be a scan could not be used.
        models: Each group's file, if the model was written.
        control: The residual of each pick of a control point.
        site_group: The group that control points have put in the site's frame, if any.
    """

    names: tuple[str, ...]
    scanner_poses: tuple[Pose | None, ...]
    unreadable: dict[str, str]
    models: tuple[Path, ...] = ()
    control: tuple[ControlResidual, ...] = ()
    site_group: int | None = None

    @property
    def members(self) -> list[list[int]]:
        """The numbers of each group's scans."""
        return [(self.groups == group).nonzero()[0].tolist() for group in range(self.groups.max() + 1)]

    def as_dict(self) -> dict[str, Any]:
        """What the poses' file holds."""
        columns = {
            "name": self.names,
            "group": self.groups,
            "transform": self.poses,
            "overlap": self.overlaps,
            "residual": self.residuals,
            "uncertainty": self.uncertainties,
            "moved": self.moved,
            "scanner_pose": self.scanner_poses,
        }
        models = [str(self.models[group]) if self.models else None for group in range(len(self.members))]
        return {
            "format": FORMAT,
            "scans": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
            "groups": [{"scans": scans, "model": model} for scans, model in zip(self.members, models, strict=True)],
            "edges": list(map(asdict, self.edges)),
            "control": list(map(asdict, self.control)),
            "site_group": self.site_group,
            "unreadable": self.unreadable,
        }
