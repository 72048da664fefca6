"""A dense cloud as a surface: a quadric patch around each of its points, fitted to the sheet that the point is on."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.jit import jit, jit_helper
from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.downsample import subsample
from alignlab.solvers.registration.geometry.surface import Projection

# A neighbourhood grows until it is clearly a surface, and not a scan line or a ball of noise. It does so by taking as
# many points from ever thinner samples of the cloud, each with a third of the last one's.
_NEIGHBOURS, _SCALES = 24, 5
_WIDE_SCALES = range(2, _SCALES)
_MIN_WIDTH_OVER_ROUGHNESS = 3.0
_MAX_LENGTH_OVER_WIDTH = 3.0
# A patch rougher than this, over its width, may straddle an edge or both faces of a wall. Its point's own sheet
# replaces it if that has a third of the neighbours and is this many times smoother.
_SUSPECT_ROUGHNESS = 0.04
_SHEET_GAIN = 4.0
# A patch up to this many times as rough as the cloud's noise is plain: it holds no edge.
_PLAIN = 1.5
# Where many patches are needed at once, one point in so many gets its own first.
_SHARERS = 5
_SHEET_TRIALS = 24
_QUADRIC_MIN_POINTS = 12
# A patch extends this many standard deviations of its points, which is about one spacing past a cloud's border.
_EXTENT = 3.0
# The patches of this many nearest points are tried, since the very nearest may be around a corner.
_CANDIDATES = 3
# A point this close to one of the cloud's, in widths of its patch, is that same point and has not moved.
_SAME_POINT = 1e-4
_JACOBI_PAIRS = ((0, 2), (1, 2), (0, 1))

# A patch's row: its centroid; its axes, of which the last is the normal; the standard deviations along the first two;
# the coefficients of 1, u, v, uu, uv, vv, where u and v are in those deviations; the RMS error of the fit;
# how many points it was fitted to, and their sample.
_CENTRE, _AXES, _SPREADS, _COEFFICIENTS, _ROUGHNESS, _COUNT, _SCALE, _COLUMNS = 0, 3, 12, 14, 20, 21, 22, 23


def quick_tree(points: Points) -> KDTree:
    """A k-d tree for a large cloud that gets few queries, so its options favour a quick build."""
    return KDTree(points, leafsize=48, balanced_tree=False, compact_nodes=False)


class CloudSurface:
    """The surface that a cloud samples. Patches are fitted when they are first needed."""

    def __init__(self, tree: KDTree, *, remember: bool = True) -> None:
        """`remember` keeps the patches for later calls, which costs memory and must not be used from two threads."""
        self.tree, self._thinned, self._noise, self._wide_noise = tree, [tree], 0.0, 0.0
        self._slots = np.full(tree.n, -1, np.int32) if remember else None
        self._patches, self._count = np.empty((0, _COLUMNS)), 0

    @cached_property
    def resolution(self) -> float:
        """The typical distance between neighbouring points."""
        return float(
            np.sqrt(np.median(self.tangent_planes(np.random.default_rng(0).integers(self.tree.n, size=200))[1]))
        )

    def tangent_planes(self, rows: NDArray[np.intp]) -> tuple[Points, NDArray[np.float64]]:
        """The normal at some of the cloud's points, and the area that each stands for."""
        patches = self._fit(rows)
        # The points of a disc have a standard deviation of half its radius.
        discs = 4 * np.pi * patches[:, _SPREADS] * patches[:, _SPREADS + 1]
        areas = discs / patches[:, _COUNT] / 3 ** patches[:, _SCALE]
        return patches[:, _AXES + 6 : _AXES + 9], areas

    def project(self, points: Points) -> Projection:
        table = self.measure(points)
        return Projection(table[:, 0], table[:, 1:4], table[:, 4] > 0)

    def measure(self, points: Points) -> NDArray[np.float64]:
        """The five columns of a `Projection`; then of the patch its roughness, standard error and width, and whether it
        left neighbours out; the distance to the cloud's nearest point; and the row of the patch's own."""
        table, is_settled = np.zeros((len(points), 11)), np.zeros(len(points), np.bool_)
        # Most points lie on their nearest patch, or over a smooth one, and then no other needs to be fitted.
        for count in (1, min(_CANDIDATES, self.tree.n)):
            queries = np.flatnonzero(~is_settled)
            rows = self.tree.query(points[queries], range(1, count + 1))[1]
            _project(
                np.ascontiguousarray(points), queries, self.tree.data, rows, *self._patches_of(rows), is_settled, table
            )
        return table

    def _patches_of(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """A table of patches, and the place in it of each row's."""
        if self._slots is None:
            distinct, firsts, slots = np.unique(rows, return_index=True, return_inverse=True)
            # In the order of the queries, which keeps neighbours together.
            order = np.argsort(firsts)
            patches, places = self._shared(distinct[order])
            return patches, places[np.argsort(order)][slots]
        if len(missing := np.unique(rows[self._slots[rows] < 0])):
            start, self._count = self._count, self._count + len(missing)
            if self._count > len(self._patches):
                self._patches = np.concatenate([self._patches[:start], np.empty((self._count, _COLUMNS))])
            self._slots[missing], self._patches[start : self._count] = np.arange(start, self._count), self._fit(missing)
        return self._patches, self._slots[rows].astype(np.intp)

    def _shared(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Patches for distinct rows, and the place of each row's. A plain one also serves the points at its middle."""
        leaders = self._fit(rows[::_SHARERS])
        places = quick_tree(self.tree.data[rows[::_SHARERS]]).query(self.tree.data[rows])[1]
        is_own = ~_lie_amid(self.tree.data[rows], leaders, places, self._noise)
        is_own[::_SHARERS] = False
        places[is_own] = len(leaders) + np.arange(is_own.sum())
        return np.concatenate([leaders, self._fit(rows[is_own])]), places

    def calibrate(self) -> None:
        """Learn the noise from a sample of patches, and whether each must be checked against a wider one.

        Where range noise exceeds the spacing along a scan line, a short piece of the line is a flat ribbon, which
        stands edge-on to the scanner and passes for the surface.
        """
        rows = np.random.default_rng(0).integers(self.tree.n, size=1_000)
        plain, self._wide_noise = self._fit(rows), float(np.median(self._grown(rows, _WIDE_SCALES)[:, _ROUGHNESS]))
        checked = self._fit(rows)
        self._wide_noise *= bool(np.mean(checked[:, _SCALE] != plain[:, _SCALE]) > 0.005)
        self._noise = float(np.median(checked[:, _ROUGHNESS]))

    def _fit(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        patches = self._grown(rows, range(_SCALES))
        if self._wide_noise and len(small := np.flatnonzero(patches[:, _SCALE] < _WIDE_SCALES.start)):
            wide, normal = self._grown(rows[small], _WIDE_SCALES), slice(_AXES + 6, _AXES + 9)
            is_flat = wide[:, _ROUGHNESS] < np.minimum(0.15 * wide[:, _SPREADS + 1], 4 * self._wide_noise)
            is_ribbon = is_flat & (np.abs(np.vecdot(wide[:, normal], patches[small, normal])) < 0.8)
            patches[small[is_ribbon]] = wide[is_ribbon]
        return patches

    def _grown(self, rows: NDArray[np.intp], scales: range) -> NDArray[np.float64]:
        patches, pending = np.zeros((len(rows), _COLUMNS)), np.arange(len(rows))
        for scale in scales:
            if not len(pending) or (scale and self.tree.n < _NEIGHBOURS * 3**scale):
                break
            while len(self._thinned) <= scale:
                last = self._thinned[-1]
                self._thinned.append(quick_tree(subsample(last.data, last.n // 3, np.random.default_rng(0))))
            tree, is_surface = self._thinned[scale], np.empty(len(pending), np.bool_)
            neighbours = tree.query(self.tree.data[rows[pending]], range(1, min(_NEIGHBOURS, tree.n) + 1))[1]
            _fit_patches(tree.data, neighbours, pending, scale, self._noise, patches, is_surface)
            pending = pending[~is_surface]
        return patches


@jit(allocates=True, error_model="numpy", nogil=True)
def _fit_patches(
    points: Points,
    neighbours: np.ndarray,
    slots: np.ndarray,
    scale: int,
    noise: float,
    table: np.ndarray,
    is_surface: np.ndarray,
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
        is_suspect = not scale and patch[_ROUGHNESS] > max(_SUSPECT_ROUGHNESS * patch[_SPREADS + 1], _PLAIN * noise)
        if is_suspect and _find_sheet(local, members, work[7]):
            _fit_patch(local, members, sheet, work)
            if _SHEET_GAIN * sheet[_ROUGHNESS] < patch[_ROUGHNESS] and _flatness(sheet) >= 1:
                best = sheet
        is_surface[row] = _flatness(best) >= 1
        # Growing does not help where the surface is truly rough, and the small patch is then the truer one.
        if not table[slots[row], _COUNT] or _flatness(best) > min(1.0, 2 * _flatness(table[slots[row]])):
            for column in range(_COLUMNS):
                table[slots[row], column] = best[column] + (origin[column] if column < 3 else 0.0)
            table[slots[row], _SCALE] = scale


@jit(allocates=True, error_model="numpy", nogil=True)
def _lie_amid(points: Points, patches: np.ndarray, places: np.ndarray, noise: float) -> np.ndarray:
    """Whether each point lies on its patch, near the middle, and that patch is whole and plain."""
    is_amid = np.zeros(len(points), np.bool_)
    for row, place in enumerate(places):
        patch = patches[place]
        if patch[_COUNT] == _NEIGHBOURS and patch[_ROUGHNESS] <= _PLAIN * noise and _flatness(patch) >= 1:
            u, v, height = _in_patch(patch, points[row])
            is_amid[row] = u * u + v * v <= 2 and abs(height) <= 4 * noise
    return is_amid


@jit_helper(error_model="numpy")
def _flatness(patch: np.ndarray) -> float:
    """At least 1 for a patch that is clearly a surface."""
    width = patch[_SPREADS + 1]
    return min(
        width / (_MIN_WIDTH_OVER_ROUGHNESS * patch[_ROUGHNESS] + 1e-300),
        _MAX_LENGTH_OVER_WIDTH * width / (patch[_SPREADS] + 1e-300),
    )


@jit_helper(error_model="numpy")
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


@jit_helper(error_model="numpy")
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
    patch[_COUNT] = count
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
        # Two scan lines fix no curvature across them, so a ridge keeps that at zero.
        work[i, i] += 1e3 * count if i >= 3 and work[i, i] < 0.1 * count else 0.0
        for j in range(i + 1, terms + 1):
            for k in range(j, terms + 1):
                work[j, k] -= work[i, j] * work[i, k] / work[i, i]
    for i in range(terms - 1, -1, -1):
        total = work[i, terms]
        for j in range(i + 1, terms):
            total -= work[i, j] * patch[_COEFFICIENTS + j]
        patch[_COEFFICIENTS + i] = total / work[i, i]
    patch[_ROUGHNESS] = np.sqrt(max(work[terms, terms], 0.0) / max(count - terms, 1))


@jit_helper(error_model="numpy")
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


@jit_helper(error_model="numpy")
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
    table: np.ndarray,
) -> None:
    """Onto the first candidate patch that lies opposite, or a later one that is clearly closer; else onto a point."""
    for place, query in enumerate(numbers):
        point, found, least, chosen, leverage = queries[query], table[query], np.inf, 0, 0.0
        for rank in range(rows.shape[1]):
            patch, anchor = patches[slots[place, rank]], points[rows[place, rank]]
            if not patch[_SPREADS] < 2 * _MAX_LENGTH_OVER_WIDTH * patch[_SPREADS + 1]:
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
                # A quadric's variance grows with the fourth power of the distance from its centre.
                found[0], chosen, leverage = height, rank, 3 + (u * u + v * v) ** 2 / 2
                least = abs(height) - 3 * patch[_ROUGHNESS]
                for axis in range(3):
                    tilt = du * patch[_AXES + axis] + dv * patch[_AXES + 3 + axis]
                    found[1 + axis] = (patch[_AXES + 6 + axis] - tilt) / stretch
        patch, anchor = patches[slots[place, chosen]], points[rows[place, 0]]
        x, y, z = point[0] - anchor[0], point[1] - anchor[1], point[2] - anchor[2]
        gap = np.sqrt(x * x + y * y + z * z)
        is_smooth = patch[_COUNT] == _NEIGHBOURS and patch[_ROUGHNESS] < 2 * _SUSPECT_ROUGHNESS * patch[_SPREADS + 1]
        found[4], is_settled[query] = least < np.inf, least <= 0 or (least < np.inf and is_smooth and leverage < 20)
        found[5], found[6] = patch[_ROUGHNESS], patch[_ROUGHNESS] * np.sqrt(leverage / patch[_COUNT])
        found[7], found[8], found[9], found[10] = (
            patch[_SPREADS],
            patch[_COUNT] < _NEIGHBOURS,
            gap,
            rows[place, chosen],
        )
        if least == np.inf:
            found[0], found[1], found[2], found[3] = gap, x / (gap + 1e-300), y / (gap + 1e-300), z / (gap + 1e-300)
        if gap <= _SAME_POINT * patch[_SPREADS + 1]:
            found[0], found[4], is_settled[query] = 0.0, True, True
