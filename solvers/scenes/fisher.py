"""Scenes as Fisher vectors of dense RootSIFT, over the whole image and over horizontal bands of it."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.scenes import Description, Floats, Images
from alignlab.core.seeds import derive_seed
from alignlab.solvers.scenes.classifier import KernelClassifier
from alignlab.solvers.scenes.dense_sift import MIRRORED, DenseSift, grid_descriptors
from alignlab.solvers.scenes.mixture import Mixture
from alignlab.solvers.scenes.pipeline import ScenePipeline
from alignlab.solvers.scenes.settings import switch, whole
from alignlab.solvers.scenes.validation import Codes

# A fainter patch is not scaled up to length 1, which would turn noise in the sky into texture.
_FAINT = 0.12
_BLANK = 0.005
_LEAST_DESCRIPTORS_A_COMPONENT = 50
_MOST_FEATURES = 200_000


class FisherVectors(ScenePipeline):
    """
    Args:
        descriptors: How many the principal axes and the mixture are learned from.
        dimensions: Principal axes kept. Each descriptor's x and y are appended to them.
        components: Of the mixture. Few descriptors get fewer.
        bands: The lower level of the pyramid; 1 leaves the whole image alone.
        mirror: Whether a patch and its mirror image count as the same.
    """

    mean_: Floats
    axes_: Floats
    odd_: NDArray[np.bool_]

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
        count = min(self.components, max(1, len(blocks) // _LEAST_DESCRIPTORS_A_COMPONENT))
        self.mixture.fit(self._points(blocks, places), count, derive_seed(seed, "mixture"))
        return self._pooled(images)

    def _points(self, blocks: Floats, places: Floats) -> Floats:
        scores = blocks @ self.axes_ / _lengths(blocks).clip(min=_FAINT)[:, None] - self.mean_ @ self.axes_
        points = np.hstack([scores, places])
        if self.mirror:
            # Of a patch and its mirror image, take the one that is positive on the first axis to tell them apart.
            points[points[:, self.odd_.argmax()] < 0] *= np.where(self.odd_, np.float32(-1), np.float32(1))
        return points

    def _pool(self, description: Description) -> Floats:
        blocks, places = grid_descriptors(description)
        points, bands = self._points(blocks, places), ((places[:, 1] + 0.5) * self.bands).astype(int)
        moments = np.stack([self.mixture.moments(points[bands == band]) for band in range(self.bands)])
        regions = np.concatenate([moments.sum(axis=0, keepdims=True), moments]) if self.bands > 1 else moments
        gradients = self.mixture.gradients(regions)
        if all(grid.max() < _BLANK for grid in description):
            return np.zeros(gradients.size, np.float32)
        return self._normalised(gradients)

    def _normalised(self, gradients: Floats) -> Floats:
        # Signed roots keep a much repeated texture from outweighing everything else.
        roots = np.copysign(np.sqrt(np.abs(gradients)), gradients).reshape(len(gradients), -1)
        return (roots / (np.sqrt(len(roots)) * _lengths(roots).clip(min=1e-12)[:, None])).astype(np.float32).ravel()


def _lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
