"""NumPy's .npy files, read without ever unpickling."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from alignlab.core.errors import InputError


def map_array(path: Path) -> np.memmap:
    """A mapping cannot hold pickled objects, and its shape is checked against the size of the file."""
    try:
        with np.errstate(over="ignore"):
            return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError("it is cut short, holds Python objects or is not a .npy file") from error
