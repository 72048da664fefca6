"""The one format for saved models: tensors and plain values, which load without running code.

A checkpoint is a dict. `alignlab` holds the format version and the recipe (which configs were chosen, and their plain
settings), `state_dict` the weights, and Lightning's own keys the training state where there is one.
"""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError

FORMAT = 4
HEADER = "alignlab"
# Where torch keeps what a module holds besides weights: here, what a solver learned.
SOLVER_STATE = "_extra_state"
_ARRAY = "__array__"
# What `zipfile` raises for damage to a member, and to the fields that describe one.
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)
_FOLDER_FLAG = 0x10
_BYTES_AT_ONCE = 2**20


def read_checkpoint(path: Path, parse: Callable[[BinaryIO], Any]) -> dict[str, Any]:
    """What `parse` makes of the file, once that is known to be whole; refused unless it is a checkpoint of ours."""
    with path.open("rb") as file:
        _verify(file, path)
        file.seek(0)
        checkpoint = parse(file)
    header = checkpoint.get(HEADER) if isinstance(checkpoint, dict) else None
    if not isinstance(header, dict) or not isinstance(checkpoint.get("state_dict"), dict):
        raise InputError(f"{path} is not an alignlab checkpoint")
    if header.get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {header.get('format')}, and this release reads up to {FORMAT}; upgrade alignlab"
        )
    return checkpoint


def _verify(file: BinaryIO, path: Path) -> None:
    """A checkpoint is a zip archive. torch writes the CRC-32 of each member, but does not check it on loading."""
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_FAULTS as error:
        raise InputError(f"{path} is cut short or damaged, or is not a checkpoint") from error
    members = archive.infolist()
    # `torch.serialization.set_crc32_options(False)` leaves every checksum 0.
    if not any(member.CRC for member in members):
        return
    try:
        for member in members:
            # torch would skip a member marked as a folder, and leave its tensor uninitialised.
            if member.external_attr & _FOLDER_FLAG and not member.is_dir():
                raise zipfile.BadZipFile(member.filename)
            with archive.open(member) as content:
                while content.read(_BYTES_AT_ONCE):
                    pass
    except _ZIP_FAULTS as error:
        raise InputError(f"{path} is damaged: its contents do not match their checksums; use another copy") from error


def solver_state(solver: Any, as_tensor: Callable[[NDArray[Any]], Any] = np.asarray) -> dict[str, Any]:
    """What a solver learned, with NumPy's arrays as marked tensors: a checkpoint with arrays would need pickle."""

    def stored(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {_ARRAY: as_tensor(value.copy()) if value.dtype.kind in "biuf" else value.tolist()}
        if isinstance(value, dict):
            return {stored(key): stored(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(stored, value))
        return value.item() if isinstance(value, np.generic) else value

    return dict(stored(solver.state_dict())) if hasattr(solver, "state_dict") else {}


def restore_solver(solver: Any, state: dict[str, Any]) -> None:
    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return np.asarray(value[_ARRAY]) if _ARRAY in value else {key: restored(value[key]) for key in value}
        return type(value)(map(restored, value)) if isinstance(value, list | tuple) else value

    try:
        if state:
            solver.load_state_dict(restored(state))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the checkpoint does not hold what its model needs ({error!r})") from error
