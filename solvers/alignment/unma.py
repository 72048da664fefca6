"""Manifold alignment without correspondence (Wang and Mahadevan 2009)."""

from itertools import permutations

import numpy as np
from scipy.sparse import block_array, csr_array

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.eigenmaps import EigenmapAligner
from alignlab.solvers.alignment.common.maps import NeighbourMap

# All k! orderings of a patch's k neighbours are tried, so k must be small.
_PATCH_NEIGHBOURS = 4
_EDGES_ACROSS = 4


class Unma(EigenmapAligner):
    """Alignment without correspondence (Wang and Mahadevan 2009): the eigenmap of both graphs, joined by local shape.

        min trace(F' L F)   subject to F' D F = I

    on a graph that adds edges across the sets between samples with a small `patch_distances`.
    `align` takes X (m, p) and Y (n, q), and returns an `Alignment` whose coordinates are F. Anchors do not affect F.
    """

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        squares = patch_distances(x, y) ** 2
        similarity = np.exp(-squares / (np.median(squares) + 1e-300))
        kept = similarity >= np.sort(similarity, axis=0)[-_EDGES_ACROSS]
        kept |= similarity >= np.sort(similarity, axis=1)[:, [-_EDGES_ACROSS]]
        within_x, within_y, across = self.weights(x), self.weights(y), csr_array(similarity * kept)
        across *= (within_x.sum() + within_y.sum()) / 2 / across.sum()
        coordinates = self.eigenmap(block_array([[within_x, across], [across.T, within_y]]))
        return CommonSpace(NeighbourMap(x, coordinates[: len(x)]), NeighbourMap(y, coordinates[len(x) :]))


def patch_distances(x: Matrix, y: Matrix) -> Matrix:
    """The least of |R_i - s R_j| and |s R_i - R_j| over scales s and orderings, R being a patch's distance matrix."""
    x_patches, y_patches = _patches(x), _patches(y)
    products = np.zeros((len(x), len(y)))
    for others in permutations(range(1, _PATCH_NEIGHBOURS + 1)):
        order = [0, *others]
        np.maximum(products, np.tensordot(x_patches, y_patches[:, order][:, :, order], ([1, 2], [1, 2])), out=products)
    x_squares, y_squares = (x_patches**2).sum(axis=(1, 2))[:, None], (y_patches**2).sum(axis=(1, 2))
    # At the best scale, the residual is the patch's norm times the sine of the angle between the two.
    return np.sqrt(np.minimum(x_squares, y_squares) * (1 - products**2 / (x_squares * y_squares)).clip(0))


def _patches(rows: Matrix) -> Matrix:
    members = np.column_stack([np.arange(len(rows)), nearest_neighbours(rows, _PATCH_NEIGHBOURS)[1]])
    return np.stack([np.linalg.norm(rows[patch, None] - rows[patch], axis=2) for patch in members])
