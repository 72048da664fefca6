"""A prior on the rotation between two scans of a built place, whose large planes are parallel or perpendicular.

It is the Manhattan-world assumption, with a robust kernel so that planes at other angles take no part.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Points, Poses
from alignlab.solvers.registration.geometry.gauss_newton import NormalEquations, normal_equations

_DIRECTIONS, _CANDIDATES, _MEAN_SHIFTS = 5, 64, 3
# In radians: the kernel on a plane's normals, the angle between distinct planes, and the kernel on two planes' angle.
_NORMAL_SPREAD, _SEPARATION, _ANGLE_SCALE = 0.12, 0.35, 0.16


class PlaneDirections(NamedTuple):
    """The commonest normals (k, 3) of a scan, and the fraction of its points that have each."""

    normals: Points
    fractions: NDArray[np.float64]

    @staticmethod
    def of(normals: Points) -> "PlaneDirections":
        """By mean shift, from normals in a random order whose signs do not matter."""
        modes: list[Points] = []
        fractions, count = [], len(normals)
        while len(normals) and len(modes) < _DIRECTIONS:
            mode = normals[_closeness(normals[:_CANDIDATES], normals).sum(axis=1).argmax()]
            for _ in range(_MEAN_SHIFTS):
                weights = _closeness(mode, normals)
                mode = np.linalg.eigh(weights * normals.T @ normals).eigenvectors[:, -1]
            modes.append(mode)
            fractions.append(weights.sum() / count)
            normals = normals[np.abs(normals @ mode) < np.cos(_SEPARATION)]
        return PlaneDirections(np.array(modes), np.array(fractions))


def squareness(moving: PlaneDirections, fixed: PlaneDirections, poses: Poses) -> NormalEquations:
    """The residual of the angles between each scan's planes and the other's, from the nearer of 0 and 90 degrees."""
    (pose,) = poses
    # Each fixed normal, and then two directions across it, in the moving scan's frame.
    frames = np.linalg.svd((fixed.normals @ pose[:3, :3])[:, None]).Vh
    cosines = np.einsum("mi,fai->mfa", moving.normals, frames)
    is_parallel = np.square(cosines[..., :1]) > 0.5
    is_counted = is_parallel != [True, False, False]
    squared_angles = np.square(cosines * is_counted).sum(axis=-1, keepdims=True)
    # A scan that is mostly not planes says little about its planes' angles.
    areas = np.outer(*(np.sqrt(each.fractions) * each.fractions.sum() for each in (moving, fixed)))[..., None]
    weights = areas * is_counted / (1 + squared_angles / _ANGLE_SCALE**2) ** 2
    normals, directions = (each.reshape(-1, 3) for each in np.broadcast_arrays(moving.normals[:, None, None], frames))
    equations = normal_equations(normals, directions, cosines.ravel(), weights.ravel())
    # A direction is moved only by the rotation.
    equations[3:], equations[:, 3:7] = 0, 0
    return equations[None]


def _closeness(modes: Points, normals: Points) -> NDArray[np.float64]:
    return np.exp((np.square(modes @ normals.T) - 1) / (2 * _NORMAL_SPREAD**2))
