"""Causes of a poor fit that the user can put right: a mirror image, other units, and a small error of scale."""

import itertools
import logging
from dataclasses import replace

import numpy as np

from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.learned.assess import failure, free_steps
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.propose import axis_poses, variance_gap
from alignlab.solvers.registration.auto.scale import ScaledSearch, ScaleFit, quotient, search_scales
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.start import Found
from alignlab.solvers.registration.auto.verdict import Assessment, Doubt, Failure
from alignlab.solvers.registration.geometry.axes import AXIS_FLIPS
from alignlab.solvers.registration.geometry.warp import Warp

log = logging.getLogger(__name__)

# Millimetres, centimetres, inches, feet and metres; kilometres are only ever mixed up with the metric ones.
_UNITS = (0.001, 0.01, 0.0254, 0.3048, 1.0)
_UNIT_FACTORS = sorted({*(first / second for first, second in itertools.permutations(_UNITS, 2)), 1e6, 1e3, 1e-3, 1e-6})
# A fitted factor this close to a change of units is taken for it.
_UNIT_TOLERANCE = 0.005


def check_units(problem: Problem, assessment: Assessment, logit_to_beat: float = 0.0) -> Assessment:
    """It fails if the clouds fit beyond doubt after a change of units, or at their ratio of sizes."""
    settings, ratio = problem.settings, problem.target.radius / problem.source.radius
    # A cloud that is too small fits many flat places of the other, which looks like ambiguity.
    is_suspect = assessment.has_failed or (assessment.cause and problem.size_ratio > settings.scan_size_ratio)
    if not is_suspect or not settings.runs("units_check"):
        return assessment
    near = [factor for factor in _UNIT_FACTORS if quotient(factor, ratio) < settings.scan_size_ratio]
    factors = sorted(near, key=lambda factor: quotient(factor, ratio))[: settings.unit_factors_tried]
    if all(quotient(factor, ratio) > np.sqrt(settings.scale_step) for factor in (1, *factors)):
        factors.append(ratio)
    for best in search_scales(problem, factors)[:1]:
        # A plane or a pipe that is free to slide says nothing of the units.
        is_free = len(free_steps(best.hypotheses, best.hypotheses.best())) > 0
        if best.log_odds > max(settings.stop_scale_logit, logit_to_beat) and not is_free:
            factor = best.polished()
            factor = next((unit for unit in near if quotient(unit, factor) < 1 + _UNIT_TOLERANCE), factor)
            if abs(factor - 1) >= settings.min_scale_error:
                return assessment.failed(Failure.SCALE, factor)
    return assessment


def check_scale(hypotheses: HypothesisSet, chosen: Hypothesis, fit: ScaleFit, assessment: Assessment) -> Assessment:
    """It is not `sure` if the chosen pose fits clearly better at the scale of `fit`."""
    settings = hypotheses.settings
    is_copy = chosen.shares_points and variance_gap(hypotheses.problem) <= settings.same_variance
    if is_copy or abs(fit.factor - 1) < settings.min_scale_error or not settings.runs("scale_check"):
        return assessment
    rescaled = ScaledSearch(1.0, hypotheses).rescaled(fit)
    # The verifier hardly tells a good fit from a better one, and the residuals say little where the fit is poor.
    margin = rescaled.log_odds - hypotheses.log_odds([chosen])[0] + settings.scale_gain_weight * fit.gain
    if margin < settings.min_scale_margin or rescaled.hypotheses.confidence() < settings.sure_confidence:
        return assessment
    scaled = rescaled.hypotheses.problem
    warp = Warp.between(scaled.moving, scaled.fixed, rescaled.hypotheses.best().pose)
    # A cloud that is bent in every way also fits a little better at some other scale.
    if abs(fit.factor - 1) * warp.radius < settings.min_scale_over_warp * warp.rms and not assessment.has_failed:
        return assessment
    cause = Failure.SCALE if assessment.has_failed else Doubt.SCALE
    return replace(assessment, cause=cause, figure=rescaled.polished())


def check_mirror(hypotheses: HypothesisSet, assessment: Assessment) -> Assessment:
    """It fails if a reflection fits clearly better than the best rotation."""
    problem, settings, best = hypotheses.problem, hypotheses.settings, hypotheses.best()
    is_clean = best.shares_points or (best.overlaps_fully and best.conflict_ratio <= 2 * settings.mirror_margin)
    is_whole = variance_gap(problem) <= settings.similar_variance
    if is_clean or not (is_whole or assessment.has_failed) or not settings.runs("mirror_check"):
        return assessment
    reflections, mirrored = HypothesisSet(hypotheses.verifier), assessment.failed(Failure.MIRROR)
    if is_whole:
        reflections.add(axis_poses(problem, AXIS_FLIPS, mirrored=True), settings.fine_icp)
        reflection = reflections.best()
        # Opposite sides of a symmetric object are mirror images too, so a good rotation yields only to less conflict.
        conflicts_less = reflection.conflict_ratio <= best.conflict_ratio - settings.mirror_margin
        is_better = conflicts_less or (assessment.cause and not best.overlaps_fully and not best.colour_logit)
        if reflection.overlaps_fully and is_better:
            return assessment if failure(Found(reflections), reflection) else mirrored
    if not assessment.has_failed:
        return assessment
    log.info("checking for a mirror image")
    search_poses(reflections, quick=True, mirrored=True)
    return mirrored if reflections.confidence() >= settings.stop_confidence else assessment
