"""Codebooks by the iteration of Linde, Buzo and Gray, which is k-means, and by the paper's adaptive form of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from alignlab.core.scenes import Floats
from alignlab.core.threads import threaded_map

Labels = NDArray[np.intp]

# A block's distances to 500 words stay in the processor's cache.
_BLOCK = 1024
_BLOCKS_A_TASK = 8
# ALBG stops after `_PATIENCE` iterations in a row that raise the silhouette by less than this.
_MIN_GAIN = 1e-4
_PATIENCE = 3
# Early iterations only move the words roughly into place, for which this many points a word are enough.
_EARLY_POINTS_A_WORD = 64


@dataclass(frozen=True)
class Cells:
    """A partition: each point's cell, and each cell's mean, size and mean squared distance from that mean."""

    labels: Labels
    means: Floats
    sizes: NDArray[np.intp]
    variances: Floats

    @classmethod
    def of(cls, points: Floats, labels: Labels, words: Floats) -> "Cells":
        """An empty cell keeps its word, and gets an infinite variance so that it is no point's neighbouring cell."""
        count = len(points)
        sizes = np.bincount(labels, minlength=len(words))
        weights = (1 / sizes[labels]).astype(np.float32)
        averaging = csc_array((weights, labels, np.arange(count + 1)), (len(words), count))
        means = np.where(sizes[:, None] > 0, averaging @ points, words)
        variances = (averaging @ _squares(points) - _squares(means)).clip(min=0)
        return cls(labels, means, sizes, np.where(sizes > 0, variances, np.float32(np.inf)))


def nearest_words(points: Floats, words: Floats) -> Labels:
    labels = np.empty(len(points), np.intp)
    for rows, distances in _shifted_distances(points, words):
        distances.argmin(axis=1, out=labels[rows])
    return labels


def lbg(points: Floats, count: int, seed: int = 0, iterations: int = 20) -> Floats:
    """`count` words from a random start, the first half of the iterations on a subsample of the points."""
    order = np.random.default_rng(seed).permutation(len(points))
    words, early = points[order[:count]], points[order[: _EARLY_POINTS_A_WORD * count]]
    for part in [early] * (iterations // 2) + [points] * (iterations - iterations // 2):
        words = _nearest_cells(part, words).means
    return words


def albg(points: Floats, start: Floats, iterations: int = 20) -> Floats:
    """Adaptive LBG: k-means from `start`, which returns the words of the iteration with the best mean silhouette."""
    cells = _nearest_cells(points, start)
    best, best_score, stale = cells.means, -np.inf, 0
    for _ in range(iterations):
        score, labels = _silhouette_and_labels(points, cells)
        stale = stale + 1 if score < best_score + _MIN_GAIN else 0
        if score > best_score:
            best, best_score = cells.means, score
        if stale == _PATIENCE:
            break
        cells = Cells.of(points, labels, cells.means)
    return best


def silhouette(points: Floats, words: Floats) -> float:
    """The mean silhouette of the words' cells, by squared distance: exact, in time linear in the points."""
    return _silhouette_and_labels(points, _nearest_cells(points, words))[0]


def _nearest_cells(points: Floats, words: Floats) -> Cells:
    labels = threaded_map(
        lambda rows: nearest_words(points[rows], words), _slices(len(points), _BLOCKS_A_TASK * _BLOCK)
    )
    return Cells.of(points, np.concatenate(list(labels)), words)


def _silhouette_and_labels(points: Floats, cells: Cells) -> tuple[float, Labels]:
    """The cells' mean silhouette and each point's nearest mean, which need the same distances.

    A point's mean squared distance to a cell's members is its squared distance to their mean, plus their variance.
    """
    labels = np.empty_like(cells.labels)
    own, other = np.empty((2, len(points)), np.float32)

    def measure(task: slice) -> None:
        for rows, distances in _shifted_distances(points[task], cells.means):
            distances.argmin(axis=1, out=labels[task][rows])
            distances += cells.variances
            own_cell = np.arange(len(distances)), cells.labels[task][rows]
            own[task][rows] = distances[own_cell]
            distances[own_cell] = np.inf
            distances.min(axis=1, out=other[task][rows])

    list(threaded_map(measure, _slices(len(points), _BLOCKS_A_TASK * _BLOCK)))
    sizes, squares = cells.sizes[cells.labels], _squares(points)
    within, between = (own + squares).clip(min=0) * sizes / np.maximum(sizes - 1, 1), (other + squares).clip(min=0)
    defined = (sizes > 1) & np.isfinite(between) & (within + between > 0)
    scores = (between - within)[defined] / np.maximum(within, between)[defined]
    return float(scores.sum() / len(points)), labels


def _shifted_distances(points: Floats, words: Floats) -> Iterator[tuple[slice, Floats]]:
    """For each block of points, its squared distances to the words, less each point's own squared length."""
    doubled, squares = -2 * words.T, _squares(words)
    distances = np.empty((min(_BLOCK, len(points)), len(words)), np.float32)
    for rows in _slices(len(points), _BLOCK):
        block = np.matmul(points[rows], doubled, out=distances[: len(points[rows])])
        block += squares
        yield rows, block


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _squares(rows: NDArray[Any]) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
