"""Sparse subspace clustering (Elhamifar and Vidal 2013)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignlab.core.checks import positive, whole
from alignlab.solvers.clustering.self_expressive import SelfExpressiveClustering

_STIFFNESS_PER_PENALTY = 10
_OVER_RELAXATION = 1.8


@dataclass(eq=False, repr=False, kw_only=True)
class SSC(SelfExpressiveClustering):
    """min 1/2 |X - XC|^2 + penalty |C|_1 with diag(C) = 0, by over-relaxed ADMM in float32."""

    penalty: float = 0.02
    rounds: int = 100

    def solve(self, columns: Tensor) -> Tensor:
        positive("penalty", self.penalty)
        whole("rounds", self.rounds)
        stiffness = _STIFFNESS_PER_PENALTY * self.penalty
        # (G + stiffness I)^-1 G, which needs no inverse because the rows are orthogonal.
        smoother = (columns.T @ (columns / (columns.square().sum(1, keepdim=True) + stiffness))).float()
        sparse, multipliers = torch.zeros_like(smoother), torch.zeros_like(smoother)
        for _ in range(self.rounds):
            # The least-squares step lands at `sparse + step`.
            step = smoother - smoother @ (sparse - multipliers) - multipliers
            target = sparse + _OVER_RELAXATION * step + multipliers
            sparse = torch.nn.functional.softshrink(target, self.penalty / stiffness).fill_diagonal_(0)
            multipliers = target - sparse
        return sparse
