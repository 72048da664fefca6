"""Optimal transport between samples described by their geodesics to the anchors."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.common.couplings import (
    coupled_space,
    exact_transport,
    pin_anchors,
    signature_cost,
    uniform,
    unit_geodesics,
)


class SignatureTransport(Aligner):
    """Exact optimal transport between signatures: each sample's density-scaled geodesics to the anchors.

        min sum |signature(x_i) - signature(y_j)|^2 T_ij   over couplings T with uniform marginals

    It is a baseline of this project's own.
    `align` takes X (m, p), Y (n, q) and one or more anchors (l, 2), and returns an `Alignment`. Its
    coordinates are those of Isomap on Y, and X's barycentric projection onto them.

    Args:
        neighbours: Of each sample, in its own set's graph.
    """

    fewest_anchors = 1

    def __init__(self, neighbours: int = 2) -> None:
        self.neighbours = whole("neighbours", neighbours)

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        within_x, within_y = unit_geodesics(x, self.neighbours), unit_geodesics(y, self.neighbours)
        cost = signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        coupling = exact_transport(pin_anchors(cost, anchors), uniform(len(x)), uniform(len(y)))
        return coupled_space(x, y, within_y, coupling, cost)
