"""Normal estimation, by fitting a plane to each point's neighbourhood."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit
from alignlab.core.poses import Points


def fit_planes(points: Points, neighbours: NDArray[np.int32]) -> tuple[Points, NDArray[np.float64]]:
    """The unit normal of each neighbourhood, of either sign, and its points' RMS distance from their plane."""
    normals, roughness = np.empty_like(points), np.empty(len(points))
    _fit_planes(points, neighbours, normals, roughness)
    return normals, roughness


def patch_normals(patches: NDArray[np.float64]) -> Points:
    """The direction of least variance, of either sign, of each patch of points (n, k, 3)."""
    offsets = patches - patches.mean(axis=1, keepdims=True)
    return np.linalg.eigh(offsets.mT @ offsets).eigenvectors[:, :, 0]


def outward_normals(tree: KDTree, neighbours: int) -> Points:
    """The normal at each of the tree's points, oriented away from the cloud's centroid."""
    normals = patch_normals(tree.data[tree.query(tree.data, range(1, min(neighbours, tree.n) + 1))[1]])
    points_inwards = np.einsum("ij,ij->i", normals, tree.data - tree.data.mean(axis=0)) < 0
    return np.where(points_inwards[:, None], -normals, normals)


@jit(error_model="numpy")
def _fit_planes(points: Points, neighbours: np.ndarray, normals: Points, roughness: np.ndarray) -> None:
    """The smallest eigenpair of each neighbourhood's scatter, in closed form: a batched `eigh` is ten times slower."""
    count = neighbours.shape[1]
    for row in range(len(points)):
        sx = sy = sz = xx = xy = xz = yy = yz = zz = 0.0
        for column in range(count):
            other = neighbours[row, column]
            x = points[other, 0] - points[row, 0]
            y = points[other, 1] - points[row, 1]
            z = points[other, 2] - points[row, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        xx, yy, zz = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
        xy, xz, yz = xy - sx * sy / count, xz - sx * sz / count, yz - sy * sz / count

        # The trigonometric solution of the characteristic cubic.
        mean = (xx + yy + zz) / 3
        a, b, c = xx - mean, yy - mean, zz - mean
        spread = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-100
        determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
        angle = np.arccos(min(max(determinant / (2 * spread * spread * spread), -1.0), 1.0)) / 3
        smallest = mean + 2 * spread * np.cos(angle + 2 * np.pi / 3)
        roughness[row] = np.sqrt(max(smallest, 0.0) / count)

        # Every column of the adjugate of (scatter - smallest I) is parallel to the normal; the longest is most exact.
        a, b, c = xx - smallest, yy - smallest, zz - smallest
        x, y, z = b * c - yz * yz, xz * yz - xy * c, xy * yz - xz * b
        if a * c - xz * xz > max(x, a * b - xy * xy):
            x, y, z = y, a * c - xz * xz, xy * xz - a * yz
        elif a * b - xy * xy > x:
            x, y, z = z, xy * xz - a * yz, a * b - xy * xy
        length = np.sqrt(x * x + y * y + z * z)
        if length == 0:
            x, length = 1.0, 1.0
        normals[row, 0], normals[row, 1], normals[row, 2] = x / length, y / length, z / length
