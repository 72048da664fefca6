"""Points inside a thin feature, whose closest face is not the one that was scanned.

By the closest face, a dent of 0.9 in a wall of 1 measures 0.1, and a missing rib measures half its thickness. Both
would pass. What gives them away is that the scan is one sheet: it runs on from one face of the wall to the other, or it
lies across the rib.
"""

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.inspection.measurement import Values
from alignlab.inspection.mesh_topology import Indices, components
from alignlab.inspection.outside import Solid
from alignlab.solvers.registration.geometry.mesh import dots

_LINKED_POINTS, _PROBED_POINTS, _LINKS = 200_000, 3_000, 10
# Where both faces were scanned, a step of this much of the wall parts the dent from the far face's own points.
_MAX_STEP = 1 / 3
# Four standard deviations of Gaussian noise, in its median absolute value.
_NOISE_MEDIANS = 6
# The cosine between normals that face the same way, and between those of a wall's two faces.
_ALIKE, _OPPOSED = 0.5, -0.95
# As fractions of the mesh's size: the thickest wall that a dent is followed through, and what single precision blurs.
_THIN, _ROUNDING = 0.1, 1e-6
# The gap between the centroids of a point's neighbours on either face, in radii of its neighbourhood. It is about 0.9
# where one sheet steps across the wall, and under 0.5 where scans of both faces overlap.
_MIN_SEPARATION = 0.7


