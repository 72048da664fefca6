"""The choice among the finalists and how far to trust it, from the exact distances of all the scan's points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alignlab.core.poses import Pose, Poses
from alignlab.solvers.registration.auto.exact.verifier import ExactVerifier
from alignlab.solvers.registration.auto.surface_fit import SurfaceFit, fit_similarity
from alignlab.solvers.registration.auto.verdict import Assessment, Failure, weigh
from alignlab.solvers.registration.geometry.gauss_newton import Array
from alignlab.solvers.registration.geometry.robust_fit import STABLE_DEVIATIONS

# No search is exhaustive.
_MAX_CONFIDENCE = 0.99
# A step along a motion that fewer points resist only follows their noise; with the second count it is exact enough.
_FEWEST_POINTS, _FIRM_POINTS = 6.0, 40.0


class Fitted(NamedTuple):
    """With the fraction of the scan that lies within reach of the surface, and the fraction that lies on it."""

    assessment: Assessment
    near: float
    stable: float


def assess(
    verifier: ExactVerifier, finalists: Poses, beaten: Poses, guess: Pose | None, *, is_confirmed: bool
) -> Fitted:
    """The best finalist, or of those that tie with it the one nearest to the guess.

    Args:
        finalists: The likeliest comes first.
        beaten: Poses that cannot be the answer, but can still cast doubt on it.
        is_confirmed: Whether the levels show the part to be here, so that a loose fit is the part's own shape.
    """
    problem, settings = verifier.problem, verifier.problem.settings
    fits = [
        _refitted(verifier, pose) for pose in verifier.icp(_unbeaten(verifier, finalists), settings.exact_final_icp)
    ]
    fits += [] if guess is None else [_refitted(verifier, guess, _FIRM_POINTS)]
    best = fits[0]
    # The search ranked them on samples, which may hold none of the few points that tell two poses apart.
    for fit in fits[1:]:
        if (not len(beaten) or problem.distance(fit.pose, best.pose) > settings.reach) and _margin(fit, best, best) > 1:
            best = fit
    if guess is not None:
        tied = (fit for fit in fits if _margin(best, fit) < settings.sure_z and fit.deviation <= 1.2 * best.deviation)
        best = min(tied, key=lambda fit: problem.distance(fit.pose, guess))
    others = [fit for fit in fits if fit is not best] + [_refitted(verifier, pose) for pose in beaten]
    # Where a range of poses fits equally, a guess within it is better evidence than its middle.
    pose = best.pose if guess is not None and best is fits[-1] else _centred(verifier, best.pose)
    best = _refitted(verifier, pose, _FIRM_POINTS)

    is_near = np.abs(best.residuals) <= settings.reach
    near, stable = float(is_near.mean()), float((is_near & best.is_stable).mean())
    if failure := _misfit(verifier, best, near, is_confirmed):
        assessment = Assessment(problem.to_input(best.pose), *failure)
    else:
        assessment = _weighed(best, others)
    return Fitted(replace(assessment, residual=best.rms_residual, changed=1 - stable / (near or 1)), near, stable)


def fit_with_scale(verifier: ExactVerifier, pose: Pose) -> tuple[Pose, float]:
    settings = verifier.problem.settings
    scales = [settings.reach / 2, settings.reach / 2, *settings.exact_icp.kernel_scales]
    points = verifier.mixed[: settings.exact_ranking_points]
    return fit_similarity(
        verifier.problem, points, pose, np.clip([*scales, settings.exact_resolution], verifier.noise, None)
    )


def _refitted(verifier: ExactVerifier, pose: Pose, min_points: float = _FEWEST_POINTS) -> SurfaceFit:
    """It omits the motions that fewer than `min_points` points of a dense scan resist."""
    fit = SurfaceFit.at(verifier.problem, verifier.points, pose, verifier.is_fitted)
    return fit.refitted(min(min_points / len(fit.points), np.sqrt(min_points) / 1000))


def _unbeaten(verifier: ExactVerifier, finalists: Poses) -> Poses:
    """Without those that a sample is enough to rule out by a wide margin in favour of the first."""
    problem, settings = verifier.problem, verifier.problem.settings
    first, *others = (SurfaceFit.at(problem, verifier.points[: settings.subsample_points], pose) for pose in finalists)
    margins = (_margin(first, other, least=settings.exact_resolution) for other in others)
    return finalists[[True, *(margin < settings.sure_z + 2 for margin in margins)]]


def _margin(first: SurfaceFit, second: SurfaceFit, noise_of: SurfaceFit | None = None, least: float = 0.0) -> float:
    """By how many standard errors the points favour the first pose over the second, at the first's noise by default.

    A point that lies off the surface under both, as in a dent, favours neither. Those that differ clearly are counted,
    as in McNemar's test. The rest, which are all there is on a gently curved surface, add their change in chi-square.
    """
    settings = first.problem.settings
    sizes = np.abs([first.residuals, second.residuals]) / max((noise_of or first).deviation, least)
    own, other = sizes[:, sizes.min(axis=0) <= STABLE_DEVIATIONS]
    ahead, behind = other - own > settings.sure_z, own - other > settings.sure_z
    changes = (other**2 - own**2)[~ahead & ~behind]
    total, gained, lost = changes.sum(), ahead.sum(), behind.sum()
    diffuse = min(np.sqrt(abs(total)) * settings.diffuse_weight, abs(total) / (np.linalg.norm(changes) or 1))
    by_ratio = settings.sure_z * np.log((gained + 1) / (lost + 1)) / np.log(settings.sure_ratio)
    counted = min((gained - lost) / np.sqrt(max(gained + lost, 1)), by_ratio, key=abs)
    return float(counted + np.copysign(max(diffuse - 1, 0), total))


def _weak_steps(fit: SurfaceFit, fraction: float, count: float) -> Array:
    """The unit steps (k, 6) that are resisted by under that fraction of the points, or that count."""
    eigenvalues, steps = fit.problem.motions.eigenmotions(fit.equations(fit.pose[None], fit.deviation)[0])
    return steps[eigenvalues < max(fraction, count / max(fit.is_fitted.sum(), 1))]


def _centred(verifier: ExactVerifier, pose: Pose) -> Pose:
    """The posterior mean along each motion that only the scan's outline stops, where it reaches the mesh's edges.

    The loss is flat between those stops, so Gauss-Newton would leave the pose at whichever it came from.
    """
    fit = _refitted(verifier, pose)
    problem, pose, settings = fit.problem, fit.pose, fit.problem.settings
    offsets, fitted = np.linspace(-2, 2, 61) * settings.precision * fit.deviation, fit.points[verifier.is_fitted]
    for step in [] if problem.surface.resolution else _weak_steps(fit, 0.0, _FIRM_POINTS):
        poses = pose @ problem.motions.poses(np.outer(offsets, step))
        ends = np.abs(problem.project(poses[[0, -1]], fitted).residuals) / fit.deviation
        points = fitted[(np.abs(ends[0] - ends[1]) > 1) & (ends.max(axis=0) > 2)][: settings.exact_ranking_points]
        if len(points) and settings.runs("centring"):
            sizes = problem.project(poses, points).residuals / fit.deviation
            losses = np.square(sizes).clip(max=(2 * STABLE_DEVIATIONS) ** 2).sum(axis=1) / 2
            pose = pose @ problem.motions.poses(step * np.average(offsets, weights=np.exp(losses.min() - losses)))
    return pose


def _misfit(verifier: ExactVerifier, fit: SurfaceFit, near: float, is_confirmed: bool) -> tuple[Failure, float] | None:
    """Why the best pose is no answer, if it is none."""
    problem, settings = fit.problem, fit.problem.settings
    if near < 0.5:
        return Failure.OFF_SURFACE, near
    if fit.is_stable.mean() < 1 - settings.min_misplaced / 10 or fit.deviation > 2 * verifier.noise:
        pose, factor = fit_with_scale(verifier, fit.pose)
        # Moulded and cast parts shrink by less than this.
        if abs(factor - 1) > settings.min_scale_error / 2:
            scaled = SurfaceFit.at(problem, fit.points, pose, verifier.is_fitted)
            closer = min(scaled, fit, key=lambda each: each.deviation)
            after, before = (
                (np.abs(each.residuals) > STABLE_DEVIATIONS * closer.deviation).sum() for each in (scaled, fit)
            )
            if after < before / 2 and _margin(scaled, fit, closer) >= settings.sure_z:
                return Failure.SCALE, 1 / factor if problem.swapped else factor
    is_loose = fit.deviation > np.clip(2 * verifier.noise, settings.max_deviation, 2 * settings.max_deviation)
    return (Failure.LOOSE_FIT, fit.deviation * problem.unit) if is_loose and not is_confirmed else None


def _weighed(best: SurfaceFit, others: list[SurfaceFit]) -> Assessment:
    """By its margins over the other fits, and over its own displacements by `precision` along the weak motions."""
    problem, settings, motions = best.problem, best.problem.settings, best.problem.motions
    precision = max(settings.precision * best.deviation, problem.surface.resolution / problem.unit)
    exact = SurfaceFit.at(problem, best.points, best.pose, best.is_fitted)
    weak, firmness = _weak_steps(exact, settings.weak_information, 4 * settings.sure_z**2), []
    for step in weak:
        rotation, translation = np.split(motions.basis[:6] @ step, 2)
        farthest = np.linalg.norm(np.cross(rotation, best.points) + translation, axis=1).max()
        poses = best.pose @ motions.poses(np.outer([1, -1], step * precision / farthest))
        firmness += [
            settings.outline_weight * min(_margin(exact, SurfaceFit.at(problem, best.points, each)) for each in poses)
        ]
    distinct = problem.metric.distinct(np.array([fit.pose for fit in (best, *others)]), precision)
    others = [others[row - 1] for row in distinct[1:]]
    margins = [_margin(best, other) for other in others]
    competitors = [other.pose for other, margin in zip(others, margins, strict=True) if margin < settings.sure_z]
    confidence = _MAX_CONFIDENCE / (1 + np.exp(-np.square(np.clip([*margins, *firmness], 0, None)) / 2).sum())
    free = weak[np.less(firmness, settings.sure_z)]
    return weigh(
        problem,
        best.pose,
        float(confidence),
        competitors=competitors,
        is_tied=bool(competitors),
        free_steps=free,
        resolution=precision,
    )
