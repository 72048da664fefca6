"""A table as samples, with a statement of what was made of each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.samples import Samples
from alignlab.io.samples.cells import NO_CATEGORY, bounds
from alignlab.io.samples.choices import Choices
from alignlab.io.samples.features import Features
from alignlab.io.samples.roles import CLASS, Roles, assign_roles, is_unknown
from alignlab.io.samples.transposed import transposed
from alignlab.io.tables.table import Table
from alignlab.io.wording import counted, some, title, transpose_hint


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSamples(Samples):
    """Samples with the `features` that made them, from the columns at these `places` among `width`."""

    features: Features
    places: list[int]
    width: int

    def in_own_units(self) -> Any:
        # Rounded, so that a category is again exactly 0 or 1.
        return (self.values * self.features.spreads).round(12) if self.is_weighted else self.values


def samples_from_table(table: Table, choices: Choices) -> TableSamples:
    if choices.transpose:
        table, choices = transposed(table, choices)
    roles = assign_roles(table, choices)
    columns = list(roles.measured.values())
    features = Features.fit([table.names[place] for place in roles.measured], columns)
    asked = [place for place in (roles.id, roles.labels) if place is not None]
    text = {place: cells.tolist() for place, cells in zip(asked, _as_text(table, asked), strict=True)}
    ids = table.row_names if roles.id is None else text[roles.id]
    hints = [] if choices.transpose else transpose_hint(features.names)
    return TableSamples(
        features(columns),
        ids,
        (*_changes(table, roles, ids), *_class_hint(table, roles), *hints),
        _summary(table, roles),
        features.value_names if any(table.names) else None,
        None
        if roles.labels is None
        else ["" if cell.casefold() in NO_CATEGORY else cell for cell in text[roles.labels]],
        "" if roles.labels is None else table.names[roles.labels],
        is_weighted=features.has_categories,
        features=features,
        places=list(roles.measured),
        width=len(table.names),
    )


def _as_text(table: Table, places: Sequence[int]) -> list[NDArray[Any]]:
    numeric = [place for place in places if table.columns[place].dtype.kind == "f"]
    spelled = dict(zip(numeric, table.spelled(numeric), strict=True))
    return [spelled.get(place, table.columns[place]) for place in places]


def _summary(table: Table, roles: Roles) -> str:
    measured = counted(len(roles.measured), "column") + " measured"
    if any(table.names) or len(roles.measured) < len(table.names):
        measured += ": " + some([title(table.names, place) for place in roles.measured])
    named = "none" if table.row_names is None else "the rows' names"
    parts = [counted(len(table), "row"), measured, f"id: {named if roles.id is None else title(table.names, roles.id)}"]
    if roles.labels is not None:
        parts.append(f"labels: {title(table.names, roles.labels)}")
    return "; ".join([*parts, *table.remarks])


def _changes(table: Table, roles: Roles, ids: list[str] | None) -> list[str]:
    """One line for all that was left out, encoded or filled."""

    def titles(places: Sequence[int]) -> str:
        return some([title(table.names, place) for place in places])

    # A separator at the end of each line makes a column that nobody would miss.
    left_out = {place: why for place, why in roles.left_out.items() if table.names[place] or why != "empty"}
    by_reason = {
        why: [place for place in left_out if left_out[place] == why] for why in dict.fromkeys(left_out.values())
    }
    parts = []
    if left_out:
        parts.append("left out " + ", ".join(f"{titles(places)} ({why})" for why, places in by_reason.items()))
    if categories := [place for place, cells in roles.measured.items() if cells.dtype.kind != "f"]:
        scaled = ", and scaled the numbers to equal spread" * (len(categories) < len(roles.measured))
        parts.append(f"encoded the categories of {titles(categories)}{scaled}")
    respelt = [p for p, cells in roles.measured.items() if cells.dtype.kind == "f" != table.columns[p].dtype.kind]
    if limits := [cell for place in respelt for cell in bounds(table.columns[place])]:
        parts.append(f"in {counted(len(limits), 'cell')} such as {limits[0]!r}, took <x for x/2 and >x for x")
    if holes := {place: count for place, cells in roles.measured.items() if (count := is_unknown(cells).sum())}:
        parts.append(
            f"filled {counted(sum(holes.values()), 'empty cell')} of {titles(list(holes))} from the nearest rows"
        )
        if len(holes) == len(roles.measured) and (blank := _blank_rows(roles)):
            parts.append(f"{counted(blank, 'row')} with no value at all got the columns' means")
    if roles.id is not None and ids is not None and len(set(ids)) < len(ids):
        parts.append(f"{title(table.names, roles.id)} is taken as the id though it repeats (--columns can measure it)")
    return ["; ".join(parts)] if parts else []


def _blank_rows(roles: Roles) -> int:
    return int(np.all([is_unknown(cells) for cells in roles.measured.values()], axis=0).sum())


def _class_hint(table: Table, roles: Roles) -> list[str]:
    if (place := roles.like_a_class) is None:
        return []
    other = "--columns can measure it" if roles.left_out.get(place) == CLASS else "--ignore only leaves it out"
    verb = "looks like a class" + " but is measured" * (place in roles.measured)
    name = repr(table.names[place]) if table.names[place] else place + 1
    return [f"{title(table.names, place)} {verb}: --labels {name} scores the result against it, and {other}"]
