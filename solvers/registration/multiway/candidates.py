"""The poses between two components on which their pairs' proposals agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from alignlab.core.poses import Pose, invert_pose
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.proposals import Proposal


@dataclass(frozen=True, eq=False)
class Candidate:
    """A pose of one component onto another, and the proposals that agree with it, best first and one for each pair."""

    pose: Pose
    proposals: list[Proposal]

    @cached_property
    def logit(self) -> float:
        return pooled_logit([proposal.logit for proposal in self.proposals])


def pooled_logit(logits: ArrayLike) -> float:
    """The log odds that not all of several proposals are wrong.

    Overlapping scans share their errors, so each counts for half of the one before.
    """
    surprises = np.sort(np.logaddexp(0, logits))[::-1]
    surprise = surprises @ 0.5 ** np.arange(len(surprises))
    return float(surprise + np.log(-np.expm1(-surprise)))


def candidates(fixed: Component, moving: Component, proposals: Sequence[Proposal]) -> list[Candidate]:
    """Each proposal belongs to one candidate. The best comes first."""
    proposals = sorted(proposals, key=lambda proposal: -proposal.logit)
    poses, columns = map(np.array, zip(*(_implied(fixed, moving, each) for each in proposals), strict=True))
    found, is_open = [], np.ones(len(proposals), dtype=np.bool)
    while is_open.any():
        pose = poses[is_open.argmax()]
        agrees = is_open & (np.linalg.norm((poses - pose) @ columns, axis=(1, 2)) <= fixed.settings.agreement)
        is_open &= ~agrees
        by_pair: dict[tuple[int, int], Proposal] = {}
        for row in np.flatnonzero(agrees):
            by_pair.setdefault((proposals[row].source, proposals[row].target), proposals[row])
        found.append(Candidate(pose, list(by_pair.values())))
    return sorted(found, key=lambda candidate: -candidate.logit)


def _implied(fixed: Component, moving: Component, proposal: Proposal) -> tuple[Pose, Pose]:
    """The pose between the components, and the `PoseMetric` columns of the pair's smaller scan in the moving frame."""
    small, large, pose = proposal.smaller_first(fixed.scans)
    if small in moving.poses:
        in_fixed, in_moving = fixed.poses[large] @ pose, moving.poses[small]
    else:
        in_fixed, in_moving = fixed.poses[small], moving.poses[large] @ pose
    return in_fixed @ invert_pose(in_moving), in_moving @ fixed.scans[small].metric.columns
