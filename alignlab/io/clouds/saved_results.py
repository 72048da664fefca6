"""The matrix in whatever `alignlab register` saves or prints."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from alignlab.core.errors import InputError
from alignlab.io.clouds.matrices import MAX_MATRIX_BYTES, read_matrix
from alignlab.io.text import naming, read_text


def read_transform(path: Path) -> Any:
    """From a file of `--matrix`, or from the command's output, as text or JSON, saved under any name."""
    if path.suffix.lower() != ".npy":
        with naming(path):
            result = _printed_result(read_text(path, MAX_MATRIX_BYTES))
            if result.get("verdict") == "failed":
                raise InputError("it is the result of a registration that failed")
        if "transform" in result and "verdict" in result:
            return result["transform"]
    return read_matrix(path)


def _printed_result(text: str) -> dict[str, Any]:
    """Other lines may surround it, where standard error was saved too."""
    if as_json := re.search(r"^\s*(\{.*\})\s*$", text, re.MULTILINE | re.DOTALL):
        with suppress(json.JSONDecodeError, RecursionError):
            return dict(json.loads(as_json[1]))
    result: dict[str, Any] = {}
    if verdict := re.search(r"^\s*verdict: (\w+)", text, re.MULTILINE):
        result["verdict"] = verdict[1]
    if rows := re.search(r"^\s*transform:\s*((?:\S.*\s*){4})", text, re.MULTILINE):
        result["transform"] = [row.split() for row in rows[1].splitlines() if row.strip()]
    return result
