"""Aligning two curves: order each by a tour, and interpolate between the anchors.

A position is a fraction of the way round a tour, from 0 to 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr, softmax

from alignlab.core.alignment import NEAR_FRACTION, Matrix, Rows
from alignlab.solvers.alignment.auto.blend import MIN_ANCHORS, Candidate, left_out_distances
from alignlab.solvers.alignment.auto.detect_curves import Curve, Curves
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.auto.tours import GAP_SLACK, TourCosts, anneal_tour_pair
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.maps import NeighbourMap

_MAX_ANNEALING_ANCHORS, _MAX_ROTATIONS = 30, 150
# The posterior probability of the other candidate maps above which the result is reported as ambiguous.
_AMBIGUITY = 0.1


@dataclass(frozen=True, eq=False)
class _CandidateMap:
    """One way to map X's tour onto Y's.

    Attributes:
        targets: The position on Y's tour of each x, and `deviations` their standard deviations.
        y_positions: The position of each y.
        direction: 1 if both tours run the same way, and -1 otherwise.
        log_evidence: Its log weight among the candidates for the same two tours.
    """

    targets: Matrix
    deviations: Matrix
    y_positions: Matrix
    is_open: bool
    direction: int
    log_evidence: float

    def offsets(self, matches: Rows | None = None) -> Matrix:
        """From each x's target to each y (m, n), or to its match (m,); on a closed curve by the shorter way round."""
        if matches is None:
            offsets = self.y_positions - self.targets[:, None]
        else:
            offsets = self.y_positions[matches] - self.targets
        return offsets if self.is_open else _wrapped(offsets)

    def on_circle(self, positions: Matrix) -> Matrix:
        angles = (np.pi if self.is_open else 2 * np.pi) * positions
        return np.column_stack([np.cos(angles), np.sin(angles)])


def match_curves(
    x: Matrix, y: Matrix, curves: Curves, anchors: Rows, rng: np.random.Generator, settings: Settings
) -> Candidate | None:
    """Each x gets the y of least expected distance, over the candidate maps of several annealed pairs of tours.

    The common coordinates lie on a circle, or on half of one for an open curve. None if the anchors refute the tours.
    """
    # Annealing can fit a tour to any anchors. Unambiguous curves are ordered without them, so that they can test it.
    most_used = 0 if curves.are_unambiguous else _MAX_ANNEALING_ANCHORS
    used = rng.permutation(_among_stops(curves, anchors))[:most_used]
    costs = [side.costs for side in curves.sides]
    runs = sorted((anneal_tour_pair(costs, used, rng) for _ in range(settings.annealing_runs or 1)), key=lambda r: r[0])
    # Without anchors each run has its own arbitrary rotation, so runs cannot be averaged.
    runs = runs if len(anchors) else runs[:1]
    candidates = [list(_candidate_maps(curves, tours, anchors)) for _, tours in runs]
    posteriors = [softmax([candidate.log_evidence for candidate in of_run]) for of_run in candidates]
    run_weights = softmax([-energy for energy, _ in runs])
    weighted = [
        (run_weight * probability, candidate)
        for run_weight, posterior, of_run in zip(run_weights, posteriors, candidates, strict=True)
        for probability, candidate in zip(posterior, of_run, strict=True)
    ]
    best = candidates[0][posteriors[0].argmax()]
    notes = _ambiguity_notes(best, candidates[0], posteriors[0], has_anchors=len(anchors) > 0)
    # An average of a map and its reflection would fit neither.
    averaged = [(1.0, best)] if notes else [pair for pair in weighted if pair[0] > 1e-9]
    matches = np.argmin(sum(weight * np.abs(candidate.offsets()) for weight, candidate in averaged), axis=1)
    matches[anchors[:, 0]] = anchors[:, 1]

    confidence = _confidence(weighted, matches)
    # A few anchors are enough to refute a tour that snakes through a grid.
    if curves.are_unambiguous and len(anchors) > MIN_ANCHORS and confidence.mean() < 0.45:
        return None
    circle = best.on_circle(best.y_positions)
    maps = NeighbourMap(x, circle[matches]), NeighbourMap(y, circle), NeighbourMap(x, confidence[:, None])
    space = CommonSpace(*maps, f"the order along {'an open' if best.is_open else 'a closed'} curve", notes)

    def embed(fewer: Rows) -> tuple[Matrix, Matrix]:
        likeliest = max(_candidate_maps(curves, runs[0][1], fewer), key=lambda candidate: candidate.log_evidence)
        return likeliest.on_circle(likeliest.targets), likeliest.on_circle(likeliest.y_positions)

    can_validate = len(anchors) >= MIN_ANCHORS
    return Candidate(
        space, left_out_distances(embed, anchors, settings.folds) if can_validate else np.empty((0, len(y)))
    )


