"""The exact solver of CASS and LCASS, one sample at a time, by iteratively reweighted least squares.

For a sample y and the other samples A, it minimises

    f(c) = 1/2 |y - Ac|^2 + penalty |A Diag(c)|_* + 1/2 sum_j ridge_j c_j^2
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

_FIRST_SMOOTHING, _LAST_SMOOTHING, _POLISH_SMOOTHING = 1e-2, 1e-10, 1e-9
_SMOOTHING_DECAY = 0.3
_TOLERANCE = 1e-4
_MOST_ROUNDS, _POLISH_ROUNDS = 100, 3


@dataclass(frozen=True)
class TraceLasso:
    """The problems of all samples. A sample's coefficients have length n, with a zero for the sample itself.

    Attributes:
        columns: The samples, shape (d, n), in float64.
        ridges: Shape (n, n); column i is for sample i.
    """

    columns: Tensor
    penalty: float
    ridges: Tensor

    @cached_property
    def gram(self) -> Tensor:
        return self.columns.T @ self.columns

    def objective(self, sample: int, code: Tensor) -> float:
        code = code.to(self.columns.dtype)
        misfit = self.columns[:, sample] - self.columns @ code
        nuclear_norm = torch.linalg.svdvals(self.columns * code).sum()
        return float((misfit @ misfit + self.ridges[:, sample] @ code**2) / 2 + self.penalty * nuclear_norm)

    def solve(self, sample: int) -> Tensor:
        code = self._least_squares(sample, torch.ones_like(self.gram[0]))
        smoothing = _FIRST_SMOOTHING
        for _ in range(_MOST_ROUNDS):
            code, before = self._least_squares(sample, self._weights(code, smoothing)), code
            if smoothing == _LAST_SMOOTHING and (code - before).norm() <= _TOLERANCE * before.norm():
                break
            smoothing = max(_SMOOTHING_DECAY * smoothing, _LAST_SMOOTHING)
        return code

    def polish(self, sample: int, code: Tensor) -> Tensor:
        """A few exact rounds, from coefficients that are nearly right."""
        for _ in range(_POLISH_ROUNDS):
            code = self._least_squares(sample, self._weights(code, _POLISH_SMOOTHING))
        return code

    def _weights(self, code: Tensor, smoothing: float) -> Tensor:
        """The diagonal of A' (A Diag(c^2) A' + smoothing I)^(-1/2) A: a quadratic bound on the nuclear norm."""
        scaled = self.columns * code
        squares, vectors = torch.linalg.eigh(scaled @ scaled.T)
        return (squares.clamp(min=0) + smoothing).rsqrt() @ (vectors.T @ self.columns).square()

    def _least_squares(self, sample: int, weights: Tensor) -> Tensor:
        # A sample of zeros has no weight, and would leave the system singular.
        system = self.gram + torch.diag(self.penalty * weights.clamp(min=1e-6) + self.ridges[:, sample])
        target = self.gram[:, [sample]]
        system[sample], system[:, sample], target[sample] = 0, 0, 0
        system[sample, sample] = 1
        return torch.cholesky_solve(target, torch.linalg.cholesky(system))[:, 0]
