"""How much of the target's surface a scan has checked."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.inspection.measurement import SurfaceSample

MOST_FEET = 30_000
_CANDIDATES, _NEIGHBOURS = 4, 5
# One point vouches for no more than this fraction of the surface, however far away the next is.
_MOST_A_POINT = 1 / 400


def is_checked(sample: SurfaceSample, feet: Points, normals: Points) -> NDArray[np.bool_]:
    """Whether each sample of the target has a measured point's foot on its own face, within the feet's spacing."""
    if not len(feet) or not len(sample.points):
        return np.zeros(len(sample.points), np.bool_)
    tree, widest = KDTree(feet, balanced_tree=False), np.sqrt(_MOST_A_POINT * sample.areas.sum() / np.pi)
    gaps, rows = tree.query(sample.points, range(1, _CANDIDATES + 1), distance_upper_bound=widest)
    rows = rows.clip(max=tree.n - 1)
    # The nearest foot's fifth neighbour is beyond all but one in a hundred of the gaps that random points leave.
    radii = tree.query(feet[rows[:, 0]], [_NEIGHBOURS + 1])[0].clip(max=widest)
    cosines = np.einsum("nki,ni->nk", normals[rows], sample.normals)
    is_same_face = cosines > 0.5
    if not sample.is_oriented:
        across = np.abs(np.einsum("nki,ni->nk", feet[rows] - sample.points[:, None], sample.normals))
        is_same_face = (np.abs(cosines) > 0.5) & (across <= radii / 2)
    return np.asarray(((gaps <= radii) & is_same_face).any(axis=1))
