"""The weighting of wide, sparse tables, such as words by document or genes by cell."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

# A table with more columns is taken to hold one kind of value, such as counts, and may be transformed as a whole.
WIDE_COLUMNS = 100


def is_mostly_zeros(rows: Any, zeros: float = 0.5) -> bool:
    """Whether the table is wide and has at least this fraction of zeros, in either storage."""
    filled = rows.count_nonzero() if sparse.issparse(rows) else np.count_nonzero(rows)
    return bool(rows.shape[1] > WIDE_COLUMNS and filled <= (1 - zeros) * rows.shape[0] * rows.shape[1])


@dataclass(frozen=True, eq=False)
class TermWeights:
    """Square roots keep a few frequent terms from deciding, and unit rows do the same for a document's length.

    Attributes:
        weights: A factor for each column's roots; or None to leave the values as they are.
    """

    weights: NDArray[np.float64] | None
    name: str = "values"

    @classmethod
    def fit(cls, rows: Any, unit: float = 1) -> Self:
        """Multiples of `unit` are raw counts, and get the inverse document frequency. Others may have it already."""
        rows = sparse.csr_array(rows)
        if not np.allclose(counts := rows.data / unit, counts.round(), rtol=0, atol=1e-9):
            return cls(np.ones(rows.shape[1]), "square roots of the values")
        frequencies = np.bincount(rows.indices[rows.data != 0], minlength=rows.shape[1])
        return cls(1 + np.log((1 + rows.shape[0]) / (1 + frequencies)), "tf-idf of the counts' square roots")

    def __call__(self, rows: Any) -> sparse.csr_array:
        rows = sparse.csr_array(rows, copy=True)
        if self.weights is not None:
            rows.data = np.sign(rows.data) * np.sqrt(np.abs(rows.data)) * self.weights[rows.indices]
            rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)).clip(1e-300), np.diff(rows.indptr))
        return rows
