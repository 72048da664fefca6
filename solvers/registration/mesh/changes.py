"""Parts that have changed. The pose that is best over the whole scan may then be right nowhere.

It can tilt until both sides of a step are nearly on the surface. On flat faces it can even put one face of the stable
part and another of the moved part exactly on it. What marks the right pose is one large side of the scan, all of which
lies on the surface to the scanner's noise.
"""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.geometry.robust_fit import (
    STABLE_DEVIATIONS,
    cauchy_weights,
    consensus_steps,
    weighted_step,
)
from alignlab.solvers.registration.mesh.scan import Scan
from alignlab.solvers.registration.mesh.settings import SETTINGS
from alignlab.solvers.registration.mesh.walls import spread_directions, wall_variants

_MAJORITY = 0.5


def stable_pose(scan: Scan, pose: Pose, rng: np.random.Generator) -> Pose | None:
    """A nearby pose that fits the unchanged part clearly better than this one does; None if there is none.

    If that part is one side of the scan, the scan's later fits are confined to it.
    """
    points = scan.points[: SETTINGS.screening_points]
    jacobian, (heights, _, _) = scan.linearise(pose, points)
    if (np.abs(heights) > STABLE_DEVIATIONS * scan.noise).mean() < SETTINGS.min_misplaced:
        return None
    (to_beat,), _ = _scores(scan, pose[None], points)
    poses = np.concatenate(
        [
            _fitted_to_sides(scan, pose[None], spread_directions(SETTINGS.fitted_sides)),
            pose @ scan.motions.poses(consensus_steps(points, jacobian, heights, scan.noise, rng)),
        ]
    )
    # One side may leave a motion open, or lie on the wrong face, so the best are fitted again from other starts.
    for _ in range(SETTINGS.side_rounds):
        scores, sides = _scores(scan, poses, points[: SETTINGS.ranking_points])
        order = np.argsort(-scores)
        refitted = []
        for row in order[scan.metric.distinct(poses[order], SETTINGS.same_pose)][: SETTINGS.kept_sides]:
            depths = scan.smooth @ sides[row, :3]
            inside = scan.smooth[depths <= np.quantile(depths, SETTINGS.wide_side)]
            starts = np.concatenate([poses[row, None], wall_variants(scan, poses[row], inside)])
            refitted += [poses[row, None], _fitted_to_sides(scan, starts, sides[row, None, :3], SETTINGS.wide_side)]
        poses = np.concatenate(refitted)
    scores, sides = _scores(scan, poses, points)
    if scores.max() < to_beat + SETTINGS.min_side_gain:
        return None
    if scores.max() > _MAJORITY:
        scan.fit_only_behind(sides[scores.argmax()])
    return poses[scores.argmax()]


def _fitted_to_sides(scan: Scan, poses: Poses, directions: Points, share: float = SETTINGS.narrow_side) -> Poses:
    """ICP on the `share` of the scan that lies least far along each direction. Either may be one for all."""
    schedule = SETTINGS.side_icp
    points = np.vstack([scan.points[: schedule.points // 2], scan.mixed[: schedule.points // 2]])
    limits = np.quantile(directions @ scan.points[: SETTINGS.ranking_points].T, share, axis=1, keepdims=True)
    is_inside = directions @ points.T <= limits
    for scale in schedule.kernel_scales:
        heights, normals, _ = scan.project(poses, points)
        weights = cauchy_weights(heights, max(scale * scan.radius, 2 * scan.noise)) * is_inside
        poses = poses @ scan.motions.poses(weighted_step(scan.motions.jacobian(points, normals), heights, weights))
    return poses


def _scores(scan: Scan, poses: Poses, points: Points) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How well each pose shows a stable part, and the plane (k, 4) behind which its largest clean side lies.

    A score is about 0 if most points are off the surface. Otherwise it is a quarter of the share that is on it, plus
    the share of the clean side if that is most of the scan.
    """
    directions = spread_directions(SETTINGS.scored_sides)
    depths = directions @ points.T
    orders = np.argsort(depths)
    is_off = np.abs(scan.project(poses, points).heights) > STABLE_DEVIATIONS * scan.noise
    # Along each direction, a side ends where the points on the surface most outweigh those off it.
    gains = np.where(is_off, np.float32(-SETTINGS.misplaced_weight), np.float32(1))
    totals = gains[:, orders].cumsum(axis=2).reshape(len(poses), -1)
    best, end = np.divmod(totals.argmax(axis=1), len(points))
    side, on_surface = totals.max(axis=1) / len(points), 1 - is_off.mean(axis=1)
    scores = (on_surface >= _MAJORITY) * (on_surface / 4 + side * (side >= _MAJORITY)) + side / 100
    return scores, np.column_stack([directions[best], -depths[best, orders[best, end]]])
