"""Clustering with nothing to set. Several models cluster the data, and scores that need no labels choose among them.

    preprocess.py     recognise images; offer scalings of a table's columns
    hog.py            describe images by histograms of oriented gradients
    by_gradients.py   cluster images: LSR on those histograms
    by_distances.py   cluster rows: k-means and nearest-neighbour graphs
    by_subspaces.py   cluster rows: LSR, which replaces the result by distance where it fits better
    mixture.py        refine either result with a mixture of probabilistic PCA models

`candidates.py` holds what the three models return, `ridge.py` computes LSR, and `settings.py` has the constants.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from alignlab.core.checks import switch, whole
from alignlab.core.errors import InputError
from alignlab.solvers.clustering.auto.by_distances import ByDistances
from alignlab.solvers.clustering.auto.by_gradients import ByGradients
from alignlab.solvers.clustering.auto.by_subspaces import BySubspaces
from alignlab.solvers.clustering.auto.candidates import Candidate, CountEstimate
from alignlab.solvers.clustering.auto.preprocess import as_images, column_scalings
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Array
from alignlab.solvers.clustering.common.estimator import GraphClustering, Partition


@dataclass(eq=False, repr=False, kw_only=True)
class AutoClustering(GraphClustering):
    """Clusters images by their gradients, and rows by distance or by subspace, whichever the data supports.

    There is no single objective: candidates are compared by modularity, spectral separation and likelihood. The
    procedure is this project's own. `fit` takes rows (n, d) or grey images (n, h, w), and sets `labels_` (n,) and the
    other attributes of `GraphClustering`.

    Args:
        landmarks: Of more samples than this, so many are drawn and clustered, and the rest are assigned to their
            clusters.
        rescale: Whether columns of very different spread may be scaled to equal spread. False for columns that are
            already weighted, such as encoded categories.
    """

    landmarks: int = 8000
    rescale: bool = True

    def _partition(self, samples: Array, sample_weights: Array, seed: int) -> Partition:
        whole("landmarks", self.landmarks, least=3)
        if (self.n_clusters or 0) > (limit := min(SETTINGS.max_clusters, self.landmarks - 1)):
            raise InputError(f"auto finds up to {limit:,} clusters, not {self.n_clusters:,}")
        images = as_images(samples)
        samples = samples.reshape(len(samples), -1) if images is None else images
        cluster = partial(_cluster_rows, rescale=switch("rescale", self.rescale)) if images is None else _cluster_images
        if len(samples) <= self.landmarks:
            best = cluster(samples, sample_weights, self.n_clusters, seed)
            return Partition(best.labels, best.affinity, method=best.method)

        chances = sample_weights / sample_weights.sum()
        landmarks = np.random.default_rng(seed).choice(len(samples), self.landmarks, replace=False, p=chances)
        best = cluster(samples[landmarks], sample_weights[landmarks], self.n_clusters, seed)
        labels = best.predict(samples)
        labels[landmarks] = best.labels
        return Partition(labels, best.affinity, landmarks, f"{best.method}, on {self.landmarks:,} landmarks")


def _cluster_rows(rows: Array, sample_weights: Array, n_clusters: int | None, seed: int, rescale: bool) -> Candidate:
    """Choose a scaling of the columns, estimate the count, cluster by distance, then see if subspaces fit better."""
    divisors = {name: divisor for name, divisor in column_scalings(rows).items() if rescale or not name}
    models = {name: ByDistances(rows / divisor, sample_weights, seed) for name, divisor in divisors.items()}

    def structure(name: str) -> float:
        return models[name].separation(n_clusters) if n_clusters else models[name].estimate_count().eigengap

    scaling = max(models, key=structure) if len(models) > 1 else next(iter(models))
    distances, subspaces = models[scaling], BySubspaces(models[scaling].rows, seed)
    n_clusters = n_clusters or _estimate_count(distances, subspaces).n_clusters
    best = subspaces.best_against(distances.cluster(n_clusters), n_clusters)
    return replace(best, method=best.method + scaling, predict=lambda new: best.predict(new / divisors[scaling]))


def _cluster_images(images: Array, sample_weights: Array, n_clusters: int | None, seed: int) -> Candidate:
    """Cluster by gradients, unless the raw pixels separate better: gradients ignore brightness and amplify noise."""
    gradients = ByGradients(images, seed)
    count = n_clusters or gradients.estimate_count()
    by_gradients = gradients.cluster(count)
    is_noisy = gradients.unexplained_variance(by_gradients.labels) > SETTINGS.max_unexplained_variance
    to_beat = by_gradients.separation if is_noisy else max(SETTINGS.clear_separation, by_gradients.separation)

    pixels = images.reshape(len(images), -1)
    distances, subspaces = ByDistances(pixels, sample_weights, seed), BySubspaces(pixels, seed)
    if n_clusters is None and (estimate := _estimate_count(distances, subspaces)).eigengap > SETTINGS.decisive_eigengap:
        count = estimate.n_clusters
    if max(distances.separation(count), subspaces.separation(count)) < to_beat:
        return by_gradients
    best = subspaces.best_against(distances.cluster(count), count)
    return replace(best, predict=lambda new: best.predict(new.reshape(len(new), -1)))


def _estimate_count(distances: ByDistances, subspaces: BySubspaces) -> CountEstimate:
    return max(distances.estimate_count(), subspaces.estimate_count(), key=lambda estimate: estimate.eigengap)
