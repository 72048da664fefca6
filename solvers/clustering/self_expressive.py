"""The pipeline of SSC, LRR, LSR, CASS and LCASS: rebuild each sample from the others, then cut the graph of links."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from alignlab.core.checks import whole
from alignlab.core.errors import InputError, one_line
from alignlab.solvers.clustering.estimator import GraphClustering, Partition
from alignlab.solvers.clustering.graphs import Array, affinity_of
from alignlab.solvers.clustering.spectral import Spectrum, normalised_cuts

MOST_SAMPLES = 10_000


@dataclass(eq=False, repr=False, kw_only=True)
class SelfExpressiveClustering(GraphClustering):
    """A subclass gives the model, in `solve`.

    Args:
        keep: How many coefficients of each sample enter the graph; None for all, as in the LCASS paper.
        device: Where the coefficients are computed: a torch device, or `auto` for a CUDA GPU if there is one.
    """

    keep: int | None = 6
    device: str = "auto"

    @abstractmethod
    def solve(self, columns: Tensor) -> Tensor:
        """C, shape (n, n), for unit-length samples given as the columns of a matrix with orthogonal rows."""

    def coefficients(self, samples: Array) -> Array:
        """C for rows or images, each of which is first scaled to unit length."""
        if len(samples) > MOST_SAMPLES:
            raise InputError(f"{type(self).__name__} takes {MOST_SAMPLES:,} samples, not {len(samples):,}; use auto")
        rows = torch.tensor(np.ascontiguousarray(samples), dtype=torch.float64, device=self._device()).flatten(1)
        # Dividing by the largest value first keeps squares within the range of floats.
        return self.solve(rotated(torch.nn.functional.normalize(rows / rows.abs().max(), eps=1e-300).T)).cpu().numpy()

    def _partition(self, samples: Array, repeats: Array, seed: int) -> Partition:
        if self.keep is not None:
            whole("keep", self.keep)
        affinity = affinity_of(self.coefficients(samples), self.keep)
        if not affinity.sum() > affinity.diagonal().sum() * (1 + 1e-9):
            raise InputError(f"{type(self).__name__} rebuilt no sample from another; try other settings, or auto")
        n_clusters = self.n_clusters or int(Spectrum.for_counting(affinity).gaps().argmax())
        return Partition(normalised_cuts(affinity, n_clusters, seed), affinity, method=type(self).__name__)

    def _device(self) -> torch.device:
        if self.device == "auto":
            return torch.device("cuda" if torch.cuda.is_available() else "cpu")
        try:
            return torch.empty(0, device=self.device).device
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device {self.device!r} cannot be used: {one_line(error)}") from error


def rotated(columns: Tensor) -> Tensor:
    """S V' of the thin SVD, the longest row first: the same inner products, in no more rows than the rank."""
    _, strengths, directions = torch.linalg.svd(columns, full_matrices=False)
    return (strengths[:, None] * directions)[strengths > 1e-7 * strengths[0]]
