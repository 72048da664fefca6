"""Parts that have changed. The pose that is best over the whole scan may then be right nowhere.

It can tilt until both sides of a step are nearly on the surface. On flat faces it can even put one face of the stable
part and another of the moved part exactly on it. What marks the right pose is one large side of the scan, all of which
lies on the surface to the scanner's noise.
"""

from collections.abc import Callable, Iterable

import numpy as np

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.auto.exact.search import search_surface
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier, is_behind
from alignlab.solvers.registration.auto.exact.walls import on_other_faces
from alignlab.solvers.registration.geometry.axes import spread_directions
from alignlab.solvers.registration.geometry.gauss_newton import Array
from alignlab.solvers.registration.geometry.robust_fit import STABLE_DEVIATIONS, consensus_steps

_MAJORITY = 0.5
# The parts of the scan in the sides that are fitted first, and then again.
_NARROW_SIDE, _WIDE_SIDE = 0.4, 0.55
# A clean side is looked for along so many directions, and then by tilting the best by these angles.
_SCORED_SIDES, _TILTS = 100, (0.16, 0.08, 0.04)


def stable_poses(verifier: ExactVerifier, pose: Pose, proposals: Callable[[], Iterable[Poses]]) -> Poses:
    """A pose that fits the unchanged part clearly better than this one does, and then its competitors; or none.

    If that part is one side of the scan, the verifier's later fits are confined to it.
    """
    problem, settings, none = verifier.problem, verifier.problem.settings, np.empty((0, 4, 4))
    points, least_gain = verifier.points[: settings.subsample_points], settings.min_misplaced
    residuals, normals, _ = problem.project(pose, points)
    misplaced = np.mean(np.abs(residuals) > STABLE_DEVIATIONS * verifier.noise)
    if misplaced < settings.min_misplaced or not settings.runs("changes"):
        return none
    (to_beat,), _ = _scores(verifier, pose[None], points)
    steps = consensus_steps(problem.motions, points, normals, residuals, verifier.noise, verifier.rng)
    fitted = _fitted_to_sides(verifier, pose[None], spread_directions(settings.view_directions), _NARROW_SIDE)
    poses = np.concatenate([fitted, pose @ problem.motions.poses(steps)])
    # One side may leave a motion open, or lie on the wrong face, so the best are fitted again from other starts.
    for _ in range(2 * settings.runs("side_refits")):
        scores, sides = _scores(verifier, poses, points[: settings.exact_ranking_points])
        order, refitted = np.argsort(-scores), []
        for row in order[problem.metric.distinct(poses[order], verifier.resolution)][: settings.exact_rounds]:
            depths = verifier.smooth @ sides[row, :3]
            inside = verifier.smooth[depths <= np.quantile(depths, _WIDE_SIDE)]
            starts = np.array([poses[row], *on_other_faces(verifier, poses[row], inside)])
            refitted += [poses[row, None], _fitted_to_sides(verifier, starts, sides[row, None, :3], _WIDE_SIDE)]
        poses = np.concatenate(refitted)
    scores, sides = _scores(verifier, poses, points)
    best, score, side, competitors = poses[scores.argmax()], scores.max(), sides[scores.argmax()], none
    # What has changed can mislead a search on the whole scan: a side may fit elsewhere too, or only elsewhere.
    fractions = np.array([is_behind(each, points).mean() for each in sides])
    row = scores.argmax() if score > _MAJORITY else fractions.argmax()
    may_gain = to_beat < _MAJORITY or score >= to_beat + least_gain
    if may_gain and min(fractions[row], misplaced) >= settings.min_searched_side and settings.runs("side_search"):
        # A clean side that is less than half of the scan may be the part that has moved, so then both halves are tried.
        half = np.append(sides[row, :3], -np.median(points @ sides[row, :3]))
        parts = (
            verifier.points[is_behind(each, verifier.points)]
            for each in ([side] if score > _MAJORITY else [half, -half])
        )
        competitors = np.concatenate(
            [search_surface(ExactVerifier(problem, each), poses[row, None], proposals()) for each in parts]
        )
        scores, sides = _scores(verifier, competitors, points)
        if scores.max() >= score + least_gain:
            best, score, side = competitors[scores.argmax()], scores.max(), sides[scores.argmax()]
    if score < to_beat + least_gain:
        return none
    if score > _MAJORITY:
        verifier.fit_only_behind(side)
    return np.array([best, *competitors[problem.metric.distances(competitors, best) > settings.reach]])


def _fitted_to_sides(verifier: ExactVerifier, poses: Poses, directions: Points, fraction: float) -> Poses:
    """ICP on the fraction of the scan that lies least far along each direction. Either may be one for all."""
    schedule = verifier.problem.settings.side_icp
    points = np.vstack([verifier.points[: schedule.samples // 2], verifier.mixed[: schedule.samples // 2]])
    limits = np.quantile(directions @ verifier.points[: 2 * schedule.samples].T, fraction, axis=1, keepdims=True)
    return verifier.icp(poses, schedule, points, weights=directions @ points.T <= limits)


def _scores(verifier: ExactVerifier, poses: Poses, points: Points) -> tuple[Array, Array]:
    """How well each pose shows a stable part, and the plane (k, 4) behind which its largest clean side lies.

    A score is about 0 if most points are off the surface. Otherwise it is a quarter of the fraction that is on it, plus
    the fraction in the clean side if that is most of the scan.
    """
    problem, axes = verifier.problem, verifier.problem.moving_axes
    is_off = np.abs(problem.project(poses, points).residuals) > STABLE_DEVIATIONS * verifier.noise
    gains, on_surface = np.where(is_off, np.float32(-problem.settings.misplaced_weight), 1), 1 - is_off.mean(axis=1)
    # Directions are spread evenly for the scan stretched into a ball, since a flat one has most of its sides edge-on.
    stretch = axes.frame[:3, :3].T / np.sqrt(axes.variances.clip(min=verifier.noise**2))[:, None]
    side, planes = _cleanest_sides(gains, points, spread_directions(_SCORED_SIDES) @ stretch)
    for row in np.flatnonzero(on_surface >= _MAJORITY):
        for tilt in _TILTS:
            direction = np.linalg.solve(stretch.T, planes[row, :3])
            tilted = np.vstack([direction, direction + tilt * np.linalg.norm(direction) * spread_directions(12)])
            (side[row],), (planes[row],) = _cleanest_sides(gains[row, None], points, tilted @ stretch)
    return (on_surface >= _MAJORITY) * (on_surface / 4 + side * (side >= _MAJORITY)) + side / 100, planes


def _cleanest_sides(gains: Array, points: Points, directions: Points) -> tuple[Array, Array]:
    """For each row of the points' gains (k, n), their largest total behind a plane, over n; and that plane (k, 4)."""
    depths = directions @ points.T
    orders = np.argsort(depths)
    totals = gains[:, orders].cumsum(axis=2).reshape(len(gains), -1)
    best, end = np.divmod(totals.argmax(axis=1), len(points))
    return totals.max(axis=1) / len(points), np.column_stack([directions[best], -depths[best, orders[best, end]]])
