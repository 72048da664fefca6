"""Nearest-neighbour graphs, and the two ways in which a graph is partitioned: spectral cuts and merged communities."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.common.affinity import (
    Affinity,
    Array,
    Labels,
    NeighbourWeights,
    mean_ncut,
    mixing_matrix,
)
from alignlab.solvers.clustering.common.spectral import Spectrum

MIN_NEIGHBOURS = 4
# An edge weighs at least exp(-this), so that outliers stay connected.
_MAX_EDGE_EXPONENT = 10
# Communities found for each cluster wanted, at least; and more than a resolution of 1 usually gives.
_EXCESS_COMMUNITIES, _COMMUNITIES_PER_RESOLUTION = 1.3, 20


def neighbour_graphs(rows: Array, sample_weights: Array, counts: list[int]) -> list[Affinity]:
    """For each count of neighbours, the graph with self-tuning Gaussian weights (Zelnik-Manor and Perona 2004)."""
    distances, neighbours = nearest_neighbours(rows, max(counts))
    graphs = []
    for k in counts:
        scales = distances[:, :k][:, -1]
        exponents = distances[:, :k] ** 2 / (scales[:, None] * scales[neighbours[:, :k]]).clip(1e-300)
        graph = NeighbourWeights(neighbours, np.exp(-exponents.clip(max=_MAX_EDGE_EXPONENT))).affinity(k)
        graph.data *= np.repeat(sample_weights, np.diff(graph.indptr)) * sample_weights[graph.indices]
        graphs.append(graph)
    return graphs


@dataclass(frozen=True)
class SpectralCut:
    """A graph's spectral clustering into k clusters.

    Attributes:
        separation: The Laplacian's eigenvalue k + 1 over the mean normalised cut, after the gap ratio of Peng, Sun and
            Zanetti (2015). It is large when the clusters are cheap to cut apart and costly to split further, and
            about 1 without structure. It is comparable between graphs of any kind.
    """

    labels: Labels
    separation: float
    spectrum: Spectrum

    @classmethod
    def of(cls, graph: Affinity, n_clusters: int) -> "SpectralCut":
        spectrum = Spectrum.of(graph, n_clusters + 1, rough=True)
        labels = spectrum.labels_by_qr(n_clusters, refinements=5)
        return cls(labels, spectrum.values[-1] / (mean_ncut(graph, labels) + 1e-3), spectrum)


def merged_communities(graph: Affinity, n_clusters: int, seed: int) -> list[Labels]:
    """Somewhat too many communities, merged; or nothing if there are too few. It does not favour equal sizes."""
    resolution = 2.0 ** np.floor(np.log2(max(1, n_clusters / _COMMUNITIES_PER_RESOLUTION)))
    while (labels := communities(graph, resolution, seed)).max() + 1 < _EXCESS_COMMUNITIES * n_clusters:
        if resolution > len(labels):
            return []
        resolution *= 2
    return [average_linkage(graph, labels)[n_clusters][labels]]


def communities(graph: Affinity, resolution: float, seed: int) -> Labels:
    """By the Louvain method (Blondel et al. 2008)."""
    from sknetwork.clustering import Louvain

    if not graph.count_nonzero():
        return np.arange(graph.shape[0])
    # scikit-network takes only the older class, with 32-bit indices.
    matrix = sparse.csr_matrix((graph.data, graph.indices.astype(np.int32), graph.indptr.astype(np.int32)), graph.shape)
    # Average linkage does the rest of the merging, so two passes are enough.
    options = {"n_aggregations": 2, "shuffle_nodes": True, "return_probs": False, "return_aggregate": False}
    return Louvain(resolution, "newman", random_state=seed, **options).fit_predict(matrix).astype(np.intp)


def average_linkage(graph: Affinity, labels: Labels) -> dict[int, Labels]:
    """For each count, every community's cluster, as the pairs with the most edge weight for their volumes merge."""
    mixing = mixing_matrix(graph, labels)
    levels = {len(mixing): (cluster_of := np.arange(len(mixing)))}
    while len(mixing) > 1:
        volumes = mixing.sum(axis=1).clip(1e-100)
        expected = np.outer(volumes, volumes)
        # Among communities that no edge joins, the smallest merge first.
        closeness = mixing / expected - 1e-12 * expected
        np.fill_diagonal(closeness, -np.inf)
        kept, gone = sorted(divmod(int(closeness.argmax()), len(mixing)))
        mixing[kept] += mixing[gone]
        mixing[:, kept] += mixing[:, gone]
        others = np.arange(len(mixing)) != gone
        mixing = mixing[others][:, others]
        levels[len(mixing)] = cluster_of = np.where(cluster_of == gone, kept, cluster_of - (cluster_of > gone))
    return levels
