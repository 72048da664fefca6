"""The Point Cloud Library's PCD, through pypcd4, which itself checks no count against the file."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from alignlab.core.errors import InputError
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.fields import (
    AXES,
    NORMAL,
    RGB,
    RGBA,
    Fields,
    colours,
    common_name,
    named_fields,
    numeric_fields,
    split_points,
    without,
)
from alignlab.io.clouds.limits import MAX_FIELDS, MAX_HEADER_BYTES, checked_count, cut_short
from alignlab.io.clouds.lines import Line, WordedLines, as_type, expect_end, take_rows
from alignlab.io.clouds.precision import fits_single_precision
from alignlab.io.clouds.rotations import pose_from, quaternion_of, stated_pose
from alignlab.io.text import decode, read_text, refusing

_KEYWORDS = ("VERSION", "FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "VIEWPOINT", "POINTS", "DATA")
_PADDING = "#$%&~~"  # How pypcd4's names for the fields called _ begin.
_PACKED_COLOURS = ("rgb", "rgba")
_ROWS_INSPECTED = 1000
_COLOUR_SHIFTS = (16, 8, 0, 24)
# LZF spends at least 3 bytes on every 264.
_GREATEST_COMPRESSION = 88
_PCL_NAMES = {name: f"normal_{axis}" for name, axis in zip(NORMAL, AXES, strict=True)}


@dataclass(frozen=True)
class _Layout:
    width: int
    height: int


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        head = file.read(MAX_HEADER_BYTES)
    if header_end := re.search(rb"^DATA[ \t]+binary\w*[ \t]*\r?\n", head, re.MULTILINE):
        header = _read_header(WordedLines(decode(head[: header_end.end()])))
        columns = _binary_columns(header, memoryview(path.read_bytes())[header_end.end() :])
    else:
        lines = WordedLines(read_text(path))
        header = _read_header(lines)
        columns = _text_columns(header, lines)
    for name in _PACKED_COLOURS:
        if name in columns and columns[name].itemsize == 4:
            packed = columns.pop(name).view(np.uint32)
            channels = zip(RGBA[: len(name)], _COLOUR_SHIFTS, strict=False)
            columns |= {channel: (packed >> shift).astype(np.uint8) for channel, shift in channels}
    points, fields = split_points(named_fields(item for item in columns.items() if not item[0].startswith(_PADDING)))
    is_finite = np.isfinite(header.viewpoint).all()
    pose = stated_pose(pose_from(header.viewpoint[:3], header.viewpoint[3:])) if is_finite else None
    return Cloud(points, fields, native=_Layout(header.width, header.height), scanner_poses=(pose,))


def _read_header(lines: Iterator[Line]) -> MetaData:
    entries: dict[str, list[str]] = {}
    for number, (keyword, *values) in lines:
        if keyword.upper() not in _KEYWORDS or not values:
            raise InputError(f"line {number}: {keyword[:40]!r} does not belong in a PCD header")
        entries[keyword.upper()] = values
        if "DATA" in entries:
            break
    if missing := [keyword for keyword in ("FIELDS", "SIZE", "TYPE", "WIDTH", "DATA") if keyword not in entries]:
        raise InputError(f"its header has no {missing[0]} line; it is cut short, or is not a PCD file")
    counts = entries.setdefault("COUNT", ["1"] * len(entries["FIELDS"]))
    checked_count(sum(checked_count(count, "fields", MAX_FIELDS) for count in counts), "fields", MAX_FIELDS)
    area = checked_count(entries["WIDTH"][0], "columns") * checked_count(entries.get("HEIGHT", ["1"])[0], "rows")
    if checked_count(entries.setdefault("POINTS", [str(area)])[0], "points") != area:
        raise InputError(f"its header gives {entries['POINTS'][0]} points, and a width and height that make {area}")
    with refusing("its header's FIELDS, SIZE, TYPE, COUNT, VIEWPOINT and DATA do not fit together"):
        # pypcd4 refuses the older versions, which differ only in having no viewpoint.
        header = MetaData.parse_header([" ".join([key, *entries[key]]) for key in without(entries, ["VERSION"])])
        header.build_dtype()
    return header


def _text_columns(header: MetaData, lines: WordedLines) -> Fields:
    record = header.build_dtype()
    names = record.names or ()
    first_lines = lines.peek(min(header.points, _ROWS_INSPECTED))
    rows = take_rows(lines, header.points, "points", (record[name] for name in names))
    table = rows.as_matrix("point")
    expect_end(lines)
    if header.points and table.shape[1] != len(names):
        raise InputError(f"its points have {table.shape[1]} values, and its header lists {len(names)}")
    columns = {}
    for place, (name, values) in enumerate(zip(names, table.reshape(-1, len(names)).T, strict=True)):
        dtype = np.dtype(np.float64) if common_name(name) in AXES else record[name]
        with np.errstate(over="ignore", invalid="ignore"):
            # A colour is the bits of a float, as in 4.2108e+06. Some writers print those bits as an integer.
            if name in _PACKED_COLOURS and all(words[place].isdecimal() for words in first_lines):
                dtype = dtype if (values % 1).any() or dtype.itemsize != 4 else np.dtype(np.uint32)
            columns[name] = as_type(values, dtype, f"the field {name}").astype(dtype, copy=False)
    return columns


def _binary_columns(header: MetaData, body: memoryview) -> Fields:
    record = header.build_dtype()
    size = header.points * record.itemsize
    if header.data == Encoding.BINARY or size == 0:
        if len(body) < size:
            raise cut_short(len(body) // record.itemsize, header.points, "points")
        rows = np.frombuffer(body, record, header.points)
        return {name: rows[name] for name in record.names or ()}
    packed_size, unpacked_size = struct.unpack_from("<II", bytes(body[:8]).ljust(8, b"\xff"))
    if packed_size > len(body) - 8:
        raise InputError("the file is cut short: its compressed points are incomplete")
    damaged = InputError("its compressed points are damaged, or do not fit its header")
    if unpacked_size != size or size > _GREATEST_COMPRESSION * packed_size:
        raise damaged
    try:
        whole = io.BytesIO(header.compose_header().encode() + body)
        rows = PointCloud.from_fileobj(whole).pc_data  # type: ignore[arg-type]
    except (ValueError, TypeError, RuntimeError) as error:
        raise damaged from error
    columns: Fields = {}
    for _, group in groupby(zip(record.names or (), rows.dtype.names or (), strict=True), lambda pair: _stem(pair[0])):
        names, stored = zip(*group, strict=True)
        # PCL keeps the values of a field with a COUNT together for each point; pypcd4 reads them as separate runs.
        values = np.concatenate([rows[name] for name in stored]).reshape(-1, len(names))
        columns |= dict(zip(names, values.T, strict=True))
    return columns


def _stem(name: str) -> str:
    """pypcd4 splits a field with a COUNT into `name__0000`, `name__0001` and so on."""
    return re.sub(r"__\d{4}$", "", name)


def write(cloud: Cloud, path: Path) -> list[str]:
    fields, left_out = numeric_fields(cloud.fields)
    # PCL's point types load only single precision, so doubles are kept for where they are needed.
    precision = np.float32 if fits_single_precision(cloud.finite_points()) else np.float64
    columns: Fields = dict(zip(AXES, cloud.points.T.astype(precision), strict=True))
    if (colour := colours(fields)) is not None:
        shifted = (channel.astype(np.uint32) << shift for channel, shift in zip(colour.T, _COLOUR_SHIFTS, strict=False))
        packed = sum(shifted, np.zeros(len(colour), np.uint32))
        columns |= {"rgb": packed.view(np.float32)} if colour.shape[1] == len(RGB) else {"rgba": packed}
        fields = without(fields, [*RGBA, *columns])
    for name, values in fields.items():
        columns[_PCL_NAMES.get(name, name)] = values.astype(np.float32) if name in _PCL_NAMES else values
    groups = [(name, [columns[part] for part in parts]) for name, parts in groupby(columns, _stem)]
    header = MetaData.model_validate(
        {
            "fields": [name for name, _ in groups],
            "size": [parts[0].itemsize for _, parts in groups],
            "type": [parts[0].dtype.kind.upper() for _, parts in groups],
            "count": [len(parts) for _, parts in groups],
            "points": len(cloud.points),
            **_layout(cloud),
        }
    )
    PointCloud(header, np.rec.fromarrays(list(columns.values()), header.build_dtype())).save(path, Encoding.BINARY)
    return left_out


def _layout(cloud: Cloud) -> dict[str, Any]:
    """Only a PCD source hands on its viewpoint: some viewers move the points by it, which no other file expects."""
    layout, pose = cloud.native, cloud.scanner_poses[0]
    if not isinstance(layout, _Layout) or layout.width * layout.height != len(cloud.points):
        return vars(_Layout(len(cloud.points), 1))
    viewpoint = {} if pose is None else {"viewpoint": [*pose[:3, 3].tolist(), *quaternion_of(pose[:3, :3]).tolist()]}
    return vars(layout) | viewpoint
