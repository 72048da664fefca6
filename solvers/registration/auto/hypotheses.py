"""The hypothesis set: the poses tried so far for one pair, each optimised locally and verified, and their ranking."""

from dataclasses import dataclass

import numpy as np

from alignlab.core.poses import Pose, Poses
from alignlab.solvers.registration.auto.preprocess import Pair
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.shared_points import SharedPointTest
from alignlab.solvers.registration.auto.verify import Fit, Verifier


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A verified working pose. `shared_z` is its `SharedPointTest` statistic, or zero for downsampled clouds."""

    fit: Fit
    shared_z: float

    @property
    def pose(self) -> Pose:
        return self.fit.pose

    @property
    def overlaps_fully(self) -> bool:
        """Whether each cloud covers the other."""
        return min(self.fit.overlaps) >= SETTINGS.full_overlap

    @property
    def shares_points(self) -> bool:
        """Whether the clouds hold the same points, and this pose makes them coincide."""
        return self.shared_z >= SETTINGS.shared_z and self.fit.conflict_ratio <= SETTINGS.max_shared_conflict

    def conflicts_no_more_than(self, other: "Hypothesis", margin: float = SETTINGS.conflict_margin) -> bool:
        return self.fit.conflict_ratio <= other.fit.conflict_ratio + margin


class HypothesisSet:
    """Verifies the poses that are added to it. A second set for the same pair can reuse the first one's `verifier`."""

    def __init__(self, pair: Pair, verifier: Verifier | None = None) -> None:
        self.pair, self.verifier = pair, verifier or Verifier(pair)
        self.has_full_overlap = False
        self._members: list[Hypothesis] = []
        self._scores: dict[Hypothesis, float] = {}
        self._shared_point_test = SharedPointTest(pair.moving, pair.fixed) if pair.is_full_resolution else None

    def add(self, poses: Poses) -> list[Hypothesis]:
        """Verify poses as they are."""
        z_scores = self._shared_point_test.z_scores(poses) if self._shared_point_test else np.zeros(len(poses))
        added = [Hypothesis(*fields) for fields in zip(self.verifier.fits(poses), z_scores.tolist(), strict=True)]
        self._members += added
        if not self.has_full_overlap and any(hypothesis.overlaps_fully for hypothesis in added):
            # Every score depends on this; see `Verifier.point_scores`.
            self.has_full_overlap = True
            self._scores.clear()
        return added

    def optimise_and_add(self, poses: Poses) -> None:
        self.add(self.pair.icp(poses, SETTINGS.fine_icp))

    def add_coarse(self, poses: Poses, keep: int) -> None:
        """Screen many rough poses by cheap ICP and a cheap score; optimise and add the best `keep` that are new."""
        metric = self.pair.metric
        poses = self.pair.icp(poses[metric.distinct(poses, SETTINGS.same_pose / 2)], SETTINGS.coarse_icp)
        if len(poses) > keep:
            poses = poses[np.argsort(-self.verifier.screening_scores(poses), kind="stable")]
        known = len(self._members)
        poses = np.array([*(member.pose for member in self._members), *poses])
        if new := [index for index in metric.distinct(poses, SETTINGS.same_pose)[: known + keep] if index >= known]:
            self.optimise_and_add(poses[new])

    def score(self, hypothesis: Hypothesis) -> float:
        if hypothesis not in self._scores:
            self._scores[hypothesis] = float(self.verifier.point_scores(hypothesis.fit, self.has_full_overlap).sum())
        return self._scores[hypothesis]

    def best(self) -> Hypothesis:
        """By the shared-point statistic where the clouds share points, and otherwise by score."""
        if sharing := [member for member in self._members if member.shares_points]:
            return max(sharing, key=lambda member: member.shared_z)
        top = max(self._members, key=self.score)
        suggested = [member for member in self._members if _suggests_shared_points(member, top)]
        return max(suggested, key=lambda member: member.shared_z, default=top)

    def are_same(self, first: Hypothesis, second: Hypothesis) -> bool:
        return self.pair.distance(first.pose, second.pose) <= SETTINGS.same_pose

    def distinct_from(self, chosen: Hypothesis) -> list[Hypothesis]:
        """The hypotheses that are different answers from the chosen one and from each other, best first."""
        ranked = [chosen, *sorted(self._members, key=self.score, reverse=True)]
        indices = self.pair.metric.distinct(np.array([each.pose for each in ranked]), SETTINGS.same_pose)
        return [ranked[index] for index in indices[1:]]

    def competitors(self, chosen: Hypothesis) -> list[Hypothesis]:
        """The different answers that fit about as well as the chosen one, best first."""
        return [other for other in self.distinct_from(chosen) if self.competes(other, chosen)]

    def competes(self, other: Hypothesis, chosen: Hypothesis) -> bool:
        """Whether `other` fits about as well as `chosen`, or better."""
        if chosen.shares_points:
            # A symmetric shape stays ambiguous, although its points single out one pose.
            is_symmetry = (
                chosen.overlaps_fully
                and other.overlaps_fully
                and other.conflicts_no_more_than(chosen, SETTINGS.shared_conflict_margin)
            )
            return is_symmetry or other.shared_z >= SETTINGS.competing_shared_fraction * chosen.shared_z
        if other.shares_points or _suggests_shared_points(other, chosen):
            return True
        ahead, behind = (self.verifier.point_scores(each.fit, self.has_full_overlap) for each in (chosen, other))
        # A paired test over the sample points: the lead may be within sampling error.
        if (ahead - behind).sum() <= SETTINGS.competing_z * np.linalg.norm(ahead - behind):
            return True
        if other.conflicts_no_more_than(chosen):
            # Its lower score then comes from a smaller overlap alone, which is weak evidence against a pose.
            fraction = SETTINGS.competing_low_conflict_fraction
        elif self.has_full_overlap:
            fraction = SETTINGS.competing_full_fraction
        else:
            fraction = SETTINGS.competing_partial_fraction
        return bool(behind.sum() >= fraction * ahead.sum())


def _suggests_shared_points(hypothesis: Hypothesis, top: Hypothesis) -> bool:
    """Whether a partial overlap shows enough sign of shared points to be preferred to the top score."""
    return (
        hypothesis.shared_z >= max(SETTINGS.suggestive_z, top.shared_z + SETTINGS.suggestive_z_lead)
        and not hypothesis.overlaps_fully
        and hypothesis.conflicts_no_more_than(top, SETTINGS.shared_conflict_margin)
    )
