"""The number of clusters, as the count whose clusters are found again in independent samples (Lange et al. 2004)."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components

from alignlab.core.labels import adjusted_rand
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.auto.graphs import MIN_NEIGHBOURS, average_linkage, communities, neighbour_graphs
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, modularity
from alignlab.solvers.clustering.common.spectral import MAX_ESTIMATED_CLUSTERS, Spectrum

# Every count to 12 is tried, then steps of about a sixth, and those that an eigengap suggests.
_COUNTS = {*range(2, 12), *np.geomspace(12, MAX_ESTIMATED_CLUSTERS, 17).round().astype(int).tolist()}
# Louvain's resolution for the finest clusters that are tried.
_RESOLUTION = 8
# Added to the eigenvalues on either side of a gap, so that a gap among tiny ones counts for little.
_EIGENGAP_OFFSET = 0.3
# So many other counts are listed, if they reach this fraction of the best score.
_OTHER_COUNTS, _GOOD_SCORE = 4, 0.8


class Replicate:
    """A graph's partitions into any count. `node_of` gives, for each sample, the node whose label it takes."""

    def __init__(self, graph: Affinity, node_of: Labels | slice = slice(None)) -> None:
        self.graph, self.node_of = graph, node_of
        self.communities = communities(graph, _RESOLUTION, seed=0)
        self.levels = average_linkage(graph, self.communities)
        self.most = int(np.clip(min(len(self.levels), graph.shape[0] // 2), 2, MAX_ESTIMATED_CLUSTERS))
        self.spectrum = Spectrum.of(graph, self.most + 1, rough=True)

    def partitions(self, count: int) -> list[Labels]:
        return [self.spectrum.labels_by_qr(count), self.levels[min(count, len(self.levels))][self.communities]]


def halves(rows: Array, sample_weights: Array, neighbours: int, settings: Settings) -> Iterator[list[Replicate]]:
    """Pairs of graphs that share no row. The draws are fixed, so that the count does not depend on the seed."""
    rng = np.random.default_rng(0)
    for factor in settings.split_factors:
        drawn = rng.permutation(len(rows))[: 2 * settings.half_samples]
        pair, k = [], max(MIN_NEIGHBOURS, int(factor * neighbours))
        for half in np.array_split(drawn, 2):
            (graph,) = neighbour_graphs(rows[half], sample_weights[half], [k])
            pair.append(Replicate(graph, nearest_neighbours(rows[half], 1, rows[drawn])[1][:, 0]))
        yield pair


def good_counts(pairs: Sequence[Sequence[Replicate]], settings: Settings) -> list[int]:
    """The best count, then a few others: first the number of connected components, and lesser peaks of the score."""
    replicates = [replicate for pair in pairs for replicate in pair]
    most = min(replicate.most for replicate in replicates)
    suggested = {int(each.spectrum.eigengaps().argmax()) for each in replicates}
    suggested.add(parts := min(connected_components(each.graph, directed=False)[0] for each in replicates))
    counts = sorted(count for count in _COUNTS | suggested if 2 <= count <= most)
    scores = np.array([_score(pairs, count, settings) for count in counts])
    is_peak = scores >= np.maximum(np.append(0, scores[:-1]), np.append(scores[1:], 0))
    best, *others = np.argsort(-scores, kind="stable")
    good = [n for n in others if counts[n] == parts or scores[n] >= _GOOD_SCORE * scores[best]]
    good.sort(key=lambda n: counts[n] != parts and not is_peak[n])
    return [counts[n] for n in (best, *good[:_OTHER_COUNTS])]


def evident_count(graph: Affinity, least_eigengap: float) -> int:
    """The count at the graph's largest log eigengap, if that is so large as to leave no doubt; or else 0."""
    most = min(1.3 * communities(graph, 2, seed=0).max() + 2, graph.shape[0] // 3, MAX_ESTIMATED_CLUSTERS)
    eigengaps = Spectrum.of(graph, int(max(most, 2)) + 1, rough=True).eigengaps()
    return int(eigengaps.argmax()) if eigengaps.max() > least_eigengap else 0


def _score(pairs: Sequence[Sequence[Replicate]], count: int, settings: Settings) -> float:
    """Splitting off one far group always replicates, so modularity discounts it; the count discounts tiny cliques."""
    agreements, modularities, eigengaps = [], [], []
    for pair in pairs:
        carried = []
        for each in pair:
            partitions = each.partitions(count)
            carried.append([labels[each.node_of] for labels in partitions])
            modularities.append(max(modularity(each.graph, labels) for labels in partitions))
            eigengaps.append(each.spectrum.eigengaps(_EIGENGAP_OFFSET)[count])
        # Each method has shapes on which it fails, so the two that agree best count for half.
        indices = [adjusted_rand(*both) for both in product(*carried)]
        agreements += [max(indices), float(np.mean(indices))]
    coverage = max(float(np.mean(modularities)), 0) ** settings.modularity_exponent / count**settings.count_exponent
    return float(max(np.mean(agreements), 1e-9) * coverage * np.exp(settings.eigengap_exponent * np.mean(eigengaps)))
