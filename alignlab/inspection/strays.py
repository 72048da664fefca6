"""Telling a scanner's isolated returns from a defect, which has neighbours that deviate with it."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.inspection.measurement import Values
from alignlab.inspection.regions import LINK_SPACINGS, SMOOTH_SLOPE

_NEIGHBOURS = 8
# With more of them, they are no accidents: the scan is too noisy or too sparse for the tolerance.
MOST_STRAYS = 0.01
_MOST_TESTED = 200_000


def stray_rows(points: Points, deviations: Values, is_beyond: NDArray[np.bool_], *, is_exact: bool) -> NDArray[np.intp]:
    """Those of the points beyond the tolerance that do not have two or three neighbours near which deviate as much.

    Args:
        is_exact: Whether the deviations are from a mesh, and so have no errors of their own.
    """
    rows, counted = np.flatnonzero(is_beyond), np.flatnonzero(~np.isnan(deviations))
    if not 0 < len(rows) <= _MOST_TESTED or len(counted) <= _NEIGHBOURS:
        return rows[:0]
    from scipy.spatial import KDTree

    tree = KDTree(points[counted], balanced_tree=False, compact_nodes=False)
    usual = np.median(tree.query(tree.data[:: 1 + tree.n // 2_000], [4 * _NEIGHBOURS])[0]) / np.sqrt(
        4 * _NEIGHBOURS / np.pi
    )
    gaps, neighbours = tree.query(points[rows], _NEIGHBOURS + 1)
    own, others = deviations[rows, None], deviations[counted[neighbours]]
    # Copies of the point itself vouch for nothing.
    is_alike = (others / own > 0.5) & (gaps > 0)
    # A far part of a scan is sparse, and so are strays in the air; but only the first lies on a surface.
    is_smooth = np.abs(others - own).sum(axis=1) < SMOOTH_SLOPE * gaps.sum(axis=1)
    is_near = (gaps <= LINK_SPACINGS * usual) | is_smooth[:, None]
    is_stray = ((is_alike & is_near).sum(axis=1) < (2 if is_exact else 3)) & (gaps[:, _NEIGHBOURS // 2] > 0)
    if is_exact:
        # Under a missing feature, even one point is evidence: it lies amid its neighbours, and in their plane.
        offsets = tree.data[neighbours[:, 1:]] - points[rows, None]
        off_centre, thickness = (
            np.linalg.norm(offsets.mean(axis=1), axis=1),
            np.linalg.svd(offsets, compute_uv=False)[:, 2],
        )
        is_stray &= ~((own[:, 0] < -usual) & (off_centre < 0.3 * gaps[:, -1]) & (thickness < 0.15 * gaps[:, -1]))
    strays = rows[is_stray]
    return strays if len(strays) <= MOST_STRAYS * len(counted) else rows[:0]
