"""A table's numbers and categories as rows of finite floats, in a way that can be repeated on new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from alignlab.core.columns import CATEGORY_DISTANCE, column_spreads
from alignlab.io.arrays import check_values

Floats = NDArray[np.float64]

_NEIGHBOURS = 5
_MOST_DONORS = 1000
_DONORS_VALUES = 2_000_000
_WORKING_MEGABYTES = 64


@dataclass(frozen=True, eq=False)
class Features:
    """Call it with the columns to get their rows.

    Attributes:
        names: The heading of each column that is measured.
        levels: Each column's categories; None for a column of numbers.
        centres, spreads: Of each value, to put them in common units.
        donors: Some rows, in those units. An empty cell gets the mean of the nearest that have it filled.
    """

    names: list[str]
    levels: list[list[str] | None]
    centres: Floats
    spreads: Floats
    donors: Floats

    @classmethod
    def fit(cls, names: list[str], columns: Sequence[NDArray[Any]]) -> Self:
        """Columns are floats, NaN where missing; or strings, empty where missing."""
        levels = [None if cells.dtype.kind == "f" else sorted(set(cells.tolist()) - {""}) for cells in columns]
        widths = [1 if found is None else len(found) for found in levels]
        count = len(columns[0])
        check_values(count * sum(widths))
        wanted = int(np.clip(_DONORS_VALUES // sum(widths), _MOST_DONORS // 10, _MOST_DONORS))
        drawn = np.sort(np.random.default_rng(0).choice(count, min(count, wanted), replace=False))
        donors = np.ma.masked_invalid(_one_hot([cells[drawn] for cells in columns], levels))
        is_number = np.repeat([found is None for found in levels], widths)
        of_numbers = column_spreads(donors.filled(np.nan))
        spreads = np.where(is_number, np.where(of_numbers > 0, of_numbers, 1), np.sqrt(2) / CATEGORY_DISTANCE)
        centres = donors.mean(axis=0).filled(0)
        return cls(names, levels, centres, spreads, (donors.filled(np.nan) - centres) / spreads)

    @property
    def has_categories(self) -> bool:
        return any(found is not None for found in self.levels)

    @property
    def value_names(self) -> list[str]:
        pairs = zip(self.names, self.levels, strict=True)
        return [
            f"{name}{end}" for name, found in pairs for end in ([""] if found is None else map("={}".format, found))
        ]

    def __call__(self, columns: Sequence[NDArray[Any]]) -> Floats:
        """Numbers alone keep their units. Beside categories, which have none, they are divided by their spreads."""
        values = _one_hot(columns, self.levels)
        holed = np.flatnonzero(~np.isfinite(values).all(axis=1))
        if len(holed):
            rows = values[holed]
            is_known = np.isfinite(rows)
            filled = self._filled(np.where(is_known, (rows - self.centres) / self.spreads, np.nan))
            values[holed] = np.where(is_known, rows, filled * self.spreads + self.centres)
        return values / self.spreads if self.has_categories else values

    def _filled(self, rows: Floats) -> Floats:
        from sklearn import config_context
        from sklearn.impute import KNNImputer

        with config_context(working_memory=_WORKING_MEGABYTES):
            return KNNImputer(n_neighbors=_NEIGHBOURS, keep_empty_features=True).fit(self.donors).transform(rows)


def _one_hot(columns: Sequence[NDArray[Any]], levels: Sequence[list[str] | None]) -> Floats:
    blocks = []
    for cells, found in zip(columns, levels, strict=True):
        if found is None:
            blocks.append(cells)
        else:
            places = {level: place for place, level in enumerate(found)}
            codes = np.array([places.get(cell, -1) for cell in cells.tolist()])
            blocks.append(np.where((cells == "")[:, None], np.nan, codes[:, None] == np.arange(len(found))))
    return np.column_stack(blocks)
