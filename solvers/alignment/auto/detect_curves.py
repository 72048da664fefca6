"""Testing whether two sets each lie along a curve, and choosing the distances in which their order shows best."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist, squareform

from alignlab.core.alignment import Matrix, Rows
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.auto.tours import TourCosts, anneal_tour
from alignlab.solvers.alignment.common.maps import unit_rows

# With fewer samples anything looks like a curve.
_MIN_SAMPLES = 8
# Fractions of each sample's four nearest neighbours that lie within four steps on the tour: one that leaves no doubt of
# the order, and the least for a set of about three dimensions. Samples of a surface reach about 0.7.
_UNAMBIGUOUS_OF_FOUR, _MIN_OF_FOUR = 0.97, 0.9
# The least fraction of the two nearest within three steps, where a surface reaches about 0.8: on average over both
# sets, and in the single run that screens a large set.
_MIN_OF_TWO, _SCREENING_OF_TWO = 0.87, 0.82


class Curve(NamedTuple):
    """A set that looks like a curve. Tours pass through its `stops`, which are all its rows unless it is large.

    Attributes:
        costs: Of tours through the stops.
        to_stops: The distance from each sample to each stop.
    """

    costs: TourCosts
    stops: Rows
    to_stops: Matrix


class Curves(NamedTuple):
    """X and Y as curves, and whether both orders are certain without anchors."""

    sides: list[Curve]
    are_unambiguous: bool


def detect_curves(x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator, settings: Settings) -> Curves | None:
    """None unless a short tour of each set keeps its samples' nearest neighbours within a few steps of them."""
    if min(len(x), len(y)) < _MIN_SAMPLES:
        return None
    found, kept_of_two, are_unambiguous = [], [], True
    for rows, anchored in zip((x, y), anchors[: settings.max_tour_samples // 5].T, strict=True):
        stops = draw_rows(len(rows), max(_MIN_SAMPLES, settings.max_tour_samples), anchored, rng)
        components, variances = _principal_components(rows[stops])
        is_low_dimensional = variances[-3:].sum() >= 0.9 * variances.sum()
        costs = TourCosts.of(_distances(components * np.sqrt(variances)))
        # Annealing is slowest on what is least like a curve, so a large set first gets a quick test and a single run.
        if len(stops) < len(rows) and (_is_bushy(costs) or _neighbours_kept(costs, rng, runs=1)[1] < _SCREENING_OF_TWO):
            return None
        of_four, of_two = _neighbours_kept(costs, rng)
        if is_low_dimensional and of_four < _MIN_OF_FOUR:
            return None
        is_unambiguous = of_four >= _UNAMBIGUOUS_OF_FOUR
        if is_whitened := not is_low_dimensional and not is_unambiguous:
            costs = TourCosts.of(_whitened_distances(rows[stops]))
            of_two = _neighbours_kept(costs, rng)[1]
        kept_of_two.append(of_two)
        # The mean over both sets, taking one that is still untested at its best.
        if sum(kept_of_two) + 2 - len(kept_of_two) < 2 * _MIN_OF_TWO:
            return None
        found.append((rows, costs, stops, is_whitened))
        are_unambiguous &= is_unambiguous
    return Curves([_curve(*side) for side in found], are_unambiguous)


def draw_rows(count: int, size: int, required: Rows, rng: np.random.Generator) -> Rows:
    """At most `size` of `count` rows, in order: the `required` ones, and others at random."""
    if count <= size:
        return np.arange(count)
    priority = rng.random(count)
    priority[required] = -1
    return np.sort(np.argsort(priority)[:size])


def _is_bushy(costs: TourCosts) -> bool:
    """Whether the minimum spanning tree has more leaves than that of a solid, where a curve's is nearly a path."""
    return bool(np.mean(np.bincount(np.concatenate(minimum_spanning_tree(costs.distances).nonzero())) == 1) > 0.32)


def _curve(rows: Matrix, costs: TourCosts, stops: Rows, is_whitened: bool) -> Curve:
    if len(stops) == len(rows):
        return Curve(costs, stops, costs.distances)
    return Curve(costs, stops, _whitened_distances(rows)[:, stops] if is_whitened else cdist(rows, rows[stops]))


def _whitened_distances(rows: Matrix) -> Matrix:
    """Distances in which the leading principal components are damped, so that fine detail counts too.

    A box has the same outline after half a revolution, and only its print tells the sides apart. This is the geometric
    mean of two partly whitened distances: one on the values, and one on each column's ranks.
    """
    # Imported here because it takes longer than aligning two small sets.
    from scipy.stats import rankdata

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


def _neighbours_kept(costs: TourCosts, rng: np.random.Generator, runs: int = 2) -> tuple[float, float]:
    """On the best of a few tours, the fraction of the four nearest within four steps, and of the two within three."""
    tour = min((anneal_tour(costs, rng) for _ in range(runs)), key=lambda run: run[0])[1]
    positions = np.argsort(tour)
    steps = np.abs(positions[costs.neighbours] - positions[:, None])
    steps = np.minimum(steps, len(tour) - steps)
    return float((steps[:, :4] <= 4).mean()), float((steps[:, :2] <= 3).mean())
