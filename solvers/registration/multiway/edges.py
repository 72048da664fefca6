"""Edges of the pose graph: pairs of scans that fit where a model predicts them to overlap."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose, invert_pose
from alignlab.solvers.registration.auto import pipeline
from alignlab.solvers.registration.auto.exact import with_exact_surface
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.learned.assess import free_steps
from alignlab.solvers.registration.auto.learned.confidence import look_closely
from alignlab.solvers.registration.auto.learned.evidence import weak_steps
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.refine import refine_pose
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.settings import IcpSchedule
from alignlab.solvers.registration.auto.start import Origin, Start
from alignlab.solvers.registration.auto.stations import are_stations
from alignlab.solvers.registration.auto.stations.verifier import StationVerifier
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.settings import MergeSettings
from alignlab.solvers.registration.multiway.visibility import side_evidence


@dataclass(frozen=True, eq=False, kw_only=True)
class Edge(Proposal):
    """The source is the smaller scan.

    Attributes:
        information: The matrix H (6, 6) for which a twist x of the source, in its own frame, moves the overlap off the
            target by a sum of squares x' H x. That is in spacings, over the source's area.
        overlap: The fraction of the source that lies on the target.
        facing: From 1, if the two scans' normals point the same way all over the overlap, to -1 if they are opposed.
        sides: The `side_evidence` for the source's viewpoint and the target's; zero unless the pose is beyond doubt.
        is_exact: Whether the pose was fitted by exact distances or by colours, which a fit to voxels would undo.
        colour_logit: The part of `logit` that comes from colours, if it is they that fix the pose.
        is_between_stations: Whether it was fitted and verified on raw points and panoramas.
    """

    information: NDArray[np.float64]
    overlap: float
    facing: float
    sides: tuple[float, float] = (0.0, 0.0)
    is_exact: bool = False
    colour_logit: float = 0.0
    is_between_stations: bool = False


class EdgeFitter:
    """Remembers its edges, since a merge is often tried again once one of its components has grown."""

    def __init__(self, scans: Sequence[Scan], settings: MergeSettings) -> None:
        self.scans, self.settings = scans, settings
        self._known: dict[tuple[int, int], list[tuple[Pose, Edge | None]]] = defaultdict(list)
        self._close_logits: dict[Edge, float] = {}
        # How much of a violation the scanner's own errors explain; see `Assembly.retry_rejected`.
        self.usual_violation = 0.0

    def fit(self, proposal: Proposal) -> Edge | None:
        source, target, pose = proposal.smaller_first(self.scans)
        for start, edge in self._known[source, target]:
            if self.scans[source].metric.distances(start[None], pose)[0] <= self.settings.same_pose / 3:
                return edge
        self._known[source, target].append((pose, edge := self.fit_by(proposal, self.settings.edge_icp)))
        return edge

    def fit_by(self, proposal: Proposal, icp: IcpSchedule) -> Edge | None:
        """The local optimum beside a predicted pose, or None if the fit leaves that pose."""
        settings, (source, target, pose) = self.settings, proposal.smaller_first(self.scans)
        problem = self._problem(source, target, pose)
        predicted, exact, on_facets = problem.to_working(pose), None, None
        if with_exact_surface(problem):
            exact = pipeline.register(problem, Start(pose, Origin.GUESS))
            exact = None if exact.verdict == "failed" else exact
        if exact:
            fitted = problem.to_working(exact.transform)
        elif are_stations(problem):
            (on_facets,) = StationVerifier(problem).verify(predicted[None], settings.raw_icp)
            fitted = on_facets.pose
        else:
            (fitted,) = problem.icp(predicted[None], icp, freeze_degenerate=True)
        if problem.distance(fitted, predicted) > settings.agreement:
            return None
        hypotheses = HypothesisSet(LearnedVerifier(problem))
        (hypothesis,) = hypotheses.add(fitted[None])
        is_by_colour = not exact and not on_facets and _is_fixed_by_colour(hypotheses, hypothesis)
        pose = refine_pose(problem, hypothesis) if is_by_colour else problem.to_input(fitted)
        logit, sides = float(hypotheses.log_odds([hypothesis])[0]), (0.0, 0.0)
        # Exact distances see the rims and holes that fix a pose, where the levels see it as free to slide.
        is_certain = exact is not None and exact.verdict == "sure"
        logit = max(logit, settings.strong_logit) if is_certain else logit
        if on_facets:
            logit, is_certain = on_facets.logit, on_facets.logit >= settings.confident_logit
        elif logit >= settings.strong_logit:
            small, large = self.scans[source], self.scans[target]
            sides = (
                side_evidence(small, large, invert_pose(pose), settings),
                side_evidence(large, small, pose, settings),
            )

        # A lower bound on the information, so that sliding along a degenerate direction still has a cost.
        least = (
            settings.free_information * (2 if is_certain else 1 / 20) * abs(np.trace(hypothesis.information[3:, 3:]))
        )
        eigenvalues, eigenvectors = np.linalg.eigh(hypothesis.information)
        root = np.sqrt(eigenvalues.clip(min=least))[:, None] * eigenvectors.T / np.repeat([1, problem.unit], 3)
        found = find_correspondences(problem.moving, problem.fixed, fitted[None], samples=settings.keypoints)
        cosines = found.cosines[found.within(problem.spacing)]
        return Edge(
            source,
            target,
            pose,
            logit=logit,
            information=root.T @ root / problem.spacing**2,
            overlap=hypothesis.overlaps[0],
            facing=float(cosines.sum() / (np.abs(cosines).sum() + 1e-9)),
            sides=sides,
            is_exact=exact is not None or is_by_colour,
            colour_logit=hypothesis.colour_logit * is_by_colour,
            is_between_stations=on_facets is not None,
        )

    def close_logit(self, edge: Edge) -> float:
        """A weak edge's log odds after `auto`'s closer look, which tells look-alike places by their creases."""
        if edge.is_between_stations:
            return edge.logit
        if edge not in self._close_logits:
            hypotheses = HypothesisSet(LearnedVerifier(problem := self._problem(edge.source, edge.target, edge.pose)))
            (hypothesis,) = hypotheses.add(problem.to_working(edge.pose)[None])
            logit = edge.logit if hypothesis.shares_points else look_closely(hypotheses, hypothesis, 1).place_log_odds()
            self._close_logits[edge] = min(logit, self.settings.strong_logit)
        return self._close_logits[edge]

    def _problem(self, small: int, large: int, pose: Pose) -> Problem:
        """A far larger scan is cropped, as it was for the search."""
        whole = Problem(
            self.scans[small], self.scans[large], self.settings, max_voxel_ratio=self.settings.max_voxel_ratio
        )
        return crop if (crop := whole.cropped(pose)) and not crop.swapped else whole


def _is_fixed_by_colour(hypotheses: HypothesisSet, hypothesis: Hypothesis) -> bool:
    """Whether the shapes leave the pose free, and the colours do not."""
    problem = hypotheses.problem
    if not hypothesis.colour_logit or len(free_steps(hypotheses, hypothesis)):
        return False
    return len(weak_steps(problem, hypothesis.pose, problem.settings.free_information)) > 0
