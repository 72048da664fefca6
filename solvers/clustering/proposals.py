"""The parts that `auto`'s three ways of seeing data have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from alignlab.solvers.clustering.graphs import Affinity, Array, Labels, mean_cut
from alignlab.solvers.clustering.spectral import Spectrum

# Past this clarity a graph's clusters are plain to see, and need no second opinion.
CLEAR = 10.0
# One clarity must be so many times another to overrule it.
CLEARER = 1.5
_RESTARTS = 3


@dataclass(frozen=True)
class Cut:
    """A graph's normalised cut.

    Attributes:
        clarity: How much harder it is to split the clusters further than it was to part them: the next eigenvalue
            over the mean cut (Peng, Sun and Zanetti 2015). It compares graphs of any kind; about 1 means no structure.
    """

    affinity: Affinity
    labels: Labels
    clarity: float

    @classmethod
    def of(cls, affinity: Affinity, n_clusters: int, seed: int) -> "Cut":
        spectrum = Spectrum.of(affinity, n_clusters + 1)
        labels = spectrum.labels(n_clusters, seed, _RESTARTS)
        return cls(affinity, labels, spectrum.values[-1] / (mean_cut(affinity, labels) + 1e-3))


@dataclass(frozen=True)
class Proposal:
    """An answer, the graph behind it, how it was found, and the rule that labels further samples."""

    labels: Labels
    affinity: Affinity
    method: str
    assign: Callable[[Array], Labels]


def uses_all(labels: Labels, n_clusters: int) -> bool:
    return len(np.unique(labels)) == n_clusters


def ridge_codes(features: Array, ridges: Sequence[float]) -> Iterator[Array]:
    """LSR's coefficients for each ridge, transposed: row i rebuilds sample i. In NumPy, so `auto` never loads torch."""
    is_wide = features.shape[1] >= len(features)
    gram = features @ features.T if is_wide else features.T @ features
    for ridge in ridges:
        factor = linalg.cholesky(gram + ridge * np.eye(len(gram), dtype=gram.dtype), lower=True)
        if is_wide:
            lower = linalg.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
            codes = (lower + lower.T) / -lower.diagonal()[:, None]
        else:
            whitened = linalg.solve_triangular(factor, features.T, lower=True)
            codes = whitened.T @ whitened
            codes /= 1 - codes.diagonal()[:, None]
        np.fill_diagonal(codes, 0)
        yield codes
