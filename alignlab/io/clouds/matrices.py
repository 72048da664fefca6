"""The numbers in a small file, such as of poses or of a camera: rows of text, .npy or JSON."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.files import atomic_path, write_text
from alignlab.core.poses import Pose
from alignlab.io.arrays import map_array, save_array
from alignlab.io.tables import Table, parse_table
from alignlab.io.text import check_file, read_text, refusing

MAX_MATRIX_BYTES = 2**20
# A unit in a heading, as in `x [m]`, `v (m s^-1)` and `q_w []`.
_UNIT = re.compile(r" ?[\[(](?:(deg|rad|°)[^\[\]()\n]*|[a-z][^\[\]()\n]*)?[\])]", re.IGNORECASE)


def content_of(path: Path, max_bytes: int = MAX_MATRIX_BYTES) -> Any:
    """The array of a .npy file, the value of a JSON file, or the text of any other."""
    if path.suffix.lower() == ".npy":
        check_file(path, max_bytes)
        return as_numbers(map_array(path))
    text = read_text(path, max_bytes)
    # Deleting the last line of a JSON list by hand leaves a comma behind.
    code = re.sub(r",(?=[ \t]*\n\s*[}\]])", "", text)
    # Other lines may surround an object, where a command's standard error was saved too.
    start = re.search(r"^[ \t]*\{", code, re.MULTILINE)
    try:
        return json.JSONDecoder().raw_decode(code, start.end() - 1)[0] if start else json.loads(code)
    except (json.JSONDecodeError, RecursionError) as error:
        if path.suffix.lower() == ".json" and start:
            raise InputError(f"it is not valid JSON: {error}") from error
        return text


def rows_in(text: str) -> NDArray[np.float64] | Table:
    """The rows that Python and NumPy print in brackets, and may break anywhere; or else a table."""
    if rows := re.findall(r"\[([-+.,\deE\s]{7,})\]", text):
        return as_numbers([row.replace(",", " ").split() for row in rows])
    # Bare numbers need no table reader, whose import takes longer than moving a small cloud.
    if re.fullmatch(r"\s*[-+.\d][-+.\deE\s]*", text):
        with suppress(ValueError):
            table = np.loadtxt(text.splitlines(), ndmin=2)
            # The table reader knows the column numbers that pandas writes as a header.
            if (table[0] != np.arange(table.shape[1])).any():
                return table
    # Each heading becomes one word, so that spaces can separate them. Only the unit of an angle matters.
    text = _UNIT.sub(lambda unit: f"_{unit[1]}" if unit[1] else "", text)
    return parse_table(re.sub(r"[\[\]]", " ", text))


def as_numbers(values: Any) -> NDArray[np.float64]:
    """Of a table, its columns of numbers."""
    if isinstance(values, Table):
        return np.column_stack([values.numbers(column) for column in values.numeric])
    with refusing("it does not hold a matrix of numbers"):
        return np.array(values, dtype=np.float64)


def write_matrix(path: Path, matrix: Pose) -> None:
    """With every digit: at map coordinates, a rotation rounded to six places moves points by metres."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with atomic_path(path) as scratch:
            save_array(scratch, matrix)
    elif suffix == ".json":
        write_text(path, json.dumps(matrix.tolist()) + "\n")
    else:
        separator = "," if suffix == ".csv" else " "
        write_text(path, "".join(separator.join(map(str, row)) + "\n" for row in matrix.tolist()))
