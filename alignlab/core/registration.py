"""The result of registering two clouds, and the two interfaces that a registration method can have."""

from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from alignlab.core.control import ControlResidual
from alignlab.core.poses import Points, Pose

# The error under which a pose of a shape that fits the unit sphere counts as right (Yuan et al. 2020).
RECALL_THRESHOLD = 0.2

Verdict = Literal["sure", "ambiguous", "failed"]


@dataclass(frozen=True)
class FreeDirection:
    """A motion of the moved source that the overlap does not resist, in the target's coordinates.

    Attributes:
        kind: `slide` along `axis`, or `spin` about it.
        axis: A unit vector.
        point: A point on the axis; for a slide, the centre of the overlap.
    """

    kind: Literal["slide", "spin"]
    axis: tuple[float, ...]
    point: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Registration:
    """A pose and how far to trust it.

    Attributes:
        transform: The (4, 4) pose that puts the source onto the target; the best found, even when `failed`.
        verdict: `sure`; `ambiguous` when other poses fit about as well; `failed` when none fits.
        overlap: The fraction of the source that lies on the target after the move, from 0 to 1.
        residual: The gap between the two surfaces there, along the direction where it is largest, in the
            target's units.
        alternatives: The other poses that fit, best first; empty unless `ambiguous`.
        reason: Why the verdict is not `sure`; empty when it is.
        confidence: The chance that the pose is right, from 0 to 1; NaN from a method that does not estimate it.
        free_directions: The ways in which the pose can slide or spin and fit as well; empty unless `ambiguous`.
        scale: The factor by which `transform` enlarges the source.
        changed: The fraction of the overlap that lies off the target by more than the noise, as a dent or a moved
            part does; NaN where it was not estimated.
        control: The residual of each picked pair, from the target's pick to the source's.
    """

    transform: Pose
    verdict: Verdict
    overlap: float
    residual: float
    alternatives: tuple[Pose, ...] = ()
    reason: str = ""
    confidence: float = float("nan")
    free_directions: tuple[FreeDirection, ...] = ()
    scale: float = 1.0
    changed: float = float("nan")
    control: tuple[ControlResidual, ...] = ()


class PoseEstimator(Protocol):
    """A method that estimates one pose, and leaves refining and verifying it to the caller."""

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose: ...


@runtime_checkable
class Registrar(Protocol):
    """A method that refines and verifies its own poses."""

    def register(
        self, source: Points, target: Points, *, refine: bool = True, init: Pose | None = None, seed: int = 0
    ) -> Registration: ...
