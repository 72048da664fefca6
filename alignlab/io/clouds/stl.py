"""STL, as text or bytes. Corners that coincide become one vertex."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import Points
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.faces import Faces
from alignlab.io.clouds.limits import checked_count, cut_short
from alignlab.io.clouds.lines import Line, WordedLines, number_rows
from alignlab.io.clouds.precision import fits_single_precision, text_rows
from alignlab.io.clouds.ragged import Ragged
from alignlab.io.clouds.triangles import area_vectors, triangulate
from alignlab.io.text import read_text

_TITLE_BYTES, _HEADER_BYTES = 80, 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_TEXT_FACET = "facet normal {} {} {}\nouter loop\n" + "vertex {} {} {}\n" * 3 + "endloop\nendfacet\n"


@dataclass(frozen=True)
class _Extras:
    """A binary file's title and the word after each triangle, where some programs keep colours."""

    title: bytes
    attributes: NDArray[np.uint16]


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        count = int.from_bytes(header[_TITLE_BYTES:], "little")
        room = (path.stat().st_size - _HEADER_BYTES) // _FACET.itemsize
        # Many binary files begin with `solid` too, so the size decides.
        if count == room:
            facets = np.fromfile(file, _FACET, checked_count(count, "triangles"))
            return _mesh(facets["corners"].reshape(-1, 3), _Extras(header[:_TITLE_BYTES], facets["attribute"].copy()))
    # No text encoding has two zero bytes in a row except UTF-32, while nearly every binary header does.
    if b"\0\0" in header and count > room >= 0:
        raise cut_short(room, count, "triangles")
    corners = number_rows(_vertex_lines(WordedLines(read_text(path)))).values
    return _mesh(corners.reshape(-1, 3), None)


def _vertex_lines(lines: Iterator[Line]) -> Iterator[Line]:
    keyword, corners = next(lines, (0, [""]))[1][0].lower(), 0
    if not keyword.startswith("solid"):
        raise InputError("it is cut short, or is not an STL file")
    for number, words in lines:
        keyword = words[0].lower()
        if keyword == "vertex":
            if len(words) != 4:
                raise InputError(f"line {number}: a vertex has {len(words) - 1} values, not 3")
            corners += 1
            yield number, words[1:]
        elif keyword in ("endloop", "endsolid"):
            if corners != (3 if keyword == "endloop" else 0):
                raise InputError(f"line {number}: a facet is unfinished, or has other than 3 vertices")
            corners = 0
    if keyword != "endsolid":
        raise InputError("the file is cut short: it does not end with endsolid")


def _mesh(corners: Points, extras: _Extras | None) -> Cloud:
    order = np.lexsort(corners.T)
    ranked = corners[order]
    is_new = np.ones(len(corners), bool)
    is_new[1:] = (ranked[1:] != ranked[:-1]).any(axis=1)
    vertices = np.empty(len(corners), np.int64)
    vertices[order] = np.cumsum(is_new) - 1
    with np.errstate(invalid="ignore"):
        points = ranked[is_new].astype(np.float64)
    return Cloud(points, faces=Faces(Ragged(np.full(len(corners) // 3, 3), vertices)), native=extras)


def write(cloud: Cloud, path: Path) -> list[str]:
    assert cloud.faces is not None
    triangles = triangulate(cloud.points, cloud.faces.corners)
    areas = area_vectors(cloud.points, triangles)
    normals = areas / np.linalg.norm(areas, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    extras = cloud.native if isinstance(cloud.native, _Extras) else _Extras(b"", np.zeros(len(triangles), np.uint16))
    left_out = [*cloud.fields, *cloud.faces.fields]
    if np.bincount(triangles.ravel(), minlength=len(cloud.points)).min() == 0:
        left_out.append("vertices of no face")
    # Binary STL is single precision, while its text form takes any number of digits.
    if fits_single_precision(cloud.finite_points()):
        facets = np.zeros(len(triangles), _FACET)
        facets["normal"], facets["corners"], facets["attribute"] = normals, cloud.points[triangles], extras.attributes
        with path.open("wb") as file:
            file.write(extras.title.ljust(_TITLE_BYTES, b"\0") + len(facets).to_bytes(4, "little"))
            file.write(facets.data)
        return left_out
    with path.open("w", encoding="ascii", newline="\n") as text:
        text.write("solid aligned\n")
        rows = text_rows([*normals.T, *cloud.points[triangles].reshape(-1, 9).T])
        text.writelines(_TEXT_FACET.format(*row) for row in rows)
        text.write("endsolid aligned\n")
    return left_out + ["triangles' colours"] * bool(extras.attributes.any())
