"""Weka's ARFF. SciPy's reader takes neither string attributes nor sparse rows, so the rows go through pandas."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from alignlab.core.errors import InputError, one_line
from alignlab.io.arrays import check_values
from alignlab.io.tables.frames import table_from_frame
from alignlab.io.tables.names import is_class_name
from alignlab.io.tables.table import Table

_WORD = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,{}]+"""
_ATTRIBUTE = re.compile(rf"^[ \t]*@attribute\s+({_WORD})\s*(\{{[^}}]*\}}|\w+)", re.IGNORECASE | re.MULTILINE)
_DATA = re.compile(r"^[ \t]*@data\b.*", re.IGNORECASE | re.MULTILINE)
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_WORD})")
# A row's weight, or a comment, outside quotation marks.
_ROW_END = re.compile(r"""(,[ \t]*\{[\d.]+\}|[ \t]%[^'"\n]*)$""", re.MULTILINE)
_NUMERIC = ("numeric", "real", "integer")


def parse_arff(text: str) -> Table:
    data = _DATA.search(text)
    attributes = _ATTRIBUTE.findall(text[: data.start()]) if data else []
    if data is None or not attributes:
        raise InputError("it lacks the @attribute and @data lines of an ARFF file")
    names, kinds = [_unquoted(name) for name, _ in attributes], [kind for _, kind in attributes]
    if "relational" in map(str.lower, kinds):
        raise InputError("its relational attributes hold several rows a sample, which cannot be read")
    lines = [line for line in map(str.strip, text[data.end() :].split("\n")) if line and not line.startswith("%")]
    if not lines:
        raise InputError("the table has no rows")
    check_values(len(lines) * len(names))
    frame = (_sparse_rows if lines[0].startswith("{") else _dense_rows)(lines, kinds)
    nominal = [place for place, kind in enumerate(kinds) if kind.startswith("{")]
    # Weka takes the last attribute for the class, unless it is told another.
    is_last = len(names) - 1 in nominal and not any(map(is_class_name, names))
    return replace(
        table_from_frame(frame.set_axis(names, axis=1)),
        locate=lambda row: f"row {row + 1} of the data",
        categorical=frozenset(nominal),
        class_column=len(names) - 1 if is_last else None,
    )


def _unquoted(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word[1:-1]) if word[:1] in ("'", '"') else word


def _dense_rows(lines: list[str], kinds: list[str]) -> pd.DataFrame:
    text = "\n".join(lines)
    text = _ROW_END.sub("", text) if "%" in text or "{" in text else text
    quote = re.search(r"""(?:^|[,\n])[ \t]*(['"])""", text)
    words = [place for place, kind in enumerate(kinds) if kind.lower() not in _NUMERIC]
    try:
        frame = pd.read_csv(
            io.StringIO(text),
            sep="," if "," in _ROW_END.sub("", lines[0]) else r"\s+",
            header=None,
            dtype=dict.fromkeys(words, object),
            quotechar=quote[1] if quote else "'",
            escapechar="\\",
            skipinitialspace=True,
            keep_default_na=False,
            na_values=["?"],
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"its rows differ in length ({one_line(error)})") from error
    if frame.shape[1] < len(kinds) or frame.iloc[:, len(kinds) :].fillna("").ne("").any(axis=None):
        raise InputError(f"it declares {len(kinds)} attributes, and its rows have {frame.shape[1]} values")
    if (short := np.flatnonzero(frame[len(kinds) - 1].eq(""))).size and kinds[-1].lower() != "string":
        raise InputError(f"row {short[0] + 1} of the data has fewer than {len(kinds)} values")
    return frame.iloc[:, : len(kinds)]


def _sparse_rows(lines: list[str], kinds: list[str]) -> pd.DataFrame:
    """Rows such as {1 0.5, 4 yes}. What they omit is zero, or a nominal attribute's first value."""
    columns = [
        np.zeros(len(lines))
        if kind.lower() in _NUMERIC
        else np.full(len(lines), _unquoted(re.findall(_WORD, kind)[0]) if kind[0] == "{" else "", dtype=object)
        for kind in kinds
    ]
    for row, line in enumerate(lines):
        try:
            if not line.startswith("{") or "}" not in line:
                raise ValueError(line)
            for place, cell in _SPARSE_CELL.findall(line):
                columns[int(place)][row] = np.nan if cell == "?" else _unquoted(cell)
        except (ValueError, IndexError) as error:
            raise InputError(f"row {row + 1} of the data does not fit the attributes: {line[:40]!r}") from error
    return pd.DataFrame(dict(enumerate(columns)))
