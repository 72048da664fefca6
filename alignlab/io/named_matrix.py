"""A matrix of samples, with whatever names its file gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class NamedMatrix:
    """What a .npz, .mat, .h5ad or .mtx file holds.

    Attributes:
        values: An array or a sparse matrix, with the samples along its first axis.
        annotations: Vectors beside it, by name, any of which may hold the samples' classes.
        remarks: What was assumed in reading.
    """

    values: Any
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    annotations: Mapping[str, Any] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
