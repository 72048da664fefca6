"""Putting results back where the samples came from: in a copy of the user's table, or in their AnnData."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alignlab.api.reading import is_path
from alignlab.core.errors import InputError
from alignlab.core.files import from_home
from alignlab.core.samples import Samples, dense
from alignlab.io.arrays import check_values
from alignlab.io.samples import Choices
from alignlab.io.samples.from_tables import TableSamples
from alignlab.io.samples.sources import is_anndata
from alignlab.io.tables import Table
from alignlab.reports.tables import write_csv

# A spreadsheet would drop an id's leading zeros, and any digits after the fifteenth.
_SPOILED_AS_NUMBER = re.compile(r"[-+]?(0\d+|\d{16,})")
_COUNTING_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class Annotation:
    """Results with a row for each sample.

    Attributes:
        columns: By heading. A `pd.Categorical` is stored as such where the format allows.
        coordinates: By name, for AnnData's `obsm`. Tables do not get them.
    """

    columns: Mapping[str, Any]
    coordinates: Mapping[str, NDArray[Any]]

    def add_to(self, anndata: Any) -> None:
        """Changes an AnnData object in place, as Scanpy's tools do."""
        for name, values in self.columns.items():
            anndata.obs[name] = values
        anndata.obsm.update(self.coordinates)

    def write_copy(self, path: Path, source: Any, samples: Samples) -> None:
        """The source's own columns and then these, in the format of the path's suffix. No column is replaced."""
        if path.suffix.lower() == ".h5ad":
            from alignlab.io.anndata import annotate_copy

            annotate_copy(from_home(source), path, self.columns, self.coordinates, _unused)
            return
        is_workbook = path.suffix.lower() == ".xlsx"
        names, columns = _own_columns(samples, is_workbook)
        for name, values in self.columns.items():
            names.append(_unused(name, names))
            cells = np.asarray(values).tolist()
            are_numbered = isinstance(values, pd.Categorical) and all(
                map(_COUNTING_NUMBER.fullmatch, values.categories)
            )
            columns.append(list(map(int, cells)) if are_numbered else cells)
        if is_workbook:
            from alignlab.io.workbooks import write_workbook

            write_workbook(path, names, columns)
        else:
            write_csv(pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1), path)


def check_copy(path: Path, source: Any, choices: Choices) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx", ".h5ad"):
        raise InputError(f"the annotated copy {path} must end in .csv, .xlsx or .h5ad")
    if path.suffix.lower() == ".h5ad" and copy_suffix(source, choices) != ".h5ad":
        raise InputError(f"{path} can be a copy only of a .h5ad file that is not transposed; end it in .csv or .xlsx")


def check_key_added(key: str | None, sources: Collection[Any], is_transposed: bool) -> None:
    if key is not None and (is_transposed or not any(map(is_anndata, sources))):
        raise InputError("key_added is for AnnData objects whose cells are the samples; for others, use annotate")


def copy_suffix(source: Any, choices: Choices) -> str:
    """The format nearest to the source's own."""
    suffix = Path(source).suffix.lower() if is_path(source) else ""
    return suffix if suffix == ".xlsx" or (suffix == ".h5ad" and not choices.transpose) else ".csv"


def _unused(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else next(new for n in count(2) if (new := f"{name}_{n}") not in taken)


def _own_columns(samples: Samples, with_numbers: bool) -> tuple[list[str], list[list[Any]]]:
    """A table's cells letter for letter, measured or not. Of other sources, the names, classes and any rows."""
    if isinstance(samples, TableSamples):
        table = samples.table
        texts = table.spelled(range(len(table.names)))
        cells = [_typed(table, place, text) if with_numbers else text.tolist() for place, text in enumerate(texts)]
        if table.row_names is None:
            return list(table.names), cells
        return [_unused("id", table.names), *table.names], [table.row_names, *cells]
    names, columns = [samples.id_name], [samples.ids or list[Any](range(len(samples)))]
    if samples.images is None:
        check_values(math.prod(samples.values.shape))
        names += samples.columns or [str(number) for number in range(1, samples.values.shape[1] + 1)]
        columns += dense(samples.values).T.tolist()
    if samples.labels is not None:
        names.append(samples.label_name or "label")
        columns.append(samples.labels)
    return names, columns


def _typed(table: Table, place: int, text: NDArray[Any]) -> list[Any]:
    """Numbers where the column holds numbers that a workbook can store as they are, and otherwise text."""
    numbers = table.columns[place]
    if numbers.dtype.kind != "f":
        if place not in table.strays:
            return list(text)
        numbers = table.parse(text)[0]
    if any(map(_SPOILED_AS_NUMBER.fullmatch, text)):
        return list(text)
    return [number if math.isfinite(number) else cell for number, cell in zip(numbers.tolist(), text, strict=True)]
