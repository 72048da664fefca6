"""Finding out, before any slow work, whether results can be written where the user asks."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from alignlab.core.errors import InputError


def check_destinations(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse outputs that would replace an input or each other, or that cannot be made. Leaves nothing behind."""
    for place, output in enumerate(outputs):
        if clash := next((path for path in inputs if _same_file(output, path)), None):
            raise InputError(f"{output} would overwrite the input {clash}; choose another name")
        if any(_same_file(output, other) for other in outputs[:place]):
            raise InputError(f"{output} is named for two outputs")
        real = _real(output)
        if real.exists() and not real.is_file():
            raise InputError(f"{output} is a folder or a device, not a file")
        folder = next(parent for parent in _real(output.parent).joinpath(output.name).parents if parent.exists())
        try:
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{output} cannot be written in {folder}: {error.strerror}") from error


def _same_file(first: Path, second: Path) -> bool:
    first, second = _real(first), _real(second)
    return first == second or (first.exists() and second.exists() and first.samefile(second))


def _real(path: Path) -> Path:
    """Follows links, and sees that `new/../a.ply` is `a.ply` before the folder `new` is made."""
    return Path(os.path.realpath(path))
