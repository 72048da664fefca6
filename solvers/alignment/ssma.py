"""Semisupervised alignment of manifolds (Ham, Lee and Saul 2005)."""

import numpy as np
from scipy.sparse import block_diag, csr_array

from alignlab.core.alignment import Matrix, Rows
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.eigenmaps import EigenmapAligner
from alignlab.solvers.alignment.common.maps import NeighbourMap


class Ssma(EigenmapAligner):
    """Semisupervised alignment (Ham, Lee and Saul 2005): one eigenmap, with each anchor's two samples merged.

        min trace(F' Lx F) + trace(G' Ly G)   subject to F_a = G_b for each anchor (a, b), and orthonormal coordinates

    `align` takes X (m, p), Y (n, q) and one or more anchors (l, 2), and returns an `Alignment` whose
    coordinates are F and G.
    """

    fewest_anchors = 1

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        samples = np.arange(len(x) + len(y))
        merged = samples.copy()
        merged[len(x) + anchors[:, 1]] = anchors[:, 0]
        nodes = np.unique(merged, return_inverse=True)[1]
        merge = csr_array((np.ones(len(nodes)), (nodes, samples)))
        weights = merge @ block_diag([self.weights(x), self.weights(y)]) @ merge.T
        coordinates = self.eigenmap(weights, by_degree=False)[nodes]
        return CommonSpace(NeighbourMap(x, coordinates[: len(x)]), NeighbourMap(y, coordinates[len(x) :]))
