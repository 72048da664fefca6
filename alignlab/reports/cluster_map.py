"""A 2-D map of clustered samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

from alignlab.reports.page import Scatter, Section

_MOST_POINTS = 1200
_LEAST_OF_A_CLUSTER = 5
_MOST_NUMBERED = 60
# The share of the variance that two principal components must hold to be the map.
_FLAT_ENOUGH = 0.85
_FEWEST_FOR_TSNE = 30
# Matplotlib's tab20, which the other charts use: ten strong colours, then their ten pale ones.
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f", "#bcbd22", "#17becf"),
    *("#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#c7c7c7", "#dbdb8d", "#9edae5"),
)


def cluster_colour(cluster: int) -> str:
    return _COLOURS[cluster % len(_COLOURS)]


def map_section(embedding: NDArray[Any], labels: NDArray[Any], confidence: NDArray[Any]) -> Section:
    shown = _drawn(labels)
    points, how = _flattened(embedding[shown])
    spans = np.ptp(points, axis=0)
    points = 0.5 + (points - points.min(axis=0) - spans / 2) / np.where(spans > 0, spans, 1)
    opacities = 0.3 + 0.7 * confidence[shown].clip(0, 1)
    dots = list(zip(*points.T, map(cluster_colour, labels[shown]), opacities, strict=True))
    numbers = []
    for cluster in np.argsort(-np.bincount(labels), kind="stable")[: min(_MOST_NUMBERED, len(np.unique(labels)))]:
        own = points[labels[shown] == cluster]
        # On a member, since a curved or divided cluster may have none at its centre.
        numbers.append((*own[np.linalg.norm(own - np.median(own, axis=0), axis=1).argmin()], str(cluster)))
    part = f"{len(shown):,} of the samples" if len(shown) < len(labels) else "The samples"
    return Section("Map", f"{part}, {how}. Paler points have a lower confidence.", scatter=Scatter(dots, numbers))


def _drawn(labels: NDArray[Any]) -> NDArray[np.intp]:
    """A random draw, with a few of even the smallest cluster."""
    order = np.random.default_rng(0).permutation(len(labels))
    few = [order[labels[order] == cluster][:_LEAST_OF_A_CLUSTER] for cluster in range(labels.max() + 1)]
    return np.random.default_rng(0).permutation(np.union1d(order[:_MOST_POINTS], np.concatenate(few)))


def _flattened(rows: NDArray[Any]) -> tuple[NDArray[Any], str]:
    if rows.shape[1] == 1 or len(rows) < 3 or not np.ptp(rows, axis=0).any():
        return np.c_[rows[:, 0], np.random.default_rng(0).random(len(rows))], "along one axis, and spread at random"
    if rows.shape[1] == 2:
        return rows, "by their two columns"
    pca = PCA(2, random_state=0).fit(rows)
    share = pca.explained_variance_ratio_.sum()
    if share > _FLAT_ENOUGH or len(rows) < _FEWEST_FOR_TSNE:
        return pca.transform(rows), f"on two principal components, which hold {share:.0%} of the variance"
    from sklearn.manifold import TSNE

    # The default rate is never under 50, which throws a few dozen points far apart.
    rate = min(50, len(rows) / 12)
    tsne = TSNE(perplexity=min(30, len(rows) / 5), learning_rate=rate, max_iter=400, angle=0.8, random_state=0)
    return tsne.fit_transform(rows), "laid out by t-SNE: near points are alike, but long distances mean little"
