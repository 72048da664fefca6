"""Thin walls. A scan of one face fits the other face just as well, except at the wall's edges."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses, apply_pose
from alignlab.solvers.registration.geometry.mesh import dots
from alignlab.solvers.registration.geometry.projection import TargetSurface
from alignlab.solvers.registration.geometry.robust_fit import cauchy_weights, weighted_step
from alignlab.solvers.registration.mesh.scan import Scan
from alignlab.solvers.registration.mesh.settings import SETTINGS

# The cosine between the two faces of a wall.
_PARALLEL = 0.9
# A second face lies at least this fraction of the shortest probe from the first.
_THINNEST = 0.1


def far_faces(surface: TargetSurface, feet: Points, normals: Points, radius: float) -> NDArray[np.float64]:
    """For points on the surface, how far along their normals the nearest parallel face lies, with a sign; else 0."""
    probes = np.outer(SETTINGS.wall_probes, [radius, -radius]).ravel()
    gaps = np.zeros(len(feet))
    for probe in probes:
        rows = np.flatnonzero(gaps == 0)
        heights, others, is_opposite = surface.project(feet[rows] + probe * normals[rows])
        cosines = dots(others, normals[rows])
        found = probe - heights * cosines
        # Two faces of a crease are nearly parallel too, and are met close to where the probe started.
        is_wall = is_opposite & (np.abs(cosines) > _PARALLEL) & (found / probe > _THINNEST)
        gaps[rows[is_wall]] = found[is_wall]
    return gaps


def wall_variants(scan: Scan, pose: Pose, points: Points) -> Poses:
    """The other poses that put smooth points on the faces that a scanner would see, from any of many directions."""
    points = points[: SETTINGS.wall_points]
    jacobian, (heights, normals, is_opposite) = scan.linearise(pose, points)
    feet = apply_pose(pose, points - heights[:, None] * normals)
    gaps = far_faces(scan.surface, feet, normals @ pose[:3, :3].T, scan.radius) * is_opposite
    if not gaps.any():
        return np.empty((0, 4, 4))
    # Of a wall's two faces, a scanner sees the one that lies farther towards it.
    offsets = heights - gaps * (gaps * (spread_directions(SETTINGS.view_directions) @ normals.T) > 0)
    thickness, steps = float(np.median(np.abs(gaps[gaps != 0]))), np.zeros((len(offsets), 6))
    for scale in (2 * thickness, thickness / 2, thickness / 8):
        moved = offsets + steps @ jacobian.T
        steps += weighted_step(jacobian, moved, cauchy_weights(moved, scale) * is_opposite)
    poses = pose @ scan.motions.poses(np.vstack([np.zeros(6), steps]))
    return poses[scan.metric.distinct(poses, thickness / 4 / scan.radius)[1:]]


def spread_directions(count: int) -> Points:
    """A Fibonacci lattice on the unit sphere."""
    z, azimuths = np.linspace(-1, 1, 2 * count + 1)[1::2], np.pi * (3 - np.sqrt(5)) * np.arange(count)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuths), np.sqrt(1 - z**2) * np.sin(azimuths), z])
