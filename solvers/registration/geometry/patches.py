"""A dense cloud as a surface: a quadric patch around each of its points, fitted to the sheet that the point is on."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit
from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.surface import Projection

# A neighbourhood grows through these sizes until it is clearly a surface, and not a scan line or a ball of noise.
_NEIGHBOURS = (24, 72, 216)
_MIN_WIDTH_OVER_ROUGHNESS = 3.0
_MAX_LENGTH_OVER_WIDTH = 5.0
# A patch rougher than this, over its width, may straddle an edge or both faces of a wall. Its point's own sheet
# replaces it if that has a third of the neighbours and is this many times smoother.
_SUSPECT_ROUGHNESS = 0.04
_SHEET_GAIN = 4.0
_SHEET_TRIALS = 24
_QUADRIC_MIN_POINTS = 12
# A patch extends this many standard deviations of its points, which is about one spacing past a cloud's border.
_EXTENT = 3.0
# The patches of this many nearest points are tried, since the very nearest may be around a corner.
_CANDIDATES = 3
# A point this close to one of the cloud's, in widths of its patch, is that same point and has not moved.
_SAME_POINT = 1e-4
_PATCHES_AT_ONCE = 2**13
_JACOBI_PAIRS = ((0, 2), (1, 2), (0, 1))

# A patch's row: its centroid; its axes, of which the last is the normal; the standard deviations along the first two;
# the coefficients of 1, u, v, uu, uv, vv, where u and v are in those deviations; and the RMS error of the fit.
_CENTRE, _AXES, _SPREADS, _COEFFICIENTS, _ROUGHNESS, _COLUMNS = 0, 3, 12, 14, 20, 21


def quick_tree(points: Points) -> KDTree:
    """A k-d tree for a large cloud that gets few queries, so its options favour a quick build."""
    return KDTree(points, leafsize=48, balanced_tree=False, compact_nodes=False)


class CloudSurface:
    """The surface that a cloud samples. Patches are fitted when they are first needed."""

    def __init__(self, tree: KDTree, *, remember: bool = True) -> None:
        """`remember` keeps the patches for later calls, which costs memory and must not be used from two threads."""
        self.tree = tree
        self._slots = np.full(tree.n, -1, np.int32) if remember else None
        self._patches, self._count = np.empty((0, _COLUMNS)), 0

    @cached_property
    def resolution(self) -> float:
        """The typical distance between neighbouring points."""
        patches = self._fit(np.random.default_rng(0).integers(self.tree.n, size=200))
        # The points of a disc have a standard deviation of half its radius.
        return float(np.sqrt(np.median(4 * np.pi * patches[:, _SPREADS] * patches[:, _SPREADS + 1]) / _NEIGHBOURS[0]))

    def project(self, points: Points) -> Projection:
        return self.project_with_rows(points)[0]

    def project_with_rows(self, points: Points) -> tuple[Projection, NDArray[np.intp]]:
        """The projection, and the cloud's point whose patch gave it."""
        rows = self.tree.query(points, range(1, min(_CANDIDATES, self.tree.n) + 1))[1]
        outputs = np.empty(len(points)), np.empty((len(points), 3)), np.empty(len(points), np.bool_), rows[:, 0].copy()
        # Most points lie on their nearest patch to within its roughness, and then no other needs to be fitted.
        is_settled, points = np.zeros(len(points), np.bool_), np.ascontiguousarray(points)
        for count in (1, _CANDIDATES):
            queries = np.flatnonzero(~is_settled)
            candidates = rows[queries, :count]
            _project(points, queries, self.tree.data, candidates, *self._patches_of(candidates), is_settled, *outputs)
        return Projection(*outputs[:3]), outputs[3]

    def _patches_of(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """A table of patches, and the place in it of each row's."""
        if self._slots is None:
            distinct, slots = np.unique(rows, return_inverse=True)
            return self._fit(distinct), slots
        if len(missing := np.unique(rows[self._slots[rows] < 0])):
            start, self._count = self._count, self._count + len(missing)
            if self._count > len(self._patches):
                self._patches = np.concatenate([self._patches[:start], np.empty((self._count, _COLUMNS))])
            self._slots[missing], self._patches[start : self._count] = np.arange(start, self._count), self._fit(missing)
        return self._patches, self._slots[rows].astype(np.intp)

    def _fit(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        patches, points = np.zeros((len(rows), _COLUMNS)), self.tree.data
        for start in range(0, len(rows), _PATCHES_AT_ONCE):
            pending = np.arange(start, min(start + _PATCHES_AT_ONCE, len(rows)))
            for count in _NEIGHBOURS:
                neighbours = self.tree.query(points[rows[pending]], range(1, min(count, self.tree.n) + 1))[1]
                is_surface = np.empty(len(pending), np.bool_)
                _fit_patches(points, neighbours, pending, count == _NEIGHBOURS[0], patches, is_surface)
                if not len(pending := pending[~is_surface]):
                    break
        return patches


@jit(error_model="numpy", nogil=True)
def _fit_patches(
    points: Points, neighbours: np.ndarray, slots: np.ndarray, is_first: bool, table: np.ndarray, is_surface: np.ndarray
) -> None:
    """Fit a patch to each row of neighbours. It replaces an earlier one only if it is a better surface."""
    count = neighbours.shape[1]
    local, members = np.empty((count, 3)), np.empty(count, np.bool_)
    patch, sheet, work = np.empty(_COLUMNS), np.empty(_COLUMNS), np.empty((8, max(count, 7)))
    for row in range(len(neighbours)):
        origin = points[neighbours[row, 0]]
        for column in range(count):
            for axis in range(3):
                local[column, axis] = points[neighbours[row, column], axis] - origin[axis]
            members[column] = True
        _fit_patch(local, members, patch, work)
        best = patch
        is_suspect = is_first and patch[_ROUGHNESS] > _SUSPECT_ROUGHNESS * patch[_SPREADS + 1]
        if is_suspect and _find_sheet(local, members, work[7]):
            _fit_patch(local, members, sheet, work)
            if _SHEET_GAIN * sheet[_ROUGHNESS] < patch[_ROUGHNESS] and _flatness(sheet) >= 1:
                best = sheet
        is_surface[row] = _flatness(best) >= 1
        # Growing does not help where the surface is truly rough, and the small patch is then the truer one.
        if is_first or _flatness(best) > min(1.0, 2 * _flatness(table[slots[row]])):
            for column in range(_COLUMNS):
                table[slots[row], column] = best[column] + (origin[column] if column < 3 else 0.0)


@jit(error_model="numpy")
def _flatness(patch: np.ndarray) -> float:
    """At least 1 for a patch that is clearly a surface."""
    width = patch[_SPREADS + 1]
    return min(
        width / (_MIN_WIDTH_OVER_ROUGHNESS * patch[_ROUGHNESS] + 1e-300),
        _MAX_LENGTH_OVER_WIDTH * width / (patch[_SPREADS] + 1e-300),
    )


@jit(error_model="numpy")
def _find_sheet(local: Points, members: np.ndarray, heights: np.ndarray) -> bool:
    """Mark the neighbours on the plane through the first point that a third of them lie closest to."""
    count = len(local)
    quorum = max(count // 3, 6)
    if count < 2 * quorum:
        return False
    least, bx, by, bz = np.inf, 0.0, 0.0, 0.0
    for trial in range(_SHEET_TRIALS):
        # Pairs among the nearer half, which are the likeliest to be on the same sheet.
        first, second = local[1 + trial * 5 % (count // 2)], local[1 + (trial * 7 + 3 + trial // 6) % (count // 2)]
        x = first[1] * second[2] - first[2] * second[1]
        y = first[2] * second[0] - first[0] * second[2]
        z = first[0] * second[1] - first[1] * second[0]
        length = np.sqrt(x * x + y * y + z * z)
        if length == 0:
            continue
        closer = 0
        for row in range(count):
            heights[row] = abs(x * local[row, 0] + y * local[row, 1] + z * local[row, 2]) / length
            closer += heights[row] < least
        if closer > quorum:
            for place in range(quorum + 1):
                for row in range(place + 1, count):
                    if heights[row] < heights[place]:
                        heights[row], heights[place] = heights[place], heights[row]
            least, bx, by, bz = heights[quorum], x / length, y / length, z / length
    # The floor allows for rounding where the sheet is exactly flat.
    limit = 4 * least + 1e-6 * (abs(local[-1, 0]) + abs(local[-1, 1]) + abs(local[-1, 2]))
    kept = 0
    for row in range(count):
        members[row] = abs(bx * local[row, 0] + by * local[row, 1] + bz * local[row, 2]) <= limit
        kept += members[row]
    return kept < count


@jit(error_model="numpy")
def _fit_patch(local: Points, members: np.ndarray, patch: np.ndarray, work: np.ndarray) -> None:
    """The members' principal axes, then the least-squares quadric over the first two; a plane for few members."""
    patch[:] = 0.0
    work[:7, :7] = 0.0
    count = 0
    for row in range(len(local)):
        if members[row]:
            count += 1
            for i in range(3):
                patch[_CENTRE + i] += local[row, i]
                for j in range(3):
                    work[i, j] += local[row, i] * local[row, j]
    for i in range(3):
        patch[_CENTRE + i] /= count
    for i in range(3):
        for j in range(3):
            work[i, j] = work[i, j] / count - patch[_CENTRE + i] * patch[_CENTRE + j]
    _principal_axes(work, patch)
    if patch[_SPREADS + 1] <= 1e-6 * patch[_SPREADS]:
        patch[_SPREADS + 1] = 0.0
        return

    # The normal equations, with the heights as a last column, so that elimination leaves the squared error there.
    terms, row_terms = 6 if count >= _QUADRIC_MIN_POINTS else 3, work[7]
    work[:7, :7] = 0.0
    for row in range(len(local)):
        if members[row]:
            u, v, height = _in_patch(patch, local[row])
            row_terms[0], row_terms[1], row_terms[2] = 1.0, u, v
            row_terms[3], row_terms[4], row_terms[5] = u * u, u * v, v * v
            row_terms[terms] = height
            for i in range(terms + 1):
                for j in range(i, terms + 1):
                    work[i, j] += row_terms[i] * row_terms[j]
    for i in range(terms):
        # Two scan lines fix no curvature across them, so a little ridge keeps it small.
        work[i, i] += 1e-3 * count if i >= 3 else 0.0
        for j in range(i + 1, terms + 1):
            for k in range(j, terms + 1):
                work[j, k] -= work[i, j] * work[i, k] / work[i, i]
    for i in range(terms - 1, -1, -1):
        total = work[i, terms]
        for j in range(i + 1, terms):
            total -= work[i, j] * patch[_COEFFICIENTS + j]
        patch[_COEFFICIENTS + i] = total / work[i, i]
    patch[_ROUGHNESS] = np.sqrt(max(work[terms, terms], 0.0) / max(count - terms, 1))


@jit(error_model="numpy")
def _principal_axes(scatter: np.ndarray, patch: np.ndarray) -> None:
    """Jacobi rotations on the 3 x 3 corner of `scatter`, each of which also puts the larger variance first."""
    patch[_AXES] = patch[_AXES + 4] = patch[_AXES + 8] = 1.0
    for step in range(12):
        p, q = _JACOBI_PAIRS[step % 3]
        half_gap, off_diagonal = (scatter[p, p] - scatter[q, q]) / 2, scatter[p, q]
        radius = np.sqrt(half_gap * half_gap + off_diagonal * off_diagonal)
        c, s = (half_gap + radius, off_diagonal) if half_gap >= 0 else (off_diagonal, radius - half_gap)
        length = np.sqrt(c * c + s * s)
        if length == 0:
            continue
        c, s = c / length, s / length
        for k in range(3):
            scatter[p, k], scatter[q, k] = c * scatter[p, k] + s * scatter[q, k], c * scatter[q, k] - s * scatter[p, k]
            first, second = _AXES + 3 * p + k, _AXES + 3 * q + k
            patch[first], patch[second] = c * patch[first] + s * patch[second], c * patch[second] - s * patch[first]
        for k in range(3):
            scatter[k, p], scatter[k, q] = c * scatter[k, p] + s * scatter[k, q], c * scatter[k, q] - s * scatter[k, p]
    patch[_SPREADS], patch[_SPREADS + 1] = np.sqrt(max(scatter[0, 0], 0.0)), np.sqrt(max(scatter[1, 1], 0.0))


@jit(error_model="numpy")
def _in_patch(patch: np.ndarray, point: np.ndarray) -> tuple[float, float, float]:
    """A point's u and v, in the patch's standard deviations, and its height over the patch's plane."""
    x, y, z = point[0] - patch[_CENTRE], point[1] - patch[_CENTRE + 1], point[2] - patch[_CENTRE + 2]
    return (
        (x * patch[_AXES] + y * patch[_AXES + 1] + z * patch[_AXES + 2]) / patch[_SPREADS],
        (x * patch[_AXES + 3] + y * patch[_AXES + 4] + z * patch[_AXES + 5]) / patch[_SPREADS + 1],
        x * patch[_AXES + 6] + y * patch[_AXES + 7] + z * patch[_AXES + 8],
    )


@jit(error_model="numpy", nogil=True)
def _project(
    queries: Points,
    numbers: np.ndarray,
    points: Points,
    rows: np.ndarray,
    patches: np.ndarray,
    slots: np.ndarray,
    is_settled: np.ndarray,
    residuals: np.ndarray,
    normals: Points,
    is_opposite: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Onto the first candidate patch that lies opposite, or a later one that is clearly closer; else onto a point."""
    for place, query in enumerate(numbers):
        point, least = queries[query], np.inf
        chosen[query] = rows[place, 0]
        for rank in range(rows.shape[1]):
            patch, anchor = patches[slots[place, rank]], points[rows[place, rank]]
            if patch[_SPREADS + 1] == 0:
                continue
            # The surface is taken at the query where that is over the patch, and else at the patch's own point.
            u, v, height = _in_patch(patch, point)
            su, sv, _ = (u, v, height) if u * u + v * v <= _EXTENT**2 else _in_patch(patch, anchor)
            c = patch[_COEFFICIENTS : _COEFFICIENTS + 6]
            du, dv = c[1] + 2 * c[3] * su + c[4] * sv, c[2] + c[4] * su + 2 * c[5] * sv
            height -= c[0] + su * (c[1] + c[3] * su + c[4] * sv) + sv * (c[2] + c[5] * sv)
            height -= du * (u - su) + dv * (v - sv)
            du, dv = du / patch[_SPREADS], dv / patch[_SPREADS + 1]
            stretch = np.sqrt(1 + du * du + dv * dv)
            height /= stretch
            # Where the normal through the query meets the patch. Far off, the normal's own error widens the patch.
            u, v = u + height * du / stretch / patch[_SPREADS], v + height * dv / stretch / patch[_SPREADS + 1]
            extent = _EXTENT + abs(height) * patch[_ROUGHNESS] / patch[_SPREADS + 1] ** 2
            if u * u + v * v <= extent**2 and abs(height) < least:
                residuals[query], chosen[query] = height, rows[place, rank]
                least = abs(height) - 3 * patch[_ROUGHNESS]
                for axis in range(3):
                    tilt = du * patch[_AXES + axis] + dv * patch[_AXES + 3 + axis]
                    normals[query, axis] = (patch[_AXES + 6 + axis] - tilt) / stretch
        is_opposite[query], is_settled[query] = least < np.inf, least <= 0
        anchor = points[rows[place, 0]]
        x, y, z = point[0] - anchor[0], point[1] - anchor[1], point[2] - anchor[2]
        gap = np.sqrt(x * x + y * y + z * z)
        if not is_opposite[query]:
            residuals[query], length = gap, gap + 1e-300
            normals[query, 0], normals[query, 1], normals[query, 2] = x / length, y / length, z / length
        if gap <= _SAME_POINT * patches[slots[place, 0], _SPREADS + 1]:
            residuals[query], is_opposite[query] = 0.0, True
