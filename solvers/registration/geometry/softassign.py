"""Refining a pose between clouds that hold the same points, by soft one-to-one matching (Gold et al. 1998)."""

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose, procrustes

_CANDIDATES = 6
# The iterations of three nested loops.
_SEARCHES, _FITS, _NORMALISATIONS = 2, 4, 3
# The affinity of having no match, so that points outside the overlap need not take one: that of 3.5 deviations.
_SLACK = np.exp(-(3.5**2) / 2)


def softassign(samples: Points, tree: KDTree, pose: Pose, noise: float) -> Pose:
    """The pose of the samples onto the tree's points, from a first estimate of it and of the noise along one axis.

    Where noise is as large as the spacing, the nearest neighbour is often the wrong point. Sinkhorn normalisation
    lets no point take more than one match, which undoes much of that. The matches, the pose and the noise are
    estimated alternately.
    """
    variance, min_variance = noise**2, (np.finfo(float).eps * noise) ** 2
    ranks, target_scaling = range(1, min(_CANDIDATES, tree.n) + 1), np.ones(tree.n)
    for _ in range(_SEARCHES):
        rows = tree.query(apply_pose(pose, samples), ranks)[1].T.copy()
        candidates = tree.data.T[:, rows]
        for _ in range(_FITS):
            squares = np.square(candidates - apply_pose(pose, samples).T[:, None]).sum(axis=0)
            affinities = np.exp(squares / (-2 * variance))
            for _ in range(_NORMALISATIONS):
                normalised = affinities / ((affinities * target_scaling[rows]).sum(axis=0) + _SLACK)
                target_scaling = 1 / (np.bincount(rows.ravel(), normalised.ravel(), tree.n) + _SLACK)
            assignment = normalised * target_scaling[rows]
            weights = assignment.sum(axis=0)
            if weights.sum() < 3:
                return pose
            matches = (assignment * candidates).sum(axis=1) / weights.clip(min=np.finfo(float).tiny)
            pose = procrustes(samples, matches.T, weights)
            variance = max((assignment * squares).sum() / (3 * weights.sum()), min_variance)
    return pose
