"""Proposals by point-pair-feature voting, after Drost, Ulrich, Navab and Ilic 2010.

In the frame of a reference point and its normal, a second point has a distance from the normal's axis, a coordinate
along it, and a normal of its own. That feature does not depend on the pose. The fixed cloud's pairs are hashed by it.
Each pair of the moving cloud looks up the pairs with its own feature, and votes for their reference point and for the
angle about the normal that would align the two pairs. A reference point's most-voted match and angle give one pose.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from alignlab.core.jit import jit
from alignlab.core.poses import Points, Poses, make_pose
from alignlab.solvers.registration.auto.settings import SETTINGS
from alignlab.solvers.registration.geometry.correspondences import nearest_rows
from alignlab.solvers.registration.geometry.downsample import voxel_downsample, voxel_downsample_to
from alignlab.solvers.registration.geometry.surface import Surface

# The layout of the hash table. Numba compiles these in, and its cache would miss a change made in another file.
_DISTANCE_BINS = 20
_AZIMUTHS = 256
_ANGLE_BINS = 32
_AZIMUTHS_PER_BIN = _AZIMUTHS // _ANGLE_BINS
# Unit vectors are quantised through tables with this many steps from 0 to 1.
_CIRCLE_STEPS = 32
_SPHERE_STEPS = 8


def _azimuth_table() -> NDArray[np.uint8]:
    steps = np.arange(-_CIRCLE_STEPS, _CIRCLE_STEPS + 1)
    return (np.rint(np.arctan2(steps, steps[:, None]) / (2 * np.pi) * _AZIMUTHS) % _AZIMUTHS).astype(np.uint8)


def _direction_table() -> NDArray[np.uint8]:
    """Quantises a normal to one of 37 evenly spread lines. They include the axes, since right angles are common."""
    lines = np.array([line for line in itertools.product(range(-2, 3), repeat=3) if line > (0, 0, 0)])
    lines = lines[np.isin(np.vecdot(lines, lines), (1, 2, 3, 5, 6))]
    steps = np.arange(-_SPHERE_STEPS, _SPHERE_STEPS + 1)
    vectors = np.stack(np.meshgrid(steps, steps, steps, indexing="ij"), axis=-1)
    return np.abs(vectors @ (lines.T / np.linalg.norm(lines, axis=1))).argmax(axis=-1).astype(np.uint8)


_AZIMUTH_TABLE, _DIRECTION_TABLE = _azimuth_table(), _direction_table()
_DIRECTIONS = int(_DIRECTION_TABLE.max()) + 1
_KEYS = _DISTANCE_BINS * 2 * _DISTANCE_BINS * _DIRECTIONS


def ppf_poses(moving: Surface, fixed: Surface, points: int, reference_points: int, *, mirrored: bool = False) -> Poses:
    """Two poses for each reference point, one for each sign of its normal, in order of falling votes.

    Args:
        points: About how many points of the moving cloud form pairs.
        reference_points: How many of those collect votes.
        mirrored: Look for reflections instead of rotations.
    """
    moving_voxels, voxel_size = voxel_downsample_to(moving.points, points, SETTINGS.ppf_min_voxel * moving.spacing)
    fixed_voxels, fixed_size = voxel_downsample_to(fixed.points, 2 * points, voxel_size)
    if fixed_size > voxel_size:
        # A much larger cloud sets the resolution. Pairs of the small one are cheap, so it keeps some more points.
        moving_voxels, voxel_size = voxel_downsample(moving.points, np.sqrt(voxel_size * fixed_size)), fixed_size
    step = SETTINGS.ppf_distance_step * max(voxel_size, moving.spacing, fixed.spacing)
    moving_points, moving_frames = _local_frames(moving, moving_voxels)
    fixed_points, fixed_frames = _local_frames(fixed, fixed_voxels)

    # The hash table: the fixed cloud's pairs sorted by key, and where each key's bucket starts.
    keys, azimuths = _pair_keys(fixed_points, fixed_frames, fixed_points, fixed_frames, step)
    starts = np.concatenate([[0], np.bincount(keys.ravel(), minlength=_KEYS + 1).cumsum()])
    table = np.empty(keys.size, dtype=np.int32)
    _sort_into_buckets(keys, azimuths, starts.copy(), table)

    origins = np.repeat(moving_points[:reference_points], 2, axis=0)
    frames = np.repeat(moving_frames[:reference_points], 2, axis=0)
    frames[1::2, 1:] *= -1
    frames[:, 0] *= -1 if mirrored else 1
    keys, azimuths = _pair_keys(origins, frames, moving_points, moving_frames, step)
    votes, matches, bins = np.zeros(len(origins)), np.zeros(len(origins), dtype=np.int32), np.zeros(len(origins))
    accumulator = np.zeros(len(fixed_points) * _ANGLE_BINS, dtype=np.float32)
    _vote(keys, azimuths, starts, table, SETTINGS.ppf_max_votes_per_pair, accumulator, votes, matches, bins)

    about_normal = Rotation.from_rotvec(np.outer(bins * 2 * np.pi / _ANGLE_BINS, [0, 0, 1])).as_matrix()
    rotations = fixed_frames[matches].mT @ about_normal @ frames
    poses = make_pose(rotations, fixed_points[matches] - (rotations @ origins[..., None])[..., 0])
    return poses[np.argsort(-votes, kind="stable")]


def _local_frames(surface: Surface, queries: Points) -> tuple[Points, NDArray[np.float64]]:
    """The surface's points nearest to the queries, and for each a right-handed frame whose last row is its normal."""
    rows = np.unique(nearest_rows(surface, queries))
    rows = rows[rows >= 0]
    normals = surface.normals[rows]
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return surface.points[rows], np.stack([first, np.cross(normals, first), normals], axis=1)


