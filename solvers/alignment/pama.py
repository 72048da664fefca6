"""Manifold alignment by Procrustes analysis (Wang and Mahadevan 2008)."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.eigenmaps import EigenmapAligner
from alignlab.solvers.alignment.common.maps import NeighbourMap


class Pama(EigenmapAligner):
    """Procrustes alignment (Wang and Mahadevan 2008) of the two sets' Laplacian eigenmaps, U and V.

        min |U_anchors - s V_anchors Q|^2   over a scale s and an orthogonal Q, with both centred on their anchors

    `align` takes X (m, p), Y (n, q) and two or more anchors (l, 2), and returns an `Alignment` with at most
    min(`dimensions`, l - 1) coordinates.
    """

    fewest_anchors = 2

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        a, b = anchors.T
        fixed, moving = self.eigenmap(self.weights(x)), self.eigenmap(self.weights(y))
        fixed, moving = fixed - fixed[a].mean(axis=0), moving - moving[b].mean(axis=0)
        left, singular_values, right = np.linalg.svd(moving[b].T @ fixed[a], full_matrices=False)
        # l anchors fix l - 1 directions at most, and the rotation of the others would be arbitrary.
        kept = singular_values > 1e-9 * singular_values[0]
        scale = singular_values.sum() / (moving[b] ** 2).sum()
        return CommonSpace(NeighbourMap(x, fixed @ right[kept].T), NeighbourMap(y, scale * moving @ left[:, kept]))
