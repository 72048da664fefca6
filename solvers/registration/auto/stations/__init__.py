"""Registration of two laser stations, whose raw points and panoramas say far more than their levels.

plan.py       proposes poses, if the stations are levelled
verifier.py   fits and scores those, and the poses that the levels propose
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from alignlab.core.poses import Pose
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet, probabilities
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.start import Found, Origin, Start
from alignlab.solvers.registration.auto.stations.plan import plan_poses
from alignlab.solvers.registration.auto.stations.verifier import StationVerifier
from alignlab.solvers.registration.auto.verdict import Assessment, Doubt, Failure, weigh
from alignlab.solvers.registration.geometry.surface_matches import surface_gap

_VERIFIED = 3


def are_stations(problem: Problem) -> bool:
    is_alike = problem.size_ratio <= problem.settings.wide_size_ratio
    return is_alike and all(scan.is_station for scan in problem.scans) and all(scan.detail for scan in problem.scans)


def search_stations(problem: Problem, start: Start, on_levels: Callable[[], Sequence[Pose]]) -> Found:
    """`on_levels` gives the input poses of the general search, which is asked for only if the plans find nothing."""
    settings, hypotheses = problem.settings, HypothesisSet(StationVerifier(problem))

    def add_rough(poses: np.ndarray) -> None:
        hypotheses.add(hypotheses.shortlist(poses, settings.plan_poses, _VERIFIED), settings.raw_icp)

    first, optimum = problem.to_working(start.pose), None
    if start.origin is not Origin.AS_STORED:
        (optimum,) = hypotheses.add(first[None], settings.raw_icp)
    elif (screened := hypotheses.verifier.screen(first[None], 1)).size:
        (optimum,) = hypotheses.add(screened)
        optimum = hypotheses.add(screened, settings.raw_icp)[0] if optimum.logit > -1 else None
    if settings.runs("plan"):
        add_rough(plan_poses(problem))
    if hypotheses.confidence() < settings.sure_confidence:
        add_rough(np.reshape(list(map(problem.to_working, on_levels())), (-1, 4, 4)))
    return Found(hypotheses, optimum, is_trusted=start.origin is not Origin.AS_STORED)


def assess_stations(found: Found, origin: Origin, on_levels: Callable[[], Assessment]) -> Assessment:
    """`on_levels` gives the learned verifier's answer, which knows more causes of a poor fit."""
    hypotheses, optimum, verifier = found.hypotheses, found.optimum, found.hypotheses.verifier
    problem, settings, best = hypotheses.problem, hypotheses.settings, hypotheses.best()
    assert isinstance(verifier, StationVerifier)
    # Along a free motion any pose fits, and the start is then the only information.
    margin = settings.guess_prior if found.is_trusted else -np.log(settings.alternative_odds)
    is_kept = optimum is not None and optimum.logit >= max(best.logit, 0) - margin
    chosen = optimum if optimum and is_kept else best
    answers = hypotheses.answers(chosen)
    chances = probabilities(hypotheses.log_odds(answers))
    if not is_kept and chances.sum() < settings.failed_confidence:
        # A scene that has changed much fails here too, so the levels' pose stands, but never as certain.
        rough = on_levels()
        return rough if rough.cause else replace(rough, cause=Doubt.WEAK_EVIDENCE, confidence=rough.confidence / 2)
    if (
        origin is Origin.ESTIMATE
        and optimum
        and not is_kept
        and problem.distance(optimum.pose, best.pose) > settings.same_pose
    ):
        return Assessment(problem.to_input(optimum.pose), Failure.BEATEN)
    assessment = weigh(
        problem,
        chosen.pose,
        float(chances[0]),
        competitors=[each.pose for each in hypotheses.competitors(chosen)],
        is_tied=False,
        free_steps=verifier.free_steps(chosen),
        resolution=verifier.resolution,
    )
    matches = verifier.pair.facing(chosen.pose, problem.spacing)
    return replace(assessment, residual=problem.unit * surface_gap(matches.residuals, matches.normals))
