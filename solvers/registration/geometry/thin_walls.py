"""Whether a cloud shows both faces of thin walls, which downsampling would fuse into one."""

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.patches import quick_tree

_NEIGHBOURHOODS, _NEIGHBOURS = 24, 128
# Two layers are apart by this fraction of the neighbourhood's thickness.
_MIN_GAP = 0.4


def two_layer_fraction(points: Points) -> float:
    """The fraction of neighbourhoods that are two layers, one over the other. The points must be in random order."""
    seeds = points[:_NEIGHBOURHOODS]
    rows = quick_tree(points).query(seeds, _NEIGHBOURS)[1]
    return float(np.mean(list(map(_is_two_layers, points[rows] - seeds[:, None], fit_planes(points, rows)[0]))))


def _is_two_layers(offsets: Points, normal: Points) -> bool:
    heights, least = offsets @ normal, len(offsets) // 10
    ordered = np.sort(heights)
    gaps = np.diff(ordered[least:-least])
    if gaps.max() <= _MIN_GAP * (ordered[-2] - ordered[1]):
        return False
    # Scan lines on a curved surface are at different heights too, but lie side by side.
    is_upper, flat = heights > ordered[least + gaps.argmax()], offsets - np.outer(heights, normal)
    across = cdist(flat[is_upper], flat[~is_upper]).min(axis=int(is_upper.mean() < 0.5))
    width = np.sqrt(np.linalg.eigvalsh(np.cov(flat.T))[1].clip(min=0))
    return bool(np.median(across) < width / 3)
