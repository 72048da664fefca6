"""Finding out, before any slow work, whether results can be written where the user asks."""

import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from alignlab.core.errors import InputError
from alignlab.core.files import real_path
from alignlab.core.streams import is_stream


def check_destinations(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse outputs that would replace an input or each other, or that cannot be made. Leaves nothing behind."""
    for place, output in enumerate(outputs):
        if clash := next((path for path in inputs if _same_file(output, path)), None):
            raise InputError(f"{output} would overwrite the input {clash}; choose another name")
        if is_stream(output):
            continue
        if any(_same_file(output, other) for other in outputs[:place]):
            raise InputError(f"{output} is named for two outputs")
        real = real_path(output)
        if os.path.lexists(real) and not real.is_file():
            raise InputError(f"{output} is a folder, a disk or a loop of links, not a file")
        folder = next(parent for parent in real.parents if parent.exists())
        try:
            TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{output} cannot be written in {folder}: {error.strerror}") from error


def _same_file(first: Path, second: Path) -> bool:
    first, second = real_path(first), real_path(second)
    return first == second or (first.exists() and second.exists() and first.samefile(second))
