"""Clustering rows that lie close together, in blobs or in curved shapes: a consensus of graphs and k-means."""

from functools import cache, cached_property

import numpy as np

from alignlab.solvers.clustering.auto.candidates import Candidate, SpectralCut, has_no_empty_cluster
from alignlab.solvers.clustering.auto.ensemble import Communities, Consensus, support
from alignlab.solvers.clustering.auto.graphs import NeighbourGraphs, usual_neighbours
from alignlab.solvers.clustering.auto.mixture import PpcaMixture, em_iterations
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.auto.stability import good_counts
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, mean_ncut, modularity
from alignlab.solvers.clustering.common.spectral import Spectrum, k_means


class ByDistances:
    """Clusters distinct rows (n, d), each of which stands for `sample_weights` (n,) copies.

    `reach` multiplies the numbers of neighbours.
    """

    def __init__(self, rows: Array, sample_weights: Array, seed: int, reach: float = 1) -> None:
        self.rows, self.sample_weights, self.seed, self.reach = rows, sample_weights, seed, reach
        self._graph = cache(NeighbourGraphs(rows, sample_weights, max(self._neighbours())).of)
        self._cut = cache(lambda k, n_clusters: SpectralCut.of(self._graph(k), n_clusters, seed))

    def good_counts(self) -> list[int]:
        return good_counts([self._graph(k) for k in self._neighbours()], self.seed)

    @cached_property
    def eigengaps(self) -> Array:
        """Those of a graph of middling density."""
        return Spectrum.for_counting(self._graph(self._neighbours()[1])).eigengaps()

    def separation(self, n_clusters: int) -> float:
        """That of one graph alone, which is cheaper than `cluster`."""
        return self._cut(self._neighbours(n_clusters)[1], n_clusters).separation

    def cluster(self, n_clusters: int) -> Candidate:
        """The consensus of k-means and of each graph's cut and communities, then a Gaussian mixture if that fits."""
        cuts = [self._cut(k, n_clusters) for k in self._neighbours(n_clusters)]
        graph, separation = sum(cut.affinity for cut in cuts), max(cut.separation for cut in cuts)
        by_k_means = k_means(self.rows, n_clusters, self.seed, weights=self.sample_weights)
        # If k-means cuts no edge it only groups connected components, and unlike the graph it knows which lie nearest.
        if mean_ncut(graph, by_k_means) < 1e-9:
            return Candidate(by_k_means, np.ones(len(self.rows)), graph, separation, "k-means")

        merged = (Communities(cut.affinity, self.seed + n).merged_into(n_clusters) for n, cut in enumerate(cuts))
        members = [by_k_means, *(cut.labels for cut in cuts), *(labels for labels in merged if labels is not None)]
        labels, method = _voted(members, graph), f"a consensus of {len(members)} clusterings"
        if mixture := self._gaussian_mixture([labels, by_k_means], graph, n_clusters):
            labels, method = mixture.labels, f"{method}, then a Gaussian mixture"
        return Candidate(labels, support(members, labels), graph, separation, method)

    def _gaussian_mixture(self, starts: list[Labels], graph: Affinity, n_clusters: int) -> PpcaMixture | None:
        """The likeliest that cuts the graph about as cheaply as the first start. Its borders are better placed."""
        if self.rows.shape[1] > SETTINGS.max_mixture_columns or self.sample_weights.mean() > SETTINGS.max_mean_copies:
            return None
        max_ncut = SETTINGS.gaussian_cut_allowance * mean_ncut(graph, starts[0])
        mixtures = (PpcaMixture.fit(self.rows, start, em_iterations(self.rows)) for start in starts)
        fitting = (m for m in mixtures if has_no_empty_cluster(m.labels, n_clusters))
        return max((m for m in fitting if mean_ncut(graph, m.labels) < max_ncut), key=lambda m: m.score, default=None)

    def _neighbours(self, n_clusters: int = 2) -> list[int]:
        """One number for each graph, ascending. The usual one is lowered so that most fit inside an average cluster."""
        usual = usual_neighbours(len(self.rows), self.reach)
        usual = min(usual, int(SETTINGS.neighbours_per_member * len(self.rows) / n_clusters))
        least = min(SETTINGS.min_neighbours, max(1, len(self.rows) // n_clusters - 1))
        return [max(least, round(factor * usual)) for factor in SETTINGS.neighbour_factors]


def _voted(members: list[Labels], graph: Affinity) -> Labels:
    """The consensus of all; or of those that are much more modular, and cut the graph nearly as cheaply.

    Sparse graphs agree on splitting a small group at a narrow gap, as a category makes, where a larger split is due.
    """
    labels = Consensus(members).labels
    least = SETTINGS.overruling_modularity * modularity(graph, labels)
    max_ncut = SETTINGS.overruling_cut_allowance * mean_ncut(graph, labels)
    better = [each for each in members if modularity(graph, each) > least and mean_ncut(graph, each) < max_ncut]
    return Consensus(better).labels if len(better) > 1 else labels
