"""From common coordinates to matches, where each x's nearest y will not do."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.errors import InputError
from alignlab.core.jit import jit
from alignlab.core.neighbours import nearest_neighbours

# The table of all distances then takes 800 MB.
MAX_ONE_TO_ONE_PAIRS = 10**8
# Each x chooses among this many nearest y, or among fewer in sets so large that the table would pass `_MAX_CHOICES`.
_CHOICE_RANGE, _MAX_CHOICES = (8, 100), 2 * 10**7
# What a second x on one y costs, over log 2, in squared distances from a y to its nearest. Set on the two_views sets.
_COST_PER_SPACING = 0.3
_SPACING_SAMPLES = 1000
_MAX_SWEEPS = 30


def uncrowded_matches(x: Matrix, y: Matrix, crowding_cost: float, affinities: Sequence[Matrix] = ()) -> Rows:
    """A local minimum of sum |x_i - y_match(i)|^2 + c sum_j log(load_j!), where a y's load is its number of matches.

    Predictions shrink towards the middle, so a few central samples are the nearest to very many (hubness). The second
    term is a Poisson prior on the loads. It moves an x to a y that is almost as near, but not to another cluster.

    Args:
        crowding_cost: Added to c, which otherwise follows the spacing of Y.
        affinities: Further rows for X and for Y, whose inner product is taken off a pair's squared distance.
    """
    distances, choices = nearest_neighbours(y, int(np.clip(_MAX_CHOICES // len(x), *_CHOICE_RANGE)), x)
    spacing = nearest_neighbours(y, 2, y[:: -(-len(y) // _SPACING_SAMPLES)])[0][:, 1]
    costs = distances**2
    if affinities:
        costs -= np.column_stack([np.einsum("ij,ij->i", affinities[0], affinities[1][column]) for column in choices.T])
    return _best_responses(costs, choices, len(y), crowding_cost + _COST_PER_SPACING * np.median(spacing) ** 2)


@jit(allocates=True)
def _best_responses(costs: Matrix, choices: Rows, y_count: int, crowding_cost: float) -> Rows:
    """Each x in turn takes its cheapest choice, given the others'. Every move lowers the total, so this ends."""
    matches, loads = np.full(len(costs), -1), np.zeros(y_count, np.intp)
    order = np.argsort(costs[:, 0])
    for _ in range(_MAX_SWEEPS):
        moved = False
        for i in order:
            if matches[i] >= 0:
                loads[matches[i]] -= 1
            best, least = -1, np.inf
            for choice in range(costs.shape[1]):
                # Most choices cost too much even when empty.
                if costs[i, choice] >= least:
                    continue
                cost = costs[i, choice] + crowding_cost * np.log(1 + loads[choices[i, choice]])
                if cost < least:
                    best, least = choices[i, choice], cost
            moved |= best != matches[i]
            matches[i] = best
            loads[best] += 1
        if not moved:
            break
    return matches


def check_one_to_one(x_count: int, y_count: int) -> None:
    if x_count > y_count:
        raise InputError(
            f"one-to-one matching needs a sample of Y for each of X, but X has {x_count:,} and Y {y_count:,}; "
            "swap the sets"
        )
    if x_count * y_count > MAX_ONE_TO_ONE_PAIRS:
        raise InputError(
            f"one-to-one matching compares at most {MAX_ONE_TO_ONE_PAIRS:,} pairs, not {x_count:,} x {y_count:,}"
        )


def one_to_one_matches(x: Matrix, y: Matrix, anchors: Rows) -> Rows:
    """The matches of least total squared distance that keep the anchors and use no y twice."""
    free_x, free_y = (np.delete(np.arange(len(rows)), used) for rows, used in zip((x, y), anchors.T, strict=True))
    matches = np.empty(len(x), np.intp)
    matches[anchors[:, 0]] = anchors[:, 1]
    matches[free_x] = free_y[linear_sum_assignment(cdist(x[free_x], y[free_y], "sqeuclidean"))[1]]
    return matches
