"""How far scans with known poses overlap, by which pairs are mined from them."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.files import atomic_path
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, rms_radius
from alignlab.datamodules.scan_files import file_of

# Part of the cache's key: raise it when the measure changes.
_VERSION = 1
_SAMPLE_POINTS, _TREE_POINTS, _TREES_KEPT = 500, 50_000, 256
# A point overlaps within this share of the other scan's RMS radius, about 5 cm on 3DMatch, or within two spacings.
_REACH_IN_RADII = 0.05

# The source, the target, and the pose of the first onto the second.
PosedPair = tuple[Path, Path, Pose]


def overlaps(pairs: Sequence[PosedPair], read: Callable[[Path], Points], cache_dir: Path) -> list[float]:
    """For each pair the smaller of the two shares of a scan that lies on the other, kept until a file changes."""
    scans = sorted({scan for pair in pairs for scan in pair[:2]})
    files = [(str(scan.absolute()), (stat := file_of(scan).stat()).st_size, stat.st_mtime_ns) for scan in scans]
    poses = [(str(source), str(target), pose.tolist()) for source, target, pose in pairs]
    kept = cache_dir / "overlaps" / f"{hashlib.sha256(repr((_VERSION, files, poses)).encode()).hexdigest()[:32]}.npy"
    with suppress(OSError, ValueError, EOFError):
        return list(np.load(kept).tolist())
    shares = _measured(pairs, read)
    # A cache that cannot be written only costs time.
    with suppress(OSError), atomic_path(kept) as scratch, scratch.open("wb") as file:
        np.save(file, shares)
    return shares


def _measured(pairs: Sequence[PosedPair], read: Callable[[Path], Points]) -> list[float]:
    @lru_cache(_TREES_KEPT)
    def prepared(scan: Path) -> tuple[Points, KDTree, float]:
        points = np.random.default_rng(0).permutation(read(scan))[:_TREE_POINTS]
        tree, sample = KDTree(points), points[:_SAMPLE_POINTS]
        return sample, tree, max(_REACH_IN_RADII * rms_radius(points), 2 * np.median(tree.query(sample, [2])[0]))

    def share(scan: Path, other: Path, pose: Pose) -> float:
        _, tree, reach = prepared(other)
        return float(np.isfinite(tree.query(apply_pose(pose, prepared(scan)[0]), distance_upper_bound=reach)[0]).mean())

    return [min(share(one, other, pose), share(other, one, invert_pose(pose))) for one, other, pose in pairs]
