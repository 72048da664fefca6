"""Proposals by correlating two clouds' heights above their largest planes, at every heading.

Voting needs normals, which a canopy or a distant sweep lacks, and it favours the pose of most overlap. A correlation
of the relief needs neither, and has a peak for each way that a box can stand on a floor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Pose, Poses, apply_pose, invert_pose, make_pose
from alignlab.solvers.registration.auto.level import Level
from alignlab.solvers.registration.auto.problem import Problem

# A map fills half the side of the raster, so that no shift wraps round.
_CELLS, _HEADINGS = 128, 120
# In cells: slopes and hills wider than this are taken out of the relief.
_TREND_WIDTH = 6.0
# Of the points; the rest are too far out to be worth coarser cells.
_MAPPED = 0.95

Raster = NDArray[np.float32]


class _Ground(NamedTuple):
    """A level's points over its largest plane, and the pose from there to its working coordinates."""

    frame: Pose
    points: NDArray[np.float64]

    @staticmethod
    def of(level: Level) -> "_Ground":
        points = level.surfels.points
        up = np.linalg.eigh(np.cov(points[level.planes == 0].T, bias=True)).eigenvectors[:, 0]
        up = up * np.copysign(1, (points.mean(axis=0) - points[level.planes == 0].mean(axis=0)) @ up)
        frame = make_pose(Rotation.align_vectors(up, [0, 0, 1])[0].as_matrix(), points.mean(axis=0))
        return _Ground(frame, apply_pose(invert_pose(frame), points))

    def heights(self, cell: float) -> Raster:
        """The top of each cell, with the origin in the middle; NaN in an empty one."""
        cells = np.round(self.points[:, :2] / cell).astype(int) + _CELLS // 4
        is_inside = ((cells >= 0) & (cells < _CELLS // 2)).all(axis=1)
        tops = np.full((_CELLS // 2, _CELLS // 2), np.nan, np.float32)
        np.fmax.at(tops, tuple(cells[is_inside].T), self.points[is_inside, 2])
        return tops


def height_map_poses(problem: Problem) -> Poses:
    """The best working pose at each heading that is a peak, best first."""
    moving, fixed = map(_Ground.of, problem.levels)
    reach = max(np.quantile(np.hypot(*ground.points[:, :2].T), _MAPPED) for ground in (moving, fixed))
    cell = max(4 * reach / _CELLS, problem.spacing)
    own, other = moving.heights(cell), fixed.heights(cell)
    headings, shape = np.linspace(0, 2 * np.pi, _HEADINGS, endpoint=False), (_CELLS, _CELLS)
    turned, relief = _turned(_relief(own), headings), _relief(other)
    products, squares = (
        fft.irfft2(fft.rfft2(relief**power, shape) * fft.rfft2(turned**power, shape).conj(), shape) for power in (1, 2)
    )
    # A sum of products in its own standard errors, so that a small overlap competes with a large one.
    scores = (products / np.sqrt(np.abs(squares) + 1)).reshape(_HEADINGS, -1)
    peaks = scores.max(axis=1)
    rows = np.flatnonzero((peaks >= np.roll(peaks, 1)) | (peaks >= np.roll(peaks, -1)))
    rows = rows[np.argsort(-peaks[rows], kind="stable")]
    shifts = (np.column_stack(np.divmod(scores[rows].argmax(axis=1), _CELLS)) + _CELLS // 2) % _CELLS - _CELLS // 2

    padded, half, lifts = np.pad(other, _CELLS // 2, constant_values=np.nan), _CELLS // 2, []
    for (x, y), tops in zip(shifts + half, _turned(own, headings[rows]), strict=True):
        gaps = padded[x : x + half, y : y + half] - tops
        lifts.append(np.median(gaps[np.isfinite(gaps)]) if np.isfinite(gaps).any() else 0.0)
    rotations = Rotation.from_euler("z", headings[rows, None]).as_matrix()
    return fixed.frame @ make_pose(rotations, np.column_stack([cell * shifts, lifts])) @ invert_pose(moving.frame)


def _relief(heights: Raster) -> Raster:
    """The heights less their trend, in their own deviations and without outliers; zero in an empty cell."""
    is_seen, known = np.isfinite(heights), np.nan_to_num(heights)
    trend = gaussian_filter(known, _TREND_WIDTH) / (gaussian_filter(is_seen.astype(np.float32), _TREND_WIDTH) + 1e-9)
    relief = (known - trend) * is_seen
    return np.tanh(relief / (np.sqrt(np.square(relief).sum() / max(is_seen.sum(), 1)) + 1e-12)).astype(np.float32)


def _turned(raster: Raster, headings: NDArray[np.float64]) -> Raster:
    """One copy for each heading, rotated about the middle."""
    offsets = np.arange(len(raster), dtype=np.float32) - len(raster) // 2
    places = (offsets[:, None] + 1j * offsets) * np.exp(-1j * headings).astype(np.complex64)[:, None, None]
    rows, columns = (
        np.rint(part + len(raster) // 2).astype(np.int32).clip(0, len(raster) - 1)
        for part in (places.real, places.imag)
    )
    return raster[rows, columns]
