"""A scan at full resolution in about three megabytes: its facets, some of its raw points, and a station's panorama."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.downsample import one_per_voxel
from alignlab.solvers.registration.geometry.facets import Facets, make_facets, match_facets
from alignlab.solvers.registration.geometry.panorama import Panorama

# The points that facets are fitted to. A station needs more, since most of its points lie within a few metres.
MAX_POINTS, MAX_STATION_POINTS = 150_000, 1_000_000
# The kept points are one for each voxel of this size, in fine voxels.
_VOXEL, _MAX_KEPT = 0.5, 40_000
BATCH = 1_000
# Farther points, in radii, are strays that would unbalance the facets' tree.
_MAX_DISTANCE = 100


class Detail(NamedTuple):
    """All in the scan's local coordinates.

    Attributes:
        points: Raw points, spread evenly over the surfaces. Each `BATCH` of them is a random sample.
        own_facets: The facet that each of them lies on, or -1.
        viewpoint: Where the scanner stood, if that is known. The facets' normals then face it.
    """

    facets: Facets
    points: NDArray[np.float32]
    own_facets: NDArray[np.int32]
    viewpoint: Points | None
    panorama: Panorama | None

    @staticmethod
    def of(
        points: Points,
        voxel: float,
        max_noise: float,
        viewpoint: Points | None,
        station_axes: NDArray[np.float64] | None,
        rng: np.random.Generator,
    ) -> "Detail | None":
        """None if the noise exceeds `max_noise`. `voxel` is the size of the fine ones. The points are reordered."""
        is_near = np.einsum("ij,ij->i", points, points) < _MAX_DISTANCE**2
        facets = make_facets(points := points if is_near.all() else points[is_near], viewpoint)
        if facets is None or facets.noise > max_noise:
            return None
        spread = one_per_voxel(points, _VOXEL * voxel)
        # Within each batch the points keep the tree's order, in which they descend it twice as fast.
        order = rng.permutation(len(spread))[:_MAX_KEPT]
        kept = spread[order[np.lexsort((order, np.arange(len(order)) // BATCH))]].astype(np.float32)
        rows, heights = match_facets(facets, kept, np.eye(4), 0)
        own = np.where(np.abs(heights) < 5 * facets.noise, rows, -1)
        panorama = None if station_axes is None or viewpoint is None else Panorama.of(points, viewpoint, station_axes)
        return Detail(facets, kept, own, viewpoint, panorama)
