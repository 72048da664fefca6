"""A user's samples, as every reader returns them."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows of a table, or images.

    Attributes:
        values: Finite floats: rows (n, d), or grey images (n, h, w) from 0 to 1.
        ids: The file names or the id column, where there is one.
        notes: What was left out or assumed in reading, a line each.
    """

    values: NDArray[Any]
    ids: list[str] | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)
