"""Spectral clustering by normalised cuts, in the form of Ng, Jordan and Weiss, and counting clusters by eigengaps."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, one_hot, unless_emptied

MAX_ESTIMATED_CLUSTERS = 150
_MIN_SIZE_FOR_LANCZOS = 300


@dataclass(frozen=True)
class Spectrum:
    """The smallest eigenvalues of a graph's normalised Laplacian, ascending, and their eigenvectors as columns."""

    values: Array
    vectors: Array

    @classmethod
    def of(cls, affinity: Affinity, count: int, rough: bool = False) -> "Spectrum":
        """Solves each connected component alone: Lanczos iteration would miss repeats of the eigenvalue zero.

        Args:
            rough: Whether the values to about five digits will do, which halves the time.
        """
        degrees = affinity.sum(axis=1)
        scale = 1 / np.sqrt(degrees.clip(1e-300)) * (degrees > 0)
        if sparse.issparse(affinity):
            scaled = sparse.csr_array(affinity, dtype=np.float64, copy=True)
            scaled.data *= np.repeat(scale, np.diff(scaled.indptr)) * scale[scaled.indices]
            scaled.eliminate_zeros()
        else:
            scaled = scale[:, None] * affinity * scale
        component_of = connected_components(scaled if sparse.issparse(scaled) else scaled > 0, directed=False)[1]
        sizes = np.bincount(component_of)
        # Each component has one zero eigenvalue. If there are more than `count`, the largest components get them.
        components = np.argsort(-sizes, kind="stable")[:count]
        max_per_component = count + 1 - max(1, int(np.count_nonzero(sizes[components] > 1)))
        found = []
        for component in components:
            rows = np.flatnonzero(component_of == component)
            block = scaled if len(sizes) == 1 else scaled[rows][:, rows]
            values, vectors = _largest_eigenpairs(block, min(max_per_component, len(rows)), rough)
            found += [(max(1 - value, 0), rows, vector) for value, vector in zip(values, vectors.T, strict=True)]
        found = sorted(found, key=lambda pair: round(pair[0], 10))[:count]
        columns = np.zeros((len(degrees), len(found)))
        for column, (_, rows, vector) in zip(columns.T, found, strict=True):
            column[rows] = vector
        return cls(np.array([pair[0] for pair in found]), columns)

    @classmethod
    def for_counting(cls, affinity: Affinity) -> "Spectrum":
        """Enough eigenvalues for any count, up to a limit, that leaves three samples to a cluster."""
        return cls.of(affinity, int(np.clip(affinity.shape[0] // 3, 2, MAX_ESTIMATED_CLUSTERS)) + 1, rough=True)

    def labels(self, n_clusters: int, seed: int, restarts: int = 10) -> Labels:
        return k_means(normalize(self.vectors[:, :n_clusters]), n_clusters, seed, restarts)

    def labels_by_qr(self, n_clusters: int, refinements: int = 0) -> Labels:
        """By pivoted QR (Damle, Minden and Ying 2019), which needs no restarts; then steps of spherical k-means."""
        vectors = self.vectors[:, :n_clusters]
        pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:n_clusters]
        labels = np.abs(vectors @ linalg.polar(vectors[pivots].T)[0]).argmax(axis=1)
        directions = normalize(vectors) if refinements else vectors
        for _ in range(refinements):
            sums = directions.T @ one_hot(labels)
            cosines = directions @ (sums / np.linalg.norm(sums, axis=0).clip(1e-30))
            labels = unless_emptied(cosines.argmax(axis=1), labels)
        return labels

    def eigengaps(self, offset: float = 0.03) -> Array:
        """At index k, the log ratio of eigenvalues k + 1 and k (from 1), which is large if there are k clusters.

        `offset` is added to both. A larger one discounts gaps among the smallest eigenvalues, so favours more clusters.
        """
        return np.r_[-np.inf, -np.inf, np.diff(np.log(self.values + offset))[1:]]


def normalised_cuts(affinity: Affinity, n_clusters: int, seed: int = 0) -> Labels:
    return Spectrum.of(affinity, n_clusters).labels(n_clusters, seed)


def k_means(rows: Array, n_clusters: int, seed: int, restarts: int = 10, weights: Array | None = None) -> Labels:
    with warnings.catch_warnings():
        # KMeans warns of duplicate rows, which are expected in the embedding of a disconnected graph.
        warnings.simplefilter("ignore", ConvergenceWarning)
        labels = KMeans(n_clusters, n_init=restarts, random_state=seed).fit_predict(rows, sample_weight=weights)
    return labels.astype(np.intp)


def _largest_eigenpairs(matrix: Affinity, count: int, rough: bool) -> tuple[Array, Array]:
    size = matrix.shape[0]
    if size < max(_MIN_SIZE_FOR_LANCZOS // (2 if rough else 1), 4 * count):
        values, vectors = linalg.eigh(matrix.toarray() if sparse.issparse(matrix) else matrix, driver="evd")
        return values[-count:], vectors[:, -count:]
    start = np.random.default_rng(0).random(size)
    matrix, tolerance = (matrix.astype(np.float32), 1e-3) if rough else (matrix, 1e-6)
    return eigsh(matrix, count, which="LA", v0=start, ncv=max(2 * count + 1, 40), tol=tolerance)
