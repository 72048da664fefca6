"""Lines of text as cells, by the standard library's CSV reader."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from alignlab.core.errors import InputError
from alignlab.io.tables.layout import Cells
from alignlab.io.text import line_blocks

# A space stands for runs of white space. In order of preference where two fit equally well.
SEPARATORS = (";", "\t", "|", ",", " ")
_HEAD_LINES = 300
_HEAD_CELLS = 100_000
_FEWEST_HEAD_LINES = 12

# The number of a line, and its cells.
Record = tuple[int, Cells]


def records(text: str, separator: str) -> Iterator[Record]:
    """The lines that have any content. A quoted cell may go on over several."""
    lines = (line for _, block in line_blocks(text) for line in block)
    tidied = (line.replace("\t", " ").strip() for line in lines) if separator == " " else lines
    reader = csv.reader((f"{line}\n" for line in tidied), delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number} cannot be split into cells: {error}") from error


def head(text: str, separator: str) -> list[Record]:
    """The first records: fewer of a wide table."""
    found: list[Record] = []
    for record in islice(records(text, separator), _HEAD_LINES):
        found.append(record)
        if len(found) >= max(_FEWEST_HEAD_LINES, _HEAD_CELLS / len(record[1])):
            break
    return found


def best_separator(text: str, fit: Callable[[Sequence[Cells]], float]) -> str:
    """The separator under which the first lines `fit` best."""
    start = text[: _end_of_line(text, _HEAD_LINES * 2)]
    fits = {}
    for separator in SEPARATORS:
        # A long line is one overlong cell under the wrong separator.
        with suppress(InputError):
            if separator in start or separator == " ":
                fits[separator] = fit([cells for _, cells in head(start, separator)])
    return max(fits, key=fits.__getitem__, default=",")


def _end_of_line(text: str, count: int) -> int:
    end = 0
    for _ in range(count):
        if not (end := text.find("\n", end) + 1):
            return len(text)
    return end


def start_of_line(text: str, number: int) -> int:
    return _end_of_line(text, number - 1)
