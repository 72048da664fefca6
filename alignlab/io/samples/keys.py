"""Telling a column of whole numbers that names the rows from one that measures them."""

import numpy as np
from numpy.typing import NDArray

from alignlab.io.tables.names import is_quantity_name, may_name_a_key
from alignlab.io.tables.table import Table

_FIRST_ROWS = 100
# The share of a key's cells that must bear it out. The rest may be empty, repeated, or such as 7a.
_MOST = 0.9


def is_key(table: Table, place: int) -> bool:
    """Whether these are whole numbers that count the rows, that the heading calls a key, or that nothing measures."""
    cells, name = table.columns[place], table.names[place]
    values = cells if cells.dtype.kind == "f" else table.parse(cells)[0]
    if not _are_whole(values[:_FIRST_ROWS]) or not _are_whole(values):
        return False
    values = values[~np.isnan(values)]
    if len(values) < max(2, _MOST * len(cells)):
        return False
    steps = np.diff(values)
    is_named = may_name_a_key(name) and not is_quantity_name(name)
    # A counter may skip a row or begin again, as months and hours do too.
    may_slip = place == 0 or is_named
    if len(values) > 3 and (np.mean(steps == 1) >= _MOST if may_slip else values[0] <= 1 and (steps == 1).all()):
        return True
    if is_named:
        # A patient's number comes again at each visit.
        distinct = _count_distinct(values) / len(values)
        return distinct >= _MOST or (distinct >= 1 - _MOST and bool((steps >= 0).all()))
    if is_quantity_name(name) or _count_distinct(values[:_FIRST_ROWS]) < len(values[:_FIRST_ROWS]):
        return False
    return _count_distinct(values) == len(cells) and _are_unlike_measurements(values, table, place)


def _are_unlike_measurements(values: NDArray[np.float64], table: Table, place: int) -> bool:
    """Of distinct whole numbers under a heading that says nothing."""
    count, ordered = len(values), np.sort(values)
    is_first, is_last = place == 0, place == len(table.names) - 1
    # Measured values that lay so close together would repeat about seven times or more.
    if count >= 20 * np.median(np.diff(ordered)) > 0:
        return True
    # Keys that were drawn, hashed or sampled have one length, or no values that are likelier than others.
    has_one_length = ordered[0] >= 10_000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
    if is_first and count >= 15 and (values == ordered).all() and (has_one_length or _is_uniform(ordered)):
        return True
    if is_first and has_one_length and ordered[0] > 2**53:
        return True
    if (is_first or is_last) and count >= 30 and has_one_length and _is_uniform(ordered):
        return True
    return place < 2 and any(cell.isdecimal() and cell[0] == "0" != cell for cell in table.spelled([place])[0])


def _are_whole(values: NDArray[np.float64]) -> bool:
    """From 0 up, where they are not missing."""
    return bool((np.isnan(values) | (np.isfinite(values) & (values == values.round()) & (values >= 0))).all())


def _count_distinct(values: NDArray[np.float64]) -> int:
    # Floats cannot tell apart whole numbers of over 15 digits, which only keys and timestamps have.
    return len(values) if values.min() > 2**53 else len(np.unique(values))


def _is_uniform(ordered: NDArray[np.float64]) -> bool:
    """By the Kolmogorov-Smirnov test, at the 5% level."""
    even = np.linspace(ordered[0], ordered[-1], len(ordered))
    return bool(np.abs(ordered - even).max() * np.sqrt(len(ordered)) <= 1.36 * (ordered[-1] - ordered[0]))