def _pair_keys(
    origins: Points, frames: NDArray[np.float64], points: Points, point_frames: NDArray[np.float64], step: float
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """The hashed feature and the azimuth of each (origin, point) pair. Pairs out of range get the key `_KEYS`."""
    shape = len(origins), len(points)
    keys, azimuths = np.full(shape, _KEYS, dtype=np.uint16), np.zeros(shape, dtype=np.uint8)
    _fill_keys(origins / step, frames, points / step, np.ascontiguousarray(point_frames[:, 2]), keys, azimuths)
    return keys, azimuths


@jit(error_model="numpy", fastmath=True)
def _fill_keys(
    origins: Points, frames: np.ndarray, points: Points, normals: Points, keys: np.ndarray, azimuths: np.ndarray
) -> None:
    for origin in range(len(origins)):
        ux, uy, uz = frames[origin, 0, 0], frames[origin, 0, 1], frames[origin, 0, 2]
        vx, vy, vz = frames[origin, 1, 0], frames[origin, 1, 1], frames[origin, 1, 2]
        wx, wy, wz = frames[origin, 2, 0], frames[origin, 2, 1], frames[origin, 2, 2]
        for row in range(len(points)):
            dx = points[row, 0] - origins[origin, 0]
            dy = points[row, 1] - origins[origin, 1]
            dz = points[row, 2] - origins[origin, 2]
            x, y, z = ux * dx + uy * dy + uz * dz, vx * dx + vy * dy + vz * dz, wx * dx + wy * dy + wz * dz
            radius = np.sqrt(x * x + y * y)
            # Close to the axis the azimuth is noise.
            if radius < 1 or radius * radius + z * z >= (_DISTANCE_BINS - 1) ** 2:
                continue
            x, y = x / radius, y / radius
            nx, ny, nz = normals[row, 0], normals[row, 1], normals[row, 2]
            along_u, along_v = ux * nx + uy * ny + uz * nz, vx * nx + vy * ny + vz * nz
            direction = _DIRECTION_TABLE[
                np.uint32((x * along_u + y * along_v + 1) * _SPHERE_STEPS + 0.5),
                np.uint32((x * along_v - y * along_u + 1) * _SPHERE_STEPS + 0.5),
                np.uint32((wx * nx + wy * ny + wz * nz + 1) * _SPHERE_STEPS + 0.5),
            ]
            position_bin = int(radius) * 2 * _DISTANCE_BINS + int(z + _DISTANCE_BINS + 0.5)
            keys[origin, row] = position_bin * _DIRECTIONS + direction
            azimuths[origin, row] = _AZIMUTH_TABLE[
                np.uint32((x + 1) * _CIRCLE_STEPS + 0.5), np.uint32((y + 1) * _CIRCLE_STEPS + 0.5)
            ]


@jit
def _sort_into_buckets(keys: np.ndarray, azimuths: np.ndarray, next_free: np.ndarray, table: np.ndarray) -> None:
    """A counting sort by key. Each pair is stored as its origin and its azimuth, packed into one integer."""
    for origin in range(keys.shape[0]):
        for row in range(keys.shape[1]):
            key = keys[origin, row]
            table[next_free[key]] = origin * _AZIMUTHS + azimuths[origin, row]
            next_free[key] += 1


@jit(error_model="numpy", fastmath=True)
def _vote(
    keys: np.ndarray,
    azimuths: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
    max_votes: int,
    accumulator: np.ndarray,
    votes: np.ndarray,
    matches: np.ndarray,
    bins: np.ndarray,
) -> None:
    """For each reference point, find the match and the angle bin with most votes. Rare features weigh more."""
    for reference in range(keys.shape[0]):
        for row in range(keys.shape[1]):
            key = keys[reference, row]
            start, size = starts[key], starts[key + 1] - starts[key]
            if key == _KEYS or size == 0:
                continue
            weight, azimuth = np.float32(1 / np.sqrt(size)), np.int32(azimuths[reference, row])
            count = min(size, max_votes)
            # The points are in random order, so any stretch of a bucket is a random sample.
            start += (row + reference) * max_votes % (size - count + 1)
            for packed in table[start : start + count]:
                # The low bits become the difference of the azimuths; the high bits keep the matched point.
                angle = (packed - azimuth) & (_AZIMUTHS - 1)
                accumulator[np.uint32((packed & -_AZIMUTHS) | angle) // _AZIMUTHS_PER_BIN] += weight
        best = np.float32(0)
        for point in range(len(accumulator) // _ANGLE_BINS):
            before = accumulator[point * _ANGLE_BINS + _ANGLE_BINS - 1]
            for angle in range(_ANGLE_BINS):
                here = accumulator[point * _ANGLE_BINS + angle]
                # The true angle often falls between two bins, so adjacent bins are summed and interpolated.
                if before + here > best:
                    best = before + here
                    votes[reference], matches[reference] = best, point
                    bins[reference] = angle + (here - before) / (2 * best)
                accumulator[point * _ANGLE_BINS + angle] = 0
                before = here
