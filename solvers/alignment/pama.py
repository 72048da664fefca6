"""Manifold alignment by Procrustes analysis (Wang and Mahadevan 2008)."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.eigenmaps import EigenmapAligner
from alignlab.solvers.alignment.common.maps import NeighbourMap, procrustes_maps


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
        map_fixed, map_moving = procrustes_maps(fixed[a], moving[b])
        return CommonSpace(NeighbourMap(x, map_fixed(fixed)), NeighbourMap(y, map_moving(moving)))
