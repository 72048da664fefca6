"""Refusing samples and anchors that would give a wrong alignment."""

from typing import Any

import numpy as np

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.errors import InputError


def checked_rows(samples: Any, name: str) -> Matrix:
    """One finite row a sample; images are flattened."""
    array = np.asarray(samples, dtype=np.float64)
    if array.ndim < 2 or not array.size:
        raise InputError(f"{name} has shape {array.shape}; give rows (n, d) or images (n, h, w)")
    rows = array.reshape(len(array), -1)
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"row {finite.argmin()} of {name}, counting from 0, holds NaN or an infinite value")
    return rows


def checked_anchors(anchors: Any, x_count: int, y_count: int) -> Rows:
    """Pairs of rows, shape (l, 2). A pair given twice counts once, but no sample may have two partners."""
    try:
        pairs = np.asarray(() if anchors is None else anchors, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("the anchors must be pairs of row numbers") from error
    if not pairs.size:
        return np.empty((0, 2), dtype=np.intp)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or (pairs != pairs.round()).any():
        raise InputError(f"the anchors must be whole row numbers of shape (l, 2); theirs is {pairs.shape}")
    pairs = np.unique(pairs, axis=0)
    for name, rows, count in (("X", pairs[:, 0], x_count), ("Y", pairs[:, 1], y_count)):
        if (outside := rows[(rows < 0) | (rows >= count)]).size:
            raise InputError(f"an anchor names row {outside[0]:.0f} of {name}, whose rows are 0 to {count - 1}")
        values, uses = np.unique(rows, return_counts=True)
        if uses.max() > 1:
            raise InputError(f"the anchors give row {values[uses.argmax()]:.0f} of {name} two different partners")
    return pairs.astype(np.intp)
