"""Which columns of a user's table are measurements, and which one names the rows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.samples import Samples
from alignlab.io.tables import parse_table

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*|name|index|idx|key|barcode|file[ _]?(name)?|no\.|nr\.?|#|unnamed: 0"
    r"|(sample|cell|subject|patient|row|item|user|image|customer)[ _]?(id|no\.?|name)?)|[a-zA-Z]*[a-z]I[dD]"
)
_ROWS_COMPARED = 100
_ANSWER_NAME = re.compile(r"(true[ _])?(labels?|class|cluster|gnd|target|category)([ _]id)?", re.IGNORECASE)


def samples_from_text(text: str) -> Samples:
    # Ids stay text, or 007 would come back as 7.
    table = parse_table(text, as_text=lambda above, width: _named_ids(_header(above, width)))
    columns, names = table.columns, _header(table.above, len(table.columns))
    faults = {column: fault for column, fault in table.faults.items() if column in table.numeric}
    if not any(names) and _begins_with_header(columns):
        names = [_as_text(column[:1])[0] for column in columns]
        columns = [column[1:] for column in columns]
    if damaged := faults.keys() - _named_ids(names):
        raise InputError(faults[min(damaged)])
    return _samples(names, columns)


def samples_from_frame(frame: Any) -> Samples:
    names = [str(name) for name in frame.columns]
    named = _named_ids(names)
    columns = [
        column.to_numpy(np.float64, na_value=np.nan)
        if column.dtype.kind in "biuf" and place not in named
        else np.array([str(cell) for cell in column], dtype="T")
        for place, (_, column) in enumerate(frame.items())
    ]
    samples = _samples(names, columns)
    if samples.ids is None and list(frame.index) != list(range(len(frame))):
        return Samples(samples.values, [str(name) for name in frame.index], samples.notes)
    return samples


def _header(above: list[list[str]], width: int) -> list[str]:
    """Of titles, names and units, the names are the line with most different cells."""
    lines = [cells + [""] * (width - len(cells)) for cells in above if width // 2 < len(cells) <= width]
    return max(lines, key=lambda cells: len(set(filter(None, cells))), default=[""] * width)


def _begins_with_header(columns: list[NDArray[Any]]) -> bool:
    """Whether names that are numbers, such as wavelengths or years, made the header look like the first row."""
    if columns[0].dtype.kind == "T" and (not columns[0][0] or _ID_NAME.fullmatch(columns[0][0])):
        return True
    numbers = [column[:_ROWS_COMPARED] for column in columns if column.dtype.kind == "f"]
    if len(numbers) < 3 or len(numbers[0]) < 2:
        return False
    # An even scale, which lies above every value under it or is too long to be chance.
    rows = np.column_stack(numbers)
    steps = np.diff(rows, axis=1)
    even = (steps[:, 0] != 0) & np.isclose(steps, steps[:, :1], rtol=0.02).all(axis=1)
    return bool(even[0] and even.mean() < 0.5 and (len(numbers) > 9 or rows[0].min() > 2 * np.abs(rows[1:]).max()))


def _named_ids(names: Sequence[str]) -> set[int]:
    named = {place for place, name in enumerate(names) if _ID_NAME.fullmatch(name) and not _ANSWER_NAME.fullmatch(name)}
    # pandas and R leave the column of row names unnamed.
    return named | ({0} if len(names) > 1 and not names[0] and names[1] else set())


def _as_text(column: NDArray[Any]) -> list[str]:
    return column.tolist() if column.dtype.kind == "T" else [f"{value:.15g}" for value in column]


def _samples(names: list[str], columns: list[NDArray[Any]]) -> Samples:
    def title(place: int) -> str:
        return repr(names[place]) if names[place] else str(place + 1)

    filled = [place for place, cells in enumerate(columns) if not _is_empty(cells)]
    text = [place for place in filled if columns[place].dtype.kind == "T"]
    named = sorted(_named_ids(names).intersection(text))
    distinct = [place for place in [*named, *text] if len(set(columns[place].tolist())) == len(columns[place])]
    id_column = next(iter([*distinct, *named]), None)
    notes = []
    if id_column is not None and id_column not in distinct:
        notes.append(f"column {title(id_column)} is taken as the id though it repeats; rename it if it is measured")
    if id_column is None and len(filled) > 2 and not names[filled[-1]] and _counts_rows(columns[filled[0]]):
        id_column = filled[0]
        notes.append("the first column counts the rows, so it is taken as their id")
    rest = [place for place in filled if place != id_column]
    measured = [place for place in rest if place not in text and not _ANSWER_NAME.fullmatch(names[place])]
    if left_out := [title(place) for place in rest if place not in measured]:
        notes.append(f"left out as text, ids or labels: column {', '.join(left_out[:10])}")
    if not measured:
        raise InputError("it has no column of measurements")
    values = np.column_stack([columns[place] for place in measured])
    ids = None if id_column is None else _as_text(columns[id_column])
    if not np.isfinite(values).all():
        row, place = np.argwhere(~np.isfinite(values))[0]
        which = f"sample {row + 1}" + (f" ({ids[row]})" if ids else "")
        raise InputError(f"{which} has an empty, NaN or infinite cell in column {title(measured[place])}; fill it in")
    return Samples(values, ids, tuple(notes))


def _is_empty(column: NDArray[Any]) -> bool:
    return bool((column == "" if column.dtype.kind == "T" else np.isnan(column)).all())


def _counts_rows(column: NDArray[Any]) -> bool:
    return len(column) > 3 and column.dtype.kind == "f" and column[0] in (0, 1) and bool((np.diff(column) == 1).all())
