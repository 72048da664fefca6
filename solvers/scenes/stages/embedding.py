"""ALLE, LLE or PCA on a few thousand points, and a map that takes any number of new ones to the same coordinates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import number, whole
from alignlab.core.errors import unknown_name
from alignlab.core.scenes import Floats
from alignlab.solvers.scenes.stages import alle
from alignlab.solvers.scenes.stages.affinity import Clusters
from alignlab.solvers.scenes.stages.fitted import Fitted
from alignlab.solvers.scenes.stages.lbg import nearest_words
from alignlab.solvers.scenes.stages.lle import Matrix, lle, principal_axes

METHODS = ("anchored", "linear", "collapsed", "nonzero", "lle", "pca")
_MAP_RIDGE = 2e-3


class Embedding(Fitted):
    """A new point joins its nearest exemplar's cluster, and is reconstructed from the members with a fixed ridge.

    That is one affine map a cluster. `linear` and `pca` are affine already, and have one map for all points.

    Args:
        method: One of the four forms of ALLE in `alle.py`, or `lle`, or `pca`.
        anchor: For `anchored`. Large values give PCA, and small ones collapse the clusters.
        neighbours: For `lle`.
    """

    exemplars_: Floats
    slopes_: Floats
    intercepts_: Floats

    def __init__(self, method: str = "anchored", dimensions: int = 64, anchor: float = 1, neighbours: int = 12) -> None:
        if method not in METHODS:
            raise unknown_name("embedding method", str(method), METHODS)
        self.method = method
        self.dimensions = whole("dimensions", dimensions, 1, 1000)
        self.anchor = number("anchor", anchor, 1e-6, 1e6)
        self.neighbours = whole("neighbours", neighbours, 1, 1000)

    def embed(self, points: NDArray[Any], clusters: Callable[[], Clusters]) -> Matrix:
        """The coordinates of the points themselves, in at most `dimensions` columns. Only ALLE asks for clusters."""
        centred = points - points.mean(axis=0, dtype=np.float64)
        scores = centred @ principal_axes(centred)
        if self.method == "pca":
            return scores[:, : self.dimensions]
        if self.method == "lle":
            return lle(scores, self.dimensions, self.neighbours)
        members = clusters().members()
        match self.method:
            case "anchored":
                return alle.anchored(scores, members, self.dimensions, self.anchor)
            case "collapsed":
                return alle.collapsed(scores, members, self.dimensions)
            case "nonzero":
                return alle.nonzero(scores, members, self.dimensions)
        return scores @ alle.linear_axes(scores, members, self.dimensions)

    def fit(self, points: Floats, clusters: Clusters) -> "Embedding":
        embedded = self.embed(points, lambda: clusters)
        if self.method in ("linear", "pca"):
            self.exemplars_, maps = points[:1], [_affine_map(points, embedded, ridge=1e-10)]
        else:
            self.exemplars_ = points[clusters.exemplars]
            maps = [_affine_map(points[rows], embedded[rows], _MAP_RIDGE) for rows in clusters.members()]
        self.slopes_, self.intercepts_ = (np.array(part, np.float32) for part in zip(*maps, strict=True))
        return self

    def transform(self, points: Floats) -> Floats:
        labels = nearest_words(points, self.exemplars_)
        order = labels.argsort()
        ordered, mapped = points[order], np.empty((len(points), self.slopes_.shape[2]), np.float32)
        start = 0
        for slope, end in zip(self.slopes_, np.bincount(labels).cumsum().tolist(), strict=False):
            if end > start:
                np.dot(ordered[start:end], slope, out=mapped[start:end])
            start = end
        embedded = self.intercepts_[labels]
        embedded[order] += mapped
        return embedded


def _affine_map(points: Floats, embedded: Matrix, ridge: float) -> tuple[Matrix, Matrix]:
    """Ridge regression about the means, with the ridge as a fraction of the points' scatter."""
    mean = points.mean(axis=0, dtype=np.float64)
    left, singular_values, right = np.linalg.svd(points - mean, full_matrices=False)
    shrunk = singular_values / (singular_values**2 + ridge * np.sum(singular_values**2) + 1e-9)
    slope = (right.T * shrunk) @ (left.T @ (embedded - embedded.mean(axis=0)))
    return slope, embedded.mean(axis=0) - mean @ slope
