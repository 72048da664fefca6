"""The reader of control points: a table with a row for each pick of a named point in a scan, or in the site."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from alignlab.core.control import SITE, Picks
from alignlab.core.errors import InputError
from alignlab.core.files import from_home
from alignlab.core.poses import Points
from alignlab.io.scans.names import by_name
from alignlab.io.tables import Table, parse_table
from alignlab.io.tables.files import read_table_text
from alignlab.io.tables.frames import table_from_frame
from alignlab.io.text import naming

MAX_CONTROL_BYTES, MAX_PICKS = 2**24, 20_000
_HEADINGS = {
    "point": "point|name|id|label|point_?(name|id)",
    "scan": "scan|file|station|cloud|scan_?name",
    "x": "x|e|east|easting",
    "y": "y|n|north|northing",
    "z": "z|h|height|elevation",
}
_UNIT = r"([ _]*[(\[].*[)\]]|[ _](m|mm|ft))?"
_SITE_NAMES = ("", "site")


@dataclass(frozen=True, eq=False)
class ControlTable:
    """Its rows, whose scans are as the table names them. `name` stands for the table in messages."""

    name: str
    points: list[str]
    scans: list[str]
    places: Points
    lines: list[str]

    def picks(self, names: Sequence[str], aliases: Sequence[str] = ()) -> Picks:
        """By the number of the scan that each row names: as its file, with or without folder and extension."""
        labels = list(dict.fromkeys(self.scans))
        numbers: dict[str, int | None] = dict(zip(labels, by_name(names, labels), strict=True))
        picks: Picks = {}
        for point, scan, place, line in zip(self.points, self.scans, self.places, self.lines, strict=True):
            known = {**dict.fromkeys(_SITE_NAMES, SITE), **{alias: row for row, alias in enumerate(aliases)}}
            number = known.get(scan.lower(), numbers[scan])
            if scan and numbers[scan] is not None and number == SITE:
                raise InputError(
                    f"{self.name}: {line}: a scan is named {scan!r} too; leave the cell empty for the site"
                )
            if number is None:
                raise InputError(f"{self.name}: {line}: no single scan is named {scan!r}; the first is {names[0]}")
            if point in picks.setdefault(number, {}):
                raise InputError(f"{self.name}: {line}: the point {point} is given twice for {scan or 'the site'}")
            picks[number][point] = place
        return picks


def read_control(given: Any, encoding: str | None = None) -> ControlTable:
    """From a table's file, or a data frame."""
    is_file = isinstance(given, str | PathLike)
    with naming(name := str(given) if is_file else "the control points"):
        if is_file:
            found = read_table_text(from_home(given), encoding, max_bytes=MAX_CONTROL_BYTES)
            table = parse_table(found.text, any_headings=True, separator=found.separator)
        elif hasattr(given, "columns"):
            table = table_from_frame(given)
        else:
            raise InputError("they must be a table's file or a data frame")
        if len(table) > MAX_PICKS:
            raise InputError(f"it has {len(table):,} rows; the limit is {MAX_PICKS:,}")
        columns = [_column(table, role) for role in _HEADINGS]
        points, scans = ([str(cell).strip() for cell in cells] for cells in table.spelled(columns[:2]))
        places = np.column_stack([table.numbers(column) for column in columns[2:]])
        if (is_lacking := ~np.isfinite(places).all(axis=1) | (np.array(points) == "")).any():
            raise InputError(f"{table.locate(int(is_lacking.argmax()))} lacks the point's name or a coordinate")
    # Names that differ only in letter case are one point, under its first spelling.
    spellings = {point.casefold(): point for point in reversed(points)}
    lines = list(map(table.locate, range(len(table))))
    return ControlTable(name, [spellings[point.casefold()] for point in points], scans, places, lines)


def _column(table: Table, role: str) -> int:
    pattern = re.compile(f"({_HEADINGS[role]}){_UNIT}", re.IGNORECASE)
    places = [place for place, name in enumerate(table.names) if pattern.fullmatch(name.strip())]
    if len(places) != 1:
        found = "more than one column" if places else "no column"
        raise InputError(f"it has {found} for {role}; head the columns {', '.join(_HEADINGS)}")
    return places[0]
