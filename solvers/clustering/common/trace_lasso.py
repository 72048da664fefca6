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
_MAX_ITERATIONS, _POLISH_ITERATIONS = 100, 3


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

    def objective(self, sample: int, coefficients: Tensor) -> float:
        coefficients = coefficients.to(self.columns.dtype)
        misfit = self.columns[:, sample] - self.columns @ coefficients
        nuclear_norm = torch.linalg.svdvals(self.columns * coefficients).sum()
        return float((misfit @ misfit + self.ridges[:, sample] @ coefficients**2) / 2 + self.penalty * nuclear_norm)

    def solve(self, sample: int) -> Tensor:
        coefficients = self._least_squares(sample, torch.ones_like(self.gram[0]))
        smoothing = _FIRST_SMOOTHING
        for _ in range(_MAX_ITERATIONS):
            coefficients, previous = self._least_squares(sample, self._weights(coefficients, smoothing)), coefficients
            if smoothing == _LAST_SMOOTHING and (coefficients - previous).norm() <= _TOLERANCE * previous.norm():
                break
            smoothing = max(_SMOOTHING_DECAY * smoothing, _LAST_SMOOTHING)
        return coefficients

    def polish(self, sample: int, coefficients: Tensor) -> Tensor:
        """A few exact iterations, from coefficients that are nearly right."""
        for _ in range(_POLISH_ITERATIONS):
            coefficients = self._least_squares(sample, self._weights(coefficients, _POLISH_SMOOTHING))
        return coefficients

    def _weights(self, coefficients: Tensor, smoothing: float) -> Tensor:
        """The diagonal of A' (A Diag(c^2) A' + smoothing I)^(-1/2) A: a quadratic bound on the nuclear norm."""
        scaled = self.columns * coefficients
        squares, vectors = torch.linalg.eigh(scaled @ scaled.T)
        return (squares.clamp(min=0) + smoothing).rsqrt() @ (vectors.T @ self.columns).square()

    def _least_squares(self, sample: int, weights: Tensor) -> Tensor:
        # An all-zero sample has weight 0, which would make the system singular.
        system = self.gram + torch.diag(self.penalty * weights.clamp(min=1e-6) + self.ridges[:, sample])
        target = self.gram[:, [sample]]
        system[sample], system[:, sample], target[sample] = 0, 0, 0
        system[sample, sample] = 1
        return torch.cholesky_solve(target, torch.linalg.cholesky(system))[:, 0]
