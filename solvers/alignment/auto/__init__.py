"""Alignment with nothing to set. Curves are matched by their order, and other shapes by optimal transport.

    detect_curves.py      test whether both sets lie along curves, by short tours through them (tours.py)
    match_curves.py       if so, interpolate between the anchors along the tours, and stop
    coarse_transport.py   otherwise search graphs and starting points for the best transport between landmarks
    fine_transport.py     refine it on all samples, and correct it towards the anchors
    charts.py             replace it by an affine map between Isomap charts, if that predicts the anchors better

`settings.py` has the constants.
"""

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.checks import whole
from alignlab.solvers.alignment.auto.charts import align_charts
from alignlab.solvers.alignment.auto.coarse_transport import coarse_fits
from alignlab.solvers.alignment.auto.detect_curves import detect_curves
from alignlab.solvers.alignment.auto.fine_transport import refine_transport
from alignlab.solvers.alignment.auto.match_curves import match_curves
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.base import MIN_SAMPLES, Aligner, CommonSpace


class AutoAligner(Aligner):
    """Matches curves by their order, and other shapes by transport, unless the anchors support an affine map.

    Curves minimise the energy in `tours.py`, and other shapes the fused Gromov-Wasserstein loss (Vayer et al. 2019) on
    geodesics; the procedure around them is this project's own. `align` takes X (m, p), Y (n, q) and any number of
    anchors (l, 2), and returns an `Alignment` whose `choice` names the route taken. Its `confidence` estimates the
    chance that the true partner is among the tenth of Y nearest to the match.

    Args:
        fitted_samples: A larger set is fitted on this many, drawn at random, and the rest are placed as new samples.
    """

    most_samples = 2_000_000

    def __init__(self, fitted_samples: int = 1500) -> None:
        self.fitted_samples = max(MIN_SAMPLES, whole("fitted_samples", fitted_samples))

    def solve(self, x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        if max(len(x), len(y)) > self.fitted_samples:
            x, y, anchors = _subsample(x, y, anchors, self.fitted_samples, rng)
        curves = detect_curves(x, y, rng)
        if curves and (by_order := match_curves(x, y, curves, anchors, rng)):
            return by_order
        fits = coarse_fits(x, y, anchors, rng)
        by_transport, transport_matches = refine_transport(x, y, anchors, fits)
        return align_charts(x, y, anchors, transport_matches) or by_transport


def _subsample(x: Matrix, y: Matrix, anchors: Rows, size: int, rng: np.random.Generator) -> tuple[Matrix, Matrix, Rows]:
    """At most `size` random rows of each set, which include some of the anchors; and those anchors, renumbered."""
    anchors = rng.permutation(anchors)[: size // SETTINGS.samples_per_anchor]

    def draw(rows: Matrix, required: Rows) -> tuple[Matrix, Rows]:
        priority = rng.random(len(rows))
        priority[required] = -1
        kept = np.sort(np.argsort(priority)[:size])
        return rows[kept], np.searchsorted(kept, required)

    (x, x_anchors), (y, y_anchors) = draw(x, anchors[:, 0]), draw(y, anchors[:, 1])
    return x, y, np.column_stack([x_anchors, y_anchors])
