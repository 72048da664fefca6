"""Point-to-plane registration by Gauss-Newton: with correspondences that are found anew at each step, or given."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose, make_pose
from alignlab.solvers.registration.geometry.correspondences import Systems, normal_equations, plane_equations
from alignlab.solvers.registration.geometry.se3 import adjoints, from_twists
from alignlab.solvers.registration.geometry.surface import Surface

# Levenberg damping, as a fraction of the correspondences' total weight. It keeps a degenerate system solvable.
_DAMPING = 1e-5


def robust_icp(
    moving: Surface,
    fixed: Surface,
    poses: Poses,
    *,
    kernel_scales: Iterable[float],
    samples: int,
    point_to_point_weight: float = 0.0,
    two_way: bool = True,
    degeneracy_threshold: float = 0.0,
) -> Poses:
    """Point-to-plane ICP from each of `poses` (k, 4, 4), one iteration for each kernel scale; see `normal_equations`.

    The surfaces should lie near the origin and have a radius of about 1.

    Args:
        two_way: Match from both surfaces, and exactly. Otherwise match only `moving`, by grid look-up alone.
        degeneracy_threshold: Do not move along eigenvectors of the Hessian whose eigenvalue is below this fraction of
            the total weight. The surfaces barely constrain those directions, so a step there would follow noise.
    """
    equations = partial(normal_equations, samples=samples, point_to_point_weight=point_to_point_weight, exact=two_way)
    for scale in kernel_scales:
        systems = equations(moving, fixed, poses, kernel_scale=scale)
        if two_way:
            inverses = invert_pose(poses)
            reverse, adjoint = equations(fixed, moving, inverses, kernel_scale=scale), adjoints(inverses)
            # A tangent plane's error grows with the square of the spacing, and so its variance with the fourth power.
            reverse = adjoint.mT @ reverse * (fixed.spacing / moving.spacing) ** 4
            systems[..., :6] += reverse[..., :6] @ adjoint
            systems[..., 6] -= reverse[..., 6]
        poses = _gauss_newton_step(systems, degeneracy_threshold) @ poses
    return poses


def fit_to_planes(
    points: Points, matches: Points, normals: Points, radius: float, *, iterations: int = 1, kernel_scale: float = 0.0
) -> Pose:
    """The pose that minimises sum w ((R point + t - match) . normal)^2 over given correspondences, each (n, 3).

    Args:
        radius: The rough size of the cloud.
        kernel_scale: Of the Geman-McClure kernel that gives the weights w, in median residuals; 0 for equal weights.
    """
    # Centring and scaling keep the system well conditioned at any offset and in any unit.
    centre = points.mean(axis=0)
    points, matches = (points - centre) / radius, (matches - centre) / radius
    pose, weights = np.eye(4), np.ones(len(points))
    for _ in range(iterations):
        moved = apply_pose(pose, points)
        offsets = matches - moved
        if kernel_scale:
            residuals = np.abs(np.vecdot(offsets, normals))
            weights = (1 + (residuals / max(kernel_scale * np.median(residuals), np.finfo(float).eps)) ** 2) ** -2
        pose = _gauss_newton_step(plane_equations(moved, offsets, normals, weights))[0] @ pose
    return make_pose(pose[:3, :3], centre + radius * pose[:3, 3] - pose[:3, :3] @ centre)


def _gauss_newton_step(systems: Systems, degeneracy_threshold: float = 0.0) -> Poses:
    """The motion that solves each system [H | g]."""
    hessian, gradient = systems[..., :6], systems[..., 6:]
    total_weight = 1 + hessian[:, 3:, 3:].trace(axis1=1, axis2=2)[:, None, None]
    if degeneracy_threshold:
        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        constrained = eigenvectors * (eigenvalues[:, None] > degeneracy_threshold * total_weight)
        gradient = constrained @ constrained.mT @ gradient
    return from_twists(np.linalg.solve(hessian + _DAMPING * total_weight * np.eye(6), gradient)[..., 0])
