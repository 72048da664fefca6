"""Aligning two curves: put each in order, and interpolate between the anchors. Places run from 0 to 1 round a tour."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtr, softmax

from alignlab.core.alignment import NEAR_SHARE, Matrix, Rows
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.curve_views import Curves
from alignlab.solvers.alignment.maps import NeighbourMap
from alignlab.solvers.alignment.tours import GAP_SLACK, Terrain, joint_tours

_RUNS = 12
_MOST_GUIDING_ANCHORS = 30
# A step is the jump between an open curve's ends if this share of the set lies nearer to both of them.
_JUMP_SHARE = 0.2
# Without anchors, this many turns of one ring against the other are tried at most.
_MOST_TURNS = 150
_OPEN_ODDS = 0.1
# Clear tours that fit the anchors worse than this are no curves: they may snake through the rows of a grid.
_LEAST_CONFIDENCE = 0.45


@dataclass(frozen=True, eq=False)
class _Reading:
    """One way to lay X's tour along Y's.

    Attributes:
        targets: The place on Y's tour of each x, and `spread` its standard deviation.
        evidence: The log of its weight among the readings of the same two tours.
    """

    targets: Matrix
    spread: Matrix
    y_places: Matrix
    is_open: bool
    direction: int
    evidence: float

    def offsets(self) -> Matrix:
        """From each x's target to each y, the shorter way."""
        offsets = self.y_places - self.targets[:, None]
        return offsets if self.is_open else _wrapped(offsets)


def align_curves(x: Matrix, y: Matrix, curves: Curves, anchors: Rows, rng: np.random.Generator) -> CommonSpace | None:
    """Each x gets the y of least expected distance, over the readings of several annealed pairs of tours.

    None if the anchors refute the tours.
    """
    terrains = curves.terrains
    # Clear curves need no guidance, which leaves the anchors free to test them.
    guides = rng.permutation(anchors)[: 0 if curves.are_clear else _MOST_GUIDING_ANCHORS]
    runs = sorted((joint_tours(terrains, guides, rng) for _ in range(_RUNS)), key=lambda run: run[0])
    # With no anchor to hold them, two runs could not be compared.
    runs = runs if len(anchors) else runs[:1]
    groups = [list(_readings(terrains, tours, anchors)) for _, tours in runs]
    shares = [softmax([reading.evidence for reading in group]) for group in groups]
    run_weights = softmax([-energy for energy, _ in runs])
    weighted = [
        (run_weight * share, reading)
        for run_weight, group_shares, group in zip(run_weights, shares, groups, strict=True)
        for share, reading in zip(group_shares, group, strict=True)
    ]
    best = groups[0][shares[0].argmax()]
    notes = []
    if not len(anchors) and not best.is_open and shares[0].max() < 1 - _OPEN_ODDS:
        notes.append("both sets are closed loops, so with no anchors the rotation and the reflection are open")
    elif shares[0][[reading.direction != best.direction for reading in groups[0]]].sum() > _OPEN_ODDS:
        cause = "the anchors leave" if len(anchors) else "with no anchors, the shapes leave"
        notes.append(f"{cause} a reflection open: the curves fit nearly as well in the opposite direction")
    # Between a map and its mirror image there is no sensible mean.
    voters = [(1.0, best)] if notes else weighted
    matches = np.argmin(sum(weight * np.abs(reading.offsets()) for weight, reading in voters), axis=1)
    matches[anchors[:, 0]] = anchors[:, 1]

    confidence = np.zeros(len(x))
    for weight, reading in weighted:
        miss, reach = reading.offsets()[np.arange(len(x)), matches], NEAR_SHARE / 2
        confidence += weight * (ndtr((reach - miss) / reading.spread) - ndtr((-reach - miss) / reading.spread))
    if curves.are_clear and len(anchors) > 3 and confidence.mean() < _LEAST_CONFIDENCE:
        return None
    angles = (np.pi if best.is_open else 2 * np.pi) * best.y_places
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    maps = NeighbourMap(x, circle[matches]), NeighbourMap(y, circle), NeighbourMap(x, confidence[:, None])
    return CommonSpace(*maps, f"the order along {'an open' if best.is_open else 'a closed'} curve", tuple(notes))


