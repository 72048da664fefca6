"""One file from many moved scans, whose fields may differ."""

import pickle
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Pose
from alignlab.io.clouds.cloud import Cloud, joined
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.io.clouds.fields import RGB, SCAN_INDEX, SPELLING, Fields, fits_double, stacked, white_of, with_colours
from alignlab.io.clouds.formats import holds_faces, holds_text, write_scratch
from alignlab.io.clouds.parts import outline_of, takes_parts, write_parts
from alignlab.io.clouds.xyz import with_spellings

# A scan that is itself a model has a `scan_index`, and a model of models a `source_scan_index` too.
_OWN_INDEX = re.compile(f"(source_)*{SCAN_INDEX}")


class Model:
    """Takes scans one by one. They wait on disk, since a file's layout depends on the fields of them all.

    Args:
        path: The file to write, not atomically.
        spool: A file that only this process can reach. Several models may share it.
        voxel: If given, only the point nearest the centre of each cube of this side is kept.
    """

    def __init__(self, path: Path, spool: IO[bytes], crs: CoordinateSystem | None, voxel: float | None) -> None:
        self.path, self.crs, self.voxel = path, crs, voxel
        self._spool = spool
        self._places: list[int] = []
        self._outlines: list[Cloud] = []
        self._count = 0
        self._las = None
        if path.suffix.lower() in (".las", ".laz"):
            from alignlab.io.clouds.las.writer import Template

            self._las = Template()
        self._has_faces = False
        self._scanners: dict[int, tuple[str, Pose | None]] = {}
        self._left_out: dict[str, None] = {}

    def add(self, scan: Cloud, number: int, name: str = "", pose: Pose | None = None) -> None:
        """A scan in the model's frame. Rows that were not measured have no place there, and are left out.

        Its name and the scanner's pose are kept where the format holds scans apart.
        """
        self._scanners[number] = name, pose
        fields = {f"source_{key}" if _OWN_INDEX.fullmatch(key) else key: values for key, values in scan.fields.items()}
        scan = replace(scan, fields=fields)
        if holds_text(self.path):
            scan = with_spellings(scan, self.path)
        elif self._las is not None:
            scan = self._las.add(scan)
        if scan.faces is not None and holds_faces(self.path) and not self.voxel:
            self._has_faces = True
            self._left_out |= dict.fromkeys(f"the faces' {name}" for name in scan.faces.fields)
        else:
            self._left_out |= {} if scan.faces is None else {"faces": None}
            scan = thinned(scan.select(scan.measured), self.voxel)
        scan = Cloud(scan.points, scan.fields | {SCAN_INDEX: np.full(len(scan.points), number, np.uint16)}, scan.faces)
        self._outlines.append(outline_of(scan))
        self._count += len(scan.points)
        self._places.append(self._spool.seek(0, 2))
        pickle.dump(scan, self._spool, pickle.HIGHEST_PROTOCOL)

    def write(self) -> list[str]:
        """Returns the names of what is left out."""
        fields = _CommonFields(self._outlines)
        parts, native = map(fields.conformed, self._scans()), self._las and self._las.native
        if self.path.suffix.lower() == ".e57":
            from alignlab.io.clouds.e57_writer import write_scans

            left_out = write_scans(self.path, self._with_scanners(), self.crs)
        elif self.voxel or self._has_faces or not takes_parts(self.path):
            whole = _thinned_together(parts, self.voxel) if self.voxel else joined(list(parts))
            left_out = write_scratch(self.path, replace(whole, crs=self.crs, native=native))
        else:
            outline = outline_of(joined(list(map(fields.conformed, self._outlines))))
            left_out = write_parts(self.path, replace(outline, crs=self.crs, native=native), parts, self._count)
        return [*self._left_out, *left_out]

    def _with_scanners(self) -> Iterator[tuple[str, Cloud]]:
        scans = self._scans()
        if self.voxel:
            whole = _thinned_together(map(_CommonFields(self._outlines).conformed, scans), self.voxel)
            scans = (whole.select(whole.fields[SCAN_INDEX] == number) for number in self._scanners)
        for scan, (name, pose) in zip(scans, self._scanners.values(), strict=True):
            yield name, replace(scan, scanner_poses=(pose,))

    def _scans(self) -> Iterator[Cloud]:
        for place in self._places:
            self._spool.seek(place)
            yield pickle.load(self._spool)


