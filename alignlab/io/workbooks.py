"""Writing a table as an Excel workbook."""

from collections.abc import Sequence
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from alignlab.core.errors import InputError

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1_048_575, 16_384, 32_767


def check_sheet_size(rows: int, columns: int) -> None:
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS:
        raise InputError(f"{rows:,} rows of {columns:,} columns do not fit a workbook's sheet; write CSV instead")


def write_workbook(path: Path, names: Sequence[str], columns: Sequence[Sequence[Any]]) -> None:
    """One sheet. A string is stored as text whatever it looks like, so it never becomes a formula or a link."""
    check_sheet_size(len(columns[0]), len(columns))
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        # With a fixed date, the same table gives the same file.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, (name, cells) in enumerate(zip(names, columns, strict=True)):
            for row, cell in enumerate([name, *cells]):
                if not isinstance(cell, str):
                    sheet.write(row, column, cell)
                elif len(cell) > _MAX_CHARACTERS:
                    raise InputError(f"a cell of {name!r} is too long for a workbook; write CSV instead")
                elif cell:
                    sheet.write_string(row, column, cell)
    path.write_bytes(content.getvalue())
