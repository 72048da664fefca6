"""Proposals from colour: discs of one cloud's texture are correlated with the other's, at every rotation.

One matched disc gives a whole pose, by its centre, its normal and its rotation about that.
"""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses, make_pose
from alignlab.solvers.registration.auto.ppf import local_frames
from alignlab.solvers.registration.geometry.correspondences import nearest_rows
from alignlab.solvers.registration.geometry.photometric import TexturedPair
from alignlab.solvers.registration.geometry.surfels import Surfels
from alignlab.solvers.registration.geometry.texture import Texture

# A disc is sampled on rings of these radii, in spacings.
_RINGS, _ANGLES = np.array([1.8, 3.6, 5.4]), 24
_DISCS, _MAX_PLACES, _DISCS_AT_ONCE = 96, 5_000, 16


def texture_poses(pair: TexturedPair) -> Poses:
    """A pose for each of some textured points of the moving cloud, the best correlated first."""
    moving, fixed = pair.moving, pair.fixed
    spacing = max(moving.spacing, fixed.spacing)
    # Channels mostly rise and fall together, so the blend of them that varies most stands for all.
    blend = np.linalg.eigh(pair.moving_texture.values.T @ pair.moving_texture.values).eigenvectors[:, -1]
    # The rows are in random order, so these are spread over the parts that have a texture.
    contrasts = np.abs(pair.moving_texture.values @ blend * pair.moving_texture.weights)[
        moving.neighbours[: 4 * _DISCS]
    ].sum(axis=1)
    centres, places = np.argsort(-contrasts, kind="stable")[:_DISCS], np.arange(min(len(fixed.points), _MAX_PLACES))
    own_frames, other_frames = local_frames(moving.normals[centres]), local_frames(fixed.normals[places])
    own = _discs(moving, pair.moving_texture, blend, centres, own_frames, spacing)
    other = _discs(fixed, pair.fixed_texture, blend, places, other_frames, spacing).reshape(len(places), -1)

    # Seen from its other side, a disc runs the other way round.
    sides, turns = np.repeat([1, -1], _ANGLES), np.tile(np.arange(_ANGLES), 2)
    turned = own[:, :, sides[:, None] * (np.arange(_ANGLES) - turns[:, None]) % _ANGLES].swapaxes(1, 2)
    best, correlations = [], []
    for some in np.array_split(turned, 1 + len(turned) // _DISCS_AT_ONCE):
        scores = (some.reshape(-1, other.shape[1]) @ other.T).reshape(len(some), -1)
        best += scores.argmax(axis=1).tolist()
        correlations += scores.max(axis=1).tolist()
    variants, rows = np.divmod(best, len(places))
    angles, about_normal = 2 * np.pi * turns[variants] / _ANGLES, np.zeros((len(centres), 3, 3))
    about_normal[:, 0, 0], about_normal[:, 1, 0] = np.cos(angles), np.sin(angles)
    about_normal[:, 0, 1], about_normal[:, 1, 1], about_normal[:, 2, 2] = -np.sin(angles), np.cos(angles), 1
    about_normal[:, :, 1:] *= sides[variants, None, None]
    rotations = other_frames[rows].mT @ about_normal @ own_frames
    poses = make_pose(rotations, fixed.points[rows] - np.vecdot(rotations, moving.points[centres, None]))
    return poses[np.argsort(np.negative(correlations), kind="stable")]


def _discs(
    surfels: Surfels, texture: Texture, blend: NDArray, rows: NDArray[np.intp], frames: NDArray, spacing: float
) -> NDArray[np.float32]:
    """The texture around these points, shape (rows, rings, angles), each of unit length; zero off the surface."""
    angles = 2 * np.pi * np.arange(_ANGLES) / _ANGLES
    around = spacing * _RINGS[:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    samples = (around.reshape(-1, 2) @ frames[:, :2] + surfels.points[rows, None]).reshape(-1, 3)
    nearest = nearest_rows(surfels, samples)
    gaps = samples - surfels.points[nearest]
    is_on = (nearest >= 0) & (np.einsum("ij,ij->i", gaps, gaps) < (2 * spacing) ** 2)
    discs = ((texture.values @ blend * texture.weights)[nearest] * is_on).reshape(len(rows), len(_RINGS), _ANGLES)
    discs *= np.sqrt(_RINGS, dtype=np.float32)[:, None]
    return discs / (np.linalg.norm(discs, axis=(1, 2), keepdims=True) + np.float32(1e-12))