def _readings(terrains: list[Terrain], tours: list[Rows], anchors: Rows) -> Iterator[_Reading]:
    """Both directions, with places by count of samples and by length. The anchors and the shapes say which is right."""
    cuts = [_cut(terrain, tour) for terrain, tour in zip(terrains, tours, strict=True)]
    tours = [tour for tour, _ in cuts]
    is_open = all(jumps for _, jumps in cuts) and _ends_agree(tours, anchors)
    sampling_variance = sum(1 / len(tour) for tour in tours)
    for by_length, direction in product((False, True), (1, -1)):
        x_places, y_places = (_places(*side, by_length, is_open) for side in zip(terrains, tours, strict=True))
        known = np.column_stack([x_places[anchors[:, 0]], y_places[anchors[:, 1]]])
        if is_open:
            options = [np.vstack([known, [0, 0]])]
        elif len(anchors):
            options = [known]
        else:
            options = [np.array([[x_places[0], place]]) for place in y_places[:: -(-len(y_places) // _MOST_TURNS)]]
        for knots in options:
            targets, leeway, strain = _interpolate(x_places, knots, direction)
            freedom = len(knots) - 1
            # The strain's scale is unknown, so anchors that agree exactly count for far more than nearly.
            evidence = -freedom / 2 * np.log(strain + 1e-3 * sampling_variance)
            nearest = np.abs(_wrapped(y_places - targets[:, None])).argmin(axis=1)
            evidence -= np.log(_unlikeness(terrains[0].distances, terrains[1].distances[np.ix_(nearest, nearest)]))
            variance = (strain + 0.5 * sampling_variance) / (freedom + 0.5)
            spread = np.sqrt(variance * leeway) + 1e-9
            yield _Reading(targets, spread, y_places, is_open, direction, evidence)


def _cut(terrain: Terrain, tour: Rows) -> tuple[Rows, bool]:
    """The tour from after the step that passes over most samples, and whether that step is a jump."""
    before = np.roll(tour, 1)
    lengths = terrain.distances[tour, before][:, None]
    passed = np.minimum(*((terrain.distances[ends] < lengths).mean(axis=1) for ends in (tour, before)))
    return np.roll(tour, -passed.argmax()), bool(passed.max() >= _JUMP_SHARE)


def _ends_agree(tours: list[Rows], anchors: Rows) -> bool:
    """Whether the anchors come in about the same order, or its reverse, from the start of each tour."""
    if len(anchors) < 3:
        return True
    places = [np.argsort(tour)[rows] for tour, rows in zip(tours, anchors.T, strict=True)]
    return bool(abs(np.corrcoef(*places)[0, 1]) > 0.9)


def _places(terrain: Terrain, tour: Rows, by_length: bool, is_open: bool) -> Matrix:
    steps = terrain.distances[tour, np.roll(tour, 1)] if by_length else np.ones(len(tour))
    if is_open:
        steps[0] = steps[1:].mean()
    return ((steps.cumsum() - steps[0] / 2) / steps.sum())[np.argsort(tour)]


def _interpolate(places: Matrix, knots: Matrix, direction: int) -> tuple[Matrix, Matrix, float]:
    """Carry places through the knots, rows of (place on X, place on Y), as a Brownian bridge would on average.

    Returns:
        The places on Y; the bridge's variance at each, per unit rate; and the knots' sum of squared surprises.
    """
    starts, ends = knots[np.argsort(knots[:, 0])].T
    ends = direction * ends
    edges = np.append(starts - starts[0], 1)
    gaps = np.diff(edges)
    slips = _wrapped(np.roll(ends, -1) - ends - gaps)
    along = (places - starts[0]) % 1
    targets = direction * (ends[0] + along + np.interp(along, edges, np.append(0, slips.cumsum()))) % 1
    gap = np.searchsorted(edges[1:-1], along, side="right")
    leeway = (along - edges[gap]) * (edges[gap + 1] - along) / gaps[gap]
    return targets, leeway, float((slips**2 / (gaps + GAP_SLACK)).sum())


def _unlikeness(first: Matrix, second: Matrix) -> float:
    """The share of one distance matrix's variance that the other leaves unexplained."""
    return float(1 - max(0, np.corrcoef(first.ravel(), second.ravel())[0, 1]) ** 2 + 1e-6)


def _wrapped(offsets: Matrix) -> Matrix:
    return (offsets + 0.5) % 1 - 0.5
