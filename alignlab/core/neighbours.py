"""Exact nearest neighbours among rows of any width, in memory that grows with the rows and not with their square."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from threadpoolctl import ThreadpoolController

# With more columns a k-d tree visits most of its leaves, and brute force is faster.
_MAX_TREE_COLUMNS = 15
_BLOCK_QUERIES = 512


def nearest_neighbours(
    samples: NDArray[Any], k: int, queries: NDArray[Any] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Euclidean distances and row numbers of each query's k nearest samples, nearest first.

    A duplicate of the query is at distance exactly 0. The choice among samples at equal distances is arbitrary, but
    does not depend on the number of threads.

    Args:
        samples: Shape (n, d).
        queries: Shape (m, d). By default the samples themselves, none of which is then its own neighbour.

    Returns:
        Two arrays (m, k); narrower where there are fewer than k samples to choose from.
    """
    among_themselves = queries is None
    count = min(k + among_themselves, len(samples))
    queries = samples if queries is None else queries
    if samples.shape[1] <= _MAX_TREE_COLUMNS or not len(queries):
        distances, rows = KDTree(samples).query(queries, list(range(1, count + 1)), workers=-1)
    else:
        distances, rows = _brute_force(samples, queries, count)
    if not among_themselves:
        return distances, rows
    # Among duplicates a sample need not come first in its own list, nor be in it at all.
    own = rows == np.arange(len(rows))[:, None]
    own[~own.any(axis=1), -1] = True
    return distances[~own].reshape(len(rows), -1), rows[~own].reshape(len(rows), -1)


def _brute_force(
    samples: NDArray[Any], queries: NDArray[Any], count: int
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    # Imported here because they take most of a second, and narrow rows do not need them.
    from sklearn.neighbors import NearestNeighbors

    from alignlab.core.threads import threaded_map

    # scikit-learn computes |a|^2 - 2 a.b + |b|^2, which loses the distance to rounding far from the origin.
    centre = samples.mean(axis=0)
    centred = samples - centre
    index = NearestNeighbors(algorithm="brute").fit(centred)

    def search(start: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        block = (queries[start : start + _BLOCK_QUERIES] - centre).astype(centred.dtype, copy=False)
        # On several threads of its own, scikit-learn's choice among ties would depend on their number.
        with _thread_pools().limit(limits=1, user_api="openmp"):
            distances, rows = index.kneighbors(block, count)
        # Distances are computed in float64, whatever the input. One within rounding error of zero is zero.
        squared_norms = np.einsum("ij,ij->i", block, block, dtype=np.float64)[:, None]
        distances[distances**2 < 16 * np.finfo(np.float64).eps * squared_norms] = 0
        return distances, rows

    # Each search sets BLAS to one thread and restores it. Only this outer limit is sure to restore the original.
    with _thread_pools().limit(limits=1, user_api="blas"):
        distances, rows = zip(*threaded_map(search, range(0, len(queries), _BLOCK_QUERIES)), strict=True)
    return np.vstack(distances), np.vstack(rows)


@cache
def _thread_pools() -> ThreadpoolController:
    """It knows only the libraries that are loaded at the first call, so call it after importing scikit-learn."""
    return ThreadpoolController()
