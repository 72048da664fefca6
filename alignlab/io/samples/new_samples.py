"""Reading more samples of a kind that has been read before, so that their values mean the same."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.files import from_home
from alignlab.core.samples import Samples
from alignlab.io.images import resize
from alignlab.io.named_matrix import NamedMatrix
from alignlab.io.samples.cells import as_categories, as_numbers
from alignlab.io.samples.choices import Choices, listed
from alignlab.io.samples.features import Features
from alignlab.io.samples.from_matrices import samples_from_matrix
from alignlab.io.samples.from_tables import TableSamples, samples_from_table, samples_with_features
from alignlab.io.samples.sources import open_samples
from alignlab.io.samples.transposed import transposed
from alignlab.io.tables import Table
from alignlab.io.text import naming
from alignlab.io.wording import counted, some


@dataclass(frozen=True, eq=False)
class NewSamples:
    """Call it with a path, an array or a DataFrame to get the values.

    Attributes:
        shape: That of one sample.
        features: If the first were a table, how its values were made from its columns at `places`, of `width`.
        columns: If the first were a matrix with named columns, such as genes, those that were measured.
    """

    shape: tuple[int, ...]
    choices: Choices
    features: Features | None = None
    places: list[int] | None = None
    width: int = 0
    columns: list[str] | None = None

    @classmethod
    def like(cls, samples: Samples, choices: Choices, shape: tuple[int, ...] | None = None) -> Self:
        shape = shape or samples.values.shape[1:]
        wanted, unwanted = (
            each if isinstance(each, str) else listed(each) for each in (choices.columns, choices.ignore)
        )
        choices = replace(choices, columns=wanted, ignore=unwanted, found=None)
        if isinstance(samples, TableSamples):
            return cls(shape, choices, samples.features, samples.places, len(samples.table.names))
        return cls(shape, choices, columns=samples.columns)

    def __call__(self, source: Any) -> NDArray[Any]:
        return self.samples(source).values

    def samples(self, source: Any, keep_sparse: bool = False) -> Samples:
        """New samples need not have the columns that were not measured, such as the labels."""
        choices = replace(self.choices, found=set())
        content = open_samples(source, choices)
        with naming(from_home(source)) if isinstance(source, str | PathLike) else nullcontext():
            if isinstance(content, Table):
                table, choices = transposed(content, choices) if choices.transpose else (content, choices)
                if self.features is not None and (places := self._places(table, self.features)):
                    return _from_table(table, choices, places, self.features)
                if self.features is not None and any(table.names):
                    _check_has(table.names, self.features.names)
                content = samples_from_table(table, replace(choices, transpose=False))
            if self.features is not None and self.features.has_categories:
                raise InputError(f"the new samples must be a table with {some(list(map(repr, self.features.names)))}")
            if isinstance(content, NamedMatrix):
                # Rows that hold just the measured values need no choosing.
                are_ready = not choices.transpose and np.shape(content.values)[1:] == self.shape
                choices = replace(choices, columns=None, ignore=None) if are_ready else choices
                content = samples_from_matrix(content, choices, may_fill=False, keep_sparse=keep_sparse)
            return self._arranged(content)

    def _arranged(self, samples: Samples) -> Samples:
        """Images at the first ones' size, and named columns in the first ones' order."""
        if samples.values.ndim == 3 and len(self.shape) == 2:
            return replace(
                samples, values=np.stack([resize(i, (self.shape[0], self.shape[1])) for i in samples.values])
            )
        names = self.columns or (self.features.names if self.features else None)
        if not names or not all(names) or not samples.columns or samples.columns == names:
            return samples
        _check_has(samples.columns, names)
        where = {name: place for place, name in enumerate(samples.columns)}
        return replace(samples, values=samples.values[:, [where[name] for name in names]], columns=names)

    def _places(self, table: Table, features: Features) -> list[int] | None:
        """By heading, in another case if that leaves no doubt; or else by place in a table of the same width."""
        where = {name: place for place, name in enumerate(table.names) if name}
        if len(where.keys() & set(features.names)) == len(features.names):
            return [where[name] for name in features.names]
        folded, wanted = ([name.casefold() for name in names] for names in (table.names, features.names))
        if all(name and folded.count(name) == wanted.count(name) == 1 for name in wanted):
            return [folded.index(name) for name in wanted]
        is_unnamed = not where or not any(features.names)
        return self.places if is_unnamed and len(table.names) == self.width else None


def _check_has(names: Sequence[str], needed: Sequence[str]) -> None:
    known = set(names)
    if absent := [repr(name) for name in needed if name and name not in known]:
        raise InputError(f"the new samples have no column {some(absent)}")


def _from_table(table: Table, choices: Choices, places: list[int], features: Features) -> Samples:
    columns, notes = [], []
    for place, levels in zip(places, features.levels, strict=True):
        cells = as_numbers(table, place) if levels is None else as_categories(table, place)
        columns.append(table.numbers(place) if cells is None else cells)
        if levels is not None and (unseen := sorted(set(columns[-1].tolist()) - {"", *levels})):
            notes.append(
                f"{table.names[place]!r} has new categories, which match none: {some(list(map(repr, unseen)))}"
            )
    if holes := sum(int((np.isnan(cells) if cells.dtype.kind == "f" else cells == "").sum()) for cells in columns):
        notes.append(f"filled {counted(holes, 'empty cell')} from the nearest of the first rows")
    return samples_with_features(table, choices, places, features, features(columns), notes)
