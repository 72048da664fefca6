"""A clustering, with all that it takes to put new samples in its clusters. It holds only arrays and plain values."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.auto.hog import GradientFeatures
from alignlab.solvers.clustering.auto.mixture import PpcaMixture
from alignlab.solvers.clustering.auto.representations import Embedding, Representation
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels

VOTERS = 7
_BLOCK_SAMPLES = 4096


class Placed(NamedTuple):
    """Samples in a model's clusters. A sample's `isolation` is its distance to the farthest of its voters."""

    labels: Labels
    confidence: Array
    coordinates: Array
    isolation: Array


@dataclass(frozen=True)
class ClusterModel:
    """A new sample is labelled by the `mixture` or the `regression` if there is one, and else by its neighbours.

    Attributes:
        coordinates, labels, confidence: Those of the clustered samples.
        representation, gradients: Whichever is given takes samples to the features that `embedding` reduces.
        regression: Takes those features to each cluster's indicator, less that cluster's share of the samples.
    """

    embedding: Embedding
    coordinates: Array
    labels: Labels
    confidence: Array
    representation: Representation | None = None
    gradients: GradientFeatures | None = None
    mixture: PpcaMixture | None = None
    regression: Array | None = None

    def place(self, samples: Any) -> Placed:
        rows = samples.reshape(samples.shape[0], math.prod(samples.shape[1:]))
        blocks = (self._placed(rows[n : n + _BLOCK_SAMPLES]) for n in range(0, rows.shape[0], _BLOCK_SAMPLES))
        return Placed(*map(np.concatenate, zip(*blocks, strict=True)))

    def _placed(self, rows: Any) -> Placed:
        describe = self.representation or self.gradients
        assert describe is not None
        coordinates = self.embedding(features := describe(rows))
        distances, nearest = nearest_neighbours(self.coordinates, VOTERS, coordinates)
        each = np.arange(len(nearest))
        votes = np.zeros((len(nearest), self.labels.max() + 1))
        np.add.at(votes, (each[:, None], self.labels[nearest]), (self.confidence[nearest] + 1e-9) / nearest.shape[1])
        if self.mixture is not None:
            votes = softmax(self.mixture.log_densities(features), axis=1)
        shares = np.bincount(self.labels) / len(self.labels)
        labels = (votes if self.regression is None else features @ self.regression + shares).argmax(axis=1)
        # A sample that was clustered keeps its answer, even where its neighbours would outvote it.
        is_known, first = distances[:, 0] <= 1e-4 * distances[:, -1], nearest[:, 0]
        confidence = np.where(is_known, self.confidence[first], votes[each, labels].clip(max=1))
        return Placed(np.where(is_known, self.labels[first], labels), confidence, coordinates, distances[:, -1])


@dataclass(frozen=True)
class Answer:
    """A model, and how it was found.

    Attributes:
        affinity, separation: The graph behind it, and that graph's separation; see `SpectralCut`.
        cut_cost_ratio: Whether the samples have clusters at all; see `structure.py`.
        other_counts: If the count was estimated, others that fit nearly as well.
    """

    model: ClusterModel
    affinity: Affinity
    separation: float
    cut_cost_ratio: float
    method: str
    other_counts: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
