"""Fitting a pose between two clouds to the part that has not changed, so that what has changed does not drag it.

A small sample is tested first, so that an ordinary pair of scans pays little and keeps its pose.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.surface_fit import SurfaceFit, least_deviation
from alignlab.solvers.registration.auto.verdict import Assessment
from alignlab.solvers.registration.geometry.correspondences import nearest_rows
from alignlab.solvers.registration.geometry.robust_fit import consensus_steps

_CONSENSUS_ROUNDS, _REFITS = 2, 4
# A point has changed if this many of its nearest, itself among them, lie off the surface.
_VOTES, _VOTERS = 3, 7
# A part that moved along its own surface still fits in bands, which are left out with this many points around each.
_MARGIN_POINTS = 48


def with_stable_part(problem: Problem, assessment: Assessment) -> Assessment:
    """With the fraction that has changed, and with a better pose if one fits the rest clearly more closely."""
    settings, (moving, fixed), pose = problem.settings, problem.scans, problem.to_working(assessment.pose)
    if len(fixed.points) < settings.min_dense_points or len(moving.points) < settings.change_test_points:
        return assessment
    points, rng = moving.sample(settings.stable_points), np.random.default_rng(moving.seed)
    tested = _on_interior(problem, points[: settings.change_test_points], pose)
    if tested.is_fitted.sum() < settings.min_points:
        return assessment
    if not _is_closer(_by_consensus(tested, rng), tested) or not settings.runs("stable_part"):
        return replace(assessment, changed=_changed_fraction(tested))

    before = after = _on_interior(problem, points, pose)
    for number in range(_CONSENSUS_ROUNDS + _REFITS):
        pose = (_by_consensus(after, rng) if number < _CONSENSUS_ROUNDS else _without_changes(after)).pose
        if (after := _on_interior(problem, points, pose)).is_fitted.sum() < settings.min_points:
            return assessment
    if not _is_closer(after, before):
        return replace(assessment, changed=_changed_fraction(before))
    pose, changed = problem.to_input(after.pose), _changed_fraction(after)
    return replace(assessment, pose=pose, residual=after.rms_residual, changed=changed)


def _on_interior(problem: Problem, points: Points, pose: Pose) -> SurfaceFit:
    """Patches at the fixed cloud's boundary are extrapolated, and their errors would pass for changes."""
    rows = nearest_rows(problem.fixed, apply_pose(pose, points))
    is_inside = (rows >= 0) & (problem.levels[1].interior[rows] > 0.1)
    return SurfaceFit.at(problem, points[is_inside], pose)


def _is_closer(new: SurfaceFit, old: SurfaceFit) -> bool:
    return new.deviation < old.problem.settings.stable_gain * old.deviation


def _changed_fraction(fit: SurfaceFit) -> float:
    return float(_is_changed(fit, KDTree(fit.points[fit.is_fitted])).mean())


def _is_changed(fit: SurfaceFit, tree: KDTree) -> NDArray[np.bool_]:
    """For each fitted point, by a vote among neighbours: scanners leave single points far off, but a change is wide."""
    return (~fit.is_stable[fit.is_fitted])[tree.query(tree.data, _VOTERS)[1]].sum(axis=1) >= _VOTES


def _by_consensus(fit: SurfaceFit, rng: np.random.Generator) -> SurfaceFit:
    motions, rows = fit.problem.motions, fit.is_fitted
    scale = max(float(np.quantile(np.abs(fit.residuals[rows]), 0.15)), least_deviation(fit.problem))
    step = consensus_steps(motions, fit.points[rows], fit.normals[rows], fit.residuals[rows], scale, rng)[0]
    return fit.moved_to(fit.pose @ motions.poses(step))


def _without_changes(fit: SurfaceFit) -> SurfaceFit:
    tree, is_kept = KDTree(fit.points[fit.is_fitted]), fit.is_fitted.copy()
    is_changed, is_clear = _is_changed(fit, tree), np.ones(tree.n, np.bool_)
    is_clear[tree.query(tree.data[is_changed], _MARGIN_POINTS)[1]] = False
    is_kept[fit.is_fitted] = is_clear if is_clear.mean() >= 1 / 4 else ~is_changed
    return replace(fit, is_fitted=is_kept).refitted(fit.problem.settings.free_information / 2)
