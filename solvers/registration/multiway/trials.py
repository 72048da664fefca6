"""The trial of a merge: a pose between two components, verified against the whole of both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alignlab.core.poses import apply_pose, invert_pose
from alignlab.solvers.registration.geometry.gauss_newton import Motions
from alignlab.solvers.registration.geometry.se3 import adjoints
from alignlab.solvers.registration.multiway.candidates import Candidate
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.edges import Edge
from alignlab.solvers.registration.multiway.loops import close_loop
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.settings import MergeSettings
from alignlab.solvers.registration.multiway.visibility import violation


@dataclass(frozen=True, eq=False)
class Trial:
    """Two components as one, and the evidence for that.

    Attributes:
        best_edge: The strongest of the edges between the two.
        logit: The log odds that those edges give; see `_edges_logit`.
        violation: Between the two; see `visibility.violation`.
        edge_violation: The same within each edge's pair, averaged by overlap. No drift of the components explains that.
        is_rigid: Whether those edges, or the user's starting poses, leave nothing free to slide or spin, and
            hold more than a few bare planes.
    """

    component: Component
    best_edge: Edge
    logit: float
    violation: float
    edge_violation: float
    is_rigid: bool

    @property
    def evidence(self) -> float:
        """The log odds that are left. Real scans are warped and things move, so some violation is allowed."""
        settings, usual = self.component.settings, self.component.fitter.usual_violation
        # A violation well beyond the usual is not the scanner's, so none of it is excused.
        usual *= self.edge_violation <= 1.5 * usual
        penalty = settings.violation_weight * max(self.violation - usual, 0)
        penalty += settings.edge_violation_weight * max(self.edge_violation - usual, 0)
        return tempered(self.logit, settings) - penalty

    @property
    def score(self) -> float:
        """Ranks merges. Repeated structures fit each other but for a slight violation, so even that counts here."""
        return self.evidence - float(np.log1p(self.violation / self.component.settings.violation_scale))


def tempered(logit: float, settings: MergeSettings) -> float:
    """Beyond some log odds, more tell only of a larger overlap."""
    return logit - (1 - settings.excess_logit_weight) * max(logit - settings.strong_logit, 0)


def try_merge(fixed: Component, moving: Component, candidate: Candidate, others: Sequence[Proposal]) -> Trial | None:
    """None if the components plainly do not fit.

    Args:
        others: The other confident proposals between the components. One may close a loop that has drifted.
    """
    settings, moved = fixed.settings, {number: candidate.pose @ pose for number, pose in moving.poses.items()}
    placed = Component(fixed.fitter, fixed.poses | moved, fixed.edges + moving.edges)
    seen = placed.visibility(moving.poses, fixed.poses), placed.visibility(fixed.poses, moving.poses)
    # A scan alone may yet prove to be reversed.
    if min(len(fixed.poses), len(moving.poses)) > 1 and violation(*seen) > settings.hopeless_violation:
        return None
    proposed = [(proposal.source, proposal.target) for proposal in candidate.proposals]
    predicted = placed.largest_overlaps(
        np.maximum(seen[0].overlaps, seen[1].overlaps.T), list(moved), list(fixed.poses)
    )
    if not (edges := placed.new_edges(proposed + predicted)):
        return None
    component = placed.with_edges(edges)
    for proposal in others:
        component = close_loop(component, proposal) or component

    edges = [edge for edge in component.edges[len(placed.edges) :] if component.agrees_with(edge)]
    if not edges:
        return None
    seen = component.visibility(moving.poses, fixed.poses), component.visibility(fixed.poses, moving.poses)
    prior = max(proposal.prior for proposal in candidate.proposals)
    is_given = prior >= settings.guess_prior
    # One edge alone must pass the test of `auto`, or bare corners would join different rooms.
    min_information = settings.free_information / (4 if len(edges) > 1 else 1)
    is_rigid = is_given or _least_information(component, edges) >= min_information
    # Three planes fix a pose, and a fourth matches by chance or by symmetry. Only where the scans were then tells.
    is_placed = is_given or any(proposal.is_small_step for proposal in candidate.proposals)
    is_bare = all(component.scans[number].is_bare for number in component.poses)
    is_rigid &= not is_bare or is_placed or any(edge.is_exact or edge.is_between_stations for edge in edges)
    best = max(edges, key=lambda edge: edge.logit)
    logit = _edges_logit(component, edges, best) + prior
    violations = (violation(*seen), _edge_violation(component, edges)) if settings.runs("violations") else (0.0, 0.0)
    return Trial(component, best, logit, *violations, is_rigid)


def _edges_logit(component: Component, edges: Sequence[Edge], best: Edge) -> float:
    """Midway between the best edge and the mean by overlap.

    Neighbouring scans share errors, so more edges add nothing. But a large overlap that fits poorly speaks against.
    """
    settings = component.settings
    logit = best.logit if best.logit >= settings.strong_logit else component.fitter.close_logit(best)
    return (logit + _mean_by_overlap([edge.logit for edge in edges], edges)) / 2 + settings.merge_prior


def _edge_violation(component: Component, edges: Sequence[Edge]) -> float:
    pairs = (([edge.source], [edge.target]) for edge in edges)
    return _mean_by_overlap(
        [violation(component.visibility(*pair), component.visibility(*pair[::-1])) for pair in pairs], edges
    )


def _mean_by_overlap(values: Sequence[float], edges: Sequence[Edge]) -> float:
    return float(np.average(values, weights=[edge.overlap + 1e-9 for edge in edges]))


def _least_information(component: Component, edges: Sequence[Edge]) -> float:
    """The smallest eigenvalue of the sum of the edges' information, as `auto` finds it for a free direction."""
    poses = np.array([component.relative_pose(edge.source, edges[0].source) for edge in edges])
    twists, scans = adjoints(invert_pose(poses)), [component.scans[edge.source] for edge in edges]
    information = (twists.mT @ np.array([edge.information for edge in edges]) @ twists).sum(axis=0)
    points = np.concatenate([apply_pose(pose, scan.keypoints) for pose, scan in zip(poses, scans, strict=True)])
    return float(Motions.rigid(points, scans[0].coarse.surfels.spacing).eigenmotions(information)[0][0])