def from_scanned_faces(points: Points, distances: Values, normals: Points, solid: Solid) -> None:
    """Change the signed distances from the closest faces, and their outward normals, wherever those are wrong."""
    if len(points) > _LINKS:
        sizes = np.abs(distances[:: 1 + len(points) // _LINKED_POINTS])
        noise = max(_NOISE_MEDIANS * np.quantile(sizes, 0.25) * 2, _ROUNDING * solid.surface.size)
        _across_features(points, distances, normals, solid, noise)
        _through_walls(points, distances, normals, solid)


def _across_features(points: Points, distances: Values, normals: Points, solid: Solid, noise: float) -> None:
    """Where the scan is flat and lies across its closest face, measure along its own normal."""
    # Among a million points, a few pass the first limit by chance, but none this one.
    if not (distances < -1.5 * noise).any():
        return
    rows = np.flatnonzero(distances < -noise)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    for batch in np.array_split(rows, 1 + len(rows) // _LINKED_POINTS):
        neighbours = tree.query(points[batch], min(2 * _LINKS, tree.n))[1]
        offsets = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
        variances, axes = np.linalg.eigh(offsets.mT @ offsets)
        is_across = (variances[:, 0] < 0.03 * variances[:, 1]) & (np.abs(dots(axes[..., 0], normals[batch])) < _ALIKE)
        batch, own = batch[is_across], axes[is_across, :, 0]
        # The scan faces the same way as the model does around the feature, where it lies on the surface.
        on_surface = np.flatnonzero(np.abs(distances) <= noise)[:: 1 + len(points) // _LINKED_POINTS]
        if len(batch) and len(on_surface):
            around = on_surface[
                KDTree(points[on_surface]).query(points[batch], range(1, min(4 * _LINKS, len(on_surface)) + 1))[1]
            ]
            own *= np.sign(np.einsum("ni,nki->n", own, normals[around]))[:, None]
            lengths, faces = solid.exits(points[batch], own)
            is_found = np.isfinite(lengths) & (dots(faces, own) > _ALIKE)
            distances[batch[is_found]], normals[batch[is_found]] = -lengths[is_found], own[is_found]


def _through_walls(points: Points, distances: Values, normals: Points, solid: Solid) -> None:
    """Measure each piece of the scan that has crossed a wall from the face that it came from."""

    def walls(rows: Indices) -> tuple[Values, Points]:
        """The solid's thickness behind each point's foot, NaN for an open sheet; and the middle of that wall."""
        clearance, feet = _ROUNDING * solid.surface.size, points[rows] - distances[rows, None] * normals[rows]
        thicknesses = solid.exits(feet - clearance * normals[rows], -normals[rows])[0] + clearance
        return thicknesses, feet - thicknesses[:, None] / 2 * normals[rows]

    rows, thin = np.random.default_rng(0).permutation(len(points))[:_LINKED_POINTS], _THIN * solid.surface.size
    if not (walls(rows[:_PROBED_POINTS])[0] < thin).any():
        return
    thicknesses, middles = walls(rows)
    is_thin = thicknesses < thin
    rows, middles, thicknesses = rows[is_thin], middles[is_thin], thicknesses[is_thin]
    if len(rows) <= _LINKS:
        return
    gaps, neighbours = KDTree(middles, balanced_tree=False).query(middles, _LINKS + 1)
    crossed = _crossed_pieces(middles, neighbours[:, 1:], distances[rows], normals[rows], thicknesses)
    if not len(crossed):
        return

    # Each point of the whole scan goes with the nearest that has crossed, if the two would have been linked.
    reach = 1.5 * np.median(gaps[crossed, -1])
    nearest = KDTree(points[rows[crossed]]).query(points, distance_upper_bound=reach)[1]
    near = np.flatnonzero(nearest < len(crossed))
    guides, own = rows[crossed[nearest[near]]], walls(near)[0]
    has_crossed = (dots(normals[near], normals[guides]) > _ALIKE) & (
        np.abs(distances[near] - distances[guides]) < own / 2
    )
    # Over a rib, the next face behind is not the other side of this wall.
    has_crossed &= own < 2 * np.median(thicknesses[crossed])
    distances[near[has_crossed]] = -(own + distances[near])[has_crossed]
    normals[near[has_crossed]] *= -1


def _crossed_pieces(
    middles: Points, neighbours: Indices, distances: Values, normals: Points, thicknesses: Values
) -> Indices:
    """The rows of each smooth piece that runs on into one on the other face of its wall, which has more points on that.

    It does so if both reach the wall's middle together, or if they abut without overlapping.
    """
    first, second = np.repeat(np.arange(len(distances)), neighbours.shape[1]), neighbours.ravel()
    cosines = np.einsum("ni,nki->nk", normals, normals[neighbours]).ravel()
    steps = np.abs(distances[first] - distances[second]) / thicknesses[first]
    # Points that fill the wall's volume are no sheet.
    if not (cosines > _ALIKE).any() or np.median(steps[cosines > _ALIKE]) > _MAX_STEP / 2:
        return first[:0]
    is_linked, is_opposed = (cosines > _ALIKE) & (steps < _MAX_STEP), cosines < _OPPOSED
    pieces = components(first[is_linked], second[is_linked], len(distances))
    sizes, by_point = np.bincount(pieces), is_opposed.reshape(neighbours.shape)
    contact = np.flatnonzero(np.abs(by_point.mean(axis=1) - 0.5) <= 0.25)
    offsets, across = middles[neighbours[contact]] - middles[contact, None], by_point[contact]
    weights = across / across.sum(axis=1, keepdims=True) - ~across / (~across).sum(axis=1, keepdims=True)
    separations = np.linalg.norm(np.einsum("nk,nki->ni", weights, offsets), axis=1)
    margins = separations / (np.linalg.norm(offsets[:, -1], axis=1) + np.finfo(float).tiny) - _MIN_SEPARATION
    abuts = ((np.bincount(pieces[contact], margins, len(sizes)) > 0.5) & (sizes >= _LINKS))[pieces[first]]
    is_midway = np.abs(distances + thicknesses / 2) < thicknesses / 4
    runs_on = is_opposed & (abuts | (is_midway[first] & is_midway[second]))
    support = np.bincount(pieces, np.abs(distances) < thicknesses / 4)[pieces]
    return np.flatnonzero(np.isin(pieces, pieces[first[runs_on & (support[second] > support[first])]]))
