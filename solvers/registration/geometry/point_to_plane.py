"""Point-to-plane registration by Gauss-Newton."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points, Pose, make_pose
from alignlab.solvers.registration.geometry.correspondences import normal_equations
from alignlab.solvers.registration.geometry.se3 import Poses, adjoints, from_twists, inverted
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
        hessian, gradient = systems[..., :6], systems[..., 6:]
        if two_way:
            inverses = inverted(poses)
            systems, adjoint = equations(fixed, moving, inverses, kernel_scale=scale), adjoints(inverses)
            # A tangent plane's error grows with the square of the spacing, and so its variance with the fourth power.
            systems *= (fixed.spacing / moving.spacing) ** 4
            hessian = hessian + adjoint.mT @ systems[..., :6] @ adjoint
            gradient = gradient - adjoint.mT @ systems[..., 6:]
        weights = 1 + hessian[:, 3:, 3:].trace(axis1=1, axis2=2)[:, None, None]
        if degeneracy_threshold:
            eigenvalues, eigenvectors = np.linalg.eigh(hessian)
            constrained = eigenvectors * (eigenvalues[:, None] > degeneracy_threshold * weights)
            gradient = constrained @ constrained.mT @ gradient
        poses = from_twists(np.linalg.solve(hessian + _DAMPING * weights * np.eye(6), gradient)[..., 0]) @ poses
    return poses


def plane_step(points: Points, anchors: Points, normals: Points, radius: float) -> Pose:
    """The small motion that brings the points closest to the planes through the anchors.

    A normal's squared length is its point's weight. `radius` is the rough size of the cloud.
    """
    # Rotating about the centroid, with lengths in radii, keeps the system well conditioned at any offset and scale.
    centre = points.mean(axis=0)
    jacobian = np.hstack([np.cross((points - centre) / radius, normals), normals])
    residuals = np.einsum("ij,ij->i", anchors - points, normals)
    motion = np.linalg.lstsq(jacobian.T @ jacobian, jacobian.T @ residuals)[0]
    rotation = Rotation.from_rotvec(motion[:3] / radius).as_matrix()
    return make_pose(rotation, centre + motion[3:] - rotation @ centre)
