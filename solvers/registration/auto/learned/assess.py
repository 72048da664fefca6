"""Which of the learned verifier's hypotheses to answer with, and how far to trust it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet, probabilities
from alignlab.solvers.registration.auto.learned.confidence import look_closely
from alignlab.solvers.registration.auto.propose import variance_gap
from alignlab.solvers.registration.auto.start import Found, Origin
from alignlab.solvers.registration.auto.verdict import Assessment, Doubt, Failure, weigh
from alignlab.solvers.registration.geometry.gauss_newton import Array


class Choice(NamedTuple):
    """`is_guess` says that the clouds started at this pose and fit there."""

    hypothesis: Hypothesis
    failure: Failure | None
    is_guess: bool = False


def choose(found: Found, origin: Origin) -> Choice:
    hypotheses, optimum, settings = found.hypotheses, found.optimum, found.hypotheses.settings
    if optimum and origin is Origin.ESTIMATE:
        # Between two copies of one shape, ICP stops in shallow minima some way from the optimum that the search finds.
        is_copy, distance = variance_gap(hypotheses.problem) <= settings.same_variance, hypotheses.problem.distance
        basin = 2 * settings.same_place if is_copy else settings.same_pose
        near = next(each for each in hypotheses.answers() if distance(each.pose, optimum.pose) <= basin)
        keeps = not near.shares_points and not hypotheses.are_same(near, optimum) and hypotheses.competes(optimum, near)
        return Choice(chosen := optimum if keeps else near, failure(found, chosen))
    best = _likeliest(hypotheses)
    cause = failure(found, best)
    if optimum and _prefers_guess(found, optimum, has_failed=cause is not None):
        return Choice(optimum, None, is_guess=True)
    return Choice(optimum if optimum and cause and found.is_trusted else best, cause)


def assess(found: Found, choice: Choice, scale: float) -> Assessment:
    """`scale` is the factor that `fit_scale` finds at the chosen pose."""
    hypotheses, problem, chosen = found.hypotheses, found.hypotheses.problem, choice.hypothesis
    answers, competitors = hypotheses.answers(chosen), hypotheses.competitors(chosen)
    chances = _chances(found, answers)
    symmetric = [row for row, other in enumerate(answers) if not row or hypotheses.is_symmetric(other, chosen)]
    if not needs_close_look(hypotheses, chosen) or not problem.settings.runs("close_look"):
        confidence = float(chances[0] if chosen.shares_points else chances[symmetric].mean())
    else:
        confidence = look_closely(hypotheses, chosen, scale, [logit for _, logit in found.elsewhere]).chance_right()
    if choice.failure:
        return Assessment(problem.to_input(chosen.pose), choice.failure, chosen.conflict_ratio, confidence)

    is_likely = chances[len(answers) :] >= problem.settings.alternative_odds * chances[0]
    elsewhere = [problem.to_working(found.elsewhere[row][0]) for row in np.flatnonzero(is_likely)]
    assessment = weigh(
        problem,
        chosen.pose,
        confidence,
        competitors=[each.pose for each in competitors] + elsewhere,
        is_tied=len(symmetric) > 1,
        free_steps=free_steps(hypotheses, chosen) if competitors or not chosen.shares_points else np.empty((0, 6)),
        resolution=hypotheses.verifier.resolution,
    )
    if assessment.cause is not Doubt.WEAK_EVIDENCE:
        return assessment
    runner_up = tuple(problem.to_input(each.pose) for each in answers[1:2])
    return replace(assessment, cause=Doubt.WEAK_GUESS if choice.is_guess else assessment.cause, alternatives=runner_up)


def needs_close_look(hypotheses: HypothesisSet, chosen: Hypothesis) -> bool:
    """Shared points settle the confidence; and the poses of a symmetry share it, since any preference is noise."""
    others = hypotheses.answers(chosen)[1:]
    return not chosen.shares_points and not any(hypotheses.is_symmetric(other, chosen) for other in others)


def free_steps(hypotheses: HypothesisSet, chosen: Hypothesis) -> Array:
    """The motions that the overlap does not resist: along a plane or a corridor, and about a pipe's axis."""
    eigenvalues, steps = hypotheses.problem.motions.eigenmotions(chosen.information)
    return steps[eigenvalues < hypotheses.settings.free_information]


def failure(found: Found, chosen: Hypothesis) -> Failure | None:
    hypotheses, settings = found.hypotheses, found.hypotheses.settings
    if not max(chosen.overlaps) and not chosen.shares_points:
        return Failure.NO_CONTACT
    if _chances(found, hypotheses.answers(chosen)).sum() < settings.failed_confidence:
        return Failure.CONFLICT if chosen.conflict_ratio > settings.max_conflict else Failure.UNRELATED
    return Failure.BEATEN if hypotheses.is_beaten(chosen) else None


def _chances(found: Found, answers: list[Hypothesis]) -> Array:
    """Of the answers, and then of the poses elsewhere."""
    return probabilities(np.append(found.hypotheses.log_odds(answers), [logit for _, logit in found.elsewhere]))


def _likeliest(hypotheses: HypothesisSet) -> Hypothesis:
    """The best hypothesis; or, where the clouds are two samples of one whole shape, its likeliest competitor."""
    best, settings = hypotheses.best(), hypotheses.settings
    if best.shared_z >= settings.refine_shared_z or not best.overlaps_fully or not settings.runs("likeliest"):
        return best
    return max([best, *hypotheses.competitors(best)], key=lambda each: each.likelihood)


def _prefers_guess(found: Found, guess: Hypothesis, has_failed: bool) -> bool:
    hypotheses, settings, best = found.hypotheses, found.hypotheses.settings, found.hypotheses.best()
    if guess.conflict_ratio > settings.max_conflict or (best.shares_points and not guess.shares_points):
        return False
    if has_failed:
        return found.is_trusted
    if hypotheses.colour_prefers(best, guess):
        return False
    if hypotheses.are_same(guess, best):
        # The best may have slid away from the guess, along a direction that the surfaces do not constrain.
        return hypotheses.confidence() < settings.sure_confidence or bool(hypotheses.competitors(best))
    # Where the pose is free to slide, a larger overlap wins, but that is no reason to leave a guess that fits.
    fits_as_well = guess.conflict_ratio <= best.conflict_ratio + settings.conflict_margin
    behind, ahead = hypotheses.log_odds([guess, best])
    return bool(ahead - behind <= settings.guess_prior) or (found.is_trusted and fits_as_well)
