"""Entropic Gromov-Wasserstein transport on hop counts: the recipe of SCOT (Demetci et al.) for single cells."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.common.couplings import (
    barycentric_projection,
    entropic_transport,
    mass_near_matches,
    signature_cost,
    uniform,
)
from alignlab.solvers.alignment.common.maps import NeighbourMap, unit_rows

_MAX_ITERATIONS = 50
_TOLERANCE = 1e-3


class EntropicGromovWasserstein(Aligner):
    """Entropic Gromov-Wasserstein transport, after SCOT (Demetci et al.). Over couplings T with uniform marginals:

        min sum (Gx_ik - Gy_jl)^2 T_ij T_kl - epsilon entropy(T)

    G counts the hops on each set's graph of correlation distances. Anchors, if any, add a cost on the hops to them.
    `align` takes X (m, p), Y (n, q) and any anchors (l, 2), and returns an `Alignment`. Its coordinates are
    Y's rows at unit length, (n, q), and X's barycentric projection onto them.

    Args:
        neighbours: Of each sample in those graphs; lowered to a fifth of the smaller set if it is more.
        epsilon: The weight of the entropy.
    """

    def __init__(self, neighbours: int = 50, epsilon: float = 0.005) -> None:
        self.neighbours = whole("neighbours", neighbours)
        if not epsilon > 0:
            raise InputError(f"epsilon must be above 0, not {epsilon}")
        self.epsilon = epsilon

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        k = min(self.neighbours, len(x) // 5, len(y) // 5)
        within_x, within_y = _hop_counts(x, k), _hop_counts(y, k)
        signatures = signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        coupling = np.outer(uniform(len(x)), uniform(len(y)))
        for _ in range(_MAX_ITERATIONS):
            cost = -4 * within_x @ coupling @ within_y
            cost = (cost + signatures) / 2 if len(anchors) else cost
            # POT's own loop does not shift the cost, so that at a small epsilon whole rows underflow to zero.
            previous, coupling = coupling, entropic_transport(cost, self.epsilon)
            if np.abs(coupling - previous).sum() < _TOLERANCE:
                break
        confidence = mass_near_matches(coupling, within_y, coupling.argmax(axis=1))
        map_x = NeighbourMap(x, barycentric_projection(coupling, unit_rows(y)), unit_rows)
        return CommonSpace(map_x, unit_rows, NeighbourMap(x, confidence, unit_rows))


def _hop_counts(rows: Matrix, k: int) -> Matrix:
    """Hops between all samples on the graph of correlation distances, divided by the most."""
    hops = geodesics(neighbour_graph(unit_rows(rows - rows.mean(axis=1, keepdims=True)), k), hops=True)
    return hops / hops.max()
