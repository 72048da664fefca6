"""What a user should hear of a finished merge: look-alikes that were kept apart, and a scanner that never moved."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.api.merging.reading import ReadScan
from alignlab.core.multiway import Merge
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, rms_radius

# A scan has stayed if it moved by less than this part of its radius; and a point has changed if the other scan's
# nearest is this many times as far as its own nearest neighbours.
_STILL, _CHANGED_RATIO, _NEIGHBOURS = 0.005, 2.0, 5
_MIN_CHANGED, _MAX_NEW_VIEW, _PAIRS_TESTED, _MARGIN = 0.003, 0.05, 4, 0.15

logger = logging.getLogger(__name__)


def warn_of_look_alikes(found: Merge, starts: Sequence[Pose | None] | None, scans: Sequence[ReadScan]) -> None:
    for edge in found.edges if starts else ():
        is_placed = starts and starts[edge.source] is not None and starts[edge.target] is not None
        if is_placed and edge.confidence > 0.99 and found.groups[edge.source] != found.groups[edge.target]:
            message = (
                "%s and %s look alike, but their poses put them apart, so they stay; --init none ignores the poses"
            )
            logger.warning(message, scans[edge.source].name, scans[edge.target].name)
            return


def warn_of_still_scanner(found: Merge, scans: Sequence[ReadScan]) -> None:
    """Frames of a turntable are joined by the room behind it. The object is then the part that differs."""
    if found.groups.any() or len(scans) < 2 or scans[0].is_placed or scans[0].is_station:
        return
    sample = scans[0].sample * scans[0].factors
    motions = np.linalg.norm([apply_pose(pose, sample[:200]) - sample[:200] for pose in found.poses], axis=-1)
    if motions.mean(axis=1).max() > _STILL * rms_radius(sample):
        return
    ranges = []
    for first, second in pairwise(np.unique(np.linspace(0, len(scans) - 1, _PAIRS_TESTED + 1).astype(int))):
        own, other = (scans[number].sample * scans[number].factors for number in (first, second))
        moved = apply_pose(invert_pose(found.poses[second]) @ found.poses[first], own)
        # A still scanner looks the same way each time. Scans that were aligned before each show something new.
        origin = scans[second].viewpoint * scans[second].factors
        if _is_missing(*(_directions(each - origin) for each in (moved, other))).mean() > _MAX_NEW_VIEW:
            return
        is_changed = _is_missing(moved, other)
        ranges.append(np.linalg.norm(scans[first].sample[is_changed] - scans[first].viewpoint, axis=1))
    if len(changed := np.concatenate(ranges)) >= _MIN_CHANGED * len(ranges) * len(sample):
        # What the object hides changes too, but that lies far behind it.
        near = changed[changed < 1.5 * np.quantile(changed, 0.05)]
        logger.warning(
            "the scanner did not move, so the scans are joined by their still background, though a part of the scene "
            "differs; for an object on a turntable, leave the background out with about --range %.2g,%.2g",
            (1 - _MARGIN) * near.min(),
            (1 + _MARGIN) * near.max(),
        )


def _is_missing(own: Points, other: Points) -> NDArray[np.bool_]:
    """Which points have none of the others near them, as part of a region wider than a stray point."""
    radii, neighbours = KDTree(own).query(own, _NEIGHBOURS + 1)
    is_far = KDTree(other).query(own)[0] > _CHANGED_RATIO * radii[:, -1]
    return is_far & (is_far[neighbours].mean(axis=1) > 0.5)


def _directions(rays: Points) -> Points:
    return rays / np.linalg.norm(rays, axis=1, keepdims=True).clip(min=1e-300)
