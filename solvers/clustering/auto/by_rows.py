"""Clustering a table: choose its representation and the count, cluster by distance, then try subspaces."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from alignlab.solvers.clustering.auto.by_subspaces import BySubspaces
from alignlab.solvers.clustering.auto.ensemble import consensus, support
from alignlab.solvers.clustering.auto.graphs import MIN_NEIGHBOURS, SpectralCut, merged_communities, neighbour_graphs
from alignlab.solvers.clustering.auto.mixture import PpcaMixture
from alignlab.solvers.clustering.auto.model import Answer, ClusterModel
from alignlab.solvers.clustering.auto.representations import Embedding, Representation, Rows, whitened
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.auto.stability import Replicate, evident_count, good_counts, halves
from alignlab.solvers.clustering.auto.structure import cut_cost_ratio
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, mean_ncut, own_edge_share
from alignlab.solvers.clustering.common.spectral import k_means

# Fewer rows are not split in halves to choose the count.
_MIN_SPLIT_ROWS = 48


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
        """From sparse to dense, by turns on plain and on whitened coordinates, so that they err in different ways."""
        rows, size = self.coordinates, len(self.coordinates) // n_clusters
        # The usual number of neighbours is lowered so that most of them fit inside an average cluster.
        usual, least = min(self._neighbours(len(rows)), size // 2), np.clip(size - 1, 1, MIN_NEIGHBOURS)
        counts = [max(least, round(factor * usual)) for factor in sorted(self.settings.neighbour_factors)]
        graphs: list[Affinity] = [None] * len(counts)
        # Among many dimensions, whitening would raise the noise to the level of the signal.
        spaces = [rows, whitened(rows)] if self.settings.whiten and not self.embedding.by_angle else [rows]
        for turn, space in enumerate(spaces[: len(counts)]):
            graphs[turn :: len(spaces)] = neighbour_graphs(space, self.sample_weights, counts[turn :: len(spaces)])
        return graphs

    def cluster(self, n_clusters: int | None, seed: int) -> Answer:
        count, *others = [n_clusters] if n_clusters else self._good_counts()
        answer = replace(self._by_distance(count, seed), other_counts=tuple(others))
        if not self.settings.subspaces or sparse.issparse(self.weighted):
            return answer
        subspaces = BySubspaces(self.weighted, self.settings)
        flats = n_clusters or subspaces.evident_count() or count
        better = subspaces.better_than(answer, flats, seed)
        if better and flats != count:
            # More clusters are likelier whatever their kind, so it must also beat as many by distance.
            better = subspaces.better_than(self._by_distance(flats, seed), flats, seed)
        return better or answer

    def _good_counts(self) -> list[int]:
        size = min(len(self.coordinates) // 2, self.settings.half_samples)
        if len(self.coordinates) >= _MIN_SPLIT_ROWS:
            pairs = list(halves(self.coordinates, self.sample_weights, self._neighbours(size), self.settings))
        else:
            counts = [int(np.clip(size // 2, 2, MIN_NEIGHBOURS)), int(np.clip(size - 1, 2, 2 * MIN_NEIGHBOURS))]
            pairs = [list(map(Replicate, neighbour_graphs(self.coordinates, self.sample_weights, counts)))]
        counts = good_counts(pairs, self.settings)
        # Many small clusters have too few members in a half, but show as an eigengap in a sparse graph of all rows.
        some = np.random.default_rng(0).permutation(len(self.coordinates))[: 2 * self.settings.half_samples]
        (graph,) = neighbour_graphs(self.coordinates[some], self.sample_weights[some], [2 * MIN_NEIGHBOURS])
        evident = evident_count(graph, self.settings.evident_eigengap)
        return [evident, *(count for count in counts[:4] if count != evident)] if evident > counts[0] else counts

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
        if mean_ncut(graphs[(len(graphs) - 1) // 2], labels) > 1e-9:
            members += [cut.labels for cut in cuts]
            for each in graphs if settings.communities else ():
                members += merged_communities(each, n_clusters, seed)
            labels, method = consensus(members, graph), f"a consensus of {len(members)} clusterings"
            if settings.mixture and (mixture := self._gaussian_mixture([labels, members[0]], graph)):
                labels, method = mixture.labels, f"{method}, then a Gaussian mixture"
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
