"""Standard output that is a closed pipe, a file on a full disk, or in a narrow encoding."""

import codecs
import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

from alignlab.core.files import writing


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Raise a failure to print inside the block and under its name. Left to Python's exit, it is a traceback."""
    if sys.stdout is None:
        yield
        return
    _escape_what_cannot_be_encoded(sys.stdout)
    named = _NamedStream(sys.stdout)
    with redirect_stdout(named):
        try:
            yield
        finally:
            named.flush()
            # argparse, for one, swallows it.
            if named.failure:
                raise named.failure


def _escape_what_cannot_be_encoded(stream: TextIO) -> None:
    """Windows writes to a pipe or a file in its code page, and a file's name in another script must not end the job."""
    if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name != "utf-8":
        stream.reconfigure(errors="backslashreplace")


@contextmanager
def _closed_pipe_as_on_posix() -> Iterator[None]:
    """Windows reports it as an invalid argument."""
    try:
        yield
    except OSError as error:
        if os.name == "nt" and error.errno == errno.EINVAL:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


class _NamedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._checked():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._checked():
            self._stream.flush()

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            with writing("standard output"), _closed_pipe_as_on_posix():
                yield
        except OSError as error:
            self.failure = error
            # Python flushes once more as it exits, and would report the same failure again.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            raise
