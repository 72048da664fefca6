"""NumPy's .npy: rows of x, y, z and further values, an image of such rows, or records with named fields."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alignlab.core.errors import InputError
from alignlab.io.arrays import map_array, save_array
from alignlab.io.clouds.cloud import Cloud
from alignlab.io.clouds.fields import AXES, named_fields, numeric_fields, split_points
from alignlab.io.clouds.limits import MAX_FIELDS, checked_count
from alignlab.io.clouds.unnamed import guess_fields, in_guessable_order


@dataclass(frozen=True)
class _Layout:
    """The array's shape, not counting its columns; and the names of its records' fields, if it has records."""

    shape: tuple[int, ...]
    names: tuple[str, ...] | None


def read(path: Path) -> Cloud:
    array = map_array(path)
    if names := array.dtype.names:
        checked_count(array.size, "points")
        if any(array.dtype[name].kind not in "iufb" for name in names):
            raise InputError("each field of its records must be one number")
        columns = ((name, np.array(array[name]).ravel()) for name in names)
        return Cloud(*split_points(named_fields(columns)), native=_Layout(array.shape, names))
    if array.dtype.kind not in "iuf":
        raise InputError(f"its array holds {array.dtype}, not real numbers")
    if array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= MAX_FIELDS or array.shape[-2] == 3 < array.shape[-1]:
        raise InputError(f"its array has shape {array.shape}; points are rows, shape (n, 3)")
    rows = array.reshape(checked_count(array.size // array.shape[-1], "points"), array.shape[-1])
    fields = guess_fields(list(np.array(rows[:, 3:]).T))
    return Cloud(np.array(rows[:, :3], dtype=np.float64), fields, native=_Layout(array.shape[:-1], None))


def write(cloud: Cloud, path: Path) -> list[str]:
    fields, left_out = numeric_fields(cloud.fields)
    layout = cloud.native if isinstance(cloud.native, _Layout) else _Layout((len(cloud.points),), None)
    if layout.names:
        columns = dict(zip(AXES, cloud.points.T, strict=True)) | cloud.fields
        ordered = [columns[name] for name in named_fields((name, np.empty(0)) for name in layout.names)]
        record = [(name, column.dtype) for name, column in zip(layout.names, ordered, strict=True)]
        array = np.asarray(np.rec.fromarrays(ordered, record)).reshape(layout.shape)
        left_out = []
    else:
        fields = fields if layout is cloud.native else in_guessable_order(fields)
        array = np.column_stack([cloud.points, *fields.values()]).reshape(*layout.shape, -1)
    save_array(path, array)
    return left_out
