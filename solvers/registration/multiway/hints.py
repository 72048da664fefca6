"""What the user's input says beyond the points: starting poses, and the order of the files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from alignlab.core.poses import Points, Pose, apply_pose
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.edges import EdgeFitter
from alignlab.solvers.registration.multiway.proposals import PairSearcher, Proposal
from alignlab.solvers.registration.multiway.selection import PairSelector


class StartingPoses:
    """They speak for the pairs that overlap there, and against those that lie apart."""

    def __init__(self, fitter: EdgeFitter, poses: dict[int, Pose]) -> None:
        self._given, self._hull = (
            Component(fitter, poses),
            cache(lambda n: _hull(fitter.scans[n].coarse.surfels.points)),
        )
        self._lie_apart = cache(self._test_apart)

    def proposals(self, selector: PairSelector) -> list[Proposal]:
        """For the pairs that fit about where they start. All that overlap there are searched before others."""
        given, settings = self._given, self._given.settings
        if len(given.poses) < 2:
            return []
        pairs = given.sparse((pair for pair in given.overlapping_pairs() if not self._lie_apart(*pair)), per_scan=2)
        selector.hint(pairs)
        starts = (Proposal(*pair, given.relative_pose(*pair)) for pair in pairs)
        edges = (given.fitter.fit_by(start, settings.guess_icp) for start in starts)
        return [_favoured(edge, settings.guess_prior) for edge in edges if edge]

    def sifted(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Without the weak proposals for scans that start apart, unless most strong ones show the starts to be wrong.

        Tiles of one map share no surface, but ICP readily slides one into its neighbour.
        """
        settings, poses = self._given.settings, self._given.poses
        placed = [each for each in proposals if each.source in poses and each.target in poses]
        agree = [self._given.agrees_with(each) for each in placed if each.logit >= settings.strong_logit]
        if agree and np.mean(agree) <= 0.5:
            return list(proposals)
        weak = (each for each in placed if each.logit < settings.strong_logit)
        refused = {each for each in weak if self._lie_apart(each.source, each.target)}
        return [each for each in proposals if each not in refused]

    def _test_apart(self, first: int, second: int) -> bool:
        """Whether hardly any of either scan lies in the other's convex hull."""
        for inner, outer in ((first, second), (second, first)):
            points = apply_pose(self._given.relative_pose(inner, outer), self._given.scans[inner].keypoints)
            is_inside = (points @ self._hull(outer)[:, :3].T + self._hull(outer)[:, 3]).max(axis=1, initial=0) <= 0
            if is_inside.mean() >= self._given.settings.min_overlap:
                return False
        return True


def follow_file_order(searcher: PairSearcher, selector: PairSelector) -> None:
    """Search a few neighbouring files. If they overlap, search all of them, and let their poses win a tie."""
    settings, neighbours = searcher.settings, list(pairwise(range(len(searcher.scans))))
    probes = neighbours[:: int(np.ceil(len(neighbours) / settings.order_probes))]
    searcher.run(selector.these(probes))
    overlap = [any(each.logit >= settings.confident_logit for each in searcher.found[pair]) for pair in probes]
    if np.mean(overlap) >= 0.5 and settings.runs("file_order"):
        selector.hint(neighbours)
        searcher.run(selector.these(neighbours))
        for pair in neighbours:
            searcher.found[pair] = [_favoured(each, settings.order_prior) for each in searcher.found[pair]]


def _favoured(proposal: Proposal, prior: float) -> Proposal:
    return replace(proposal, logit=proposal.logit + prior, prior=prior)


def _hull(points: Points) -> Points:
    """The planes of the faces. A scan that is exactly flat has none, and so excludes nothing."""
    try:
        return ConvexHull(points).equations
    except QhullError:
        return np.empty((0, 4))
