"""Adaptive LLE: a point is reconstructed from all the other members of its cluster, so there is no k to choose.

With m clusters L is block-diagonal and has m zero eigenvalues, which makes the paper's embedding degenerate under
either interpretation of its text. `collapsed` and `nonzero` are those two; `anchored` and `linear` are this project's.
The equations are reconstructed. All take centred principal component scores (n, p), and give coordinates (n, d).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from alignlab.solvers.scenes.stages.lle import Matrix, reconstruction_cost

Members = Sequence[NDArray[np.intp]]

_RELATIVE_ZERO = 1e-9


def cluster_cost(points: Matrix) -> Matrix:
    """The block of L for one cluster."""
    rows = np.arange(len(points))
    return reconstruction_cost(points, (rows[rows != row] for row in rows))


def anchored(scores: Matrix, clusters: Members, dimensions: int, anchor: float) -> Matrix:
    """Minimise trace(Y' L Y) + anchor |Y - Z|^2, for the leading scores Z. Z places the clusters; L shrinks them."""
    embedded = scores[:, :dimensions].copy()
    for rows in clusters:
        embedded[rows] = np.linalg.solve(cluster_cost(scores[rows]) / anchor + np.eye(len(rows)), embedded[rows])
    return embedded


def collapsed(scores: Matrix, clusters: Members, dimensions: int) -> Matrix:
    """Eigenvectors 2 to d + 1. With over d clusters all have eigenvalue 0, and each cluster becomes one point.

    Any basis of that null space would do. Ours is the one along which the clusters' means spread most.
    """
    means = np.empty_like(scores)
    for rows in clusters:
        means[rows] = scores[rows].mean(axis=0)
    null = np.linalg.svd(means, full_matrices=False)[0][:, : min(dimensions, len(clusters) - 1)]
    return np.hstack([null, nonzero(scores, clusters, dimensions - null.shape[1])])


def nonzero(scores: Matrix, clusters: Members, dimensions: int) -> Matrix:
    """The eigenvectors of the d least eigenvalues above 0. Each is zero outside one cluster, and has mean 0."""
    candidates = []
    for rows in clusters:
        values, vectors = np.linalg.eigh(cluster_cost(scores[rows]))
        candidates += [(values[index], rows, vectors[:, index]) for index in range(1, len(rows))]
    embedded = np.zeros((len(scores), dimensions))
    for column, (_, rows, vector) in enumerate(sorted(candidates, key=lambda candidate: candidate[0])[:dimensions]):
        embedded[rows, column] = vector
    return embedded


def linear_axes(scores: Matrix, clusters: Members, dimensions: int) -> Matrix:
    """Orthonormal axes that span the d lowest solutions of X' L X p = lambda X' X p."""
    scatter = scores.T @ scores
    cost = sum(scores[rows].T @ cluster_cost(scores[rows]) @ scores[rows] for rows in clusters)
    # The ridge goes on both sides, so that a direction without variance gets the eigenvalue 1 and not 0.
    ridge = (_RELATIVE_ZERO * np.trace(scatter) or 1) * np.eye(len(scatter))
    return np.linalg.qr(eigh(cost + ridge, scatter + ridge)[1][:, :dimensions])[0]
