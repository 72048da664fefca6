"""What the user says about how to read a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral

from alignlab.core.errors import InputError, unknown_name

# A heading; or a place, counted from 1 as text and from 0 as an integer.
Column = str | int
Columns = Column | Iterable[Column] | None

_MOST_NAMES_OFFERED = 30


@dataclass(frozen=True)
class Choices:
    """The options of `cluster` and `align` that concern reading.

    Attributes:
        columns: The only columns to measure. One string may list several, with commas between them.
        ignore: Columns not to measure.
        labels: The column of known classes, which is not measured.
        transpose: Whether the samples are the columns.
        encoding: A text file's, if it is not to be detected.
        sheet: A workbook's, if not its fullest.
        ids: The column that names the rows, if its heading does not say so.
        header: The line of a text table or a sheet that holds the headings, from 1; or 0 if there are none.
        layer: Of AnnData, the layer to measure in place of `X`.
        embedding: Of AnnData, the entry of `obsm` to measure in place of `X`.
        found: If given, columns that the table lacks are passed over, and those that it has are added here.
    """

    columns: Columns = None
    ignore: Columns = None
    labels: Column | None = None
    transpose: bool = False
    encoding: str | None = None
    sheet: str | None = None
    ids: Column | None = None
    header: int | None = None
    layer: str | None = None
    embedding: str | None = None
    found: set[Column] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.layer is not None and self.embedding is not None:
            raise InputError("give a layer or an embedding to measure, not both")

    def places(self, wanted: Columns, names: Sequence[str]) -> list[int]:
        """Where the `wanted` columns are among `names`."""
        places = []
        for column in listed(wanted, names):
            matches = _matches(column, names)
            if not matches and self.found is None:
                raise no_such_column(column, names)
            if matches and self.found is not None:
                self.found.add(column)
            places += matches
        return list(dict.fromkeys(places))

    def place(self, wanted: Column | None, names: Sequence[str]) -> int | None:
        return next(iter(self.places(wanted, names)), None)

    def check_none_for_images(self) -> None:
        is_asked = self.transpose or any(
            listed(wanted) for wanted in (self.columns, self.ignore, self.labels, self.ids)
        )
        if is_asked and self.found is None:
            raise InputError(
                "images have no columns; --columns, --ignore, --labels, --ids and --transpose are for tables"
            )


def listed(wanted: Columns, names: Sequence[str] = ()) -> list[Column]:
    """Each column on its own. A comma separates two, unless it is part of one of the `names`."""
    if wanted is None:
        return []
    if isinstance(wanted, str):
        return [wanted] if wanted in names else [name.strip() for name in wanted.split(",") if name.strip()]
    if not isinstance(wanted, Iterable):
        return [wanted]
    return [column for item in wanted for column in listed(item, names)]


def no_such_column(column: Column, names: Sequence[str]) -> InputError:
    if not any(names):
        return InputError(f"there is no column {column!r}; the {len(names):,} columns have numbers, not names")
    error = unknown_name("column", str(column), filter(None, names))
    is_long = len(names) > _MOST_NAMES_OFFERED and "did you mean" not in str(error)
    return InputError(f"unknown column '{column}'") if is_long else error


def _matches(column: Column, names: Sequence[str]) -> list[int]:
    text = str(column)
    places = [place for place, name in enumerate(names) if name == text]
    places = places or [place for place, name in enumerate(names) if name.casefold() == text.casefold()]
    if places or not text.isdecimal():
        return places
    place = int(text) - (not isinstance(column, Integral))
    return [place] if 0 <= place < len(names) else []
