"""Hypotheses, which are poses that have been optimised locally and verified, and their ranking."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose, Poses
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.settings import IcpSchedule

# The log odds of a pose that only just passes the shared-point test, and their growth with the statistic's logarithm:
# a pose with 0.7 of the best statistic is a twentieth as likely.
_SHARED_LOGIT, _SHARED_SLOPE = 10.0, 8.4


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A verified working pose. A verifier leaves what it does not measure at zero.

    Attributes:
        logit: The log odds that the pose is right rather than that no known pose is.
        overlaps: The fraction of the moving scan, and of the fixed scan, that lies on the other.
        overlaps_fully: Whether each scan covers the other.
        shared_z, shares_points: The `SharedPointTest` statistic, and whether it shows the same points to coincide.
        colour_logit: The part of `logit` that comes from the scans' colours.
        conflict_ratio, likelihood, information, features: See `learned.evidence` and `learned.network`.
    """

    pose: Pose
    logit: float
    overlaps: tuple[float, ...] = (0.0, 0.0)
    overlaps_fully: bool = False
    shared_z: float = 0.0
    shares_points: bool = False
    conflict_ratio: float = 0.0
    likelihood: float = 0.0
    colour_logit: float = 0.0
    information: NDArray[np.float64] = field(default_factory=lambda: np.zeros((6, 6)))
    features: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))


class Verifier(Protocol):
    """Scores working poses. It counts rough poses as one within `basin`, and optimised ones within `resolution`."""

    problem: Problem
    basin: float
    resolution: float

    def screen(self, poses: Poses, count: int) -> Poses:
        """The likeliest `count` of many rough poses, best first, after a cheap local optimisation."""

    def verify(self, poses: Poses, icp: IcpSchedule | None = None) -> list[Hypothesis]:
        """The poses as hypotheses, as they are or after ICP."""


class HypothesisSet:
    """Verifies the poses that are added to it, and weighs them against each other."""

    def __init__(self, verifier: Verifier) -> None:
        self.verifier, self.problem, self.settings = verifier, verifier.problem, verifier.problem.settings
        self.members: list[Hypothesis] = []

    def add(self, poses: Poses, icp: IcpSchedule | None = None) -> list[Hypothesis]:
        added = self.verifier.verify(poses, icp) if len(poses) else []
        self.members += added
        return added

    def shortlist(self, poses: Poses, screened: int, kept: int) -> Poses:
        """Of many rough poses, `screened` get a cheap ICP. Returns the best `kept` that lead to no known hypothesis."""
        if not len(poses):
            return poses
        poses = self.problem.allowed(poses)
        poses = poses[self.problem.metric.distinct(poses, self.verifier.basin / 2)]
        return self.unknown(self.verifier.screen(poses, screened), self.verifier.basin)[:kept]

    def unknown(self, poses: Poses, min_distance: float) -> Poses:
        """Those that are far from every member, and from each other."""
        merged = np.reshape([*(member.pose for member in self.members), *poses], (-1, 4, 4))
        return merged[[row for row in self.problem.metric.distinct(merged, min_distance) if row >= len(self.members)]]

    def log_odds(self, hypotheses: list[Hypothesis]) -> NDArray[np.float64]:
        """The verifier's, unless some pose shows that the clouds share points: then only that statistic counts."""
        if any(member.shares_points for member in self.members):
            z_scores = np.array([each.shared_z if each.shares_points else 1.0 for each in hypotheses])
            return _SHARED_LOGIT + _SHARED_SLOPE * np.log(z_scores / self.settings.shared_z)
        # The poses of a nearly symmetric, sparse shape differ in little but their likelihood.
        most = max((member.likelihood for member in self.members if member.overlaps_fully), default=0.0)
        weight = self.settings.likelihood_weight * self.problem.is_full_resolution
        return np.array([each.logit + weight * each.overlaps_fully * (each.likelihood - most) for each in hypotheses])

    def best(self) -> Hypothesis:
        return self.members[self.log_odds(self.members).argmax()]

    def answers(self, chosen: Hypothesis | None = None) -> list[Hypothesis]:
        """One hypothesis for each different answer: the chosen one, if any, and then the others, best first."""
        ranked = [self.members[row] for row in np.argsort(-self.log_odds(self.members), stable=True)]
        ranked = [chosen, *ranked] if chosen else ranked
        rows = self.problem.metric.distinct(np.array([each.pose for each in ranked]), self.verifier.resolution)
        return [ranked[row] for row in rows]

    def confidence(self) -> float:
        """The chance that the best hypothesis is right."""
        return float(probabilities(self.log_odds(self.answers()))[0])

    def competitors(self, chosen: Hypothesis) -> list[Hypothesis]:
        """The different answers that fit about as well as the chosen one, or better; best first."""
        return [other for other in self.answers(chosen)[1:] if self.competes(other, chosen)]

    def competes(self, other: Hypothesis, chosen: Hypothesis) -> bool:
        """A symmetric shape stays ambiguous, even where its points single out one pose."""
        behind, ahead = self.log_odds([other, chosen])
        return bool(behind - ahead >= np.log(self.settings.alternative_odds)) or self.is_symmetric(other, chosen)

    def is_symmetric(self, other: Hypothesis, chosen: Hypothesis) -> bool:
        """Whether both poses lay one whole shape on the other, and the first does so about as well."""
        # Matching shared points avoids the conflict that comes from sampling one surface twice.
        margin = self.settings.conflict_margin * (2 if chosen.shares_points else 1)
        fits = other.overlaps_fully and chosen.overlaps_fully and other.conflict_ratio <= chosen.conflict_ratio + margin
        return fits and not self.colour_prefers(chosen, other)

    def colour_prefers(self, first: Hypothesis, second: Hypothesis) -> bool:
        return bool(second.colour_logit - first.colour_logit < np.log(self.settings.alternative_odds))

    def are_same(self, first: Hypothesis, second: Hypothesis) -> bool:
        return self.problem.distance(first.pose, second.pose) <= self.verifier.resolution

    def is_beaten(self, hypothesis: Hypothesis) -> bool:
        """Whether a different answer fits clearly better."""
        return not self.are_same(best := self.best(), hypothesis) and not self.competes(hypothesis, best)


def probabilities(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The chance that each of a pair's distinct poses is the right one. What is left is the chance that none is."""
    return np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
