"""How rows are compared. What kind of data they are decides it; where the kind is in doubt, two ways are offered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from alignlab.core.columns import column_spreads, fences
from alignlab.core.samples import dense
from alignlab.core.term_weights import WIDE_COLUMNS, TermWeights, is_mostly_zeros
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.common.affinity import Array

# An array, or a sparse matrix in CSR form.
Rows = Any

# Mean over median of a wide table of amounts, above which their logarithms are compared.
_MAX_SKEW = 2
_MIN_ANGLE_COLUMNS = 10


@dataclass(frozen=True)
class Representation:
    """A way to weight a table's values. The weights come from one set of rows, and apply to any.

    Attributes:
        name: What it does, in words.
        terms: For a table that is mostly zeros, in place of the rest.
        unit: What the values are divided by first, which keeps their squares within the range of floats.
        takes_logarithms: Whether each row is taken relative to its mean, as its total is arbitrary, and then logged.
        low, high: Wild cells are clipped to these, so that one mistyped value cannot stretch its column.
    """

    name: str
    terms: TermWeights | None = None
    unit: float = 1.0
    takes_logarithms: bool = False
    low: Any = -np.inf
    high: Any = np.inf
    divisors: Any = 1.0

    def __call__(self, rows: Rows) -> Rows:
        if self.terms is not None:
            return self.terms(rows)
        if self.takes_logarithms:
            rows = np.log1p(normalize(dense(rows).clip(0), "l1") * (rows.shape[1] / self.unit))
        else:
            rows = dense(rows) / self.unit
        return rows.clip(self.low, self.high) / self.divisors


def representations(rows: Rows, rescale: bool, settings: Settings) -> list[Representation]:
    """One, or else a plain one and a standardised one. Without `rescale`, the columns keep their relative weights.

    Columns of very different spread may be in different units, or the wide ones may be the signal. The spreads cannot
    tell which, so then both are offered.
    """
    if is_mostly_zeros(rows):
        terms = TermWeights.fit(rows) if rescale else TermWeights(None)
        return [Representation(terms.name, terms)]
    rows = dense(rows)
    plain = Representation("values", unit=float(np.abs(rows).max()) or 1.0)
    if rescale and rows.shape[1] > WIDE_COLUMNS and rows.min() >= 0 and rows.mean() > _MAX_SKEW * np.median(rows):
        plain = Representation("logarithms", unit=float(np.median(rows) / rows.mean()), takes_logarithms=True)
    rows = plain(rows)
    low, high = fences(rows)
    clipped = rows.clip(low, high)
    deviations = clipped.std(axis=0, dtype=np.float64)[np.ptp(clipped, axis=0) > 0]
    plain = replace(plain, low=low, high=high, divisors=float(deviations.max(initial=0)) or 1.0)
    if not (rescale and settings.standardise and deviations.size):
        return [plain]
    if deviations.max() <= settings.max_spread_ratio * np.quantile(deviations, 0.5, method="lower"):
        return [plain]
    spreads = column_spreads(rows)
    divisors = np.where(spreads > 0, spreads, np.inf).astype(rows.dtype)
    return [plain, replace(plain, name=f"{plain.name} scaled to equal spread", divisors=divisors)]


@dataclass(frozen=True)
class Embedding:
    """Weighted rows as a few dense coordinates, among which Euclidean distance is meaningful.

    Attributes:
        axes: The principal axes as columns; None for a table that is narrow enough already.
        centre: The mean row, along those axes.
        by_angle: Whether the coordinates are scaled to unit length. Among many dimensions, the rows near the centre
            would otherwise be the nearest neighbours of all the others.
    """

    axes: Array | None
    centre: Array
    by_angle: bool

    @classmethod
    def fit(cls, rows: Rows, n_clusters: int | None, settings: Settings) -> "Embedding":
        count, axes = max(settings.components, 2 * (n_clusters or 1)), None
        if rows.shape[1] > count:
            # A sparse matrix cannot be centred. Its mean takes up one more axis instead.
            centred = rows if sparse.issparse(rows) else rows - rows.mean(axis=0)
            axes = randomized_svd(centred.astype(np.float32), count + 1, n_iter=4, random_state=0)[2].T
        coordinates = dense(rows) if axes is None else rows @ axes
        by_angle = rows.shape[1] >= _MIN_ANGLE_COLUMNS and effective_dimension(coordinates) > settings.angle_dimensions
        return cls(axes, coordinates.mean(axis=0, dtype=np.float64), by_angle)

    def centred(self, rows: Rows) -> Array:
        return (dense(rows) if self.axes is None else rows @ self.axes) - self.centre

    def __call__(self, rows: Rows) -> Array:
        return normalize(self.centred(rows)) if self.by_angle else self.centred(rows)


def effective_dimension(rows: Array) -> float:
    """The participation ratio: over how many principal axes the variance is spread."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    scatter = centred.T @ centred
    return float(scatter.trace() ** 2 / np.sum(scatter**2).clip(1e-300))
