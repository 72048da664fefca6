"""The rows of a text table as columns. pandas splits and types them; errors name the line."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.io.tables.layout import Cells, Layout
from alignlab.io.tables.notation import MISSING_MARKS, Text, is_missing
from alignlab.io.tables.splitting import Record, records, unclosed_quote
from alignlab.io.text import refusing
from alignlab.io.wording import counted

# Each block costs some time for every column, so a wide table has larger ones.
_BLOCK_CHARACTERS, _COLUMN_CHARACTERS = 2**22, 2**16


@dataclass(frozen=True, eq=False)
class Body:
    """The rows of data as text, which begins on `first_line` of its file.

    Attributes:
        may_be_short: Whether a row may end before its last number.
        short_lines: Those that do, once the columns have been read.
    """

    text: str
    first_line: int
    separator: str
    layout: Layout
    decimal: str
    may_be_short: bool
    short_lines: set[int] = field(default_factory=set)

    def columns(self, first_rows: Sequence[Record]) -> list[NDArray[Any]]:
        """Floats where the library reads numbers, and else text."""
        width = self.layout.width
        others = set(range(width)).difference(self.layout.numeric)
        words = {p for p in others if any(p < len(cells) and not is_missing(cells[p]) for _, cells in first_rows)}
        # Between spaces a cell cannot be empty: the row is short.
        marks = [*MISSING_MARKS, *([] if self.separator == " " else [""])]
        self._check_rows(islice(self._records(), len(first_rows)))
        frame = self._frame(
            converters=dict.fromkeys(words, str.strip),
            na_values={place: marks for place in range(width) if place not in words},
            decimal=self.decimal,
        )
        columns = [column.to_numpy() for _, column in frame.items()]
        if self._may_have_short_rows(columns[max(self.layout.numeric, default=width - 1)]):
            self._check_rows(self._records())
        # The library has changed some cells of a column that it could not read as numbers throughout.
        mixed = [place for place, cells in enumerate(columns) if cells.dtype.kind not in "iuf" and place not in words]
        text = {place: columns[place] for place in words} | dict(zip(mixed, self.spelled(mixed), strict=True))
        self._check_quotes(text)
        return [text[p] if p in text else cells.astype(np.float64, copy=False) for p, cells in enumerate(columns)]

    def spelled(self, places: Sequence[int]) -> list[Text]:
        if not places:
            return []
        frame = self._frame(converters=dict.fromkeys(places, str.strip), na_filter=False, usecols=places)
        return [frame[place].to_numpy() for place in places]

    def locate(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"

    def _records(self) -> Iterator[Record]:
        return records(self.text, self.separator, self.first_line - 1)

    def _frame(self, **options: Any) -> Any:
        import pandas as pd

        def read(block: slice, **extra: Any) -> Any:
            # The library measures all rows by the first that it sees, so each block is given the table's own.
            text = (first_row if block.start else "") + self.text[block]
            frame = pd.read_csv(
                io.BytesIO(text.encode(errors="replace")),
                sep=r"\s+" if self.separator == " " else self.separator,
                header=None,
                names=range(self.layout.width),
                index_col=False,
                skipinitialspace=True,
                keep_default_na=False,
                **extra | options,
            )
            return frame.iloc[1:] if block.start else frame

        def read_blocks() -> Any:
            # Chosen columns must be in the text, and a block's rows may all end before the last.
            if "usecols" in options or len(blocks := list(self._blocks())) == 1:
                return read(whole)
            from alignlab.core.threads import threaded_map

            return pd.concat(threaded_map(read, blocks), ignore_index=True)

        whole, first_row = slice(0, len(self.text)), self.text[: self.text.find("\n") + 1]
        with warnings.catch_warnings():
            # About columns of mixed types and rows with spare separators, which are both dealt with here.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            with suppress(pd.errors.ParserError):
                return read_blocks()
            self._check_rows(self._records())
            with refusing("its rows cannot be split into cells ({error})", pd.errors.ParserError):
                # The cells that some rows have to spare are empty.
                return read(whole, usecols=range(self.layout.width))

    def _blocks(self) -> Iterator[slice]:
        """Whole lines, for a thread each. A quoted cell may hold a line break, so such a text stays in one piece."""
        size = len(self.text) if '"' in self.text else max(_BLOCK_CHARACTERS, _COLUMN_CHARACTERS * self.layout.width)
        start = 0
        while start < len(self.text):
            end = self.text.find("\n", start + size) + 1 or len(self.text)
            yield slice(start, end)
            start = end

    def _may_have_short_rows(self, last: NDArray[Any]) -> bool:
        """The library pads them in silence, and finding them is slow."""
        if self.separator == " ":
            return last.dtype.kind == "O"
        if last.dtype.kind != "O" and not np.isnan(last).any():
            return False
        return '"' in self.text or self.text.count(self.separator) != len(last) * (self.layout.width - 1)

    def _check_rows(self, rows: Iterable[Record]) -> None:
        """Rows need not spell out the empty cells after their last number."""
        width, needed = self.layout.width, max(self.layout.numeric, default=0) + 1
        for number, cells in rows:
            if len(cells) < needed or any(cells[width:]):
                if "\n" in "".join(cells):
                    raise unclosed_quote(f"line {number}")
                if not (self.may_be_short and 1 < len(cells) < needed and self.layout.census(cells)[0]):
                    raise InputError(
                        f"line {number} has {counted(len(cells), 'value')}, and the other rows have {width}"
                    )
                self.short_lines.add(number)
        if self.short_lines and not self.text.endswith("\n"):
            last = self.first_line + self.text.count("\n")
            if last in self.short_lines:
                raise InputError(f"it ends amid line {last}, which has under {width} values; it may be cut short")

    def _check_quotes(self, columns: dict[int, Text]) -> None:
        """Two stray quotation marks would make one cell of all the rows between them."""
        for cells in columns.values() if '"' in self.text else ():
            for row in [row for row, cell in enumerate(cells) if "\n" in cell]:
                lines = [cells for _, cells in records(cells[row].replace('"', ""), self.separator)]
                if any(self._is_row(line) for line in lines):
                    raise unclosed_quote(self.locate(row))

    def _is_row(self, cells: Cells) -> bool:
        numbers, words = self.layout.census(cells)
        return len(cells) == self.layout.width and numbers > 0 and not words