def _among_stops(curves: Curves, anchors: Rows) -> Rows:
    """The anchors that are stops on both tours, numbered as stops."""
    sides = [(side.stops, rows) for side, rows in zip(curves.sides, anchors.T, strict=True)]
    on_both = np.logical_and(*(np.isin(rows, stops) for stops, rows in sides))
    return np.column_stack([np.searchsorted(stops, rows[on_both]) for stops, rows in sides])


def _ambiguity_notes(
    best: _CandidateMap, candidates: list[_CandidateMap], posterior: Matrix, has_anchors: bool
) -> tuple[str, ...]:
    if not has_anchors and not best.is_open and posterior.max() < 1 - _AMBIGUITY:
        return ("both sets are closed loops, so with no anchors the rotation and the reflection are open",)
    is_reflected = [candidate.direction != best.direction for candidate in candidates]
    if posterior[is_reflected].sum() > _AMBIGUITY:
        cause = "the anchors leave" if has_anchors else "with no anchors, the shapes leave"
        return (f"{cause} a reflection open: the curves fit nearly as well in the opposite direction",)
    return ()


def _confidence(weighted: list[tuple[float, _CandidateMap]], matches: Rows) -> Matrix:
    """For each x, the probability that its true position is within the `NEAR_FRACTION` of the tour around its match."""
    confidence, radius = np.zeros(len(matches)), NEAR_FRACTION / 2
    for weight, candidate in weighted:
        offsets, deviations = candidate.offsets(matches), candidate.deviations
        confidence += weight * (ndtr((radius - offsets) / deviations) - ndtr((-radius - offsets) / deviations))
    return confidence


