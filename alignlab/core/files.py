"""Writing files so that a crash or a full disk leaves the old file or the new one, never a part."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(destination: Path) -> Iterator[Path]:
    """Yield a scratch path beside `destination`, with its suffix, and move it into place on success."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = destination.with_name(f".partial-{secrets.token_hex(6)}{destination.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(destination)
    except OSError as error:
        # A full disk names no file, and other faults name the scratch file, which the user has never heard of.
        if error.errno is None or error.filename not in (None, str(scratch), scratch):
            raise
        raise type(error)(f"{destination} was not written: {error.strerror}") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(destination: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(destination) as scratch:
        # A file's name may hold bytes that are no text.
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
