"""Clustering a table: choose its representation and the count, cluster by distance, then try subspaces."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from alignlab.solvers.clustering.auto.by_subspaces import BySubspaces
from alignlab.solvers.clustering.auto.ensemble import consensus, support, unless_emptied
from alignlab.solvers.clustering.auto.graphs import MIN_NEIGHBOURS, SpectralCut, merged_communities, neighbour_graphs
from alignlab.solvers.clustering.auto.mixture import PpcaMixture
from alignlab.solvers.clustering.auto.model import Answer, ClusterModel
from alignlab.solvers.clustering.auto.representations import Embedding, Representation, Rows
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.auto.stability import Replicate, good_counts, halves
from alignlab.solvers.clustering.auto.structure import cut_cost_ratio
from alignlab.solvers.clustering.common.affinity import Affinity, Array, mean_ncut, own_edge_share
from alignlab.solvers.clustering.common.spectral import k_means

# Fewer rows are not split in halves to choose the count.
_MIN_SPLIT_ROWS = 48


class ByRows:
    """Clusters distinct rows (n, d), each standing for `sample_weights` (n,) copies, under one representation."""

    def __init__(
        self, rows: Rows, representation: Representation, sample_weights: Array, n_clusters: int | None, settings: Settings
    ) -> None:
        self.representation, self.sample_weights, self.settings = representation, sample_weights, settings
        self.weighted = representation(rows)
        self.embedding = Embedding.fit(self.weighted, n_clusters, settings)
        self.coordinates = self.embedding(self.weighted)

    @cached_property
    def cut_cost_ratio(self) -> float:
        centred = self.embedding.centred(self.weighted)
        return cut_cost_ratio(centred, self.sample_weights, self.embedding.by_angle, self.settings)

    def graphs(self, n_clusters: int) -> list[Affinity]:
        """From sparse to dense. The densest has at most half of an average cluster as neighbours."""
        size = len(self.coordinates) // n_clusters
        usual, least = min(self._neighbours(len(self.coordinates)), size // 2), np.clip(size - 1, 1, MIN_NEIGHBOURS)
        counts = [max(least, round(factor * usual)) for factor in sorted(self.settings.neighbour_factors)]
        return neighbour_graphs(self.coordinates, self.sample_weights, counts)

    def cluster(self, n_clusters: int | None, seed: int) -> Answer:
        subspaces = None
        if self.settings.subspaces and not sparse.issparse(self.weighted):
            subspaces = BySubspaces(self.weighted, self.settings)
        count, *others = [n_clusters] if n_clusters else self._good_counts()
        answer = replace(self._by_distance(count, seed), other_counts=tuple(others))
        if subspaces and not n_clusters and (flats := subspaces.evident_count()):
            count = flats
        return (subspaces and subspaces.better_than(answer, count, seed)) or answer

    def _good_counts(self) -> list[int]:
        size = min(len(self.coordinates) // 2, self.settings.half_samples)
        if len(self.coordinates) >= _MIN_SPLIT_ROWS:
            pairs = list(halves(self.coordinates, self.sample_weights, self._neighbours(size) // 2, self.settings))
        else:
            counts = [int(np.clip(size // 2, 2, MIN_NEIGHBOURS)), int(np.clip(size - 1, 2, 2 * MIN_NEIGHBOURS))]
            pairs = [list(map(Replicate, neighbour_graphs(self.coordinates, self.sample_weights, counts)))]
        return good_counts(pairs, self.settings)

    def _neighbours(self, size: int) -> int:
        # A document's nearest neighbours are its near copies, so its topic needs more of them.
        return int(min(size**0.5, self.settings.max_neighbours) * (2 if sparse.issparse(self.weighted) else 1))

    def _by_distance(self, n_clusters: int, seed: int) -> Answer:
        """A vote of k-means and of each graph's cut and communities, then a Gaussian mixture if that fits."""
        rows, settings, graphs = self.coordinates, self.settings, self.graphs(n_clusters)
        graph, cuts = sum(graphs), [SpectralCut.of(each, n_clusters, seed) for each in graphs]
        labels, method = k_means(rows, n_clusters, seed, restarts=3, weights=self.sample_weights), "k-means"
        members = [labels]
        # If k-means cuts no edge it only groups connected components, and unlike the graph it knows which lie nearest.
        if mean_ncut(graph, labels) > 1e-9:
            members += [cut.labels for cut in cuts]
            for each in graphs if settings.communities else ():
                members += merged_communities(each, n_clusters, seed)
            labels, method = consensus(members), f"a consensus of {len(members)} clusterings"
            # The mixture ignores sample weights, so it would be misled by many copies.
            if settings.mixture and rows.shape[1] <= settings.max_mixture_columns and self.sample_weights.mean() < 1.1:
                moved = unless_emptied(PpcaMixture.fit(rows, labels, iterations=15).labels, labels)
                if mean_ncut(graph, moved) < settings.mixture_cut_allowance * mean_ncut(graph, labels):
                    labels, method = moved, f"{method}, then a Gaussian mixture"
        confidence = support(members, labels) * own_edge_share(graph, labels)
        model = ClusterModel(self.embedding, rows, labels, confidence, self.representation)
        method += f", on the {self.representation.name}, by {'angle' if self.embedding.by_angle else 'distance'}"
        return Answer(model, graph, max(cut.separation for cut in cuts), self.cut_cost_ratio, method)
