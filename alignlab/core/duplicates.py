"""Finding identical samples."""

from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def distinct_rows(samples: Any) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """`first` and `inverse`, such that `samples[first]` are distinct and `samples[first][inverse]` are the samples.

    A sample is a row or an image, and `first` holds the first occurrence of each. They are sorted by their bytes, so
    `samples[first]` does not depend on the order of the input. A sparse matrix must be CSR with sorted columns.
    """
    if hasattr(samples, "toarray"):
        samples = _row_digests(samples)
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    rows = np.ascontiguousarray(samples.reshape(len(samples), -1) + 0.0)
    # Comparing each row as one string of bytes is much faster than `np.unique(axis=0)` on wide rows.
    as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, inverse


def _row_digests(matrix: Any) -> NDArray[np.float64]:
    """For each sparse row, four whole numbers from a hash of its columns and values. Stored zeros do not count."""
    digests = bytearray()
    for start, end in pairwise(matrix.indptr.tolist()):
        values = matrix.data[start:end]
        filled = values != 0
        digests += blake2b(
            matrix.indices[start:end][filled].tobytes() + values[filled].tobytes(), digest_size=16
        ).digest()
    return np.frombuffer(digests, np.uint32).reshape(-1, 4).astype(np.float64)
