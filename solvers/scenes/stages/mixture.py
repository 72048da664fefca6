"""A Gaussian mixture with diagonal covariances, and the Fisher vector (Perronnin et al. 2010) of points under it."""

import numpy as np

from alignlab.core.scenes import Floats
from alignlab.core.threads import threaded_map
from alignlab.solvers.scenes.stages.fitted import Fitted
from alignlab.solvers.scenes.stages.lbg import lbg

_BLOCK = 1024
# As a fraction of each coordinate's overall variance.
_VARIANCE_FLOOR = 0.01
# Log posteriors are clipped to this, since subnormal numbers can slow a matrix product badly.
_MIN_LOG_POSTERIOR = np.float32(-30)


class Mixture(Fitted):
    """Both EM and the Fisher vector need only `moments`, which takes two matrix products."""

    weights_: Floats
    means_: Floats
    variances_: Floats

    def fit(self, points: Floats, count: int, seed: int = 0, iterations: int = 10) -> "Mixture":
        """EM from the cells of k-means."""
        overall_variances = points.var(axis=0) + np.float32(1e-8)
        self.means_ = lbg(points, count, seed, iterations=6)
        self.weights_ = np.full(count, 1 / count, np.float32)
        self.variances_ = np.full_like(self.means_, overall_variances.mean() / 4)
        parts = np.array_split(points, -(-len(points) // (8 * _BLOCK)))
        for _ in range(iterations):
            mass, first, second = self._split(np.sum(list(threaded_map(self.moments, parts)), axis=0))
            # A pseudocount of one keeps an empty component's weight above zero.
            self.weights_ = (mass[:, 0] + 1) / (len(points) + count)
            mass = mass.clip(min=1e-6)
            self.means_ = first / mass
            self.variances_ = np.maximum(second / mass - self.means_**2, _VARIANCE_FLOOR * overall_variances)
        return self

    def moments(self, points: Floats) -> Floats:
        """For each component, the sums of 1, x and x^2 over the points, weighted by its posterior: (k, 1 + 2 d)."""
        precisions = 1 / self.variances_
        constants = np.log(self.weights_) + (np.log(precisions) - self.means_**2 * precisions).sum(axis=1) / 2
        coefficients = np.hstack([constants[:, None], self.means_ * precisions, -precisions / 2])
        total = np.zeros_like(coefficients)
        for start in range(0, len(points), _BLOCK):
            block = points[start : start + _BLOCK].T
            powers = np.empty((1 + 2 * len(block), block.shape[1]), np.float32)
            powers[0], powers[1 : 1 + len(block)] = 1, block
            np.square(powers[1 : 1 + len(block)], out=powers[1 + len(block) :])
            posteriors = coefficients @ powers
            posteriors -= posteriors.max(axis=0)
            np.exp(np.maximum(posteriors, _MIN_LOG_POSTERIOR, out=posteriors), out=posteriors)
            posteriors *= 1 / posteriors.sum(axis=0)
            total += posteriors @ powers.T
        return total

    def gradients(self, moments: Floats) -> Floats:
        """The Fisher vector, one component a row: the likelihood's whitened gradient in the means and deviations."""
        mass, first, second = self._split(moments)
        centred_first = first - mass * self.means_
        centred_second = second - self.means_ * (first + centred_first)
        parts = [
            centred_first / np.sqrt(self.variances_),
            (centred_second / self.variances_ - mass) / np.float32(np.sqrt(2)),
        ]
        return np.concatenate(parts, axis=-1) / np.sqrt(self.weights_)[:, None]

    def _split(self, moments: Floats) -> list[Floats]:
        return np.split(moments, [1, 1 + self.means_.shape[1]], axis=-1)
