"""Recognising images, in whatever shape they come, and scaling the columns of a table."""

import numpy as np

from alignlab.solvers.clustering.auto.hog import mirror_asymmetry
from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Array

_MAX_VALUES_TESTED = 2**21


def as_images(samples: Array) -> Array | None:
    """The samples as (n, h, w) if adjacent pixels are correlated both across and down; otherwise None.

    Rows are tried at every width, so flattened images are recovered in either pixel order. A set that is clearly more
    symmetric from top to bottom than from left to right is taken to lie on its side, and is transposed.
    """
    rows = samples.reshape(len(samples), -1)
    size = rows.shape[1]
    widths = [samples.shape[2]] if samples.ndim == 3 else [w for w in range(1, size + 1) if _is_usual_width(w, size)]
    widths = [width for width in widths if min(width, size // width) >= SETTINGS.min_image_side]
    if not widths:
        return None
    tested = rows[:: 1 + rows.size // max(_MAX_VALUES_TESTED, 16 * size)].astype(np.float64)
    centred = tested - tested.mean(axis=0)

    def decorrelation(lag: int) -> float:
        """One minus the autocorrelation at this lag."""
        return float(np.sum((centred[:, lag:] - centred[:, :-lag]) ** 2) / max(2 * np.sum(centred**2), 1e-300))

    width = min(widths, key=decorrelation)
    is_smooth = max(decorrelation(1), decorrelation(width)) < SETTINGS.max_decorrelation
    # A spectrum or a time series is smooth too, but only an image's autocorrelation peaks again at a lag of one row.
    periodicity = min(decorrelation(width // 2), decorrelation(width // 3)) - decorrelation(width)
    if not is_smooth or not (periodicity > SETTINGS.min_row_periodicity or samples.ndim == 3):
        return None
    images, tested = rows.reshape(len(rows), -1, width), tested.reshape(len(tested), -1, width)
    if mirror_asymmetry(tested.transpose(0, 2, 1)) < SETTINGS.transpose_asymmetry_ratio * mirror_asymmetry(tested):
        return images.transpose(0, 2, 1)
    return images


def column_scalings(rows: Array) -> dict[str, Array]:
    """The divisors worth trying for the columns, each under the words that it adds to the method's description.

    Columns of very different spread may be in different units, or the wide ones may be the signal. The spreads cannot
    tell which, so both the raw and the standardised columns are offered.
    """
    # Dividing by the largest value keeps squares within the range of floats.
    largest = np.abs(rows).max()
    spreads = (rows / largest).std(axis=0, dtype=np.float64)
    varies = np.ptp(rows, axis=0) > 0
    divisors = {"": largest}
    if spreads.max() > SETTINGS.max_spread_ratio * np.quantile(spreads[varies], 0.5, method="lower"):
        divisors[", on columns scaled to equal spread"] = np.where(varies & (spreads > 0), spreads * largest, np.inf)
    return divisors


def _is_usual_width(width: int, size: int) -> bool:
    return size % width == 0 and 1 / SETTINGS.max_aspect_ratio <= width**2 / size <= SETTINGS.max_aspect_ratio
