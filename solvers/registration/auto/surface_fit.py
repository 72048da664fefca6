"""Fitting a pose to exact distances from the fixed scan's surface, which is a mesh or patches on its raw points."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from alignlab.core.poses import Points, Pose, Poses, apply_pose
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.geometry.gauss_newton import (
    Array,
    NormalEquations,
    Weights,
    gauss_newton,
    normal_equations,
)
from alignlab.solvers.registration.geometry.robust_fit import (
    STABLE_DEVIATIONS,
    cauchy_weights,
    stable_deviation,
    tukey_weights,
)
from alignlab.solvers.registration.geometry.surface_matches import SurfaceMatches

# Distances below these are a mesh's rounding to single precision, in radii; and the error of a patch, in spacings.
_MESH_ROUNDING, _PATCH_ERROR = 1e-5, 0.02
_REWEIGHTINGS = 4


def least_deviation(problem: Problem) -> float:
    return max(_MESH_ROUNDING, _PATCH_ERROR * problem.surface.resolution / problem.unit)


def exact_distance(
    problem: Problem, points: Points, poses: Poses, scale: float, *, weights: Weights = 1
) -> NormalEquations:
    """The residual of the moving scan's points from the surface, under a Cauchy kernel."""
    residuals, normals, _ = problem.project(poses, points)
    return normal_equations(points, normals, residuals, cauchy_weights(residuals, scale) * weights)


def fit_similarity(problem: Problem, points: Points, pose: Pose, kernel_scales: ArrayLike) -> tuple[Pose, float]:
    """A working pose optimised together with the moving scan's scale, which it then includes; and that scale."""
    residual, motions = partial(exact_distance, problem, points), problem.motions.with_scale()
    (pose,) = gauss_newton([residual], pose[None], np.asarray(kernel_scales), motions)
    return pose, float(np.cbrt(np.linalg.det(pose)))


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    """The `Projection` of some of the moving scan's points under a working pose that is nearly right.

    Attributes:
        is_fitted: Which points may move the pose: those that face the surface from within reach, unless left out.
    """

    problem: Problem
    points: Points
    pose: Pose
    residuals: Array
    normals: Points
    is_fitted: NDArray[np.bool_]

    @staticmethod
    def at(problem: Problem, points: Points, pose: Pose, is_allowed: ArrayLike = True) -> "SurfaceFit":
        residuals, normals, is_opposite = problem.project(pose, points)
        is_fitted = is_opposite & (np.abs(residuals) <= problem.settings.reach) & np.asarray(is_allowed)
        return SurfaceFit(problem, points, pose, residuals, normals, is_fitted)

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of the stable points, which are the majority of those fitted."""
        return stable_deviation(self.residuals[self.is_fitted], least_deviation(self.problem))

    @property
    def is_stable(self) -> NDArray[np.bool_]:
        return np.abs(self.residuals) <= STABLE_DEVIATIONS * self.deviation

    @property
    def matches(self) -> SurfaceMatches:
        found = SurfaceMatches(np.arange(len(self.points)), self.points, self.normals, self.residuals, self.is_fitted)
        return found.where(self.is_fitted)

    @property
    def rms_residual(self) -> float:
        """Of the stable points, in the input's units."""
        stable = self.residuals[self.is_stable & self.is_fitted]
        return self.problem.unit * float(np.sqrt(np.square(stable).sum() / max(len(stable), 1)))

    def equations(self, poses: Poses, deviation: float) -> NormalEquations:
        """The residual from the tangent planes that the points have now, under Tukey's biweight."""
        residuals = self.moved_to(poses[0]).residuals
        weights = tukey_weights(residuals, deviation) * self.is_fitted
        return normal_equations(self.points, self.normals, residuals, weights)[None]

    def moved_to(self, pose: Pose) -> "SurfaceFit":
        """To first order, without projecting the points again."""
        shifts = apply_pose(np.linalg.solve(self.pose, pose) - np.eye(4), self.points)
        return replace(self, pose=pose, residuals=self.residuals + np.einsum("ij,ij->i", shifts, self.normals))

    def refitted(self, min_information: float) -> "SurfaceFit":
        """To the stable points alone. It omits weak motions, along which the pose would only follow the noise."""
        scales = [self.deviation] * _REWEIGHTINGS
        return self.moved_to(self.problem.fit(self.equations, self.pose[None], scales, min_information)[0])
