"""A table as samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from alignlab.core.samples import Samples
from alignlab.io.samples.cells import NO_CATEGORY
from alignlab.io.samples.choices import Choices
from alignlab.io.samples.features import Features
from alignlab.io.samples.notes import changes, class_hint, code_hint, key_hint, summary
from alignlab.io.samples.roles import Roles, assign_roles
from alignlab.io.samples.transposed import transposed
from alignlab.io.tables.table import Table
from alignlab.io.wording import transpose_hint


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSamples(Samples):
    """Samples with the `features` that made them, from the columns of the `table` at these `places`."""

    features: Features
    places: list[int]
    table: Table

    def in_own_units(self) -> Any:
        # Rounded, so that a category is again exactly 0 or 1.
        return (self.values * self.features.spreads).round(12) if self.is_weighted else self.values


def samples_from_table(table: Table, choices: Choices) -> TableSamples:
    if choices.transpose:
        table, choices = transposed(table, choices)
    roles = assign_roles(table, choices)
    columns = list(roles.measured.values())
    features = Features.fit([table.names[place] for place in roles.measured], columns)
    ids = _ids(table, roles)
    notes = [*table.notes, *changes(table, roles, ids), *code_hint(table, roles)]
    if not choices.columns:
        notes += key_hint(table, roles) + (class_hint(table, roles) if roles.labels is None else [])
    notes += [] if choices.transpose else transpose_hint(features.names)
    return _samples(table, roles, ids, features, features(columns), notes)


def samples_with_features(
    table: Table, choices: Choices, places: list[int], features: Features, values: NDArray[Any], notes: Sequence[str]
) -> TableSamples:
    """A table whose columns at these `places` have been made into `values`, by the features of an earlier one."""
    roles = assign_roles(table, replace(choices, columns=places, ignore=None))
    return _samples(table, roles, _ids(table, roles), features, values, [*table.notes, *notes])


def _ids(table: Table, roles: Roles) -> list[str] | None:
    return table.row_names if roles.id is None else _as_text(table, roles.id)


def _samples(
    table: Table, roles: Roles, ids: list[str] | None, features: Features, values: NDArray[Any], notes: Sequence[str]
) -> TableSamples:
    classes = None if roles.labels is None else _as_text(table, roles.labels)
    return TableSamples(
        values,
        ids,
        tuple(notes),
        summary(table, roles),
        features.value_names if any(table.names) else None,
        classes and ["" if cell.casefold() in NO_CATEGORY else cell for cell in classes],
        "" if roles.labels is None else table.names[roles.labels],
        is_weighted=features.has_categories,
        features=features,
        places=list(roles.measured),
        table=table,
    )


def _as_text(table: Table, place: int) -> list[str]:
    cells = table.columns[place]
    return list(table.spelled([place])[0] if cells.dtype.kind == "f" else cells)
