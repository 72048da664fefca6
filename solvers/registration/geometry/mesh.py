"""A triangle mesh as a surface: exact closest points and ray casting, by libigl's tree of bounding boxes."""

import os
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.surface import Projection

Triangles = NDArray[np.int64]

# A triangle this flat, as its height over its base, is a line in single precision and has no normal.
_MIN_ASPECT = 1e-7
# libigl misses a triangle whose area times the ray's length is under 1e-6, so rays are made this long for the size.
_RAY_VOLUME = 1e9


class Mesh(NamedTuple):
    """Vertices (n, 3), and the three vertex numbers of each triangle (m, 3)."""

    vertices: Points
    triangles: Triangles

    @property
    def area(self) -> float:
        first, second, third = (self.vertices[corners] for corners in self.triangles.T)
        return float(np.nansum(np.linalg.norm(np.cross(second - first, third - first), axis=1)) / 2)


class MeshSurface:
    """The triangles of a mesh that have an area, whatever their winding and however they are joined.

    Attributes:
        normals, areas: Of each triangle; the normal follows the winding.
        size: The diagonal of the bounding box.
        resolution: The finest detail that the surface holds, which for a mesh has no limit.
    """

    resolution = 0.0

    def __init__(self, mesh: Mesh) -> None:
        # Vertices that are not finite would poison libigl's boxes even where no triangle uses them.
        is_finite = np.asarray(np.isfinite(mesh.vertices).all(axis=1))
        self.vertices = np.ascontiguousarray(np.where(is_finite[:, None], mesh.vertices, 0.0))
        triangles = mesh.triangles if is_finite.all() else mesh.triangles[is_finite[mesh.triangles].all(axis=1)]
        origin, first, second = (self.vertices.take(corners, axis=0) for corners in triangles.T)
        first -= origin
        second -= origin
        normals = np.cross(first, second)
        lengths = np.sqrt(dots(normals, normals))
        has_area = lengths > _MIN_ASPECT * np.maximum(dots(first, first), dots(second, second))
        if not has_area.any():
            raise InputError("the mesh's faces have no area")
        if not has_area.all():
            triangles, normals, lengths = triangles[has_area], normals[has_area], lengths[has_area]
        self.triangles = np.array(triangles, dtype=np.int64, order="C")
        self.normals, self.areas = normals / lengths[:, None], lengths / 2
        is_used = np.bincount(self.triangles.ravel(), minlength=len(self.vertices)) > 0
        self.size = float(np.linalg.norm([np.ptp(axis[is_used]) for axis in self.vertices.T]))
        self._tree = libigl().AABB()
        self._tree.init(self.vertices, self.triangles)

    def closest(self, points: Points) -> tuple[NDArray[np.float64], NDArray[np.int64], Points]:
        """For each finite point, its distance from the mesh, the closest triangle, and the closest point on that."""
        squares, faces, feet = self._tree.squared_distance(self.vertices, self.triangles, np.ascontiguousarray(points))
        return np.sqrt(squares), faces, feet

    def project(self, points: Points) -> Projection:
        distances, faces, feet = self.closest(points)
        offsets, normals = points - feet, self.normals.take(faces, axis=0)
        residuals = dots(offsets, normals)
        # Beyond an edge, the distance grows along the line from that edge and not along the triangle's normal.
        is_beyond = distances - np.abs(residuals) > 1e-9 * self.size
        normals[is_beyond] = offsets[is_beyond] / distances[is_beyond, None]
        return Projection(np.where(is_beyond, distances, residuals), normals, ~is_beyond)

    def cast(self, origins: Points, directions: Points) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """How far each ray, with a unit direction, goes before it meets the mesh, or NaN; and the triangle."""
        length = _RAY_VOLUME / self.size**2
        rays = np.ascontiguousarray(origins), np.ascontiguousarray(directions * length)
        faces, steps, _ = self._tree.intersect_ray_first(self.vertices, self.triangles, *rays)
        return np.where(faces < 0, np.nan, steps * length), faces

    def flip(self, chosen: NDArray[np.bool_]) -> None:
        """Reverse the winding of some triangles."""
        self.triangles[chosen] = self.triangles[chosen, ::-1]
        self.normals[chosen] *= -1


def dots(first: Points, second: Points) -> NDArray[np.float64]:
    """Row by row; on rows of three, several times faster than `np.vecdot`."""
    return np.einsum("ij,ij->i", first, second)


@cache
def libigl() -> ModuleType:
    """The library, which only meshes need. Left alone, it would start a thread for every core of the machine."""
    from alignlab.core.threads import thread_count

    os.environ.setdefault("IGL_NUM_THREADS", str(thread_count()))
    import igl

    return igl
