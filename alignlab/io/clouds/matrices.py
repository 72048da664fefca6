"""A 4 x 4 matrix in a file: rows of text, .npy, or JSON."""

import json
import re
from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError
from alignlab.core.files import atomic_path, write_text
from alignlab.core.poses import Pose
from alignlab.io.arrays import map_array, save_array
from alignlab.io.tables import parse_table
from alignlab.io.text import check_file, naming, read_text

MAX_MATRIX_BYTES = 2**20


def read_matrix(path: Path) -> Pose:
    """Four rows of four numbers, or the first three of them, or either on one line."""
    with naming(path):
        check_file(path, MAX_MATRIX_BYTES)
        suffix = path.suffix.lower()
        found = map_array(path) if suffix == ".npy" else (_from_json if suffix == ".json" else _from_rows)(path)
        try:
            matrix = np.array(found, dtype=np.float64)
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError("it does not hold a matrix of numbers") from error
        if matrix.squeeze().shape not in ((4, 4), (3, 4), (16,), (12,)):
            raise InputError(f"a pose has 4 rows of 4 numbers, and this has shape {matrix.shape}")
    return np.vstack([matrix.reshape(-1, 4), [0, 0, 0, 1]])[:4]


def _from_json(path: Path) -> object:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from error
    if isinstance(content, dict) and "transform" not in content:
        raise InputError('it has no key "transform"')
    return content["transform"] if isinstance(content, dict) else content


def _from_rows(path: Path) -> object:
    # In a matrix that was printed by Python, each row stands in brackets.
    table = parse_table(re.sub(r"[\[\]]", " ", re.sub(r"\][,;]?[ \t]*\n?", "\n", read_text(path))))
    return np.column_stack([table.numbers(column) for column in table.numeric])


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
