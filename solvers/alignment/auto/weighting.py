"""Putting each set's values in terms in which its distances mean something."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from itertools import product

import numpy as np
from scipy.sparse.linalg import svds

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.columns import column_spreads
from alignlab.core.term_weights import WIDE_COLUMNS, TermWeights, is_mostly_zeros
from alignlab.solvers.alignment.auto.coarse_transport import coarse_fits
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.common.maps import Chain, LinearMap, unit_rows

Map = Callable[[Matrix], Matrix]

_TOPICS = 50
# Pictures on a blank ground have fewer zeros than this.
_MIN_ZEROS = 0.85


def topics(rows: Matrix) -> Map | None:
    """For words by document or genes by cell: latent semantic analysis of the weighted terms, compared by angle."""
    if not is_mostly_zeros(rows, _MIN_ZEROS):
        return None
    # The rows have been scaled, so the smallest value stands for a count of one.
    terms = TermWeights.fit(rows, unit=np.abs(rows[rows != 0]).min())
    axes = svds((weighted := terms(rows)), min(_TOPICS, min(rows.shape) - 1), tol=1e-3, rng=0)[2].T
    return Chain(terms, LinearMap(axes), partial(np.add, -weighted.mean(axis=0) @ axes), unit_rows)


def common_units(x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator, settings: Settings) -> tuple[Map, ...]:
    """A scaling of each set, which is `np.asarray` unless standardised columns make the sets clearly more alike."""
    options: list[list[Map]] = [[np.asarray, *[standardised(rows)] * _has_gap(rows)] for rows in (x, y)]
    plain, *others = product(*options)

    def loss(scalings: tuple[Map, ...]) -> float:
        # The same landmarks and starts for each.
        return coarse_fits(scalings[0](x), scalings[1](y), anchors, deepcopy(rng), settings)[0].loss

    least, best = min(((loss(each), each) for each in others), key=lambda tried: tried[0], default=(np.inf, plain))
    return best if least < settings.alike_loss and least < 0.8 * loss(plain) else plain


def standardised(rows: Matrix) -> Map:
    spreads = column_spreads(rows)
    return partial(np.multiply, 1 / np.where(spreads > 1e-12, spreads, 1))


def has_dominant_column(rows: Matrix) -> bool:
    variances = rows.var(axis=0)
    return bool(np.count_nonzero(variances) > 1 and variances.max() > 0.7 * variances.sum())


def _has_gap(rows: Matrix) -> bool:
    """Whether a fifth of the columns lie below a gap in the spreads. Those of one kind of value fall off gradually."""
    spreads = np.sort(column_spreads(rows)) if rows.shape[1] <= WIDE_COLUMNS else np.empty(0)
    ordered = spreads[spreads > 1e-12]
    gaps = np.flatnonzero(ordered[1:] > 5 * ordered[:-1])
    return bool(len(gaps) and gaps[-1] + 1 >= len(ordered) / 5)
