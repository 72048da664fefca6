"""Optimal transport between samples described by their geodesics to the anchors."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.couplings import (
    coupled_space,
    pinned,
    signature_cost,
    transport,
    uniform,
    unit_geodesics,
)


class SignatureTransport(Aligner):
    fewest_anchors = 1

    def __init__(self, neighbours: int = 2) -> None:
        self.neighbours = whole("neighbours", neighbours)

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        within_x, within_y = unit_geodesics(x, self.neighbours), unit_geodesics(y, self.neighbours)
        cost = signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        return coupled_space(x, y, within_y, transport(pinned(cost, anchors), uniform(len(x)), uniform(len(y))), cost)
