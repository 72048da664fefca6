"""Poses from matched points of which most may be wrong, by second-order spatial compatibility (Chen et al. 2022).

A rigid motion keeps distances, so two right matches are *compatible*: their points are equally far apart in both
clouds. A wrong match is compatible with many by chance, but two matches seldom share many compatible ones by chance.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from alignlab.core.jit import jit
from alignlab.core.poses import Points, Pose, Poses, apply_pose, procrustes

# The work grows with the square of the matches, so of more than this a sample is compared.
_MAX_MATCHES = 6_000
_CONSENSUS_SIZE, _SEEDS_PER_POSE, _REFITS = 20, 10, 3
_ROWS_AT_ONCE = 512


def consensus_poses(source: Points, target: Points, inlier_distance: float, count: int) -> Poses:
    """Up to `count` poses that each put some rows of `source` (n, 3) near those of `target`; the best first."""
    rows = np.random.default_rng(0).permutation(len(source))[:_MAX_MATCHES]
    source, target = source[rows], target[rows]
    compatible = _compatible(source, target, inlier_distance)
    packed = np.packbits(np.pad(compatible, ((0, 0), (0, -len(rows) % 64))), axis=1).view(np.uint64)
    shared = np.zeros(compatible.shape, np.uint16)
    _count_shared(compatible, packed, shared)

    found: list[tuple[float, Pose]] = []
    is_explained = np.zeros(len(rows), np.bool_)
    seeds = np.argsort(-np.einsum("ij,ij->i", shared, shared, dtype=float), stable=True)
    for seed in (seed for seed in seeds if not is_explained[seed]):
        members = np.argsort(-shared[seed].astype(int), stable=True)[:_CONSENSUS_SIZE]
        if len(found) == _SEEDS_PER_POSE * count or not shared[seed].any():
            break
        members = np.append(members[shared[seed, members] > 0], seed)
        # The leading eigenvector weighs each match by how far it belongs to the largest compatible set.
        local = compatible[np.ix_(members, members)].astype(float)
        pose = procrustes(source[members], target[members], np.abs(np.linalg.eigh(local * (local @ local))[1][:, -1]))
        for _ in range(_REFITS):
            weights = np.exp(-np.square(apply_pose(pose, source) - target).sum(axis=1) / inlier_distance**2)
            pose = procrustes(source, target, weights) if weights.sum() > 1 else pose
        is_explained |= weights > np.exp(-1)
        found.append((weights.sum(), pose))
    return np.reshape([pose for _, pose in sorted(found, key=lambda each: -each[0])[:count]], (-1, 4, 4))


def _compatible(source: Points, target: Points, tolerance: float) -> NDArray[np.bool_]:
    compatible = np.empty((len(source),) * 2, np.bool_)
    for start in range(0, len(source), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        compatible[rows] = np.abs(cdist(source[rows], source) - cdist(target[rows], target)) <= tolerance
    np.fill_diagonal(compatible, False)
    return compatible


@jit(nogil=True)
def _count_shared(compatible: np.ndarray, packed: np.ndarray, shared: np.ndarray) -> None:
    """For each two compatible matches, the number that are compatible with both."""
    for first in range(len(packed)):
        for second in range(first):
            if compatible[first, second]:
                total = np.uint64(0)
                for word in range(packed.shape[1]):
                    # The bits are counted in twos, fours and bytes, since Numba lacks `np.bitwise_count`.
                    bits = packed[first, word] & packed[second, word]
                    bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
                    twos = np.uint64(0x3333333333333333)
                    bits = (bits & twos) + ((bits >> np.uint64(2)) & twos)
                    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
                    total += (bits * np.uint64(0x0101010101010101)) >> np.uint64(56)
                shared[first, second] = shared[second, first] = total
