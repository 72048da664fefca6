"""Whether there are clusters at all: a comparison with one cloud of the same margins (Helgeson and Bair 2016)."""

from typing import Literal

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri
from sklearn.preprocessing import normalize

from alignlab.core.graphs import directed_graph
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.clustering.auto.preprocess import dequantised
from alignlab.solvers.clustering.auto.representations import effective_dimension
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.common.affinity import Array
from alignlab.solvers.clustering.common.spectral import Spectrum

Structure = Literal["clear", "weak", "none"]

_MAX_PARTS = 12
# A column of so few values is taken for a category.
_MAX_LEVELS = 5
# Chance alone lowers the ratio by up to this over the root of the samples. With too few, the test shows nothing.
_CHANCE_MARGIN, _MIN_SAMPLES = 3.2, 30
# A wide table of noise spreads its variance over at least this fraction of its principal components.
_NOISE_DIMENSIONS = 0.6


def structure_of(rows: Array, ratio: float, samples: int, settings: Settings) -> Structure:
    """The verdict on rows with this `cut_cost_ratio`, which stand for so many samples."""
    if ratio < np.clip(1 - _CHANCE_MARGIN / samples**0.5, 0.5, settings.structure_ratio):
        return "clear" if ratio < settings.clear_ratio else "weak"
    # A few strong directions among many are no noise either, and a short, wide table can seldom show more than that.
    is_reduced = rows.shape[1] >= min(settings.components, len(rows) - 1)
    has_factors = is_reduced and effective_dimension(rows) < _NOISE_DIMENSIONS * rows.shape[1]
    return "weak" if has_factors or samples < _MIN_SAMPLES else "none"


def cut_cost_ratio(rows: Array, sample_weights: Array, by_angle: bool, settings: Settings) -> float:
    """The cost of cutting the rows' graph over the cheapest null sample's: about 1 for noise, 0 for clear clusters.

    The cost of k parts is the sum of the Laplacian's k smallest eigenvalues, and the most favourable k is taken. A null
    sample is a Gaussian copula with the rows' rank correlations, and with each column's nearest unimodal distribution.
    Categories are independent in it, since categories that go together are groups.
    """
    rng = np.random.default_rng(0)
    drawn = rng.permutation(np.repeat(np.arange(len(rows)), sample_weights))
    ratio = _ratio(rows[drawn[: settings.structure_samples]], by_angle, rng, settings)
    # Before a weak structure is called none, it gets a larger sample.
    if len(drawn) > settings.structure_samples and abs(ratio - settings.structure_ratio) < 0.06:
        return _ratio(rows[drawn[: 3 * settings.structure_samples]], by_angle, rng, settings)
    return ratio


def _ratio(rows: Array, by_angle: bool, rng: np.random.Generator, settings: Settings) -> float:
    is_category = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0) < _MAX_LEVELS
    rows = dequantised(rows)
    levels = (np.arange(len(rows)) + 0.5) / len(rows)
    scores = ndtri(levels)[rows.argsort(axis=0).argsort(axis=0)]
    _, spreads, axes = np.linalg.svd(scores, full_matrices=False)
    quantiles = [_unimodal(column) for column in np.sort(rows, axis=0).T]
    costs, null_costs = _cut_costs(rows, by_angle), []
    for _ in range(max(1, settings.null_samples)):
        draws = np.linalg.qr(rng.normal(size=(len(rows), len(spreads))))[0] * spreads @ axes
        draws = ndtr(np.where(is_category, rng.normal(size=draws.shape), draws))
        null = np.column_stack([np.interp(u, levels, values) for u, values in zip(draws.T, quantiles, strict=True)])
        null_costs.append(_cut_costs(null, by_angle))
        # More null samples are drawn only while the verdict is in doubt.
        ratio = np.min(costs / np.min(null_costs, axis=0).clip(1e-12))
        if ratio < 0.3 * min(len(null_costs), 2) or ratio > 1:
            break
    return float(ratio)


def _unimodal(ordered: Array) -> Array:
    """The quantiles of Grenander's estimator: the same range, with spacings that grow to either side of the mode."""
    window, steps = max(1, len(ordered) // 8), np.diff(ordered)
    mode = (ordered[window:] - ordered[:-window]).argmin() + window // 2
    falling, rising = isotonic_regression(steps[: mode + 1], increasing=False).x, steps[mode + 1 :]
    return np.r_[ordered[0], falling, isotonic_regression(rising).x if len(rising) else rising].cumsum()


def _cut_costs(rows: Array, by_angle: bool) -> Array:
    rows = normalize(rows - rows.mean(axis=0)) if by_angle else rows
    # With equal weights, a few outliers that lie together are not cheap to cut off.
    neighbours = nearest_neighbours(rows, int(len(rows) ** 0.5))[1]
    graph = directed_graph(neighbours, np.ones(neighbours.shape))
    graph = graph + graph.T
    return Spectrum.of(graph, int(np.clip(len(rows) // 4, 2, _MAX_PARTS)), rough=True).values[1:].cumsum()
