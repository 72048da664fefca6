"""Proposals by point-pair-feature voting, after Drost, Ulrich, Navab and Ilic 2010.

In the frame of a reference point and its normal, a second point has a distance from the normal's axis, a coordinate
along it, and a normal of its own. That feature does not depend on the pose. One cloud's pairs are hashed by it. Each
pair of the other cloud looks up the pairs with its own feature, and votes for their reference point and for the angle
about the normal that would align the two pairs. A reference point's most-voted matches and angles give poses.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.jit import jit
from alignlab.core.poses import Points, Poses, make_pose

# The layout of the hash table. Numba compiles these in, and its cache would miss a change made in another file.
DISTANCE_BINS = 20
_AZIMUTHS = 256
_ANGLE_BINS = 32
_AZIMUTHS_PER_BIN = _AZIMUTHS // _ANGLE_BINS
# Unit vectors are quantised through tables with this many steps from 0 to 1.
_CIRCLE_STEPS = 32
_SPHERE_STEPS = 8
# Added to the size of a bucket, so that one chance pair with a unique feature does not decide.
_PRIOR = 4
# Coplanar pairs fill huge buckets and say little about the pose, so only this many of a bucket get a vote.
_MAX_VOTES = 32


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
_KEYS = DISTANCE_BINS * 2 * DISTANCE_BINS * _DIRECTIONS


class OrientedPoints(NamedTuple):
    points: Points
    normals: Points


class PairTable:
    """A hash table of the pairs that a cloud's first `origins` points form with its first `partners` points.

    Args:
        step: The size of a distance bin. Pairs longer than `DISTANCE_BINS` steps are left out.
    """

    def __init__(self, cloud: OrientedPoints, origins: int, partners: int, step: float) -> None:
        self._step = step
        self._origins, self._frames = cloud.points[:origins], local_frames(cloud.normals[:origins])
        keys, azimuths = self._pair_keys(self._origins, self._frames, cloud, partners)
        # The pairs sorted by key, and where each key's bucket starts.
        self._starts, self._pairs = np.zeros(_KEYS + 2, dtype=np.int32), np.empty(keys.size, dtype=np.int32)
        _sort_into_buckets(keys, azimuths, self._starts, self._pairs)

    def vote(
        self, cloud: OrientedPoints, references: slice, partners: int, peaks: int, *, mirrored: bool = False
    ) -> tuple[Poses, NDArray[np.float64]]:
        """Poses of another cloud onto the table's, and their votes: `peaks` for each sign of each reference normal.

        Args:
            mirrored: Look for reflections instead of rotations.
        """
        origins, frames = cloud.points[references], local_frames(cloud.normals[references])
        origins, frames = np.vstack([origins, origins]), np.vstack([frames, frames * [[1], [-1], [-1]]])
        frames[:, 0] *= -1 if mirrored else 1
        keys, azimuths = self._pair_keys(origins, frames, cloud, partners)
        # For each peak: its votes, the matched origin, and the angle in bins.
        found = np.zeros((len(origins), peaks, 3))
        accumulator = np.zeros((len(self._origins), _ANGLE_BINS), dtype=np.float32)
        _vote(keys, azimuths, self._starts, self._pairs, accumulator, found)

        votes, matches, angles = found[..., 0], found[..., 1].astype(int), found[..., 2] * 2 * np.pi / _ANGLE_BINS
        about_normal = np.zeros((*angles.shape, 3, 3))
        about_normal[..., 0, 0] = about_normal[..., 1, 1] = np.cos(angles)
        about_normal[..., 1, 0], about_normal[..., 0, 1], about_normal[..., 2, 2] = np.sin(angles), -np.sin(angles), 1
        rotations = self._frames[matches].mT @ about_normal @ frames[:, None]
        translations = self._origins[matches] - np.vecdot(rotations, origins[:, None, None])
        return make_pose(rotations, translations).reshape(-1, 4, 4), votes.ravel()

    def _pair_keys(
        self, origins: Points, frames: NDArray[np.float64], cloud: OrientedPoints, partners: int
    ) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """The hashed feature and the azimuth of each (origin, partner) pair. Pairs out of range get the key `_KEYS`."""
        columns = np.vstack([cloud.points[:partners].T / self._step, cloud.normals[:partners].T])
        shape = len(origins), columns.shape[1]
        keys, azimuths = np.empty(shape, dtype=np.uint16), np.empty(shape, dtype=np.uint8)
        single = [np.ascontiguousarray(values, dtype=np.float32) for values in (origins / self._step, frames, columns)]
        _fill_keys(*single, _DIRECTION_TABLE.ravel(), _AZIMUTH_TABLE.ravel(), keys, azimuths)
        return keys, azimuths


def local_frames(normals: Points) -> NDArray[np.float64]:
    """For each normal, a right-handed frame that has it as its last row."""
    first = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(normals, first), normals], axis=1)


@jit(allocates=True, error_model="numpy", fastmath=True, nogil=True)
def _fill_keys(
    origins: np.ndarray,
    frames: np.ndarray,
    columns: np.ndarray,
    direction_table: np.ndarray,
    azimuth_table: np.ndarray,
    keys: np.ndarray,
    azimuths: np.ndarray,
) -> None:
    """The arithmetic has a loop of its own, without branches or look-ups, so that it compiles to vector code."""
    count, one, half = columns.shape[1], np.float32(1), np.float32(0.5)
    sphere, circle, bins = np.float32(_SPHERE_STEPS), np.float32(_CIRCLE_STEPS), np.float32(DISTANCE_BINS)
    positions, directions, turns = np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count, np.int32)
    xs, ys, zs, nxs, nys, nzs = columns[0], columns[1], columns[2], columns[3], columns[4], columns[5]
    for origin in range(len(origins)):
        ox, oy, oz = origins[origin, 0], origins[origin, 1], origins[origin, 2]
        ux, uy, uz = frames[origin, 0, 0], frames[origin, 0, 1], frames[origin, 0, 2]
        vx, vy, vz = frames[origin, 1, 0], frames[origin, 1, 1], frames[origin, 1, 2]
        wx, wy, wz = frames[origin, 2, 0], frames[origin, 2, 1], frames[origin, 2, 2]
        for row in range(count):
            dx, dy, dz = xs[row] - ox, ys[row] - oy, zs[row] - oz
            x, y, z = ux * dx + uy * dy + uz * dz, vx * dx + vy * dy + vz * dz, wx * dx + wy * dy + wz * dz
            radius = np.sqrt(x * x + y * y)
            inverse = one / max(radius, one)
            x, y = x * inverse, y * inverse
            nx, ny, nz = nxs[row], nys[row], nzs[row]
            along_u, along_v = ux * nx + uy * ny + uz * nz, vx * nx + vy * ny + vz * nz
            i = np.int32((x * along_u + y * along_v + one) * sphere + half)
            j = np.int32((x * along_v - y * along_u + one) * sphere + half)
            k = np.int32((wx * nx + wy * ny + wz * nz + one) * sphere + half)
            directions[row] = (i * (2 * _SPHERE_STEPS + 1) + j) * (2 * _SPHERE_STEPS + 1) + k
            turns[row] = np.int32((x + one) * circle + half) * (2 * _CIRCLE_STEPS + 1) + np.int32(
                (y + one) * circle + half
            )
            # Close to the axis the azimuth is noise.
            in_range = (radius >= one) & (radius * radius + z * z < (bins - one) * (bins - one))
            positions[row] = np.int32(radius) * 2 * DISTANCE_BINS + np.int32(z + bins + half) if in_range else -1
        for row in range(count):
            key = positions[row] * _DIRECTIONS + direction_table[np.uint32(directions[row])]
            keys[origin, row] = key if key >= 0 else _KEYS
            azimuths[origin, row] = azimuth_table[np.uint32(turns[row])]


@jit(allocates=True, nogil=True)
def _sort_into_buckets(keys: np.ndarray, azimuths: np.ndarray, starts: np.ndarray, pairs: np.ndarray) -> None:
    """A counting sort by key. Each pair is stored as its origin and its azimuth, packed into one integer."""
    flat_keys, flat_azimuths = keys.ravel(), azimuths.ravel()
    in_range, count = np.empty(len(flat_keys), dtype=np.uint32), 0
    for place in range(len(flat_keys)):
        in_range[count] = place
        count += flat_keys[place] != _KEYS
    for place in in_range[:count]:
        starts[flat_keys[place]] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for place in in_range[:count]:
        key = flat_keys[place]
        starts[key] -= 1
        pairs[np.uint32(starts[key])] = place // np.uint32(keys.shape[1]) * _AZIMUTHS + flat_azimuths[place]


@jit(error_model="numpy", fastmath=True, nogil=True)
def _vote(
    keys: np.ndarray,
    azimuths: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
    accumulator: np.ndarray,
    found: np.ndarray,
) -> None:
    """For each reference point, find the matches and angles with most votes, best first. Rare features weigh more."""
    flat, last = accumulator.reshape(-1), found.shape[1] - 1
    for reference in range(keys.shape[0]):
        for row in range(keys.shape[1]):
            key = keys[reference, row]
            start, size = starts[key], starts[key + 1] - starts[key]
            if key == _KEYS or size == 0:
                continue
            weight, azimuth = np.float32(1 / np.sqrt(size + _PRIOR)), np.int32(azimuths[reference, row])
            count = min(size, _MAX_VOTES)
            # The points are in random order, so any stretch of a bucket is a random sample.
            if size > count:
                start += (row + reference) * _MAX_VOTES % (size - count + 1)
            for place in range(start, start + count):
                packed = pairs[np.uint32(place)]
                # The low bits become the difference of the azimuths; the high bits keep the matched point.
                angle = (packed - azimuth) & (_AZIMUTHS - 1)
                flat[np.uint32((packed & -_AZIMUTHS) | angle) // _AZIMUTHS_PER_BIN] += weight
        peaks = found[reference]
        for point in range(len(accumulator)):
            # The true angle often falls between two bins, so adjacent bins are summed and interpolated.
            least, base = np.float32(peaks[last, 0]), point * _ANGLE_BINS
            higher = flat[np.uint32(base)] + flat[np.uint32(base + _ANGLE_BINS - 1)] > least
            for angle in range(_ANGLE_BINS - 1):
                higher |= flat[np.uint32(base + angle)] + flat[np.uint32(base + angle + 1)] > least
            if not higher:
                continue
            best, best_angle = 0.0, 0.0
            for angle in range(_ANGLE_BINS):
                before, here = accumulator[point, angle - 1], accumulator[point, angle]
                if before + here > best:
                    best, best_angle = before + here, angle - 0.5 + here / (before + here)
            rank = last
            while rank and peaks[rank - 1, 0] < best:
                for column in range(3):
                    peaks[rank, column] = peaks[rank - 1, column]
                rank -= 1
            peaks[rank, 0], peaks[rank, 1], peaks[rank, 2] = best, point, best_angle
        flat[:] = 0
