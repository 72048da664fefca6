"""Aligning two sheets by an affine map between their unrolled (Isomap) coordinates, fitted to the anchors alone.

Unlike transport, this is not misled when the sets differ in density or cover different parts.
"""

import numpy as np
from scipy.special import ndtr

from alignlab.core.alignment import NEAR_SHARE, Matrix, Rows
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.couplings import coordinates_of, unit_geodesics
from alignlab.solvers.alignment.maps import NeighbourMap

_NEIGHBOURS = (6, 12)
_MOST_DIMENSIONS = 4
# A chart must hold this share of the variance of the coordinates.
_COMPLETE = 0.85
# The best of several charts is partly lucky, so its error must be under this share of transport's.
_MARGIN = 0.7


def align_charts(x: Matrix, y: Matrix, anchors: Rows, transported: Rows) -> CommonSpace | None:
    """None unless the map predicts each anchor from the others clearly better than the `transported` matches do."""
    a, b = anchors.T
    best, least = None, _MARGIN
    for k in _NEIGHBOURS if len(anchors) > 3 else ():
        x_coordinates, y_coordinates = (coordinates_of(unit_geodesics(rows, k, scaled=False)) for rows in (x, y))
        needed = max(_dimensions(x_coordinates), _dimensions(y_coordinates))
        # One anchor more than the map needs could agree by chance, so there are two.
        for dimensions in range(needed, min(_MOST_DIMENSIONS, len(anchors) - 3) + 1):
            terms = np.column_stack([np.ones(len(x)), x_coordinates[:, :dimensions]])
            y_chart = y_coordinates[:, :dimensions]
            rival_error = np.linalg.norm(y_chart[transported[a]] - y_chart[b], axis=1).mean()
            hat = terms @ np.linalg.pinv(terms[a])
            placed = hat @ y_chart[b]
            misses = np.linalg.norm(placed[a] - y_chart[b], axis=1) / np.maximum(1 - hat[a].diagonal(), 1e-9)
            if misses.mean() < least * rival_error:
                least = misses.mean() / rival_error
                spread = misses.mean() * np.sqrt(0.5 + (hat**2).sum(axis=1)) + 1e-12
                best = placed, y_chart, spread, f"an affine map of {dimensions}-D Isomap charts over {k} neighbours"
    if best is None:
        return None
    placed, y_chart, spread, choice = best
    distances = nearest_neighbours(y_chart, max(2, round(NEAR_SHARE * len(y))), placed)[0]
    # An x that lands outside Y is about as far from all of its nearest, and has no partner.
    confidence = 2 * ndtr((distances[:, -1] - distances[:, 0]) / spread) - 1
    return CommonSpace(NeighbourMap(x, placed), NeighbourMap(y, y_chart), NeighbourMap(x, confidence[:, None]), choice)


def _dimensions(chart: Matrix) -> int:
    variances = chart.var(axis=0)
    return int(np.searchsorted(variances.cumsum(), _COMPLETE * variances.sum())) + 1
