"""`auto` for clusters of samples that lie close together: blobs, and curved shapes."""

import numpy as np

from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.graphs import Affinity, Array, Labels, Links, indicators, mean_cut, modularity
from alignlab.solvers.clustering.mixture import Mixture, affordable_rounds
from alignlab.solvers.clustering.proposals import CLEARER, Cut, Proposal, uses_all
from alignlab.solvers.clustering.spectral import Spectrum, k_means

_NEIGHBOURS = (5, 10, 20)
_VOTERS = 7
# A mixture draws smoother borders than a graph does, so it is allowed to cut somewhat more links.
_MIXTURE_ALLOWANCE = 1.35
_TELLING_GAP = 0.7


class ByDistances:
    def __init__(self, rows: Array, repeats: Array, seed: int) -> None:
        self.rows, self.repeats, self.seed = rows, repeats, seed
        self.distances, self.neighbours = nearest_neighbours(rows, max(_NEIGHBOURS))

    def _graph(self, neighbours: int, n_clusters: int) -> Affinity:
        """Gaussian weights on each sample's own scale (Zelnik-Manor and Perona 2004)."""
        neighbours = max(1, min(neighbours, len(self.rows) // n_clusters - 1))
        reach = self.distances[:, neighbours - 1]
        exponents = self.distances**2 / (reach[:, None] * reach[self.neighbours]).clip(1e-300)
        graph = Links(self.neighbours, np.exp(-exponents.clip(max=10))).graph(neighbours)
        return (graph * self.repeats * self.repeats[:, None]).tocsr()

    def count(self) -> tuple[int, float]:
        """The number of clusters, and the eigengap that shows it."""
        # Neighbourhoods are kept small enough for a table of a few rows to show several clusters.
        spectra = [Spectrum.for_counting(self._graph(neighbours, 5)) for neighbours in _NEIGHBOURS[1:]]
        gaps = np.mean([spectrum.gaps() for spectrum in spectra], axis=0)
        count = int(gaps.argmax())
        if gaps.max() < _TELLING_GAP:
            # Long, thin clusters leave no telling gap, but hardly a link runs between them.
            fewer = int(spectra[0].gaps(offset=1e-4).argmax())
            count = fewer if self.clarity(fewer) > CLEARER * self.clarity(count) else count
        return count, float(gaps.max())

    def clarity(self, n_clusters: int) -> float:
        """Of the widest graph alone, as a quick look."""
        return Cut.of(self._graph(_NEIGHBOURS[-1], n_clusters), n_clusters, self.seed).clarity

    def propose(self, n_clusters: int) -> tuple[Proposal, float]:
        """The best of k-means and the graphs' cuts, smoothed by a mixture if that fits; and the greatest clarity."""
        cuts = {
            f"a graph of {m} neighbours": Cut.of(self._graph(m, n_clusters), n_clusters, self.seed) for m in _NEIGHBOURS
        }
        pooled = sum(cut.affinity for cut in cuts.values())
        compact = k_means(self.rows, n_clusters, self.seed, weights=self.repeats)
        candidates = {"k-means": compact} | {name: cut.labels for name, cut in cuts.items()}
        method = max(candidates, key=lambda name: modularity(pooled, candidates[name]))
        # A graph in many parts cannot tell which of them lie nearest to each other.
        if mean_cut(pooled, compact) < 1e-9:
            method = "k-means"
        labels, clarity = candidates[method], max(cut.clarity for cut in cuts.values())
        # The mixture knows nothing of repeats, and where there are many, they are what shows the clusters.
        starts = {method: labels, "k-means": compact} if self.repeats.mean() < 1.1 else {}
        mixtures = {
            name: Mixture.fitted(self.rows, start, affordable_rounds(self.rows)) for name, start in starts.items()
        }
        allowed = _MIXTURE_ALLOWANCE * mean_cut(pooled, labels)
        for name, mixture in sorted(mixtures.items(), key=lambda item: -item[1].score):
            if uses_all(mixture.labels, n_clusters) and mean_cut(pooled, mixture.labels) < allowed:
                return Proposal(mixture.labels, pooled, f"{name}, then a Gaussian mixture", mixture.assign), clarity
        return Proposal(labels, pooled, method, lambda others: self._vote(others, labels)), clarity

    def _vote(self, others: Array, labels: Labels) -> Labels:
        members = indicators(labels)
        blocks = np.array_split(others, 1 + len(others) // 50_000)
        voters = (nearest_neighbours(self.rows, _VOTERS, block)[1] for block in blocks)
        return np.concatenate([np.argmax(sum(members[rows] for rows in block.T), axis=1) for block in voters])
