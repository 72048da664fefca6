"""Distances from the surface that a cloud samples, along its normal, so that the sample spacing is not an error."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.mesh import dots
from alignlab.solvers.registration.geometry.patches import CloudSurface, quick_tree
from alignlab.solvers.registration.geometry.z_order import map_in_z_order


def normal_distances(points: Points, cloud: Points, outwards: Points | None = None) -> NDArray[np.float64]:
    """Each finite point's distance along the local normal of `cloud`; NaN beyond its border, or over a hole.

    Args:
        outwards: For each point of `cloud`, a vector to the side that counts as positive. Without it there is no sign.
    """
    surface = CloudSurface(quick_tree(cloud), remember=False)

    def distances(batch: Points) -> NDArray[np.float64]:
        (residuals, normals, is_opposite), rows = surface.project_with_rows(batch)
        sides = 1.0 if outwards is None else residuals * dots(normals, outwards[rows])
        return np.where(is_opposite, np.copysign(residuals, sides), np.nan)

    return map_in_z_order(distances, points)
