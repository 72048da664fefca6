"""Outputs that are written into and never replaced: pipes, terminals, `/dev/null`, `/dev/stdout` and `/dev/fd/N`."""

import errno
import os
import shutil
import sys
import time
from pathlib import Path

_MOST_LINKS = 40
_SECONDS_FOR_A_READER = 10


def is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or _descriptor_named(path) is not None


def copy_to_stream(file: Path, stream: Path) -> None:
    with file.open("rb") as source, os.fdopen(_opened(stream), "wb") as sink:
        shutil.copyfileobj(source, sink)


def _descriptor_named(path: Path) -> int | None:
    """1 for `/dev/stdout`, and so on. Following such a link to its end would find the file behind a shell's `>>`."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def _opened(stream: Path) -> int:
    if (descriptor := _descriptor_named(stream)) is not None:
        # What was printed before comes first, if both go to the same place.
        print(end="", file=sys.stdout, flush=True)
        return os.dup(descriptor)
    if not stream.is_fifo():
        return os.open(stream, os.O_WRONLY)
    # A blocking open would wait for ever on a pipe that nothing reads.
    deadline = time.monotonic() + _SECONDS_FOR_A_READER
    while time.monotonic() < deadline:
        try:
            descriptor = os.open(stream, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.05)
        else:
            os.set_blocking(descriptor, True)
            return descriptor
    raise OSError(errno.ENXIO, "no program reads this pipe")
