"""Refinement of a pose that is right to within a few spacings: on the levels, on fine voxels, then on raw points."""

from functools import partial

import numpy as np
import small_gicp
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose
from alignlab.core.threads import threaded_map
from alignlab.solvers.registration.auto.colour_fit import fit_colours
from alignlab.solvers.registration.auto.hypotheses import Hypothesis
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.propose import variance_gap
from alignlab.solvers.registration.auto.settings import IcpSchedule
from alignlab.solvers.registration.auto.surface_fit import SurfaceFit
from alignlab.solvers.registration.geometry.correspondences import find_correspondences, nearest_rows, point_to_plane
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations, held_at
from alignlab.solvers.registration.geometry.robust_fit import STABLE_DEVIATIONS
from alignlab.solvers.registration.geometry.se3 import tilts
from alignlab.solvers.registration.geometry.softassign import softassign
from alignlab.solvers.registration.geometry.square_planes import PlaneDirections, squareness
from alignlab.solvers.registration.geometry.surface_matches import advantage
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.geometry.warp import Warp

_ROUNDING_DEGREES = 1e-9


def refine_pose(problem: Problem, hypothesis: Hypothesis) -> Pose:
    """The refined input pose: point to point where the clouds share points, and point to surface otherwise."""
    settings, raw = problem.settings, problem.onto_denser
    noise: float | None
    if _may_share_points(problem, hypothesis):
        pose, noise = hypothesis.pose, settings.shared_point_noise * problem.spacing * problem.unit
    else:
        pose = _refine_on_fine_voxels(problem, refine_on_levels(problem, hypothesis.pose))
        pose = hypothesis.pose if _has_drifted(problem, hypothesis, pose) else pose
        pose = _with_square_planes(problem, pose)
        noise = _shared_point_noise(raw, problem.to_input(pose))
    before = problem.to_input(pose)
    if noise and settings.runs("softassign"):
        sparse, dense = raw.scans
        after = raw.oriented(softassign(sparse.to_input(sparse.subsample), dense.tree, raw.oriented(before), noise))
    else:
        after = _refine_on_patches(raw, before)
    # The points of two regular grids can coincide at a slightly wrong pose, which moves the surfaces apart.
    limit = settings.max_residual_growth * _mean_squared_residual(problem, pose)
    refined = problem.to_working(after)
    refined = refined if _mean_squared_residual(problem, refined) <= limit else pose
    return problem.to_input(refined if noise or not hypothesis.colour_logit else fit_colours(problem, refined))


