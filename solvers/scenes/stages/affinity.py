"""Affinity propagation (Frey and Dueck 2007). Unlike scikit-learn's, it returns each point's support."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.jit import jit

# Three float32 matrices of this side take 1.2 GB.
MAX_POINTS = 10_000
_MAX_ITERATIONS = 200
# It has converged once the exemplars stay the same for this many iterations.
_CONVERGENCE_ITERATIONS = 15
_TIE_BREAKING_NOISE = 1e-6

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Clusters:
    """The outcome for n points.

    Attributes:
        exemplars: The row that represents each cluster.
        labels: Each point's cluster, which is that of the nearest exemplar.
        support: Each point's responsibility plus availability for itself. Exemplars have it above 0.
    """

    exemplars: NDArray[np.intp]
    labels: NDArray[np.intp]
    support: NDArray[np.float32]

    def members(self) -> list[NDArray[np.intp]]:
        return [np.flatnonzero(self.labels == label) for label in range(len(self.exemplars))]


def affinity_propagation(points: NDArray[Any], damping: float, seed: int = 0) -> Clusters:
    """Similarity is minus the squared distance, and every point's preference is the mean similarity."""
    count = len(points)
    if count > MAX_POINTS:
        raise InputError(f"affinity propagation takes at most {MAX_POINTS:,} points, not {count:,}")
    centred = (points - points[0]).astype(np.float32)
    if not centred.any():
        return Clusters(np.zeros(1, np.intp), np.zeros(count, np.intp), np.zeros(count, np.float32))
    similarity = _similarities(centred, np.random.default_rng(seed))
    responsibility, availability = np.zeros_like(similarity), np.zeros_like(similarity)
    chosen, unchanged = np.zeros(count, bool), 0
    for _ in range(_MAX_ITERATIONS):
        _pass_messages(similarity, responsibility, availability, np.float32(damping))
        support = responsibility.diagonal() + availability.diagonal()
        unchanged = unchanged + 1 if chosen.any() and np.array_equal(chosen, support > 0) else 1
        chosen = support > 0
        if unchanged == _CONVERGENCE_ITERATIONS:
            break
    else:
        logger.warning(
            "affinity propagation did not converge in %d iterations; using its last exemplars", _MAX_ITERATIONS
        )
    exemplars = np.flatnonzero(chosen) if chosen.any() else np.array([support.argmax()])
    labels = similarity[:, exemplars].argmax(axis=1)
    labels[exemplars] = np.arange(len(exemplars))
    return Clusters(exemplars, labels, support)


def _similarities(points: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    points = points - points.mean(axis=0)
    squares = np.einsum("ij,ij->i", points, points)
    similarity = (2 * points) @ points.T
    similarity -= squares
    similarity -= squares[:, None]
    preference = similarity.sum(dtype=np.float64) / (similarity.size - len(points))
    np.fill_diagonal(similarity, preference)
    # Between two equal candidates the messages would oscillate for ever.
    similarity += np.float32(_TIE_BREAKING_NOISE * preference) * rng.random(similarity.shape, np.float32)
    return similarity


@jit(allocates=True, nogil=True)
def _pass_messages(similarity: Any, responsibility: Any, availability: Any, damping: Any) -> None:
    """One iteration, in place. NumPy would make a dozen passes over matrices too large for the CPU's cache."""
    count, zero, undamped = len(similarity), np.float32(0), np.float32(1) - damping
    # For each candidate: its responsibility for itself, plus the positive ones from the others.
    column_sums = np.zeros(count, np.float32)
    for i in range(count):
        s, r, a = similarity[i], responsibility[i], availability[i]
        best, second, best_k = np.float32(-np.inf), np.float32(-np.inf), 0
        for k in range(count):
            total = a[k] + s[k]
            if total > second:
                if total > best:
                    best, second, best_k = total, best, k
                else:
                    second = total
        for_best = damping * r[best_k] + undamped * (s[best_k] - second)
        for k in range(count):
            r[k] = damping * r[k] + undamped * (s[k] - best)
        r[best_k] = for_best
        for k in range(count):
            column_sums[k] += max(r[k], zero)
        column_sums[i] += min(r[i], zero)
    for i in range(count):
        r, a = responsibility[i], availability[i]
        own = damping * a[i] + undamped * (column_sums[i] - r[i])
        for k in range(count):
            # The tiny term keeps a message that decays towards 0 from turning subnormal, which is slow.
            a[k] = damping * a[k] + undamped * min(column_sums[k] - max(r[k], zero), np.float32(-1e-30))
        a[i] = own
