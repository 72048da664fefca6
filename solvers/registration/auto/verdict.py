"""The verdict: from a hypothesis set to `sure`, `ambiguous` or `failed`, with the reason."""

from dataclasses import dataclass, replace

import numpy as np

from alignlab.core.poses import Pose, apply_pose
from alignlab.core.registration import Registration, Verdict
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.initial_guess import Guess, prefers_guess
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud
from alignlab.solvers.registration.auto.propose import variances_agree
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.units import size_hint
from alignlab.solvers.registration.auto.verify import log_likelihood


@dataclass(frozen=True)
class Decision:
    """The hypothesis to answer with, and how far to trust it; see `Registration`."""

    chosen: Hypothesis
    verdict: Verdict
    reason: str = ""
    alternatives: tuple[Hypothesis, ...] = ()


def decide(
    hypotheses: HypothesisSet, candidate: Hypothesis, *, guess: Guess | None = None, distance: float = 0.0
) -> Decision:
    """The verdict on a hypothesis, for `auto` and for every other method.

    Args:
        candidate: The best hypothesis, or the local optimum of another method's pose.
        guess: The initial guess, which is chosen instead of the candidate where `prefers_guess` says so.
        distance: How far the pose that the user will get is from the candidate, in radii.
    """
    reason = _rejection_reason(hypotheses, candidate, distance)
    decision = Decision(candidate, "failed", reason) if reason else _weigh_lead(hypotheses, candidate)
    if guess is None:
        return decision
    if prefers_guess(hypotheses, guess, decision.verdict):
        if decision.verdict != "failed" and (competitors := hypotheses.competitors(guess.hypothesis)):
            return _ambiguous_among(guess.hypothesis, competitors)
        reason = "the clouds fit about where they started, but on too little overlap to be sure"
        return Decision(guess.hypothesis, "ambiguous", reason, tuple(hypotheses.distinct_from(guess.hypothesis)[:1]))
    return replace(decision, chosen=guess.hypothesis) if decision.verdict == "failed" and guess.is_trusted else decision


def misfit_reason(hypotheses: HypothesisSet, hypothesis: Hypothesis) -> str:
    """Why a hypothesis does not fit, however the others do; empty if it fits."""
    if hypothesis.shares_points:
        return ""
    if not max(hypothesis.fit.overlaps):
        return "the clouds do not touch"
    if (conflict := hypothesis.fit.conflict_ratio) > SETTINGS.max_conflict:
        return f"the surfaces do not fit: where they meet, {conflict:.0%} of the points lie off the other cloud"
    if hypotheses.score(hypothesis) < SETTINGS.min_score and not _fits_well(hypothesis):
        return "the clouds share too little distinctive surface"
    return ""


def most_likely_first(pair: Pair, decision: Decision) -> Decision:
    """Among tied poses choose the one of highest likelihood, where the clouds are two samples of one whole shape."""
    chosen = decision.chosen
    tied = [chosen, *decision.alternatives]
    candidates = [hypothesis for hypothesis in tied if hypothesis.overlaps_fully][: SETTINGS.likelihood_hypotheses]
    if len(candidates) < 2 or not chosen.overlaps_fully or chosen.shares_points or variances_agree(pair):
        return decision
    likeliest = max(candidates, key=lambda hypothesis: log_likelihood(pair, hypothesis.pose))
    return replace(decision, chosen=likeliest, alternatives=tuple(each for each in tied if each is not likeliest))


def with_size_hint(decision: Decision, source: PreparedCloud, target: PreparedCloud) -> Decision:
    """Add to a failure's reason that the clouds differ in size, if they do."""
    if decision.verdict != "failed":
        return decision
    return replace(decision, reason=decision.reason + size_hint(source, target))


def make_result(
    source: PreparedCloud, target: PreparedCloud, pair: Pair, pose: Pose, decision: Decision
) -> Registration:
    """The user's result for an input pose. Its overlap is measured on the whole clouds, even if `pair` is a crop."""
    max_distance = pair.spacing * pair.unit
    distances = target.tree.query(apply_pose(pose, source.subsample), distance_upper_bound=max_distance)[0]
    near = distances[np.isfinite(distances)]
    residual = float(np.sqrt(np.square(near).mean())) if near.size else 0.0
    alternatives = tuple(pair.to_input(alternative.pose) for alternative in decision.alternatives)
    return Registration(pose, decision.verdict, near.size / distances.size, residual, alternatives, decision.reason)


def _rejection_reason(hypotheses: HypothesisSet, candidate: Hypothesis, distance: float) -> str:
    """Why a pose at `distance` from the candidate has failed; empty if it has not."""
    if reason := misfit_reason(hypotheses, candidate):
        return reason
    if distance > SETTINGS.max_optimum_distance:
        return "a pose nearby fits clearly better; refining may reach it"
    best = hypotheses.best()
    if not hypotheses.are_same(best, candidate) and not hypotheses.competes(candidate, best):
        return "a quite different pose fits clearly better; method auto looks for it"
    return ""


def _weigh_lead(hypotheses: HypothesisSet, chosen: Hypothesis) -> Decision:
    """The verdict on a hypothesis that fits, from its lead over the others."""
    if competitors := hypotheses.competitors(chosen):
        if not (chosen.shares_points or _fits_well(chosen)):
            return Decision(chosen, "failed", "no pose stands out, and none fits well; the clouds may not overlap")
        return _ambiguous_among(chosen, competitors)
    score, others = hypotheses.score(chosen), hypotheses.distinct_from(chosen)
    runner_up = max(map(hypotheses.score, others), default=0) / score if score > 0 else np.inf
    stands_out = score >= SETTINGS.sure_score or runner_up <= SETTINGS.sure_runner_up
    if chosen.shares_points or not others or (stands_out and max(chosen.fit.overlaps) >= SETTINGS.sure_overlap):
        return Decision(chosen, "sure")
    if runner_up <= SETTINGS.ambiguous_runner_up:
        return Decision(chosen, "ambiguous", "this pose fits best, but on too little overlap to be sure", (others[0],))
    reason = "the best pose has little overlap and hardly stands out; the clouds may not overlap"
    return Decision(chosen, "failed", reason)


def _ambiguous_among(chosen: Hypothesis, competitors: list[Hypothesis]) -> Decision:
    listed = tuple(competitors[: SETTINGS.max_alternatives])
    count = "another pose fits" if len(listed) == 1 else f"{len(listed)} other poses fit"
    return Decision(chosen, "ambiguous", f"{count} about as well: the overlap is symmetric, or free to slide", listed)


def _fits_well(hypothesis: Hypothesis) -> bool:
    moving, fixed = hypothesis.fit.overlaps
    return any(
        hypothesis.fit.conflict_ratio <= good.max_conflict
        and moving >= good.min_moving_overlap
        and fixed >= good.min_fixed_overlap
        for good in SETTINGS.good_fits
    )
