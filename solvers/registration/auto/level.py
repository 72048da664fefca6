"""A scan at one resolution, with all that proposing and verifying need to know of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Points
from alignlab.solvers.registration.auto.settings import Settings
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.geometry.visibility import FreeSpace, View, carve_free_space, facing

# Distinctiveness is an input of the verifier, whose weights hold only for this definition. Each point is compared with
# a sample of its cloud, within a squared sine between normals and a distance in spacings.
_COMPARED_POINTS, _PARALLEL_TOLERANCE, _COPLANAR_TOLERANCE = 256, 0.08, 1.5
# The least frequency caps the weight of the rarest points. The exponent best told true from false poses of rooms.
_MIN_FREQUENCY, _PARALLEL_EXPONENT = 0.04, 1.5
# As many planes as any view of a box on a floor shows, chosen from the tangent planes of this many points.
_MAIN_PLANES, _PLANE_CANDIDATES = 4, 64


class Level(NamedTuple):
    """It holds only arrays and numbers, so that Numba functions can take it.

    Attributes:
        surfels: Their normals face the viewpoint.
        is_single_view: Whether one viewpoint sees most of it. If not, normals' signs mean nothing and no space is free.
        distinctiveness: A weight for each point, 1 on average: high where few others are parallel or coplanar to it.
        rarity: The mean of that weight before it was scaled to 1, which is low for a bare scene.
        planes: For each point, which of the cloud's few largest planes it lies on, from 0; or -1.
        offsets: From each point to the centroid of its neighbours. They are long at a boundary, and at a crease.
        interior: For each point, from 0 on the cloud's boundary to 1 where it has neighbours all round.
        order: The rows in a random order that favours distinctive points.
    """

    surfels: Surfels
    is_single_view: bool
    free_space: FreeSpace
    distinctiveness: NDArray[np.float64]
    rarity: float
    planes: NDArray[np.int8]
    offsets: Points
    interior: NDArray[np.float64]
    order: NDArray[np.intp]

    @staticmethod
    def of(surfels: Surfels, view: View, settings: Settings, rng: np.random.Generator) -> "Level":
        is_single_view = (view.is_known or view.visible >= settings.min_visible) and settings.runs("visibility")
        surfels = facing(surfels, view.viewpoint)
        free_space = carve_free_space(surfels, view if is_single_view else None)
        rarities, offsets = _rarities(surfels), surfels.points[surfels.neighbours].mean(axis=1) - surfels.points
        weights = rarities / (rarity := float(rarities.mean()))
        # Sorting by these keys samples without replacement, in proportion to the weights.
        order = np.argsort(rng.exponential(size=len(weights)) / weights**settings.keypoint_exponent)
        interior = np.exp(-((2 * np.linalg.norm(offsets, axis=1) / surfels.spacings) ** 4))
        planes = _main_planes(surfels)
        return Level(surfels, is_single_view, free_space, weights, rarity, planes, offsets, interior, order)

    @property
    def relief(self) -> float:
        """The fraction of the points that lie on none of the main planes."""
        return float((self.planes < 0).mean())

    @property
    def keypoints(self) -> Surfels:
        return self.surfels.sample(self.order)

    def scaled(self, factor: float) -> "Level":
        surfels, free_space = self.surfels.scaled(factor), self.free_space.scaled(factor)
        return self._replace(surfels=surfels, free_space=free_space, offsets=factor * self.offsets)


def _main_planes(surfels: Surfels) -> NDArray[np.int8]:
    points, normals = (values.astype(np.float32) for values in (surfels.points, surfels.normals))
    candidates = normals[:_PLANE_CANDIDATES]
    heights = candidates @ points.T - np.vecdot(candidates, points[:_PLANE_CANDIDATES])[:, None]
    is_on = ((np.abs(heights) < surfels.spacing) & (np.abs(candidates @ normals.T) > 0.7)).astype(np.float32)
    planes = np.full(len(points), -1, np.int8)
    for number in range(_MAIN_PLANES):
        planes[(planes < 0) & (is_on[(is_on @ (planes < 0)).argmax()] > 0)] = number
    return planes


def _rarities(surfels: Surfels) -> NDArray[np.float64]:
    compared = np.vstack([surfels.points[:_COMPARED_POINTS].T, surfels.normals[:_COMPARED_POINTS].T])
    alike, distance = np.empty((2, len(surfels.points))), _COPLANAR_TOLERANCE * surfels.spacing
    _count_alike(surfels.points, surfels.normals, np.ascontiguousarray(compared), distance, alike)
    parallel, coplanar = alike + _MIN_FREQUENCY
    return parallel**-_PARALLEL_EXPONENT / coplanar


@jit(error_model="numpy", fastmath=True, nogil=True)
def _count_alike(points: Points, normals: Points, compared: np.ndarray, distance: float, alike: np.ndarray) -> None:
    """The fractions of the compared points (6, k) that are parallel, and coplanar, to each point, by soft weights."""
    for row in range(len(points)):
        nx, ny, nz = normals[row, 0], normals[row, 1], normals[row, 2]
        offset = nx * points[row, 0] + ny * points[row, 1] + nz * points[row, 2]
        parallel = coplanar = 0.0
        for other in range(compared.shape[1]):
            cosine = nx * compared[3, other] + ny * compared[4, other] + nz * compared[5, other]
            residual = nx * compared[0, other] + ny * compared[1, other] + nz * compared[2, other] - offset
            weight = max(1 - (1 - cosine * cosine) / (8 * _PARALLEL_TOLERANCE), 0.0) ** 8
            parallel += weight
            coplanar += weight / (1 + (residual / distance) ** 4)
        alike[0, row], alike[1, row] = parallel / compared.shape[1], coplanar / compared.shape[1]
