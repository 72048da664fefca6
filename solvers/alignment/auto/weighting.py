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
from alignlab.solvers.alignment.common.maps import AffineMap, Chain, LinearMap, unit_rows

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
    plain, *others = product(*([np.asarray, *_standardised(rows)] for rows in (x, y)))

    def loss(scalings: tuple[Map, ...]) -> float:
        # The same landmarks and starts for each.
        found = coarse_fits(scalings[0](x), scalings[1](y), anchors, deepcopy(rng), settings)[0].loss
        return 0.8 * found if scalings is plain else found

    return min([plain, *others], key=loss) if others else plain


def _standardised(rows: Matrix) -> list[Map]:
    """Offered if one column has most of the variance, or a fifth of them lie below a gap in the spreads.

    The spreads of one kind of measurement fall off gradually.
    """
    if not 1 < rows.shape[1] <= WIDE_COLUMNS:
        return []
    spreads = column_spreads(rows)
    ordered = np.sort(spreads[spreads > 1e-12])
    gaps = np.flatnonzero(ordered[1:] > 5 * ordered[:-1])
    is_dominated = len(ordered) > 3 and ordered[-1] ** 2 > 0.7 * ordered @ ordered
    is_offered = is_dominated or (len(gaps) and gaps[-1] + 1 >= len(ordered) / 5)
    return [AffineMap(0 * spreads, np.diag(1 / np.where(spreads > 1e-12, spreads, 1)))] if is_offered else []
