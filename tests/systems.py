"""What the tests may not count on under Windows."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest


def _can_link() -> bool:
    """Windows allows symbolic links only to administrators, and in its developer mode."""
    with tempfile.TemporaryDirectory() as folder, suppress(OSError):
        Path(folder, "link").symlink_to("file")
        return Path(folder, "link").is_symlink()
    return False


CAN_LINK = _can_link()
IS_POSIX = os.name == "posix"
needs_links = pytest.mark.skipif(not CAN_LINK, reason="needs symbolic links")
needs_posix = pytest.mark.skipif(not IS_POSIX, reason="needs POSIX's modes, pipes, signals or shell")
needs_any_name = pytest.mark.skipif(not IS_POSIX, reason="needs a file's name with < and >")


def native(text: str) -> str:
    """With this system's separator in its paths."""
    return text.replace("/", os.sep)
