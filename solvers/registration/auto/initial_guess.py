"""The initial guess, so that a pair that is already nearly aligned stays so."""

from dataclasses import dataclass, replace

from alignlab.core.poses import Pose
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
    if hypothesis.overlaps.max() < SETTINGS.min_guess_overlap:
        return None
    return Guess(hypothesis, is_trusted=from_user or motion <= SETTINGS.trusted_guess_motion)


def prefers_guess(hypotheses: HypothesisSet, guess: Guess, has_failed: bool) -> bool:
    """Whether to answer with the guess instead of the best hypothesis."""
    best, guessed = hypotheses.best(), guess.hypothesis
    if guessed.conflict_ratio > SETTINGS.max_guess_conflict or (best.shares_points and not guessed.shares_points):
        return False
    if has_failed:
        return guess.is_trusted
    behind, ahead = hypotheses.log_odds([guessed, best])
    if hypotheses.are_same(guessed, best):
        # The best may have slid away from the guess, along a direction that the surfaces do not constrain.
        return hypotheses.confidence() < SETTINGS.sure_confidence or bool(hypotheses.competitors(best))
    # Where the pose is free to slide, a larger overlap wins, but that is no reason to leave a guess that fits.
    fits_as_well = guessed.conflict_ratio <= best.conflict_ratio + SETTINGS.conflict_margin
    return bool(ahead - behind <= SETTINGS.guess_prior) or (guess.is_trusted and fits_as_well)
