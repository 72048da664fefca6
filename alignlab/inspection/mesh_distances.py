"""Exact signed distances from a mesh as it comes: open, cracked, with flipped or repeated faces, or inner parts."""

from functools import cached_property

import numpy as np

from alignlab.core.poses import Points
from alignlab.inspection.deep_dents import from_scanned_faces
from alignlab.inspection.measurement import Measurement, SurfaceSample, Values
from alignlab.inspection.mesh_topology import Indices, orient_outwards, twin_half_edges, welded
from alignlab.inspection.outside import Solid
from alignlab.inspection.z_order import map_rows, z_order
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface, dots, libigl

# As fractions of the mesh's size: what single precision blurs, and how far from an edge to feel for another triangle.
_ROUNDING = 1e-6
_PROBE_DISTANCE = 1e-4
_SCREENED_POINTS, _SAMPLES = 100_000, 10_000


def mesh_distances(points: Points, mesh: Mesh, positive: Points | None = None) -> Measurement:
    """Each finite point's distance from the outside of the solid: negative inside it, or behind an open sheet.

    A point beyond the border of an open mesh is material where the model has none, and has a positive distance.

    Args:
        positive: The direction of the positive side, in the place of the mesh's own.
    """
    oriented = _OrientedMesh(mesh)
    solid, table = oriented.solid, map_rows(lambda rows: oriented.measure(points[rows]), z_order(points))
    distances, normals, faces = table[:, 0].copy(), table[:, 1:4], table[:, 4].astype(np.intp)
    if solid.has_bodies:
        rows = _with_buried_feet(points, distances, normals, faces, solid)
        is_inside = solid.contains(points[rows])
        distances[rows[~is_inside]] = np.abs(distances[rows[~is_inside]])
        if len(rows := rows[is_inside]):
            depths, directions = solid.depths(points[rows], solid.surface.normals[faces[rows]])
            is_found = np.isfinite(depths)
            distances[rows[is_found]], normals[rows[is_found]] = -depths[is_found], directions[is_found]
    from_scanned_faces(points, distances, normals, solid)
    if positive is not None:
        signs = np.where(normals @ positive < 0, -1.0, 1.0)
        distances, normals = signs * distances, signs[:, None] * normals
    return Measurement(points, distances, normals, True, _sample(solid, is_oriented=positive is None))


def _with_buried_feet(points: Points, distances: Values, normals: Points, faces: Indices, solid: Solid) -> Indices:
    """The test costs several times the distance itself, so a sample first tells which triangles need it."""

    def buried(rows: Indices) -> Indices:
        feet = points[rows] - distances[rows, None] * normals[rows]
        return rows[solid.is_buried(feet, normals[rows])]

    found = buried(np.arange(0, len(points), stride := 1 + len(points) // _SCREENED_POINTS))
    return found if stride == 1 else buried(np.flatnonzero(np.isin(faces, faces[found])))


def _sample(solid: Solid, is_oriented: bool) -> SurfaceSample:
    """Of the outside, evenly by area."""
    surface, rng = solid.surface, np.random.default_rng(0)
    totals = np.cumsum(surface.areas)
    faces = np.searchsorted(totals, (np.arange(_SAMPLES) + 0.5) * totals[-1] / _SAMPLES)
    points = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), _SAMPLES), surface.vertices[surface.triangles[faces]])
    outside = np.flatnonzero(~solid.is_buried(points, surface.normals[faces]))
    return SurfaceSample(
        points[outside], surface.normals[faces[outside]], np.full(len(outside), totals[-1] / _SAMPLES), is_oriented
    )


