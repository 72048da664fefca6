"""NumPy's .npy files, read and written without pickle."""

from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace

import numpy as np

from alignlab.core.errors import InputError


def map_array(path: Path) -> np.memmap:
    """A mapping cannot hold pickled objects, and its shape is checked against the size of the file."""
    try:
        with np.errstate(over="ignore"):
            return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError("it is cut short, holds Python objects or is not a .npy file") from error


def save_array(path: Path, array: np.ndarray) -> None:
    """`np.save` on a real file ignores a failure to write the last block, and leaves it cut short on a full disk."""
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
