"""An approximate solver of CASS and LCASS that treats many samples at once, with nothing but matrix products.

The exact solver's cost is an inverse square root for every sample and iteration. Here M^(-1/2) is written as 2/pi times
the integral of (M + t^2 I)^-1 over t > 0, and at each node t of a quadrature that inverse is replaced by a diagonal
matrix in the samples' own SVD basis, found by fixed-point iteration. Convergence is not proved: the tests compare
its objective with the exact solver's.
"""

import math

import torch
from torch import Tensor

from alignlab.solvers.clustering.common.trace_lasso import TraceLasso

# The nodes are evenly spaced in log t.
_NODE_STEP = 2.0
_NODES = [math.exp(-9 + _NODE_STEP * number) for number in range(5)]
_ITERATIONS = 12
_FIRST_SMOOTHING, _LAST_SMOOTHING, _SMOOTHING_DECAY = 1e-4, 1e-9, 0.3
# Steps of conjugate gradients: for the initial ridge regression, and after each reweighting.
_FIRST_STEPS, _STEPS = 10, 5
# Samples solved together: few enough to stay in a CPU's cache, and enough to fill a GPU.
_BATCH_ON_CPU, _BATCH_ON_GPU = 256, 4096
_TINY = 1e-30


def solve_batched(problem: TraceLasso) -> Tensor:
    """All coefficients, shape (n, n), in float32. The rows of the columns must be orthogonal, the longest first."""
    columns, gram = problem.columns.float(), problem.gram.float()
    size = _BATCH_ON_CPU if gram.device.type == "cpu" else _BATCH_ON_GPU
    batches = []
    for samples in torch.arange(len(gram), device=gram.device).split(size):
        systems = _Systems(columns[0], gram, samples)
        batches.append(_reweighted(systems, columns.square(), problem.penalty, problem.ridges[:, samples].float()))
    return torch.cat(batches, dim=1)


def _reweighted(systems: "_Systems", squared_columns: Tensor, penalty: float, ridges: Tensor) -> Tensor:
    coefficients = systems.improve(torch.zeros_like(ridges), penalty + ridges, _FIRST_STEPS)
    # At each node, a_j' (M + t^2 I)^-1 a_j with sample j left out of M.
    leverages = [torch.zeros_like(coefficients) for _ in _NODES]
    smoothing = _FIRST_SMOOTHING
    for _ in range(_ITERATIONS):
        # Squares of vanishing coefficients would be subnormal, which slows a CPU many times over.
        squares = coefficients.square().clamp_(min=1e-20)
        # Past the last node, the integrand is close to 1 / t^2.
        weights = torch.full_like(coefficients, _NODE_STEP / math.expm1(_NODE_STEP) / _NODES[-1])
        for number, node in enumerate(_NODES):
            diagonal = squared_columns @ (squares / (1 + squares * leverages[number])) + (node**2 + smoothing)
            leverages[number] = leverage = squared_columns.T @ diagonal.reciprocal_()
            weights.addcdiv_(leverage, 1 + squares * leverage, value=_NODE_STEP * node)
        coefficients = systems.improve(coefficients, penalty * 2 / math.pi * weights + ridges, _STEPS)
        smoothing = max(_SMOOTHING_DECAY * smoothing, _LAST_SMOOTHING)
    return coefficients


class _Systems:
    """The linear systems (G + Diag(ridges_i)) c = G_i with c_i = 0, for a batch of samples i and the Gram matrix G."""

    def __init__(self, leading_row: Tensor, gram: Tensor, samples: Tensor) -> None:
        self.gram, self.targets = gram, gram[:, samples]
        self.others = (torch.arange(len(gram), device=gram.device)[:, None] != samples).float()
        self.leading = leading_row[:, None] * self.others
        self.remainder = (gram.diagonal() - leading_row**2).clamp(min=0)[:, None]

    def improve(self, coefficients: Tensor, ridges: Tensor, steps: int) -> Tensor:
        """Steps of preconditioned conjugate gradients from these coefficients.

        Images share one dominant direction, so the preconditioner is G's leading rank-one term plus the diagonal of the
        rest, inverted by the Sherman-Morrison formula.
        """
        inverse = (self.remainder + ridges).reciprocal_()
        scaled_leading = inverse * self.leading
        correction = scaled_leading / (1 + (scaled_leading * self.leading).sum(0))

        def apply(vectors: Tensor) -> Tensor:
            return (self.gram @ vectors).addcmul_(ridges, vectors).mul_(self.others)

        residuals = self.targets * self.others - apply(coefficients)
        directions, previous_rho = torch.zeros_like(coefficients), torch.ones_like(coefficients[0])
        for _ in range(steps):
            preconditioned = inverse * residuals - correction * (scaled_leading * residuals).sum(0)
            rho = (residuals * preconditioned).sum(0).clamp_(min=0)
            directions = preconditioned.addcmul_(directions, rho / (previous_rho + _TINY))
            products = apply(directions)
            step_sizes = rho / ((directions * products).sum(0).clamp_(min=0) + _TINY)
            coefficients = coefficients + step_sizes * directions
            residuals, previous_rho = residuals - step_sizes * products, rho
        return coefficients
