"""Which side of a cloud is its front."""

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.mesh import dots

_SAMPLES = 20_000
# Normals that were estimated but never oriented reverse along seams, at a few points in a hundred.
_MAX_REVERSALS = 0.003
# Of a terrain's points, more than this are also neighbours in space of their neighbours in plan, even among buildings.
_MIN_SINGLE_LAYER = 0.7


def are_oriented(points: Points, normals: Points) -> bool:
    """Whether a file's normals keep to one side of each surface."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(normals.any(axis=1)))[:_SAMPLES]
    if len(rows) < max(len(points) / 2 if len(points) < _SAMPLES else 0, 5):
        return False
    points, normals = points[rows], normals[rows] / np.linalg.norm(normals[rows], axis=1, keepdims=True)
    gaps, nearest = (each[:, 0] for each in KDTree(points).query(points, [3]))
    cosines = dots(normals, normals[nearest])
    # Across a thin wall, opposed normals are right.
    along = (np.abs(cosines) > 0.9) & (np.abs(dots(points[nearest] - points, normals)) <= 0.1 * gaps)
    return bool(((cosines < 0) & along).sum() <= _MAX_REVERSALS * along.sum())


def is_terrain(points: Points) -> bool:
    """Whether the cloud is one layer when it is seen from above."""
    points = points[np.random.default_rng(0).choice(len(points), min(len(points), _SAMPLES), replace=False)]
    if len(points) < 20:
        return False
    queries = points[:1000]
    above = KDTree(points[:, :2]).query(queries[:, :2], [2])[1][:, 0]
    radii = KDTree(points).query(queries, [8])[0][:, 0]
    return bool((np.linalg.norm(points[above] - queries, axis=1) <= radii).mean() >= _MIN_SINGLE_LAYER)
