"""Locality-constrained CASS (Wang and Wei 2017). The equations are reconstructed from the paper's prose."""

from dataclasses import dataclass

import torch
from torch import Tensor

from alignlab.core.checks import positive
from alignlab.solvers.clustering.cass import CASS

# A weight this large already holds a coefficient at zero, and a larger one would overflow float32.
_LARGEST_EXPONENT = 20


@dataclass(eq=False, repr=False, kw_only=True)
class LCASS(CASS):
    """CASS plus locality/2 |d * c|^2, where d_j = exp((|y - x_j| / m - 1) / sigma) and m is y's mean distance."""

    locality: float = 0.1
    sigma: float = 1.0

    def _ridges(self, columns: Tensor) -> Tensor:
        positive("locality", self.locality)
        positive("sigma", self.sigma)
        distances = torch.cdist(columns.T, columns.T).fill_diagonal_(0)
        means = (distances.sum(0) / (len(distances) - 1)).clamp(min=1e-12)
        return self.locality * (2 * (distances / means - 1) / self.sigma).clamp(max=_LARGEST_EXPONENT).exp()
