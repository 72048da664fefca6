"""What a mesh and a dense cloud have in common as the target of a fit: points can be projected onto them."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points


class Projection(NamedTuple):
    """Where points lie with respect to a surface. A point less its residual times its normal is on the surface.

    Attributes:
        residuals: The distances (n,), with the sign of the side that the normal points to, which is arbitrary.
        normals: The unit directions (n, 3) in which the residuals grow.
        is_opposite: Whether a point faces the surface, and not merely one of its edges.
    """

    residuals: NDArray[np.float64]
    normals: Points
    is_opposite: NDArray[np.bool_]


class Surface(Protocol):
    @property
    def resolution(self) -> float:
        """The finest detail that the surface holds, as a length."""

    def project(self, points: Points) -> Projection: ...
