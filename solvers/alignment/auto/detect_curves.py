"""Testing whether two sets each lie along a curve, and choosing the distances in which their order shows best."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from alignlab.core.alignment import Matrix
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.auto.tours import TourCosts, anneal_tour
from alignlab.solvers.alignment.common.maps import unit_rows


class Curves(NamedTuple):
    """Two sets that look like curves: X's and Y's tour costs, and whether both orders are certain without anchors."""

    costs: list[TourCosts]
    are_unambiguous: bool


def detect_curves(x: Matrix, y: Matrix, rng: np.random.Generator) -> Curves | None:
    """None unless a short tour of each set keeps its samples' nearest neighbours within a few steps of them."""
    if len(x) not in SETTINGS.curve_sizes or len(y) not in SETTINGS.curve_sizes:
        return None
    both_costs, kept_of_two, are_unambiguous = [], [], True
    for rows in (x, y):
        components, variances = _principal_components(rows)
        is_low_dimensional = variances[-3:].sum() >= SETTINGS.low_dimensional_variance * variances.sum()
        costs = TourCosts.of(_distances(components * np.sqrt(variances)))
        of_four, of_two = _neighbours_kept(costs, rng)
        if is_low_dimensional and of_four < SETTINGS.min_four_neighbours:
            return None
        is_unambiguous = of_four >= SETTINGS.unambiguous_four_neighbours
        if not is_low_dimensional and not is_unambiguous:
            costs = TourCosts.of(_whitened_distances(rows))
            of_two = _neighbours_kept(costs, rng)[1]
        both_costs.append(costs)
        kept_of_two.append(of_two)
        are_unambiguous &= is_unambiguous
    return Curves(both_costs, are_unambiguous) if np.mean(kept_of_two) >= SETTINGS.min_two_neighbours else None


def _whitened_distances(rows: Matrix) -> Matrix:
    """Distances in which the leading principal components are damped, so that fine detail counts too.

    A box has the same outline after half a revolution, and only its print tells the sides apart. This is the geometric
    mean of two partly whitened distances: one on the values, and one on each column's ranks.
    """
    components, variances = _principal_components(rows)
    of_values = _distances(components * variances**0.25)
    components, variances = _principal_components(rankdata(rows, axis=0))
    of_ranks = _distances(unit_rows(components * np.sqrt(variances / (variances + variances.mean()))))
    return np.sqrt(of_values * of_ranks)


def _principal_components(rows: Matrix) -> tuple[Matrix, Matrix]:
    """The principal component scores (n, n) as columns of unit length, and their sums of squares, the largest last."""
    centred = rows - rows.mean(axis=0)
    variances, components = np.linalg.eigh(centred @ centred.T)
    return components, np.where(variances > 1e-12 * variances[-1], variances, 0)


def _distances(rows: Matrix) -> Matrix:
    return squareform(pdist(rows))


def _neighbours_kept(costs: TourCosts, rng: np.random.Generator) -> tuple[float, float]:
    """On the best of a few tours, the fraction of the four nearest within four steps, and of the two within three."""
    tour = min((anneal_tour(costs, rng) for _ in range(SETTINGS.detection_runs)), key=lambda run: run[0])[1]
    positions = np.argsort(tour)
    steps = np.abs(positions[costs.neighbours] - positions[:, None])
    steps = np.minimum(steps, len(tour) - steps)
    return float((steps[:, :4] <= 4).mean()), float((steps[:, :2] <= 3).mean())
