"""Histograms of oriented gradients (HOG), which change little with lighting or a small translation."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from alignlab.core.samples import dense
from alignlab.solvers.clustering.common.affinity import Array

# Larger images are reduced to about the area of a square of this side.
_IMAGE_SIDE = 32
# Over the full circle. It is even, so that mirroring permutes the bins.
_BINS = 12
# Standard deviations of the Gaussian windows: in output pixels when reducing, and in cells when pooling.
_RESIZE_SIGMA, _POOLING_SIGMA = 0.4, 0.5
# The side of a cell at each scale, and that scale's fraction of a feature vector's squared length.
_CELL_SIZES, _CELL_WEIGHTS = (2, 4), (0.7, 0.3)
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class GradientFeatures:
    """Takes flattened images of this `width` to one row of histograms each.

    Attributes:
        mirror: Whether each image's histograms are added to its mirror image's, so that a pose or a light from the left
            gets the same features as one from the right.
        grey_range, means: The levels of black and white, and the mean histograms at each scale.
    """

    width: int
    is_transposed: bool
    mirror: bool = False
    grey_range: tuple[float, float] = (0, 1)
    means: tuple[Array, ...] = ()

    def images(self, rows: Any) -> Array:
        images = dense(rows).reshape(rows.shape[0], -1, self.width)
        return images.mT if self.is_transposed else images

    def plain_and_mirrored(self, rows: Any) -> Iterator[tuple["GradientFeatures", Array]]:
        """Each kind fitted to these images, with their features."""
        grey_range = float(rows.min()), float(rows.max())
        scales = histograms(self.images(rows), _CELL_SIZES, *grey_range)
        for mirror in (False, True):
            parts = _unit_rows(scales, mirror)
            fitted = replace(self, mirror=mirror, grey_range=grey_range, means=tuple(p.mean(axis=0) for p in parts))
            yield fitted, fitted._joined(parts)

    def __call__(self, rows: Any) -> Array:
        return self._joined(_unit_rows(histograms(self.images(rows), _CELL_SIZES, *self.grey_range), self.mirror))

    def _joined(self, parts: list[Array]) -> Array:
        scales = zip(parts, self.means, _CELL_WEIGHTS, strict=True)
        return np.hstack([weight**0.5 * normalize(part - mean) for part, mean, weight in scales])


def _unit_rows(scales: list[Array], mirror: bool) -> list[Array]:
    # The right half of a symmetric image repeats the left.
    merged = ((scale + mirrored(scale))[:, :, : (scale.shape[2] + 1) // 2] if mirror else scale for scale in scales)
    return [normalize(scale.reshape(len(scale), -1)) for scale in merged]


def histograms(images: Array, cell_sizes: tuple[float, ...], black: float, white: float) -> list[Array]:
    """For each cell size, in pixels of the reduced image, an array (n, cells down, cells across, bins).

    `black` and `white` are the grey levels that map to 0 and 1.
    """
    height, width = images.shape[1:]
    reduction = math.sqrt(height * width) / _IMAGE_SIDE
    blocks = []
    for block in np.array_split(images, min(len(images), 1 + images.size // _BLOCK_VALUES)):
        block = ((block - black) / (white - black or 1)).clip(0, 1).astype(np.float32)
        # Resampling blurs, so images that are near the working size already are left as they are.
        if reduction > 1.1:
            block = _gaussian_pool(block, reduction, _RESIZE_SIGMA)
        maps = _orientation_maps(np.sqrt(block))
        blocks.append([_cell_histograms(maps, max(1, size * min(reduction, 1))) for size in cell_sizes])
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def mirrored(histograms: Array) -> Array:
    """The histograms that the images' left-right mirror images would have."""
    return histograms[..., ::-1, (_BINS // 2 - np.arange(_BINS)) % _BINS]


def mirror_asymmetry(images: Array) -> float:
    """The distance between a set's mean histograms and those of its mirror images."""
    mean = histograms(images, _CELL_SIZES[-1:], float(images.min()), float(images.max()))[0].mean(axis=0)
    return float(np.linalg.norm(mean - mirrored(mean)))


def _orientation_maps(images: Array) -> Array:
    """Each gradient's magnitude, split linearly between its two nearest orientation bins: shape (n, bins, h, w)."""
    down, across = np.gradient(images, axis=(1, 2))
    orientations = np.arctan2(down, across) * (_BINS / (2 * math.pi))
    floor = np.floor(orientations)
    magnitudes, upper_fraction = np.hypot(down, across)[:, None], (orientations - floor)[:, None]
    lower_bin = floor.astype(np.intp)[:, None]
    maps = np.zeros((len(images), _BINS, *images.shape[1:]), dtype=np.float32)
    np.put_along_axis(maps, lower_bin % _BINS, magnitudes * (1 - upper_fraction), axis=1)
    np.put_along_axis(maps, (lower_bin + 1) % _BINS, magnitudes * upper_fraction, axis=1)
    return maps


def _cell_histograms(maps: Array, cell_size: float) -> Array:
    """The square roots of each cell's L1-normalised histogram, with the bins last."""
    sums = _gaussian_pool(maps, cell_size, _POOLING_SIGMA)
    return np.moveaxis(np.sqrt(sums / (sums.sum(axis=1, keepdims=True) + 1e-3)), 1, -1)


def _gaussian_pool(maps: Array, stride: float, sigma: float) -> Array:
    """Weighted means over the last two axes, about `stride` pixels apart. `sigma` is in strides."""
    down, across = (_gaussian_windows(length, stride, sigma) for length in maps.shape[-2:])
    return down @ maps @ across.T


def _gaussian_windows(length: int, stride: float, sigma: float) -> Array:
    count = max(2, round(length / stride))
    centres = (np.arange(count) + 0.5) * length / count - 0.5
    weights = np.exp(-0.5 * ((np.arange(length) - centres[:, None]) / (sigma * stride)) ** 2)
    # Tiny weights would be subnormal in float32, which is slow.
    weights[weights < 1e-8] = 0
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
