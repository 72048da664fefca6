"""COLMAP's points3D.txt: a point's id, place, colour and error, then its track of pairs (image, feature)."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.fields import RGB
from alignlab.io.clouds.limits import checked_count, cut_short
from alignlab.io.clouds.lines import Line, WordedLines, as_type, number_rows, warn_if_unfinished
from alignlab.io.tables.files import read_table_text

_FIXED_COLUMNS = 8
_HEAD_BYTES = 4096


def is_colmap(path: Path) -> bool:
    """By the comment that COLMAP writes, or else by the file's name and a first row that fits."""
    with path.open("rb") as file:
        # Without its zero bytes, UTF-16 spells these words as ASCII does.
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")
    if re.search(rb"#\s*POINT3D_ID,\s*X,\s*Y,\s*Z,\s*R,\s*G,\s*B,\s*ERROR", head, re.IGNORECASE):
        return True
    row = rb"^[^\w#-]*\d+(\s+\S+){3}(\s+\d{1,3}){3}\s+\S+"
    return path.name.lower() == "points3d.txt" and re.match(row, head) is not None


def read(path: Path, encoding: str | None = None) -> Cloud:
    text = read_table_text(path, encoding).text
    track_lengths: list[int] = []

    def without_tracks(lines: Iterator[Line]) -> Iterator[Line]:
        for number, words in lines:
            length, odd = divmod(len(words) - _FIXED_COLUMNS, 2)
            if length < 0 or odd:
                raise InputError(f"line {number} has {len(words)} values, not 8 and then pairs; it may be cut short")
            track_lengths.append(length)
            yield number, words[:_FIXED_COLUMNS]

    rows = number_rows(without_tracks(WordedLines(text))).values.reshape(-1, _FIXED_COLUMNS)
    stated = re.search(r"#\s*Number of points:\s*(\d+)", text[:_HEAD_BYTES], re.IGNORECASE)
    if stated and len(rows) < (promised := checked_count(stated[1], "points")):
        raise cut_short(len(rows), promised, "points")
    warn_if_unfinished(path, text)
    fields = {
        "point3d_id": as_type(rows[:, 0], np.int64, "an id"),
        **dict(zip(RGB, as_type(rows[:, 4:7], np.uint8, "a colour").T, strict=True)),
        "error": rows[:, 7],
        "track_length": np.array(track_lengths, np.uint32),
    }
    return Cloud(np.ascontiguousarray(rows[:, 1:4]), fields)
