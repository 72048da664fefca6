"""Scenes as Fisher vectors of dense RootSIFT, over the whole image and over horizontal bands of it."""

import math

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import switch, whole
from alignlab.core.errors import InputError
from alignlab.core.scenes import Description, Floats, Images
from alignlab.core.seeds import derive_seed
from alignlab.solvers.scenes.classifier import KernelClassifier
from alignlab.solvers.scenes.dense_sift import MIRRORED, DenseSift, grid_descriptors
from alignlab.solvers.scenes.mixture import Mixture
from alignlab.solvers.scenes.pipeline import ScenePipeline
from alignlab.solvers.scenes.validation import Codes

# A fainter patch is not scaled up to length 1, which would turn noise in the sky into texture.
_FAINT = 0.12
_BLANK = 0.005
_LEAST_SHARES_WEIGHT = 0.5
_LEAST_DESCRIPTORS_A_COMPONENT = 50
_MOST_FEATURES = 200_000


class FisherVectors(ScenePipeline):
    """Each region gives its Fisher vector and its components' shares, both as roots and at a fixed length.

    Args:
        descriptors: How many the principal axes and the mixture are learned from.
        dimensions: Principal axes kept. Each descriptor's x and y are appended to them.
        components: Of the mixture. Few images or descriptors get fewer.
        bands: The lower level of the pyramid; 1 leaves the whole image alone.
        mirror: Whether a patch and its mirror image count as the same.
    """

    mean_: Floats
    axes_: Floats
    odd_: NDArray[np.bool_]
    shares_weight_: float

    def __init__(
        self,
        features: DenseSift,
        descriptors: int,
        dimensions: int,
        components: int,
        bands: int,
        mirror: bool,
        classifier: KernelClassifier,
    ) -> None:
        super().__init__(features, classifier)
        self.descriptors = whole("descriptors", descriptors, 1, 2_000_000)
        self.dimensions = whole("dimensions", dimensions, 1, 128)
        self.components = whole("components", components, 1, 1024)
        self.bands = whole("bands", bands, 1, 8)
        self.mirror = switch("mirror", mirror)
        self.mixture = Mixture()
        if 2 * (dimensions + 2) * components * (bands + 1) > _MOST_FEATURES:
            raise InputError(f"these settings give over {_MOST_FEATURES:,} values an image; lower components or bands")

    def _learn(self, images: Images, codes: Codes, ranks: Codes, seed: int) -> Floats:
        blocks, places = self._sample(images, self.descriptors, seed, lambda grids: list(grid_descriptors(grids)))
        descriptors = blocks / _lengths(blocks).clip(min=_FAINT)[:, None]
        mean, covariance = descriptors.mean(axis=0), np.cov(descriptors.T, bias=True)
        if self.mirror:
            # The moments of the sample and its mirror image together. Mirroring then keeps or negates each axis.
            lean = (mean - mean[MIRRORED]) / 2
            mean, covariance = mean - lean, (covariance + covariance[MIRRORED][:, MIRRORED]) / 2 + np.outer(lean, lean)
        self.mean_, self.axes_ = mean, np.linalg.eigh(covariance)[1][:, ::-1][:, : self.dimensions].astype(np.float32)
        self.odd_ = np.append(np.sum(self.axes_ * self.axes_[MIRRORED], axis=0) < 0, [True, False]) & self.mirror
        count = min(self.components, len(images), max(1, len(blocks) // _LEAST_DESCRIPTORS_A_COMPONENT))
        self.mixture.fit(np.ascontiguousarray(self._points(blocks, places)), count, derive_seed(seed, "mixture"))
        # Gradients sum to zero over the training images, so a class's few images can look like opposites in the
        # components that it has to itself. Their shares of the components are alike, and count for more then.
        self.shares_weight_ = max(_LEAST_SHARES_WEIGHT, 2 / math.sqrt(np.bincount(codes).mean()))
        return self._pooled(images)

    def _points(self, blocks: Floats, places: Floats) -> Floats:
        # Built one coordinate a row, so that every step runs along memory.
        points = np.empty((self.axes_.shape[1] + 2, len(blocks)), np.float32)
        scores, points[-2:] = np.matmul(self.axes_.T, blocks.T, out=points[:-2]), places.T
        scores *= 1 / _lengths(blocks).clip(min=_FAINT)
        scores -= (self.mean_ @ self.axes_)[:, None]
        if self.mirror:
            # Of a patch and its mirror image, take the one that is positive on the first axis to tell them apart.
            points[self.odd_] *= np.copysign(np.float32(1), points[self.odd_.argmax()])
        return points.T

    def _pool(self, description: Description) -> Floats:
        bands = (self._points(*grid_descriptors(description, band, self.bands)) for band in range(self.bands))
        moments = np.stack([self.mixture.moments(points) for points in bands])
        regions = np.concatenate([moments.sum(axis=0, keepdims=True), moments]) if self.bands > 1 else moments
        gradients = self.mixture.gradients(regions).reshape(len(regions), -1)
        # Signed roots keep a much repeated texture from outweighing everything else.
        parts = [
            _unit(np.copysign(np.sqrt(np.abs(gradients)), gradients)),
            self.shares_weight_ * _unit(np.sqrt(regions[..., 0])),
        ]
        is_blank = all(grid.max() < _BLANK for grid in reversed(description))
        return np.hstack(parts).ravel() * (0 if is_blank else 1 / math.sqrt(len(regions)))


def _unit(rows: Floats) -> Floats:
    return rows / _lengths(rows).clip(min=1e-12)[:, None]


def _lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
