"""The order of samples along a curve, as a short, smooth, closed tour found by simulated annealing.

A tour's energy is the sum of its steps' log lengths, plus its bends, plus the strain of its anchors against their
places in the other set's tour. The log lets an open curve close with one long jump. Bends and anchors settle what
lengths cannot: which way to go on where two stretches of the curve look alike.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from alignlab.core.alignment import Matrix, Rows

# Energies are in units of the mean difference in log distance between a sample's first and fifth neighbour.
_BEND_WEIGHT = 0.6
_STRAIN_WEIGHT = 0.375
_TEMPERATURES = np.geomspace(0.5, 0.04, 12)
# Tours that meet each other while still disordered freeze into a shared mistake.
_FIRST_JOINT_STAGE = 5
_MOVES_PER_SAMPLE = 40
# No move gains more than about this from bends and strain, so most are refused on their lengths alone.
_LARGEST_GAIN = 1.8
_NEIGHBOURS = 8
# Even anchors side by side may be a sample or two further apart in the other set.
GAP_SLACK = 0.02


class Terrain(NamedTuple):
    """A set's distances, the energy of each step, and each sample's nearest others."""

    distances: Matrix
    steps: Matrix
    nearest: Rows

    @classmethod
    def of(cls, distances: Matrix) -> "Terrain":
        nearest = np.argsort(distances - np.eye(len(distances)), axis=1)[:, 1 : _NEIGHBOURS + 1]
        # Near-duplicates would otherwise have log distances without bound.
        distances = np.hypot(distances, 0.05 * np.median(np.take_along_axis(distances, nearest[:, :2], 1)) + 1e-12)
        logs = np.log(np.take_along_axis(distances, nearest[:, :5], 1))
        return cls(distances, np.log(distances) / max(np.ptp(logs, axis=1).mean(), 1e-3), nearest.copy())


def lone_tour(terrain: Terrain, rng: np.random.Generator) -> tuple[float, Rows]:
    """The energy and the rows in order."""
    tour = rng.permutation(len(terrain.steps))
    for temperature in _TEMPERATURES:
        energy = _anneal(terrain, tour, temperature, np.empty(0, np.intp), np.empty(0), 1.0, rng)
    return energy, tour


def joint_tours(terrains: list[Terrain], anchors: Rows, rng: np.random.Generator) -> tuple[float, list[Rows]]:
    """The energy and the tours of two sets that are cooled in turn, each drawn towards the other's anchors."""
    tours = [rng.permutation(len(terrain.steps)) for terrain in terrains]
    variance = 2 * sum(1 / len(tour) for tour in tours)
    sides, energies = rng.permutation(2), np.zeros(2)
    for stage, temperature in enumerate(_TEMPERATURES):
        pairs = anchors if stage >= _FIRST_JOINT_STAGE else anchors[:0]
        for side in sides:
            places = np.argsort(tours[1 - side])[pairs[:, 1 - side]] / len(tours[1 - side])
            order = np.argsort(places)
            own, gaps = pairs[order, side], (places[order] - np.roll(places[order], 1)) % 1
            energies[side] = _anneal(terrains[side], tours[side], temperature, own, gaps, variance, rng)
    # Both energies hold the strain.
    return float(energies.sum()) - _strain(np.argsort(tours[side]), own, gaps, variance), tours


@njit(cache=True, fastmath=True)
def _bends(distances: Matrix, tour: Rows) -> float:
    """From the cosine of the angle at each sample: -1 where the tour runs straight on, 1 where it turns back."""
    total = 0.0
    for place in range(len(tour)):
        a, b, c = tour[place - 2], tour[place - 1], tour[place]
        before, after = distances[a, b], distances[b, c]
        total += max(-1.0, (before**2 + after**2 - distances[a, c] ** 2) / (2 * before * after))
    return _BEND_WEIGHT * total


@njit(cache=True, fastmath=True)
def _strain(places: Rows, anchors: Rows, gaps: Matrix, variance: float) -> float:
    """How far the shares of the tour between successive anchors are from `gaps`, in the better direction.

    A share g of n independent samples varies by g (1 - g) / n. The tails are Student's, for unlike densities.
    """
    forwards, backwards = 0.0, 0.0
    for u in range(len(anchors)):
        share = (places[anchors[u]] - places[anchors[u - 1]]) % len(places) / len(places)
        spread = variance * (gaps[u] * (1 - gaps[u]) + GAP_SLACK)
        forwards += np.log1p((share - gaps[u]) ** 2 / spread)
        backwards += np.log1p((1 - share - gaps[u]) ** 2 / spread)
    return _STRAIN_WEIGHT * min(forwards, backwards)


@njit(cache=True, fastmath=True)
def _anneal(
    terrain: Terrain,
    tour: Rows,
    temperature: float,
    anchors: Rows,
    gaps: Matrix,
    variance: float,
    rng: np.random.Generator,
) -> float:
    """Change the tour in place by Metropolis moves, and return its energy.

    A move brings a neighbour b next to a sample a: by reversing what lies between them (2-opt), or by fetching a
    stretch that starts at b (Or-opt).
    """
    distances, steps, nearest = terrain
    n = len(tour)
    places = np.argsort(tour)
    trial, trial_places = tour.copy(), places.copy()
    shape = _bends(distances, tour) + _strain(places, anchors, gaps, variance)
    for move in range(_MOVES_PER_SAMPLE * n):
        i, way = int(n * rng.random()), 1 if rng.random() < 0.5 else -1
        a, after_a = tour[i], tour[(i + way) % n]
        b = nearest[a, int(nearest.shape[1] * rng.random())]
        j = places[b]
        ahead = (j - i) * way % n
        if ahead < 2:
            continue
        reverses = move % 2 == 1
        length = 1 if reverses else 1 + int((n - ahead - 1) * rng.random() ** 3)
        end, after_end = tour[(j + way * (length - 1)) % n], tour[(j + way * length) % n]
        change = steps[a, b] - steps[a, after_a] - steps[end, after_end]
        if reverses:
            change += steps[after_a, after_end]
        else:
            before_b = tour[(j - way) % n]
            change += steps[end, after_a] + steps[before_b, after_end] - steps[before_b, b]
        allowed = temperature * rng.standard_exponential()
        if change > allowed + _LARGEST_GAIN:
            continue
        trial[:] = tour
        trial_places[:] = places
        for q in range(ahead + length - 1):
            source = ahead - q if reverses else ahead + q if q < length else q - length + 1
            sample, place = tour[(i + way * source) % n], (i + way * (q + 1)) % n
            trial[place], trial_places[sample] = sample, place
        trial_shape = _bends(distances, trial) + _strain(trial_places, anchors, gaps, variance)
        if change + trial_shape - shape < allowed:
            tour[:] = trial
            places[:] = trial_places
            shape = trial_shape
    return shape + sum([steps[tour[place - 1], tour[place]] for place in range(n)])
