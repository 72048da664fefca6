"""Tables of numbers, as people and spreadsheets save them. Errors name the line."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.io.text import line_blocks

_SAMPLE_LINES = 300
# In order of preference where two fit equally well. None stands for runs of white space.
_SEPARATORS = (";", "\t", "|", ",", None)
# A spreadsheet's error, such as #DIV/0!, is a cell.
_COMMENT = re.compile(r'\s*"?(#+(?![A-Z/0]+[!?]|N/A)|//|```)')
_SUMMARY = re.compile(r"((grand|sub) ?)?totals?:?|(sum|summe|mean|average):?", re.IGNORECASE)
_CELL_OF_SEVERAL_LINES = re.compile(r'(?<![^;,|\t\n])"(?:[^"\n]|"")*+\n(?:[^"]|""){0,1000}+"(?![^;,|\t\n])')
_MISSING = re.compile(r"|[+-]?(nan|nan\(ind\)|inf|infinity|1\.#(qnan|ind|inf)0*)|na|#?n/a|null", re.IGNORECASE)
_SPACERS = " '\u2019\u00a0\u202f"


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of equal length, mostly of numbers.

    Attributes:
        above: The cells of each line above the rows (titles, names, units), without comment marks.
        columns: Floats, NaN where a cell is empty; or text, for a column with any cell that is not a number.
        numeric: The columns whose first cells are mostly numbers.
        faults: For each column of text, which cell was the first not to be a number.
    """

    above: list[list[str]]
    columns: list[NDArray[Any]]
    numeric: list[int]
    faults: dict[int, str]

    def numbers(self, column: int) -> NDArray[np.float64]:
        if column in self.faults:
            raise InputError(self.faults[column])
        return self.columns[column]


def parse_table(text: str, as_text: Callable[[list[list[str]], int], set[int]] | None = None) -> Table:
    """A table as people and spreadsheets save one: with any separator, decimal mark, titles and empty rows.

    Args:
        as_text: Given the lines above the rows and the number of columns, says which columns to keep as text.
    """
    if '"' in text:
        text = _CELL_OF_SEVERAL_LINES.sub(lambda cell: cell[0].replace("\n", " "), text)
    lines = (line for first, block in line_blocks(text) for line in enumerate(block, first))
    layout = _find_layout(list(islice((line for line in lines if re.search(r"\w", line[1])), _SAMPLE_LINES)))
    parts: list[list[NDArray[Any]]] = []
    kept = as_text(layout.above, layout.width) if as_text else set()
    faults = {column: f"column {column + 1} holds names, not numbers" for column in kept}
    for first, block in line_blocks(text):
        skipped = max(layout.first_line - first, 0)
        plain = None if kept else _plain_columns(block[skipped:], layout)
        parts.append(plain or _columns(block[skipped:], first + skipped, layout, faults))
    columns = [
        np.concatenate([piece.astype("T") for piece in pieces] if column in faults else pieces)
        for column, pieces in enumerate(zip(*parts, strict=True))
    ]
    return Table(layout.above, columns, layout.numeric, faults)


@dataclass(frozen=True)
class _Notation:
    """How numbers are written: the decimal mark, and the marks that may group thousands."""

    decimal: str
    grouping: str = _SPACERS

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{self.grouping}]\d{{3}})+|\d+)"
        return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{self.decimal}]\d*)?|[{self.decimal}]\d+)(?:[eE][-+]?\d+)?")

    @cached_property
    def _to_python(self) -> dict[int, str | None]:
        return {ord(self.decimal): ".", ord("\u2212"): "-"} | dict.fromkeys(map(ord, self.grouping))

    def value(self, cell: str) -> float | None:
        if self.pattern.fullmatch(cell):
            return float(cell.translate(self._to_python))
        return np.nan if _MISSING.fullmatch(cell) else None

    def values(self, cells: list[str]) -> list[float | None]:
        # Python's own parser is the faster, but it would read the label 1_2 as twelve.
        if self.decimal == "." and "_" not in "".join(cells):
            with suppress(ValueError):
                return list(map(float, cells))
        return list(map(self.value, cells))


_POINT, _COMMA = _Notation(".", "," + _SPACERS), _Notation(",", "." + _SPACERS)


@dataclass(frozen=True)
class _Layout:
    separator: str | None
    notation: _Notation
    width: int
    filled_width: int  # Rows need not spell out the empty cells at their end.
    numeric: list[int]
    first_line: int
    above: list[list[str]]


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    try:
        quoted = csv.reader(
            [line if separator else " ".join(line.split())], delimiter=separator or " ", skipinitialspace=True
        )
        return [cell.strip() for cell in next(quoted)]
    except csv.Error as error:
        raise InputError(f"the line that begins {line[:30]!r} cannot be split into cells: {error}") from error


def _is_number(cell: str) -> bool:
    return _POINT.value(cell) is not None or _COMMA.value(cell) is not None


