"""Histograms of oriented gradients (HOG), which change little with lighting or a small translation."""

import math

import numpy as np

from alignlab.solvers.clustering.auto.settings import SETTINGS
from alignlab.solvers.clustering.common.affinity import Array

_BLOCK_VALUES = 2**18


def histograms(images: Array, cell_sizes: tuple[float, ...], black: float, white: float) -> list[Array]:
    """For each cell size, in pixels of the reduced image, an array (n, cells down, cells across, bins).

    `black` and `white` are the grey levels that map to 0 and 1.
    """
    height, width = images.shape[1:]
    reduction = math.sqrt(height * width) / SETTINGS.image_side
    blocks = []
    for block in np.array_split(images, min(len(images), 1 + images.size // _BLOCK_VALUES)):
        block = ((block - black) / (white - black or 1)).clip(0, 1).astype(np.float32)
        # Resampling blurs, so images that are near the working size already are left as they are.
        if reduction > 1.1:
            block = _gaussian_pool(block, reduction, SETTINGS.resize_sigma)
        maps = _orientation_maps(np.sqrt(block))
        blocks.append([_cell_histograms(maps, max(1, size * min(reduction, 1))) for size in cell_sizes])
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def mirrored(histograms: Array) -> Array:
    """The histograms that the images' left-right mirror images would have."""
    bins = histograms.shape[-1]
    return histograms[..., ::-1, (bins // 2 - np.arange(bins)) % bins]


def mirror_asymmetry(images: Array) -> float:
    """The distance between a set's mean histograms and those of its mirror images."""
    mean = histograms(images, SETTINGS.cell_sizes[-1:], float(images.min()), float(images.max()))[0].mean(axis=0)
    return float(np.linalg.norm(mean - mirrored(mean)))


def _orientation_maps(images: Array) -> Array:
    """Each gradient's magnitude, split linearly between its two nearest orientation bins: shape (n, bins, h, w)."""
    bins = SETTINGS.orientation_bins
    down, across = np.gradient(images, axis=(1, 2))
    orientations = np.arctan2(down, across) * (bins / (2 * math.pi))
    floor = np.floor(orientations)
    magnitudes, upper_fraction = np.hypot(down, across)[:, None], (orientations - floor)[:, None]
    lower_bin = floor.astype(np.intp)[:, None]
    maps = np.zeros((len(images), bins, *images.shape[1:]), dtype=np.float32)
    np.put_along_axis(maps, lower_bin % bins, magnitudes * (1 - upper_fraction), axis=1)
    np.put_along_axis(maps, (lower_bin + 1) % bins, magnitudes * upper_fraction, axis=1)
    return maps


def _cell_histograms(maps: Array, cell_size: float) -> Array:
    """The square roots of each cell's L1-normalised histogram, with the bins last."""
    sums = _gaussian_pool(maps, cell_size, SETTINGS.pooling_sigma)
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
