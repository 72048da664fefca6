"""Normalised cuts, in the form of Ng, Jordan and Weiss."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.graphs import Affinity, Array, Labels

MOST_CLUSTERS_ESTIMATED = 150
_SMALLEST_FOR_LANCZOS = 300


@dataclass(frozen=True)
class Spectrum:
    """The smallest eigenvalues of a graph's normalised Laplacian, ascending, and their eigenvectors as columns."""

    values: Array
    vectors: Array

    @classmethod
    def of(cls, affinity: Affinity, count: int) -> "Spectrum":
        """Solves each connected part alone: Lanczos iteration would miss repeats of the eigenvalue zero."""
        degrees = affinity.sum(axis=1)
        scale = sparse.diags_array(1 / np.sqrt(degrees.clip(1e-300)) * (degrees > 0))
        scaled = scale @ affinity @ scale
        part_of = connected_components(affinity > 0, directed=False)[1]
        sizes = np.bincount(part_of)
        # Where there are more parts than eigenvectors to give them, the largest are served.
        parts = np.argsort(-sizes, kind="stable")[:count]
        most_in_one = count + 1 - max(1, int(np.count_nonzero(sizes[parts] > 1)))
        found = []
        for part in parts:
            rows = np.flatnonzero(part_of == part)
            values, vectors = _leading(scaled[np.ix_(rows, rows)], min(most_in_one, len(rows)))
            found += [(max(1 - value, 0), rows, vector) for value, vector in zip(values, vectors.T, strict=True)]
        found = sorted(found, key=lambda pair: round(pair[0], 10))[:count]
        columns = np.zeros((len(degrees), len(found)))
        for column, (_, rows, vector) in zip(columns.T, found, strict=True):
            column[rows] = vector
        return cls(np.array([pair[0] for pair in found]), columns)

    @classmethod
    def for_counting(cls, affinity: Affinity) -> "Spectrum":
        """Long enough to show any number of clusters that have three samples each."""
        return cls.of(affinity, int(np.clip(affinity.shape[0] // 3, 2, MOST_CLUSTERS_ESTIMATED)) + 1)

    def labels(self, n_clusters: int, seed: int, restarts: int = 10) -> Labels:
        return k_means(normalize(self.vectors[:, :n_clusters]), n_clusters, seed, restarts)

    def gaps(self, offset: float = 0.03) -> Array:
        """At index k, the log of the rise from eigenvalue k to the next, which is large if there are k clusters.

        A larger `offset` heeds the rises among the smallest eigenvalues less, and so favours more clusters.
        """
        return np.r_[-np.inf, -np.inf, np.diff(np.log(self.values + offset))[1:]]


def normalised_cuts(affinity: Affinity, n_clusters: int, seed: int = 0) -> Labels:
    return Spectrum.of(affinity, n_clusters).labels(n_clusters, seed)


def k_means(rows: Array, n_clusters: int, seed: int, restarts: int = 10, weights: Array | None = None) -> Labels:
    with warnings.catch_warnings():
        # It warns of repeated rows, and the embedding of a graph in several parts has little else.
        warnings.simplefilter("ignore", ConvergenceWarning)
        labels = KMeans(n_clusters, n_init=restarts, random_state=seed).fit_predict(rows, sample_weight=weights)
    return labels.astype(np.intp)


def _leading(matrix: Affinity, count: int) -> tuple[Array, Array]:
    size = matrix.shape[0]
    if size < max(_SMALLEST_FOR_LANCZOS, 4 * count):
        values, vectors = linalg.eigh(matrix.toarray() if sparse.issparse(matrix) else matrix, driver="evd")
        return values[-count:], vectors[:, -count:]
    start = np.random.default_rng(0).random(size)
    return eigsh(matrix, count, which="LA", v0=start, ncv=max(2 * count + 1, 40), tol=1e-6)
