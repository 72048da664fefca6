"""What the user's input says beyond the points: starting poses, and the order of the files."""

from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
from scipy.spatial import ConvexHull

from alignlab.core.poses import Points, Pose, apply_pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.geometry.se3 import levelled
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.edges import EdgeFitter
from alignlab.solvers.registration.multiway.proposals import PairSearcher, Proposal
from alignlab.solvers.registration.multiway.selection import PairSelector


class StartingPoses:
    """They speak for the pairs that overlap there, and against those that lie apart.

    Attributes:
        poses: By the scans' numbers, and made level if the merge is to be.
    """

    def __init__(self, fitter: EdgeFitter, poses: dict[int, Pose], is_binding: bool) -> None:
        scans = fitter.scans
        if fitter.settings.level and poses:
            up = poses[min(poses)][:3, :3] @ scans[min(poses)].up
            poses = {number: levelled(pose, scans[number].up, up) for number, pose in poses.items()}
        self.poses, self._given, self._is_binding = poses, Component(fitter, poses), is_binding
        self._hull, self._lie_apart = cache(lambda n: _hull(scans[n])), cache(self._test_apart)
        self._refuted: set[int] = set()

    def proposals(self, selector: PairSelector) -> list[Proposal]:
        """For the pairs that fit about where they start. All that overlap there are searched before others."""
        given, settings = self._given, self._given.settings
        if len(given.poses) < 2:
            return []
        pairs = given.sparse((pair for pair in given.overlapping_pairs() if not self._lie_apart(*pair)), per_scan=2)
        selector.hint(pairs)
        starts = (Proposal(*pair, given.relative_pose(*pair)) for pair in pairs)
        edges = list(filter(None, threaded_map(partial(given.fitter.fit_by, icp=settings.guess_icp), starts)))
        fitting = {end for edge in edges if edge.logit >= 0 for end in (edge.source, edge.target)}
        # Nobody merges many scans of which no two meet, so such starts are in another unit, or mean something else.
        is_scattered = not pairs and len(given.poses) > 2
        self._refuted = set(given.poses) if is_scattered else {end for pair in pairs for end in pair} - fitting
        return [_favoured(edge, settings.guess_prior) for edge in edges]

    def allows(self, proposal: Proposal) -> bool:
        """Scans that start apart may only look alike, unless one of them overlaps others there and fits none.

        Tiles of one map share no surface either, but ICP readily slides one into its neighbour.
        """
        ends = {proposal.source, proposal.target}
        if not ends <= self.poses.keys() or not self._lie_apart(proposal.source, proposal.target):
            return True
        return not self._is_binding and bool(ends & self._refuted)

    def _test_apart(self, first: int, second: int) -> bool:
        """Whether hardly any of either scan lies in the other's convex hull."""
        for inner, outer in ((first, second), (second, first)):
            points = apply_pose(self._given.relative_pose(inner, outer), self._given.scans[inner].keypoints)
            is_inside = (points @ self._hull(outer)[:, :3].T + self._hull(outer)[:, 3]).max(axis=1) <= 0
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
            own, metric = searcher.found[pair], searcher.scans[pair[0]].metric
            steps = metric.distances(np.reshape([each.pose for each in own], (-1, 4, 4)), searcher.as_stored(*pair))
            searcher.found[pair] = [
                replace(_favoured(each, settings.order_prior), is_small_step=step <= settings.max_guess_motion)
                for each, step in zip(own, steps, strict=True)
            ]


def _favoured(proposal: Proposal, prior: float) -> Proposal:
    return replace(proposal, logit=proposal.logit + prior, prior=prior)


def _hull(scan: Scan) -> Points:
    """The planes of the faces. A flat scan is given the thickness from which ICP still draws a guess onto it."""
    surfels = scan.coarse.surfels
    # The first principal axis is the shortest.
    reach = np.array([scan.settings.guess_icp.kernel_scales[0] * surfels.spacing, 0, 0])
    flattened = surfels.points * [0, 1, 1]
    return ConvexHull(np.vstack([surfels.points, flattened + reach, flattened - reach]), qhull_options="QJ").equations
