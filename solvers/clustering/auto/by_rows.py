"""Clustering a table: choose its representation and the count, cluster by distance, then try subspaces."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from alignlab.core.whitening import locally_whitened
from alignlab.solvers.clustering.auto.by_subspaces import BySubspaces
from alignlab.solvers.clustering.auto.ensemble import consensus, support
from alignlab.solvers.clustering.auto.graphs import MIN_NEIGHBOURS, SpectralCut, merged_communities, neighbour_graphs
from alignlab.solvers.clustering.auto.mixture import PpcaMixture
from alignlab.solvers.clustering.auto.model import Answer, ClusterModel
from alignlab.solvers.clustering.auto.representations import (
    Embedding,
    Representation,
    Rows,
    effective_dimension,
)
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.auto.stability import good_counts, replicates
from alignlab.solvers.clustering.auto.structure import cut_cost_ratio
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, mean_ncut, own_edge_share
from alignlab.solvers.clustering.common.spectral import k_means

# k-means replaces the vote if its normalised cut is within this factor of the vote's.
_CENTRES_ALLOWANCE = 1.05


class ByRows:
    """Clusters distinct rows (n, d), each standing for `sample_weights` (n,) copies, under one representation."""

    def __init__(
        self,
        rows: Rows,
        representation: Representation,
        sample_weights: Array,
        n_clusters: int | None,
        settings: Settings,
    ) -> None:
        self.representation, self.sample_weights, self.settings = representation, sample_weights, settings
        self.rows, self.weighted = rows, representation(rows)
        self.embedding = Embedding.fit(self.weighted, n_clusters, settings)
        self.coordinates = self.embedding(self.weighted)

    @cached_property
    def cut_cost_ratio(self) -> float:
        # Clipping piles a long tail up at its fence, where it would pass for a cluster.
        centred = self.embedding.centred(replace(self.representation, low=-np.inf, high=np.inf)(self.rows))
        return cut_cost_ratio(centred, self.sample_weights, self.embedding.by_angle, self.settings)

    def graphs(self, n_clusters: int) -> list[Affinity]:
        """A sparse graph follows thin clusters, and a dense one bridges the gaps within noisy ones."""
        rows, size = self.coordinates, len(self.coordinates) // n_clusters
        # The usual number of neighbours is lowered so that most of them fit inside an average cluster.
        usual, least = min(self._neighbours(len(rows)), size // 2), np.clip(size - 1, 1, MIN_NEIGHBOURS)
        counts = [max(least, round(factor * usual)) for factor in sorted(self.settings.neighbour_factors)]
        rows = locally_whitened(rows, shrinkage=1.5) if self.settings.whiten else rows
        return neighbour_graphs(normalize(rows) if self.embedding.by_angle else rows, self.sample_weights, counts)

    def cluster(self, n_clusters: int | None, seed: int) -> Answer:
        count, *others = [n_clusters] if n_clusters else self._good_counts()
        answer = replace(self._by_distance(count, seed), other_counts=tuple(others))
        if not self.settings.subspaces or sparse.issparse(self.weighted):
            return answer
        subspaces = BySubspaces(self.weighted, self.settings)
        flats = n_clusters or subspaces.evident_count() or count
        better = subspaces.better_than(answer, flats)
        if better and flats != count:
            # More clusters are likelier whatever their kind, so it must also beat as many by distance.
            better = subspaces.better_than(self._by_distance(flats, seed), flats)
        return better or answer

    def _good_counts(self) -> list[int]:
        found = replicates(self.coordinates, self.sample_weights, self._neighbours, self.settings)
        return good_counts(found, self.settings, effective_dimension(self.coordinates))

    def _neighbours(self, size: int) -> int:
        # A document's nearest neighbours are its near copies, so its topic needs more of them.
        return int(min(size**0.5, self.settings.max_neighbours) * (2 if sparse.issparse(self.weighted) else 1))

    def _by_distance(self, n_clusters: int, seed: int) -> Answer:
        """A vote of each graph's cut and communities; then a Gaussian mixture or k-means, if one fits."""
        rows, settings, graphs = self.coordinates, self.settings, self.graphs(n_clusters)
        graph, cuts = sum(graphs), [SpectralCut.of(each, n_clusters) for each in graphs]
        members = [cut.labels for cut in cuts]
        for each in graphs if settings.communities else ():
            members += merged_communities(each, n_clusters, seed)
        labels, method = consensus(members, graph), f"a consensus of {len(members)} clusterings"
        by_centres = k_means(rows, n_clusters, seed, restarts=3, weights=self.sample_weights)
        if settings.mixture and (mixture := self._gaussian_mixture([labels, by_centres], graph)):
            labels, method = mixture.labels, f"{method}, then a Gaussian mixture"
        # Centres average out noise, and unlike a graph they know which connected components lie nearest.
        elif mean_ncut(graphs[0], by_centres) < _CENTRES_ALLOWANCE * mean_ncut(graphs[0], labels) + 1e-9:
            labels, method, members = by_centres, "k-means", [*members, by_centres]
        confidence = support(members, labels) * own_edge_share(graph, labels)
        model = ClusterModel(self.embedding, rows, labels, confidence, self.representation)
        method += f", on the {self.representation.name}, by {'angle' if self.embedding.by_angle else 'distance'}"
        return Answer(model, graph, max(cut.separation for cut in cuts), self.cut_cost_ratio, method)

    def _gaussian_mixture(self, starts: list[Labels], graph: Affinity) -> PpcaMixture | None:
        """The likeliest that cuts the graph about as cheaply as the first start. Its borders are better placed."""
        rows, width, allowance = self.coordinates, self.coordinates.shape[1], self.settings.mixture_cut_allowance
        # The mixture ignores sample weights, so many copies would mislead it.
        if width > self.settings.max_mixture_columns or self.sample_weights.mean() > 1.1:
            return None
        floor = 0.002 if width < 8 else 0.02
        ncut, score = mean_ncut(graph, starts[0]), PpcaMixture.fit(rows, starts[0], 0, floor).score

        def fits(mixture: PpcaMixture) -> bool:
            # A tight class inside wide ones is costly to cut out, and only its likelihood shows it.
            is_decisive = mixture.score - score > self.settings.decisive_gain * width
            is_cheap = mean_ncut(graph, mixture.labels) < allowance * (1.5 if is_decisive else 1) * ncut
            return is_cheap and len(np.unique(mixture.labels)) > starts[0].max()

        mixtures = (PpcaMixture.fit(rows, start, 12, floor) for start in starts)
        return max(filter(fits, mixtures), key=lambda mixture: mixture.score, default=None)
