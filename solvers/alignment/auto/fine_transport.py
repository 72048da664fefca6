"""Refining the best coarse fits on all samples."""

from functools import partial
from typing import Any

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import component_labels, geodesics
from alignlab.solvers.alignment.auto.blend import Candidate, left_out_distances
from alignlab.solvers.alignment.auto.coarse_transport import CoarseFit, gromov_weight, local_minima
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common import couplings
from alignlab.solvers.alignment.common.maps import NeighbourMap, unit_rows

# Losses are divided by the variance of the geodesics. Below the first the sets are copies of each other, and above the
# second they differ much in shape.
_EXACT_LOSS, _POOR_LOSS = 1e-3, 0.3
# A hypothesis competes if its loss is within this factor of the best, plus the second over the number of samples.
_COMPETING_FACTOR, _SAMPLING_LOSS = 1.15, 2
# The mean geodesic between a sample's matches under two fits, above which they are different hypotheses.
_DISTINCT_DISTANCE = 0.3
_EXACT_STEPS, _MAX_EXACT_PAIRS = 3, 300**2


class Transport:
    """Places Y by its geodesics, and X by the barycentric projection of a coupling, from the `fits` of landmarks."""

    def __init__(self, x: Matrix, y: Matrix, fits: list[CoarseFit], settings: Settings) -> None:
        self.sets, self.fits, self.best, self.settings = (x, y), fits, fits[0], settings
        self.map = partial(NeighbourMap, preprocess=unit_rows if self.best.at_unit_length else np.asarray)
        self.name = f"geodesics over {self.best.neighbours} neighbours" + " of unit rows" * self.best.at_unit_length

    def refined(self, anchors: Rows) -> tuple[CommonSpace, Rows | None]:
        """Transport between all samples; and each x's likeliest partner, unless the sets are copies of each other."""
        paths = (geodesics(side.graph).astype(np.float32) for side in self.best.sides)
        within_x, within_y = (each / each.mean() for each in paths)
        (x, y), y_coordinates = self.sets, couplings.classical_mds(within_y).astype(float)
        refined = (self._minimised(fit, within_x, within_y, anchors) for fit in self._hypotheses())
        (loss, best), *others = sorted(refined, key=lambda result: result[0])
        # A loss near zero shows that the sets are copies of each other, so little is allowed for sampling noise then.
        max_loss = _COMPETING_FACTOR * loss + min(_SAMPLING_LOSS / min(best.shape), 3 * loss) + 1e-5
        competing = [other for its_loss, other in others if its_loss <= max_loss and _differ(best, other, within_y)]
        confidence = couplings.mass_near_matches(sum(competing, best), within_y, best.argmax(axis=1))

        notes = []
        if competing:
            cause = "the anchors leave" if len(anchors) else "with no anchors, the shapes leave"
            notes.append(f"{cause} a reflection or rotation open: a quite different alignment fits nearly as well")
        if loss > _POOR_LOSS:
            notes.append("the sets differ much in shape, or the anchors contradict it; check the matches")
        for name, rows, anchored in zip("XY", (x, y), anchors.T, strict=True):
            components = component_labels(self.map.keywords["preprocess"](rows), self.best.neighbours)
            if (count := components.max() + 1) > max(1, len(set(components[anchored]))):
                notes.append(f"{name} falls into {count} connected components, joined where nearest; anchor each")
        maps = self.map(x, _projected(best, y_coordinates)), self.map(y, y_coordinates), self.map(x, confidence)
        space = CommonSpace(*maps, f"transport on {self.name}", tuple(notes), crowding_cost=0)
        return space, None if loss < _EXACT_LOSS else best.argmax(axis=1)

    def candidate(self, space: CommonSpace, anchors: Rows, rng: np.random.Generator) -> Candidate:
        """The refined `space`, with left-out distances from the landmarks alone, which understate it a little."""
        xs, ys = self.best.sides

        def embed(fewer: Rows) -> tuple[Matrix, Matrix]:
            minima = local_minima(self.best.sides, fewer, self.settings.random_starts_with_anchors, rng)
            placed = couplings.barycentric_projection(min(minima, key=lambda each: each[0])[1], ys.isomap[ys.rows])
            return NeighbourMap(xs.isomap[xs.rows], placed)(xs.isomap), ys.isomap

        # Three anchors less one leave a reflection open, so the loss has a say in its weight too.
        extra_weight = 0.5 / max(self.best.loss, _EXACT_LOSS)
        return Candidate(space, left_out_distances(embed, anchors, self.settings.folds), extra_weight)

    def _hypotheses(self) -> list[CoarseFit]:
        """The best fit, and up to two that come close in loss but differ from every better one."""
        max_loss = _COMPETING_FACTOR * self.best.loss + _SAMPLING_LOSS / min(self.best.coupling.shape)
        kept: list[CoarseFit] = []
        for fit in self.fits:
            if fit.loss <= max_loss and all(_differ(fit.coupling, k.coupling, fit.sides[1].within) for k in kept):
                kept.append(fit)
        return kept[:3] or [self.best]

    def _minimised(self, start: CoarseFit, within_x: Matrix, within_y: Matrix, anchors: Rows) -> tuple[float, Matrix]:
        """The fused Gromov-Wasserstein loss on all samples, and its entropic coupling after epsilon scaling."""
        linear: Any = couplings.signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        linear = linear.astype(np.float32)
        cost_at = partial(couplings.fused_cost, linear, within_x, within_y, gromov_weight(anchors))
        coupling, variance = np.zeros_like(linear), within_x.var() + within_y.var()
        coupling[np.ix_(*(side.rows for side in start.sides))] = start.coupling
        loss: Any = np.vdot(cost := cost_at(coupling), coupling)
        for fraction in self.settings.epsilon_schedule:
            coupling = couplings.quick_transport(cost, max(fraction * float(min(loss, start.loss * variance)), 1e-5))
            loss = np.vdot(cost := cost_at(coupling), coupling)
        # Entropy blurs the coupling. Exact steps undo that, and are worth their time on small sets and on near copies.
        if coupling.size > _MAX_EXACT_PAIRS and (loss / variance > 0.01 or len(within_x) != len(within_y)):
            return float(loss / variance), couplings.quick_transport(cost, float(loss) / 4)
        for _ in range(_EXACT_STEPS):
            coupling = couplings.exact_transport(cost.astype(float), *map(couplings.uniform, cost.shape))
            loss = np.vdot(cost := cost_at(coupling), coupling)
        # A softer coupling shows each x's other likely matches, and averages out the sampling noise.
        return max(float(loss / variance), 0), couplings.entropic_relaxation(cost, coupling)


def _differ(first: Matrix, second: Matrix, within_y: Matrix) -> bool:
    return bool(first.sum(axis=1) @ within_y[first.argmax(axis=1), second.argmax(axis=1)] > _DISTINCT_DISTANCE)


def _projected(coupling: Matrix, y_coordinates: Matrix) -> Matrix:
    """The barycentric projection; at a smaller epsilon, if it would draw all of X into the middle of Y."""
    for _ in range(10):
        placed = couplings.barycentric_projection(coupling, y_coordinates)
        if placed.var(axis=0).sum() >= y_coordinates.var(axis=0).sum() / 2:
            break
        coupling = couplings.quick_transport(-np.log(coupling + 1e-30), epsilon=0.5)
    return placed
