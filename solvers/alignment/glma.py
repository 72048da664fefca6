"""Manifold alignment via global and local structures (Xu and Wang): a reconstruction.

The paper's equations were not available. That a local dissimilarity of two curves and their gradients corrects PGGMA's
distance across the sets is the paper's; the curves, the rules and their weights are ours.
"""

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix
from alignlab.core.errors import unknown_name
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.pggma import Pggma

# From the distances across, the local dissimilarities and the mean geodesic of X.
_RULES = {
    "bounded": lambda across, local, _: across * (1 + 0.25 * local / local.max()),
    "additive": lambda across, local, size: across + 0.1 * size * local / local.mean(),
    "product": lambda across, local, _: across * local / local.mean(),
    "exp": lambda across, local, _: across * (1 - np.exp(-local / local.mean())),
}


class Glma(Pggma):
    """PGGMA in which samples with unlike neighbourhoods lie further apart.

    Args:
        rule: How the dissimilarity changes the distance: bounded, additive, product or exp.
        phi: The weight of the gradients.
        shuffled: A control, which gives each sample of X another's dissimilarities.
    """

    def __init__(
        self,
        neighbours: int = 10,
        dimensions: int = 10,
        rule: str = "bounded",
        phi: float = 1.0,
        shuffled: bool = False,
    ) -> None:
        super().__init__(neighbours, dimensions)
        if rule not in _RULES:
            raise unknown_name("rule", str(rule), _RULES)
        self.rule = rule
        self.phi = phi
        self.shuffled = shuffled

    def corrected(self, across: Matrix, x: Matrix, y: Matrix, within_x: Matrix, rng: np.random.Generator) -> Matrix:
        local = local_dissimilarity(x, y, min(self.neighbours, len(x) - 1, len(y) - 1), self.phi)
        if not local.any():
            return across
        return _RULES[self.rule](across, rng.permutation(local) if self.shuffled else local, within_x.mean())


def local_dissimilarity(x: Matrix, y: Matrix, k: int, phi: float) -> Matrix:
    """|c_i - c_j| + phi |c_i' - c_j'|, where a curve c holds the distances to the k nearest, over the largest."""
    distances = (nearest_neighbours(rows, k)[0] + 1e-12 for rows in (x, y))
    x_curves, y_curves = (curves / curves[:, -1:] for curves in distances)
    return cdist(x_curves, y_curves) + phi * cdist(np.diff(x_curves), np.diff(y_curves))
