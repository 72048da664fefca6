"""The search on the surface: rough poses, then rounds of proposals near the best pose until none of them is better."""

import logging

import numpy as np

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.auto.exact.propose import quarter_rotations, sweeps
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier
from alignlab.solvers.registration.auto.exact.walls import on_other_faces
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.surface_fit import SurfaceFit
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS, axis_alignments, fit_axes
from alignlab.solvers.registration.geometry.robust_fit import STABLE_DEVIATIONS

log = logging.getLogger(__name__)


def search_surface(verifier: ExactVerifier, starts: Poses, proposals: Poses) -> Poses:
    """Distinct local optima that may be the answer, the likeliest first.

    Args:
        starts, proposals: Working poses. All of the first are optimised, and the best of the second.
    """
    log.info("searching the surface for the pose")
    problem, settings, hypotheses = verifier.problem, verifier.problem.settings, HypothesisSet(verifier)

    def add(poses: Poses, points: Points | None = None) -> None:
        """Each new optimum comes with the two best of its variants on the other faces of thin walls."""
        optima = verifier.icp(poses, settings.exact_fine_icp, points) if len(poses) else poses
        for new in hypotheses.add(hypotheses.unknown(optima, verifier.resolution)):
            if len(variants := on_other_faces(verifier, new.pose, verifier.smooth)):
                variants = verifier.ranked(variants, settings.exact_ranking_scale, verifier.resolution)
                hypotheses.add(variants[:2], settings.exact_fine_icp)

    def add_rough(poses: Poses, kept: int) -> None:
        add(hypotheses.shortlist(poses, 4 * settings.exact_finalists, kept))

    add(np.concatenate([starts, verifier.icp(starts, settings.exact_coarse_icp)]) if len(starts) else starts)
    add_rough(
        axis_alignments(fit_axes(verifier.points), problem.fixed_axes, CUBE_ROTATIONS), settings.exact_finalists // 2
    )
    add_rough(proposals, settings.exact_finalists)
    explored = proposals[:0]
    for _ in range(settings.exact_rounds):
        best = hypotheses.best().pose
        if (problem.metric.distances(explored, best) < verifier.resolution).any():
            break
        explored, points = np.array([*explored, best]), _with_misplaced_points(verifier, best)
        if settings.runs("quarter_rotations"):
            add_rough(quarter_rotations(verifier, best), settings.exact_finalists // 2)
        add(sweeps(verifier, best, points), points)
    finalists = hypotheses.answers()[: settings.exact_finalists]
    return np.array([each.pose for each in finalists if each.logit >= finalists[0].logit - settings.finalist_margin])


def _with_misplaced_points(verifier: ExactVerifier, pose: Pose) -> Points:
    """A sample that begins with points that the pose leaves off the surface.

    A better pose differs in just those points, and they may be too few, such as one hole's, for any other sample.
    """
    fit, settings = SurfaceFit.at(verifier.problem, verifier.points, pose), verifier.problem.settings
    is_misplaced = np.abs(fit.residuals) > STABLE_DEVIATIONS * min(fit.deviation, settings.exact_ranking_scale)
    return np.vstack([fit.points[is_misplaced][: settings.exact_fine_icp.samples // 5], verifier.mixed])
