"""Least squares regression (Lu et al. 2012)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignlab.core.checks import positive
from alignlab.solvers.clustering.self_expressive import SelfExpressiveClustering


@dataclass(eq=False, repr=False, kw_only=True)
class LSR(SelfExpressiveClustering):
    """Least squares regression (Lu et al. 2012), solved in closed form. The objective, as reconstructed:

        min |X - XC|^2 + penalty |C|^2   subject to diag(C) = 0

    X (d, n) holds the samples at unit length. `coefficients` returns C (n, n), and `fit` cuts its graph into `labels_`.

    Args:
        penalty: The ridge. A larger one spreads the coefficients over more samples.
    """

    penalty: float = 0.1

    def solve(self, columns: Tensor) -> Tensor:
        positive("penalty", self.penalty)
        system = columns.T @ columns
        system.diagonal().add_(self.penalty)
        precision = torch.linalg.inv(system)
        # Each zero-diagonal constraint has a closed-form multiplier, so one inverse serves every column.
        return (-precision / precision.diagonal()).fill_diagonal_(0)
