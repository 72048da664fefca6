"""Whether two sets each lie along a curve, and the distances in which their order shows best."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from alignlab.core.alignment import Matrix
from alignlab.solvers.alignment.maps import unit_rows
from alignlab.solvers.alignment.tours import Terrain, lone_tour

# With fewer samples anything looks like a curve; with more, a neighbour graph follows one well.
_SIZES = range(8, 301)
# A set is flat if three directions hold this share of its variance.
_FLAT = 0.9
# Shares of neighbours that stay close on the tour. Samples of a surface reach about 0.7 of four and 0.8 of two.
_CLEAN_FOUR, _FLAT_FOUR, _ENOUGH_TWO = 0.97, 0.9, 0.87
_TRIES = 2


class Curves(NamedTuple):
    """Two sets that look like curves. They are clear if their order is beyond doubt without the anchors."""

    terrains: list[Terrain]
    are_clear: bool


def as_curves(x: Matrix, y: Matrix, rng: np.random.Generator) -> Curves | None:
    """None unless a tour of each set keeps its samples' nearest neighbours close."""
    if len(x) not in _SIZES or len(y) not in _SIZES:
        return None
    terrains, kept, are_clear = [], [], True
    for rows in (x, y):
        directions, variances = _principal(rows)
        is_flat = variances[-3:].sum() >= _FLAT * variances.sum()
        terrain = Terrain.of(_distances(directions * np.sqrt(variances)))
        four, two = _kept_close(terrain, rng)
        if is_flat and four < _FLAT_FOUR:
            return None
        if not is_flat and four < _CLEAN_FOUR:
            terrain = Terrain.of(detail_distances(rows))
            two = _kept_close(terrain, rng)[1]
        terrains.append(terrain)
        kept.append(two)
        are_clear &= four >= _CLEAN_FOUR
    return Curves(terrains, are_clear) if np.mean(kept) >= _ENOUGH_TWO else None


def detail_distances(rows: Matrix) -> Matrix:
    """Distances in which small, steady differences count beside large ones.

    A box has the same outline after half a turn, and only its print tells the sides apart. This is the geometric mean
    of two distances that shrink the leading directions: one on the values, one on each column's ranks.
    """
    directions, variances = _principal(rows)
    of_values = _distances(directions * variances**0.25)
    directions, variances = _principal(rankdata(rows, axis=0))
    of_ranks = _distances(unit_rows(directions * np.sqrt(variances / (variances + variances.mean()))))
    return np.sqrt(of_values * of_ranks)


def _principal(rows: Matrix) -> tuple[Matrix, Matrix]:
    """Unit principal components (n, n) and their sums of squares, the largest last."""
    centred = rows - rows.mean(axis=0)
    variances, directions = np.linalg.eigh(centred @ centred.T)
    return directions, np.where(variances > 1e-12 * variances[-1], variances, 0)


def _distances(rows: Matrix) -> Matrix:
    return squareform(pdist(rows))


def _kept_close(terrain: Terrain, rng: np.random.Generator) -> tuple[float, float]:
    """The shares of the four nearest neighbours within four steps on the tour, and of the two nearest within three."""
    tour = min((lone_tour(terrain, rng) for _ in range(_TRIES)), key=lambda found: found[0])[1]
    places = np.argsort(tour)
    steps = np.abs(places[terrain.nearest] - places[:, None])
    steps = np.minimum(steps, len(tour) - steps)
    return float((steps[:, :4] <= 4).mean()), float((steps[:, :2] <= 3).mean())
