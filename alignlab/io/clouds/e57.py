"""E57 (ASTM E2807), through pye57's binding of libE57Format, which verifies every page's checksum.

pye57's own reader keeps only some of the fields, and takes a pose's parts by their order rather than by their names.
"""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError, missing_extra
from alignlab.core.poses import Pose
from alignlab.io.clouds.cloud import Cloud, from_scans
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.io.clouds.fields import AXES, NORMAL, RGB, Fields, named_fields, split_points, stacked, without
from alignlab.io.clouds.limits import DAMAGED, MAX_FIELDS, checked_count, cut_short
from alignlab.io.clouds.rotations import pose_from
from alignlab.io.text import refusing

try:
    from pye57 import libe57
except ImportError as error:
    raise missing_extra("e57", "E57") from error

POINTS_AT_ONCE = 2**18
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
NAMES = {
    **{f"cartesian{axis.upper()}": axis for axis in AXES},
    **{f"nor:normal{axis.upper()}": name for axis, name in zip(AXES, NORMAL, strict=True)},
    **{f"color{channel.title()}": channel for channel in RGB},
    "rowIndex": "row_index",
    "columnIndex": "column_index",
    "timeStamp": "timestamp",
}
_WHITE = 2**16 - 1


def read(path: Path) -> Cloud:
    with _opened(path) as image:
        return _cloud_of(image, list(image.root()["data3D"]))


def write(cloud: Cloud, path: Path) -> list[str]:
    from alignlab.io.clouds.e57_writer import write_scans

    return write_scans(path, ((f"scan {number}", scan) for number, scan in enumerate(cloud.scans())), cloud.crs)


def read_scans(path: Path) -> Iterator[Cloud]:
    with _opened(path) as image:
        yield from (_cloud_of(image, [scan]) for scan in image.root()["data3D"])


def _cloud_of(image: Any, scans: list[Any]) -> Cloud:
    checked_count(sum(scan["points"].childCount() for scan in scans), "points")
    cloud = replace(from_scans([(_read_scan(image, scan), _pose(scan)) for scan in scans]), crs=_stated_crs(image))
    # Colours that were bytes in every scan go back to being bytes.
    if (colour := stacked(cloud.fields, RGB)) is not None and not (colour % 257).any():
        return replace(cloud, fields=cloud.fields | dict(zip(RGB, (colour // 257).astype(np.uint8).T, strict=True)))
    return cloud


def read_crs(path: Path) -> CoordinateSystem | None:
    with _opened(path) as image:
        return _stated_crs(image)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with refusing(DAMAGED, libe57.E57Exception), closing(libe57.ImageFile(str(path), "r")) as image:
        yield image


def _stated_crs(image: Any) -> CoordinateSystem | None:
    """The standard asks for well-known text. Programs also write an EPSG code, or a remark of their own."""
    root = image.root()
    text = root["coordinateMetadata"].value().strip() if root.isDefined("coordinateMetadata") else ""
    if re.match(r"EPSG:\d|\w+\[", text, re.IGNORECASE):
        with suppress(InputError):
            return CoordinateSystem.named(text)
    return None


def _pose(scan: Any) -> Pose | None:
    def values(part: str, names: str) -> list[float]:
        return [_number(scan["pose"][part][name]) if scan["pose"].isDefined(part) else 0.0 for name in names]

    return pose_from(values("translation", "xyz"), values("rotation", "wxyz")) if scan.isDefined("pose") else None


def _number(node: Any) -> float:
    return float(node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value())


def _read_scan(image: Any, scan: Any) -> Cloud:
    prototype = libe57.StructureNode(scan["points"].prototype())
    nodes = [prototype[place] for place in range(checked_count(prototype.childCount(), "fields", MAX_FIELDS))]
    types = {node.elementName(): dtype for node in nodes if (dtype := _type_of(node)) is not None}
    columns = _read_columns(image, scan["points"], types)
    for name in (f"color{channel.title()}" for channel in RGB):
        if name in columns:
            columns[name] = _full_range(columns[name], scan, prototype, name)
    invalid = columns.get("cartesianInvalidState")
    if "cartesianX" not in columns and set(_SPHERICAL) <= set(columns):
        distance, azimuth, elevation = (columns[name].astype(np.float64) for name in _SPHERICAL)
        across = distance * np.cos(elevation)
        columns |= {"x": across * np.cos(azimuth), "y": across * np.sin(azimuth), "z": distance * np.sin(elevation)}
        invalid = columns.get("sphericalInvalidState")
    columns = without(columns, (*_SPHERICAL, "cartesianInvalidState", "sphericalInvalidState"))
    cloud = Cloud(*split_points(named_fields((NAMES.get(name, name), values) for name, values in columns.items())))
    return cloud if invalid is None else cloud.select(invalid == 0)


def _type_of(node: Any) -> np.dtype[Any] | None:
    if isinstance(node, libe57.IntegerNode):
        fitting = (
            t for t in ("u1", "u2", "i4") if np.iinfo(t).min <= node.minimum() <= node.maximum() <= np.iinfo(t).max
        )
        return np.dtype(next(fitting, "i8"))
    if isinstance(node, libe57.FloatNode):
        return np.dtype("f4" if node.precision() == libe57.E57_SINGLE else "f8")
    return np.dtype("f8") if isinstance(node, libe57.ScaledIntegerNode) else None


def _read_columns(image: Any, points: Any, types: dict[str, np.dtype[Any]]) -> Fields:
    """In pieces, so that a count which the data does not bear out costs no memory."""
    count = points.childCount()
    pieces = {name: [np.empty(0, dtype)] for name, dtype in types.items()}
    if count:
        size = min(count, POINTS_AT_ONCE)
        # The binding knows 64-bit integers only by the code "q".
        arrays = {name: np.empty(size, "d" if dtype.kind == "f" else "q") for name, dtype in types.items()}
        buffers = libe57.VectorSourceDestBuffer()
        for name, array in arrays.items():
            buffers.append(libe57.SourceDestBuffer(image, name, array, size, True, True))
        found = 0
        with closing(points.reader(buffers)) as reader:
            while found < count and (length := reader.read()):
                found += length
                for name, array in arrays.items():
                    pieces[name].append(array[:length].astype(types[name]))
        if found < count:
            raise cut_short(found, count, "points of a scan")
    return {name: np.concatenate(parts) for name, parts in pieces.items()}


def _full_range(values: NDArray[Any], scan: Any, prototype: Any, name: str) -> NDArray[np.uint16]:
    """A colour channel over 16 bits, from the range that its scan states."""
    if scan.isDefined("colorLimits"):
        low, high = (_number(scan["colorLimits"][name + end]) for end in ("Minimum", "Maximum"))
    else:
        low, high = 0, 1 if isinstance(prototype[name], libe57.FloatNode) else 255
    brightest = float(np.nanmax(values, initial=0))
    high = high if low < high and brightest <= high else 255 if brightest <= 255 else _WHITE
    return np.nan_to_num(np.interp(values, (low, high), (0, _WHITE))).round().astype(np.uint16)
