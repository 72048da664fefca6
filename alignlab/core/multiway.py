"""The result of registering many scans."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose, Poses


@dataclass(frozen=True, eq=False)
class Edge:
    """Two scans that overlap in the model, or a likely pose between two scans that the other scans contradict.

    Attributes:
        source, target: The scans' numbers.
        transform: The (4, 4) pose that puts the source onto the target.
        confidence: The chance that this pose is right, on the evidence of these two scans alone.
        overlap: The fraction of the smaller scan that lies on the other, from 0 to 1.
        residual: The gap between the two scans' surfaces, in the scans' units; NaN unless the edge is `used`.
        used: Whether the model agrees with this pose.
    """

    source: int
    target: int
    transform: Pose
    confidence: float
    overlap: float
    residual: float
    used: bool


@dataclass(frozen=True, eq=False)
class Merge:
    """Many scans, joined into as few groups as the evidence allows.

    Attributes:
        poses: Shape (n, 4, 4). Each puts a scan into its group's frame, which is that of the group's first scan.
        groups: Shape (n,). Each scan's group; 0 is the largest.
        edges: The pairs of scans that hold the groups together, and those that were dropped.
        overlaps: Shape (n,). The fraction of each scan that lies on the rest of its group; 0 for a scan alone.
        residuals: Shape (n,). The gap between each scan's surfaces and the others'; 0 for a scan alone.
        uncertainties: Shape (n,). The standard error of each scan's points against its group's first scan.
        moved: Shape (n,). The mean distance of each scan's points from their starting pose; NaN without one.
    """

    poses: Poses
    groups: NDArray[np.int64]
    edges: tuple[Edge, ...]
    overlaps: NDArray[np.float64]
    residuals: NDArray[np.float64]
    uncertainties: NDArray[np.float64] = field(default_factory=lambda: np.empty(0), kw_only=True)
    moved: NDArray[np.float64] = field(default_factory=lambda: np.empty(0), kw_only=True)

    def __post_init__(self) -> None:
        for name in ("uncertainties", "moved"):
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self.poses), np.nan))
