"""Rows that sum up the others, as spreadsheets have them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError


def _spellings(*words: str) -> set[str]:
    return {
        case(word) + end for word in words for case in (str, str.title, str.capitalize, str.upper) for end in ("", ":")
    }


_SUMS = _spellings("total", "totals", "grand total", "subtotal", "sub total", "sum", "summe")
_SUMMARIES = _SUMS | _spellings("mean", "average")
# A total may be followed by a few other statistics.
_LAST_ROWS = 4
# Sheets round what they show.
_TOLERANCE = 0.01


def closing_totals(columns: Sequence[NDArray[Any]], locate: Callable[[int], str]) -> int:
    """How many rows at the end are named Total or Mean, and hold just that. Other such rows are refused."""
    amounts = next((cells for cells in reversed(columns) if cells.dtype.kind == "f"), None)
    if amounts is None:
        return 0
    rows = sorted({row for cells in columns[:2] if cells.dtype.kind == "O" for row in _summary_rows(cells, amounts)})
    if not rows:
        return 0
    above = amounts[: rows[0]][np.isfinite(amounts[: rows[0]])]
    statistics = [above.sum(), above.sum() / max(len(above), 1)]
    are_borne_out = np.isclose(amounts[rows, None], statistics, rtol=_TOLERANCE).any(axis=1).all()
    if len(above) < 2 or rows[0] + len(rows) < len(amounts) or not are_borne_out:
        raise InputError(f"{locate(rows[0])} sums up the other rows; delete it, or rename it if it is a sample")
    return len(rows)


def _summary_rows(names: NDArray[Any], amounts: NDArray[np.float64]) -> list[int]:
    """Total may also be a company, and `average` a grade."""
    if _SUMMARIES.isdisjoint(names.tolist()):
        return []
    counts = Counter(names.tolist())
    are_categories = 2 * len(counts) <= len(names)
    largest = np.nanmax(amounts, initial=-np.inf)

    def sums_up(row: int, name: str) -> bool:
        if name in _SUMS and amounts[row] == largest:
            return True
        return row >= len(names) - _LAST_ROWS if counts[name] == 1 else not are_categories

    return [row for row, name in enumerate(names.tolist()) if name in _SUMMARIES and sums_up(row, name)]
