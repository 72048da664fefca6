"""Histograms of oriented gradients, which change little with lighting or a small shift."""

import math

import numpy as np

from alignlab.solvers.clustering.graphs import Array

_SIDE = 32
_BINS = 12
_BLOCK_VALUES = 2**18


def histograms(pictures: Array, cells: tuple[float, ...], black: float, white: float) -> list[Array]:
    """For each cell size, in pixels of a picture of about 32 x 32, an array (n, cells down, cells across, bins)."""
    height, width = pictures.shape[1:]
    shrink = math.sqrt(height * width) / _SIDE
    blocks = []
    for block in np.array_split(pictures, min(len(pictures), 1 + pictures.size // _BLOCK_VALUES)):
        block = ((block - black) / (white - black or 1)).clip(0, 1).astype(np.float32)
        if shrink > 1.1:
            block = _pooling(height, shrink, 0.4) @ block @ _pooling(width, shrink, 0.4).T
        votes = _votes(np.sqrt(block))
        blocks.append([_pooled(votes, max(1, cell * min(shrink, 1))) for cell in cells])
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def mirrored(histograms: Array) -> Array:
    """The histograms that the pictures' mirror images would have."""
    return histograms[..., ::-1, (_BINS // 2 - np.arange(_BINS)) % _BINS]


def asymmetry(pictures: Array) -> float:
    """How far a set of pictures is, on the whole, from its mirror image."""
    mean = histograms(pictures, (4,), float(pictures.min()), float(pictures.max()))[0].mean(axis=0)
    return float(np.linalg.norm(mean - mirrored(mean)))


def _votes(pictures: Array) -> Array:
    """Each gradient's length, shared between its two nearest directions: shape (n, bins, h, w)."""
    down, across = np.gradient(pictures, axis=(1, 2))
    turns = np.arctan2(down, across) * (_BINS / (2 * math.pi))
    below = np.floor(turns)
    lengths, share = np.hypot(down, across)[:, None], (turns - below)[:, None]
    bins = below.astype(np.intp)[:, None]
    votes = np.zeros((len(pictures), _BINS, *pictures.shape[1:]), dtype=np.float32)
    np.put_along_axis(votes, bins % _BINS, lengths * (1 - share), axis=1)
    np.put_along_axis(votes, (bins + 1) % _BINS, lengths * share, axis=1)
    return votes


def _pooled(votes: Array, cell: float) -> Array:
    sums = _pooling(votes.shape[2], cell, 0.5) @ votes @ _pooling(votes.shape[3], cell, 0.5).T
    return np.moveaxis(np.sqrt(sums / (sums.sum(axis=1, keepdims=True) + 1e-3)), 1, -1)


def _pooling(length: int, step: float, spread: float) -> Array:
    """Rows of Gaussian weights about `step` pixels apart, with a standard deviation of `spread` steps."""
    count = max(2, round(length / step))
    centres = (np.arange(count) + 0.5) * length / count - 0.5
    weights = np.exp(-0.5 * ((np.arange(length) - centres[:, None]) / (spread * step)) ** 2)
    # Tiny weights would be subnormal in float32, which is slow.
    weights[weights < 1e-8] = 0
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
