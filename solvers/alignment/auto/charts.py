"""Aligning two manifolds by an affine map between their Isomap coordinates (charts), fitted to the anchors alone.

Unlike transport, this is not misled when the sets differ in density or cover different regions.
"""

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import neighbour_graph
from alignlab.solvers.alignment.auto.blend import Candidate
from alignlab.solvers.alignment.auto.coarse_transport import Landmarks
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.maps import NeighbourMap

_NEIGHBOURS, _LANDMARKS = (6, 12), 150
# A chart has enough dimensions to hold this fraction of the variance, and at most so many.
_VARIANCE, _MAX_DIMENSIONS = 0.85, 4


def chart_candidates(x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> list[Candidate]:
    """The map of least leave-one-out error; or none, if the sets have too many dimensions for these anchors."""
    # An affine map from d dimensions is determined by d + 1 anchors, and one more could agree by chance.
    most, (a, b), maps = min(_MAX_DIMENSIONS, len(anchors) - 3), anchors.T, []
    for k in _NEIGHBOURS if most > 0 else ():
        sides = (Landmarks(neighbour_graph(rows, k), rng.permutation(len(rows))[:_LANDMARKS], a[:0]) for rows in (x, y))
        x_isomap, y_isomap = both = [side.isomap for side in sides]
        needed = (np.searchsorted(each.var(axis=0).cumsum(), _VARIANCE * each.var(axis=0).sum()) + 1 for each in both)
        for dimensions in range(max(needed), most + 1):
            design, y_chart = np.column_stack([np.ones(len(x)), x_isomap[:, :dimensions]]), y_isomap[:, :dimensions]
            hat = design @ np.linalg.pinv(design[a])
            x_chart = hat @ y_chart[b]
            residuals = (x_chart[a] - y_chart[b]) / np.maximum(1 - hat[a].diagonal(), 1e-9)[:, None]
            choice = f"an affine map of {dimensions}-D Isomap charts over {k} neighbours"
            space = CommonSpace(NeighbourMap(x, x_chart), NeighbourMap(y, y_chart), choice=choice)
            left_out = cdist(y_chart[b] + residuals, y_chart, "sqeuclidean")
            maps.append((np.linalg.norm(residuals, axis=1).mean(), Candidate(space, left_out)))
    return [min(maps, key=lambda fitted: fitted[0])[1]] if maps else []
