"""A vote among several clusterings of the same samples."""

from collections.abc import Sequence

import numpy as np

from alignlab.core.labels import adjusted_rand, contingency
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, modularity, unless_emptied

_VOTING_ROUNDS = 3


def consensus(members: Sequence[Labels], graph: Affinity) -> Labels:
    """Starts from the member that agrees best with the others, among those with the most clusters.

    Modularity has a say, since sparse graphs agree on splitting off a few rows where a larger split is due.
    """

    def merit(one: Labels) -> tuple[int, float]:
        return len(np.unique(one)), modularity(graph, one) * sum(adjusted_rand(one, other) for other in members)

    central = max(members, key=merit)
    labels = np.unique(central, return_inverse=True)[1]
    for _ in range(_VOTING_ROUNDS):
        labels = unless_emptied(_votes(members, labels).argmax(axis=1), labels)
    return labels


def support(members: Sequence[Labels], labels: Labels) -> Array:
    """For each sample, the share of the members' votes that goes to its label."""
    return _votes(members, labels)[np.arange(len(labels)), labels]


def _votes(members: Sequence[Labels], labels: Labels) -> Array:
    """Shape (n, clusters). A member votes for the labels of the samples that it puts with this one, in proportion."""
    votes = np.zeros((len(labels), labels.max() + 1), dtype=np.float32)
    for member in members:
        table = contingency(member, labels).astype(np.float32)
        votes += (table / table.sum(axis=1, keepdims=True).clip(1))[member]
    return votes / len(members)
