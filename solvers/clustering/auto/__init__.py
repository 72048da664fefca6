"""Clustering with nothing to set. Several models cluster the data, and scores that need no labels choose among them.

preprocess.py        recognise images
by_gradients.py      cluster images: LSR (ridge.py) on histograms of oriented gradients (hog.py)
representations.py   weight a table's values by what they are, and reduce them to a few coordinates
structure.py         test whether there are clusters at all
stability.py         choose their number, as the one that replicates best
by_rows.py           cluster rows: partitions of two nearest-neighbour graphs (graphs.py) vote (ensemble.py)
by_subspaces.py      replace that result by LSR's, if a mixture of subspaces (mixture.py) fits better
model.py             put new samples in the clusters
landmarks.py         cluster a large set by a sample of it
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alignlab.core.checks import switch, whole
from alignlab.core.duplicates import distinct_rows
from alignlab.core.errors import InputError
from alignlab.core.samples import dense
from alignlab.core.settings import with_overrides
from alignlab.core.threads import one_blas_thread
from alignlab.solvers.clustering.auto.by_gradients import by_gradients
from alignlab.solvers.clustering.auto.by_rows import ByRows
from alignlab.solvers.clustering.auto.graphs import SpectralCut, neighbour_graphs
from alignlab.solvers.clustering.auto.landmarks import from_landmarks
from alignlab.solvers.clustering.auto.model import Answer, ClusterModel, Placed
from alignlab.solvers.clustering.auto.preprocess import image_layout
from alignlab.solvers.clustering.auto.representations import Representation, Rows, representations
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.auto.stability import evident_count
from alignlab.solvers.clustering.auto.structure import structure_of
from alignlab.solvers.clustering.common.affinity import Array, Labels
from alignlab.solvers.clustering.common.estimator import Partition
from alignlab.solvers.clustering.common.predicting import PredictingClustering

_MAX_CLUSTERS = 1000
# The log eigengap of the pixels' graph above which its count replaces the gradients' count.
_DECISIVE_EIGENGAP = 2
_NO_STRUCTURE = "no structure was found: the samples part no more easily than one cloud of noise does"
_WEAK_STRUCTURE = "the structure is weak: these clusters overlap, and may be only the ends of one cloud"


@dataclass(eq=False, repr=False, kw_only=True)
class AutoClustering(PredictingClustering):
    """Clusters images by their gradients, and rows by distance or by subspace, whichever the data supports.

    There is no single objective: candidates are compared by consensus, spectral separation and likelihood. The
    procedure is this project's own. `fit` takes rows (n, d), which may be sparse or a DataFrame, or grey images
    (n, h, w), and sets the attributes of `GraphClustering`. Without `n_clusters`, noise gets one cluster.

    Args:
        landmarks: Of more samples than this, so many are drawn and clustered, and the rest join their clusters.
        rescale: Whether the values may be weighted anew: standardised, or transformed as counts. False for columns
            that are already weighted, such as encoded categories.
        settings: Those of `Settings` that are to differ from their defaults.
    """

    landmarks: int = 5000
    rescale: bool = True
    settings: Settings | Mapping[str, Any] | None = None
    _model_type = ClusterModel

    def _partition(self, samples: Any, sample_weights: Array, seed: int) -> Partition:
        settings = with_overrides(Settings(), self.settings)
        whole("landmarks", self.landmarks, least=3)
        rescale = switch("rescale", self.rescale) and not self._is_weighted
        if (self.n_clusters or 0) > (limit := min(_MAX_CLUSTERS, self.landmarks - 1)):
            raise InputError(f"auto finds up to {limit:,} clusters, not {self.n_clusters:,}")
        rows = samples.reshape(samples.shape[0], math.prod(samples.shape[1:]))
        # In this order, and with fixed draws, the count depends on neither the seed nor the order of the input.
        # A small sparse matrix is sorted as its dense form is, so that both give the same answer.
        order = distinct_rows(dense(rows) if math.prod(rows.shape) < 2**22 else rows)[0]
        layout = image_layout(samples[order[:: 1 + len(order) // self.landmarks]]) if settings.images else None

        def cluster(some: Labels) -> Answer:
            job = rows[some], sample_weights[some], self.n_clusters, seed, settings
            answer = _cluster_rows(*job, rescale) if layout is None else _cluster_images(*job, layout)
            return self._judged(answer, int(sample_weights[some].sum()), settings)

        if len(order) <= self.landmarks:
            answer, used, back = cluster(order), order, np.argsort(order)
            model, method = answer.model, answer.method
            placed = Placed(model.labels[back], model.confidence[back], model.coordinates[back], np.empty(0))
        else:
            answer, used, placed = from_landmarks(cluster, rows, order, sample_weights, self.landmarks)
            method = f"{answer.method}, from {len(used):,} landmarks"
        found = placed.confidence, placed.coordinates, answer.other_counts, answer.notes
        return Partition(placed.labels, answer.affinity, used, method, *found, answer.model)

    def _judged(self, answer: Answer, samples: int, settings: Settings) -> Answer:
        """With any doubt as a note. If no count was given and there are no clusters, one cluster of no confidence."""
        structure = structure_of(answer.model.coordinates, answer.cut_cost_ratio, samples, settings)
        if structure == "clear":
            return answer
        if structure == "weak" or self.n_clusters:
            note = _WEAK_STRUCTURE if structure == "weak" else f"{_NO_STRUCTURE}, so the clusters are arbitrary"
            return replace(answer, notes=(*answer.notes, note))
        note = f"{_NO_STRUCTURE}, so they are one cluster (give their number to split them all the same)"
        zeros = np.zeros_like(answer.model.labels)
        model = replace(answer.model, labels=zeros, confidence=0.0 * zeros, regression=None)
        return replace(answer, model=model, method="one cluster", other_counts=(), notes=(*answer.notes, note))


@one_blas_thread()
def _cluster_rows(
    rows: Rows, weights: Array, count: int | None, seed: int, settings: Settings, rescale: bool
) -> Answer:
    """Standardised columns are preferred where they are offered, unless the plain ones show clearer clusters."""
    best, *others = (ByRows(rows, each, weights, count, settings) for each in representations(rows, rescale, settings))
    if others and others[0].cut_cost_ratio < settings.plain_ratio_factor * best.cut_cost_ratio + 0.01:
        best = others[0]
    return best.cluster(count, seed)


def _cluster_images(
    rows: Rows, weights: Array, count: int | None, seed: int, settings: Settings, layout: Any
) -> Answer:
    """By gradients, unless the raw pixels separate better: gradients ignore brightness and amplify noise."""
    answer, unexplained = by_gradients(rows, layout, count, seed, settings)
    pixels = ByRows(rows, Representation("pixels", unit=float(abs(rows).max())), weights, count, settings)
    found = int(answer.model.labels.max()) + 1
    (graph,) = neighbour_graphs(pixels.coordinates, weights, [int(np.clip(len(weights) ** 0.5 / 2, 4, 20))])
    found = count or evident_count(graph, _DECISIVE_EIGENGAP) or found
    to_beat = answer.separation if unexplained > 0.5 else max(settings.clear_separation, answer.separation)
    return pixels.cluster(found, seed) if SpectralCut.of(graph, found).separation > to_beat else answer
