"""Users' arrays: other libraries' in memory, and NumPy's .npy and .npz files, read and written without pickle."""

import zipfile
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from types import SimpleNamespace
from typing import Any

import numpy as np

from alignlab.core.errors import InputError
from alignlab.io.text import check_file, refusing, unpacks_too_far

MAX_VALUES = 500_000_000
MAX_SPARSE_SIDE = 5_000_000
MAX_ARRAY_BYTES = 4 * 2**30
_DAMAGED = (ValueError, TypeError, OverflowError, SyntaxError, TokenError)


def check_values(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(f"the samples have {count:,} values, zeros included, and the limit is {MAX_VALUES:,}")


def check_sparse(shape: tuple[int, ...], stored: int) -> None:
    if max(shape) > MAX_SPARSE_SIDE:
        raise InputError(f"the sparse matrix has shape {shape}, and the limit is {MAX_SPARSE_SIDE:,} a side")
    if stored > MAX_VALUES:
        raise InputError(f"the sparse matrix stores {stored:,} values, and the limit is {MAX_VALUES:,}")


def as_array(values: Any) -> np.ndarray:
    """Also of a tensor on any device, and of a masked array, whose masked values become NaN."""
    with refusing("it cannot be read as an array of numbers, in rows of one length"):
        if hasattr(values, "detach"):  # PyTorch, whose half-precision types NumPy may not have
            values = values.detach().cpu()
            values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
        if hasattr(values, "numpy"):
            values = (values.cpu() if hasattr(values, "cpu") else values).numpy()
        if np.ma.is_masked(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values)


def map_array(path: Path) -> np.memmap:
    """A mapping cannot hold pickled objects, and its shape is checked against the size of the file."""
    with (
        refusing("it is cut short, holds Python objects or is not a .npy file", TokenError),
        np.errstate(over="ignore"),
    ):
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except OSError as error:
            # Windows answers a mapping past the end of a file with its error 8, "not enough memory".
            if getattr(error, "winerror", None) == 8:
                raise EOFError from error
            raise


def save_array(path: Path, array: np.ndarray) -> None:
    """`np.save` on a real file ignores a failure to write the last block, and leaves it cut short on a full disk."""
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def read_npz(path: Path) -> dict[str, Any]:
    """The arrays by name, without any that need pickle. A file from SciPy's `save_npz` gives one sparse matrix, X."""
    check_file(path, MAX_ARRAY_BYTES)
    arrays = {}
    with refusing("it is cut short, or is not a .npz file"), zipfile.ZipFile(path) as archive:
        if sum(item.file_size for item in archive.infolist()) > MAX_ARRAY_BYTES:
            raise unpacks_too_far(MAX_ARRAY_BYTES)
        for name in archive.namelist():
            with archive.open(name) as member, suppress(*_DAMAGED):
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
    if not {"format", "shape", "data"} <= arrays.keys():
        return arrays
    from scipy.sparse import load_npz

    with refusing("its sparse matrix is damaged ({error})"):
        return {"X": load_npz(path)}
