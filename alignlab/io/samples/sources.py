"""Opening what a user gives as samples, by its type or its extension. Libraries load only for their own format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.errors import InputError
from alignlab.core.files import from_home
from alignlab.core.samples import Samples
from alignlab.io.arrays import map_array, read_npz
from alignlab.io.images import ImageFile, find_images, is_image_name
from alignlab.io.libsvm import is_libsvm, parse_libsvm
from alignlab.io.named_matrix import NamedMatrix
from alignlab.io.samples.choices import Choices
from alignlab.io.samples.from_images import samples_from_files, samples_from_pages, samples_from_pixels
from alignlab.io.samples.from_matrices import choose_matrix
from alignlab.io.tables import Table, parse_table
from alignlab.io.tables.files import TableText, format_suffix, read_table_text
from alignlab.io.tables.frames import cells_as_text, table_from_frame
from alignlab.io.text import naming

_NOT_READ = (".numbers", ".json", ".jsonl", ".pkl", ".pickle", ".rds", ".rdata", ".sav", ".dta", ".feather", ".h5")


def open_samples(source: Any, choices: Choices) -> Table | NamedMatrix | Samples:
    """A table or a matrix, which may be sparse, with all of its columns; or images, which are ready as they are."""
    if isinstance(source, Samples):
        return source
    is_file = isinstance(source, str | PathLike)
    has_layers = format_suffix(Path(source)) == ".h5ad" if is_file else is_anndata(source)
    if not has_layers and (choices.layer is not None or choices.embedding is not None):
        raise InputError("only AnnData has layers and embeddings")
    if is_file:
        return _open_path(from_home(source), choices)
    if hasattr(source, "columns") and hasattr(source, "index"):
        return table_from_frame(source)
    if hasattr(source, "columns"):  # Polars and Arrow, whose ids would be measured if they were taken as arrays
        import pandas as pd

        names = getattr(source, "column_names", source.columns)
        return table_from_frame(pd.DataFrame({name: list(np.asarray(source[name])) for name in names}))
    if has_layers:
        return _from_anndata(source, choices)
    if isinstance(source, list | tuple) and source:
        if all(isinstance(item, str | PathLike) for item in source):
            return samples_from_files([ImageFile(Path(), str(item)) for item in source], skip_damaged=False)
        if _are_separate_images(source):
            return samples_from_pixels(source)
    return _from_array(source)


def is_anndata(source: Any) -> bool:
    return hasattr(source, "obs") and hasattr(source, "X")


def _from_anndata(source: Any, choices: Choices) -> NamedMatrix:
    from alignlab.io.anndata import chosen_entry

    entry = chosen_entry(lambda group: getattr(source, group), choices.layer, choices.embedding)
    annotations = {name: cells_as_text(column) for name, column in source.obs.items()}
    genes = list(source.var.index) if choices.embedding is None else None
    return NamedMatrix(entry, list(source.obs.index), genes, annotations)


def _are_separate_images(items: Sequence[Any]) -> bool:
    """Pillow's images, whose pixels may be a palette's numbers; or arrays that cannot be stacked."""
    if any(hasattr(item, "getpalette") for item in items):
        return True
    return all(np.ndim(item) in (2, 3) for item in items) and len({np.shape(item) for item in items}) > 1


def _from_array(array: Any) -> Table | NamedMatrix:
    """Records, such as NumPy's `genfromtxt` gives, are a table."""
    if isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype.names:
        import pandas as pd

        return table_from_frame(pd.DataFrame(array.tolist(), columns=array.dtype.names))
    return NamedMatrix(array)


def _open_path(path: Path, choices: Choices) -> Table | NamedMatrix | Samples:
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder at {path}")
    suffix = format_suffix(path)
    if (path.is_dir() or suffix == ".zip") and (files := find_images(path)):
        return samples_from_files(files, skip_damaged=True)
    if path.is_dir():
        from alignlab.io.matrix_market import find_matrix

        if (matrix := find_matrix(path)) is None:
            raise InputError(f"{path} holds no images")
        return _open_path(matrix, choices)
    if is_image_name(path.name):
        return samples_from_pages(ImageFile(path.parent, path.name))
    if path.suffix.lower() == ".mat":
        from alignlab.io.matlab import read_mat

        variables = read_mat(path)
        with naming(path):
            return choose_matrix(variables, is_matlab=True)
    with naming(path):
        if suffix in _NOT_READ:
            raise InputError(f"{suffix} files are not read; save it as CSV")
        if suffix in (".npy", ".npz", ".mat", ".h5ad", ".parquet", ".xlsx") and path.suffix.lower() != suffix:
            raise InputError(f"unpack it first: only text is read through {path.suffix}")
        return _open_file(path, suffix, choices)


def _open_file(path: Path, suffix: str, choices: Choices) -> Table | NamedMatrix:
    match suffix:
        case ".npy":
            return _from_array(map_array(path))
        case ".npz":
            return choose_matrix(read_npz(path), is_matlab=False)
        case ".mtx":
            from alignlab.io.matrix_market import read_mtx

            return read_mtx(path)
        case ".h5ad":
            from alignlab.io.anndata import read_h5ad

            return read_h5ad(path, choices.layer, choices.embedding)
        case ".parquet" | ".pq":
            from alignlab.io.tables.parquet import read_parquet

            return read_parquet(path)
    found = read_table_text(path, choices.encoding, choices.sheet)
    content = _from_text(found, suffix, choices.header)
    return replace(content, remarks=(*found.remarks, *content.remarks))


def _from_text(found: TableText, suffix: str, header: int | None) -> Table | NamedMatrix:
    if suffix == ".arff" or re.match(r"\s*@relation", found.text, re.IGNORECASE):
        from alignlab.io.tables.arff import parse_arff

        return parse_arff(found.text)
    if found.text.startswith("%%MatrixMarket"):
        raise InputError("this is a Matrix Market file; end its name in .mtx")
    if is_libsvm(found.text):
        return parse_libsvm(found.text)
    table = parse_table(found.text, any_headings=True, separator=found.separator, header=header)
    return replace(table, notes=(*found.notes, *table.notes))
