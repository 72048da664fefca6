"""STEP (ISO 10303-21), as the mesh that Open CASCADE makes of its solids and faces, in the file's own unit."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError, missing_extra
from alignlab.io.clouds import glb
from alignlab.io.clouds.cloud import Cloud

# The triangles keep within this many radians of a curved face, and this fraction of the size of each edge's curve.
_ANGLE, _DEFLECTION = 0.05, 1e-3
_METRES = {b"$": 1.0, b".MILLI.": 1e-3, b".CENTI.": 1e-2, b".DECI.": 0.1, b".MICRO.": 1e-6, b".KILO.": 1e3}
_NAMED_METRES = {b"INCH": 0.0254, b"FOOT": 0.3048}


def read(path: Path) -> Cloud:
    try:
        import cascadio
    except ImportError as error:
        raise missing_extra("step", "reading STEP") from error

    data = path.read_bytes()
    if b"ISO-10303-21" not in data[:1000]:
        raise InputError("it does not begin with ISO-10303-21; is its extension right?")
    if b"END-ISO-10303-21" not in data[-1000:].upper():
        raise InputError("it is cut short")
    with _without_output():
        scene = cascadio.load(data, tol_linear=_DEFLECTION, tol_angular=_ANGLE, tol_relative=True)
    mesh = glb.from_bytes(scene, path) if scene else None
    if mesh is None or mesh.faces is None:
        raise InputError("it is damaged, or holds no faces")
    # glTF is in metres.
    return mesh.moved(np.diag([1 / _unit_in_metres(data)] * 3 + [1]))


def _unit_in_metres(data: bytes) -> float:
    """An inch is defined by a metric unit that the file also names, so it takes precedence."""
    if named := re.search(rb"CONVERSION_BASED_UNIT\s*\(\s*'(INCH|FOOT)'", data, re.IGNORECASE):
        return _NAMED_METRES[named[1].upper()]
    metric = re.search(rb"SI_UNIT\s*\(\s*(\$|\.\w+\.)\s*,\s*\.METRE\.", data)
    return _METRES.get(metric[1], 1e-3) if metric else 1e-3


@contextmanager
def _without_output() -> Iterator[None]:
    """Open CASCADE prints its warnings straight to standard output, where they would spoil a command's JSON."""
    sys.stdout.flush()
    kept, sink = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(sink, 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
        os.close(sink)
