"""The search: proposers run in order of cost, while the confidence in the best hypothesis is low."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto import propose
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.ppf import OrientedPoints, PairTable
from alignlab.solvers.registration.auto.preprocess import Pair
from alignlab.solvers.registration.auto.settings import SETTINGS, PpfLevel

log = logging.getLogger(__name__)

_REFERENCES_AT_ONCE = 35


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
        hypotheses.add_coarse(flips, screened=len(flips), verified=len(flips))
    poses = np.array([hypothesis.pose, *propose.slides(pair, hypothesis.pose, SETTINGS.long_slide)])
    # A point-to-point term would drag the poses back along a surface that does not constrain them.
    hypotheses.add(poses, replace(SETTINGS.fine_icp, point_to_point_weight=0.0))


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
    """Vote from more reference points at each level, while the confidence is low."""
    pair = hypotheses.pair
    for number, level in enumerate(SETTINGS.ppf_levels[: 1 if quick else None], start=1):
        # Among few points, the earlier levels have seen all that there is.
        if number > 1 and len(pair.moving.points) < 3 * level.references.start:
            break
        log.info("searching for the pose, pass %d", number)
        poses = _voted_poses(pair, level, mirrored)
        if number == 1:
            poses = np.concatenate([propose.axis_poses(pair, permute_axes=True, mirrored=mirrored), poses])
        hypotheses.add_coarse(poses, screened=level.screened, verified=level.verified)
        if pair.is_full_resolution and not hypotheses.best().shares_points:
            _optimise_further(hypotheses)
        add_competitors(hypotheses, hypotheses.best())
        if quick or hypotheses.best().overlaps_fully or hypotheses.confidence() >= SETTINGS.stop_confidence:
            return
    # In a small overlap the optimum is shallow, and a better one often lies just beside it.
    nearby = [propose.slides(pair, each.pose, SETTINGS.short_slide) for each in hypotheses.answers()[:2]]
    hypotheses.optimise_and_add(pair.icp(np.concatenate(nearby), SETTINGS.fine_icp))


def _voted_poses(pair: Pair, level: PpfLevel, mirrored: bool) -> Poses:
    moving, fixed = (OrientedPoints(*cloud.keypoints[:2]) for cloud in pair.clouds)
    growth = np.clip(len(fixed.points) / max(len(moving.points), level.origins), 1, SETTINGS.ppf_max_table_growth)
    step = SETTINGS.ppf_distance_step * pair.spacing * np.sqrt(max(len(moving.points) / level.resolution, 1))
    table = PairTable(fixed, int(level.origins * growth), int(level.partners * np.sqrt(growth)), step)

    def vote(start: int) -> tuple[Poses, NDArray[np.float64]]:
        references = slice(start, min(start + _REFERENCES_AT_ONCE, level.references.stop))
        return table.vote(moving, references, level.partners, SETTINGS.ppf_peaks, mirrored=mirrored)

    poses, votes = map(np.concatenate, zip(*threaded_map(vote, level.references[::_REFERENCES_AT_ONCE]), strict=True))
    return poses[np.argsort(-votes, kind="stable")]


def _optimise_further(hypotheses: HypothesisSet) -> None:
    """ICP converges slowly on sparse clouds, and shared points coincide only once it has converged."""
    leading = hypotheses.answers()[: SETTINGS.reoptimised_hypotheses]
    hypotheses.optimise_and_add(np.array([hypothesis.pose for hypothesis in leading]))
