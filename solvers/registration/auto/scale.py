"""Scale: fitting it to a pose, and searching for an unknown one."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from alignlab.core.poses import Pose, Poses
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.surface_fit import SurfaceFit, fit_similarity
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations, gauss_newton, normal_equations

log = logging.getLogger(__name__)


class ScaleFit(NamedTuple):
    """A factor for the source, the input pose that follows it, and the fraction by which it lowers the residuals."""

    factor: float
    pose: Pose
    gain: float


class ScaledSearch(NamedTuple):
    """A factor for the source, and the hypotheses for the problem in which it has been applied."""

    factor: float
    hypotheses: HypothesisSet

    @property
    def log_odds(self) -> float:
        return float(self.hypotheses.log_odds(self.hypotheses.members).max())

    def rescaled(self, fit: ScaleFit | None = None) -> "ScaledSearch":
        """With the scale of a fit, by default to the best pose, and with that pose as the one hypothesis."""
        problem = self.hypotheses.problem
        fit = fit or fit_scale(problem, self.hypotheses.best().pose)
        hypotheses = _at_scale(problem, fit.factor)
        hypotheses.add(hypotheses.problem.to_working(fit.pose)[None], problem.settings.fine_icp)
        return ScaledSearch(self.factor * fit.factor, hypotheses)

    def polished(self) -> float:
        """The factor, fitted once more on the levels and then on the raw points."""
        factor, hypotheses = self.rescaled()
        problem, settings = hypotheses.problem.onto(hypotheses.problem.target), hypotheses.settings
        pose = problem.to_working(hypotheses.problem.to_input(hypotheses.best().pose))
        fit = SurfaceFit.at(problem, problem.source.subsample, pose)
        if len(points := fit.points[fit.is_fitted & fit.is_stable]) < settings.min_points:
            return factor
        return factor * fit_similarity(problem, points, pose, [2 * fit.deviation] * settings.refine_iterations)[1]


def fit_scale(problem: Problem, pose: Pose) -> ScaleFit:
    """Robust point-to-plane ICP over similarities between the levels, from a working pose."""
    schedule, spacing, costs = problem.settings.scale_icp, problem.spacing, []

    def residual(poses: Poses, kernel_scale: float) -> NormalEquations:
        factor = np.cbrt(np.linalg.det(poses[0]))
        moving, rigid = problem.moving.scaled(factor), poses / [factor, factor, factor, 1]
        found = find_correspondences(moving, problem.fixed, rigid, samples=schedule.samples)
        rows, residuals, tangential, cosines = found
        costs.append(np.abs(residuals[(rows >= 0) & (tangential < spacing) & (np.abs(residuals) < spacing)]))
        weights = (cosines / (1 + (residuals / kernel_scale) ** 2)) ** 2 * (tangential < spacing)
        gradients = problem.fixed.normals[rows] @ poses[:, :3, :3]
        return normal_equations(problem.moving.points[: schedule.samples], gradients, -residuals, weights)

    scales = spacing * np.array(schedule.kernel_scales)
    (pose,) = gauss_newton([residual], pose[None], scales, problem.motions.with_scale())
    before, after = (each.mean() if each.size else 0.0 for each in (costs[0], costs[-1]))
    factor = float(np.cbrt(np.linalg.det(pose)))
    # Where the target is the moving cloud, enlarging it is the same as shrinking the source.
    if problem.swapped:
        pose, factor = np.diag([1 / factor] * 3 + [1]) @ pose, 1 / factor
    rigid = problem.to_input(pose)
    rigid[:3, 3] += (1 - factor) * rigid[:3, :3] @ problem.source.frame[:3, 3]
    return ScaleFit(factor, rigid, float(1 - after / before) if before else 0.0)


def search_scales(problem: Problem, factors: Iterable[float]) -> list[ScaledSearch]:
    """A quick search at each factor, until one is beyond doubt. Returns them with their factors fitted, best first."""
    found = []
    for factor in factors:
        log.info("searching with the source times %.6g", factor)
        search_poses(hypotheses := _at_scale(problem, factor), quick=True)
        found.append(ScaledSearch(factor, hypotheses).rescaled())
        if found[-1].log_odds >= problem.settings.stop_scale_logit:
            break
    return sorted(found, key=lambda each: -each.log_odds)


def estimate_scale(problem: Problem, first: float) -> float:
    """The factor for the source under which the clouds fit best.

    Args:
        first: A factor to try before those around the ratio of the clouds' radii, if the sizes allow it.
    """
    settings, ratio = problem.settings, problem.target.radius / problem.source.radius
    steps = int(np.log(settings.scan_size_ratio) / np.log(settings.scale_step))
    factors = [ratio * settings.scale_step**step for step in sorted(range(-steps, steps + 1), key=abs)]
    is_plausible = quotient(first, ratio) < settings.wide_size_ratio
    return search_scales(problem, [first] * is_plausible + factors)[0].polished()


def quotient(first: float, second: float) -> float:
    """The larger over the smaller."""
    return max(first / second, second / first)


def _at_scale(problem: Problem, factor: float) -> HypothesisSet:
    return HypothesisSet(LearnedVerifier(Problem(problem.source.scaled(factor), problem.target, problem.settings)))
