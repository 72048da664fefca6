"""The verdict: from a hypothesis set to `sure`, `ambiguous` or `failed`, with the reason."""

from dataclasses import dataclass, replace

import numpy as np

from alignlab.core.poses import Pose, apply_pose
from alignlab.core.registration import Registration, Verdict
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud
from alignlab.solvers.registration.auto.propose import variances_agree
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.verify import log_likelihood


@dataclass(frozen=True)
class Decision:
    """The hypothesis to answer with, and how far to trust it; see `Registration`."""

    chosen: Hypothesis
    verdict: Verdict
    reason: str = ""
    alternatives: tuple[Hypothesis, ...] = ()


def decide(hypotheses: HypothesisSet, chosen: Hypothesis) -> Decision:
    """The verdict on one hypothesis, from its own fit and from its lead over the others."""
    if reason := misfit_reason(hypotheses, chosen):
        return Decision(chosen, "failed", reason)
    if competitors := hypotheses.competitors(chosen):
        if not (chosen.shares_points or _fits_well(chosen)):
            return Decision(chosen, "failed", "no pose stands out, and none fits well; the clouds may not overlap")
        return ambiguous_among(chosen, competitors)
    score, others = hypotheses.score(chosen), hypotheses.distinct_from(chosen)
    runner_up = max(map(hypotheses.score, others), default=0) / score if score > 0 else np.inf
    stands_out = score >= SETTINGS.sure_score or runner_up <= SETTINGS.sure_runner_up
    if chosen.shares_points or not others or (stands_out and max(chosen.fit.overlaps) >= SETTINGS.sure_overlap):
        return Decision(chosen, "sure")
    if runner_up <= SETTINGS.ambiguous_runner_up:
        return Decision(chosen, "ambiguous", "this pose fits best, but on too little overlap to be sure", (others[0],))
    reason = "the best pose has little overlap and hardly stands out; the clouds may not overlap"
    return Decision(chosen, "failed", reason)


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


def ambiguous_among(chosen: Hypothesis, competitors: list[Hypothesis]) -> Decision:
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
