"""The search on the surface: rough poses, then rounds of proposals near the best pose until none of them is better."""

import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.auto.exact.propose import quarter_rotations, sweeps
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier
from alignlab.solvers.registration.auto.exact.walls import on_other_faces
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.surface_fit import SurfaceFit
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS, axis_alignments, fit_axes
from alignlab.solvers.registration.geometry.robust_fit import STABLE_DEVIATIONS

log = logging.getLogger(__name__)


def search_surface(verifier: ExactVerifier, starts: Poses, proposals: Iterable[Poses]) -> Poses:
    """Distinct local optima that may be the answer, the likeliest first.

    Args:
        starts: Working poses, which are optimised whatever their cost.
        proposals: Batches of them. The next is asked for only while the best pose leaves points off the surface.
    """
    log.info("searching the surface for the pose")
    problem, settings, hypotheses = verifier.problem, verifier.problem.settings, HypothesisSet(verifier)
    count, explored = settings.exact_finalists, starts[:0]

    def add(poses: Poses, points: Points | None = None) -> None:
        """Each new optimum comes with the two best of its variants on the other faces of thin walls."""
        optima = verifier.icp(poses, settings.exact_icp, points) if len(poses) else poses
        for new in hypotheses.add(hypotheses.unknown(optima, verifier.resolution)):
            if _is_promising(verifier, hypotheses, new.pose[None])[0] and len(
                others := on_other_faces(verifier, new.pose, verifier.smooth)
            ):
                hypotheses.add(verifier.ranked(others, settings.exact_ranking_scale)[:2], settings.exact_icp)

    def add_rough(poses: Poses) -> None:
        if len(poses := hypotheses.shortlist(poses, 2 * count, count)):
            add(poses[_is_promising(verifier, hypotheses, poses)])

    axes = axis_alignments(fit_axes(verifier.points), problem.fixed_axes, CUBE_ROTATIONS)
    for number, batch in enumerate(proposals):
        add_rough(batch if number else np.concatenate([batch, axes]))
        add(starts[: 0 if number else None])
        for _ in range(settings.exact_rounds):
            best = hypotheses.best().pose
            if (problem.metric.distances(explored, best) < verifier.resolution).any():
                break
            explored, misplaced = np.array([*explored, best]), _misplaced_points(verifier, best)
            if settings.runs("quarter_rotations"):
                # One may be nearly exact as it is, and ICP between the levels would draw it into the middle of a wall.
                rotated = quarter_rotations(verifier, best)
                add(verifier.ranked(rotated, settings.exact_icp.kernel_scales[0])[:1])
                add_rough(rotated)
            # A better pose differs in just the misplaced points, which may be too few for any other sample.
            points = np.vstack([misplaced[: settings.exact_icp.samples // 5], verifier.mixed])
            add(sweeps(verifier, best, points), points)
        if len(misplaced) < settings.min_misplaced / 10 * len(verifier.points):
            break
    finalists = hypotheses.answers()[:count]
    return np.array([each.pose for each in finalists if each.logit >= finalists[0].logit - settings.finalist_margin])


def _is_promising(verifier: ExactVerifier, hypotheses: HypothesisSet, poses: Poses) -> NDArray[np.bool_]:
    """Whether each pose is about as good as the best, at a scale so coarse that the wrong face costs little."""
    settings = hypotheses.settings
    poses = np.array([*poses, hypotheses.best().pose]) if hypotheses.members else np.array([*poses, poses[0]])
    costs = verifier.costs(poses, verifier.points[: settings.screening_samples], settings.reach / 2)
    return costs[:-1] <= costs.min() + settings.finalist_margin


def _misplaced_points(verifier: ExactVerifier, pose: Pose) -> Points:
    fit, settings = SurfaceFit.at(verifier.problem, verifier.points, pose), verifier.problem.settings
    return fit.points[np.abs(fit.residuals) > STABLE_DEVIATIONS * min(fit.deviation, settings.exact_ranking_scale)]
