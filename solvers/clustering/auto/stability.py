"""The number of clusters, as the count whose clusters are found again in independent samples (Lange et al. 2004)."""

from collections.abc import Callable, Sequence
from itertools import chain, combinations, product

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
# Under the first, rows are not split in halves; under the second, they are split twice.
_MIN_SPLIT_ROWS, _FEW_ROWS = 48, 800
# So many other counts are listed, if they reach this fraction of the best score.
_OTHER_COUNTS, _GOOD_SCORE = 4, 0.8


class Replicate:
    """A graph's partitions into any count up to `most`, which by default is the number of its finest communities.

    `node_of` gives, for each sample, the node whose label it takes.
    """

    def __init__(self, graph: Affinity, node_of: Labels | slice = slice(None), most: int = 0) -> None:
        self.graph, self.node_of = graph, node_of
        self.communities = communities(graph, _RESOLUTION, seed=0)
        self.levels = average_linkage(graph, self.communities)
        self.most = int(np.clip(min(most or len(self.levels), graph.shape[0] // 2), 2, MAX_ESTIMATED_CLUSTERS))
        self.spectrum = Spectrum.of(graph, self.most + 1, rough=True)
        self.eigengaps = self.spectrum.eigengaps(_EIGENGAP_OFFSET)

    def partitions(self, count: int) -> list[Labels]:
        return [self.spectrum.labels_by_qr(count), self.levels[min(count, len(self.levels))][self.communities]]


def replicates(rows: Array, weights: Array, neighbours: Callable[[int], int], settings: Settings) -> list[Replicate]:
    """A sparse graph of all rows, in which small clusters show, and dense graphs of two halves that share no row.

    The draw is fixed, so that the count does not depend on the seed. `neighbours` gives their usual number.
    """
    rng = np.random.default_rng(0)
    drawn = rng.permutation(len(rows))[: 2 * settings.half_samples]
    rows, weights, size = rows[drawn], weights[drawn], len(drawn) // 2
    if len(rows) < _MIN_SPLIT_ROWS:
        counts = np.clip([size // 2, size - 1], 2, [MIN_NEIGHBOURS, 2 * MIN_NEIGHBOURS]).tolist()
        return list(map(Replicate, neighbour_graphs(rows, weights, counts)))
    (graph,) = neighbour_graphs(rows, weights, [max(MIN_NEIGHBOURS, 1 + neighbours(len(rows)) // 3)])
    found = [Replicate(graph)]
    # The smaller the halves, the more they differ by chance, and the less a second split costs.
    splits = (np.array_split(rng.permutation(len(rows)), 2) for _ in range(2 if len(rows) < _FEW_ROWS else 1))
    for half in chain(*splits):
        (graph,) = neighbour_graphs(rows[half], weights[half], [neighbours(size)])
        found.append(Replicate(graph, nearest_neighbours(rows[half], 1, rows)[1][:, 0], found[0].most))
    return found


def good_counts(replicates: Sequence[Replicate], settings: Settings, dimension: float = np.inf) -> list[int]:
    """The best count, then a few others: first the number of connected components, and lesser peaks of the score.

    Even slices of one cloud replicate, and the better the lower its `dimension`, so there the count is discounted.
    """
    most = min(each.most for each in replicates)
    suggested = {int(gaps.argmax()) for each in replicates for gaps in (each.eigengaps, each.spectrum.eigengaps())}
    suggested.add(parts := min(connected_components(each.graph, directed=False)[0] for each in replicates))
    counts = sorted(count for count in _COUNTS | suggested if 2 <= count <= most)
    discounts = np.power(counts, settings.count_exponent / max(dimension, 1))
    scores = np.array([_score(replicates, count, settings) for count in counts]) / discounts
    is_peak = scores >= np.maximum(np.append(0, scores[:-1]), np.append(scores[1:], 0))
    # Counts that score within a hundredth of each other are tied, and the lowest splits no cluster in vain.
    best, is_good = np.argmax(scores >= 0.99 * scores.max()), scores >= _GOOD_SCORE * scores.max()
    good = [n for n in np.argsort(-scores, kind="stable") if n != best and (is_good[n] or counts[n] == parts)]
    good.sort(key=lambda n: counts[n] != parts and not is_peak[n])
    return [counts[n] for n in (best, *good[:_OTHER_COUNTS])]


def evident_count(graph: Affinity, least_eigengap: float) -> int:
    """The count at the graph's largest log eigengap, if that is so large as to leave no doubt; or else 0."""
    most = min(1.3 * communities(graph, 2, seed=0).max() + 2, graph.shape[0] // 3, MAX_ESTIMATED_CLUSTERS)
    eigengaps = Spectrum.of(graph, int(max(most, 2)) + 1, rough=True).eigengaps()
    return int(eigengaps.argmax()) if eigengaps.max() > least_eigengap else 0


def _score(replicates: Sequence[Replicate], count: int, settings: Settings) -> float:
    """The agreement between the graphs' partitions. Splitting off one far group always agrees, so modularity counts."""
    carried, modularities = [], []
    for each in replicates:
        partitions = each.partitions(count)
        carried.append([labels[each.node_of] for labels in partitions])
        modularities.append(max(modularity(each.graph, labels) for labels in partitions))
    agreement = np.mean([adjusted_rand(*both) for two in combinations(carried, 2) for both in product(*two)])
    eigengap = np.exp(settings.eigengap_exponent * np.mean([each.eigengaps[count] for each in replicates]))
    return max(float(agreement), 1e-9) * max(float(np.mean(modularities)), 0) * float(eigengap)
