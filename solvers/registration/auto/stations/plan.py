"""Proposals for two levelled stations, by correlating their plans at every heading.

Structure on structure counts for a pose, and structure where the other scanner saw through counts against it. The
second is what tells one bay from the next.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import maximum_filter
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose, make_pose
from alignlab.solvers.registration.auto.detail import Detail
from alignlab.solvers.registration.auto.problem import Problem

_CELLS, _HEADINGS, _PEAKS_PER_HEADING = 256, 180, 6
# The raster's side, in the distances within which nine tenths of a station's upright surfaces lie.
_SIDE = 3.2
_FREE_SPACE_WEIGHT = 3.0
# The largest vertical part of an upright facet's normal; and the half-height, in cells, of the slice at the scanner.
_UPRIGHT, _SLICE = 0.35, 1.0
# Trunks and poles are too thin for facets, and are taken within this slope of the horizon.
_BESIDE = 0.03


class _Plan(NamedTuple):
    """In working units, about the scanner, with z up.

    Attributes:
        frame: From there to the scan's working coordinates.
        upright: The points on upright surfaces.
        horizon: By azimuth, how far the scanner saw at its own height.
    """

    frame: Pose
    points: Points
    upright: Points
    horizon: NDArray[np.float32]

    @staticmethod
    def of(detail: Detail, size: float) -> "_Plan":
        assert detail.panorama
        viewpoint, axes, ranges = detail.panorama
        points = size * (detail.points - viewpoint) @ axes.T
        is_steep = (np.abs(detail.facets.axes[:, 0] @ axes[2]) < _UPRIGHT)[detail.own_facets]
        is_beside = np.abs(points[:, 2]) < _BESIDE * np.hypot(*points[:, :2].T)
        is_upright = np.where(detail.own_facets >= 0, is_steep, is_beside)
        return _Plan(make_pose(axes.T, size * viewpoint), points, points[is_upright], size * ranges[len(ranges) // 2])


def plan_poses(problem: Problem) -> Poses:
    """Working poses, the best first."""
    moving, fixed = (_Plan.of(scan.detail, scan.radius / problem.unit) for scan in problem.scans if scan.detail)
    if min(len(moving.upright), len(fixed.upright)) < problem.settings.min_points:
        return np.empty((0, 4, 4))
    cell = _SIDE / _CELLS * max(np.quantile(np.hypot(*plan.upright[:, :2].T), 0.9) for plan in (moving, fixed))
    rasters, headings = _Rasters(moving, cell), np.linspace(0, 2 * np.pi, _HEADINGS, endpoint=False)
    structure, in_slice, free = fft.rfft2(_Rasters(fixed, cell).at(0))
    # A blur of one cell allows for the steps of the raster and of the heading.
    blur = np.exp(-2 * np.pi**2 * (fft.fftfreq(_CELLS)[:, None] ** 2 + fft.rfftfreq(_CELLS) ** 2))
    weights = np.array([2 * np.pi * blur * structure, -_FREE_SPACE_WEIGHT * free, -_FREE_SPACE_WEIGHT * in_slice], "c8")
    peaks = []
    for heading in headings[: _HEADINGS // 2]:
        spectra = fft.rfft2(rasters.at(heading))
        # Turning a raster by half a circle conjugates its spectrum.
        for turned, own in ((heading, spectra.conj()), (heading + np.pi, spectra)):
            peaks += [(*peak, turned) for peak in _peaks(fft.irfft2((weights * own).sum(axis=0)))]
    _, x, y, turns = np.array(sorted(peaks, reverse=True)).T
    shifts = ((np.column_stack([x, y]) + _CELLS / 2) % _CELLS - _CELLS / 2) * cell
    poses = make_pose(Rotation.from_euler("z", turns[:, None]).as_matrix(), np.pad(shifts, ((0, 0), (0, 1))))
    rows = problem.metric.distinct(fixed.frame @ poses @ invert_pose(moving.frame), problem.settings.same_pose)
    poses, ground = poses[rows[: problem.settings.plan_poses]], _lowest(fixed.points, 2 * cell)
    for pose in poses:
        pose[2, 3] = _usual(ground - _lowest(apply_pose(pose, moving.points[: len(moving.points) // 4]), 2 * cell))
    return fixed.frame @ poses @ invert_pose(moving.frame)


class _Rasters:
    """A plan's structure, that at the scanner's height, and its free space. The scanner is in the first cell."""

    def __init__(self, plan: _Plan, cell: float) -> None:
        places = (plan.upright[:, 0] + 1j * plan.upright[:, 1]) / cell
        is_inside, is_in_slice = np.abs(places) < _CELLS / 2 - 1, np.abs(plan.upright[:, 2]) < _SLICE * cell
        self._places = [np.unique(np.round(2 * places[rows])) / 2 for rows in (is_inside, is_inside & is_in_slice)]
        offsets = fft.fftfreq(_CELLS, 1 / _CELLS)
        grid, self._horizon = offsets[:, None] + 1j * offsets, (plan.horizon / cell - 2).astype(np.float32)
        self._distances = np.abs(grid).astype(np.float32)
        self._columns = ((np.angle(grid) / (2 * np.pi) + 0.5) * len(plan.horizon)).astype(np.intp) % len(plan.horizon)

    def at(self, heading: float) -> NDArray[np.float32]:
        rasters = np.zeros((3, _CELLS, _CELLS), np.float32)
        for raster, places in zip(rasters, self._places, strict=False):
            turned = np.round(places * np.exp(1j * heading))
            raster[turned.real.astype(int), turned.imag.astype(int)] = 1
        horizon = np.roll(self._horizon, round(heading / (2 * np.pi) * len(self._horizon)))
        rasters[2] = self._distances < horizon[self._columns]
        return rasters


def _peaks(scores: NDArray[np.float32]) -> list[tuple[float, int, int]]:
    """The highest local maxima, each with its row and column. They are looked for among blocks of four cells a side."""
    side = _CELLS // 4
    blocks = scores.reshape(side, 4, _CELLS).max(axis=1).T.reshape(side, 4, side).max(axis=1).T
    maxima = np.where(blocks == maximum_filter(blocks, 3, mode="wrap"), blocks, -np.inf)
    found = []
    for block in np.argpartition(-maxima, _PEAKS_PER_HEADING, axis=None)[:_PEAKS_PER_HEADING]:
        row, column = 4 * (block // side), 4 * (block % side)
        within = scores[row : row + 4, column : column + 4].argmax()
        found.append((float(maxima.flat[block]), row + within // 4, column + within % 4))
    return found


def _lowest(points: Points, cell: float) -> NDArray[np.float64]:
    """The height of the lowest point in each cell of a raster about the origin; NaN in an empty one."""
    heights, cells = np.full(_CELLS**2, np.nan), np.floor(points[:, :2] / cell).astype(int) % _CELLS
    np.fmin.at(heights, _CELLS * cells[:, 0] + cells[:, 1], points[:, 2])
    return heights


def _usual(values: NDArray[np.float64]) -> float:
    """The middle of the shortest interval that holds a third of the finite values."""
    ordered = np.sort(values[np.isfinite(values)])
    count = len(ordered) // 3
    return float(ordered[(ordered[count:] - ordered[: len(ordered) - count]).argmin() + count // 2]) if count else 0.0
