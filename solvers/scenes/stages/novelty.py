"""Open-set recognition: the probability that an image belongs to any of the classes that were taught."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, stdtrit

from alignlab.core.scenes import Description, Floats, Images
from alignlab.solvers.scenes.stages.fitted import Fitted
from alignlab.solvers.scenes.stages.validation import Labels, balancing_weights

Values = NDArray[np.float64]

# The probability of being taught is one half at the similarity that this fraction of taught images fall below,
_TAUGHT_REJECTED = 0.01
# and `_CONFIDENT` at the similarity that this fraction of untaught ones exceed.
_UNTAUGHT_CONFIDENT, _CONFIDENT = 0.05, 0.9
# The least distance between those two similarities, in deviations of the taught images' own.
_MIN_RAMP = 0.5
# Neighbouring pixels correlate at over 0.7 in photos, and under 0.35 in noise. The limit stays `_CORRELATION_MARGIN`
# under every class's median, so that grainy classes can be taught.
_MIN_CORRELATION, _CORRELATION_MARGIN = 0.5, 0.25


class Novelty(Fitted):
    """Tests an image's features against the class that they are given, and its pixels for any structure.

    The probability is logistic in the cosine between the features and that class's mean. It is calibrated on the
    training images: each is left out of its class's mean, and stands for an untaught image beside its second-best
    class. Noise has the local gradients of foliage, so it is told by its pixels. Unfitted, it takes all as taught.

    Attributes:
        directions_: The class means at unit length (d, classes).
        thresholds_: For each class, the cosine at which the probability is one half.
        min_correlation_: Of neighbouring pixels. Below it an image is noise or blank.
    """

    directions_: Floats | None = None
    thresholds_: Values | None = None
    slope_: float = 1.0
    min_correlation_: float | None = None

    def fit(self, images: Images, features: Floats, labels: Labels, held_out_scores: Values) -> None:
        """Takes distinct images, and their classifier's scores in cross-validation, which are NaN if it had none."""
        correlations = pixel_correlations(images)
        grainiest = min(float(np.median(correlations[labels == label])) for label in np.unique(labels))
        self.min_correlation_ = min(_MIN_CORRELATION, grainiest - _CORRELATION_MARGIN)
        self.directions_ = self.thresholds_ = None
        validated = ~np.isnan(held_out_scores[:, 0])
        if not validated.any():
            return
        is_own = labels[:, None] == np.arange(held_out_scores.shape[1])
        sums = features.T @ is_own.astype(np.float32)
        cosines = _cosines_without_self(features, sums, is_own)[validated]
        runners_up = np.where(is_own, -np.inf, held_out_scores)[validated].argmax(axis=1)
        rows, own = np.arange(len(cosines)), labels[validated]
        threshold, self.slope_ = _calibrate(cosines[rows, own], cosines[rows, runners_up], own)
        self.directions_ = sums / _lengths(sums.T)
        # One image shows nothing of how much its class varies.
        self.thresholds_ = np.where(is_own.sum(axis=0) > 1, threshold, -np.inf)

    def of_features(self, features: Floats, predicted: Labels) -> Values:
        if self.directions_ is None or self.thresholds_ is None:
            return np.ones(len(features))
        cosines = (features @ self.directions_)[np.arange(len(features)), predicted] / _lengths(features)
        return expit(self.slope_ * (cosines - self.thresholds_[predicted]))

    def has_structure(self, images: Images) -> NDArray[np.bool_]:
        if self.min_correlation_ is None:
            return np.ones(len(images), bool)
        return pixel_correlations(images) >= self.min_correlation_


def _cosines_without_self(features: Floats, sums: Floats, is_own: NDArray[np.bool_]) -> Values:
    """Shape (n, classes): between each row and each class's sum, from which its own class has that row taken out."""
    products, squares = (features @ sums).astype(np.float64), _lengths(features)[:, None] ** 2
    sum_squares = _lengths(sums.T) ** 2 - is_own * (2 * products - squares)
    return (products - is_own * squares) / np.sqrt(squares * sum_squares.clip(min=1e-6))


def _calibrate(taught: Values, untaught: Values, labels: Labels) -> tuple[float, float]:
    """The threshold and the slope of the logistic function, with all classes weighted alike."""

    def quantile(values: Values, fraction: float) -> float:
        return float(np.quantile(values, fraction, weights=balancing_weights(labels), method="inverted_cdf"))

    count, deviation = len(taught), max(float(taught.std(ddof=1)), 1e-3)
    # Few images have no low quantile, but Student's t bounds the next one.
    prediction_bound = taught.mean() + stdtrit(count - 1, _TAUGHT_REJECTED) * deviation * math.sqrt(1 + 1 / count)
    midway = (quantile(taught, 0.5) + quantile(untaught, 0.5)) / 2
    threshold = min(quantile(taught, _TAUGHT_REJECTED), float(prediction_bound), midway)
    ramp = max(quantile(untaught, 1 - _UNTAUGHT_CONFIDENT) - threshold, _MIN_RAMP * deviation)
    return threshold, float(logit(_CONFIDENT)) / ramp


def _lengths(rows: Floats) -> Any:
    return np.linalg.norm(rows, axis=1).clip(min=1e-12)


def pixel_correlations(images: Images) -> Values:
    """For each image, the correlation of neighbouring pixels in a thumbnail, down or across; -1 if it is blank."""
    return np.array(list(images.map(_PixelCorrelation(), lambda description: description[0][0], "Screening")))


class _PixelCorrelation:
    colour, max_side, key = False, 64, "pixel correlation 1"

    def __call__(self, image: Floats) -> Description:
        # Under a quarter of one grey level in 255 is rounding.
        if (variance := image.var(dtype=np.float64)) < 1e-6:
            return [np.array([-1.0])]
        squared_step = min(np.mean(np.diff(image, axis=axis) ** 2) for axis in (0, 1) if image.shape[axis] > 1)
        return [np.array([1 - squared_step / (2 * variance)])]
