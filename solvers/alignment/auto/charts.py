"""Aligning two manifolds by an affine map between their Isomap coordinates (charts), fitted to the anchors alone.

Unlike transport, this is not misled when the sets differ in density or cover different regions.
"""

import numpy as np
from scipy.special import ndtr

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.base import CommonSpace, near_count
from alignlab.solvers.alignment.common.couplings import classical_mds, unit_geodesics
from alignlab.solvers.alignment.common.maps import NeighbourMap


def align_charts(x: Matrix, y: Matrix, anchors: Rows, transport_matches: Rows) -> CommonSpace | None:
    """None unless the map's leave-one-out error on the anchors is clearly below the error of transport's matches."""
    # An affine map from d dimensions is determined by d + 1 anchors.
    max_dimensions = min(SETTINGS.max_chart_dimensions, len(anchors) - 1 - SETTINGS.spare_anchors)
    if max_dimensions < 1:
        return None
    a, b = anchors.T
    best, least_ratio = None, SETTINGS.max_chart_error
    for k in SETTINGS.chart_neighbours:
        x_isomap, y_isomap = (classical_mds(unit_geodesics(rows, k, scaled=False)) for rows in (x, y))
        for dimensions in range(max(_dimensions_needed(x_isomap), _dimensions_needed(y_isomap)), max_dimensions + 1):
            design, y_chart = np.column_stack([np.ones(len(x)), x_isomap[:, :dimensions]]), y_isomap[:, :dimensions]
            transport_error = np.linalg.norm(y_chart[transport_matches[a]] - y_chart[b], axis=1).mean()
            hat = design @ np.linalg.pinv(design[a])
            x_chart = hat @ y_chart[b]
            residuals = np.linalg.norm(x_chart[a] - y_chart[b], axis=1)
            error = (residuals / np.maximum(1 - hat[a].diagonal(), 1e-9)).mean()
            if error < least_ratio * transport_error:
                least_ratio = error / transport_error
                # A prediction is less certain the further it extrapolates, which its leverage measures.
                deviations = error * np.sqrt(0.5 + (hat**2).sum(axis=1)) + 1e-12
                choice = f"an affine map of {dimensions}-D Isomap charts over {k} neighbours"
                best = x_chart, y_chart, deviations, choice
    if best is None:
        return None
    x_chart, y_chart, deviations, choice = best
    distances = nearest_neighbours(y_chart, near_count(len(y)), x_chart)[0]
    # An x that lands outside Y has no partner. It is about equally far from all its neighbours, so gets little.
    confidence = 2 * ndtr((distances[:, -1] - distances[:, 0]) / deviations) - 1
    return CommonSpace(NeighbourMap(x, x_chart), NeighbourMap(y, y_chart), NeighbourMap(x, confidence[:, None]), choice)


def _dimensions_needed(coordinates: Matrix) -> int:
    variances = coordinates.var(axis=0)
    return int(np.searchsorted(variances.cumsum(), SETTINGS.chart_variance * variances.sum())) + 1
