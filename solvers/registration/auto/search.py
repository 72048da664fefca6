"""The search between the two levels: proposers run in order of cost, while the confidence in the best pose is low."""

import logging
from dataclasses import replace

import numpy as np

from alignlab.core.poses import Poses
from alignlab.solvers.registration.auto import propose
from alignlab.solvers.registration.auto.height_maps import height_map_poses
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.learned.evidence import weak_steps
from alignlab.solvers.registration.auto.texture_matches import texture_poses
from alignlab.solvers.registration.geometry.axes import AXIS_FLIPS

log = logging.getLogger(__name__)


def search_poses(hypotheses: HypothesisSet, *, quick: bool = False, mirrored: bool = False) -> None:
    """Propose poses, and add them to the set, which verifies them.

    Args:
        quick: Make only the first pass of voting.
        mirrored: Propose reflections instead of rotations.
    """
    if _search_by_axes(hypotheses, mirrored):
        _search_by_texture(hypotheses, mirrored)
    else:
        _search_by_voting(hypotheses, quick, mirrored)


def add_rough(hypotheses: HypothesisSet, poses: Poses) -> None:
    """Add a few poses that may each be some way from their optimum."""
    hypotheses.add(hypotheses.shortlist(poses, len(poses), len(poses)), hypotheses.settings.fine_icp)


def add_competitors(hypotheses: HypothesisSet, hypothesis: Hypothesis) -> None:
    """Add the poses most likely to fit as well as this one, its slides, so that ambiguity is noticed."""
    if hypothesis.shares_points or (hypothesis.overlaps_fully and hypotheses.competitors(hypothesis)):
        return
    problem, settings = hypotheses.problem, hypotheses.settings
    if settings.runs("long_slides"):
        poses = np.array([hypothesis.pose, *propose.slides(problem, hypothesis, settings.long_slide)])
        # A point-to-point term would drag the poses back along a surface that does not constrain them.
        hypotheses.add(poses, replace(settings.fine_icp, point_to_point_weight=0.0))


def _search_by_axes(hypotheses: HypothesisSet, mirrored: bool) -> bool:
    """Treat the clouds as two copies of one whole shape. Returns whether that leaves nothing else to try."""
    problem, settings, gap = hypotheses.problem, hypotheses.settings, propose.variance_gap(hypotheses.problem)
    if gap > settings.similar_variance or not settings.runs("axes"):
        return False
    poses, axes = propose.axis_poses(problem, AXIS_FLIPS, mirrored), propose.symmetry_axes(problem)
    if axes and gap <= settings.same_variance and problem.is_full_resolution and settings.runs("angle_scan"):
        # Scan each axis both ways up. Pose 3 - i is the flip about axis i, which reverses the other two axes.
        starts = [(poses[row], axis) for axis in axes for row in (0, 3 - (axis + 1) % 3)]
        poses = np.array([*poses, *(propose.scan_angle(problem, *start) for start in starts)])
    hypotheses.add(poses, settings.fine_icp)
    best = hypotheses.best()
    if gap > settings.same_variance or not best.overlaps_fully or len(axes) > 1:
        return False
    if axes and not hypotheses.competitors(best) and settings.runs("symmetries"):
        # Every rotational symmetry up to order 10 includes one of these orders, or the order 2 of the flips.
        angles = 2 * np.pi / np.array([3, 4, 5, 7])
        hypotheses.add(propose.rotations_about(problem, best.pose, axes, angles), settings.fine_icp)
    add_competitors(hypotheses, best)
    return best.shares_points or not axes


def _search_by_voting(hypotheses: HypothesisSet, quick: bool, mirrored: bool) -> None:
    """Vote from more reference points in each pass, while the confidence is low."""
    problem, settings = hypotheses.problem, hypotheses.settings
    for number, voting in enumerate(settings.voting_passes):
        # Among few points, the earlier passes have seen all that there is.
        if number and (len(problem.moving.points) < 3 * voting.first_reference or not settings.runs("later_passes")):
            break
        log.info("searching for the pose, pass %d", number + 1)
        is_voting = number or settings.runs("voting")
        poses = propose.voted_poses(problem, voting, mirrored) if is_voting else np.empty((0, 4, 4))
        # Where no pair of points votes, as on a line, axes onto axes is the only proposal.
        poses = poses if len(poses) or hypotheses.members else propose.axis_poses(problem, AXIS_FLIPS[:1], mirrored)
        hypotheses.add(hypotheses.shortlist(poses, voting.screened, voting.verified), settings.fine_icp)
        add_competitors(hypotheses, hypotheses.best())
        if not number:
            _search_by_texture(hypotheses, mirrored)
        if quick or _is_settled(hypotheses):
            return
        if not number and not mirrored and len(problem.moving.points) > voting.origins and settings.runs("height_maps"):
            poses = hypotheses.shortlist(height_map_poses(problem), voting.screened, voting.verified)
            hypotheses.add(poses, settings.fine_icp)
    # In a small overlap the optimum is shallow, and a better one often lies just beside it.
    if settings.runs("short_slides"):
        nearby = [propose.slides(problem, each, settings.short_slide) for each in hypotheses.answers()[:2]]
        hypotheses.add(problem.icp(np.concatenate(nearby), settings.fine_icp), settings.fine_icp)


def _search_by_texture(hypotheses: HypothesisSet, mirrored: bool) -> None:
    """Unless the shapes alone fix the pose. A pattern may repeat, so a pose that colour supports is not enough."""
    problem, settings, best = hypotheses.problem, hypotheses.settings, hypotheses.best()
    if mirrored or not problem.textures or best.shares_points:
        return
    is_settled = hypotheses.confidence() >= settings.stop_confidence and not hypotheses.competitors(best)
    if is_settled and not len(weak_steps(problem, best.pose, settings.degenerate_information)):
        return
    log.info("matching the colours")
    poses = problem.icp(problem.allowed(texture_poses(problem.textures)), replace(settings.coarse_icp, two_way=True))
    poses = poses[np.argsort(-problem.textures.agreement(poses, settings.screening_samples).logits, kind="stable")]
    hypotheses.add(
        hypotheses.unknown(poses, hypotheses.verifier.basin)[: settings.voting_passes[0].verified], settings.fine_icp
    )


def _is_settled(hypotheses: HypothesisSet) -> bool:
    return hypotheses.best().overlaps_fully or hypotheses.confidence() >= hypotheses.settings.stop_confidence
