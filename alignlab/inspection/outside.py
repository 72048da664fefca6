"""Distances from the outside of a solid whose bodies touch or overlap, so that some of their faces are buried."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.inspection.measurement import Values
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS
from alignlab.solvers.registration.geometry.mesh import MeshSurface, dots, libigl

# As a fraction of the mesh's size: bodies that are closer than this touch, as they would but for single precision.
_CONTACT = 2e-5
_MOST_BODIES_CROSSED = 8
_MOST_GUIDES = 4_000
# Towards the faces, edges and corners of a cube.
_DIRECTIONS = np.unique(CUBE_ROTATIONS @ np.tril(np.ones((3, 3))).T, axis=0).mT.reshape(-1, 3)
_DIRECTIONS = np.unique(_DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True), axis=0)


class Solid:
    """The union of a mesh's bodies, which are wound outwards. A mesh of one patch has nothing buried."""

    def __init__(self, surface: MeshSurface, patch_count: int) -> None:
        self.surface, self.has_bodies = surface, patch_count > 1
        self._origin, self._step = surface.vertices[surface.triangles[0, 0]], _CONTACT * surface.size
        if self.has_bodies:
            self._winding = libigl().FastWindingNumberBVH()
            self._winding.init((surface.vertices - self._origin) / surface.size, surface.triangles)

    def contains(self, points: Points) -> NDArray[np.bool_]:
        """By the generalised winding number (Barill et al. 2018), which libigl computes in single precision."""
        if not self.has_bodies or not len(points):
            return np.zeros(len(points), np.bool_)
        return self._winding.winding_number((points - self._origin) / self.surface.size) > 0.5

    def is_buried(self, feet: Points, normals: Points) -> NDArray[np.bool_]:
        """Whether points on the mesh have another body in front of them."""
        return self.contains(feet + self._step * normals)

    def exits(self, origins: Points, directions: Points) -> tuple[Values, Points]:
        """How far rays from inside go until they leave the solid, or NaN; and the normals where they do."""
        lengths, normals, rows = np.zeros(len(origins)), np.zeros_like(origins), np.arange(len(origins))
        for crossed in range(_MOST_BODIES_CROSSED):
            lengths[rows] += self._step * bool(crossed)
            steps, faces = self.surface.cast(origins[rows] + lengths[rows, None] * directions[rows], directions[rows])
            lengths[rows], normals[rows] = lengths[rows] + steps, self.surface.normals[faces]
            rows = rows[~np.isnan(steps)]
            rows = rows[self.contains(origins[rows] + (lengths[rows, None] + self._step) * directions[rows])]
            if not len(rows):
                break
        return lengths, normals

    def depths(self, points: Points, normals: Points) -> tuple[Values, Points]:
        """For points inside whose closest faces are buried and have these normals: the way to the nearest outside.

        Rays in all directions find the nearest face that is not buried, and a last one goes straight towards it. Of
        many points only some cast rays, and the rest are measured from the planes that those have found.
        """
        guides = slice(None, None, 1 + len(points) // _MOST_GUIDES)
        fan = np.concatenate([np.tile(_DIRECTIONS, (len(points[guides]), 1, 1)), normals[guides, None]], axis=1)
        lengths, faces = self.exits(np.repeat(points[guides], fan.shape[1], axis=0), fan.reshape(-1, 3))
        shortest = np.nan_to_num(lengths, nan=np.inf).reshape(fan.shape[:2]).argmin(axis=1)
        shortest += fan.shape[1] * np.arange(len(fan))
        ways = points[guides] + lengths[shortest, None] * fan.reshape(-1, 3)[shortest]
        nearest = KDTree(points[guides]).query(points)[1]
        offsets, faces = ways[nearest] - points, faces[shortest][nearest]
        # In a concave corner the straight ray stays inside, and the nearest outside is the corner's own line.
        straight, found = self.exits(points, faces)[0], np.sqrt(dots(offsets, offsets))
        is_straight = straight <= found
        directions = np.where(is_straight[:, None], faces, offsets / (found[:, None] + np.finfo(float).tiny))
        return np.where(is_straight, straight, found), directions
