"""Refining and verifying a pose that was found elsewhere: by another method, or by the user."""

from dataclasses import replace

import numpy as np

from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, mean_displacement
from alignlab.core.registration import Registration
from alignlab.solvers.registration.auto import propose
from alignlab.solvers.registration.auto.diagnose import check_scale, units_reason
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.locate import cropped_pair
from alignlab.solvers.registration.auto.preprocess import PreparedCloud, size_ratio
from alignlab.solvers.registration.auto.refine import refine_pose
from alignlab.solvers.registration.auto.search import add_competitors, search_poses
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.verdict import decide, make_result


def refine_and_verify(source: Points, target: Points, pose: Pose, *, refine: bool, seed: int = 0) -> Registration:
    """Give any method's pose the verdict that `auto` would.

    Other poses are searched for, but only as competitors: if one fits clearly better, the verdict is `failed`.

    Args:
        source, target: Finite points, shapes (n, 3) and (m, 3).
        pose: The estimate (4, 4) that puts `source` onto `target`.
        refine: Whether to move the pose to the nearest optimum first. Otherwise it is returned as it is.
    """
    return verify_prepared(PreparedCloud(source, seed), PreparedCloud(target, seed), pose, refine)


def verify_prepared(source: PreparedCloud, target: PreparedCloud, pose: Pose, refine: bool) -> Registration:
    """`refine_and_verify`, for clouds that are already prepared."""
    if not np.isfinite(pose).all():
        return Registration(np.eye(4), "failed", 0.0, 0.0, reason="the method found no pose", confidence=0.0)
    pair = cropped_pair(source, target, pose)
    if pair is None:
        reason = units_reason(source, target) or "the clouds do not touch"
        return Registration(pose, "failed", 0.0, 0.0, reason=reason, confidence=0.0)
    hypotheses = HypothesisSet(pair)
    candidate = _local_optimum(hypotheses, pair.to_working(pose))
    fits = candidate.shares_points or candidate.conflict_ratio <= SETTINGS.max_refined_conflict
    if refine:
        pose = refine_pose(pair, candidate) if fits else pair.to_input(candidate.pose)
    is_near = pair.distance(pair.to_working(pose), candidate.pose) <= SETTINGS.max_optimum_distance
    # A pose that has already failed needs no competitors.
    decision = decide(hypotheses, _search_competitors(hypotheses, candidate) if fits and is_near else candidate)
    if decision.verdict != "failed" and not is_near:
        decision = decision.failed("a pose nearby fits clearly better; refining may reach it")
    elif decision.verdict != "failed" or size_ratio(source, target) > SETTINGS.scan_size_ratio:
        decision = check_scale(hypotheses, decision, source, target)
    return make_result(source, target, pair, pose, decision)


def verify_in_place(source: PreparedCloud, target: PreparedCloud, guess: Pose, refine: bool) -> Registration | None:
    """The result for a small cloud that the guess already puts where it belongs in a large one; otherwise None."""
    result = verify_prepared(source, target, guess, refine)
    if result.verdict == "failed":
        return None
    if source.radius < target.radius:
        motion = mean_displacement(result.transform, guess, source.subsample) / source.radius
    else:
        motion = mean_displacement(invert_pose(result.transform), invert_pose(guess), target.subsample) / target.radius
    return result if motion <= SETTINGS.max_guess_motion else None


def _local_optimum(hypotheses: HypothesisSet, pose: Pose) -> Hypothesis:
    pair, schedule, max_angle = hypotheses.pair, SETTINGS.given_pose_icp, SETTINGS.max_local_rotation
    (optimum,) = hypotheses.add(pose[None], schedule)
    if optimum.shares_points or not propose.variances_agree(pair):
        return optimum
    # The clouds look like copies of one shape, so their centroids should coincide. Restart ICP from there, and from
    # small rotations about each axis, in case it stopped in a shallow minimum.
    centred = pose.copy()
    centred[:3, 3] += pair.fixed_axes.frame[:3, 3] - apply_pose(pose, pair.moving_axes.frame[:3, 3])
    starts = np.array([centred, *propose.rotations_about(pair, centred, [0, 1, 2], np.array([-max_angle, max_angle]))])
    poses = pair.icp(starts, replace(schedule, two_way=False))
    hypotheses.optimise_and_add(poses[pair.metric.distinct(poses, SETTINGS.max_optimum_distance)])
    if pair.is_full_resolution and (axes := propose.symmetry_axes(pair)) and not hypotheses.best().shares_points:
        scanned = [propose.scan_angle(pair, hypotheses.best().pose, axis, max_angle) for axis in axes]
        hypotheses.optimise_and_add(np.array(scanned))
    best = hypotheses.best()
    if best.shares_points or hypotheses.are_same(best, optimum) or not hypotheses.competes(optimum, best):
        return best
    return optimum


def _search_competitors(hypotheses: HypothesisSet, optimum: Hypothesis) -> Hypothesis:
    """Add competing poses. Returns the optimum, or the best hypothesis if that is the same answer."""
    if optimum.overlaps_fully or not optimum.shares_points:
        search_poses(hypotheses, quick=True)
    best = hypotheses.best()
    if hypotheses.are_same(best, optimum):
        return best
    if hypotheses.competes(optimum, best):
        add_competitors(hypotheses, optimum)
    return optimum
