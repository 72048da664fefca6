"""A scan by the name that a list gives it: a cloud, a depth image, or `site.e57#2` for one of a file's several."""

import re
from itertools import islice
from pathlib import Path, PureWindowsPath

from alignlab.core.errors import InputError, MissingDataError
from alignlab.io.clouds import Cloud, read_cloud
from alignlab.io.clouds.formats import read_scans
from alignlab.io.depth import read_depth
from alignlab.io.scans.cameras import as_intrinsics

_INTRINSICS = "camera-intrinsics.txt"
_PART = re.compile(r"(.+)#(\d+)")


def file_of(scan: Path) -> Path:
    part = _PART.fullmatch(scan.name)
    return scan.with_name(part[1]) if part else scan


def files_of(scan: Path) -> list[Path]:
    """All that are read for it."""
    return [scan, scan.with_name(_INTRINSICS)] if scan.suffix.lower() == ".png" else [file_of(scan)]


def find_scan(name: str, listing: Path) -> Path:
    """`merge` names scans as they were given to it, from a folder that it does not record, so any ending counts."""
    # This class takes both kinds of slash.
    parts = PureWindowsPath(name).parts
    for scan in (listing.parent.joinpath(*parts[first:]) for first in range(len(parts))):
        if file_of(scan).is_file():
            return scan
    if file_of(Path(name)).is_file():
        return Path(name)
    raise MissingDataError(f"{listing} lists {name}, which is not in its folder")


def natural_order(scan: Path) -> list[int | str]:
    """A key that sorts 2 before 10, which is the order in which scans were taken."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"(\d+)", str(scan)))]


def read_scan(scan: Path) -> Cloud:
    """Its measured points. A depth image is a PNG in millimetres, beside a 3 x 3 `camera-intrinsics.txt`."""
    if scan.suffix.lower() == ".png":
        return Cloud(read_depth(scan, as_intrinsics(scan.with_name(_INTRINSICS)).camera(None)))
    part = _PART.fullmatch(scan.name)
    for cloud in islice(read_scans(file_of(scan)), int(part[2]), None) if part else [read_cloud(scan)]:
        return cloud.select(cloud.measured)
    raise InputError(f"{file_of(scan)} has no scan number {scan.name.rpartition('#')[2]}")
