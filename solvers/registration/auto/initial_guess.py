"""The initial guess, so that a pair that is already nearly aligned stays so."""

from dataclasses import dataclass, replace

from alignlab.core.poses import Pose
from alignlab.core.registration import Verdict
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.settings import SETTINGS


@dataclass(frozen=True)
class Guess:
    """The local optimum beside an initial guess. It is trusted if the user gave the guess, or ICP hardly moved it."""

    hypothesis: Hypothesis
    is_trusted: bool


def add_guess(hypotheses: HypothesisSet, pose: Pose, *, from_user: bool) -> Guess | None:
    """Run ICP from a working pose. If that was nearly right, add the result to the set and return it."""
    pair, poses = hypotheses.pair, pose[None]
    for scale in SETTINGS.guess_icp.kernel_scales:
        poses = pair.icp(poses, replace(SETTINGS.guess_icp, kernel_scales=(scale,)), freeze_degenerate=True)
        if (motion := pair.distance(poses[0], pose)) > SETTINGS.max_guess_motion:
            return None
    (hypothesis,) = hypotheses.add(poses)
    if max(hypothesis.fit.overlaps) < SETTINGS.min_guess_overlap:
        return None
    return Guess(hypothesis, is_trusted=from_user or motion <= SETTINGS.trusted_guess_motion)


def prefers_guess(hypotheses: HypothesisSet, guess: Guess, verdict: Verdict) -> bool:
    """Whether to answer with the guess instead of the best hypothesis, whose verdict is given.

    That the clouds fit where they started is evidence too, so the guess may score lower and still be preferred.
    """
    best, guessed = hypotheses.best(), guess.hypothesis
    if guessed.fit.conflict_ratio > SETTINGS.max_conflict or (best.shares_points and not guessed.shares_points):
        return False
    if verdict == "failed":
        return guess.is_trusted
    if hypotheses.are_same(guessed, best):
        # The best may have slid away from the guess, along a direction that the surfaces do not constrain.
        return verdict != "sure"
    is_plausible = verdict != "sure" or guessed.conflicts_no_more_than(best)
    return is_plausible and hypotheses.score(guessed) >= SETTINGS.min_guess_score * hypotheses.score(best)
