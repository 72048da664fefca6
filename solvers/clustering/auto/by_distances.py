"""Clustering rows that lie close together, in blobs or in curved shapes: k-means and nearest-neighbour graphs."""

from functools import partial

import numpy as np

from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.auto.candidates import Candidate, CountEstimate, SpectralCut, has_no_empty_cluster
from alignlab.solvers.clustering.auto.mixture import PpcaMixture, em_iterations
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import (
    Affinity,
    Array,
    Labels,
    NeighbourWeights,
    mean_ncut,
    modularity,
    one_hot,
)
from alignlab.solvers.clustering.common.spectral import Spectrum, k_means

_BLOCK_ROWS = 50_000


class ByDistances:
    """Clusters distinct rows (n, d), each of which stands for `sample_weights` (n,) copies."""

    def __init__(self, rows: Array, sample_weights: Array, seed: int) -> None:
        self.rows, self.sample_weights, self.seed = rows, sample_weights, seed
        self.distances, self.neighbours = nearest_neighbours(rows, max(SETTINGS.distance_neighbours))

    def estimate_count(self) -> CountEstimate:
        """By the largest eigengap, averaged over all the graphs but the sparsest."""
        graphs = (self._graph(k, SETTINGS.clusters_assumed_when_counting) for k in SETTINGS.distance_neighbours[1:])
        spectra = [Spectrum.for_counting(graph) for graph in graphs]
        eigengaps = np.mean([spectrum.eigengaps() for spectrum in spectra], axis=0)
        count = int(eigengaps.argmax())
        if eigengaps.max() < SETTINGS.weak_eigengap:
            # Elongated clusters add small eigenvalues of their own, which hide the gap unless the offset is tiny.
            fewer = int(spectra[0].eigengaps(SETTINGS.elongated_eigengap_offset).argmax())
            count = fewer if self.separation(fewer) > SETTINGS.separation_margin * self.separation(count) else count
        return CountEstimate(count, float(eigengaps.max()))

    def separation(self, n_clusters: int) -> float:
        """That of the densest graph alone, which is cheaper than `cluster`."""
        return self._cut(max(SETTINGS.distance_neighbours), n_clusters).separation

    def cluster(self, n_clusters: int) -> Candidate:
        """The most modular of k-means and the graphs' cuts, refined by a Gaussian mixture if the graphs agree."""
        cuts = {f"a graph of {k} neighbours": self._cut(k, n_clusters) for k in SETTINGS.distance_neighbours}
        graph, separation = sum(cut.affinity for cut in cuts.values()), max(cut.separation for cut in cuts.values())
        by_k_means = k_means(self.rows, n_clusters, self.seed, weights=self.sample_weights)
        options = {"k-means": by_k_means} | {name: cut.labels for name, cut in cuts.items()}
        method = max(options, key=lambda name: modularity(graph, options[name]))
        # If k-means cuts no edge it only groups connected components, and unlike the graph it knows which lie nearest.
        if mean_ncut(graph, by_k_means) < 1e-9:
            method = "k-means"
        labels = options[method]

        has_few_copies = self.sample_weights.mean() < SETTINGS.max_mean_copies
        starts = {method: labels, "k-means": by_k_means} if has_few_copies else {}
        iterations = em_iterations(self.rows)
        mixtures = {name: PpcaMixture.fit(self.rows, start, iterations) for name, start in starts.items()}
        max_ncut = SETTINGS.gaussian_cut_allowance * mean_ncut(graph, labels)
        for name, mixture in sorted(mixtures.items(), key=lambda item: -item[1].score):
            if has_no_empty_cluster(mixture.labels, n_clusters) and mean_ncut(graph, mixture.labels) < max_ncut:
                return Candidate(mixture.labels, graph, separation, f"{name}, then a Gaussian mixture", mixture.predict)
        return Candidate(labels, graph, separation, method, partial(self._predict, labels))

    def _cut(self, k: int, n_clusters: int) -> SpectralCut:
        return SpectralCut.of(self._graph(k, n_clusters), n_clusters, self.seed)

    def _graph(self, k: int, n_clusters: int) -> Affinity:
        """The k-nearest-neighbour graph with self-tuning Gaussian weights (Zelnik-Manor and Perona 2004).

        k is lowered to fit inside a cluster of average size.
        """
        k = max(1, min(k, len(self.rows) // n_clusters - 1))
        local_scales = self.distances[:, k - 1]
        exponents = self.distances**2 / (local_scales[:, None] * local_scales[self.neighbours]).clip(1e-300)
        graph = NeighbourWeights(self.neighbours, np.exp(-exponents.clip(max=SETTINGS.max_edge_exponent))).affinity(k)
        return (graph * self.sample_weights * self.sample_weights[:, None]).tocsr()

    def _predict(self, labels: Labels, rows: Array) -> Labels:
        """Labels new rows by a majority vote of their nearest clustered rows."""
        votes = one_hot(labels)
        blocks = np.array_split(rows, 1 + len(rows) // _BLOCK_ROWS)
        nearest = (nearest_neighbours(self.rows, SETTINGS.voting_neighbours, block)[1] for block in blocks)
        return np.concatenate([np.argmax(sum(votes[column] for column in block.T), axis=1) for block in nearest])
