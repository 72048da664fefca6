"""A user's samples, as every reader returns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of a table, or images.

    Attributes:
        values: Finite floats: rows (n, d), or grey images (n, h, w) from 0 to 1. Rows are a CSR matrix if the source
            is sparse and the reader was asked to keep it so.
        ids: The file names or the id column, where there is one.
        notes: What was left out or assumed in reading, a line each.
        summary: What was read, in one line.
        columns: For rows, the name of each of the d values, where the source names them.
        is_weighted: Whether reading has put the values in common units, which no method should undo.
        labels: The known class of each sample, empty where it has none, if a column of them was asked for.
        label_name: That column's heading.
        images: If the samples are images, each one's file or pixels, in colour and at full size.
    """

    values: Any
    ids: list[str] | None = None
    notes: tuple[str, ...] = ()
    summary: str = ""
    columns: list[str] | None = None
    labels: list[str] | None = None
    label_name: str = ""
    is_weighted: bool = False
    images: Sequence[Any] | NDArray[Any] | None = None

    @property
    def id_name(self) -> str:
        """The heading under which an output names the samples."""
        return "row" if self.ids is None else "id" if self.images is None else "file"

    def in_own_units(self) -> Any:
        """The values as the source gave them, before any weighting."""
        return self.values

    def __len__(self) -> int:
        return int(self.values.shape[0])


def dense(values: Any) -> NDArray[Any]:
    """A sparse matrix as an array; an array as it is."""
    return values.toarray() if hasattr(values, "toarray") else values
