"""A laser station's panorama: where the scanner stood, and how far it saw in each direction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.visibility import fits_viewpoint

_DENSITY_POINTS, _DENSITY_NEIGHBOURS = 1_500, 10
# The logarithm of the area per point has a deviation of 0.5 in a depth image, and of 1.5 or more in a station.
_MIN_DENSITY_SPREAD, _MIN_FALL_OFF = 0.8, 0.6
# A station outdoors has points in about half of all directions, a spinning LiDAR in a third, and a camera in a tenth.
_MIN_COVERAGE, _COVERAGE_ROWS = 0.4, 30
_MAX_ROWS, _POINTS_PER_CELL = 240, 3
# A point lies in free space if it is this much nearer than all that the scanner saw about its direction.
_NEARER = 0.95


class Panorama(NamedTuple):
    """A range image of all directions.

    Attributes:
        axes: The rotation (3, 3) from the points' coordinates to those of the image, whose third axis is its pole.
        ranges: The least range in and around each cell, in rows of elevation and columns of azimuth. It is 0 where
            there was no return, since that may be glass, or beyond the scanner's reach, as well as sky.
    """

    viewpoint: Points
    axes: NDArray[np.float64]
    ranges: NDArray[np.float32]

    @staticmethod
    def of(points: Points, viewpoint: Points, axes: NDArray[np.float64]) -> "Panorama":
        rows = int(min(np.sqrt(len(points) / (2 * _POINTS_PER_CELL)), _MAX_ROWS))
        cells, ranges = _cells((points - viewpoint) @ axes.T, rows)
        least = np.full(2 * rows**2, np.inf, np.float32)
        np.minimum.at(least, cells, ranges)
        least = minimum_filter(least.reshape(rows, -1), 3, mode=("nearest", "wrap"))
        return Panorama(viewpoint, axes, np.nan_to_num(least, posinf=0))

    @property
    def cell_angle(self) -> float:
        return np.pi / len(self.ranges)

    def is_free(self, points: Points) -> NDArray[np.bool_]:
        """Whether the scanner saw through each point."""
        cells, ranges = _cells((points - self.viewpoint) @ self.axes.T, len(self.ranges))
        return ranges < _NEARER * self.ranges.ravel()[cells]


def find_station(points: Points, stated: Points | None, origin: Points, up: Points) -> Points | None:
    """Where the scanner stood, if these points, in random order, are one station's; else None.

    A station's points surround it in one layer, and thin out with the range. That also finds the station of a scan
    that has been moved into a site's coordinates.
    """
    few = points[:_DENSITY_POINTS]
    radii, neighbours = KDTree(few).query(few, _DENSITY_NEIGHBOURS + 1)
    log_areas = 2 * np.log(radii[:, -1] + 1e-12)

    def is_station(place: Points) -> bool:
        log_ranges = np.log(np.linalg.norm(few - place, axis=1) + 1e-12)
        falls_off = place is stated or np.corrcoef(log_ranges, log_areas)[0, 1] >= _MIN_FALL_OFF
        surrounds = falls_off and _coverage(points - place) >= _MIN_COVERAGE
        return surrounds and (place is stated or fits_viewpoint(points, place))

    if stated is not None:
        return stated if is_station(stated) else None
    if log_areas.std() < _MIN_DENSITY_SPREAD:
        return None
    place = origin if is_station(origin) else _by_density(few, fit_planes(few, neighbours)[0], log_areas, up)
    return place if place is origin or is_station(place) else None


def _by_density(points: Points, normals: Points, log_areas: NDArray[np.float64], up: Points) -> Points:
    """A ray's footprint grows with the cube of its range, over the scanner's distance from the plane that it meets."""

    def misfits(place: Points) -> NDArray[np.float64]:
        ranges = np.linalg.norm(rays := points - place, axis=1) + 1e-12
        errors = log_areas - 3 * np.log(ranges) + np.log(np.abs(np.vecdot(rays, normals)) + 0.05 * ranges)
        # The rays of a levelled scanner also crowd towards the zenith and the nadir.
        crowding = np.log(1.02 - (rays @ up / ranges) ** 2)
        errors, crowding = errors - errors.mean(), crowding - crowding.mean()
        return errors - crowding * np.clip(errors @ crowding / (crowding @ crowding + 1e-12), 0, 0.5)

    # The densest points lie about the scanner, or on the ground below it, whose two sides are both tried.
    densest = points[np.argsort(log_areas)[: len(points) // 4]]
    centre, (variances, axes) = densest.mean(axis=0), np.linalg.eigh(np.cov(densest.T))
    starts = centre + np.outer([1, -1], np.sqrt(variances[2]) * axes[:, 0])
    fits = (least_squares(misfits, start, loss="soft_l1", f_scale=0.5, max_nfev=20) for start in starts)
    return min(fits, key=lambda fit: fit.cost).x


def _coverage(rays: Points) -> float:
    """The fraction of all directions in which there are points."""
    is_seen = np.bincount(_cells(rays, _COVERAGE_ROWS)[0], minlength=2 * _COVERAGE_ROWS**2) > 0
    areas = np.sin((np.arange(_COVERAGE_ROWS) + 0.5) * np.pi / _COVERAGE_ROWS)
    return float(np.average(is_seen.reshape(_COVERAGE_ROWS, -1).mean(axis=1), weights=areas))


def _cells(rays: Points, rows: int) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """The cell of each ray in an image with twice as many columns as rows; and its length."""
    x, y, z = rays.astype(np.float32).T
    across, scale = np.sqrt(x * x + y * y), np.float32(rows / np.pi)
    row = (np.arctan2(across, -z) * scale).astype(np.intp).clip(max=rows - 1)
    column = ((np.arctan2(y, x) + np.float32(np.pi)) * scale).astype(np.intp) % (2 * rows)
    return 2 * rows * row + column, np.sqrt(across * across + z * z)