def without_idle_tilt(problem: Problem, pose: Pose) -> Pose:
    """An input pose that is nearly level, made so unless the raw points clearly favour its tilt.

    Levelled scans are common, and a narrow overlap lets the least unevenness tilt a whole strip.
    """
    settings, raw = problem.settings, problem.onto_denser
    degrees = np.degrees(np.linalg.norm(tilts(raw.to_working(pose), *(scan.up for scan in raw.scans))))
    if not _ROUNDING_DEGREES < degrees < settings.max_level_tilt or not settings.runs("tilt_check"):
        return pose
    level, points = raw.kept_level(), raw.scans[0].sample(settings.stable_points // 2)
    tilted = SurfaceFit.at(raw, points, raw.to_working(pose))
    if tilted.is_fitted.sum() < settings.min_points:
        return pose
    start = level.allowed(tilted.pose, points[tilted.is_fitted].mean(axis=0))
    upright, scale = SurfaceFit.at(raw, points, start), STABLE_DEVIATIONS * tilted.deviation
    return (
        pose if advantage([(tilted.matches, upright.matches, scale)], 2) >= settings.sure_z else level.to_input(start)
    )


def refine_on_levels(problem: Problem, pose: Pose, *, freeze_degenerate: bool = False) -> Pose:
    """Robust ICP on a working pose: at the search's last kernel scale, and then at one that follows the noise."""
    settings = problem.settings
    scale = settings.fine_icp.kernel_scales[-1]
    for _ in range(2):
        schedule = IcpSchedule((scale,) * settings.refine_iterations, settings.verification_samples)
        (pose,) = problem.icp(pose[None], schedule, freeze_degenerate=freeze_degenerate)
        if (residuals := _overlap_residuals(problem, pose)).size:
            scale = float(np.clip(settings.kernel_medians * np.median(residuals) / problem.spacing, scale / 4, 1))
    return pose


def _may_share_points(problem: Problem, hypothesis: Hypothesis) -> bool:
    settings = problem.settings
    # The shared-point test assumes a surface. Of clouds that fill a volume, equal variances are the only sign.
    fills_volume = np.median(problem.moving.roughness) > settings.volume_roughness * problem.spacing
    is_copy = fills_volume and variance_gap(problem) <= settings.same_variance
    return problem.is_full_resolution and bool(hypothesis.shared_z >= settings.refine_shared_z or is_copy)


def _shared_point_noise(problem: Problem, pose: Pose) -> float | None:
    """The median distance between shared points, if most points in the overlap pass Lowe's ratio test; else None."""
    settings, (sparse, dense) = problem.settings, problem.scans
    max_distance = settings.max_match_distance * problem.spacing * problem.unit
    samples = apply_pose(problem.oriented(pose), sparse.to_input(sparse.subsample))
    nearest, second = dense.tree.query(samples, 2, distance_upper_bound=max_distance)[0].T
    shared = nearest[(nearest <= settings.shared_distance_ratio * second) & np.isfinite(second)]
    if 2 * len(shared) <= np.isfinite(second).sum():
        return None
    return max(float(np.median(shared)), np.finfo(float).eps * max_distance)


def _has_drifted(problem: Problem, start: Hypothesis, pose: Pose) -> bool:
    """A slight warp of a small overlap can tilt the whole cloud. ICP follows it; the verifier sees the rest too."""
    settings = problem.settings
    is_short = problem.distance(pose, start.pose) < settings.unchecked_motion * problem.spacing
    if is_short or max(start.overlaps) > 0.5 or not settings.runs("drift_check"):
        return False
    before, after = LearnedVerifier(problem, closely=True).verify(np.array([start.pose, pose]))
    return after.logit < before.logit


def _refine_on_fine_voxels(problem: Problem, pose: Pose) -> Pose:
    """Generalised ICP on a working pose, where both clouds have clearly more points than their levels."""
    settings, max_distance = problem.settings, problem.settings.max_match_distance * problem.spacing
    small, large = (scan.fine * (scan.radius / problem.unit) for scan in problem.scans)
    # The library's cost takes no further residuals.
    if problem.residuals or not len(problem.moving.points) <= len(small) / 2 <= len(large) or not settings.runs("gicp"):
        return pose
    # Only the overlap takes part, so the rest is left out before its covariances are estimated.
    parts = [
        _near(problem.fixed, small, pose, max_distance),
        _near(problem.moving, large, invert_pose(pose), max_distance),
    ]
    if min(map(len, parts)) < settings.min_points:
        return pose
    preprocess = partial(small_gicp.preprocess_points, downsampling_resolution=settings.gicp_voxel * problem.spacing)
    (moving, _), (fixed, tree) = threaded_map(preprocess, parts)
    reach, iterations = settings.gicp_max_distance * problem.spacing, settings.gicp_iterations
    found = small_gicp.align(fixed, moving, tree, pose, max_correspondence_distance=reach, max_iterations=iterations)
    # A longer motion has slid along the surface, or diverged.
    fitted = problem.allowed(np.array(found.T_target_source), parts[0].mean(axis=0))
    return fitted if problem.distance(fitted, pose) < max_distance else pose


def _with_square_planes(problem: Problem, pose: Pose) -> Pose:
    """A warp in a small overlap tilts a whole room, which its other walls reveal. Unwarped clouds keep their pose."""
    settings, moving, fixed = problem.settings, problem.moving, problem.fixed
    weight = settings.square_weight * (Warp.between(moving, fixed, pose).median / problem.spacing) ** 2
    if weight < settings.free_information or not settings.runs("square_planes"):
        return pose
    scale, samples = settings.fine_icp.kernel_scales[-1] * problem.spacing, settings.verification_samples
    (overlap,) = point_to_plane(moving, fixed, pose[None], scale, samples=samples, two_way=True)
    planes = PlaneDirections.of(moving.normals), PlaneDirections.of(fixed.normals)

    def residual(poses: Poses, _: float) -> NormalEquations:
        return weight * np.trace(overlap[3:6, 3:6]) * squareness(*planes, poses) + held_at(pose, overlap[:6, :6], poses)

    return problem.fit(residual, pose[None], [scale] * settings.refine_iterations)[0]


def _refine_on_patches(problem: Problem, pose: Pose) -> Pose:
    """An input pose fitted at full resolution, where the clouds are dense and clean enough to gain by it."""
    settings, (sparse, dense) = problem.settings, problem.scans
    if len(dense.points) < settings.raw_points_per_voxel * len(dense.fine) or not settings.runs("raw_fit"):
        return pose
    count = int(np.clip(len(sparse.points) / 100, settings.stable_points, settings.exact_points))
    points, working = sparse.sample(count), problem.to_working(pose)
    deviation = SurfaceFit.at(problem, points[: settings.change_test_points], working).deviation * problem.unit
    if deviation > settings.max_raw_deviation * problem.surface.resolution:
        return pose
    fit, weak = SurfaceFit.at(problem, points, working), settings.free_information / 2
    return (
        problem.to_input(fit.refitted(weak).refitted(weak).pose) if fit.is_fitted.sum() >= settings.min_points else pose
    )


def _near(surfels: Surfels, points: Points, pose: Pose, max_distance: float) -> Points:
    """The points that the pose brings close to the surfels."""
    moved = apply_pose(pose, points)
    rows = nearest_rows(surfels, moved)
    offsets = surfels.points[rows] - moved
    return points[(rows >= 0) & (np.vecdot(offsets, offsets) < max_distance**2)]


def _overlap_residuals(problem: Problem, pose: Pose) -> NDArray[np.float32]:
    """The point-to-plane residuals of the sample points that are within one spacing of the other cloud."""
    found = find_correspondences(
        problem.moving, problem.fixed, pose[None], samples=problem.settings.verification_samples
    )
    return np.abs(found.residuals[found.within(problem.spacing)])


def _mean_squared_residual(problem: Problem, pose: Pose) -> float:
    residuals = _overlap_residuals(problem, pose)
    return float(np.square(residuals).mean()) if residuals.size else np.inf
