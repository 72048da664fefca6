"""SIFT descriptors on a regular grid, at several scales."""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from alignlab.core.checks import whole
from alignlab.core.scenes import Description, Floats
from alignlab.solvers.scenes.stages.sizing import at_working_size, resampled

_CELL = 4
_CELLS_ACROSS = 4
_ORIENTATIONS = 8
_OVERLAP = _CELLS_ACROSS - 1
_BLOCK = (_CELLS_ACROSS, _CELLS_ACROSS, _ORIENTATIONS)
# Where each value of a descriptor lies in that of the mirrored patch: columns reverse, and an angle a becomes pi - a.
MIRRORED = np.arange(128).reshape(_BLOCK)[:, ::-1, _ORIENTATIONS // 2 - np.arange(_ORIENTATIONS)].ravel()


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
    """Each gradient's magnitude is split linearly between the two nearest orientations and the four nearest cells."""
    smooth = cv2.GaussianBlur(image, (0, 0), _CELL / 6)
    along_x, along_y = (cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    length, angle = (array.ravel() for array in cv2.cartToPolar(along_x, along_y))
    position = angle * np.float32(_ORIENTATIONS / (2 * np.pi))
    floor = np.floor(position)
    lower, upper_part = floor.astype(np.intp), length * (position - floor)
    maps, starts = np.zeros(image.size * _ORIENTATIONS, np.float32), _ORIENTATIONS * np.arange(image.size)
    maps[starts + (lower & 7)] = length - upper_part
    maps[starts + (lower + 1 & 7)] = upper_part
    height, width = image.shape
    return _triangles(width) @ (_triangles(height) @ maps.reshape(height, -1)).reshape(-1, width, _ORIENTATIONS)


@lru_cache(maxsize=256)
def _triangles(pixels: int) -> Floats:
    """Each cell's weights, of sum 1, over the pixels of one axis. The cells are centred on the image."""
    cells = pixels // _CELL
    centres = (pixels - 1) / 2 + _CELL * (np.arange(cells) - (cells - 1) / 2)
    weights = (_CELL - np.abs(np.arange(pixels) - centres[:, None])).clip(min=0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def grid_descriptors(grids: Description, band: int = 0, bands: int = 1) -> tuple[Floats, Floats]:
    """The blocks of one horizontal band: their values (n, 128), not yet normalised, and x and y (n, 2) within ±0.5."""
    parts = []
    for grid in grids:
        y, x = ((np.arange(cells - _OVERLAP) - (cells - _CELLS_ACROSS) / 2) / cells for cells in grid.shape[:2])
        top, bottom = np.searchsorted((y + 0.5) * bands, [band, band + 1])
        if top < bottom:
            parts.append((grid[top : bottom + _OVERLAP].astype(np.float32), y[top:bottom], x))
    count, end = sum(len(y) * len(x) for _, y, x in parts), 0
    blocks, positions = np.empty((count, len(MIRRORED)), np.float32), np.empty((count, 2), np.float32)
    for cells, y, x in parts:
        rows = slice(end, end := end + len(y) * len(x))
        windows = sliding_window_view(cells, _BLOCK)
        blocks[rows].reshape(windows.shape)[:] = windows
        positions[rows, 0], positions[rows, 1] = np.tile(x, len(y)), np.repeat(y, len(x))
    return blocks, positions
