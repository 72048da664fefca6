"""Exact nearest neighbours among rows of any width, in memory that grows with the rows and not with their square."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

# Past this width a k-d tree visits most of its leaves, and matrix products are faster.
_WIDEST_FOR_A_TREE = 15
_BLOCK_VALUES = 2**23


def nearest_neighbours(
    samples: NDArray[Any], k: int, queries: NDArray[Any] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Euclidean distances and row numbers of each query's k nearest samples, nearest first.

    Args:
        samples: Shape (n, d).
        queries: Shape (m, d). By default the samples themselves, none of which is then its own neighbour.

    Returns:
        Two arrays (m, k); narrower where there are fewer than k samples to choose from.
    """
    among_themselves = queries is None
    count = min(k + among_themselves, len(samples))
    queries = samples if queries is None else queries
    if samples.shape[1] <= _WIDEST_FOR_A_TREE:
        distances, rows = KDTree(samples).query(queries, list(range(1, count + 1)), workers=-1)
    else:
        distances, rows = _by_products(samples, queries, count)
    if not among_themselves:
        return distances, rows
    # Among duplicates a sample need not come first in its own list, nor be in it at all.
    own = rows == np.arange(len(rows))[:, None]
    own[~own.any(axis=1), -1] = True
    return distances[~own].reshape(len(rows), -1), rows[~own].reshape(len(rows), -1)


def _by_products(
    samples: NDArray[Any], queries: NDArray[Any], count: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    # Centred, or an offset that all rows share would cancel their differences in rounding.
    centre = samples.mean(axis=0)
    samples = samples - centre
    squared_lengths = np.einsum("ij,ij->i", samples, samples)
    distances, rows = np.empty((len(queries), count)), np.empty((len(queries), count), dtype=np.intp)
    step = max(1, _BLOCK_VALUES // len(samples))
    for start in range(0, len(queries), step):
        block = (queries[start : start + step] - centre).astype(samples.dtype, copy=False)
        scores = (-2 * block) @ samples.T
        scores += squared_lengths
        nearest = np.argpartition(scores, count - 1, axis=1)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(scores, nearest, 1).argsort(axis=1), 1)
        own_lengths = np.einsum("ij,ij->i", block, block)[:, None]
        squared = np.take_along_axis(scores, nearest, 1) + own_lengths
        # What is left of zero after cancellation must be zero, so that duplicates can be recognised.
        squared[squared < 16 * np.finfo(scores.dtype).eps * own_lengths] = 0
        distances[start : start + step], rows[start : start + step] = np.sqrt(squared), nearest
    return distances, rows
