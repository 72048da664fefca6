"""How a mesh's triangles are joined, and which of their sides is the outside.

Edge j of triangle f runs from its corner j to the next, and is *half-edge* 3 f + j. A *patch* is a set of triangles
connected through edges that exactly two of them share.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from alignlab.core.duplicates import distinct_rows
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface, Triangles

Indices = NDArray[np.intp]

_RAYS_IN_ALL, _MOST_RAYS_A_PATCH, _FEWEST_RAYS_A_PATCH = 100_000, 256, 2
# A patch is turned over if its back sees this many times more sky than its front. A bowl's ratio is 2.
_SKY_RATIO = 3
# Rays start this far off the surface, so that they miss a second copy of it; as a fraction of the mesh's size.
_RAY_CLEARANCE = 1e-5


def twin_half_edges(triangles: Triangles) -> Indices:
    """For each half-edge, the other one on the same edge; -1 where there is none, or more than one."""
    starts, ends = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (triangles.max(initial=0) + 1) + np.maximum(starts, ends)
    order = np.argsort(keys)
    repeats = np.concatenate([[False], np.diff(keys[order]) == 0, [False]])
    places = np.flatnonzero(repeats[1:-1] & ~repeats[:-2] & ~repeats[2:])
    twins, first, second = np.full(len(keys), -1), order[places], order[places + 1]
    twins[first], twins[second] = second, first
    return twins


def welded(mesh: Mesh) -> tuple[Mesh, Indices]:
    """The mesh with coincident vertices joined and one copy of each triangle, as the first was wound; and its twins."""
    twins = twin_half_edges(mesh.triangles)
    if (twins >= 0).all():
        return mesh, twins
    first_rows, numbers = distinct_rows(mesh.vertices)
    if len(first_rows) < len(numbers):
        mesh = Mesh(mesh.vertices[first_rows], numbers[mesh.triangles])
        twins = twin_half_edges(mesh.triangles)
    # A repeated triangle crowds its edges, which then have no twins.
    suspects = np.unique(np.flatnonzero(twins < 0) // 3)
    if len(suspects):
        originals, _ = distinct_rows(np.sort(mesh.triangles[suspects], axis=1).astype(np.float64))
        if len(originals) < len(suspects):
            mesh = Mesh(mesh.vertices, np.delete(mesh.triangles, np.delete(suspects, originals), axis=0))
            twins = twin_half_edges(mesh.triangles)
    return mesh, twins


def orient_outwards(surface: MeshSurface, twins: Indices) -> tuple[Indices, int]:
    """Wind every triangle so that its normal points out of the solid. Returns the new twins and the number of patches.

    Each patch is first wound as most of its area is. It is then turned over if rays escape from its back and hardly
    from its front (Takayama et al. 2014). So an open sheet keeps the file's side. An enclosed patch, which may be a
    cavity or an inner part, keeps it too, unless the visible patches show that the whole file is inside out.
    """
    patches, is_flipped = _wind_alike(surface, twins)
    front, back = _sky_seen(surface, patches, np.where(is_flipped, -1.0, 1.0))
    is_reversed, is_enclosed = back > _SKY_RATIO * front, front + back == 0
    areas = np.bincount(patches, surface.areas)
    is_reversed[is_enclosed] = areas[is_reversed].sum() > areas[~is_enclosed].sum() / 2
    is_flipped ^= is_reversed[patches]
    if is_flipped.any():
        surface.flip(is_flipped)
        twins = twin_half_edges(surface.triangles)
    return twins, len(areas)


def _wind_alike(surface: MeshSurface, twins: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """Each triangle's patch, and whether it is wound against most of that."""
    count, starts = len(surface.triangles), surface.triangles.ravel()
    shared = np.flatnonzero(twins > np.arange(len(twins)))
    first, second = shared // 3, twins[shared] // 3
    # Triangles that are wound alike run along their common edge in opposite directions.
    disagree = starts[shared] == starts[twins[shared]]
    if not disagree.any():
        return components(first, second, count), np.zeros(count, np.bool_)
    # In the double cover, node f is a triangle as it is, and node count + f the same triangle flipped.
    sheets = components(
        np.concatenate([first, first + count]),
        np.concatenate([second + count * disagree, second + count * ~disagree]),
        2 * count,
    )
    as_given, flipped = sheets[:count], sheets[count:]
    votes = np.bincount(as_given, surface.areas, sheets.max() + 1)
    is_outvoted = (votes[flipped] > votes[as_given]) | ((votes[flipped] == votes[as_given]) & (flipped < as_given))
    return np.unique(np.minimum(as_given, flipped), return_inverse=True)[1], is_outvoted


def _sky_seen(surface: MeshSurface, patches: Indices, signs: NDArray[np.float64]) -> NDArray[np.int64]:
    """How many of its random rays escape from the front and from the back of each patch, shape (2, patches)."""
    rng, areas = np.random.default_rng(0), np.bincount(patches, surface.areas)
    rays = int(np.clip(_RAYS_IN_ALL // len(areas), _FEWEST_RAYS_A_PATCH, _MOST_RAYS_A_PATCH))
    order = np.argsort(patches, kind="stable")
    draws = np.cumsum(areas)[:, None] - areas[:, None] * rng.uniform(0.001, 0.999, (len(areas), rays))
    faces = order[np.searchsorted(np.cumsum(surface.areas[order]), draws.ravel()).clip(max=len(order) - 1)]
    origins = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), len(faces)), surface.vertices[surface.triangles[faces]])
    normals = surface.normals[faces] * signs[faces, None]
    # A unit normal plus a random unit vector is distributed as the light from a matt surface.
    scatter = rng.normal(size=normals.shape)
    directions = normals + 0.999 * scatter / np.linalg.norm(scatter, axis=1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    clearance = _RAY_CLEARANCE * surface.size * normals
    escapes = [np.isnan(surface.cast(origins + side * clearance, side * directions)[0]) for side in (1, -1)]
    return np.reshape(escapes, (2, len(areas), rays)).sum(axis=2)


def components(first: Indices, second: Indices, count: int) -> Indices:
    """The connected component of each of `count` nodes, where an edge joins `first[i]` and `second[i]`."""
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)
