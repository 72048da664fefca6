"""Finding identical samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def distinct_rows(samples: NDArray[np.floating[Any]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """`first` and `inverse`, such that `samples[first]` are distinct and `samples[first][inverse]` are the samples.

    A sample is a row or an image, and `first` holds the first occurrence of each. They are sorted by their bytes, so
    `samples[first]` does not depend on the order of the input.
    """
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    rows = np.ascontiguousarray(samples.reshape(len(samples), -1) + 0.0)
    # Comparing each row as one string of bytes is much faster than `np.unique(axis=0)` on wide rows.
    as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, inverse
