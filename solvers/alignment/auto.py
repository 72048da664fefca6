"""Alignment without settings; see docs/alignment.md."""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.solvers.alignment.base import FEWEST_SAMPLES, Aligner, CommonSpace
from alignlab.solvers.alignment.charts import align_charts
from alignlab.solvers.alignment.curve_views import as_curves
from alignlab.solvers.alignment.curves import align_curves
from alignlab.solvers.alignment.shapes import align_shapes


class AutoAligner(Aligner):
    """Matches curves by their order, and other shapes by transport, unless the anchors show a simpler map.

    Args:
        fitted_samples: A larger set is fitted on this many, drawn at random, and the rest are placed as new samples.
    """

    most_samples = 2_000_000

    def __init__(self, fitted_samples: int = 1500) -> None:
        self.fitted_samples = max(FEWEST_SAMPLES, whole("fitted_samples", fitted_samples))

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        if max(len(x), len(y)) > self.fitted_samples:
            # Anchors need not be spread like the samples, so they may not crowd those out.
            anchors = rng.permutation(anchors)[: self.fitted_samples // 5]
            (x, a), (y, b) = self._thinned(x, anchors[:, 0], rng), self._thinned(y, anchors[:, 1], rng)
            anchors = np.column_stack([a, b])
        curves = as_curves(x, y, rng)
        if curves and (by_order := align_curves(x, y, curves, anchors, rng)):
            return by_order
        transported, matches = align_shapes(x, y, anchors, rng)
        return align_charts(x, y, anchors, matches) or transported

    def _thinned(self, rows: Matrix, anchors: Rows, rng: np.random.Generator) -> tuple[Matrix, Rows]:
        """The rows to fit, and where the anchors are among them."""
        priority = rng.random(len(rows))
        priority[anchors] = -1
        kept = np.sort(np.argsort(priority)[: self.fitted_samples])
        return rows[kept], np.searchsorted(kept, anchors)
