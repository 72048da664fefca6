"""The way from two scans to a result. Every caller takes it, and `merge` calls its stages."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from alignlab.core.poses import Pose
from alignlab.core.registration import PoseEstimator, Registration
from alignlab.solvers.registration.auto.colour_fit import fit_colours
from alignlab.solvers.registration.auto.diagnose import check_mirror, check_scale, check_units
from alignlab.solvers.registration.auto.exact import onto_surface, with_exact_surface
from alignlab.solvers.registration.auto.learned.assess import Choice, assess, choose, failure
from alignlab.solvers.registration.auto.locate import locate
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.refine import refine_on_levels, refine_pose, without_idle_tilt
from alignlab.solvers.registration.auto.scale import fit_scale
from alignlab.solvers.registration.auto.search import add_rough, search_poses
from alignlab.solvers.registration.auto.stable_part import with_stable_part
from alignlab.solvers.registration.auto.start import Found, Origin, Start, begin, input_poses
from alignlab.solvers.registration.auto.stations import are_stations, assess_stations, search_stations
from alignlab.solvers.registration.auto.verdict import Assessment, Failure, make_result

log = logging.getLogger(__name__)


def register(problem: Problem, start: Start, estimates: Sequence[Pose] = (), *, refine: bool = True) -> Registration:
    """`estimates` are further input poses to verify."""
    if not np.isfinite(start.pose).all():
        return make_result(problem, Assessment(np.eye(4), Failure.NO_POSE), max_distance=0)
    searched = cache(lambda quick: search(problem, start, estimates, quick=quick))
    # Other poses than an estimate are only its competitors, and a small cloud is always located by quick searches.
    is_quick = start.origin is Origin.ESTIMATE or problem.size_ratio > problem.settings.wide_size_ratio

    def on_levels() -> Assessment:
        return _assess_on_levels(problem, searched(is_quick), start, refine)

    if refine and (exact := with_exact_surface(problem)):
        assessment, found = (
            onto_surface(exact, lambda quick: searched(quick or is_quick), start, on_levels),
            searched(True),
        )
    elif refine and are_stations(problem):
        found = search_stations(problem, start, lambda: input_poses(searched(is_quick)))
        assessment = assess_stations(found, start.origin, on_levels)
    else:
        assessment, found = on_levels(), searched(is_quick)
    finest = found.hypotheses.problem if found else problem
    return make_result(problem, assessment, max_distance=finest.spacing * finest.unit)


def estimates_of(proposers: Sequence[PoseEstimator], problem: Problem) -> list[Pose]:
    """The input poses of other methods, each of which may give several."""
    source, target = problem.source, problem.target
    proposed = (each.estimate(source.points, target.points, seed=source.seed) for each in proposers)
    return [pose for poses in proposed for pose in np.reshape(poses, (-1, 4, 4)) if np.isfinite(pose).all()]


def search(problem: Problem, start: Start, estimates: Sequence[Pose] = (), *, quick: bool = False) -> Found | None:
    """The hypotheses between the two levels. None if a small cloud has no place in a far larger one."""
    here = problem.cropped(start.pose)
    found = begin(here, start) if here else None
    is_estimate, optimum = start.origin is Origin.ESTIMATE, found and found.optimum
    if is_estimate and optimum and optimum.shares_points and not optimum.overlaps_fully:
        return found
    if found and (optimum or here is problem):
        add_rough(found.hypotheses, np.array(list(map(found.hypotheses.problem.to_working, estimates))))
        search_poses(found.hypotheses, quick=quick or here is not problem)
    if here is problem or is_estimate or not problem.settings.runs("locate"):
        return found if found and found.hypotheses.members else None
    # A small cloud that already fits where it starts is not looked for anywhere else.
    return found if found and optimum and not failure(found, optimum) else locate(problem, list(estimates))


def _assess_on_levels(problem: Problem, found: Found | None, start: Start, refine: bool) -> Assessment:
    """The learned verifier's answer, with the cause of a poor fit, and refined."""
    is_estimate = start.origin is Origin.ESTIMATE
    if found is None:
        return check_units(problem, Assessment(start.pose, Failure.NO_CONTACT if is_estimate else Failure.TOO_SPARSE))
    hypotheses, choice = found.hypotheses, choose(found, start.origin)
    searched, chosen = hypotheses.problem, choice.hypothesis
    scale = fit_scale(searched, chosen.pose)
    assessment = assess(found, choice, scale.factor)
    if choice.failure is not Failure.BEATEN:
        assessment = check_units(problem, assessment, chosen.logit)
        if assessment.cause is not Failure.SCALE:
            assessment = check_scale(hypotheses, chosen, scale, assessment)
        assessment = check_mirror(hypotheses, assessment)
    if refine:
        return assessment if assessment.has_failed else _refined(searched, choice, assessment)
    if not is_estimate:
        return assessment
    is_near = searched.distance(searched.to_working(start.pose), chosen.pose) <= problem.settings.trusted_guess_motion
    return replace(
        assessment if is_near or choice.failure else assessment.failed(Failure.NOT_CONVERGED), pose=start.pose
    )


def _refined(problem: Problem, choice: Choice, assessment: Assessment) -> Assessment:
    log.info("refining the pose")
    chosen = choice.hypothesis
    if choice.is_guess and assessment.cause and not chosen.shares_points:
        # Along the directions that the surfaces leave free, the guess is the only information.
        pose = refine_on_levels(problem, chosen.pose, freeze_degenerate=True)
        pose = problem.to_input(fit_colours(problem, pose) if chosen.colour_logit else pose)
    else:
        pose = refine_pose(problem, chosen)
    return with_stable_part(problem.onto_denser, replace(assessment, pose=without_idle_tilt(problem, pose)))
