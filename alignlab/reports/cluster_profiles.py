"""What characterises each cluster: the columns that set it apart, its typical members and its outliers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from alignlab.core.columns import fences
from alignlab.core.neighbours import nearest_neighbours
from alignlab.core.number_text import figure_text
from alignlab.core.samples import dense
from alignlab.core.term_weights import is_mostly_zeros

Array = NDArray[Any]

_COLUMNS_NAMED = 6
# Standard deviations of a column by which a cluster's mean must differ from the rest's.
_LEAST_EFFECT = 0.3
_NEIGHBOURS = 5
_REFERENCE_ROWS = 4000
# Widths of a column's bulk beyond which a cell is more likely mistyped than extreme.
_WILD_MARGIN = 3


def distinguishing_columns(rows: Any, names: Sequence[str], labels: Array) -> list[list[tuple[str, str, str]]]:
    """For each cluster, the columns whose mean there differs most from the rest's: the name, and the two means.

    Differences are in standard deviations of the column. Of a table that is mostly zeros, such as words or genes, what
    counts is how often a column is filled, and only those that are filled more often are named, as for categories.
    """
    by_presence = is_mostly_zeros(rows)
    if by_presence:
        rows = sparse.csr_array(rows != 0, dtype=np.float32)
        shares = rows.mean(axis=0)
        deviations, are_flags = np.sqrt((shares * (1 - shares)).clip(0)), np.ones(len(shares), dtype=bool)
    else:
        rows = dense(rows)
        rows = rows.clip(*fences(rows, _WILD_MARGIN))
        deviations = rows.std(axis=0, dtype=np.float64)
        # An empty cell of a flag or a category was filled with a fraction.
        are_flags = (np.isin(rows, (0, 1)).mean(axis=0) > 0.5) & (rows.min(axis=0) == 0) & (rows.max(axis=0) == 1)
    only_higher = by_presence | (are_flags & np.array(["=" in name for name in names]))
    totals, found = rows.sum(axis=0, dtype=np.float64), []
    for cluster, size in enumerate(np.bincount(labels)):
        if size == len(labels):
            return [[]]
        inside = rows[labels == cluster].sum(axis=0, dtype=np.float64)
        here, elsewhere = inside / size, (totals - inside) / (len(labels) - size)
        effects = (here - elsewhere) / np.where(deviations > 0, deviations, np.inf)
        effects = np.where(only_higher, effects, np.abs(effects))
        columns = [c for c in np.argsort(-effects, kind="stable")[:_COLUMNS_NAMED] if effects[c] > _LEAST_EFFECT]
        found.append([(names[c], *_means(here[c], elsewhere[c], deviations[c], are_flags[c])) for c in columns])
    return found


def _means(here: float, elsewhere: float, deviation: float, is_flag: bool) -> tuple[str, str]:
    # Enough digits to show a difference that is small beside the values themselves.
    decimals = 1 - int(np.floor(np.log10(deviation)))
    style = ".0%" if is_flag else f",.{max(0, decimals)}f"
    inside, outside = (f"{mean:{style}}" if abs(decimals) < 9 else figure_text(mean) for mean in (here, elsewhere))
    return f"{'▲' if here > elsewhere else '▼'} {inside}", outside


def typical_and_outlying(embedding: Array, labels: Array, confidence: Array) -> list[tuple[Array, Array]]:
    """For each cluster, its other members from the most typical, and its outliers from the farthest.

    An outlier's distance to its nearest samples is beyond Tukey's fence for its cluster. The typical members are in the
    more confident half, and nearest to the cluster's median.
    """
    reference = np.random.default_rng(0).permutation(len(labels))[:_REFERENCE_ROWS]
    # A row that is among the reference rows finds itself first, so the last neighbour alone is used.
    isolation = nearest_neighbours(embedding[reference], _NEIGHBOURS + 1, embedding)[0][:, -1]
    found = []
    for cluster in range(labels.max() + 1):
        members = np.flatnonzero(labels == cluster)
        low, high = np.quantile(isolation[members], [0.25, 0.75])
        is_outlier = isolation[members] > high + 1.5 * (high - low)
        outliers, rest = members[is_outlier], members[~is_outlier]
        offsets = np.linalg.norm(embedding[rest] - np.median(embedding[rest], axis=0), axis=1)
        is_doubtful = confidence[rest] < np.median(confidence[rest]) - 0.01
        found.append((rest[np.lexsort([offsets, is_doubtful])], outliers[np.argsort(-isolation[outliers])]))
    return found


def wild_cells(rows: Any) -> list[tuple[int, int]]:
    """The row and column of each cell that looks mistyped. None in a table where far values are common."""
    if sparse.issparse(rows) or is_mostly_zeros(rows):
        return []
    low, high = fences(rows, _WILD_MARGIN)
    is_wild = (rows < low) | (rows > high)
    return [(row, column) for row, column in np.argwhere(is_wild).tolist()] if is_wild.any(axis=1).mean() < 0.05 else []
