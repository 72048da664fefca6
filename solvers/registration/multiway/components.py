"""A connected component of the pose graph: scans that share a frame, and the edges that hold them together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, diags_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.sparse.linalg import spsolve

from alignlab.core.poses import Pose, invert_pose
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.multiway.edges import Edge, EdgeFitter
from alignlab.solvers.registration.multiway.pose_graph import optimise_edges
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.settings import MergeSettings
from alignlab.solvers.registration.multiway.visibility import Visibility, check_visibility

# The weight of a viewpoint that the file states, which no edges outvote, and the least of an estimated one.
_STATED_MARGIN, _MIN_MARGIN = 1e3, 1e-3
# That two scanners saw one side of an overlap is far more certain than either estimated viewpoint.
_SIDE_COUPLING = 5


@dataclass(frozen=True, eq=False)
class Component:
    """Components are never changed, so a merge can be tried and thrown away.

    Attributes:
        fitter: It has all the scans, of this component and the others.
        poses: From each member's own frame to the component's, by the scan's number.
        cost: How badly the poses fit the edges; see `optimise_edges`.
    """

    fitter: EdgeFitter
    poses: dict[int, Pose]
    edges: tuple[Edge, ...] = ()
    cost: float = 0.0

    @staticmethod
    def alone(fitter: EdgeFitter, number: int) -> "Component":
        return Component(fitter, {number: np.eye(4)})

    @property
    def scans(self) -> Sequence[Scan]:
        return self.fitter.scans

    @property
    def settings(self) -> MergeSettings:
        return self.fitter.settings

    @cached_property
    def first(self) -> int:
        return min(self.poses)

    def relative_pose(self, source: int, target: int) -> Pose:
        return invert_pose(self.poses[target]) @ self.poses[source]

    def misfit(self, proposal: Proposal) -> float:
        """How far the component is from a pair's pose, in radii of the smaller scan; infinite if it lacks either."""
        source, target, pose = proposal.smaller_first(self.scans)
        if source not in self.poses or target not in self.poses:
            return np.inf
        return float(self.scans[source].metric.distances(pose[None], self.relative_pose(source, target))[0])

    def agrees_with(self, proposal: Proposal) -> bool:
        return self.misfit(proposal) <= self.settings.agreement

    def with_edges(self, edges: Sequence[Edge], kernel_scale: float = 1.0) -> "Component":
        """The component with more edges, at the poses that fit all of them best. The kernel is in spacings."""
        edges = (*self.edges, *edges)
        scales = [kernel_scale] * self.settings.refine_iterations
        poses, cost = optimise_edges(self.scans, self.poses, edges, scales, self.settings.level)
        return Component(self.fitter, poses, edges, cost)

    def without(self, number: int) -> "Component":
        edges = tuple(edge for edge in self.edges if number not in (edge.source, edge.target))
        return Component(self.fitter, {other: pose for other, pose in self.poses.items() if other != number}, edges)

    def is_connected(self) -> bool:
        return bool(connected_components(self.graph)[0] == 1)

    @cached_property
    def graph(self) -> csr_array:
        return self.adjacency([1.0] * len(self.edges))

    def new_edges(self, pairs: Iterable[tuple[int, int]]) -> list[Edge]:
        """Edges for those of the pairs that fit where the component puts them."""
        fitted = (
            self.fitter.fit(Proposal(*pair, self.relative_pose(*pair)))
            for pair in self.sparse(pairs, self.settings.edges_per_scan)
        )
        return [edge for edge in fitted if edge and edge.logit >= self.settings.min_logit]

    def sparse(self, pairs: Iterable[tuple[int, int]], per_scan: int) -> list[tuple[int, int]]:
        """The pairs that add to the edges and the pairs before them. Their number grows only as that of the scans."""
        neighbours: dict[int, set[int]] = defaultdict(set)
        kept = []
        for index, (source, target) in enumerate([*((edge.source, edge.target) for edge in self.edges), *pairs]):
            own, others = neighbours[source], neighbours[target]
            if index >= len(self.edges):
                has_enough = min(len(own), len(others)) >= per_scan
                if target in own or (has_enough and any(own & neighbours[each] for each in (target, *others))):
                    continue
                kept.append((source, target))
            own.add(target)
            others.add(source)
        return kept

    def overlapping_pairs(self) -> list[tuple[int, int]]:
        numbers = list(self.poses)
        return self.largest_overlaps(self.visibility(numbers, numbers).overlaps, numbers, numbers)

    def visibility(self, viewed: Iterable[int], viewers: Iterable[int]) -> Visibility:
        seen, seeing = ({number: self.poses[number] for number in part} for part in (viewed, viewers))
        return check_visibility(self.scans, seen, seeing, self.settings, self.reversed_scans)

    @cached_property
    def reversed_scans(self) -> set[int]:
        """Those whose estimated viewpoint is on the wrong side. Both scanners saw an overlap from one side.

        Each scan has a value that is drawn towards 1 by its own view's margin, and towards its neighbours' values, or
        their opposites, by its edges. The least-squares solution is negative for the reversed. Free space adds to
        the margin, since all scans of a convex object may agree in being taken for its mould.
        """
        if not self.edges:
            return set()
        margins, pulls = self._side_terms()
        values = spsolve(diags_array(abs(margins) + abs(pulls).sum(axis=1)).tocsr() - pulls, margins)
        return {number for number, value in zip(self.poses, values, strict=True) if value < 0}

    @cached_property
    def sides(self) -> dict[int, int]:
        """1 or -1 for each scan, with equal signs for two whose normals should point the same way.

        Where all margins are slight, the values behind `reversed_scans` fade through zero along a chain, and their
        signs contradict strong edges. So those compete with the two labellings that follow the strongest edges.
        """
        margins, pulls = self._side_terms()
        own = np.array([-1 if number in self.reversed_scans else 1 for number in self.poses])
        consistent = _signs_along_strongest(pulls)
        best = max((own, consistent, -consistent), key=lambda signs: margins @ signs + signs @ pulls @ signs / 2)
        return dict(zip(self.poses, map(int, best), strict=True))

    def _side_terms(self) -> tuple[NDArray[np.float64], csr_array]:
        """How firmly each scan holds to its own viewpoint, and each edge to its two scans' agreeing or not."""
        views = {number: self.scans[number].view for number in self.poses}
        margin_of = {
            number: _STATED_MARGIN if view.is_known else view.margin + _MIN_MARGIN for number, view in views.items()
        }
        for edge in self.edges:
            for number, evidence in zip((edge.source, edge.target), edge.sides, strict=True):
                margin_of[number] += self.settings.side_weight * evidence * self.settings.runs("side_evidence")
        pulls = self.adjacency([_SIDE_COUPLING * edge.overlap * edge.facing for edge in self.edges])
        return np.array(list(margin_of.values())), pulls

    def adjacency(self, weights: Sequence[float]) -> csr_array:
        """The symmetric matrix of a weight for each edge, with the scans in the order of `poses`."""
        rows = {number: row for row, number in enumerate(self.poses)}
        ends = np.array([[rows[edge.source], rows[edge.target]] for edge in self.edges], dtype=int).reshape(-1, 2)
        matrix = coo_array((weights, tuple(ends.T)), shape=(len(rows), len(rows)))
        return (matrix + matrix.T).tocsr()

    def largest_overlaps(
        self, overlaps: NDArray[np.float64], sources: Sequence[int], targets: Sequence[int]
    ) -> list[tuple[int, int]]:
        """Those that overlap enough for an edge, the largest overlap first."""
        rows, columns = np.nonzero(overlaps >= self.settings.min_overlap)
        order = np.argsort(-overlaps[rows, columns], kind="stable")
        return [(sources[row], targets[column]) for row, column in zip(rows[order], columns[order], strict=True)]


def _signs_along_strongest(pulls: csr_array) -> NDArray[np.float64]:
    """Signs whose products are those of the pulls on a maximum spanning tree. Scans off the first one's tree get 1."""
    order, parents = breadth_first_order(minimum_spanning_tree(-abs(pulls)), 0, directed=False)
    signs, children = np.ones(pulls.shape[0]), order[1:]
    steps = np.sign(pulls[children, parents[children]]) if len(children) else ()
    for child, step in zip(children, steps, strict=True):
        signs[child] = step * signs[parents[child]]
    return signs