def thinned(cloud: Cloud, voxel: float | None) -> Cloud:
    """Measured points and not their means, so that every field keeps its meaning. They stay in their order."""
    if voxel is None:
        return cloud
    cells, within = np.divmod(cloud.points, voxel)
    order = np.lexsort((np.square(within - voxel / 2).sum(axis=1), *cells.T))
    is_first = np.r_[True, np.diff(cells[order], axis=0).any(axis=1)]
    return cloud.select(np.sort(order[is_first]))


def _thinned_together(parts: Iterator[Cloud], voxel: float) -> Cloud:
    """Thinned again whenever the points have doubled, so that memory follows the result and time the input."""
    waiting: list[Cloud] = []
    for part in parts:
        waiting.append(part)
        if sum(len(cloud.points) for cloud in waiting) > 2 * len(waiting[0].points):
            waiting = [thinned(joined(waiting), voxel)]
    return thinned(joined(waiting), voxel)


class _CommonFields:
    """Every field of any scan, in a type that holds all its values. Colours of different ranges get one range."""

    def __init__(self, outlines: list[Cloud]) -> None:
        whites = {_white(outline.fields) for outline in outlines} - {None}
        self._colour_type = None if len(whites) < 2 else np.uint16 if 65535 in whites else np.uint8
        self._opaque = np.iinfo(self._colour_type).max if self._colour_type else max(filter(None, whites), default=0)
        columns: dict[str, list[NDArray[Any]]] = {}
        for outline in outlines:
            for name, values in self._recoloured(outline.fields).items():
                columns.setdefault(name, []).append(values)
        columns[SCAN_INDEX] = columns.pop(SCAN_INDEX)
        self._types: dict[str, np.dtype[Any]] = {}
        for name, found in columns.items():
            common = _common_type(found, is_spelled=name + SPELLING in columns)
            # Numbers that no one type holds, such as 2^63 and -1, get a field for each type.
            self._types |= {f"{name}_{v.dtype.name}": v.dtype for v in found} if common is None else {name: common}

    def conformed(self, scan: Cloud) -> Cloud:
        """A field that the scan lacks is 0, but for alpha, where that would hide the scan."""
        count, own = len(scan.points), self._recoloured(scan.fields)
        own = {name if name in self._types else f"{name}_{values.dtype.name}": values for name, values in own.items()}
        own.setdefault("alpha", np.full(count, self._opaque))
        fields = {}
        for name, dtype in self._types.items():
            values = own.get(name, own.get(name.removesuffix(SPELLING)))
            if values is None:
                values = np.zeros(count, np.uint8 if name.endswith(SPELLING) else dtype)
            fields[name] = values.astype(dtype, copy=False)
        return replace(scan, fields=fields)

    def _recoloured(self, fields: Fields) -> Fields:
        return fields if self._colour_type is None else with_colours(fields, self._colour_type)


def _common_type(columns: list[NDArray[Any]], is_spelled: bool) -> np.dtype[Any] | None:
    """NumPy's own choice for signed and unsigned 64-bit integers is a double, which would round them."""
    if any(values.dtype.kind not in "iufb" for values in columns):
        return np.dtype("T")
    if is_spelled or all(map(fits_double, columns)):
        return np.result_type(*columns)
    with np.errstate(invalid="ignore"):
        exact = (t for t in ("i8", "u8") if all(values.astype(t).tolist() == values.tolist() for values in columns))
        return next(map(np.dtype, exact), None)


def _white(fields: Fields) -> int | None:
    """None for a scan without colour, or all black, which is so in any range."""
    channels = stacked(fields, RGB)
    return white_of(channels) if channels is not None and np.nan_to_num(channels).any() else None
