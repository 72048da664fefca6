"""Correlation adaptive subspace segmentation (Lu et al. 2013)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignlab.core.checks import positive
from alignlab.core.errors import unknown_name
from alignlab.solvers.clustering.batched_trace_lasso import solve_batched
from alignlab.solvers.clustering.self_expressive import SelfExpressiveClustering
from alignlab.solvers.clustering.trace_lasso import TraceLasso

SOLVERS = ("batched", "polished", "exact")


@dataclass(eq=False, repr=False, kw_only=True)
class CASS(SelfExpressiveClustering):
    """For each sample y and the others A: min 1/2 |y - Ac|^2 + penalty |A Diag(c)|_*.

    Args:
        solver: `batched` is approximate, `polished` follows it with three exact rounds, and `exact` converges.
    """

    penalty: float = 0.02
    solver: str = "batched"

    def problem(self, columns: Tensor) -> TraceLasso:
        positive("penalty", self.penalty)
        return TraceLasso(columns, self.penalty, self._ridges(columns))

    def solve(self, columns: Tensor) -> Tensor:
        if self.solver not in SOLVERS:
            raise unknown_name("solver", str(self.solver), SOLVERS)
        problem = self.problem(columns)
        if self.solver == "exact":
            return torch.stack([problem.solve(sample) for sample in range(columns.shape[1])], dim=1)
        codes = solve_batched(problem)
        if self.solver == "polished":
            return torch.stack([problem.polish(sample, code) for sample, code in enumerate(codes.T)], dim=1)
        return codes

    def _ridges(self, columns: Tensor) -> Tensor:
        return columns.new_zeros(()).expand(columns.shape[1], columns.shape[1])
