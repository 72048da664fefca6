"""Affinity graphs from coefficients or neighbours, and the scores of a partition of one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from alignlab.core.graphs import directed_graph
from alignlab.core.neighbours import smallest
from alignlab.core.samples import dense
from alignlab.core.threads import threaded_map

Array = NDArray[Any]
Labels = NDArray[np.intp]
# Symmetric and non-negative, as a dense or a sparse array.
Affinity = Any

_BLOCK_ROWS = 128


@dataclass(frozen=True)
class NeighbourWeights:
    """For each sample, the `indices` of its neighbours and their `weights`, largest first. Both have shape (n, k)."""

    indices: Labels
    weights: Array

    @classmethod
    def largest(cls, scores: Any, k: int, size: Callable[[Array], Array] = np.asarray) -> "NeighbourWeights":
        """The k entries of greatest `size` in each row of a square matrix. Negative sizes get the weight 0."""

        def of_block(start: int) -> tuple[Labels, Array]:
            sizes = size(scores[start : start + _BLOCK_ROWS])
            columns = smallest(-sizes, min(k, len(scores)))
            return columns, np.take_along_axis(sizes, columns, 1)

        indices, weights = map(np.vstack, zip(*threaded_map(of_block, range(0, len(scores), _BLOCK_ROWS)), strict=True))
        order = np.argsort(-weights, axis=1)
        return cls(np.take_along_axis(indices, order, 1), np.take_along_axis(weights, order, 1).clip(0))

    def affinity(self, k: int) -> Affinity:
        """The sparse graph (W + W') / 2, where row i of W holds sample i's first k weights at unit length."""
        directed = directed_graph(self.indices[:, :k], normalize(self.weights[:, :k].astype(np.float64)))
        return (directed + directed.T) / 2


def affinity_of(coefficients: Array, keep: int | None) -> Affinity:
    """(|C| + |C|') / 2, of all the coefficients or of the `keep` largest in each column."""
    sizes = np.abs(coefficients.T)
    return (sizes + sizes.T) / 2 if keep is None else NeighbourWeights.largest(sizes, keep).affinity(keep)


def one_hot(labels: Labels) -> Array:
    """Shape (n, clusters), with a one at each sample's cluster."""
    return np.eye(labels.max() + 1, dtype=np.float32)[labels]


def unless_emptied(moved: Labels, labels: Labels) -> Labels:
    """The `moved` labels, unless a cluster has lost all its members."""
    return moved if len(np.unique(moved)) >= len(np.unique(labels)) else labels


def mean_ncut(affinity: Affinity, labels: Labels) -> float:
    """The normalised cut over the number of clusters: the mean fraction of a cluster's edge weight that leaves it."""
    mixing = mixing_matrix(affinity, labels)
    return float(1 - np.mean(mixing.diagonal() / mixing.sum(axis=1).clip(1e-300)))


def modularity(affinity: Affinity, labels: Labels) -> float:
    """Newman's modularity: the fraction of edge weight inside clusters, less its expectation in a random graph.

    Unlike the normalised cut, it gives little credit for splitting off a few samples.
    """
    mixing = mixing_matrix(affinity, labels)
    return float(mixing.trace() - np.sum(mixing.sum(axis=1) ** 2))


def own_edge_share(affinity: Affinity, labels: Labels) -> Array:
    """For each sample, the fraction of its edge weight that stays in its cluster; 0 if it has no edge."""
    to_clusters = dense(affinity @ _membership(labels))
    return to_clusters[np.arange(len(labels)), labels] / to_clusters.sum(axis=1, dtype=np.float64).clip(1e-300)


def mixing_matrix(affinity: Affinity, labels: Labels) -> Array:
    """The fraction of all edge weight that runs between each two clusters."""
    graph, count = affinity.tocsr() if sparse.issparse(affinity) else sparse.csr_array(affinity), labels.max() + 1
    pairs = np.repeat(count * labels, np.diff(graph.indptr)) + labels[graph.indices]
    mixing = np.bincount(pairs, graph.data, count**2).reshape(count, count)
    return mixing / max(mixing.sum(), 1e-300)


def _membership(labels: Labels) -> sparse.csr_array:
    """As `one_hot`, but sparse."""
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
