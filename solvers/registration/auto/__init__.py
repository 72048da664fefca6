"""Method `auto`: global registration without parameters, by hypothesise and verify.

    preprocess   preprocess.py
    propose      initial_guess.py, then search.py, which draws on propose.py and ppf.py
    verify       hypotheses.py, which scores each pose by verify.py and shared_points.py
    verdict      verdict.py; diagnose.py and units.py explain a failure
    refine       refine.py, then refine_raw.py

given_pose.py takes another method's pose through the last three stages. The constants are in settings.py.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alignlab.core.poses import Points, Pose
from alignlab.core.registration import PoseEstimator, Registration
from alignlab.solvers.registration.auto.diagnose import diagnose_mismatch, diagnose_size_gap
from alignlab.solvers.registration.auto.given_pose import verify_in_place, verify_prepared
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.initial_guess import Guess, add_guess
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud, size_ratio, sizes_differ_widely
from alignlab.solvers.registration.auto.refine import refine_on_working_points, refine_pose
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.verdict import Decision, decide, make_result, most_likely_first, with_size_hint
from alignlab.solvers.registration.geometry.checks import checked_cloud

log = logging.getLogger(__name__)


class AutoRegistrar:
    """Finds the rigid pose between two clouds from any start and in any unit, and says whether it can be trusted.

    Poses are proposed from principal axes and by point-pair-feature voting (Drost et al. 2010), and optimised by
    robust point-to-plane ICP. The answer maximises the verification score: the area on which the surfaces agree,
    weighted by how distinctive it is, less the area on which they conflict.

    Args:
        proposers: Further methods, such as a network, whose poses are verified with the rest.
    """

    def __init__(self, proposers: Sequence[PoseEstimator] = ()) -> None:
        self.proposers = tuple(proposers)

    @staticmethod
    def prepare(
        cloud: Points | PreparedCloud, *, viewpoint: Points | None = None, seed: int = 0, name: str = "the cloud"
    ) -> PreparedCloud:
        """The work that depends on one cloud alone, for a cloud that takes part in many pairs.

        With the same seed, `register` gives the same result for the prepared cloud as for its points.

        Args:
            viewpoint: Where the scanner stood, shape (3,). By default it is estimated.
            name: What to call the cloud if it is refused.
        """
        if isinstance(cloud, PreparedCloud):
            return cloud
        return PreparedCloud(checked_cloud(cloud, name), np.random.default_rng(seed))

    def register(
        self,
        source: Points | PreparedCloud,
        target: Points | PreparedCloud,
        *,
        refine: bool = True,
        init: Pose | None = None,
        seed: int = 0,
    ) -> Registration:
        """The pose (4, 4) that puts `source` (n, 3) onto `target` (m, 3), with its verdict and any alternatives.

        Args:
            refine: Whether to end with fine registration. A pose that has `failed` is never refined.
            init: An initial guess, the identity by default. If it fits, it is kept unless another pose is better.
            seed: Fixes every random choice.
        """
        # Preprocess
        log.info("downsampling the clouds")
        rng = np.random.default_rng(seed)
        clouds = self.prepare(source, seed=seed, name="the source"), self.prepare(target, seed=seed, name="the target")
        start = np.eye(4) if init is None else np.array(init, dtype=np.float64)
        if sizes_differ_widely(*clouds) and (result := verify_in_place(*clouds, start, refine, rng)):
            return result
        if size_ratio(*clouds) > SETTINGS.max_size_ratio:
            return Registration(start, "failed", 0.0, 0.0, reason=diagnose_size_gap(*clouds, rng))
        pair = Pair(*clouds, rng)

        # Propose and verify
        hypotheses = HypothesisSet(pair)
        guess = add_guess(hypotheses, pair.to_working(start), from_user=init is not None)
        estimates = [proposer.estimate(clouds[0].raw, clouds[1].raw, seed=seed) for proposer in self.proposers]
        if poses := [pair.to_working(pose) for pose in estimates if np.isfinite(pose).all()]:
            hypotheses.add_coarse(np.array(poses), keep=len(poses))
        search_poses(hypotheses)

        # Verdict
        best = hypotheses.best()
        if reason := diagnose_mismatch(hypotheses, rng):
            decision = Decision(best, "failed", reason)
        else:
            decision = with_size_hint(decide(hypotheses, best, guess=guess), *clouds)
        if not (guess and decision.chosen is guess.hypothesis):
            decision = most_likely_first(pair, decision)

        # Refine
        if refine and decision.verdict != "failed":
            return _refined_result(pair, decision, guess, rng)
        return make_result(*clouds, pair, pair.to_input(decision.chosen.pose), decision)


def _refined_result(pair: Pair, decision: Decision, guess: Guess | None, rng: np.random.Generator) -> Registration:
    log.info("refining the pose")
    source, target, chosen = pair.source, pair.target, decision.chosen
    if sizes_differ_widely(source, target):
        # The search saw the large cloud only coarsely, so verification on a crop of it may still reject the pose.
        cropped = verify_prepared(source, target, pair.to_input(chosen.pose), True, rng)
        if cropped.verdict != "sure":
            return cropped
        alternatives = tuple(pair.to_input(alternative.pose) for alternative in decision.alternatives)
        return replace(cropped, verdict=decision.verdict, reason=decision.reason, alternatives=alternatives)
    if guess and chosen is guess.hypothesis and decision.verdict == "ambiguous" and not chosen.shares_points:
        # Along the directions that the surfaces leave free, the guess is the only information.
        pose = pair.to_input(refine_on_working_points(pair, chosen.pose, freeze_degenerate=True))
    else:
        pose = refine_pose(pair, chosen)
    return make_result(source, target, pair, pose, decision)
