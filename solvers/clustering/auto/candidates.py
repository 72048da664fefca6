"""What `auto`'s three models return, and the score by which their graphs are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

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
        affinity: The graph behind it.
        separation: The greatest separation among the graphs that the model tried.
        method: How it was found, in words.
        predict: Labels samples that were not clustered.
    """

    labels: Labels
    affinity: Affinity
    separation: float
    method: str
    predict: Callable[[Array], Labels]


def has_no_empty_cluster(labels: Labels, n_clusters: int) -> bool:
    return len(np.unique(labels)) == n_clusters
