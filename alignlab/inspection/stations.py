"""Where a scanner stood, and what it could see from there."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.inspection.measurement import SurfaceSample, Values
from alignlab.solvers.registration.geometry.mesh import dots
from alignlab.solvers.registration.geometry.patches import quick_tree
from alignlab.solvers.registration.geometry.visibility import fits_viewpoint

_FITTED_POINTS, _RAYS = 1_500, 3
# In natural logarithms of the area for each point: the least spread that shows a range, and the part left unexplained.
_MIN_SPREAD, _MAX_UNEXPLAINED = 0.5, 0.4


def estimate_station(points: Points, sample: SurfaceSample) -> Points | None:
    """The place from which a scan's density is that of evenly spread beams, if there is one; None for a thinned scan.

    A beam covers an area in proportion to its range squared, over the cosine of its incidence. A levelled scanner's
    beams also crowd towards the zenith, with the cosine of their elevation.
    """
    from scipy.optimize import least_squares

    places, normals, logs = (each[:_FITTED_POINTS] for each in (sample.points, sample.normals, np.log(sample.areas)))
    spread = np.median(np.abs(logs - np.median(logs)))
    if not spread >= _MIN_SPREAD:
        return None
    densest = np.argsort(logs)[: len(logs) // 5 + 1]
    centre = np.median(places[densest], axis=0)
    unit = np.median(np.linalg.norm(places[densest] - centre, axis=1))

    def misfits(values: Values) -> Values:
        rays = (places - centre) / unit - values[:3]
        squares = dots(rays, rays)
        incidences, level = np.abs(dots(rays, normals)) / np.sqrt(squares), 1 - rays[:, 2] ** 2 / squares
        return np.log(squares / (incidences + 0.02)) + values[3] * np.log(level + 1e-3) / 2 + values[4] - logs

    sides = np.outer([1, -1], normals[densest[0]]) + (places[densest[0]] - centre) / unit
    starts = [[*place, 0.5, np.median(logs[densest])] for place in (*sides, np.zeros(3))]
    best = min(
        (least_squares(misfits, start, loss="soft_l1", f_scale=0.2) for start in starts), key=lambda fit: fit.cost
    )
    station = centre + unit * best.x[:3]
    return (
        station if np.median(np.abs(best.fun)) < _MAX_UNEXPLAINED * spread and fits_viewpoint(points, station) else None
    )


class Beams:
    """A scan as the beams from its station.

    Attributes:
        is_panoramic: Whether the scanner looked all round, so that where it has no beam it got no return.
    """

    def __init__(self, points: Points, station: Points) -> None:
        self.points, self.station = points, station
        self._tree = quick_tree(self._directions(points))
        self.is_panoramic = bool(np.linalg.norm(self._tree.data.mean(axis=0)) < 0.7)

    def beyond(self, places: Points, normals: Points) -> Values:
        """How far beyond the plane at each place its nearest beams ended, shape (n, k); NaN where none went that way.

        All positive means that the scanner saw through the place, and all negative that something hid it.
        """
        angles, rows = self._tree.query(self._directions(places), range(1, min(_RAYS, self._tree.n) + 1))
        steps = self._tree.query(self._tree.data[rows[:, 0]], [min(4 * _RAYS, self._tree.n)])[0]
        away = normals * np.sign(dots(places - self.station, normals))[:, None]
        return np.where(
            angles[:, :1] <= steps, np.einsum("nki,ni->nk", self.points[rows] - places[:, None], away), np.nan
        )

    def faces(self, places: Points, normals: Points) -> NDArray[np.bool_]:
        return dots(self.station - places, normals) > 0

    def _directions(self, places: Points) -> Points:
        rays = places - self.station
        return rays / (np.sqrt(dots(rays, rays))[:, None] + np.finfo(float).tiny)
