"""Nearest-neighbour graphs of rows."""

import numpy as np

from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Affinity, Array, NeighbourWeights


def usual_neighbours(samples: int, reach: float = 1) -> int:
    return int(reach * min(samples**0.5, SETTINGS.max_usual_neighbours))


class NeighbourGraphs:
    """Graphs of up to `most` neighbours among distinct rows (n, d), each standing for `sample_weights` (n,) copies."""

    def __init__(self, rows: Array, sample_weights: Array, most: int) -> None:
        self.sample_weights = sample_weights
        self.distances, self.neighbours = nearest_neighbours(rows, most)

    def of(self, k: int) -> Affinity:
        """The k-nearest-neighbour graph with self-tuning Gaussian weights (Zelnik-Manor and Perona 2004)."""
        distances, neighbours = self.distances[:, :k], self.neighbours[:, :k]
        local_scales = distances[:, -1]
        exponents = distances**2 / (local_scales[:, None] * local_scales[neighbours]).clip(1e-300)
        graph = NeighbourWeights(neighbours, np.exp(-exponents.clip(max=SETTINGS.max_edge_exponent))).affinity(k)
        return (graph * self.sample_weights * self.sample_weights[:, None]).tocsr()
