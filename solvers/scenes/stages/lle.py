"""Locally linear embedding (Roweis and Saul 2000), and the parts that its adaptive form shares."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from alignlab.core.neighbours import nearest_neighbours

Matrix = NDArray[np.float64]

_RIDGE = 1e-3
_RIDGE_FOR_DUPLICATES = 1e-12


def reconstruction_weights(point: Matrix, neighbours: Matrix) -> Matrix:
    """The weights, summing to 1, that best reconstruct a point (d,) from its neighbours (k, d)."""
    offsets = neighbours - point
    count, width = offsets.shape
    ridge = _RIDGE * np.vdot(offsets, offsets) + _RIDGE_FOR_DUPLICATES
    if count <= width:
        weights = np.linalg.solve(offsets @ offsets.T + ridge * np.eye(count), np.ones(count))
    else:
        # The same up to a factor, by Woodbury's identity, so that a huge cluster does not take O(k^4) in all.
        weights = 1 - offsets @ np.linalg.solve(offsets.T @ offsets + ridge * np.eye(width), offsets.sum(axis=0))
    return weights / weights.sum()


def reconstruction_cost(points: Matrix, neighbourhoods: Iterable[NDArray[Any]]) -> Matrix:
    """L = (I - W)'(I - W), so that trace(Y' L Y) is the error of reconstructing Y with the points' own weights W."""
    residual = np.zeros((len(points), len(points)))
    for row, neighbours in enumerate(neighbourhoods):
        if len(neighbours):
            residual[row, row] = 1
            residual[row, neighbours] = -reconstruction_weights(points[row], points[neighbours])
    return residual.T @ residual


def lle(points: Matrix, dimensions: int, neighbours: int) -> Matrix:
    """Eigenvectors 2 to `dimensions` + 1 of L, as columns; fewer where there are too few points."""
    if len(points) < 2:
        return np.zeros((len(points), 1))
    cost = reconstruction_cost(points, nearest_neighbours(points, neighbours)[1])
    # This raises the constant vector's eigenvalue alone, so it is skipped even where a disconnected graph repeats 0.
    cost += (np.trace(cost) + 1) / len(cost)
    return eigh(cost, subset_by_index=(0, min(dimensions, len(points) - 1) - 1), overwrite_a=True)[1]


def principal_axes(points: Matrix) -> Matrix:
    """The principal axes as columns, that of the greatest variance first."""
    return np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2].T
