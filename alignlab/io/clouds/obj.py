"""Wavefront OBJ. Material files are never opened; from OBJ to OBJ, only the `v` and `vn` lines change.

trimesh is not used here: it reorders, repeats and drops vertices to suit textures and materials.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import Points
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.directions import turned_normals
from alignlab.io.clouds.faces import TEXTURE, Faces
from alignlab.io.clouds.fields import NORMAL, RGB, UV, Fields, colours, stacked, without
from alignlab.io.clouds.lines import WordedLines, number_rows, warn_if_unfinished
from alignlab.io.clouds.precision import text_rows
from alignlab.io.clouds.ragged import Indices, Ragged
from alignlab.io.text import line_blocks, read_text

# What the three numbers of a corner, `v/vt/vn`, count.
_LISTS = ("v", "vt", "vn")
_ABSENT = -1
_REMEMBERED_CORNERS = 2**16


@dataclass(frozen=True)
class _Original:
    text: str
    normals: Points


def read(path: Path) -> Cloud:
    text = read_text(path).replace("\\\n", " ")
    warn_if_unfinished(path, text)
    vertices, textures, normals = _lists(text, "v", 3), _lists(text, "vt", 1), _lists(text, "vn", 3)
    sizes, corners = _corners(text, (len(vertices), len(textures), len(normals)))
    original = _Original(text, _columns(normals, 0, 3))

    fields: Fields = {}
    if len(vertices) and vertices.sizes.min() >= 6:
        fields |= dict(zip(RGB, _columns(vertices, 3, 3).T, strict=True))
    if (vertex_normals := _vertex_normals(original.normals, corners, len(vertices))) is not None:
        fields |= dict(zip(NORMAL, vertex_normals.T, strict=True))
    faces = Faces(Ragged(sizes, corners[:, 0])) if len(sizes) else None
    if faces is not None and (textured := corners[:, 1] != _ABSENT).any() and textures.sizes.min() >= 2:
        places = _columns(textures, 0, 2)[corners[:, 1]] * textured[:, None]
        faces.fields[TEXTURE] = Ragged(2 * sizes, places.ravel())
    return Cloud(_columns(vertices, 0, 3), fields, faces, original)


def _lists(text: str, keyword: str, least: int) -> Ragged:
    lines = WordedLines(text if keyword in text else "")
    rows = number_rows((number, words[1:]) for number, words in lines if words[0] == keyword)
    if (short := np.flatnonzero(rows.sizes < least)).size:
        raise InputError(f"its {keyword} line number {short[0] + 1} has fewer than {least} values")
    return rows


def _columns(rows: Ragged, first: int, count: int) -> NDArray[np.float64]:
    return rows.values[rows.starts[:, None] + np.arange(first, first + count)]


def _corners(text: str, totals: tuple[int, int, int]) -> tuple[Indices, Indices]:
    """Each face's number of corners, and each corner's vertex, texture point and normal, from 0 or `_ABSENT`."""
    sizes, corners = array("q"), array("q")
    seen = dict.fromkeys(_LISTS, 0)
    # A corner is spelt again by each face that meets there, which is about six.
    corner = lru_cache(_REMEMBERED_CORNERS)(lambda word: _corner(word, seen, totals))
    for number, (keyword, *words) in WordedLines(text):
        if keyword in seen:
            seen[keyword] += 1
        elif keyword == "f":
            if len(words) < 3:
                raise InputError(f"line {number}: a face has {len(words)} corners; the file may be cut short")
            sizes.append(len(words))
            for word in words:
                try:
                    corners.extend(_corner(word, seen, totals) if "-" in word else corner(word))
                except ValueError:
                    raise InputError(f"line {number}: the corner {word[:40]!r} names nothing in the file") from None
    return np.asarray(sizes), np.asarray(corners).reshape(-1, 3)


def _corner(word: str, seen: dict[str, int], totals: tuple[int, int, int]) -> list[int]:
    places = [_ABSENT] * len(_LISTS)
    for slot, (part, name, total) in enumerate(zip(word.split("/"), _LISTS, totals, strict=False)):
        if name == "v" or (part and total):
            # A negative number counts back from the last line of its kind so far.
            places[slot] = int(part) + (seen[name] if part.startswith("-") else -1)
            if not 0 <= places[slot] < total:
                raise ValueError(word)
    return places


def _vertex_normals(normals: Points, corners: Indices, count: int) -> Points | None:
    """For other formats, which give a vertex one normal: the mean over its corners, as long as they are."""
    vertices, _, chosen = corners[corners[:, 2] != _ABSENT].T
    if not len(vertices):
        return normals if len(normals) == count else None
    sums = np.column_stack([np.bincount(vertices, part[chosen], count) for part in normals.T])
    with np.errstate(all="ignore"):
        totals = np.bincount(vertices, np.linalg.norm(normals, axis=1)[chosen], count)
        lengths = totals / np.bincount(vertices, minlength=count)
        sizes = np.linalg.norm(sums, axis=1)
        # Where the corners' normals cancel, what is left of their sum is rounding.
        return np.nan_to_num(sums * np.where(sizes > 1e-4 * lengths, lengths / sizes, 0)[:, None])


def write(cloud: Cloud, path: Path) -> list[str]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if isinstance(cloud.native, _Original):
            file.writelines(_rewritten(cloud, cloud.native))
            return list(without(cloud.fields, (*RGB, *NORMAL)))
        file.writelines(_composed(cloud))
    face_fields = {} if cloud.faces is None else cloud.faces.fields
    groups = (RGB, NORMAL) if cloud.faces is None else (RGB, NORMAL, UV)
    kept = [name for names in groups if stacked(cloud.fields, names) is not None for name in names]
    return [*without(cloud.fields, kept), *without(face_fields, [] if _texture(cloud) is None else [TEXTURE])]


def _rewritten(cloud: Cloud, original: _Original) -> Iterator[str]:
    normals = turned_normals(original.normals, cloud.motion)
    moved = {"v": text_rows(list(cloud.points.T)), "vn": text_rows(list(normals.T))}
    for _, lines in line_blocks(original.text.removesuffix("\n")):
        for line in lines:
            words = line.partition("#")[0].split()
            is_moved = words and words[0] in moved
            yield (" ".join([words[0], *next(moved[words[0]]), *words[4:]]) if is_moved else line) + "\n"


def _composed(cloud: Cloud) -> Iterator[str]:
    colour, normals, texture = colours(cloud.fields), stacked(cloud.fields, NORMAL), _texture(cloud)
    shares = [] if colour is None else list((colour[:, :3] / 255).round(6).T)
    yield from _lines("v", [*cloud.points.T, *shares])
    if normals is not None:
        yield from _lines("vn", list(normals.T))
    if texture is not None:
        yield from _lines("vt", list(texture.T))
    if cloud.faces is not None:
        corners = cloud.faces.corners
        form = ("{0}/" + "{1}" * (texture is not None) + "/" + "{0}" * (normals is not None)).rstrip("/")
        words = (form.format(vertex + 1, corner) for corner, vertex in enumerate(corners.values, 1))
        yield from (" ".join(["f", *islice(words, size)]) + "\n" for size in corners.sizes)


def _lines(keyword: str, columns: list[NDArray[Any]]) -> Iterator[str]:
    return (" ".join([keyword, *row]) + "\n" for row in text_rows(columns))


def _texture(cloud: Cloud) -> NDArray[Any] | None:
    """The texture coordinates of each corner, shape (corners, 2)."""
    if cloud.faces is None:
        return None
    corners, by_corner = cloud.faces.corners, cloud.faces.fields.get(TEXTURE)
    if isinstance(by_corner, Ragged) and np.array_equal(by_corner.sizes, 2 * corners.sizes):
        return by_corner.values.reshape(-1, 2)
    by_vertex = stacked(cloud.fields, UV)
    return None if by_vertex is None else by_vertex[corners.values]
