"""Reading and writing a cloud in the format that its extension names.

Each format is a module with `read(path) -> Cloud` and, unless it is only read, `write(cloud, path)`, which returns the
names of what it left out. One that states a coordinate system also has `read_crs(path)`. It is imported on first use,
because its library may be slow to load.
"""

import logging
from collections.abc import Iterator
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType

from alignlab.core.errors import InputError
from alignlab.core.files import atomic_path, from_home
from alignlab.core.poses import Points
from alignlab.io.clouds import colmap
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.io.clouds.limits import MAX_FILE_BYTES
from alignlab.io.text import check_file, naming

_TEXT_SUFFIXES = (".xyz", ".xyzn", ".xyzrgb", ".asc", ".pts", ".txt", ".csv")
CLOUD_SUFFIXES = (".ply", ".pcd", ".las", ".laz", ".e57", *_TEXT_SUFFIXES, ".npy", ".off", ".obj", ".stl")
_READ_ONLY_SUFFIXES = (".ptx", ".glb", ".bin", ".step", ".stp")
READABLE_SUFFIXES = (*CLOUD_SUFFIXES, *_READ_ONLY_SUFFIXES)
_MESH_SUFFIXES = (".ply", ".off", ".obj", ".stl")
# Every other format's module is named as its extension is.
_MODULES = {".laz": "las", ".bin": "kitti", ".stp": "step", **dict.fromkeys(_TEXT_SUFFIXES, "xyz")}
_SIGNATURES = {".las": b"LASF", ".laz": b"LASF", ".e57": b"ASTM-E57", ".glb": b"glTF"}

logger = logging.getLogger(__name__)


def read_cloud(path: str | PathLike[str], encoding: str | None = None) -> Cloud:
    """Everything in a file of points or a mesh. The `encoding` is that of a cloud in rows of text."""
    path = from_home(path)
    with naming(path):
        try:
            reader = _reader_of(path)
            cloud: Cloud = reader.read(path, encoding) if holds_text(path) else reader.read(path)
        except MemoryError as error:
            raise InputError("it does not fit in the memory that is free") from error
        if not cloud.finite.any():
            raise InputError("it holds no finite points" if len(cloud.points) else "it holds no points")
    return cloud


def read_scans(path: Path, encoding: str | None = None) -> Iterator[Cloud]:
    """`read_cloud(path).scans()`, with one scan in memory at a time where the format allows."""
    if path.suffix.lower() != ".e57":
        yield from read_cloud(path, encoding).scans()
        return
    with naming(path):
        yield from _reader_of(path).read_scans(path)


def read_points(path: str | PathLike[str]) -> Points:
    """The finite points of a file, or a mesh's vertices, shape (n, 3)."""
    return read_cloud(path).finite_points()


def read_crs(path: Path) -> CoordinateSystem | None:
    """The coordinate system that a file states, without reading its points."""
    with naming(path):
        reader = _reader_of(path)
        crs: CoordinateSystem | None = reader.read_crs(path) if hasattr(reader, "read_crs") else None
    return crs


def check_writable(path: Path, cloud: Cloud) -> None:
    """Refuse a format that could not hold the cloud wherever it is moved to."""
    with naming(path):
        _module(path, CLOUD_SUFFIXES)
        if path.suffix.lower() == ".stl" and cloud.faces is None:
            raise InputError("STL holds only triangles, and the cloud has no faces; write .ply instead")


def write_cloud(path: Path, cloud: Cloud) -> None:
    """Write atomically all of the cloud that the format can hold, and warn of the rest."""
    check_writable(path, cloud)
    with naming(path), atomic_path(path) as scratch:
        left_out = write_scratch(scratch, cloud)
    warn_of_losses(path, left_out)


def write_scratch(path: Path, cloud: Cloud) -> list[str]:
    """Not atomically. Returns the names of what was left out."""
    left_out: list[str] = _module(path, CLOUD_SUFFIXES).write(cloud, path)
    return ["faces", *left_out] if cloud.faces is not None and not holds_faces(path) else left_out


def holds_faces(path: Path) -> bool:
    return path.suffix.lower() in _MESH_SUFFIXES


def holds_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES


def warn_of_losses(path: Path, left_out: list[str]) -> None:
    if left_out:
        logger.warning("%s is written without what its format cannot hold: %s", path, ", ".join(left_out))


def _reader_of(path: Path) -> ModuleType:
    check_file(path, MAX_FILE_BYTES)
    with path.open("rb") as file:
        if file.read(len(signature := _SIGNATURES.get(path.suffix.lower(), b""))) != signature:
            raise InputError(f"it does not begin with {signature.decode()}; is its extension right?")
    if path.suffix.lower() == ".txt" and colmap.is_colmap(path):
        return colmap
    return _module(path, READABLE_SUFFIXES)


def _module(path: Path, known: tuple[str, ...]) -> ModuleType:
    suffix = path.suffix.lower()
    if suffix not in known:
        cause = f"{suffix} is read but not written; " if suffix in _READ_ONLY_SUFFIXES else ""
        raise InputError(f"{cause}the extension must be one of {' '.join(known)}")
    return import_module(f"{__package__}.{_MODULES.get(suffix, suffix[1:])}")
