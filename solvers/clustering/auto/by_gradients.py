"""Clustering images by LSR on gradient histograms. The mirroring, ridge and sparsity are chosen without labels."""

import numpy as np
from scipy.special import entr

from alignlab.solvers.clustering.auto.ensemble import support
from alignlab.solvers.clustering.auto.graphs import SpectralCut, merged_communities
from alignlab.solvers.clustering.auto.hog import GradientFeatures
from alignlab.solvers.clustering.auto.model import Answer, ClusterModel
from alignlab.solvers.clustering.auto.representations import Embedding
from alignlab.solvers.clustering.auto.ridge import Lsr
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.auto.stability import Replicate, good_counts
from alignlab.solvers.clustering.auto.structure import cut_cost_ratio
from alignlab.solvers.clustering.common.affinity import (
    Array,
    Labels,
    NeighbourWeights,
    mixing_matrix,
    one_hot,
    own_edge_share,
    unless_emptied,
)

# The coefficients kept in the sparse and the dense graph that choose the count.
_COUNTING_NEIGHBOURS = 5, 12
# Median cosine between an image's gradients and its nearest neighbour's, below which images are not framed alike.
# Photos of scenes gave 0.2 to 0.4; faces, objects and digits 0.58 to 0.91.
_MIN_FRAMING_SIMILARITY = 0.47
_NOT_FRAMED_ALIKE = (
    "the images are not framed alike, so their pixels say little of what they show; "
    "--features dinov2 groups photos by subject"
)


class _View:
    """The images under one kind of features: LSR at each ridge, and a graph for each (ridge, neighbours)."""

    def __init__(self, describe: GradientFeatures, features: Array, settings: Settings) -> None:
        self.describe, self.features, self.settings = describe, features, settings
        self.lsr, gram = dict[float, Lsr](), None
        for ridge in settings.image_ridges:
            self.lsr[ridge] = Lsr(features, ridge, gram)
            gram = self.lsr[ridge].gram
        self.coefficients = {ridge: lsr[:] for ridge, lsr in self.lsr.items()}
        # Only positive coefficients become edges: a negative one cancels a neighbour's error, whatever its class.
        most = max(*settings.image_neighbours, *_COUNTING_NEIGHBOURS)
        self.largest = {ridge: NeighbourWeights.largest(matrix, most) for ridge, matrix in self.coefficients.items()}
        self.graphs = {(r, k): each.affinity(k) for r, each in self.largest.items() for k in settings.image_neighbours}
        self.summed_graph = sum(self.graphs.values())

    def predictions(self, labels: Labels, ridge: float) -> Array:
        """Of the one-hot labels, by leave-one-out ridge regression, which is what LSR's coefficients compute."""
        # The features are centred. Without an intercept, a large cluster would be predicted too low, and so shrink.
        shares = (targets := one_hot(labels)).mean(axis=0)
        return self.coefficients[ridge] @ (targets - shares) + shares

    def error(self, labels: Labels) -> float:
        errors = [np.sum((self.predictions(labels, ridge) - one_hot(labels)) ** 2) for ridge in self.lsr]
        return float(np.mean(errors) / len(labels))

    def score(self, labels: Labels) -> float:
        """Higher for clusters that keep their edges, and that are predictable from the features.

        Without the entropy, a few odd images would get a cluster of their own, and two classes would share one; the
        more so among many clusters. Modularity's stronger pull towards equal sizes would split a large class.
        """
        shares = np.bincount(labels) / len(labels)
        balance = self.settings.balance_weight * np.log(len(shares)) * entr(shares).sum()
        return mixing_matrix(self.summed_graph, labels).trace() - self.error(labels) + balance


def by_gradients(
    rows: Array, unfitted: GradientFeatures, n_clusters: int | None, seed: int, settings: Settings
) -> tuple[Answer, float]:
    """Partitions every graph, and keeps the labels that score highest under any view that was tried.

    Returns:
        The answer, and the fraction of its labels' variance that leave-one-out regression fails to predict.
    """
    views = [_View(*fitted, settings) for fitted in unfitted.plain_and_mirrored(rows)]
    count, *others = [n_clusters] if n_clusters else _good_counts(views, settings)
    options, separation, tried = [], 0.0, []
    for view in views:
        tried.append(view)
        for (ridge, k), graph in view.graphs.items():
            cut = SpectralCut.of(graph, count)
            # The options are scored, so a second way to round the same spectrum can only help.
            rounded = cut.labels, cut.spectrum.labels(count, seed, restarts=2)
            for labels in (*rounded, *(merged_communities(graph, count, seed) if settings.communities else ())):
                # Regression on all the coefficients labels an atypical image better than its few edges did.
                predicted = view.predictions(labels, ridge).argmax(axis=1)
                options.append((unless_emptied(predicted, labels), view, ridge, k))
            separation = max(separation, cut.separation)
        # Well separated clusters may be each other's mirror images, like b and d, which mirroring would merge.
        if cut.separation > settings.clear_separation:
            break
    labels, view, ridge, k = max(options, key=lambda option: max(each.score(option[0]) for each in tried))

    graph, shares = view.graphs[ridge, k], one_hot(labels).mean(axis=0)
    unexplained = float(np.mean([each.error(labels) for each in views]) / max(1 - shares @ shares, 1e-6))
    confidence = support([other for other, of, *_ in options if of is view], labels) * own_edge_share(graph, labels)
    embedding = Embedding.fit(view.features, None, settings)
    fitted = embedding, embedding(view.features), labels, confidence
    model = ClusterModel(*fitted, gradients=view.describe, regression=view.lsr[ridge].weights(one_hot(labels) - shares))
    # Classes that the features predict so well are no noise, though they may cross in the few coordinates.
    centred, ones = embedding.centred(view.features), np.ones(len(labels), int)
    ratio = 0 if unexplained < 0.3 else cut_cost_ratio(centred, ones, embedding.by_angle, settings)
    method = f"LSR on gradient histograms{' with mirror images' * view.describe.mirror}, ridge {ridge}, {k} neighbours"
    cosines = views[0].features[:: 1 + len(labels) // 200] @ views[0].features.T
    notes = (_NOT_FRAMED_ALIKE,) if np.median(np.sort(cosines, axis=1)[:, -2]) < _MIN_FRAMING_SIMILARITY else ()
    return Answer(model, graph, separation, ratio, method, tuple(others), notes), unexplained


def _good_counts(views: list[_View], settings: Settings) -> list[int]:
    """Half of a person's images would not span their subspace, so a sparse and a dense graph stand for the halves."""
    largest = (view.largest[max(settings.image_ridges)] for view in views)
    return good_counts([Replicate(each.affinity(k)) for each in largest for k in _COUNTING_NEIGHBOURS], settings)