def _candidate_maps(curves: Curves, tours: list[Rows], anchors: Rows) -> Iterator[_CandidateMap]:
    """Both directions, with positions by sample count and by arc length; without anchors, also each rotation.

    The evidence for a map is how well it fits the anchors, and how well it preserves the distances within the sets.
    """
    (x_costs, x_stops, _), (y_costs, y_stops, _) = curves.sides
    cuts = [_cut_at_longest_step(side.costs, tour) for side, tour in zip(curves.sides, tours, strict=True)]
    tours = [tour for tour, _ in cuts]
    is_open = all(is_jump for _, is_jump in cuts) and _anchor_orders_agree(tours, _among_stops(curves, anchors))
    sampling_variance = sum(1 / len(side.to_stops) for side in curves.sides)
    sides = [_positions(side, tour, is_open) for side, tour in zip(curves.sides, tours, strict=True)]
    for (x_positions, y_positions), direction in product(zip(*sides, strict=True), (1, -1)):
        known = np.column_stack([x_positions[anchors[:, 0]], y_positions[anchors[:, 1]]])
        if is_open:
            # The ends of open curves correspond.
            knot_sets = [np.vstack([known, [0, 0]])]
        elif len(anchors):
            knot_sets = [known]
        else:
            stride = -(-len(y_positions) // _MAX_ROTATIONS)
            knot_sets = [np.array([[x_positions[0], position]]) for position in y_positions[::stride]]
        for knots in knot_sets:
            targets, bridge_variances, residual = _interpolate(x_positions, knots, direction)
            degrees_of_freedom = len(knots) - 1
            # The Gaussian likelihood of the anchor residual, with its unknown variance integrated out.
            log_evidence = -degrees_of_freedom / 2 * np.log(residual + 1e-3 * sampling_variance)
            nearest = np.abs(_wrapped(y_positions[y_stops] - targets[x_stops, None])).argmin(axis=1)
            mapped_distances = y_costs.distances[np.ix_(nearest, nearest)]
            log_evidence -= np.log(_residual_variance(x_costs.distances, mapped_distances))
            # The anchors' estimate of that variance, shrunk towards what sampling alone would give.
            variance = (residual + 0.5 * sampling_variance) / (degrees_of_freedom + 0.5)
            deviations = np.sqrt(variance * bridge_variances) + 1e-9
            yield _CandidateMap(targets, deviations, y_positions, is_open, direction, log_evidence)


def _cut_at_longest_step(costs: TourCosts, tour: Rows) -> tuple[Rows, bool]:
    """The tour, starting after its longest step, and whether that step is the jump between an open curve's ends.

    A step's length is the fraction of the set that is nearer to one of its ends than the other end is.
    """
    previous = np.roll(tour, 1)
    lengths = costs.distances[tour, previous][:, None]
    fractions = np.minimum(*((costs.distances[ends] < lengths).mean(axis=1) for ends in (tour, previous)))
    return np.roll(tour, -fractions.argmax()), bool(fractions.max() >= 0.2)


def _anchor_orders_agree(tours: list[Rows], anchors: Rows) -> bool:
    """Whether the anchors come in about the same order, or its reverse, from the start of each tour."""
    if len(anchors) < 3:
        return True
    positions = [np.argsort(tour)[rows] for tour, rows in zip(tours, anchors.T, strict=True)]
    return bool(abs(np.corrcoef(*positions)[0, 1]) > 0.9)


def _positions(curve: Curve, tour: Rows, is_open: bool) -> tuple[Matrix, Matrix]:
    """Each row's position by sample count, and by arc length. An open curve's jump counts as one average step."""
    steps = curve.costs.distances[tour, np.roll(tour, 1)]
    if is_open:
        steps[0] = steps[1:].mean()
    along = _steps_along(curve, tour, is_open)
    lengths = np.interp(along, np.arange(-1, len(tour) + 1), np.append(0, np.append(steps, steps[0]).cumsum()))
    return (np.argsort(np.argsort(along)) + 0.5) / len(along), (lengths - steps[0] / 2) / steps.sum() % 1


def _steps_along(curve: Curve, tour: Rows, is_open: bool) -> Matrix:
    """Each row's place in the tour. One that is no stop lies on the step from which it is the least detour."""
    previous, to_stop = np.roll(tour, 1), curve.to_stops[:, tour]
    to_previous, steps = curve.to_stops[:, previous], curve.costs.distances[tour, previous]
    step = (to_previous + to_stop - steps).argmin(axis=1)
    rows = np.arange(len(step))
    before, after = to_previous[rows, step], to_stop[rows, step]
    fractions = (0.5 + (before**2 - after**2) / (2 * steps[step] ** 2)).clip(0, 1)
    along = step - 1 + fractions
    if is_open:
        # Samples on the jump lie beyond one end or the other.
        beyond = np.minimum(before, after) / (np.minimum(before, after) + steps[1:].mean()) / 2
        along = np.where(step > 0, along, np.where(before < after, len(tour) - 1 + beyond, -beyond))
    along[curve.stops] = np.argsort(tour)
    return along


def _interpolate(positions: Matrix, knots: Matrix, direction: int) -> tuple[Matrix, Matrix, float]:
    """Maps positions on X to Y, piecewise linearly through the knots, which are rows of (position on X, on Y).

    The drift between the two positions is modelled as Brownian motion, so between two knots it is a Brownian bridge.

    Returns:
        The positions on Y; the bridge's variance at each, for a diffusion rate of 1; and the anchor residual, which is
        the sum of the squared drifts between successive knots, each divided by their gap.
    """
    on_x, on_y = knots[np.argsort(knots[:, 0])].T
    on_y = direction * on_y
    edges = np.append(on_x - on_x[0], 1)
    gaps = np.diff(edges)
    drifts = _wrapped(np.roll(on_y, -1) - on_y - gaps)
    along = (positions - on_x[0]) % 1
    targets = direction * (on_y[0] + along + np.interp(along, edges, np.append(0, drifts.cumsum()))) % 1
    interval = np.searchsorted(edges[1:-1], along, side="right")
    bridge_variances = (along - edges[interval]) * (edges[interval + 1] - along) / gaps[interval]
    return targets, bridge_variances, float((drifts**2 / (gaps + GAP_SLACK)).sum())


def _residual_variance(first: Matrix, second: Matrix) -> float:
    """1 - r^2 between two distance matrices, as in Isomap. A negative correlation counts as none."""
    return float(1 - max(0, np.corrcoef(first.ravel(), second.ravel())[0, 1]) ** 2 + 1e-6)


def _wrapped(offsets: Matrix) -> Matrix:
    """Into the range from -0.5 to 0.5."""
    return (offsets + 0.5) % 1 - 0.5
