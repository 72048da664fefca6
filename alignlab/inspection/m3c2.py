"""M3C2 (Lague, Brodu and Leroux 2013): the distance between two clouds along a local normal, and its significance.

The paper averages each cloud within a cylinder of a given size. Here the target's part is a quadric patch, which grows
until it is a surface, so no scale is given and curvature is no error. The source's part is the mean distance of a
point's nearest neighbours from their patches, less those across a step, so that a dent keeps its edge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit, jit_helper
from alignlab.core.poses import Points
from alignlab.inspection.measurement import Values
from alignlab.inspection.z_order import map_rows
from alignlab.solvers.registration.geometry.patches import CloudSurface

_NEIGHBOURS = 12
# Student's t at 95%, for about as many degrees of freedom as the two neighbourhoods have.
_T_95 = 2.1
# Neighbours are averaged within this many standard deviations of their noise, and this many widths of the patch.
_SAME_SHEET, _CYLINDER_WIDTHS = 4.0, 4.0
# Even on a smooth surface, a patch is no truer than this fraction of its width.
_PATCH_ERROR = 0.005
# The columns that `CloudSurface.measure` gives.
_RESIDUAL, _NORMAL, _IS_OPPOSITE, _ROUGHNESS, _ERROR, _WIDTH, _IS_SPLIT, _GAP, _ROW = 0, 1, 4, 5, 6, 7, 8, 9, 10


class Change(NamedTuple):
    """For each source point.

    Attributes:
        distances, normals: As in `Measurement`, but the normals' signs are arbitrary.
        widths: The standard deviation of the patch's points along its length: about 1.4 of the target's spacings.
        gaps, rows: The distance to the target's nearest point, and the row of the one whose patch was used.
    """

    distances: Values
    normals: Points
    level_of_detection: Values
    widths: Values
    gaps: Values
    rows: NDArray[np.intp]


def m3c2(source: KDTree, target: CloudSurface) -> Change:
    """For the source's points, which like the target's must be distinct, and are quickest in z-order."""
    table = map_rows(lambda rows: target.measure(source.data[rows]), np.arange(source.n))
    sample, noise = np.arange(0, source.n, 1 + source.n // 5_000), np.inf

    def averaged(rows: NDArray[np.intp]) -> Values:
        found = np.full((len(rows), 3), np.nan)
        gaps, neighbours = source.query(source.data[rows], range(1, min(_NEIGHBOURS, source.n) + 1))
        _average(table, rows, gaps, neighbours, noise, found)
        return found

    # The usual scatter among neighbours, which is the noise of the noisier cloud.
    scatters = averaged(sample)[:, 2]
    noise = float(np.nanmedian(scatters)) if np.isfinite(scatters).any() else 0.0
    distances, errors, _ = map_rows(averaged, np.arange(source.n)).T
    normals, rows = table[:, _NORMAL : _NORMAL + 3], table[:, _ROW].astype(np.intp)
    return Change(distances.copy(), normals, _T_95 * errors, table[:, _WIDTH], table[:, _GAP], rows)


@jit(allocates=True, error_model="numpy", nogil=True)
def _average(
    table: np.ndarray, rows: np.ndarray, gaps: np.ndarray, neighbours: np.ndarray, noise: float, found: np.ndarray
) -> None:
    """Fill `found` with each point's distance, its standard error, and the scatter of its neighbours'."""
    values, is_close, work = np.empty(_NEIGHBOURS), np.empty(_NEIGHBOURS, np.bool_), np.empty(_NEIGHBOURS)
    for place, row in enumerate(rows):
        own, count = table[row], 0
        if not own[_IS_OPPOSITE]:
            continue
        for rank in range(neighbours.shape[1]):
            other = table[neighbours[place, rank]]
            cosine = own[_NORMAL] * other[_NORMAL] + own[_NORMAL + 1] * other[_NORMAL + 1]
            cosine += own[_NORMAL + 2] * other[_NORMAL + 2]
            if other[_IS_OPPOSITE] and abs(cosine) > 0.7:
                values[count] = other[_RESIDUAL] if cosine > 0 else -other[_RESIDUAL]
                is_close[count] = gaps[place, rank] <= _CYLINDER_WIDTHS * own[_WIDTH]
                count += 1
        deviation, is_enough = own[_ROUGHNESS], count >= 5
        if is_enough:
            for rank in range(count):
                work[rank] = values[rank]
            middle = _median(work, count)
            for rank in range(count):
                work[rank] = abs(values[rank] - middle)
            deviation = max(deviation, 1.48 * _median(work, count))
        members, total, squares = 0, 0.0, 0.0
        reach = _SAME_SHEET * max(own[_ROUGHNESS], min(deviation, 2 * noise))
        for rank in range(count):
            offset = values[rank] - own[_RESIDUAL]
            if not rank or (is_enough and is_close[rank] and abs(offset) <= reach):
                members, total, squares = members + 1, total + offset, squares + offset * offset
        # At a crease a patch may straddle both faces, or extend one face past a line of points on the other.
        straddles = own[_ROUGHNESS] > max(3 * noise, 0.05 * own[_WIDTH])
        is_line = own[_IS_SPLIT] and (3 * members <= 2 * _NEIGHBOURS or deviation > 3 * noise)
        if (straddles or is_line) and 3 * noise < abs(own[_RESIDUAL]) < own[_WIDTH]:
            continue
        # The robust deviation counts as two more points, which steadies the estimate from a few.
        variance = (squares - total * total / members + 2 * deviation**2) / (members + 1)
        found[place, 0], found[place, 2] = own[_RESIDUAL] + total / members, deviation
        # Roughness beyond the cloud's noise is relief that the patch has missed, and does not average out.
        missed = max(own[_ROUGHNESS] ** 2 - (2 * noise) ** 2, 0.0) + (_PATCH_ERROR * own[_WIDTH]) ** 2
        found[place, 1] = np.sqrt(variance / members + own[_ERROR] ** 2 + missed)


@jit_helper(error_model="numpy")
def _median(values: np.ndarray, count: int) -> float:
    """Of the first few, by an insertion sort in place."""
    for end in range(1, count):
        value, place = values[end], end
        while place and values[place - 1] > value:
            values[place], place = values[place - 1], place - 1
        values[place] = value
    return (values[(count - 1) // 2] + values[count // 2]) / 2
