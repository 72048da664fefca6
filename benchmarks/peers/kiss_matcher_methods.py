"""KISS-Matcher, refined by GICP."""

import kiss_matcher
import numpy as np
import small_gicp

from alignlab.core.poses import Points
from benchmarks.peers import Answer, length_of


def with_gicp(source: Points, target: Points, size: float) -> Answer:
    """KISS-Matcher, then GICP. Both hold lengths that suit outdoor scans, so the clouds are scaled to their voxel."""
    voxel = 0.3
    factor = voxel / length_of(source, target, size)
    source, target = factor * source, factor * target
    matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(voxel))
    # It takes points one at a time from Python, so thinning first saves most of its time on large clouds.
    moving, fixed = (small_gicp.voxelgrid_sampling(cloud, 0.4 * voxel).points()[:, :3] for cloud in (source, target))
    found = matcher.estimate(moving.astype(np.float32), fixed.astype(np.float32))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = found.rotation, found.translation
    fine = small_gicp.align(fixed, moving, pose, downsampling_resolution=0.4 * voxel, max_correspondence_distance=voxel)
    pose = np.array(fine.T_target_source)
    pose[:3, 3] /= factor
    return Answer(pose, bool(found.valid))
