"""Clustering a large set: a random sample of it, the landmarks, is clustered, and the rest join those clusters."""

from collections.abc import Callable

import numpy as np

from alignlab.core.graphs import component_labels
from alignlab.solvers.clustering.auto.model import VOTERS, Answer, Placed
from alignlab.solvers.clustering.auto.representations import Rows
from alignlab.solvers.clustering.common.affinity import Array, Labels

# An overlooked group is cut off in the graph of so many neighbours, and has at least so many members.
_GROUP_NEIGHBOURS, _MIN_GROUP_SIZE = 10, 20


def from_landmarks(
    cluster: Callable[[Labels], Answer], samples: Rows, order: Labels, sample_weights: Array, count: int
) -> tuple[Answer, Labels, Placed]:
    """The landmarks' answer, their rows, and all samples placed. `cluster` takes the numbers of some samples.

    Small groups that the draw overlooked become landmarks too, if the clusters are then better separated.
    """
    chances = sample_weights[order] / sample_weights.sum()
    landmarks = np.random.default_rng(0).choice(order, count, replace=False, p=chances)
    placed = (answer := cluster(landmarks)).model.place(samples)
    if len(overlooked := _overlooked(placed, landmarks)):
        more = np.append(landmarks, overlooked)
        # A clump of outliers must not take a cluster at the cost of joining two real ones.
        if (second := cluster(more)).separation > answer.separation:
            return second, more, second.model.place(samples)
    return answer, landmarks, placed


def _overlooked(placed: Placed, landmarks: Labels) -> Labels:
    """Members of groups that stand apart from all else, and have too few landmarks to win their own votes."""
    searched = np.setdiff1d(np.argsort(-placed.isolation)[: len(landmarks) // 4], landmarks)
    group_of = component_labels(placed.coordinates[np.append(searched, landmarks)], _GROUP_NEIGHBOURS)
    sizes = np.bincount(group_of)
    drawn = np.bincount(group_of[len(searched) :], minlength=len(sizes))
    return searched[((sizes >= _MIN_GROUP_SIZE) & (drawn < VOTERS))[group_of[: len(searched)]]]
