"""How rows are compared. What kind of data they are decides it; where the kind is in doubt, two ways are offered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from alignlab.core.columns import column_spreads, fences
from alignlab.core.samples import dense
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Array

# An array, or a sparse matrix in CSR form.
Rows = Any


@dataclass(frozen=True)
class Representation:
    """A way to weight a table's values. The weights come from one set of rows, and apply to any.

    Attributes:
        name: What it does, in words.
    """

    name: str
    weighted: Callable[[Rows], Rows]


def representations(rows: Rows, rescale: bool) -> list[Representation]:
    """One, or else a plain one and a standardised one. Without `rescale`, the columns keep their relative weights."""
    if is_mostly_zeros(rows):
        return [_of_sparse_rows(sparse.csr_array(rows), rescale)]
    rows = dense(rows)
    is_wide = rows.shape[1] > SETTINGS.wide_columns
    if rescale and is_wide and rows.min() >= 0 and rows.mean() > SETTINGS.max_skew * (median := np.median(rows)):
        return _of_measurements(rows, "logarithms", partial(_log_profiles, unit=median / rows.mean()), rescale)
    # Dividing by the largest value keeps squares within the range of floats.
    largest = np.abs(rows).max() or 1
    return _of_measurements(rows, "values", lambda new: new / largest, rescale)


def is_mostly_zeros(rows: Rows) -> bool:
    """Whether this is a wide table such as words by document or genes by cell, in either storage."""
    filled = rows.count_nonzero() if sparse.issparse(rows) else np.count_nonzero(rows)
    return bool(rows.shape[1] > SETTINGS.wide_columns and 2 * filled <= rows.shape[0] * rows.shape[1])


def _of_sparse_rows(rows: Rows, rescale: bool) -> Representation:
    """Square roots keep a few frequent terms from deciding, and unit rows do the same for a document's length.

    Whole numbers are raw counts, so they also get the inverse document frequency, which other values may have already.
    """
    if not rescale:
        return Representation("values", sparse.csr_array)
    are_counts = not (rows.data % 1).any()
    frequencies = np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])
    weights = 1 + np.log((1 + rows.shape[0]) / (1 + frequencies)) if are_counts else np.ones(rows.shape[1])

    def weighted(new: Rows) -> Rows:
        new = sparse.csr_array(new, copy=True)
        new.data = np.sign(new.data) * np.sqrt(np.abs(new.data)) * weights[new.indices]
        return normalize(new, copy=False)

    return Representation(
        "tf-idf of the counts' square roots" if are_counts else "square roots of the values", weighted
    )


def _log_profiles(rows: Array, unit: float) -> Array:
    """For amounts that span orders of magnitude. Each row is taken relative to its mean, as its total is arbitrary."""
    return np.log1p(normalize(rows.clip(0), "l1") * (rows.shape[1] / unit))


def _of_measurements(rows: Array, name: str, prepare: Callable[[Array], Array], rescale: bool) -> list[Representation]:
    """Wild cells are clipped, so that one mistyped value cannot stretch its column.

    Columns of very different spread may be in different units, or the wide ones may be the signal. The spreads cannot
    tell which, so then both the plain and the standardised columns are offered.
    """
    rows = prepare(rows)
    low, high = fences(rows)
    clipped = rows.clip(low, high)
    deviations = clipped.std(axis=0, dtype=np.float64)[np.ptp(clipped, axis=0) > 0]

    def weighted(divisors: Any, new: Rows) -> Array:
        return prepare(dense(new)).clip(low, high) / divisors

    offered = [Representation(name, partial(weighted, float(deviations.max()) if deviations.size else 1))]
    ratio = deviations.max() / np.quantile(deviations, 0.5, method="lower").clip(1e-300) if deviations.size else 1
    if rescale and ratio > SETTINGS.max_spread_ratio:
        spreads = column_spreads(rows)
        divisors = np.where(spreads > 0, spreads, np.inf).astype(rows.dtype)
        offered.append(Representation(f"{name} scaled to equal spread", partial(weighted, divisors)))
    return offered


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
    def fit(cls, rows: Rows, n_clusters: int | None, seed: int) -> "Embedding":
        count, axes = max(SETTINGS.components, 2 * (n_clusters or 0)), None
        if rows.shape[1] > count:
            # A sparse matrix cannot be centred. Its mean takes up one more axis instead.
            centred = rows if sparse.issparse(rows) else rows - rows.mean(axis=0)
            axes = randomized_svd(centred.astype(np.float32), count + 1, n_iter=4, random_state=seed)[2].T
        coordinates = dense(rows) if axes is None else rows @ axes
        centre = coordinates.mean(axis=0, dtype=np.float64)
        has_many_dimensions = effective_dimension(coordinates) > SETTINGS.angle_dimensions
        return cls(axes, centre, bool(has_many_dimensions and rows.shape[1] >= SETTINGS.angle_columns))

    def __call__(self, rows: Rows) -> Array:
        coordinates = (dense(rows) if self.axes is None else rows @ self.axes) - self.centre
        return normalize(coordinates) if self.by_angle else coordinates


def usual_embedding(samples: Any) -> Array:
    """Coordinates for rows or images that were clustered by a method that has none of its own."""
    rows = samples.reshape(len(samples), -1) if samples.ndim > 2 else samples
    weighted = representations(rows, rescale=False)[0].weighted(rows)
    return Embedding.fit(weighted, None, seed=0)(weighted)


def effective_dimension(rows: Array) -> float:
    """The participation ratio: over how many principal axes the variance is spread."""
    variances = np.linalg.svd(rows - rows.mean(axis=0, dtype=np.float64), compute_uv=False) ** 2
    return float(variances.sum() ** 2 / np.sum(variances**2).clip(1e-300))
