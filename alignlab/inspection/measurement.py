"""What measuring gives, whether the target is a mesh or a cloud."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points

Values = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class SurfaceSample:
    """Points spread over the target's surface, each with its normal and the area that it stands for.

    Attributes:
        is_oriented: Whether the normals all point to the front of the surface.
    """

    points: Points
    normals: Points
    areas: Values
    is_oriented: bool


@dataclass(frozen=True, eq=False)
class Measurement:
    """One row for each point of the source.

    Attributes:
        distances: NaN where a point is not measured.
        normals: The unit direction in which each distance grows, so that a point less their product is on the target.
        is_signed: Whether that direction is consistently the target's front. If not, no distance is negative.
        level_of_detection: The least distance that noise does not explain; None for an exact target.
        unmatched: For a point that is not measured because the target has nothing there, how far the nearest part of
            the target is; NaN for the others.
        weights: The evidence that each point is worth: 1, or less if it shares the target's point with others.
        up: The direction along which volumes are taken, if the sign follows one. `target` then holds the cloud.
    """

    points: Points
    distances: Values
    normals: Points
    is_signed: bool
    sample: SurfaceSample
    level_of_detection: Values | None = None
    unmatched: Values | None = None
    weights: Values | float = 1.0
    up: Points | None = None
    target: Points | None = None
