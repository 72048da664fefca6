"""The search for the neighbour graph under which two sets are most alike, on a few landmarks of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment import couplings
from alignlab.solvers.alignment.maps import unit_rows

_LANDMARKS = 100
_MOST_ANCHORS = 50
_STEPS = 15
_NARROWEST, _NARROW, _WIDEST = 5, 10, 100
# On noisy samples a narrow graph can reach a low loss by chance, so it must win by this factor.
_HANDICAP = 1.3
# Rows of fewer values lose too much when their length is taken away.
_NARROWEST_FOR_UNIT_ROWS = 5
# Random starts find the fits that the anchors do not suggest. A few anchors leave few of those.
_STARTS, _STARTS_WITH_ANCHORS, _FEW_ANCHORS = 24, 4, 3
# At this many anchors, the geodesics to them weigh as much as all the others.
_ANCHORS_AT_HALF_WEIGHT = 5


@dataclass(frozen=True)
class Geometry:
    """How distances within a set are measured. They are scaled, since transport takes the densities to be alike."""

    unit: bool
    neighbours: int
    handicap: float = 1.0

    @property
    def view(self) -> Callable[[Matrix], Matrix]:
        return unit_rows if self.unit else np.asarray

    def paths(self, rows: Matrix, sources: Rows | None = None) -> Matrix:
        return geodesics(neighbour_graph(self.view(rows), self.neighbours, scaled=True), sources)

    def __str__(self) -> str:
        return f"geodesics over {self.neighbours} neighbours" + (" of rows at unit length" * self.unit)


@dataclass(frozen=True, eq=False)
class RoughFit:
    """A coupling of landmarks, and its loss over the variance of the geodesics."""

    loss: float
    geometry: Geometry
    x_landmarks: Rows
    y_landmarks: Rows
    coupling: Matrix


def gromov_weight(anchors: Rows) -> float:
    """The alpha of the fused loss."""
    return _ANCHORS_AT_HALF_WEIGHT / (_ANCHORS_AT_HALF_WEIGHT + len(anchors))


def rough_fits(x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> list[RoughFit]:
    """Local minima of the fused Gromov-Wasserstein loss under every geometry, the best first."""
    landmarks = [rng.permutation(len(rows))[:_LANDMARKS] for rows in (x, y)]
    guides = rng.permutation(anchors)[:_MOST_ANCHORS]
    fits = (fit for geometry in _geometries(x, y) for fit in _fits(geometry, x, y, landmarks, guides, rng))
    return sorted(fits, key=lambda fit: fit.loss * fit.geometry.handicap)


def _geometries(x: Matrix, y: Matrix) -> Iterator[Geometry]:
    """Few neighbours follow a thin sheet; many see clusters through noise. Unit rows suit counts of unequal depth."""
    size = min(len(x), len(y))
    narrow, wide = int(np.clip(size // 12, 3, _NARROW)), int(np.clip(size // 6, 4, _WIDEST))
    yield Geometry(False, wide)
    yield from (Geometry(False, k, _HANDICAP) for k in sorted({min(_NARROWEST, narrow), narrow}))
    if all(rows.shape[1] >= _NARROWEST_FOR_UNIT_ROWS and np.ptp(unit_rows(rows), 0).max() > 1e-6 for rows in (x, y)):
        yield from (Geometry(True, wide), Geometry(True, narrow, _HANDICAP))


class _Summary:
    """A set as landmarks, each with the `mass` of the samples nearest to it."""

    def __init__(self, geometry: Geometry, rows: Matrix, landmarks: Rows, anchors: Rows) -> None:
        paths, from_anchors = np.split(geometry.paths(rows, np.append(landmarks, anchors)), [len(landmarks)])
        self.mass = np.bincount(paths.argmin(axis=0), minlength=len(landmarks)) / len(rows)
        # A graph's two directions can differ in rounding.
        within = np.minimum(paths[:, landmarks], paths[:, landmarks].T)
        mean = self.mass @ within @ self.mass
        self.within, self.to_anchors = within / mean, from_anchors[:, landmarks].T / mean
        self.variance = self.mass @ self.within**2 @ self.mass - 1


def _fits(
    geometry: Geometry, x: Matrix, y: Matrix, landmarks: list[Rows], anchors: Rows, rng: np.random.Generator
) -> Iterator[RoughFit]:
    xs, ys = (_Summary(geometry, *side) for side in zip((x, y), landmarks, anchors.T, strict=True))
    alpha, linear = gromov_weight(anchors), couplings.signature_cost(xs.to_anchors, ys.to_anchors)
    hints = [linear if len(anchors) else couplings.profile_cost(xs.within, ys.within)]
    for _ in range(_STARTS if len(anchors) < _FEW_ANCHORS else _STARTS_WITH_ANCHORS):
        guessed = (side.within[:, rng.choice(len(side.mass), 3, p=side.mass)] for side in (xs, ys))
        hints.append(linear + couplings.signature_cost(*guessed))
    for hint in hints:
        start = couplings.transport(hint, xs.mass, ys.mass)
        coupling = couplings.fused_descent(linear, xs.within, ys.within, alpha, start, _STEPS)
        cost = (1 - alpha) * linear + alpha * couplings.distortion(xs.within, ys.within, coupling)
        loss = float((cost * coupling).sum() / (xs.variance + ys.variance))
        yield RoughFit(loss, geometry, landmarks[0], landmarks[1], coupling)
