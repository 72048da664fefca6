"""Writing E57: each scan in its scanner's own frame, with its pose, in double precision."""

import uuid
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from alignlab.core.errors import InputError
from alignlab.core.poses import Pose, invert_pose
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.io.clouds.e57 import NAMES, POINTS_AT_ONCE, libe57
from alignlab.io.clouds.fields import AXES, RGB, SCAN_INDEX, stacked, with_colours

_NORMALS = "nor", "http://www.libe57.org/E57_NOR_surface_normals.txt"
_STANDARD_NAMES = {"intensity": "intensity", **{ours: theirs for theirs, ours in NAMES.items()}}


def write_scans(path: Path, scans: Iterable[tuple[str, Cloud]], crs: CoordinateSystem | None) -> list[str]:
    """Named scans, one in memory at a time, and not atomically. Returns the names of what is left out."""
    left_out: dict[str, None] = {}
    try:
        with closing(libe57.ImageFile(str(path), "w")) as image:
            image.extensionsAdd("", libe57.E57_V1_0_URI)
            image.extensionsAdd(*_NORMALS)
            header = {"formatName": "ASTM E57 3D Imaging Data File", "guid": _guid(), "versionMajor": 1}
            _fill(image, image.root(), header | {"versionMinor": 0, "coordinateMetadata": crs.as_wkt() if crs else ""})
            image.root().set("data3D", listed := libe57.VectorNode(image, True))
            image.root().set("images2D", libe57.VectorNode(image, True))
            for name, scan in scans:
                left_out |= dict.fromkeys(_write_scan(image, listed, name, scan.select(scan.measured)))
                lost = {"points that are not finite": not scan.finite.all(), "no-returns": len(scan.no_returns) > 0}
                left_out |= dict.fromkeys(kind for kind, is_lost in lost.items() if is_lost)
    except libe57.E57Exception as error:
        raise InputError(f"it cannot be written: {str(error).strip().splitlines()[0]}") from error
    return list(left_out)


def _write_scan(image: Any, listed: Any, name: str, scan: Cloud) -> list[str]:
    (pose,) = scan.scanner_poses
    scan = scan if pose is None else scan.moved(invert_pose(pose))
    colours = stacked(scan.fields, RGB)
    fields = with_colours(scan.fields, np.uint8 if colours is None or colours.dtype == np.uint8 else np.uint16)
    fields = dict(zip(AXES, scan.points.T, strict=True)) | fields
    kept = {key: values for key, values in fields.items() if key in _STANDARD_NAMES and values.dtype.kind in "iuf"}
    columns = {_STANDARD_NAMES[key]: values for key, values in kept.items()}

    node, prototype = libe57.StructureNode(image), libe57.StructureNode(image)
    _fill(image, node, {"guid": _guid(), "name": name, **_limits(columns), **_pose_entries(pose)})
    for key, values in columns.items():
        prototype.set(key, _prototype(image, values))
    node.set("points", points := libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True)))
    listed.append(node)
    # The binding knows 64-bit integers only by the code "q".
    arrays = {
        key: np.empty(POINTS_AT_ONCE, "d" if values.dtype.kind == "f" else "q") for key, values in columns.items()
    }
    buffers = libe57.VectorSourceDestBuffer()
    for key, array in arrays.items():
        buffers.append(libe57.SourceDestBuffer(image, key, array, POINTS_AT_ONCE, True, True))
    with closing(points.writer(buffers)) as writer:
        for start in range(0, len(scan.points), POINTS_AT_ONCE):
            count = min(POINTS_AT_ONCE, len(scan.points) - start)
            for key, array in arrays.items():
                array[:count] = np.nan_to_num(columns[key][start : start + count])
            writer.write(count)
    return [key for key in fields if key not in kept and key != SCAN_INDEX]


def _prototype(image: Any, values: NDArray[Any]) -> Any:
    if values.dtype.kind == "f":
        return libe57.FloatNode(image, 0.0, libe57.E57_SINGLE if values.dtype.itemsize <= 4 else libe57.E57_DOUBLE)
    limits = np.iinfo(values.dtype)
    return libe57.IntegerNode(image, 0, limits.min, min(limits.max, 2**63 - 1))


def _limits(columns: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """Viewers scale colours and intensities by these."""
    limits: dict[str, Any] = {}
    for key in (f"color{channel.title()}" for channel in RGB if "colorRed" in columns):
        ends = {f"{key}Minimum": 0, f"{key}Maximum": np.iinfo(columns["colorRed"].dtype).max}
        limits["colorLimits"] = limits.get("colorLimits", {}) | ends
    if len(intensities := np.nan_to_num(columns.get("intensity", np.empty(0)))):
        limits["intensityLimits"] = {
            "intensityMinimum": intensities.min().item(),
            "intensityMaximum": intensities.max().item(),
        }
    return limits


def _pose_entries(pose: Pose | None) -> dict[str, Any]:
    if pose is None:
        return {}
    quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True).tolist()
    rotation, translation = (
        dict(zip("wxyz", quaternion, strict=True)),
        dict(zip("xyz", pose[:3, 3].tolist(), strict=True)),
    )
    return {"pose": {"rotation": rotation, "translation": translation}}


def _fill(image: Any, node: Any, entries: dict[str, Any]) -> Any:
    kinds = {str: libe57.StringNode, int: libe57.IntegerNode, float: libe57.FloatNode}
    for key, value in entries.items():
        is_nested = isinstance(value, dict)
        node.set(
            key, _fill(image, libe57.StructureNode(image), value) if is_nested else kinds[type(value)](image, value)
        )
    return node


def _guid() -> str:
    return f"{{{uuid.uuid4()}}}"
