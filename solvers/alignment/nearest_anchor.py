"""The simplest use of anchors, which any other method should beat."""

from dataclasses import dataclass

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.base import Aligner, CommonSpace


class NearestAnchor(Aligner):
    """Each x is matched to the partner of the anchor nearest to it, so there are only as many matches as anchors.

    `align` takes X (m, p), Y (n, q) and one or more anchors (l, 2), and returns an `Alignment` in Y's own coordinates.
    Its confidence is one minus the distance to the nearest anchor over that to the second.
    """

    fewest_anchors = 1

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        lookup = _Lookup(x[anchors[:, 0]], y[anchors[:, 1]])
        return CommonSpace(lookup.partners, np.asarray, lookup.confidence)


@dataclass(frozen=True, eq=False)
class _Lookup:
    x_anchors: Matrix
    y_anchors: Matrix

    def partners(self, rows: Matrix) -> Matrix:
        return self.y_anchors[nearest_neighbours(self.x_anchors, 1, rows)[1][:, 0]]

    def confidence(self, rows: Matrix) -> Matrix:
        distances = nearest_neighbours(self.x_anchors, 2, rows)[0] + 1e-300
        return 1 - distances[:, :1] / distances[:, -1:]
