"""What `auto`'s three models return, and the score by which their graphs are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, mean_ncut
from alignlab.solvers.clustering.common.spectral import Spectrum


class CountEstimate(NamedTuple):
    """A number of clusters, and the log eigengap that supports it."""

    n_clusters: int
    eigengap: float


@dataclass(frozen=True)
class SpectralCut:
    """A graph's spectral clustering into k clusters.

    Attributes:
        separation: The Laplacian's eigenvalue k + 1 over the mean normalised cut, after the gap ratio of Peng, Sun and
            Zanetti (2015). It is large when the clusters are cheap to cut apart and costly to split further, and
            about 1 without structure. It is comparable between graphs of any kind.
    """

    affinity: Affinity
    labels: Labels
    separation: float

    @classmethod
    def of(cls, affinity: Affinity, n_clusters: int, seed: int) -> "SpectralCut":
        spectrum = Spectrum.of(affinity, n_clusters + 1)
        labels = spectrum.labels(n_clusters, seed, SETTINGS.k_means_restarts)
        return cls(affinity, labels, spectrum.values[-1] / (mean_ncut(affinity, labels) + 1e-3))


@dataclass(frozen=True)
class Candidate:
    """One model's clustering.

    Attributes:
        support: For each sample, how far the model's several clusterings agree with its label, from 0 to 1.
        affinity: The graph behind it.
        separation: The greatest separation among the graphs that the model tried.
        method: How it was found, in words.
        predict: Labels rows that were not clustered, if their nearest neighbours cannot.
    """

    labels: Labels
    support: Array
    affinity: Affinity
    separation: float
    method: str
    predict: Callable[[Array], Labels] | None = None


# New samples' coordinates in an embedding, and their labels unless their nearest neighbours are to decide.
Placed = tuple[Array, Labels | None]


class Answer(NamedTuple):
    """The chosen clustering.

    Attributes:
        embedding: The coordinates in which its samples are compared.
        cut_cost_ratio: Whether they have clusters at all; see `structure.py`.
        place: Takes samples that were not clustered.
    """

    best: Candidate
    embedding: Array
    cut_cost_ratio: float
    place: Callable[[Any], Placed]


def has_no_empty_cluster(labels: Labels, n_clusters: int) -> bool:
    return len(np.unique(labels)) == n_clusters
