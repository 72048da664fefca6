"""Telling a column of whole numbers that names the rows from one that measures them."""

import numpy as np
from numpy.typing import NDArray

from alignlab.io.tables.names import is_quantity_name, may_name_a_key
from alignlab.io.tables.table import Table

_FIRST_ROWS = 100


def is_key(table: Table, place: int) -> bool:
    """Whether these are distinct whole numbers that no measurement would give, or that the heading calls a key."""
    values, name = table.columns[place], table.names[place]
    is_first, is_last = place == 0, place == len(table.names) - 1
    if not _are_distinct_and_whole(values[:_FIRST_ROWS]) or not _are_distinct_and_whole(values):
        return False
    if may_name_a_key(name) and not is_quantity_name(name):
        return True
    count, steps, ordered = len(values), np.diff(values), np.sort(values)
    if count > 3 and (steps == 1).all() and (is_first or values[0] in (0, 1)):
        return True
    if is_quantity_name(name):
        return False
    # Measured values that lay so close together would repeat about seven times or more.
    if count >= 20 * np.median(np.diff(ordered)) > 0:
        return True
    if is_first and count >= 15 and (steps > 0).all():
        return True
    # Drawn or hashed keys have one length, and no values that are likelier than others.
    has_one_length = ordered[0] >= 10_000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
    if is_first and has_one_length and ordered[0] > 2**53:
        return True
    if (is_first or is_last) and count >= 30 and has_one_length and _is_uniform(ordered):
        return True
    return is_first and any(cell.isdecimal() and cell[0] == "0" != cell for cell in table.spelled([place])[0])


def _are_distinct_and_whole(values: NDArray[np.float64]) -> bool:
    if len(values) < 2 or not (np.isfinite(values) & (values == values.round()) & (values >= 0)).all():
        return False
    # Floats cannot tell apart whole numbers of over 15 digits, which only keys and timestamps have.
    return values.min() > 2**53 or len(np.unique(values)) == len(values)


def _is_uniform(ordered: NDArray[np.float64]) -> bool:
    """By the Kolmogorov-Smirnov test, at the 5% level."""
    even = np.linspace(ordered[0], ordered[-1], len(ordered))
    return bool(np.abs(ordered - even).max() * np.sqrt(len(ordered)) <= 1.36 * (ordered[-1] - ordered[0]))
