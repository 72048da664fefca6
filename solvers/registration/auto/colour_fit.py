"""The last fit of coloured scans, which moves them only in the ways that their shapes leave open.

A camera's colours often lie a pixel or two beside its depths, so they must not overrule those.
"""

from functools import partial

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, Poses, apply_pose
from alignlab.solvers.registration.auto.learned.evidence import weak_steps
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.geometry.correspondences import nearest_rows
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations, Residual, gauss_newton
from alignlab.solvers.registration.geometry.robust_fit import cauchy_weights
from alignlab.solvers.registration.geometry.texture import Values, monomials, slope_weights, unexplained

# The light that differs between two scans is a polynomial of this degree, and a part that depends on the normal.
_LIGHT_DEGREE = 4
_SAMPLES, _NEIGHBOURS, _NEIGHBOURHOODS_PER_GRAIN = 4_000, 12, 16


def fit_colours(problem: Problem, pose: Pose) -> Pose:
    """A working pose, fitted to the textures of the levels and then to the colours of the raw points."""
    settings, textures = problem.settings, problem.textures
    weak = weak_steps(problem, pose, settings.degenerate_information)
    if not len(weak) or not textures:
        return pose
    motions, iterations = problem.motions.within(weak), [0.0] * settings.refine_iterations

    def on_levels(poses: Poses, _: float) -> NormalEquations:
        return textures.equations(poses, settings.verification_samples)

    poses = gauss_newton([on_levels], pose[None], iterations, motions)
    on_points = _raw_residual(problem, textures.fixed_texture.grain)
    fitted = gauss_newton([on_points], poses, iterations, motions, settings.degenerate_information)
    # A longer motion has followed something that the levels do not see, such as noise.
    return fitted[0] if problem.distance(fitted[0], poses[0]) < problem.spacing else poses[0]


def _raw_residual(problem: Problem, grain: float) -> Residual:
    (points, own), (other_points, other) = (
        (scan.paint.points.astype(float) * (scan.radius / problem.unit), scan.paint.channels[problem.channel])
        for scan in problem.scans
        if scan.paint and problem.channel
    )
    # A smooth pattern has slopes above the noise only across a wider neighbourhood, so it gets fewer points.
    count = int(len(problem.fixed.points) * max(_NEIGHBOURS * _NEIGHBOURHOODS_PER_GRAIN / grain, 2))
    tree = KDTree(other_points[:count], balanced_tree=False, compact_nodes=False)
    return partial(_raw_equations, problem, points[:_SAMPLES], own[:_SAMPLES], tree, other)


def _raw_equations(
    problem: Problem, points: Points, own: Values, tree: KDTree, other: Values, poses: Poses, _: float
) -> NormalEquations:
    """Each point's colour, less that of a plane through the other cloud's nearest colours, and less the light."""
    (pose,), equations, fixed = poses, np.zeros((1, 7, 8)), problem.fixed
    moved = apply_pose(pose, points)
    distances, rows = tree.query(moved, _NEIGHBOURS, distance_upper_bound=3 * problem.spacing)
    surfels = nearest_rows(fixed, moved)
    chosen = np.flatnonzero(np.isfinite(distances[:, -1]) & (surfels >= 0))
    offsets = (tree.data[rows[chosen]] - moved[chosen, None]) / distances[chosen, -1, None, None].clip(min=1e-12)
    # The neighbours of a point beyond the other cloud's boundary all lie to one side.
    is_within = np.linalg.norm(offsets.mean(axis=1), axis=1) < 0.4
    chosen, offsets = chosen[is_within], offsets[is_within]
    if len(chosen) < problem.settings.min_points:
        return equations
    points, normals, near = points[chosen], fixed.normals[surfels[chosen]], other[rows[chosen]]
    slopes = near.mT @ slope_weights(offsets, normals, np.ones(offsets.shape[:2]))
    seen = near.mean(axis=1) - np.vecdot(slopes, offsets.mean(axis=1)[:, None])
    gradients = slopes / distances[chosen, -1, None, None].clip(min=1e-12) @ pose[:3, :3]
    jacobians = np.concatenate([np.cross(points[:, None], gradients), gradients], axis=-1)

    shading = (normals.T[:, None] * monomials(points, 1)).reshape(-1, len(points))
    light = np.vstack([monomials(points, _LIGHT_DEGREE), shading, seen.T])
    columns = unexplained(
        light, np.concatenate([jacobians, (own[chosen] - seen)[..., None]], axis=-1).reshape(len(points), -1)
    )
    jacobians, values = np.split(columns.reshape(-1, 7), [6], axis=1)
    weighted = jacobians * cauchy_weights(values.astype(float), 5 * np.median(np.abs(values)) + 1e-9)
    equations[0, :6, :6], equations[0, :6, 7:] = weighted.T @ jacobians, weighted.T @ values
    return equations
