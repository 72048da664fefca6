"""Low-rank representation (Liu et al. 2013)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignlab.core.checks import positive, whole
from alignlab.solvers.clustering.self_expressive import SelfExpressiveClustering

_TOLERANCE = 1e-5


@dataclass(eq=False, repr=False, kw_only=True)
class LRR(SelfExpressiveClustering):
    """min |C|_* + penalty sum_j |E_j| with X = XC + E, by the inexact augmented Lagrangian method.

    The optimum lies in the row space of X = U S V', so the unknown is Z in C = V Z, with as many rows as X has rank.

    Args:
        growth: Of the Lagrangian's stiffness, each round. Nearer 1 is slower and more exact.
    """

    penalty: float = 2.0
    growth: float = 1.2
    rounds: int = 1000

    def solve(self, columns: Tensor) -> Tensor:
        positive("penalty", self.penalty)
        positive("growth", self.growth)
        whole("rounds", self.rounds)
        strengths = columns.norm(dim=1, keepdim=True)
        code, errors, fit_multipliers, rank_multipliers = (torch.zeros_like(columns) for _ in range(4))
        stiffness = 0.1
        for _ in range(self.rounds):
            low_rank = _shrink_singular_values(code + rank_multipliers / stiffness, 1 / stiffness)
            target = columns + fit_multipliers / stiffness
            code = (strengths * (target - errors) + low_rank - rank_multipliers / stiffness) / (strengths**2 + 1)
            errors = target - strengths * code
            errors *= _shrunk_share(errors.norm(dim=0), self.penalty / stiffness)
            misfit, disagreement = columns - strengths * code - errors, code - low_rank
            if max(misfit.abs().max().item(), disagreement.abs().max().item()) < _TOLERANCE:
                break
            fit_multipliers += stiffness * misfit
            rank_multipliers += stiffness * disagreement
            stiffness *= self.growth
        return (columns / strengths).T @ code


def _shrink_singular_values(wide: Tensor, amount: float) -> Tensor:
    """Through the eigenvectors of the small Gram matrix, which takes a third of the time of an SVD."""
    squares, vectors = torch.linalg.eigh(wide @ wide.T)
    shares = _shrunk_share(squares.clamp(min=0).sqrt(), amount)
    vectors, shares = vectors[:, shares > 0], shares[shares > 0]
    return (vectors * shares) @ (vectors.T @ wide)


def _shrunk_share(lengths: Tensor, amount: float) -> Tensor:
    return 1 - amount / lengths.clamp(min=amount)
