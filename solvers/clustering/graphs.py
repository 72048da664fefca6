"""From coefficients to a graph, and how well a graph supports a partition."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

Array = NDArray[Any]
Labels = NDArray[np.intp]
# Symmetric and non-negative, as a dense or a sparse array.
Affinity = Any

_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Links:
    """For each sample, the `rows` of some others and their `weights`, strongest first. Both have shape (n, m)."""

    rows: Labels
    weights: Array

    @classmethod
    def strongest(cls, scores: Array, most: int) -> "Links":
        """The largest entries of each row of a square matrix."""
        most = min(most, len(scores))
        blocks = np.array_split(scores, 1 + len(scores) // _BLOCK_ROWS)
        rows = np.vstack([np.argpartition(-block, most - 1, axis=1)[:, :most].copy() for block in blocks])
        weights = np.take_along_axis(scores, rows, 1)
        order = np.argsort(-weights, axis=1)
        return cls(np.take_along_axis(rows, order, 1), np.take_along_axis(weights, order, 1).clip(0))

    def graph(self, keep: int) -> Affinity:
        """Each sample's `keep` strongest links, scaled to unit length and made symmetric."""
        rows, weights = self.rows[:, :keep], normalize(self.weights[:, :keep].astype(np.float64))
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        directed = sparse.csr_array((weights.ravel(), rows.ravel(), starts), shape=(len(rows), len(rows)))
        return (directed + directed.T) / 2


def affinity_of(coefficients: Array, keep: int | None) -> Affinity:
    """(|C| + |C|') / 2, of all the coefficients or of the `keep` largest in each column."""
    sizes = np.abs(coefficients.T)
    return (sizes + sizes.T) / 2 if keep is None else Links.strongest(sizes, keep).graph(keep)


def indicators(labels: Labels) -> Array:
    """Shape (n, clusters), with a one at each sample's cluster."""
    return np.eye(labels.max() + 1, dtype=np.float32)[labels]


def mean_cut(affinity: Affinity, labels: Labels) -> float:
    """The normalised cut, per cluster: the mean share of a cluster's links that leave it."""
    flows = _flows(affinity, labels)
    return float(1 - np.mean(flows.diagonal() / flows.sum(axis=1).clip(1e-300)))


def modularity(affinity: Affinity, labels: Labels) -> float:
    """The share of links inside clusters, less what chance would put there. Splitting off a few earns little."""
    flows = _flows(affinity, labels)
    return float(flows.trace() - np.sum(flows.sum(axis=1) ** 2))


def _flows(affinity: Affinity, labels: Labels) -> Array:
    members = indicators(labels).astype(np.float64)
    flows = members.T @ (affinity @ members)
    return flows / max(flows.sum(), 1e-300)
