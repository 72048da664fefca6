"""The one solver for poses: Gauss-Newton on a sum of residuals, within a set of allowed motions.

A pose is updated in the frame of the points that it moves. A *twist* there has seven entries: a rotation vector, a
translation, and the logarithm of a scale. A residual gives its normal equations for the twist, and `Motions` says which
twists are allowed, so any residual can be solved under any motions.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import RigidTransform

from alignlab.core.poses import Points, Pose, Poses, make_pose
from alignlab.solvers.registration.geometry.se3 import cross_matrices, from_twists, twists_between

Array = NDArray[np.float64]
Weights = NDArray[np.floating] | NDArray[np.bool] | float
# For each pose, the matrix [H | g] of shape (7, 8), where H x = g gives the twist x.
NormalEquations = NDArray[np.float64]
# From poses (k, 4, 4) and the scale of the robust kernel, to their normal equations.
Residual = Callable[[Poses, float], NormalEquations]


def normal_equations(
    points: Points, gradients: Array, values: NDArray[np.floating], weights: Weights
) -> NormalEquations:
    """Those of the cost sum(weights * values^2), with one value (..., n) for each point (n, 3).

    Args:
        gradients: The derivative (..., n, 3) of each value by its point, before the pose moves that point.
    """
    return _least_squares(_jacobian(points, gradients), values, weights)


def held_at(optima: Poses, information: Array, poses: Poses) -> NormalEquations:
    """Those of a fit that has already been made, from its optima and their information (..., 6, 6)."""
    twists = twists_between(poses, optima)
    equations = np.zeros((len(poses), 7, 8))
    equations[:, :6, :6], equations[:, :6, 7:] = information, information @ twists[..., None]
    return equations


class Motions(NamedTuple):
    """The motions that a fit may make, in coordinates in which a step's length is the points' RMS displacement.

    Attributes:
        basis: The matrix (7, d) from a step to a twist. A step has three rotations, three translations, then any scale.
        damping: Levenberg's, as a fraction of the total weight. It keeps a degenerate system solvable.
    """

    basis: Array
    damping: float

    @staticmethod
    def rigid(points: Points, min_width: float = 1e-3, up: Points | None = None) -> "Motions":
        """Rotations about the centroid, and translations.

        Args:
            min_width: Bounds the rotation about a thin cloud's axis.
            up: If given, the only axis of rotation. The other two entries of a step then move nothing.
        """
        centre, scatter = points.mean(axis=0), np.cov(points.T, bias=True)
        inertia = (np.trace(scatter) + min_width**2) * np.eye(3) - scatter
        inertias, axes = np.linalg.eigh(inertia) if up is None else (up @ inertia @ up, np.outer(up, [1, 0, 0]))
        basis = np.eye(7, 6)
        basis[:3, :3] = axes / np.sqrt(inertias)
        basis[3:6, :3] = cross_matrices(centre)[0] @ basis[:3, :3]
        return Motions(basis, damping=1e-5)

    def with_scale(self) -> "Motions":
        """Similarities, for points of about unit radius. More damping keeps a plane or a corner from shrinking."""
        return Motions(np.column_stack([self.basis, np.eye(7)[6]]), damping=1e-4)

    def poses(self, steps: Array) -> Poses:
        twists = steps @ self.basis.T
        poses = from_twists(twists[..., :6])
        poses[..., :3, :3] *= np.exp(twists[..., 6, None, None].clip(-0.1, 0.1))
        return poses

    def steps(self, poses: Poses) -> Array:
        """The inverse of `poses`, for rigid motions."""
        return RigidTransform.from_matrix(poses).as_exp_coords() @ np.linalg.pinv(self.basis[:6]).T

    def solve(self, equations: NormalEquations, min_information: float = 0.0) -> Array:
        """The steps (..., d). They omit the motions that less than `min_information` of the total weight resists."""
        reduced = self.basis.T @ equations
        return self._solved(reduced[..., :7] @ self.basis, reduced[..., 7:], min_information)

    def within(self, steps: Array) -> "Motions":
        """Only the sums of multiples of these orthonormal steps (k, d)."""
        return self._replace(basis=self.basis @ steps.T @ steps)

    def jacobian(self, points: Points, gradients: Array) -> Array:
        """The derivatives (..., n, d) of the values of `normal_equations` by a step."""
        return _jacobian(points, gradients) @ self.basis

    def solve_linear(self, jacobian: Array, values: NDArray[np.floating], weights: Weights) -> Array:
        """The steps that minimise sum(weights * (values + jacobian @ step)^2)."""
        equations = _least_squares(jacobian, values, weights)
        return self._solved(equations[..., :-1], equations[..., -1:], 0.0)

    def eigenmotions(self, information: Array) -> tuple[Array, Array]:
        """The eigenvalues of a matrix H, as fractions of the total weight and in ascending order; and their steps.

        An eigenvalue is the part of its motion's mean square that goes across the surfaces. Near zero, it is free.
        A motion that is not allowed has the eigenvalue 1.
        """
        total_weight = abs(np.trace(information[3:6, 3:6])) + np.finfo(float).tiny
        reduced = self.basis[:6].T @ information[:6, :6] @ self.basis[:6] / total_weight
        eigenvalues, steps = np.linalg.eigh(reduced + np.diag(~self.basis.any(axis=0)))
        return eigenvalues, steps.T

    def _solved(self, hessian: Array, gradient: Array, min_information: float) -> Array:
        total_weight = 1 + hessian[..., 3:6, 3:6].trace(axis1=-2, axis2=-1)[..., None, None]
        if min_information:
            eigenvalues, eigenvectors = np.linalg.eigh(hessian)
            constrained = eigenvectors * (eigenvalues[..., None, :] > min_information * total_weight)
            gradient = constrained @ constrained.mT @ gradient
        return np.linalg.solve(hessian + self.damping * total_weight * np.eye(hessian.shape[-1]), gradient)[..., 0]


def gauss_newton(
    residuals: Sequence[Residual],
    poses: Poses,
    kernel_scales: Iterable[float],
    motions: Motions,
    min_information: float = 0.0,
) -> Poses:
    """One iteration for each kernel scale, from each of the poses. See `Motions.solve` for `min_information`."""
    for scale in kernel_scales:
        equations = np.sum([residual(poses, scale) for residual in residuals], axis=0)
        poses = poses @ motions.poses(motions.solve(equations, min_information))
    return poses


def onto_planes(points: Points, matches: Points, normals: Points, radius: float) -> Pose:
    """One step that moves points onto the planes through their matches, for a cloud of about that radius anywhere."""
    centre = points.mean(axis=0)
    local, values = (points - centre) / radius, np.vecdot(points - matches, normals) / radius
    motions = Motions.rigid(local)
    pose = motions.poses(motions.solve(normal_equations(local, normals, values, 1)))
    return make_pose(pose[:3, :3], centre + radius * pose[:3, 3] - pose[:3, :3] @ centre)


def split_slides_from_spins(steps: Array) -> tuple[Array, NDArray[np.bool]]:
    """Orthonormal steps (k, 6) with the same span, each as near to a pure translation as can be; and which rotate."""
    steps = np.linalg.eigh(steps[:, :3] @ steps[:, :3].T).eigenvectors.T @ steps
    return steps, np.linalg.norm(steps[:, :3], axis=1) > 0.15


def _jacobian(points: Points, gradients: Array) -> Array:
    points, gradients = np.broadcast_arrays(points, gradients)
    along_radius = np.einsum("...i,...i", points, gradients)[..., None]
    return np.concatenate([np.cross(points, gradients), gradients, along_radius], axis=-1)


def _least_squares(jacobian: Array, values: NDArray[np.floating], weights: Weights) -> Array:
    weighted = (jacobian * np.asarray(weights)[..., None]).mT
    return np.concatenate([weighted @ jacobian, -weighted @ values[..., None]], axis=-1)
