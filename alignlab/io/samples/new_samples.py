"""Reading more samples of a kind that has been read before, so that their values mean the same."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.samples import Samples
from alignlab.io.images import resize
from alignlab.io.named_matrix import NamedMatrix
from alignlab.io.samples.cells import as_categories, as_numbers
from alignlab.io.samples.choices import Choices
from alignlab.io.samples.features import Features
from alignlab.io.samples.from_matrices import samples_from_matrix
from alignlab.io.samples.from_tables import TableSamples, samples_from_table
from alignlab.io.samples.sources import open_samples
from alignlab.io.samples.transposed import transposed
from alignlab.io.tables import Table
from alignlab.io.wording import some


@dataclass(frozen=True, eq=False)
class NewSamples:
    """Call it with a path, an array or a DataFrame to get the values.

    Attributes:
        shape: That of one sample.
        features: If the first were a table, how its values were made from its columns at `places`, of `width`.
    """

    shape: tuple[int, ...]
    choices: Choices
    features: Features | None = None
    places: list[int] | None = None
    width: int = 0

    @classmethod
    def like(cls, samples: Samples, choices: Choices) -> Self:
        if isinstance(samples, TableSamples):
            return cls(samples.values.shape[1:], choices, samples.features, samples.places, samples.width)
        return cls(samples.values.shape[1:], choices)

    def __call__(self, source: Any) -> NDArray[Any]:
        content = open_samples(source, self.choices)
        if isinstance(content, Table):
            table, choices = transposed(content, self.choices) if self.choices.transpose else (content, self.choices)
            if self.features is not None and (places := self._places(table, self.features)):
                return self.features(_columns(table, places, self.features))
            content = samples_from_table(table, replace(choices, transpose=False))
        if self.features is not None and self.features.has_categories:
            raise InputError(f"the new samples must be a table with {some(list(map(repr, self.features.names)))}")
        if isinstance(content, NamedMatrix):
            # Rows that hold just the measured values need no choosing.
            are_ready = not self.choices.transpose and np.shape(content.values)[1:] == self.shape
            content = samples_from_matrix(content, Choices() if are_ready else self.choices, may_fill=False)
        if content.values.ndim == 3 and len(self.shape) == 2:
            return np.stack([resize(image, (self.shape[0], self.shape[1])) for image in content.values])
        return content.values

    def _places(self, table: Table, features: Features) -> list[int] | None:
        """By heading, or else by place in a table of the same width."""
        where = {name: place for place, name in enumerate(table.names) if name}
        if len(where.keys() & set(features.names)) == len(features.names):
            return [where[name] for name in features.names]
        is_unnamed = not where or not any(features.names)
        return self.places if is_unnamed and len(table.names) == self.width else None


def _columns(table: Table, places: list[int], features: Features) -> list[NDArray[Any]]:
    columns = []
    for place, levels in zip(places, features.levels, strict=True):
        cells = as_numbers(table, place) if levels is None else as_categories(table, place)
        columns.append(table.numbers(place) if cells is None else cells)
    return columns
