"""Recognising images, in whatever shape they come, and smoothing over the steps of rounded columns."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from alignlab.core.samples import dense
from alignlab.solvers.clustering.auto.hog import GradientFeatures, mirror_asymmetry
from alignlab.solvers.clustering.common.affinity import Array

# Smaller images have too few pixels for their gradients to say more than their values do.
_MIN_SIDE, _MAX_ASPECT_RATIO = 12, 3
_MAX_VALUES_TESTED = 2**21
# A larger sparse matrix is never taken for images, which would have to be made dense.
_MAX_VALUES_UNPACKED = 2**27


def image_layout(samples: Any) -> GradientFeatures | None:
    """How to read the samples as images, if adjacent pixels are correlated both across and down.

    Rows are tried at every width, so flattened images are recovered in either pixel order. A set that is clearly more
    symmetric from top to bottom than from left to right is taken to lie on its side, and is transposed.
    """
    count, size = samples.shape[0], math.prod(samples.shape[1:])
    rows = samples.reshape(count, size)
    widths = [samples.shape[2]] if samples.ndim == 3 else [w for w in range(1, size + 1) if _is_usual_width(w, size)]
    widths = [width for width in widths if min(width, size // width) >= _MIN_SIDE]
    if not widths or (sparse.issparse(rows) and count * size > _MAX_VALUES_UNPACKED):
        return None
    tested = dense(rows[:: 1 + count * size // max(_MAX_VALUES_TESTED, 16 * size)]).astype(np.float64)
    centred = tested - tested.mean(axis=0)

    def decorrelation(lag: int) -> float:
        """One minus the autocorrelation at this lag."""
        return float(np.sum((centred[:, lag:] - centred[:, :-lag]) ** 2) / max(2 * np.sum(centred**2), 1e-300))

    width = min(widths, key=decorrelation)
    is_smooth = max(decorrelation(1), decorrelation(width)) < 0.9
    # A spectrum or a time series is smooth too, but only an image's autocorrelation peaks again at a lag of one row.
    periodicity = min(decorrelation(width // 2), decorrelation(width // 3)) - decorrelation(width)
    if not is_smooth or not (periodicity > 0.1 or samples.ndim == 3):
        return None
    images = tested.reshape(len(tested), -1, width)[:: 1 + len(tested) // 400]
    return GradientFeatures(width, is_transposed=mirror_asymmetry(images.mT) < 0.8 * mirror_asymmetry(images))


def dequantised(rows: Array) -> Array:
    """Adds uniform noise as wide as each column's smallest step, so that a column's few values pass for no clusters."""
    steps = np.diff(np.sort(rows, axis=0), axis=0)
    smallest = np.where(steps > 0, steps, steps.max(axis=0)).min(axis=0)
    return rows + smallest * np.random.default_rng(0).uniform(-0.5, 0.5, rows.shape)


def _is_usual_width(width: int, size: int) -> bool:
    return size % width == 0 and 1 / _MAX_ASPECT_RATIO <= width**2 / size <= _MAX_ASPECT_RATIO
