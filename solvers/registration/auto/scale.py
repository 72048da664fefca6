"""Scale: fitting it to a pose, searching for an unknown one, and guessing a change of units."""

import itertools
import logging
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Pose, apply_pose
from alignlab.solvers.registration.auto.free_directions import free_directions
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.preprocess import Pair, PreparedCloud
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.geometry.correspondences import find_correspondences
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.se3 import from_twists

log = logging.getLogger(__name__)

# Millimetres, centimetres, inches, feet and metres; kilometres are only ever mixed up with the metric ones.
_UNITS = (0.001, 0.01, 0.0254, 0.3048, 1.0)
_UNIT_FACTORS = sorted({*(first / second for first, second in itertools.permutations(_UNITS, 2)), 1e6, 1e3, 1e-3, 1e-6})
# A fitted factor this close to a change of units is taken for it.
_UNIT_TOLERANCE = 0.005
# Levenberg damping, as a fraction of the total weight. It keeps the scale of a plane or a corner where it is.
_DAMPING = 1e-4


class ScaleFit(NamedTuple):
    """A factor for the source, the input pose that follows it, and the fraction by which it lowers the robust cost."""

    factor: float
    pose: Pose
    gain: float


class ScaledSearch(NamedTuple):
    """A factor for the source, and the hypotheses for the pair in which it has been applied."""

    factor: float
    hypotheses: HypothesisSet

    @staticmethod
    def at(source: PreparedCloud, target: PreparedCloud, factor: float, pose: Pose) -> "ScaledSearch":
        """With the one hypothesis that is nearest to an input pose of the scaled source."""
        hypotheses = HypothesisSet(Pair(source.scaled(factor), target))
        hypotheses.optimise_and_add(hypotheses.pair.to_working(pose)[None])
        return ScaledSearch(factor, hypotheses)

    @property
    def log_odds(self) -> float:
        return float(self.hypotheses.log_odds(self.hypotheses.members).max())

    @property
    def is_beyond_doubt(self) -> bool:
        return self.log_odds >= SETTINGS.stop_scale_logit


def fit_scale(pair: Pair, pose: Pose) -> ScaleFit:
    """Robust point-to-plane ICP over similarities, from a working pose."""
    factor, costs = 1.0, []
    for kernel_scale in SETTINGS.scale_kernel_scales:
        moving = pair.moving.scaled(factor)
        found = find_correspondences(moving, pair.fixed, pose[None], samples=SETTINGS.scale_samples)
        rows, residuals, tangential, cosines = (values[0] for values in found)
        weights = (cosines / (1 + (residuals / (kernel_scale * pair.spacing)) ** 2)) ** 2 * (tangential < pair.spacing)
        points, normals = apply_pose(pose, moving.points[: len(rows)]), pair.fixed.normals[rows]
        step, motion = _similarity_step(points, normals, residuals, weights)
        factor, pose = factor * step, motion @ pose @ np.diag([1 / step] * 3 + [1])
        costs.append(residuals[(rows >= 0) & (tangential < pair.spacing) & (np.abs(residuals) < pair.spacing)])
    before, after = (np.abs(each).mean() if each.size else 0.0 for each in (costs[0], costs[-1]))
    # Where the target is the moving cloud, enlarging it is the same as shrinking the source.
    if pair.swapped:
        pose = pose.copy()
        pose[:3, 3] /= factor
        factor = 1 / factor
    rigid = pair.to_input(pose)
    rigid[:3, 3] += (1 - factor) * rigid[:3, :3] @ pair.source.frame[:3, 3]
    return ScaleFit(factor, rigid, float(1 - after / before) if before else 0.0)


def search_scales(source: PreparedCloud, target: PreparedCloud, factors: Iterable[float]) -> ScaledSearch | None:
    """A quick search at each factor, until one is beyond doubt. Returns the best, with its factor fitted."""
    found: list[ScaledSearch] = []
    for factor in factors:
        log.info("searching with the source times %.6g", factor)
        hypotheses = HypothesisSet(Pair(source.scaled(factor), target))
        search_poses(hypotheses, quick=True)
        found.append(_refitted(source, ScaledSearch(factor, hypotheses)))
        if found[-1].is_beyond_doubt:
            break
    return max(found, key=lambda each: each.log_odds, default=None)


