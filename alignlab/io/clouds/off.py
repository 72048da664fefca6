"""OFF meshes, with the normals, colours and texture coordinates that the keyword's prefixes announce."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.faces import Faces
from alignlab.io.clouds.fields import AXES, NORMAL, RGB, RGBA, UV, colours, split_points, stacked, with_colours, without
from alignlab.io.clouds.limits import checked_count
from alignlab.io.clouds.lines import Line, WordedLines, as_type, expect_end, take_rows
from alignlab.io.clouds.precision import text_rows
from alignlab.io.clouds.ragged import Ragged, runs
from alignlab.io.text import read_text


def read(path: Path) -> Cloud:
    lines = WordedLines(read_text(path))
    prefix, vertex_count, face_count = _read_header(lines)
    if vertex_count == 0:
        return Cloud(np.empty((0, 3)))
    vertices = take_rows(lines, vertex_count, "vertices").as_matrix("vertex")
    faces = _faces(take_rows(lines, face_count, "faces", lists=True)) if face_count else None
    expect_end(lines)

    before, after = AXES + (NORMAL if "N" in prefix else ()), UV if "ST" in prefix else ()
    channels = vertices.shape[1] - len(before) - len(after)
    if channels not in (0, 3, 4):
        raise InputError(f"its vertices have {vertices.shape[1]} values each, which does not fit {prefix}OFF")
    points, fields = split_points(dict(zip(before + RGBA[:channels] + after, vertices.T, strict=True)))
    return Cloud(points, with_colours(fields), faces)


def _read_header(lines: Iterator[Line]) -> tuple[str, int, int]:
    # Many of ModelNet's files have no line break, nor even a space, between the keyword and the counts.
    keyword = re.fullmatch(r"((?:ST)?C?N?C?)OFF(.*)", " ".join(next(lines, (0, []))[1]).upper())
    if keyword is None:
        raise InputError("it does not begin with OFF; is its extension right?")
    counts = keyword[2].split() or next(lines, (0, []))[1]
    if len(counts) < 2:
        raise InputError("the counts of vertices and faces are missing after OFF")
    return keyword[1], checked_count(counts[0], "vertices"), checked_count(counts[1], "faces")


def _faces(rows: Ragged) -> Faces:
    starts = rows.starts
    sizes = as_type(rows.values[starts], np.uint32, "a face").astype(np.int64)
    channels = rows.sizes - 1 - sizes
    if (short := np.flatnonzero(channels < 0)).size:
        raise InputError(f"face {short[0] + 1} is cut short")
    corners = Ragged(sizes, as_type(rows.values[runs(starts + 1, sizes)], np.int64, "a face"))
    names = RGBA[: channels.min()] if channels.min() >= len(RGB) else ()
    fields = {name: rows.values[starts + 1 + sizes + place] for place, name in enumerate(names)}
    return Faces(corners, with_colours(fields))


def write(cloud: Cloud, path: Path) -> list[str]:
    normals, colour, texture = stacked(cloud.fields, NORMAL), colours(cloud.fields), stacked(cloud.fields, UV)
    if colour is not None and colour.shape[1] == len(RGB):  # COFF always has an alpha.
        colour = np.pad(colour, ((0, 0), (0, 1)), constant_values=255)
    parts = {"ST": (texture, UV), "C": (colour, RGBA), "N": (normals, NORMAL)}
    present = {letters: names for letters, (values, names) in parts.items() if values is not None}
    faces = cloud.faces or Faces(Ragged(np.empty(0, np.int64), np.empty(0, np.int64)))
    face_colour = colours(faces.fields)
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(f"{''.join(present)}OFF\n{len(cloud.points)} {len(faces.corners)} 0\n")
        blocks = [block for block in (cloud.points, normals, colour, texture) if block is not None]
        file.writelines(" ".join(row) + "\n" for row in text_rows([column for block in blocks for column in block.T]))
        for row, corners in enumerate(faces.corners.rows()):
            print(len(corners), *corners, *(() if face_colour is None else face_colour[row]), file=file)
    kept = [name for names in present.values() for name in names]
    return [*without(cloud.fields, kept), *without(faces.fields, () if face_colour is None else RGBA)]
