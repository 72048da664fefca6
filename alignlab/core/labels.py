"""Comparing clusters with classes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment


def matched_classes(truth: ArrayLike, labels: ArrayLike) -> dict[Any, Any]:
    """Each cluster's class under the one-to-one matching that most samples agree with. Spare clusters have none."""
    classes, class_of = np.unique(truth, return_inverse=True)
    clusters, cluster_of = np.unique(labels, return_inverse=True)
    counts = np.zeros((len(clusters), len(classes)), dtype=np.intp)
    np.add.at(counts, (cluster_of, class_of), 1)
    rows, columns = linear_sum_assignment(counts, maximize=True)
    return dict(zip(clusters[rows].tolist(), classes[columns].tolist(), strict=True))


def matched_accuracy(truth: ArrayLike, labels: ArrayLike) -> float:
    """The fraction of samples whose cluster is matched to their class."""
    matching = matched_classes(truth, labels)
    pairs = zip(np.asarray(labels).tolist(), np.asarray(truth).tolist(), strict=True)
    return float(np.mean([label in matching and matching[label] == answer for label, answer in pairs]))


def contingency(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    """How many samples have each pair of labels, which are numbered from 0."""
    shape = first.max() + 1, second.max() + 1
    return np.bincount(first * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


def adjusted_rand(first: NDArray[np.intp], second: NDArray[np.intp]) -> float:
    """As scikit-learn's `adjusted_rand_score`, whose checks take far longer than the work, for labels from 0."""
    table = contingency(first, second)
    both, in_first, in_second = (np.sum(n * (n - 1.0)) for n in (table, table.sum(axis=1), table.sum(axis=0)))
    expected = in_first * in_second / (len(first) * (len(first) - 1))
    most = (in_first + in_second) / 2
    return float((both - expected) / (most - expected)) if most > expected else 1.0


def agreement(truth: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """Accuracy under the best matching, and the `partition_scores`."""
    return {"accuracy": matched_accuracy(truth, labels), **partition_scores(truth, labels)}


def partition_scores(truth: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """Normalised mutual information and the adjusted Rand index, which need no table of all classes by all."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    return {"nmi": normalized_mutual_info_score(truth, labels), "ari": adjusted_rand_score(truth, labels)}