def estimate_scale(source: PreparedCloud, target: PreparedCloud, first: float = 1.0) -> float:
    """The factor for the source under which the clouds fit best.

    Args:
        first: A factor to try before those around the ratio of the clouds' radii, if the sizes allow it.
    """
    ratio, steps = (
        target.radius / source.radius,
        sorted(range(-SETTINGS.scale_steps, SETTINGS.scale_steps + 1), key=abs),
    )
    factors = [first] * (_quotient(first, ratio) < SETTINGS.wide_size_ratio) + [
        ratio * SETTINGS.scale_step**n for n in steps
    ]
    found = search_scales(source, target, factors)
    assert found is not None
    return polished(source, found)


def polished(source: PreparedCloud, found: ScaledSearch) -> float:
    """The factor, fitted once more on the working points and then on the raw ones."""
    found = _refitted(source, found)
    pair, factor = found.hypotheses.pair, found.factor
    points = apply_pose(pair.to_input(found.hypotheses.best().pose), pair.source.subsample)
    centre, target = points.mean(axis=0), pair.target
    neighbours = range(1, min(SETTINGS.raw_normal_neighbours, len(target.raw)) + 1)
    for _ in range(SETTINGS.raw_iterations):
        distances, rows = target.tree.query(points, neighbours)
        inside = distances[:, 0] < np.minimum(distances[:, -1] / 2, pair.spacing * pair.unit)
        if inside.sum() < SETTINGS.raw_min_correspondences:
            break
        normals, _ = fit_planes(target.raw, rows[inside])
        residuals = np.vecdot(target.raw[rows[inside, 0]] - points[inside], normals) / pair.unit
        kernel_scale = SETTINGS.raw_kernel_scale * np.median(np.abs(residuals)) + np.finfo(float).eps
        local = (points - centre) / pair.unit
        step, motion = _similarity_step(local[inside], normals, residuals, (1 + (residuals / kernel_scale) ** 2) ** -2)
        factor, points = factor * step, centre + pair.unit * apply_pose(motion, local)
    return factor


def fitting_factor(source: PreparedCloud, target: PreparedCloud, logit_to_beat: float) -> float | None:
    """A factor for the source under which the clouds fit beyond doubt: a change of units, or their ratio of sizes."""
    ratio = target.radius / source.radius
    near = [factor for factor in _UNIT_FACTORS if _quotient(factor, ratio) < SETTINGS.scan_size_ratio]
    factors = sorted(near, key=lambda factor: _quotient(factor, ratio))[: SETTINGS.unit_factors_tried]
    if all(_quotient(factor, ratio) > np.sqrt(SETTINGS.scale_step) for factor in (1, *factors)):
        factors.append(ratio)
    found = search_scales(source, target, factors)
    if found is None or not found.is_beyond_doubt or found.log_odds <= logit_to_beat:
        return None
    # A plane or a pipe that is free to slide says nothing of the units.
    if free_directions(found.hypotheses.pair, found.hypotheses.best()):
        return None
    factor = polished(source, found)
    return next((unit for unit in near if _quotient(unit, factor) < 1 + _UNIT_TOLERANCE), factor)


def _refitted(source: PreparedCloud, start: ScaledSearch) -> ScaledSearch:
    """With the scale fitted to the best pose."""
    pair = start.hypotheses.pair
    fit = fit_scale(pair, start.hypotheses.best().pose)
    return ScaledSearch.at(source, pair.target, start.factor * fit.factor, fit.pose)


def _similarity_step(
    points: Points, normals: Points, residuals: NDArray[np.floating], weights: NDArray[np.floating]
) -> tuple[float, Pose]:
    """The Gauss-Newton step that moves points by their residuals along the normals: its scale, and its matrix."""
    total = weights.sum() + 1e-9
    centre = weights @ points / total
    offsets = points - centre
    jacobian = np.column_stack([np.cross(offsets, normals), normals, np.vecdot(offsets, normals)])
    weighted = jacobian.T * weights
    step = np.linalg.solve(weighted @ jacobian + _DAMPING * total * np.eye(7), weighted @ residuals)
    factor, motion = float(np.exp(step[6].clip(-0.1, 0.1))), from_twists(step[None, :6])[0]
    motion[:3, :3] *= factor
    motion[:3, 3] += centre - motion[:3, :3] @ centre
    return factor, motion


def _quotient(first: float, second: float) -> float:
    """The larger over the smaller."""
    return max(first / second, second / first)
