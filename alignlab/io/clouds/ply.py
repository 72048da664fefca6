"""PLY, as text or in either byte order.

trimesh is not used here: it reads a text file that is cut short as a smaller cloud, refuses binary files that mix
triangles with quadrilaterals, and writes coordinates in single precision.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.errors import InputError
from alignlab.core.poses import Pose
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.directions import CAMERA_AXES, CAMERA_PLACE, moved_fields
from alignlab.io.clouds.faces import Faces
from alignlab.io.clouds.fields import (
    AXES,
    fits_double,
    named_fields,
    numeric_fields,
    split_points,
    stacked,
    with_colours,
    without,
)
from alignlab.io.clouds.limits import MAX_FIELDS, MAX_HEADER_BYTES, checked_count
from alignlab.io.clouds.lines import Line, WordedLines, as_type, expect_end
from alignlab.io.clouds.ply_elements import (
    Columns,
    Element,
    Property,
    pack_element,
    read_binary_element,
    read_text_element,
)
from alignlab.io.clouds.precision import fits_single_precision
from alignlab.io.clouds.ragged import Ragged
from alignlab.io.clouds.rotations import stated_pose
from alignlab.io.clouds.splats import are_splats
from alignlab.io.text import decode, read_text

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
_NAMES |= {"f4": "float", "f8": "double"}
_CODES = {name: code for code, name in _NAMES.items()} | {np.dtype(code).name: code for code in (*_NAMES, "i8", "u8")}
_CODES["bool"] = "u1"
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_CORNER_LISTS = ("vertex_indices", "vertex_index")
_KEYWORDS = ("format", "element", "property")
# PLY has no 64-bit integers. A double holds the upper 53 bits of one, and a second property the other 11.
_LOW_BITS, _LOW_MASK = "__low_bits", 2**11 - 1


@dataclass(frozen=True)
class _Extras:
    """The comments, which name textures; lists that vertices carry; and elements besides vertices and faces."""

    comments: list[str]
    vertex_lists: Columns
    elements: dict[str, Columns]


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        head = file.read(MAX_HEADER_BYTES)
    header_end = re.search(rb"^end_header[ \t]*\r?\n", head, re.MULTILINE)
    if header_end and re.search(rb"^format[ \t]+binary", head[: header_end.end()], re.MULTILINE):
        text = decode(head[: header_end.end()])
        tables = _read_binary(_read_header(WordedLines(text)), path.read_bytes(), header_end.end())
    else:
        text = _with_decimal_points(read_text(path))
        lines = WordedLines(text)
        tables = {element.name: read_text_element(element, lines) for element in _read_header(lines)}
        expect_end(lines)

    tables = {name: _with_integers_joined(columns) for name, columns in tables.items()}
    vertices = tables.pop("vertex", {})
    points, fields = split_points(named_fields((n, v) for n, v in vertices.items() if not isinstance(v, Ragged)))
    lists: Columns = {name: values for name, values in vertices.items() if isinstance(values, Ragged)}
    faces = _faces(tables.pop("face", {}))
    comments = re.findall(r"^(?:comment|obj_info)\b.*", text[: text.find("\nend_header")], re.MULTILINE)
    camera = stated_pose(_camera_pose(tables.get("camera", {})))
    return Cloud(points, fields, faces, _Extras(comments, lists, tables), scanner_poses=(camera,))


def _with_decimal_points(text: str) -> str:
    """MeshLab writes decimal commas in some locales."""
    body = text.find("end_header")
    return text[:body] + text[body:].replace(",", ".") if text.find(",", body) >= 0 else text


def _read_header(lines: Iterator[Line]) -> list[Element]:
    if [word.lower() for word in next(lines, (0, []))[1]] != ["ply"]:
        raise InputError("it does not begin with ply; is its extension right?")
    order = "="
    elements: dict[str, Element] = {}
    element = None
    for number, words in lines:
        match words:
            case ["end_header"]:
                return [element for element in elements.values() if element.properties]
            case ["comment" | "obj_info", *_]:
                pass
            case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, count] if name not in elements:
                element = elements[name] = Element(name, checked_count(count, f"{name} rows"))
            case ["property", *declaration] if element and (item := _property(declaration, order)):
                if any(other.name == item.name for other in element.properties):
                    raise InputError(f"line {number}: two properties are named {item.name}")
                element.properties.append(item)
                checked_count(len(element.properties), "properties", MAX_FIELDS)
            case [keyword, *_] if not elements and keyword not in _KEYWORDS:
                pass  # Early versions of Blender write a comment without its keyword.
            case _:
                raise InputError(f"line {number}: {' '.join(words)[:60]!r} does not belong in a PLY header")
    raise InputError("the file is cut short: its header has no end_header")


def _property(declaration: list[str], order: str) -> Property | None:
    match declaration:
        # Blender's attributes may have spaces in their names.
        case [kind, *words] if kind in _CODES and words:
            return Property("_".join(words), np.dtype(order + _CODES[kind]))
        case ["list", size, kind, name] if kind in _CODES and _CODES.get(size) in ("i1", "u1", "i2", "u2", "i4", "u4"):
            return Property(name, np.dtype(order + _CODES[kind]), np.dtype(order + _CODES[size]))
    return None


def _read_binary(elements: list[Element], data: bytes, place: int) -> dict[str, Columns]:
    tables = {}
    for element in elements:
        tables[element.name], place = read_binary_element(element, data, place)
    if data[place:].strip(b"\0\r\n "):
        raise InputError(f"it holds {len(data) - place:,} bytes more than its header says")
    return tables


def _faces(columns: Columns) -> Faces | None:
    corners = next((columns[name] for name in _CORNER_LISTS if name in columns), None)
    if not any(len(values) for values in columns.values()):
        return None
    if not isinstance(corners, Ragged):
        raise InputError("its faces have no list named vertex_indices")
    return Faces(Ragged(corners.sizes, as_type(corners.values, np.int64, "a face")), without(columns, _CORNER_LISTS))


def _camera_pose(camera: Columns) -> Pose | None:
    parts = [stacked(camera, names) for names in (*CAMERA_AXES, CAMERA_PLACE)]
    if any(part is None or len(part) != 1 for part in parts):
        return None
    return np.vstack([np.vstack(parts).T, [0, 0, 0, 1]])  # type: ignore[arg-type]


def _with_integers_split(columns: Columns) -> Columns:
    split: Columns = {}
    for name, values in columns.items():
        if isinstance(values, Ragged) or fits_double(values):
            split[name] = values
        else:
            low = values & _LOW_MASK
            split |= {name: (values - low).astype(np.float64), name + _LOW_BITS: low.astype(np.uint16)}
    return split


def _with_integers_joined(columns: Columns) -> Columns:
    columns = dict(columns)
    for name in list(columns):
        if (parts := stacked(columns, (name, name + _LOW_BITS))) is not None:
            with np.errstate(invalid="ignore"):
                high, low = parts.astype(np.uint64 if parts.max(initial=0) >= 2**63 else np.int64).T
            columns[name] = high + low
            del columns[name + _LOW_BITS]
    return columns


def write(cloud: Cloud, path: Path) -> list[str]:
    extras = cloud.native if isinstance(cloud.native, _Extras) else _Extras([], {}, {})
    fields, left_out = numeric_fields(cloud.fields)
    # Other programs take a PLY's colours to be bytes, unless it came that way.
    fields = fields if extras is cloud.native else with_colours(fields)
    # Viewers of splats expect single precision.
    is_single = are_splats(fields) and fits_single_precision(cloud.finite_points())
    places = cloud.points.T.astype(np.float32) if is_single else cloud.points.T
    tables = {"vertex": {**dict(zip(AXES, places, strict=True)), **fields, **extras.vertex_lists}}
    if cloud.faces is not None:
        tables["face"] = {_CORNER_LISTS[0]: cloud.faces.corners, **cloud.faces.fields}
    for name, columns in extras.elements.items():
        is_placeholder = (camera := _camera_pose(columns)) is not None and stated_pose(camera) is None
        tables[name] = columns if is_placeholder else moved_fields(columns, cloud.motion)
    tables = {name: _with_integers_split(columns) for name, columns in tables.items()}
    elements = [
        Element(name, len(next(iter(columns.values()))), [_declared(*column) for column in columns.items()])
        for name, columns in tables.items()
    ]
    header = ["ply", "format binary_little_endian 1.0", *extras.comments]
    for element in elements:
        header.append(f"element {element.name} {element.count}")
        for item in element.properties:
            size = "" if item.size_dtype is None else f"list {_NAMES[item.size_dtype.str[1:]]} "
            header.append(f"property {size}{_NAMES[item.dtype.str[1:]]} {item.name}")
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for element in elements:
            file.write(pack_element(element, tables[element.name]).data)
    return left_out


def _declared(name: str, column: Any) -> Property:
    values = column.values if isinstance(column, Ragged) else column
    code = values.dtype.str[1:]
    if code not in _NAMES:
        code = "i4" if values.dtype.kind in "iub" and np.array_equal(values.astype("i4"), values) else "f8"
    if not isinstance(column, Ragged):
        return Property(name, np.dtype("<" + code))
    # MeshLab reads texture coordinates only in single precision.
    code = "f4" if name == "texcoord" else code
    return Property(name, np.dtype("<" + code), np.dtype("u1" if column.sizes.max(initial=0) < 256 else "<u4"))
