"""The body of a PLY file: rows of numbers and lists, as text or as bytes."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.io.clouds.fields import RGB, RGBA
from alignlab.io.clouds.limits import cut_short
from alignlab.io.clouds.lines import WordedLines, as_type, take_rows
from alignlab.io.clouds.ragged import Indices, Ragged, runs

Columns = dict[str, NDArray[Any] | Ragged]


@dataclass(frozen=True)
class Property:
    name: str
    dtype: np.dtype[Any]
    size_dtype: np.dtype[Any] | None = None  # Only a list has one.


@dataclass(frozen=True)
class Element:
    name: str
    count: int
    properties: list[Property] = field(default_factory=list)


_CORNER_COLOURS = Property("color", np.dtype("f4"), np.dtype("u1"))


def read_text_element(element: Element, lines: WordedLines) -> Columns:
    lists = any(item.size_dtype is not None for item in element.properties)
    rows = take_rows(lines, element.count, f"{element.name} rows", (item.dtype for item in element.properties), lists)
    try:
        return _text_columns(element, rows)
    except InputError:
        # MeshLab declares one colour for a face, or none, and then writes a list of its corners' colours.
        if element.name == "face":
            uncoloured = [item for item in element.properties if item.name not in RGBA]
            for properties in (uncoloured, element.properties):
                with suppress(InputError):
                    columns = _text_columns(replace(element, properties=[*properties, _CORNER_COLOURS]), rows)
                    if (columns[_CORNER_COLOURS.name].sizes >= 3 * len(RGB)).all():  # type: ignore[union-attr]
                        return columns
        raise


def _text_columns(element: Element, rows: Ragged) -> Columns:
    starts = rows.starts
    return _columns(
        element,
        starts,
        starts + rows.sizes,
        take=lambda dtype, places: as_type(rows.values[places], dtype, f"a {element.name} row"),
        width=lambda _: 1,
    )


def read_binary_element(element: Element, data: bytes, start: int) -> tuple[Columns, int]:
    """The columns, and where the next element begins."""
    if all(item.size_dtype is None for item in element.properties):
        record = np.dtype([(item.name, item.dtype) for item in element.properties])
        end = start + element.count * record.itemsize
        if end > len(data):
            raise cut_short((len(data) - start) // record.itemsize, element.count, f"{element.name} rows")
        rows = np.frombuffer(data, record, element.count, start)
        return {item.name: rows[item.name] for item in element.properties}, end
    edges = _row_edges(element, data, start)
    columns = _columns(
        element,
        edges[:-1],
        edges[1:],
        take=lambda dtype, places: _at_every_byte(data, dtype)[places],
        width=lambda dtype: dtype.itemsize,
    )
    return columns, int(edges[-1])


def _columns(
    element: Element,
    starts: Indices,
    ends: Indices,
    take: Callable[[np.dtype[Any], Indices], NDArray[Any]],
    width: Callable[[np.dtype[Any]], int],
) -> Columns:
    """Step through all the rows at once, a property at a time."""
    places = starts

    def check(wrong: NDArray[np.bool_], fault: str) -> None:
        if wrong.any():
            raise InputError(f"{element.name} row {wrong.argmax() + 1} has {fault} values than the header lists")

    def advance(distance: int | Indices) -> Indices:
        nonlocal places
        before, places = places, places + distance
        check((places > ends) | (places < before), "fewer")
        return before

    columns: Columns = {}
    for item in element.properties:
        step = width(item.dtype)
        if item.size_dtype is None:
            columns[item.name] = take(item.dtype, advance(step))
        else:
            sizes = take(item.size_dtype, advance(width(item.size_dtype))).astype(np.int64)
            columns[item.name] = Ragged(sizes, take(item.dtype, runs(advance(sizes * step), sizes, step)))
    check(places < ends, "more")
    return columns


def _at_every_byte(data: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A view whose entry i is the number that begins at byte i."""
    return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))


def _row_edges(element: Element, data: bytes, start: int) -> Indices:
    """Where each row of an element with lists begins, and where the last one ends."""
    rows = _walk(element, data, start)
    end, first_sizes = next(rows, (start, []))
    # Most meshes have only triangles. If every row repeats the first one's list sizes, none need be visited.
    if start + (end - start) * element.count <= len(data):
        edges = start + (end - start) * np.arange(element.count + 1)
        if all((_at_every_byte(data, kind)[edges[:-1] + at - start] == size).all() for at, kind, size in first_sizes):
            return edges
    return np.concatenate([[start, end], np.fromiter((end for end, _ in rows), np.int64)])


def _walk(element: Element, data: bytes, place: int) -> Iterator[tuple[int, list[tuple[int, np.dtype[Any], int]]]]:
    """For each row, its end, and the place, type and value of each of its lists' sizes."""
    for row in range(element.count):
        sizes = []
        for item in element.properties:
            size = 1
            if (kind := item.size_dtype) is not None:
                if place + kind.itemsize > len(data):
                    raise cut_short(row, element.count, f"{element.name} rows")
                (size,) = struct.unpack_from(kind.str[0].replace("|", "<") + kind.char.upper(), data, place)
                sizes.append((place, kind, size))
                place += kind.itemsize
            place += size * item.dtype.itemsize
        if place > len(data):
            raise cut_short(row, element.count, f"{element.name} rows")
        yield place, sizes


def pack_element(element: Element, columns: Columns) -> NDArray[Any]:
    """The bytes of an element's rows."""
    pieces: list[tuple[NDArray[Any], Indices | int]] = []
    for item, column in zip(element.properties, columns.values(), strict=True):
        if isinstance(column, Ragged):
            pieces += [(column.sizes.astype(item.size_dtype), 1), (column.values.astype(item.dtype), column.sizes)]
        else:
            pieces.append((column.astype(item.dtype, copy=False), 1))
    if all(item.size_dtype is None for item in element.properties):
        return np.rec.fromarrays([values for values, _ in pieces])
    row_bytes = np.zeros(element.count, np.int64)
    for values, sizes in pieces:
        row_bytes += values.itemsize * sizes
    packed = np.zeros(row_bytes.sum(), np.uint8)
    places = np.cumsum(row_bytes) - row_bytes
    for values, sizes in pieces:
        if len(values):
            slots = np.ndarray(len(packed) - values.itemsize + 1, values.dtype, packed, strides=(1,))
            slots[runs(places, np.broadcast_to(sizes, element.count), values.itemsize)] = values
        places = places + values.itemsize * sizes
    return packed
