"""Fused Gromov-Wasserstein transport (Vayer et al. 2019) on scaled geodesics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.solvers.alignment import couplings
from alignlab.solvers.alignment.base import Aligner, CommonSpace

# Without anchors the linear cost is only a hint of where to start.
_ALPHA_WITHOUT_ANCHORS = 0.99
_STEPS = 50


class FusedGromovWasserstein(Aligner):
    """Minimises (1 - alpha) sum M_ij T_ij + alpha sum (Gx_ii' - Gy_jj')^2 T_ij T_i'j'.

    M compares the geodesics to the anchors.

    Args:
        neighbours: Sizes of neighbourhood. The one with the least loss, over the variance of its geodesics, is kept.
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
        pinned = couplings.pinned(cost, anchors)
        start = couplings.transport(pinned, couplings.uniform(len(x)), couplings.uniform(len(y)))
        coupling = couplings.fused_descent(pinned, within_x, within_y, alpha, start, _STEPS)
        cost = (1 - alpha) * cost + alpha * couplings.distortion(within_x, within_y, coupling)
        loss = (cost * coupling).sum() / (within_x.var() + within_y.var())
        return loss, within_y, coupling, cost, f"{k} neighbours"
