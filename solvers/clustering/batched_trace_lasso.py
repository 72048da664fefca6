"""An approximate solver of CASS and LCASS that treats many samples at once, with nothing but matrix products.

The exact solver's cost is an inverse square root for every sample and round. Here M^(-1/2) is written as 2/pi times
the integral of (M + t^2 I)^-1 over t > 0, and at each node t of a quadrature that inverse is replaced by a diagonal
matrix in the samples' own SVD basis, chosen to be consistent with itself. Convergence is not proved: the tests hold
its objective against the exact solver's.
"""

import math

import torch
from torch import Tensor

from alignlab.solvers.clustering.trace_lasso import TraceLasso

# The nodes are evenly spaced in log t.
_NODE_STEP = 2.0
_NODES = [math.exp(-9 + _NODE_STEP * number) for number in range(5)]
_ROUNDS = 12
_FIRST_SMOOTHING, _LAST_SMOOTHING, _SMOOTHING_DECAY = 1e-4, 1e-9, 0.3
_FIRST_STEPS, _STEPS = 10, 5
# Samples solved together: few enough to stay in a CPU's cache, and enough to fill a GPU.
_BATCH_ON_CPU, _BATCH_ON_GPU = 256, 4096
_TINY = 1e-30


def solve_batched(problem: TraceLasso) -> Tensor:
    """All coefficients, shape (n, n), in float32. The rows of the columns must be orthogonal, the longest first."""
    columns, gram = problem.columns.float(), problem.gram.float()
    size = _BATCH_ON_CPU if gram.device.type == "cpu" else _BATCH_ON_GPU
    codes = []
    for samples in torch.arange(len(gram), device=gram.device).split(size):
        systems = _Systems(columns[0], gram, samples)
        codes.append(_reweighted(systems, columns.square(), problem.penalty, problem.ridges[:, samples].float()))
    return torch.cat(codes, dim=1)


def _reweighted(systems: "_Systems", energies: Tensor, penalty: float, ridges: Tensor) -> Tensor:
    codes = systems.improve(torch.zeros_like(ridges), penalty + ridges, _FIRST_STEPS)
    # At each node, a_j' (M + t^2 I)^-1 a_j with sample j left out of M.
    leverages = [torch.zeros_like(codes) for _ in _NODES]
    smoothing = _FIRST_SMOOTHING
    for _ in range(_ROUNDS):
        # Squares of vanishing coefficients would be subnormal, which slows a CPU many times over.
        squares = codes.square().clamp_(min=1e-20)
        # Past the last node, the integrand is close to 1 / t^2.
        weights = torch.full_like(codes, _NODE_STEP / math.expm1(_NODE_STEP) / _NODES[-1])
        for number, node in enumerate(_NODES):
            diagonal = energies @ (squares / (1 + squares * leverages[number])) + (node**2 + smoothing)
            leverages[number] = leverage = energies.T @ diagonal.reciprocal_()
            weights.addcdiv_(leverage, 1 + squares * leverage, value=_NODE_STEP * node)
        codes = systems.improve(codes, penalty * 2 / math.pi * weights + ridges, _STEPS)
        smoothing = max(_SMOOTHING_DECAY * smoothing, _LAST_SMOOTHING)
    return codes


class _Systems:
    """(G + Diag(shift)) c = G_i with c_i = 0, for a batch of samples i, each with a shift of its own."""

    def __init__(self, leading_row: Tensor, gram: Tensor, samples: Tensor) -> None:
        self.gram, self.targets = gram, gram[:, samples]
        self.others = (torch.arange(len(gram), device=gram.device)[:, None] != samples).float()
        self.leading = leading_row[:, None] * self.others
        self.remainder = (gram.diagonal() - leading_row**2).clamp(min=0)[:, None]

    def improve(self, codes: Tensor, shifts: Tensor, steps: int) -> Tensor:
        """Conjugate gradients. Images share one dominant direction, which the preconditioner takes in exactly."""
        inverse = (self.remainder + shifts).reciprocal_()
        bent = inverse * self.leading
        correction = bent / (1 + (bent * self.leading).sum(0))

        def apply(vectors: Tensor) -> Tensor:
            return (self.gram @ vectors).addcmul_(shifts, vectors).mul_(self.others)

        residuals = self.targets * self.others - apply(codes)
        directions, earlier = torch.zeros_like(codes), torch.ones_like(codes[0])
        for _ in range(steps):
            guesses = inverse * residuals - correction * (bent * residuals).sum(0)
            progress = (residuals * guesses).sum(0).clamp_(min=0)
            directions = guesses.addcmul_(directions, progress / (earlier + _TINY))
            images = apply(directions)
            lengths = progress / ((directions * images).sum(0).clamp_(min=0) + _TINY)
            codes, residuals, earlier = codes + lengths * directions, residuals - lengths * images, progress
        return codes
