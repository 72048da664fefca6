"""Ordering samples along a curve, as a short, smooth, closed travelling-salesman tour found by simulated annealing.

A tour lists the rows in order. Its energy is the sum of three terms:

    step costs        the log length of each step; the log lets an open curve close with one long jump
    bends             the cosine of the angle at each sample
    anchor residual   how far the gaps between successive anchors are from those in the other set's tour

The last two decide which way the tour continues where two stretches of the curve look alike.
"""

from typing import NamedTuple

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.jit import jit

# The unit of energy is the mean difference in log distance between a sample's first and fifth neighbours.
_TEMPERATURES = np.geomspace(0.5, 0.04, 12)
# Anchors couple two tours from this stage on. Coupled earlier, both freeze into the same mistake.
_FIRST_COUPLED_STAGE = 5
# Energy per unit cosine of the angle at a sample, and per unit log of an anchor's residual.
_BEND_WEIGHT, _ANCHOR_WEIGHT = 0.6, 0.375
# Added to the gap between two anchors, as a fraction of a tour: even adjacent ones may be a sample or two apart.
GAP_SLACK = 0.02
_MOVES_PER_SAMPLE, _MOVE_NEIGHBOURS = 40, 8
# No move gains much more energy from bends and anchors, so most are rejected on their step costs alone.
_MAX_MOVE_GAIN = 1.8


class TourCosts(NamedTuple):
    """A set's `distances` (n, n), the energy of the step between each two samples, and each one's nearest others."""

    distances: Matrix
    steps: Matrix
    neighbours: Rows

    @classmethod
    def of(cls, distances: Matrix) -> "TourCosts":
        neighbours = np.argsort(distances - np.eye(len(distances)), axis=1)[:, 1 : _MOVE_NEIGHBOURS + 1]
        spacing = np.median(np.take_along_axis(distances, neighbours[:, :2], 1))
        # The floor gives near-duplicates a finite logarithm.
        distances = np.hypot(distances, 0.05 * spacing + 1e-12)
        energy_unit = np.ptp(np.log(np.take_along_axis(distances, neighbours[:, :5], 1)), axis=1).mean()
        return cls(distances, np.log(distances) / max(energy_unit, 1e-3), neighbours.copy())


class _Gaps(NamedTuple):
    """One set's anchors in the order of the other set's tour, and the fraction of that tour since the previous one.

    A gap g has the variance `variance` (g (1 - g) + `GAP_SLACK`), as a binomial proportion would.
    """

    rows: Rows
    gaps: Matrix
    variance: float


def anneal_tour(costs: TourCosts, rng: np.random.Generator) -> tuple[float, Rows]:
    """The energy and the tour of one set, without anchors."""
    tour, no_anchors = rng.permutation(len(costs.steps)), _Gaps(np.empty(0, np.intp), np.empty(0), 1.0)
    for temperature in _TEMPERATURES:
        energy = _metropolis(costs, tour, temperature, no_anchors, rng)
    return energy, tour


def anneal_tour_pair(costs: list[TourCosts], anchors: Rows, rng: np.random.Generator) -> tuple[float, list[Rows]]:
    """The total energy and the tours of X and Y, annealed alternately, each against the other's anchor positions."""
    tours = [rng.permutation(len(side.steps)) for side in costs]
    variance = 2 * sum(1 / len(tour) for tour in tours)
    sides, energies = rng.permutation(2), np.zeros(2)
    for stage, temperature in enumerate(_TEMPERATURES):
        pairs = anchors if stage >= _FIRST_COUPLED_STAGE else anchors[:0]
        for side in sides:
            positions = np.argsort(tours[1 - side])[pairs[:, 1 - side]] / len(tours[1 - side])
            order = np.argsort(positions)
            gaps = _Gaps(pairs[order, side], (positions[order] - np.roll(positions[order], 1)) % 1, variance)
            energies[side] = _metropolis(costs[side], tours[side], temperature, gaps, rng)
    # Each of the two energies includes the anchor residual, which should count once.
    return float(energies.sum()) - _anchor_residual(np.argsort(tours[side]), gaps), tours


