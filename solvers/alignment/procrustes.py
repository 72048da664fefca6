"""Orthogonal Procrustes analysis of the two sets' principal components."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.common.canonical import principal_map
from alignlab.solvers.alignment.common.maps import Chain, procrustes_maps


class Procrustes(Aligner):
    """The similarity transform that best lays the anchors of Y on those of X.

        min |U_anchors - s V_anchors Q|^2   over a scale s and an orthogonal Q, with both centred on their anchors

    U and V are the sets' principal components. `align` takes X (m, p), Y (n, q) and two or more anchors (l, 2), and
    returns an `Alignment` with at most min(`components`, l - 1) coordinates.
    """

    fewest_anchors = 2

    def __init__(self, components: int = 30) -> None:
        self.components = whole("components", components)

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        map_x, map_y = principal_map(x, self.components), principal_map(y, self.components)
        fixed, moving = procrustes_maps(map_x(x[anchors[:, 0]]), map_y(y[anchors[:, 1]]))
        return CommonSpace(Chain(map_x, fixed), Chain(map_y, moving))
