"""SIFT descriptors on a regular grid, at several scales."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alignlab.core.scenes import Description, Floats
from alignlab.solvers.scenes.settings import whole
from alignlab.solvers.scenes.sizing import at_working_size, resampled

_CELL = 4
_CELLS_ACROSS = 4
_ORIENTATIONS = 8
# Where each value of a descriptor lies in that of the mirrored patch.
MIRRORED = np.roll(
    np.arange(128).reshape(_CELLS_ACROSS, _CELLS_ACROSS, _ORIENTATIONS)[:, ::-1, ::-1], 5, axis=2
).ravel()


class DenseSift:
    """Describes an image as one grid of cells a scale, each (rows, columns, 8): the root of its gradient histograms.

    A descriptor is any 4 x 4 block of cells, so the grids are a sixteenth of the size of the descriptors.

    Args:
        scales: How many. Cells are 4 pixels wide at the first, and grow by a factor of root 2.
        side: Images are brought to about the area of a square of this many pixels a side.
    """

    colour = False

    def __init__(self, scales: int = 4, side: int = 256) -> None:
        self.scales = whole("scales", scales, 1, 10)
        self.side = whole("side", side, 32, 1024)
        self.max_side = 2 * side

    @property
    def key(self) -> str:
        return f"dense SIFT 1, scales {self.scales}, side {self.side}"

    def __call__(self, image: Floats) -> Description:
        image = at_working_size(image, self.side)
        grids = []
        for scale in range(self.scales):
            height, width = (max(_CELL * _CELLS_ACROSS, round(side / math.sqrt(2) ** scale)) for side in image.shape)
            grids.append(np.sqrt(_cells(resampled(image, (height, width)))).astype(np.float16))
        return grids


def _cells(image: Floats) -> Floats:
    """Each gradient's length is shared between the two nearest orientations and the four nearest cells."""
    smooth = cv2.GaussianBlur(image, (0, 0), _CELL / 6)
    along_x, along_y = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    length, angle = (array.ravel() for array in cv2.cartToPolar(along_x, along_y))
    position = angle * np.float32(_ORIENTATIONS / (2 * np.pi))
    floor = np.floor(position)
    lower, upper_share = floor.astype(np.intp), length * (position - floor)
    maps, starts = np.zeros(image.size * _ORIENTATIONS, np.float32), _ORIENTATIONS * np.arange(image.size)
    maps[starts + (lower & 7)] = length - upper_share
    maps[starts + (lower + 1 & 7)] = upper_share
    height, width = image.shape
    return _triangles(width) @ (_triangles(height) @ maps.reshape(height, -1)).reshape(-1, width, _ORIENTATIONS)


def _triangles(pixels: int) -> Floats:
    """Each cell's weights, of sum 1, over the pixels of one axis. The cells are centred on the image."""
    cells = pixels // _CELL
    centres = (pixels - 1) / 2 + _CELL * (np.arange(cells) - (cells - 1) / 2)
    weights = (_CELL - np.abs(np.arange(pixels) - centres[:, None])).clip(min=0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def grid_descriptors(grids: Description) -> tuple[Floats, Floats]:
    """Every block's values (n, 128), not yet normalised, and its x and y (n, 2), from -0.5 to 0.5, top row first."""
    blocks: list[Any] = [
        sliding_window_view(grid.astype(np.float32), (_CELLS_ACROSS, _CELLS_ACROSS, _ORIENTATIONS)) for grid in grids
    ]
    places = []
    for block in blocks:
        y, x = ((np.arange(count) - (count - 1) / 2) / (count + _CELLS_ACROSS - 1) for count in block.shape[:2])
        places.append(np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2))
    return np.concatenate([block.reshape(-1, 128) for block in blocks]), np.concatenate(places, dtype=np.float32)
