"""Aligning two manifolds by an affine map between their Isomap coordinates (charts), fitted to the anchors alone.

Unlike transport, this is not misled when the sets differ in density or cover different regions.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix, Rows
from alignlab.solvers.alignment.auto.blend import Candidate
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.couplings import classical_mds, unit_geodesics
from alignlab.solvers.alignment.common.maps import NeighbourMap


def chart_candidates(x: Matrix, y: Matrix, anchors: Rows) -> list[Candidate]:
    """The map of least leave-one-out error; or none, if the sets have too many dimensions for these anchors."""
    maps = sorted(_affine_maps(x, y, anchors), key=lambda fitted: fitted[0])
    return [candidate for _, candidate in maps[:1]]


def _affine_maps(x: Matrix, y: Matrix, anchors: Rows) -> Iterator[tuple[float, Candidate]]:
    # An affine map from d dimensions is determined by d + 1 anchors.
    max_dimensions = min(SETTINGS.max_chart_dimensions, len(anchors) - 1 - SETTINGS.spare_anchors)
    a, b = anchors.T
    for k in SETTINGS.chart_neighbours if max_dimensions > 0 else ():
        x_isomap = classical_mds(unit_geodesics(x, k, scaled=False))
        if _dimensions_needed(x_isomap) > SETTINGS.max_chart_dimensions:
            return
        y_isomap = classical_mds(unit_geodesics(y, k, scaled=False))
        for dimensions in range(max(_dimensions_needed(x_isomap), _dimensions_needed(y_isomap)), max_dimensions + 1):
            design, y_chart = np.column_stack([np.ones(len(x)), x_isomap[:, :dimensions]]), y_isomap[:, :dimensions]
            hat = design @ np.linalg.pinv(design[a])
            x_chart = hat @ y_chart[b]
            residuals = (x_chart[a] - y_chart[b]) / np.maximum(1 - hat[a].diagonal(), 1e-9)[:, None]
            choice = f"an affine map of {dimensions}-D Isomap charts over {k} neighbours"
            space = CommonSpace(NeighbourMap(x, x_chart), NeighbourMap(y, y_chart), choice=choice)
            left_out = cdist(y_chart[b] + residuals, y_chart, "sqeuclidean")
            yield float(np.linalg.norm(residuals, axis=1).mean()), Candidate(space, left_out)


def _dimensions_needed(coordinates: Matrix) -> int:
    variances = coordinates.var(axis=0)
    return int(np.searchsorted(variances.cumsum(), SETTINGS.chart_variance * variances.sum())) + 1
