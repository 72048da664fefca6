"""Manifold alignment via global and local structures (Xu and Wang): a reconstruction.

The paper's equations were not available. Its text says that PGGMA's distances across the sets are corrected by a local
dissimilarity, computed from two curves and their gradients. The curves, the rules and their weights are this project's.
"""

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix
from alignlab.core.errors import unknown_name
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.pggma import Pggma

# Each takes the distances across the sets, the local dissimilarities and X's mean geodesic. The weights 0.25 and 0.1
# were picked on the paper's COIL-20 pairs.
_RULES = {
    "bounded": lambda across, local, _: across * (1 + 0.25 * local / local.max()),
    "additive": lambda across, local, size: across + 0.1 * size * local / local.mean(),
    "product": lambda across, local, _: across * local / local.mean(),
    "exp": lambda across, local, _: across * (1 - np.exp(-local / local.mean())),
}


class Glma(Pggma):
    """PGGMA in which samples with dissimilar neighbourhoods lie further apart (Xu and Wang). A reconstruction.

    The objective, shapes and result are those of `Pggma`, with each distance C_ij across the sets changed by the
    `local_dissimilarity` L_ij. The default rule is C_ij (1 + L_ij / (4 max L)).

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
