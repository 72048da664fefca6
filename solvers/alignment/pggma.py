"""Manifold alignment preserving global geometry (Wang and Mahadevan 2013)."""

import numpy as np
from scipy.linalg import block_diag

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.graphs import geodesics, neighbour_graph
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.common.maps import LinearMap, inner_products, leading_coordinates


class Pggma(Aligner):
    """Two linear maps that preserve the geodesics within the sets and across them (Wang and Mahadevan 2013).

    The distance from an x to a y is the shortest path through an anchor. With K the double-centred squares of all the
    distances (m + n, m + n) and Z = diag(X, Y), the stacked maps G minimise |K - Z G G' Z'|^2.
    `align` takes X (m, p), Y (n, q) and two or more anchors (l, 2), and returns an `Alignment`.

    Args:
        neighbours: Of each sample, in its own set's graph.
        dimensions: Of the common coordinates, at most.
    """

    fewest_anchors = 2

    def __init__(self, neighbours: int = 10, dimensions: int = 10) -> None:
        self.neighbours = whole("neighbours", neighbours)
        self.dimensions = whole("dimensions", dimensions)

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        within_x, within_y = (geodesics(neighbour_graph(rows, self.neighbours)) for rows in (x, y))
        a, b = anchors.T
        among_x, among_y = within_x[np.ix_(a, a)], within_y[np.ix_(b, b)]
        # Y's geodesics are rescaled to agree with X's between the anchors, by least squares.
        within_y *= (among_x * among_y).sum() / (among_y**2).sum()
        across = np.full((len(x), len(y)), np.inf)
        for i, j in anchors:
            np.minimum(across, within_x[:, [i]] + within_y[j], out=across)
        across = self.corrected(across, x, y, within_x, rng)
        products = inner_products(np.block([[within_x, across], [across.T, within_y]]))

        # In an orthonormal basis of Z's columns, Z' K Z g = lambda Z' Z g becomes an ordinary eigenproblem.
        (x_basis, x_inverse), (y_basis, y_inverse) = _column_space(x), _column_space(y)
        basis = block_diag(x_basis, y_basis)
        solutions = leading_coordinates(basis.T @ products @ basis, self.dimensions)
        for_x, for_y = np.split(solutions, [x_basis.shape[1]])
        return CommonSpace(LinearMap(x_inverse @ for_x), LinearMap(y_inverse @ for_y))

    def corrected(self, across: Matrix, x: Matrix, y: Matrix, within_x: Matrix, rng: np.random.Generator) -> Matrix:
        """The distances across the sets (m, n) that the maps should preserve. GLMA overrides this."""
        return across


def _column_space(rows: Matrix) -> tuple[Matrix, Matrix]:
    """An orthonormal basis U of the columns, and the matrix W with rows @ W = U."""
    left, singular_values, right = np.linalg.svd(rows, full_matrices=False)
    kept = singular_values > 1e-9 * singular_values[0]
    return left[:, kept], right[kept].T / singular_values[kept]
