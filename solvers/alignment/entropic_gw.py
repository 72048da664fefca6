"""Entropic Gromov-Wasserstein transport on hop counts: the recipe of SCOT (Demetci et al.) for single cells."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.couplings import carried, share_near, signature_cost, soft_transport, uniform
from alignlab.solvers.alignment.maps import NeighbourMap, unit_rows

_STEPS = 50
_SETTLED = 1e-3


class EntropicGromovWasserstein(Aligner):
    """The common coordinates are Y's own rows, at unit length.

    Args:
        neighbours: At most a fifth of the smaller set is used.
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
        for _ in range(_STEPS):
            cost = -4 * within_x @ coupling @ within_y
            cost = (cost + signatures) / 2 if len(anchors) else cost
            # POT's own loop does not shift the cost, so that at a small epsilon whole rows underflow to zero.
            previous, coupling = coupling, soft_transport(cost, self.epsilon)
            if np.abs(coupling - previous).sum() < _SETTLED:
                break
        confidence = share_near(coupling, within_y, coupling.argmax(axis=1))
        map_x = NeighbourMap(x, carried(coupling, unit_rows(y)), unit_rows)
        return CommonSpace(map_x, unit_rows, NeighbourMap(x, confidence, unit_rows))


def _hop_counts(rows: Matrix, k: int) -> Matrix:
    """On the graph of correlation distances, over the largest count."""
    hops = geodesics(neighbour_graph(unit_rows(rows - rows.mean(axis=1, keepdims=True)), k), hops=True)
    return hops / hops.max()
