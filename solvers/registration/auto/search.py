"""The search: proposers run in order of cost, until one hypothesis is clearly the best."""

import logging
from dataclasses import replace

import numpy as np

from alignlab.solvers.registration.auto import propose
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.ppf import ppf_poses
from alignlab.solvers.registration.auto.settings import SETTINGS

log = logging.getLogger(__name__)


def search_poses(hypotheses: HypothesisSet, *, quick: bool = False, mirrored: bool = False) -> None:
    """Propose poses, and add them to the set, which verifies them.

    Args:
        quick: Vote at the coarsest level only.
        mirrored: Propose reflections instead of rotations.
    """
    if not _search_by_axes(hypotheses, mirrored):
        _search_by_voting(hypotheses, quick, mirrored)


def add_competitors(hypotheses: HypothesisSet, hypothesis: Hypothesis) -> None:
    """Add the poses most likely to fit as well as this one, its flips and slides, so that ambiguity is noticed."""
    if hypothesis.shares_points or (hypothesis.overlaps_fully and hypotheses.competitors(hypothesis)):
        return
    pair = hypotheses.pair
    if not hypothesis.overlaps_fully:
        flips = propose.flips(pair, hypothesis.pose)
        hypotheses.add_coarse(flips, keep=len(flips))
    poses = np.array([hypothesis.pose, *propose.slides(pair, hypothesis.pose, SETTINGS.long_slide)])
    # A point-to-point term would drag the poses back along a surface that does not constrain them.
    hypotheses.add(pair.icp(poses, replace(SETTINGS.fine_icp, point_to_point_weight=0.0)))


def _search_by_axes(hypotheses: HypothesisSet, mirrored: bool) -> bool:
    """Treat the clouds as two copies of one whole shape. Returns whether that leaves nothing else to try."""
    pair = hypotheses.pair
    poses, symmetry_axes = propose.axis_poses(pair, mirrored=mirrored), propose.symmetry_axes(pair)
    if not propose.variances_agree(pair):
        if propose.variances_agree(pair, SETTINGS.similar_variance):
            hypotheses.optimise_and_add(poses)
        return False
    if pair.is_full_resolution:
        # Scan each axis both ways up. Pose 3 - i is the flip about axis i, which reverses the other two axes.
        starts = [(axis, poses[index]) for axis in symmetry_axes for index in (0, 3 - (axis + 1) % 3)]
        poses = np.array([*poses, *(propose.scan_angle(pair, pose, axis, np.pi) for axis, pose in starts)])
    hypotheses.optimise_and_add(poses)
    best = hypotheses.best()
    if not best.overlaps_fully or len(symmetry_axes) > 1:
        return False
    if symmetry_axes and not hypotheses.competitors(best):
        angles = 2 * np.pi / np.array(SETTINGS.symmetry_orders)
        hypotheses.optimise_and_add(propose.rotations_about(pair, best.pose, symmetry_axes, angles))
    add_competitors(hypotheses, best)
    return best.shares_points or not symmetry_axes


def _search_by_voting(hypotheses: HypothesisSet, quick: bool, mirrored: bool) -> None:
    """Vote with more points at each level, until one pose is clearly the best or all points have been used."""
    pair, used_points = hypotheses.pair, 0
    for number, level in enumerate(SETTINGS.ppf_levels[: 1 if quick else None], start=1):
        if len(pair.moving.points) < used_points:
            break
        log.info("searching for the pose, pass %d", number)
        poses = ppf_poses(pair.moving, pair.fixed, level.points, level.reference_points, mirrored=mirrored)
        if number == 1:
            poses = np.concatenate([propose.axis_poses(pair, permute_axes=True, mirrored=mirrored), poses])
        hypotheses.add_coarse(poses, keep=level.kept_poses)
        if pair.is_full_resolution and not hypotheses.best().shares_points:
            _optimise_further(hypotheses)
        add_competitors(hypotheses, hypotheses.best())
        if _has_clear_best(hypotheses):
            return
        used_points = level.points
    # In a small overlap the optimum is shallow, and a better one often lies just beside it.
    nearby = propose.slides(pair, hypotheses.best().pose, SETTINGS.short_slide)
    hypotheses.optimise_and_add(pair.icp(nearby, SETTINGS.fine_icp))


def _optimise_further(hypotheses: HypothesisSet) -> None:
    """ICP converges slowly on sparse clouds, and shared points coincide only once it has converged."""
    best = hypotheses.best()
    leading = [best, *hypotheses.distinct_from(best)][: SETTINGS.reoptimised_hypotheses]
    hypotheses.optimise_and_add(np.array([hypothesis.pose for hypothesis in leading]))


def _has_clear_best(hypotheses: HypothesisSet) -> bool:
    best = hypotheses.best()
    if best.shares_points or best.overlaps_fully:
        return True
    runner_up = max(map(hypotheses.score, hypotheses.distinct_from(best)), default=0)
    fits_well = best.fit.conflict_ratio < SETTINGS.stop_conflict and max(best.fit.overlaps) > SETTINGS.stop_overlap
    return fits_well and runner_up < SETTINGS.stop_runner_up * hypotheses.score(best)