def _usual_width(rows: list[list[str]]) -> tuple[float, int]:
    """How many rows' worth of numbers the commonest number of cells has, and that number."""
    worth: dict[int, float] = defaultdict(float)
    for cells in rows:
        if filled := [cell for cell in cells if cell]:
            worth[len(cells)] += sum(map(_is_number, filled)) / len(filled)
    return max(((amount, width) for width, amount in worth.items() if width > 1 and amount), default=(0, 1))


def _find_layout(sample: list[tuple[int, str]]) -> _Layout:
    content = [(number, line) for number, line in sample if not _COMMENT.match(line)]
    separator = max(_SEPARATORS, key=lambda mark: _usual_width([_cells(line, mark) for _, line in content])[0])
    rows = {number: _cells(line, separator) for number, line in content}
    width = _usual_width(list(rows.values()))[1]
    usual = {n: cells for n, cells in rows.items() if len(cells) == width and any(map(_is_number, filter(None, cells)))}
    filled = [[cell for cell in column if cell] for column in zip(*usual.values(), strict=True)]
    numeric = [i for i, cells in enumerate(filled) if cells and 2 * sum(map(_is_number, cells)) >= len(cells)]
    # A row with a damaged cell still counts as the first, so that it is reported and not taken for a title.
    rows_of_numbers = (
        number
        for number, cells in rows.items()
        if 2 * sum(bool(cells[i]) and _is_number(cells[i]) for i in numeric if i < len(cells)) > len(numeric)
    )
    first_line = next(rows_of_numbers, None)
    if first_line is None:
        raise InputError("it holds no rows of numbers")
    if _numbers_the_columns(rows[first_line], [cells for number, cells in usual.items() if number > first_line]):
        first_line += 1
    above = [
        _cells(line[mark.end() :] if (mark := _COMMENT.match(line)) else line, separator)
        for number, line in sample
        if number < first_line
    ]
    notation = _find_notation([(n, row[i]) for n, row in usual.items() if n >= first_line for i in numeric], separator)
    return _Layout(separator, notation, width, numeric[-1] + 1, numeric, first_line, above)


def _numbers_the_columns(cells: list[str], later_rows: list[list[str]]) -> bool:
    """Whether a row is pandas' header for unnamed columns, 0, 1, 2, ..., above rows that never look like it."""
    counted = [str(i) for i in range(len(cells))]
    if cells == ["", *counted[:-1]]:
        return True
    return cells == counted and len(later_rows) > 0 and not any(cell.isdecimal() for row in later_rows for cell in row)


def _find_notation(cells: list[tuple[int, str]], separator: str | None) -> _Notation:
    """The notation that the cells prove. 1,234 fits both, and proves neither."""
    proofs = [
        (fitting[0], cell)
        for _, cell in cells
        if len(fitting := [notation for notation in (_POINT, _COMMA) if notation.pattern.fullmatch(cell)]) == 1
    ]
    if proofs:
        notation = Counter(notation for notation, _ in proofs).most_common(1)[0][0]
        is_grouped = any(fits is notation and notation.grouping[0] in cell for fits, cell in proofs)
        return notation if is_grouped else _Notation(notation.decimal)
    doubtful = next(((number, cell) for number, cell in cells if "," in cell), None)
    # Spreadsheets turn to semicolons exactly where the comma is the decimal mark.
    if doubtful and separator != ";":
        raise InputError(
            f"line {doubtful[0]}: the comma in {doubtful[1]!r} may mark decimals or thousands; "
            "save the file with decimal points and no thousands marks"
        )
    return _Notation("," if doubtful else ".")


def _plain_columns(lines: list[str], layout: _Layout) -> list[NDArray[Any]] | None:
    """NumPy's parser is several times faster, for the blocks that hold nothing but plain numbers."""
    if layout.notation.decimal == ",":
        if layout.separator == "," or any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    if any(map(str.strip, lines)):
        with suppress(ValueError):
            rows = np.loadtxt(lines, delimiter=layout.separator, comments=None, ndmin=2)
            return list(rows.T) if rows.shape[1] == layout.width else None
    return None


def _columns(lines: list[str], first: int, layout: _Layout, faults: dict[int, str]) -> list[NDArray[Any]]:
    rows = {}
    for number, line in enumerate(lines, first):
        if _COMMENT.match(line) or not any(cells := _cells(line, layout.separator)):
            continue
        if _SUMMARY.fullmatch(next(filter(None, cells))):
            raise InputError(f"line {number} sums up the other rows; delete it")
        if len(cells) < layout.filled_width or any(cells[layout.width :]):
            raise InputError(f"line {number} has {len(cells)} values, and the other rows have {layout.width}")
        rows[number] = cells + [""] * (layout.width - len(cells))
    columns = []
    for column in range(layout.width):
        cells = [row[column] for row in rows.values()]
        values = [] if column in faults else layout.notation.values(cells)
        if None in values:
            row = values.index(None)
            advice = " in the notation of the other cells" if _is_number(cells[row]) else ""
            faults[column] = f"line {list(rows)[row]}: {cells[row][:40]!r} is not a number{advice}"
        columns.append(np.array(cells, dtype="T") if column in faults else np.array(values, dtype=np.float64))
    return columns
