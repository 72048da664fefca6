"""Clustering rows that lie near subspaces, which may intersect: LSR, refined by a mixture of probabilistic PCA."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.auto.graphs import SpectralCut
from alignlab.solvers.clustering.auto.mixture import PpcaMixture
from alignlab.solvers.clustering.auto.model import Answer
from alignlab.solvers.clustering.auto.preprocess import dequantised
from alignlab.solvers.clustering.auto.ridge import Lsr
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.common.affinity import Affinity, Array, NeighbourWeights
from alignlab.solvers.clustering.common.spectral import Spectrum

# With fewer columns, the rows' directions form chains, whose cuts look well separated whatever the data.
_MIN_COLUMNS = 8
# Subspaces through the origin hold opposite directions alike, so the mean of their unit rows is shorter than this.
_MAX_MEAN_DIRECTION = 0.3
# Largest over smallest noise variance of the components, above which their flatness is distrusted.
_MAX_NOISE_RATIO = 10


class BySubspaces:
    """Clusters rows (n, d) on the graph of their LSR coefficients."""

    def __init__(self, rows: Array, settings: Settings) -> None:
        self.rows, self.directions, self.settings = rows, normalize(rows).astype(np.float32), settings
        self.is_wide = rows.shape[1] >= _MIN_COLUMNS
        self.is_centred = np.linalg.norm(self.directions.mean(axis=0)) < _MAX_MEAN_DIRECTION

    @cached_property
    def graph(self) -> Affinity:
        ridge = self.settings.subspace_ridge * max(1, len(self.rows) / self.rows.shape[1]) + 1e-3
        k = max(1, self.settings.subspace_neighbours)
        return NeighbourWeights.largest(Lsr(self.directions, ridge), k, np.abs).affinity(k)

    def evident_count(self) -> int | None:
        """The count at the graph's largest eigengap, if the rows may be a union of subspaces at all."""
        if not (self.is_wide or self.is_centred):
            return None
        return int(Spectrum.of(self.graph, min(len(self.rows) // 3 + 2, 25), rough=True).eigengaps().argmax())

    def better_than(self, by_distance: Answer, n_clusters: int) -> Answer | None:
        """The clustering by subspace, if a mixture of its clusters is likelier than one of those by distance."""
        if not (self.is_wide or self.is_centred):
            return None
        cut = SpectralCut.of(self.graph, n_clusters)
        separates_better = self.is_wide and cut.separation > by_distance.separation
        # Crossing subspaces are poorly cut on any graph. They are worth a mixture only where distances do poorly too.
        may_cross = self.is_centred and by_distance.separation < self.settings.clear_separation
        if not (separates_better or may_cross):
            return None
        rows, width = dequantised(self.rows), self.rows.shape[1]
        # In few columns the subspaces lie close together, and EM starts further from them, but its steps are cheap.
        floor, iterations = (0.02 if self.is_wide else 0.002), int(np.clip(2000 // width**1.5, 1, 100))
        baseline = PpcaMixture.fit(rows, by_distance.model.labels, 0, floor).score
        mixture = PpcaMixture.fit(rows, cut.labels, iterations * bool(may_cross), floor)
        gain, noises = (mixture.score - baseline) / width, [each.noise_variance for each in mixture.components]
        # One flat cluster beside thick ones is more likely a column that is often zero than a union of subspaces.
        is_decisive = gain > self.settings.decisive_gain and max(noises) < _MAX_NOISE_RATIO * min(noises)
        # Where the graph is far better, it is enough that the likelihood has nothing against it.
        needed = -0.001 if cut.separation > 2 * by_distance.separation else self.settings.significant_gain
        if not (is_decisive or (separates_better and gain > needed)):
            return None
        mixture = PpcaMixture.fit(rows, mixture.labels, iterations, floor=1e-6)
        if len(np.unique(mixture.labels)) < n_clusters:
            return None
        confidence = softmax(mixture.log_densities(rows), axis=1).max(axis=1)
        model = replace(by_distance.model, labels=mixture.labels, confidence=confidence, mixture=mixture)
        # Subspaces that cross look like one cloud to distances, so the test of structure does not apply.
        return Answer(model, self.graph, cut.separation, 0, "LSR, then a mixture of subspaces")
