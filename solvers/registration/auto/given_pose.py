"""Refining and verifying a pose that was found elsewhere: by another method, or by the user."""

from dataclasses import replace

import numpy as np

from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, mean_displacement
from alignlab.core.registration import Registration
from alignlab.solvers.registration.auto import propose
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud, sizes_differ_widely
from alignlab.solvers.registration.auto.refine import refine_pose
from alignlab.solvers.registration.auto.search import add_competitors, search_poses
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.auto.units import size_hint
from alignlab.solvers.registration.auto.verdict import decide, make_result, misfit_reason, with_size_hint
from alignlab.solvers.registration.geometry.checks import checked_cloud


def refine_and_verify(source: Points, target: Points, pose: Pose, *, refine: bool, seed: int = 0) -> Registration:
    """Give any method's pose the verdict that `auto` would.

    Other poses are searched for, but only as competitors: if one fits clearly better, the verdict is `failed`.

    Args:
        source, target: Finite points, shapes (n, 3) and (m, 3).
        pose: The estimate (4, 4) that puts `source` onto `target`.
        refine: Whether to move the pose to the nearest optimum first. Otherwise it is returned as it is.
    """
    rng = np.random.default_rng(seed)
    return verify_prepared(PreparedCloud(source, rng), PreparedCloud(target, rng), pose, refine, rng)


def verify_prepared(
    source: PreparedCloud, target: PreparedCloud, pose: Pose, refine: bool, rng: np.random.Generator
) -> Registration:
    """`refine_and_verify`, for clouds that are already prepared."""
    if not np.isfinite(pose).all():
        return Registration(np.eye(4), "failed", 0.0, 0.0, reason="the method found no pose")
    pair = _cropped_pair(source, target, pose, rng)
    if pair is None:
        return Registration(pose, "failed", 0.0, 0.0, reason=f"the clouds do not touch{size_hint(source, target)}")
    hypotheses = HypothesisSet(pair)
    candidate = _local_optimum(hypotheses, pair.to_working(pose))
    fits = not misfit_reason(hypotheses, candidate)
    if refine:
        pose = refine_pose(pair, candidate) if fits else pair.to_input(candidate.pose)
    distance = pair.distance(pair.to_working(pose), candidate.pose)
    # A pose that has already failed needs no competitors.
    if fits and distance <= SETTINGS.max_optimum_distance:
        candidate = _search_competitors(hypotheses, candidate)
    decision = decide(hypotheses, candidate, distance=distance)
    return make_result(source, target, pair, pose, with_size_hint(decision, source, target))


def verify_in_place(
    source: PreparedCloud, target: PreparedCloud, guess: Pose, refine: bool, rng: np.random.Generator
) -> Registration | None:
    """The result for a small cloud that the guess already puts where it belongs in a large one; otherwise None."""
    result = verify_prepared(source, target, guess, refine, rng)
    if result.verdict == "failed":
        return None
    if source.radius < target.radius:
        motion = mean_displacement(result.transform, guess, source.subsample) / source.radius
    else:
        motion = mean_displacement(invert_pose(result.transform), invert_pose(guess), target.subsample) / target.radius
    return result if motion <= SETTINGS.max_guess_motion else None


def _cropped_pair(source: PreparedCloud, target: PreparedCloud, pose: Pose, rng: np.random.Generator) -> Pair | None:
    """The pair, with a far larger cloud cropped to where the pose puts the smaller; None if nothing is there."""
    if not sizes_differ_widely(source, target):
        return Pair(source, target, rng)
    small, large, motion = (
        (source, target, pose) if source.radius < target.radius else (target, source, invert_pose(pose))
    )
    rows = large.tree.query_ball_point(apply_pose(motion, small.frame[:3, 3]), SETTINGS.crop_radius * small.radius)
    try:
        crop = PreparedCloud(checked_cloud(large.raw[rows], "the crop"), rng)
    except InputError:
        return None
    return Pair(source, crop, rng) if large is target else Pair(crop, target, rng)


def _local_optimum(hypotheses: HypothesisSet, pose: Pose) -> Hypothesis:
    pair, schedule, max_angle = hypotheses.pair, SETTINGS.given_pose_icp, SETTINGS.max_local_rotation
    (optimum,) = hypotheses.add(pair.icp(pose[None], schedule))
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