class _OrientedMesh:
    """A mesh wound outwards. The side of a point is told by pseudo-normals (Bærentzen and Aanæs 2005)."""

    def __init__(self, mesh: Mesh) -> None:
        mesh, twins = welded(mesh)
        self.surface = MeshSurface(mesh)
        if len(self.surface.triangles) < len(mesh.triangles):
            twins = twin_half_edges(self.surface.triangles)
        twins, patch_count = orient_outwards(self.surface, twins)
        self.solid = Solid(self.surface, patch_count)
        # The triangle across each half-edge, or -1 at a border.
        self._neighbours = twins // 3
        unshared = np.flatnonzero(twins < 0)
        self._neighbours[unshared] = self._touching_triangles(unshared)
        self._is_border_vertex = np.zeros(len(self.surface.vertices), np.bool_)
        self._is_border_vertex[self._ends(np.flatnonzero(self._neighbours < 0))] = True

    def measure(self, points: Points) -> Values:
        """Five columns: the signed distance from the closest triangle, the direction in which it grows, and that."""
        surface = self.surface
        distances, faces, feet = surface.closest(points)
        offsets, normals = points - feet, surface.normals.take(faces, axis=0)
        sides = dots(offsets, normals)
        if len(beyond := np.flatnonzero(distances**2 - sides**2 > (_ROUNDING * surface.size) ** 2)):
            sides[beyond] = np.nan_to_num(
                dots(offsets[beyond], self._pseudo_normals(faces[beyond], feet[beyond])), nan=1
            )
            normals[beyond] = offsets[beyond] / np.copysign(distances, sides)[beyond, None]
        return np.column_stack([np.copysign(distances, sides), normals, faces])

    def _pseudo_normals(self, faces: Indices, feet: Points) -> Points:
        """At points on the triangles' edges or corners; NaN at a border."""
        surface, rows = self.surface, np.arange(len(faces))
        corners = surface.vertices[surface.triangles[faces]]
        edges, spokes = np.roll(corners, -1, axis=1) - corners, feet[:, None] - corners
        edge = (np.linalg.norm(np.cross(edges, spokes), axis=2) / np.linalg.norm(edges, axis=2)).argmin(axis=1)
        across = self._neighbours[3 * faces + edge]
        normals = np.where(across[:, None] < 0, np.nan, surface.normals[faces] + surface.normals[across])
        gaps = np.linalg.norm(spokes, axis=2)
        vertices = surface.triangles[faces, gaps.argmin(axis=1)]
        at_vertex = rows[gaps.min(axis=1) <= _ROUNDING**2 * surface.size]
        if len(at_vertex):
            normals[at_vertex] = self._vertex_normals[vertices[at_vertex]]
        return normals

    @cached_property
    def _vertex_normals(self) -> Points:
        """The triangles' normals, weighted by their angles at the vertex."""
        surface = self.surface
        angles = libigl().internal_angles(surface.vertices, surface.triangles)
        corners, count = surface.triangles.ravel(), len(surface.vertices)
        sums = [np.bincount(corners, (angles * axis[:, None]).ravel(), count) for axis in surface.normals.T]
        return np.where(self._is_border_vertex[:, None], np.nan, np.column_stack(sums))

    def _ends(self, half_edges: Indices) -> Indices:
        """The vertices at which half-edges start and end, shape (2, n)."""
        faces, corners = np.divmod(half_edges, 3)
        return self.surface.triangles[faces, [corners, (corners + 1) % 3]]

    def _touching_triangles(self, half_edges: Indices) -> Indices:
        """A triangle that meets each unshared edge without sharing its vertices, as at a T-junction; else -1.

        Probes above, below and beyond the edge's middle are all as far from the mesh as from it only at a true border.
        """
        if not len(half_edges):
            return half_edges
        surface = self.surface
        starts, ends = surface.vertices[self._ends(half_edges)]
        lengths, normals = np.linalg.norm(ends - starts, axis=1, keepdims=True), surface.normals[half_edges // 3]
        steps = np.minimum(_PROBE_DISTANCE * surface.size, 0.01 * lengths)
        probes = (starts + ends) / 2 + steps * [normals, -normals, np.cross(ends - starts, normals) / lengths]
        distances, faces, _ = (values.reshape(3, len(half_edges), -1) for values in surface.closest(np.vstack(probes)))
        touching = np.take_along_axis(faces, distances.argmin(axis=0)[None], axis=0)[0]
        return np.where(distances.min(axis=0) < 0.99 * steps, touching, -1)[:, 0]
