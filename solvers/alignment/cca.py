"""Canonical correlation analysis of the anchors (Hotelling 1936), with a ridge."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import number, whole
from alignlab.solvers.alignment.base import Aligner, CommonSpace
from alignlab.solvers.alignment.common.canonical import canonical_directions, principal_map
from alignlab.solvers.alignment.common.maps import Chain, LinearMap


class Cca(Aligner):
    """Linear maps under which the anchors' two sides correlate most.

        max u' A'B v   given u' (A'A + ridge I) u = v' (B'B + ridge I) v = 1

    A and B are the anchors' principal components, each set's at a mean squared length of 1. `align` takes X (m, p),
    Y (n, q) and two or more anchors (l, 2), and returns an `Alignment` with at most min(`dimensions`, l) coordinates,
    each weighted by its squared correlation.

    Args:
        components: Principal components kept of each set.
    """

    fewest_anchors = 2

    def __init__(self, components: int = 50, dimensions: int = 20, ridge: float = 0.3) -> None:
        self.components = whole("components", components)
        self.dimensions = whole("dimensions", dimensions)
        self.ridge = number("ridge", ridge, 1e-9, 1e9)

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        map_x, map_y = principal_map(x, self.components), principal_map(y, self.components)
        a, b = map_x(x[anchors[:, 0]]), map_y(y[anchors[:, 1]])
        u, v = canonical_directions(a, b, self.ridge, self.dimensions, power=2)
        return CommonSpace(Chain(map_x, LinearMap(u)), Chain(map_y, LinearMap(v)))
