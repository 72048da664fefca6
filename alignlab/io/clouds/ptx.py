"""Leica's PTX: for each scan, a header with its pose, and then a grid of points in the scanner's frame.

The header is the number of columns and of rows; the scanner's place and three axes; and a 4 x 4 matrix that acts on
row vectors. The matrix is what places the points: the lines before it differ where a user's own frame was applied.
"""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError
from alignlab.core.poses import Pose
from alignlab.io.clouds.cloud import Cloud, from_scans
from alignlab.io.clouds.fields import AXES, NORMAL, RGB, split_points, with_colours
from alignlab.io.clouds.limits import MAX_POINTS, checked_count, cut_short
from alignlab.io.clouds.lines import Line, WordedLines, number_rows, warn_if_unfinished
from alignlab.io.clouds.ragged import runs
from alignlab.io.text import read_text

_HEADER_SIZES = [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]
_COLUMNS = {3: AXES, 4: (*AXES, "intensity"), 6: (*AXES, *RGB), 7: (*AXES, "intensity", *RGB)}
_COLUMNS[10] = (*_COLUMNS[7], *NORMAL)


def read(path: Path) -> Cloud:
    text = read_text(path)
    lines = WordedLines(text)
    scans, total = [], 0
    for first in lines:
        columns, rows, pose = _read_header(chain([first], lines))
        total = checked_count(total + columns * rows, "points", MAX_POINTS)
        scans.append((_read_grid(lines, columns, rows), pose))
    warn_if_unfinished(path, text)
    return from_scans(scans)


def _read_header(lines: Iterator[Line]) -> tuple[int, int, Pose]:
    header = list(islice(lines, len(_HEADER_SIZES)))
    for (number, words), size in zip(header, _HEADER_SIZES, strict=False):
        if len(words) != size:
            raise InputError(f"line {number} has {len(words)} values, where the header of a PTX scan has {size}")
    if len(header) < len(_HEADER_SIZES):
        raise InputError("the file is cut short in the header of a scan, or is not a PTX file")
    columns, rows = checked_count(header[0][1][0], "columns"), checked_count(header[1][1][0], "rows")
    pose = number_rows(header[2:]).values[-16:].reshape(4, 4).T
    if not np.isfinite(pose).all() or not np.allclose(pose[3], [0, 0, 0, 1]) or np.linalg.det(pose[:3, :3]) <= 0:
        raise InputError(
            f"line {header[-4][0]}: the scan's matrix is not a rotation with the translation in its last row"
        )
    return columns, rows, pose


def _read_grid(lines: WordedLines, columns: int, rows: int) -> Cloud:
    grid = lines.numbers(columns * rows)
    if len(grid) < columns * rows:
        raise cut_short(len(grid), columns * rows, "points of a scan")
    if (grid.sizes < len(AXES)).any():
        raise InputError(f"point {np.argmax(grid.sizes < len(AXES)) + 1} of a scan has fewer than 3 values")
    if np.isinf(grid.values).any():
        raise InputError("a point of a scan has an infinite value; the file is damaged")
    # No-returns often have fewer values than the rest.
    starts = grid.starts
    cells = np.flatnonzero(np.any([grid.values[starts + axis] != 0 for axis in range(len(AXES))], axis=0))
    sizes = grid.sizes[cells]
    width = int(sizes[0]) if len(sizes) else len(AXES)
    if width not in _COLUMNS or (sizes != width).any():
        raise InputError("the points of a scan must all have 3, 4, 6, 7 or 10 values; the file may be cut short")
    table = grid.values[runs(starts[cells], sizes)].reshape(-1, width)
    fields = with_colours(dict(zip(_COLUMNS[width], table.T, strict=True)))
    column, row = np.divmod(cells.astype(np.uint32), max(rows, 1))
    return Cloud(*split_points(fields | {"row_index": row, "column_index": column}))
