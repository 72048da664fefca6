"""Searching for the neighbour graph under which two sets are most alike, by transport between a few landmarks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.common import couplings
from alignlab.solvers.alignment.common.maps import unit_rows

MAX_ANCHORS = 50
_MAX_ITERATIONS = 10
# The anchors at which the geodesics to them weigh as much as the Gromov-Wasserstein term, since those to a few are
# noisy; and the same when local minima are compared, where anchors must tell a fit from its reflection.
_HALF_WEIGHT_ANCHORS, _JUDGING_ANCHORS = 25, 14
# The factor on a sparse graph's loss, since on noisy samples it can reach a low one by chance.
_SPARSE_PENALTY = 1.3


class Landmarks:
    """A set reduced to some of its `rows`, by the geodesics on its neighbour `graph` from them and from the anchors.

    Attributes:
        mass: For each landmark, the fraction of the samples that are nearest to it.
        within: The geodesics between landmarks, over their mean; `variance` is their variance.
    """

    def __init__(self, graph: Matrix, rows: Rows, anchors: Rows) -> None:
        self.graph, self.rows, self._anchors = graph, rows, anchors
        paths, from_anchors = np.split(geodesics(graph, np.append(rows, anchors)), [len(rows)])
        self.mass = np.bincount(paths.argmin(axis=0), minlength=len(rows)) / paths.shape[1]
        mean = self.mass @ paths[:, rows] @ self.mass
        self._paths, self.within, self._to_anchors = paths / mean, paths[:, rows] / mean, from_anchors[:, rows].T / mean
        self.variance = self.mass @ self.within**2 @ self.mass - 1

    def to_anchors(self, anchors: Rows) -> Matrix:
        """The geodesics from each landmark to those of the given anchors that were measured."""
        return self._to_anchors[:, np.isin(self._anchors, anchors)]

    @cached_property
    def isomap(self) -> Matrix:
        """Coordinates of all samples, by landmark Isomap (de Silva and Tenenbaum 2003)."""
        squares = self._paths.T**2 - (self.within**2).mean(axis=0)
        return -squares @ np.linalg.pinv(couplings.classical_mds(self.within), rtol=1e-3).T / 2


@dataclass(frozen=True, eq=False)
class CoarseFit:
    """A coupling of landmarks, and its fused Gromov-Wasserstein loss divided by the variance of the geodesics."""

    loss: float
    coupling: Matrix
    sides: list[Landmarks]
    neighbours: int
    at_unit_length: bool


def gromov_weight(anchors: Rows, half_weight_anchors: int = _HALF_WEIGHT_ANCHORS) -> float:
    """The alpha of the fused loss: 1 without anchors, and less as there are more."""
    return half_weight_anchors / (half_weight_anchors + len(anchors))


def coarse_fits(x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator, settings: Settings) -> list[CoarseFit]:
    """The local minima on the best graph, the best first.

    Sparse graphs follow a thin manifold, and dense ones average out noise around clusters. Rows at unit length suit
    counts whose totals vary, as cells' sequencing depths do. Edges are scaled to the local density, because transport
    takes both sets to be spread alike.
    """
    landmarks = [rng.permutation(len(rows))[: max(5, settings.landmarks)] for rows in (x, y)]
    anchors, size = rng.permutation(anchors)[:MAX_ANCHORS], min(len(x), len(y))
    sparse, dense = int(np.clip(size // 12, 3, 10)), int(np.clip(size // 6, 4, 100))
    graphs = [(dense, False), *((k, False) for k in sorted({min(5, sparse), sparse}))]
    if all(rows.shape[1] >= 5 and np.ptp(unit_rows(rows), 0).max() > 1e-6 for rows in (x, y)):
        graphs += [(dense, True), (sparse, True)]
    starts = settings.random_starts if len(anchors) < 3 else settings.random_starts_with_anchors
    searches = []
    for k, at_unit_length in graphs:
        linked = (neighbour_graph(unit_rows(rows) if at_unit_length else rows, k, scaled=True) for rows in (x, y))
        sides = list(map(Landmarks, linked, landmarks, anchors.T))
        minima = sorted(local_minima(sides, anchors, starts, rng), key=lambda minimum: minimum[0])
        searches.append([CoarseFit(*minimum, sides, k, at_unit_length) for minimum in minima])
    return min(searches, key=lambda fits: fits[0].loss * (1 if fits[0].neighbours == dense else _SPARSE_PENALTY))


def local_minima(
    sides: list[Landmarks], anchors: Rows, random_starts: int, rng: np.random.Generator
) -> Iterator[tuple[float, Matrix]]:
    """Losses and couplings: from the start that the anchors suggest, and from starts that add random pairs to them."""
    xs, ys = sides
    linear = couplings.signature_cost(*map(Landmarks.to_anchors, sides, anchors.T))
    alpha, judging_alpha = gromov_weight(anchors), gromov_weight(anchors, _JUDGING_ANCHORS)
    for start in range(1 + random_starts):
        cost = linear if len(anchors) else couplings.profile_cost(xs.within, ys.within)
        if start:
            to_random = (side.within[:, rng.choice(len(side.mass), 3, p=side.mass)] for side in sides)
            cost = linear + couplings.signature_cost(*to_random)
        loss = np.inf
        # Conditional gradient with whole steps, which is what a line search finds on this nearly concave loss.
        for _ in range(_MAX_ITERATIONS):
            coupling = couplings.exact_transport(cost, xs.mass, ys.mass)
            distortion = couplings.distortion(xs.within, ys.within, coupling)
            cost = (1 - alpha) * linear + 2 * alpha * distortion
            judged = (1 - judging_alpha) * linear + judging_alpha * distortion
            loss, previous = float(np.vdot(judged, coupling)), loss
            if abs(previous - loss) <= 0.003 * loss:
                break
        yield float(loss / (xs.variance + ys.variance)), coupling
