"""Thin walls. A scan of one face fits the other face just as well, except at the wall's edges."""

import numpy as np

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.geometry.axes import spread_directions
from alignlab.solvers.registration.geometry.gauss_newton import Array
from alignlab.solvers.registration.geometry.mesh import dots
from alignlab.solvers.registration.geometry.robust_fit import cauchy_weights
from alignlab.solvers.registration.geometry.surface_matches import PARALLEL


def on_other_faces(verifier: ExactVerifier, pose: Pose, points: Points) -> Poses:
    """The other poses that put smooth points on the faces that a scanner would see, from any of many directions."""
    problem, settings, motions = verifier.problem, verifier.problem.settings, verifier.problem.motions
    residuals, normals, is_opposite = problem.project(pose, points := points[: settings.screening_samples])
    gaps = _far_faces(problem, pose, points - residuals[:, None] * normals, normals) * is_opposite
    if not gaps.any() or not settings.runs("other_faces"):
        return np.empty((0, 4, 4))
    # Of a wall's two faces, a scanner sees the one that lies farther towards it.
    offsets = residuals - gaps * (gaps * (spread_directions(settings.view_directions) @ normals.T) > 0)
    thickness, steps = float(np.median(np.abs(gaps[gaps != 0]))), np.zeros((len(offsets), 6))
    jacobian = motions.jacobian(points, normals)
    for scale in (2 * thickness, thickness / 2, thickness / 8):
        moved = offsets + steps @ jacobian.T
        steps += motions.solve_linear(jacobian, moved, cauchy_weights(moved, scale) * is_opposite)
    poses = pose @ motions.poses(np.vstack([np.zeros(6), steps]))
    return poses[problem.metric.distinct(poses, thickness / 4)[1:]]


def _far_faces(problem: Problem, pose: Pose, feet: Points, normals: Points) -> Array:
    """For points on the surface, how far along their normals the nearest parallel face lies, with a sign; else 0."""
    gaps = np.zeros(len(feet))
    for probe in np.outer(problem.settings.wall_probes, [1, -1]).ravel():
        rows = np.flatnonzero(gaps == 0)
        residuals, others, is_opposite = problem.project(pose, feet[rows] + probe * normals[rows])
        cosines = dots(others, normals[rows])
        found = probe - residuals * cosines
        # Two faces of a crease are nearly parallel too, and are met close to where the probe started.
        is_wall = is_opposite & (np.abs(cosines) > PARALLEL) & (found / probe > 0.1)
        gaps[rows[is_wall]] = found[is_wall]
    return gaps
