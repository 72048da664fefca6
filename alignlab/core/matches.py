"""Putative correspondences between two clouds, and the share of them that is right."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.neighbours import nearest_neighbours
from alignlab.core.poses import Points, Pose, apply_pose

# Shape (n, 2): a row of the source, and a row of the target.
Matches = NDArray[np.intp]

# A pair counts towards the feature-match recall above this inlier ratio (Deng, Birdal and Ilic 2018).
MIN_INLIER_RATIO = 0.05


def mutual_matches(source: NDArray[Any], target: NDArray[Any]) -> Matches:
    """The descriptors, (n, d) and (m, d), that are each other's nearest. Those that are not finite match nothing."""
    source_rows, target_rows = (np.flatnonzero(np.isfinite(side).all(axis=1)) for side in (source, target))
    if not len(source_rows) or not len(target_rows):
        return np.empty((0, 2), dtype=np.intp)
    source, target = source[source_rows], target[target_rows]
    forward, backward = nearest_neighbours(target, 1, source)[1][:, 0], nearest_neighbours(source, 1, target)[1][:, 0]
    is_mutual = backward[forward] == np.arange(len(source))
    return np.column_stack([source_rows[is_mutual], target_rows[forward[is_mutual]]])


def checked_matches(given: Any, source: Points, target: Points, name: str) -> Matches:
    matches = np.asarray(given.cpu() if hasattr(given, "cpu") else given)
    if not matches.size:
        return np.empty((0, 2), dtype=np.intp)
    if matches.ndim != 2 or matches.shape[1] != 2 or matches.dtype.kind not in "iu":
        raise InputError(f"{name} must be whole numbers of shape (n, 2), not {matches.dtype} of {matches.shape}")
    for column, cloud, side in zip(matches.T, (source, target), ("source", "target"), strict=True):
        if len(outside := column[(column < 0) | (column >= len(cloud))]):
            raise InputError(f"{name} name row {outside[0]} of the {side}, which has {len(cloud):,}")
    return matches.astype(np.intp)


def inlier_ratio(source: Points, target: Points, matches: Matches, truth: Pose, distance: float) -> float:
    """The share of the matches whose points the true pose brings within `distance`; 0 where there are none."""
    gaps = np.linalg.norm(apply_pose(truth, source[matches[:, 0]]) - target[matches[:, 1]], axis=1)
    return float((gaps < distance).mean()) if len(gaps) else 0.0
