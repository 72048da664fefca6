"""A column's cells as numbers, as categories, or as dates."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from alignlab.io.tables.names import is_date_name
from alignlab.io.tables.notation import Text, is_missing, is_number
from alignlab.io.tables.table import Table, some_filled

# Among categories, "none" and "-" are answers.
NO_CATEGORY = frozenset(("na", "n/a", "#n/a", "<na>", "nan", "null", "?"))
_TRUTH = {"true": 1.0, "false": 0.0, "": np.nan}
_UNIT = re.compile(r"(?<=\d)(\s?(°\w?|[cmkµn]?[mgls]|ft|in|lbs?|oz|min|h)|\s[^\W\d][^\s\d]{0,7})$")
# A laboratory's <0.01, a spreadsheet's #DIV/0!, and an accountant's zero.
_BOUND = re.compile(r"^[<>≤≥]=?\s*")
_ERROR = re.compile(r"#[^\W\d_][\w/ ]*[!?]")
_ZERO = re.compile(r"[$£€]\s*-|-\s*[$£€]")
_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])(\d\d?|[^\W\d]{3})\3\d\d(\d\d)?)([ T]\d\d?:\d\d.*)?")
# Spreadsheets count days from 1900, and so reach this in 1927. Other forms, such as 20240131, are larger.
_EARLIEST_SERIAL = 10_000


def as_categories(table: Table, place: int) -> Text:
    """Without regard to letter case, and empty where missing."""
    cells = table.columns[place]
    cells = table.spelled([place])[0] if cells.dtype.kind == "f" else cells

    def level(cell: str) -> str:
        folded = unicodedata.normalize("NFKC", cell).strip().casefold()
        return "" if folded in NO_CATEGORY else folded

    return _mapped(level, cells)


def as_numbers(table: Table, place: int) -> NDArray[np.float64] | None:
    """A column's numbers, also where they are True and False, all end in one unit, or have bounds among them.

    A value below a limit of detection is half the limit, as is usual, and one above a limit is that limit.
    """
    cells = table.columns[place]
    if cells.dtype.kind == "f":
        return None if place in table.categorical else cells
    first = next((cell for cell in cells if not is_missing(cell) and not _ERROR.fullmatch(cell)), "")
    if first.casefold() in _TRUTH:
        truths = [_TRUTH.get("" if is_missing(cell) else cell.casefold()) for cell in cells.tolist()]
        return None if None in truths or not first else np.array(truths)
    unit = found[0] if (found := _UNIT.search(first)) else ""

    def plain(cell: str) -> str:
        if is_missing(cell) or _ERROR.fullmatch(cell):
            return ""
        if _ZERO.fullmatch(cell):
            return "0"
        return _BOUND.sub("", cell.removesuffix(unit))

    if not is_number(plain(first)) or not all(cell.endswith(unit) or not plain(cell) for cell in cells.tolist()):
        return None
    values, strays = table.parse(_mapped(plain, cells))
    is_below = np.array([cell.startswith(("<", "≤")) for cell in cells.tolist()])
    return None if len(strays) else np.where(is_below & (values > 0), values / 2, values)


def bounds(cells: Text) -> list[str]:
    """The cells such as <0.01, of a column that `as_numbers` has read."""
    return [cell for cell in cells.tolist() if _BOUND.match(cell)]


def holds_dates(table: Table, place: int) -> bool:
    """As text, or as serial numbers under a heading such as `date`."""
    cells = table.columns[place]
    if cells.dtype.kind == "f":
        return is_date_name(table.names[place]) and not (cells < _EARLIEST_SERIAL).any()
    filled = some_filled(cells)
    return bool(filled) and all(map(_DATE.fullmatch, filled))


def _mapped(change: Callable[[str], str], cells: Text) -> Text:
    changed = {cell: change(cell) for cell in set(cells.tolist())}
    return np.array([changed[cell] for cell in cells.tolist()], dtype=object)
