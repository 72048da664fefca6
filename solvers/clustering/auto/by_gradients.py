"""Clustering images by LSR on gradient histograms. The mirroring, ridge and sparsity are chosen without labels."""

from functools import partial

import numpy as np
from scipy import linalg
from scipy.stats import entropy
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.auto.candidates import Candidate, SpectralCut, has_no_empty_cluster
from alignlab.solvers.clustering.auto.hog import histograms, mirrored
from alignlab.solvers.clustering.auto.ridge import lsr_coefficients
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, NeighbourWeights, modularity, one_hot
from alignlab.solvers.clustering.common.spectral import Spectrum

_BLOCK_IMAGES = 4096


class _Representation:
    """Features of the images, their LSR coefficients for each ridge, and a graph for each (ridge, neighbours).

    With `mirror`, each image's histograms are added to its mirror image's, so that a pose or a light from the left
    gets the same features as one from the right.
    """

    def __init__(self, scales: list[Array], mirror: bool) -> None:
        self.mirror = mirror
        self.means = [rows.mean(axis=0) for rows in self._unit_rows(scales)]
        ridges = SETTINGS.image_ridges
        self.coefficients = dict(zip(ridges, lsr_coefficients(self.features(scales), ridges), strict=True))
        self.graphs: dict[tuple[float, int], Affinity] = {}
        for ridge, coefficients in self.coefficients.items():
            # Only positive coefficients become edges: a negative one cancels a neighbour's error, whatever its class.
            largest = NeighbourWeights.largest(coefficients, max(SETTINGS.image_neighbours))
            self.graphs |= {(ridge, k): largest.affinity(k) for k in SETTINGS.image_neighbours}
        self.summed_graph = sum(self.graphs.values())

    def features(self, scales: list[Array]) -> Array:
        """One row an image, from its histograms at each cell size."""
        parts = zip(self._unit_rows(scales), self.means, SETTINGS.cell_weights, strict=True)
        return np.hstack([weight**0.5 * normalize(rows - mean) for rows, mean, weight in parts])

    def leave_one_out_error(self, targets: Array) -> float:
        """The mean squared error of ridge regression onto the targets. LSR's coefficients give its predictions."""
        errors = [np.sum((coefficients @ targets - targets) ** 2) for coefficients in self.coefficients.values()]
        return float(np.mean(errors) / len(targets))

    def score(self, labels: Labels) -> float:
        """Higher for clusters that are modular, predictable from the features, and of similar size."""
        # Without the entropy, a few odd images would get a cluster of their own, and two classes would share one.
        balance = SETTINGS.balance_weight * entropy(np.bincount(labels))
        return modularity(self.summed_graph, labels) - self.leave_one_out_error(one_hot(labels)) + balance

    def _unit_rows(self, scales: list[Array]) -> list[Array]:
        merged = (scale + mirrored(scale) if self.mirror else scale for scale in scales)
        return [normalize(scale.reshape(len(scale), -1)) for scale in merged]


class ByGradients:
    """Clusters images (n, h, w)."""

    def __init__(self, images: Array, seed: int) -> None:
        self.seed = seed
        self.grey_range = float(images.min()), float(images.max())
        self.histograms = histograms(images, SETTINGS.cell_sizes, *self.grey_range)
        self.representations = {mirror: _Representation(self.histograms, mirror) for mirror in (False, True)}

    def unexplained_variance(self, labels: Labels) -> float:
        """The fraction of the one-hot labels' variance that leave-one-out regression fails to predict."""
        targets = one_hot(labels)
        targets -= targets.mean(axis=0)
        errors = [representation.leave_one_out_error(targets) for representation in self.representations.values()]
        return float(np.mean(errors) / max(targets.var(axis=0).sum(), 1e-30))

    def estimate_count(self) -> int:
        """Of the counts that eigengaps suggest, the one whose clusters are most predictable.

        Fewer clusters are always easier to predict, so the error is discounted by a power of the count.
        """
        costs = []
        for mirror, k in SETTINGS.counting_graphs:
            spectrum = Spectrum.for_counting(self.representations[mirror].graphs[max(SETTINGS.image_ridges), k])
            for count in {int(spectrum.eigengaps(offset).argmax()) for offset in SETTINGS.eigengap_offsets}:
                error = self.unexplained_variance(spectrum.labels(count, self.seed, restarts=1))
                costs.append(((error + SETTINGS.count_cost_offset) / count**SETTINGS.count_cost_exponent, count))
        return min(costs)[1]

    def cluster(self, n_clusters: int) -> Candidate:
        """Cuts every graph, and keeps the labels that score highest under any representation that was tried."""
        options, separations, tried = [], {}, []
        for mirror, representation in self.representations.items():
            tried.append(representation)
            for (ridge, k), graph in representation.graphs.items():
                cut = SpectralCut.of(graph, n_clusters, self.seed)
                # Regression on all the coefficients labels an atypical image better than its few edges did.
                predicted = (representation.coefficients[ridge] @ one_hot(cut.labels)).argmax(axis=1)
                labels = predicted if has_no_empty_cluster(predicted, n_clusters) else cut.labels
                options.append((labels, representation, ridge, k))
                separations[mirror, ridge, k] = cut.separation
            # Well separated clusters may be each other's mirror images, like b and d, which mirroring would merge.
            separation = separations[mirror, max(SETTINGS.image_ridges), SETTINGS.mirror_test_neighbours]
            if separation > SETTINGS.clear_separation:
                break
        labels, best, ridge, k = max(options, key=lambda option: max(each.score(option[0]) for each in tried))
        method = f"LSR on gradient histograms{' with mirror images' * best.mirror}, ridge {ridge}, {k} neighbours"
        predict = partial(self._predict, labels, best, ridge)
        return Candidate(labels, best.graphs[ridge, k], max(separations.values()), method, predict)

    def _predict(self, labels: Labels, representation: _Representation, ridge: float, images: Array) -> Labels:
        """Labels new images by ridge regression from the clustered images' features to their labels."""
        known = representation.features(self.histograms)
        system = known.T @ known + ridge * np.eye(known.shape[1], dtype=known.dtype)
        weights = linalg.solve(system, known.T @ one_hot(labels), assume_a="pos")
        blocks = np.array_split(images, 1 + len(images) // _BLOCK_IMAGES)
        features = (representation.features(histograms(b, SETTINGS.cell_sizes, *self.grey_range)) for b in blocks)
        return np.concatenate([(block @ weights).argmax(axis=1) for block in features])
