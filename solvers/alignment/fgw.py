"""Fused Gromov-Wasserstein transport (Vayer et al. 2019) on scaled geodesics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.common import couplings

# Without anchors the linear cost serves mainly to choose the starting point.
_ALPHA_WITHOUT_ANCHORS = 0.99
_MAX_ITERATIONS = 50


class FusedGromovWasserstein(Aligner):
    """Fused Gromov-Wasserstein transport (Vayer et al. 2019). Over couplings T with uniform marginals:

        min (1 - alpha) sum M_ij T_ij + alpha sum (Gx_ik - Gy_jl)^2 T_ij T_kl

    G holds each set's density-scaled geodesics, and M compares the geodesics to the anchors.
    `align` takes X (m, p), Y (n, q) and any anchors (l, 2), and returns an `Alignment`. Its coordinates are
    those of Isomap on Y, and X's barycentric projection onto them.

    Args:
        neighbours: Sizes of neighbourhood. The one with the least loss, over the variance of its geodesics, is kept.
        alpha: From 0 to 1. It is ignored without anchors.
    """

    def __init__(self, neighbours: int | Sequence[int] = (2, 3, 4, 6, 10), alpha: float = 0.5) -> None:
        sizes = neighbours if isinstance(neighbours, Sequence) and neighbours else [neighbours]
        self.neighbours = [whole("neighbours", size) for size in sizes]
        if not 0 <= alpha <= 1:
            raise InputError(f"alpha must be from 0 to 1, not {alpha}")
        self.alpha = alpha

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        fits = (self._fit(x, y, anchors, k) for k in self.neighbours)
        return couplings.coupled_space(x, y, *min(fits, key=lambda fit: fit[0])[1:])

    def _fit(self, x: Matrix, y: Matrix, anchors: Rows, k: int) -> tuple[Any, ...]:
        """The relative loss, and then the arguments of `coupled_space`."""
        within_x, within_y = couplings.unit_geodesics(x, k), couplings.unit_geodesics(y, k)
        if len(anchors):
            alpha, cost = self.alpha, couplings.signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        else:
            alpha, cost = _ALPHA_WITHOUT_ANCHORS, couplings.profile_cost(within_x, within_y)
        pinned = couplings.pin_anchors(cost, anchors)
        start = couplings.exact_transport(pinned, couplings.uniform(len(x)), couplings.uniform(len(y)))
        coupling = couplings.fused_transport(pinned, within_x, within_y, alpha, start, _MAX_ITERATIONS)
        cost = couplings.fused_cost(cost, within_x, within_y, alpha, coupling)
        loss = (cost * coupling).sum() / (within_x.var() + within_y.var())
        return loss, within_y, coupling, cost, f"{k} neighbours"