@jit(fastmath=True)
def _bends(distances: Matrix, tour: Rows) -> float:
    """The weighted sum of the cosines at the samples: -1 where the tour runs straight on, 1 where it doubles back."""
    total = 0.0
    for position in range(len(tour)):
        a, b, c = tour[position - 2], tour[position - 1], tour[position]
        before, after = distances[a, b], distances[b, c]
        total += max(-1.0, (before**2 + after**2 - distances[a, c] ** 2) / (2 * before * after))
    return _BEND_WEIGHT * total


@jit(fastmath=True)
def _anchor_residual(positions: Rows, anchors: _Gaps) -> float:
    """How far the gaps between successive anchors are from the expected ones, in the direction that fits better.

    The loss is Cauchy's and not the square, since the two sets may be sampled at different densities.
    """
    rows, expected, variance = anchors
    forwards, backwards = 0.0, 0.0
    for u in range(len(rows)):
        gap = (positions[rows[u]] - positions[rows[u - 1]]) % len(positions) / len(positions)
        gap_variance = variance * (expected[u] * (1 - expected[u]) + GAP_SLACK)
        forwards += np.log1p((gap - expected[u]) ** 2 / gap_variance)
        backwards += np.log1p((1 - gap - expected[u]) ** 2 / gap_variance)
    return _ANCHOR_WEIGHT * min(forwards, backwards)


@jit(allocates=True, fastmath=True)
def _metropolis(costs: TourCosts, tour: Rows, temperature: float, anchors: _Gaps, rng: np.random.Generator) -> float:
    """Change the tour in place by Metropolis moves at one temperature, and return its energy.

    A move brings a neighbour b next to a sample a: by reversing what lies between them (2-opt), or by moving a
    segment that starts at b (Or-opt).
    """
    distances, steps, neighbours = costs
    n = len(tour)
    positions = np.argsort(tour)
    trial, trial_positions = tour.copy(), positions.copy()
    penalty = _bends(distances, tour) + _anchor_residual(positions, anchors)
    for move in range(_MOVES_PER_SAMPLE * n):
        i, direction = int(n * rng.random()), 1 if rng.random() < 0.5 else -1
        a, after_a = tour[i], tour[(i + direction) % n]
        b = neighbours[a, int(neighbours.shape[1] * rng.random())]
        j = positions[b]
        ahead = (j - i) * direction % n
        if ahead < 2:
            continue
        reverses = move % 2 == 1
        # The cube favours short segments.
        length = 1 if reverses else 1 + int((n - ahead - 1) * rng.random() ** 3)
        end, after_end = tour[(j + direction * (length - 1)) % n], tour[(j + direction * length) % n]
        change = steps[a, b] - steps[a, after_a] - steps[end, after_end]
        if reverses:
            change += steps[after_a, after_end]
        else:
            before_b = tour[(j - direction) % n]
            change += steps[end, after_a] + steps[before_b, after_end] - steps[before_b, b]
        # Drawing the acceptance threshold first lets most moves be rejected before the O(n) terms are computed.
        threshold = temperature * rng.standard_exponential()
        if change > threshold + _MAX_MOVE_GAIN:
            continue
        trial[:] = tour
        trial_positions[:] = positions
        for q in range(ahead + length - 1):
            source = ahead - q if reverses else ahead + q if q < length else q - length + 1
            sample, position = tour[(i + direction * source) % n], (i + direction * (q + 1)) % n
            trial[position], trial_positions[sample] = sample, position
        trial_penalty = _bends(distances, trial) + _anchor_residual(trial_positions, anchors)
        if change + trial_penalty - penalty < threshold:
            tour[:] = trial
            positions[:] = trial_positions
            penalty = trial_penalty
    return penalty + sum([steps[tour[position - 1], tour[position]] for position in range(n)])
