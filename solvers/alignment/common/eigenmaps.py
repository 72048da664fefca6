"""What the methods built on Laplacian eigenmaps share."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from alignlab.core.alignment import Matrix
from alignlab.core.checks import whole
from alignlab.core.graphs import heat_weights, neighbour_graph
from alignlab.solvers.alignment.base import Aligner


class EigenmapAligner(Aligner):
    """A method that embeds heat-kernel graphs. W is a graph's weights, D its degrees, and L = D - W its Laplacian.

    Args:
        neighbours: Of each sample, in its own set's graph.
        dimensions: Of the common coordinates, at most.
    """

    def __init__(self, neighbours: int = 10, dimensions: int = 10) -> None:
        self.neighbours = whole("neighbours", neighbours)
        self.dimensions = whole("dimensions", dimensions)

    def weights(self, rows: Matrix) -> csr_array:
        return heat_weights(neighbour_graph(rows, self.neighbours))

    def eigenmap(self, weights: csr_array, by_degree: bool = True) -> Matrix:
        """The lowest solutions of L f = lambda D f after the constant one. Without `by_degree`, D is the identity."""
        degrees = weights.sum(axis=1)
        inverse_roots = degrees**-0.5 if by_degree else np.ones(len(degrees))
        laplacian = (np.diag(degrees) - weights.toarray()) * inverse_roots * inverse_roots[:, None]
        return inverse_roots[:, None] * eigh(laplacian, subset_by_index=[1, min(self.dimensions, len(degrees) - 1)])[1]
