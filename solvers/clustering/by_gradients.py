"""`auto` for pictures: LSR on gradient histograms, with the mirror, ridge and sparsity chosen without labels."""

import numpy as np
from scipy import linalg
from scipy.stats import entropy
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.gradients import histograms, mirrored
from alignlab.solvers.clustering.graphs import Array, Labels, Links, indicators, modularity
from alignlab.solvers.clustering.proposals import CLEAR, Cut, Proposal, ridge_codes, uses_all
from alignlab.solvers.clustering.spectral import Spectrum

_CELLS, _CELL_WEIGHTS = (2, 4), (0.7, 0.3)
_RIDGES = (0.1, 0.7)
_KEEPS = (3, 5, 8, 12)
_BALANCE = 0.2
_GAP_OFFSETS = (0.003, 0.03, 0.2)


class _View:
    """The pictures as they are, or each merged with its mirror image, which joins left and right poses and lights."""

    def __init__(self, parts: list[Array], mirror: bool) -> None:
        self.mirror = mirror
        self.means = [rows.mean(axis=0) for rows in self._rows(parts)]
        self.codes = dict(zip(_RIDGES, ridge_codes(self.features(parts), _RIDGES), strict=True))
        # Only positive coefficients link: a negative one cancels what a neighbour got wrong, whatever its class.
        links = {ridge: Links.strongest(codes, max(_KEEPS)) for ridge, codes in self.codes.items()}
        self.graphs = {(ridge, keep): links[ridge].graph(keep) for ridge in _RIDGES for keep in _KEEPS}
        self.pooled = sum(self.graphs.values())

    def features(self, parts: list[Array]) -> Array:
        scales = zip(self._rows(parts), self.means, _CELL_WEIGHTS, strict=True)
        return np.hstack([weight**0.5 * normalize(rows - mean) for rows, mean, weight in scales])

    def error(self, targets: Array) -> float:
        """The leave-one-out error of ridge regression onto the targets, whose predictions LSR's coefficients give."""
        return float(
            np.mean([np.sum((codes @ targets - targets) ** 2) for codes in self.codes.values()]) / len(targets)
        )

    def support(self, labels: Labels) -> float:
        # Without the entropy, a few odd pictures would win a cluster of their own, and two classes would share one.
        balance = _BALANCE * entropy(np.bincount(labels))
        return modularity(self.pooled, labels) - self.error(indicators(labels)) + balance

    def _rows(self, parts: list[Array]) -> list[Array]:
        return [normalize((part + mirrored(part) if self.mirror else part).reshape(len(part), -1)) for part in parts]


class ByGradients:
    def __init__(self, pictures: Array, seed: int) -> None:
        self.seed = seed
        self.levels = float(pictures.min()), float(pictures.max())
        self.histograms = histograms(pictures, _CELLS, *self.levels)
        self.views = _View(self.histograms, mirror=False), _View(self.histograms, mirror=True)

    def unexplained(self, labels: Labels) -> float:
        """The share of the labels' variance that the other pictures fail to predict."""
        members = indicators(labels)
        members -= members.mean(axis=0)
        return float(np.mean([view.error(members) for view in self.views]) / max(members.var(axis=0).sum(), 1e-30))

    def count(self) -> int:
        """Of the numbers that eigengaps suggest, the one whose clusters are most predictable for being so many."""
        plain, merged = self.views
        costs = []
        for view, keep in ((merged, 5), (merged, 8), (plain, 5)):
            spectrum = Spectrum.for_counting(view.graphs[max(_RIDGES), keep])
            for count in {int(spectrum.gaps(offset).argmax()) for offset in _GAP_OFFSETS}:
                # The two constants are empirical, from subsets of face, object and digit sets.
                costs.append(((self.unexplained(spectrum.labels(count, self.seed, 1)) + 0.1) / count**0.3, count))
        return min(costs)[1]

    def propose(self, n_clusters: int) -> tuple[Proposal, float]:
        """The cut that either view supports best, and the greatest clarity of any."""
        candidates, clarities, judges = [], {}, []
        for view in self.views:
            judges.append(view)
            for (ridge, keep), graph in view.graphs.items():
                cut = Cut.of(graph, n_clusters, self.seed)
                # All the coefficients together place a stray picture better than its few links did.
                predicted = (view.codes[ridge] @ indicators(cut.labels)).argmax(axis=1)
                candidates.append((predicted if uses_all(predicted, n_clusters) else cut.labels, view, ridge, keep))
                clarities[view.mirror, ridge, keep] = cut.clarity
            # Clusters that are plain without the mirror may be each other's mirror images, as b and d are.
            if clarities[view.mirror, max(_RIDGES), 8] > CLEAR:
                break
        labels, view, ridge, keep = max(candidates, key=lambda found: max(v.support(found[0]) for v in judges))
        method = f"LSR on gradient histograms{' with mirror images' * view.mirror}, ridge {ridge}, {keep} links"
        graph = view.graphs[ridge, keep]
        proposal = Proposal(labels, graph, method, lambda others: self._assign(others, labels, view, ridge))
        return proposal, max(clarities.values())

    def _assign(self, pictures: Array, labels: Labels, view: _View, ridge: float) -> Labels:
        known = view.features(self.histograms)
        system = known.T @ known + ridge * np.eye(known.shape[1], dtype=known.dtype)
        weights = linalg.solve(system, known.T @ indicators(labels), assume_a="pos")
        blocks = np.array_split(pictures, 1 + len(pictures) // 4096)
        features = (view.features(histograms(block, _CELLS, *self.levels)) for block in blocks)
        return np.concatenate([(block @ weights).argmax(axis=1) for block in features])
