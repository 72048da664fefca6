"""Manifold alignment by Procrustes analysis (Wang and Mahadevan 2008)."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.eigenmaps import EigenmapAligner
from alignlab.solvers.alignment.maps import NeighbourMap


class Pama(EigenmapAligner):
    """Embeds each set alone, then shifts, turns and scales Y's anchors onto X's."""

    fewest_anchors = 2

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        a, b = anchors.T
        fixed, moving = self.eigenmap(self.weights(x)), self.eigenmap(self.weights(y))
        fixed, moving = fixed - fixed[a].mean(axis=0), moving - moving[b].mean(axis=0)
        left, sizes, right = np.linalg.svd(moving[b].T @ fixed[a], full_matrices=False)
        # l anchors fix l - 1 directions at most, and the turn of the others would be arbitrary.
        kept = sizes > 1e-9 * sizes[0]
        scale = sizes.sum() / (moving[b] ** 2).sum()
        return CommonSpace(NeighbourMap(x, fixed @ right[kept].T), NeighbourMap(y, scale * moving @ left[:, kept]))
