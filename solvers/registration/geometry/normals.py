"""Normal estimation, by fitting a plane to each point's neighbourhood."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit
from alignlab.core.poses import Points

# With the scatter scaled to a trace of 1, an adjugate this small is rounding error.
_LINE_THRESHOLD = 1e-12


def fit_planes(points: Points, neighbourhoods: NDArray[np.integer]) -> tuple[Points, NDArray[np.float64]]:
    """Fit a plane to each neighbourhood, given as rows of `points`, shape (n, k).

    Returns:
        The unit normals (n, 3), of either sign, and the RMS distance (n,) of each neighbourhood from its plane.
    """
    normals, roughness = np.empty((len(neighbourhoods), 3)), np.empty(len(neighbourhoods))
    _fit_planes(points, neighbourhoods.astype(np.intp, copy=False), normals, roughness)
    return normals, roughness


def outward_normals(tree: KDTree, neighbours: int) -> Points:
    """The normal at each of the tree's points, oriented away from the cloud's centroid."""
    normals, _ = fit_planes(tree.data, tree.query(tree.data, range(1, min(neighbours, tree.n) + 1))[1])
    points_inwards = np.einsum("ij,ij->i", normals, tree.data - tree.data.mean(axis=0)) < 0
    return np.where(points_inwards[:, None], -normals, normals)


@jit(error_model="numpy", nogil=True)
def _fit_planes(points: Points, neighbourhoods: np.ndarray, normals: Points, roughness: np.ndarray) -> None:
    """The smallest eigenpair of each neighbourhood's scatter, in closed form: a batched `eigh` is ten times slower."""
    count = neighbourhoods.shape[1]
    for row in range(len(neighbourhoods)):
        first = neighbourhoods[row, 0]
        sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
        for column in range(count):
            other = neighbourhoods[row, column]
            x = points[other, 0] - points[first, 0]
            y = points[other, 1] - points[first, 1]
            z = points[other, 2] - points[first, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        xx, yy, zz = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
        xy, xz, yz = xy - sx * sy / count, xz - sx * sz / count, yz - sy * sz / count

        # What follows takes fourth powers, which would overflow or underflow in extreme units.
        trace = max(xx + yy + zz, 1e-300)
        xx, xy, xz, yy, yz, zz = xx / trace, xy / trace, xz / trace, yy / trace, yz / trace, zz / trace

        # The trigonometric solution of the characteristic cubic.
        mean = (xx + yy + zz) / 3
        a, b, c = xx - mean, yy - mean, zz - mean
        spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-100
        determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
        angle = np.arccos(min(max(determinant / (2 * spread * spread * spread), -1.0), 1.0)) / 3
        smallest = mean + 2 * spread * np.cos(angle + 2 * np.pi / 3)
        roughness[row] = np.sqrt(max(smallest, 0.0) * trace / count)

        # Every column of the adjugate of (scatter - smallest I) is parallel to the normal; the longest is most exact.
        a, b, c = xx - smallest, yy - smallest, zz - smallest
        x, y, z = b * c - yz * yz, xz * yz - xy * c, xy * yz - xz * b
        if a * c - xz * xz > max(x, a * b - xy * xy):
            x, y, z = y, a * c - xz * xz, xy * xz - a * yz
        elif a * b - xy * xy > x:
            x, y, z = z, xy * xz - a * yz, a * b - xy * xy
        length = np.sqrt(x * x + y * y + z * z)
        if length < _LINE_THRESHOLD:
            # The points lie on a line or coincide, so any direction at right angles to the line will do.
            azimuth = np.arctan2(2 * xy, xx - yy) / 2
            x, y, z, length = -np.sin(azimuth), np.cos(azimuth), 0.0, 1.0
        normals[row, 0], normals[row, 1], normals[row, 2] = x / length, y / length, z / length
