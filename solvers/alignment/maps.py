"""Maps from samples, old or new, to coordinates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from alignlab.core.alignment import Matrix
from alignlab.core.neighbours import nearest_neighbours

_NEIGHBOURS = 6
_RIDGE = 1e-2
_BLOCK_VALUES = 2**22


def unit_rows(rows: Matrix) -> Matrix:
    """Each row at length 1; rows of zeros stay."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


@dataclass(frozen=True, eq=False)
class LinearMap:
    matrix: Matrix

    def __call__(self, rows: Matrix) -> Matrix:
        return rows @ self.matrix


@dataclass(frozen=True, eq=False)
class NeighbourMap:
    """Gives a known sample its `values`, and another the blend of its neighbours' that best rebuilds it from them.

    Attributes:
        view: What is done to rows before they are compared.
    """

    samples: Matrix
    values: Matrix
    view: Callable[[Matrix], Matrix] = np.asarray

    def __call__(self, rows: Matrix) -> Matrix:
        if np.array_equal(rows, self.samples):
            return self.values
        samples, rows = self.view(self.samples), self.view(rows)
        nearest = nearest_neighbours(samples, _NEIGHBOURS, rows)[1]
        step = max(1, _BLOCK_VALUES // (_NEIGHBOURS * rows.shape[1]))
        blocks = (slice(start, start + step) for start in range(0, len(rows), step))
        weights = np.vstack([_blend(samples[nearest[block]] - rows[block, None]) for block in blocks])
        return np.einsum("ik,ikd->id", weights, self.values[nearest])


def _blend(offsets: Matrix) -> Matrix:
    """Weights (n, k) that sum to 1 and make the weighted offsets (n, k, d) shortest, as in locally linear embedding."""
    gram = offsets @ offsets.mT
    squares = np.einsum("ikk->ik", gram)
    # A ridge that grows with each neighbour's distance hands all weight to one that coincides with the sample.
    ridge = _RIDGE * squares + 1e-14 * squares.sum(axis=1, keepdims=True) + 1e-100
    weights = np.linalg.solve(gram + ridge[:, None] * np.eye(gram.shape[1]), np.ones(gram.shape[1]))
    return weights / weights.sum(axis=1, keepdims=True)


def inner_products(distances: Matrix) -> Matrix:
    """-H (D * D) H / 2: the inner products of centred points with these distances."""
    squares = distances**2
    squares -= squares.mean(axis=0)
    return (squares.mean(axis=1, keepdims=True) - squares) / 2


def leading_coordinates(products: Matrix, dimensions: int) -> Matrix:
    """The eigenvectors of largest eigenvalue, each times the root of its eigenvalue where that is positive."""
    size = len(products)
    values, vectors = eigh(products, subset_by_index=[max(0, size - dimensions), size - 1])
    return (vectors * np.sqrt(values.clip(0)))[:, ::-1]
