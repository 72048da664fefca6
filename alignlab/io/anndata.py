"""AnnData's .h5ad files: a matrix, and the names and annotations of its cells and genes."""

import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from alignlab.core.errors import InputError, unknown_name
from alignlab.io.arrays import check_sparse, check_values
from alignlab.io.named_matrix import NamedMatrix
from alignlab.io.text import check_file, refusing

# The file may hold layers and graphs many times the size of the one matrix that is read.
MAX_H5AD_BYTES = 2**40


def read_h5ad(path: Path, layer: str | None = None, embedding: str | None = None) -> NamedMatrix:
    check_file(path, MAX_H5AD_BYTES)
    with refusing("it is cut short, or is not an AnnData file ({error})", OSError), h5py.File(path, "r") as file:
        values = _matrix(chosen_entry(lambda name: _entry(file, name), layer, embedding))
        (cells, annotations), (genes, _) = _frame(file.get("obs")), _frame(file.get("var"))
    return NamedMatrix(values, cells, genes if embedding is None else None, annotations)


def chosen_entry(part: Callable[[str], Any], layer: str | None, embedding: str | None) -> Any:
    """X, a layer or an entry of `obsm`. `part` gives those of a file or an object by name, or None if it has none."""
    if layer is None and embedding is None:
        if (matrix := part("X")) is None:
            raise InputError("it has no matrix X; choose a layer or an embedding")
        return matrix
    kind, name, entries = (
        ("layer", layer, part("layers")) if embedding is None else ("embedding", embedding, part("obsm"))
    )
    if not entries:
        raise InputError(f"it has no {kind}s")
    if name not in entries:
        raise unknown_name(kind, str(name), filter(None, entries))
    return entries[name]


def annotate_copy(
    source: Path,
    copy: Path,
    columns: Mapping[str, Any],
    coordinates: Mapping[str, NDArray[Any]],
    unused: Callable[[str, Collection[str]], str],
) -> None:
    """The whole file with more entries in `obs` and `obsm`, under the names that `unused` finds free there."""
    shutil.copyfile(source, copy)
    with h5py.File(copy, "r+") as file:
        if not isinstance(obs := file.get("obs"), h5py.Group):
            raise InputError(f"{source} has the layout of before AnnData 0.7; save it anew, or write CSV")
        order = list(obs.attrs.get("column-order", ()))
        for name, values in columns.items():
            order.append(unused(name, list(obs)))
            _store(obs, order[-1], values)
        obs.attrs["column-order"] = np.array(order, dtype=h5py.string_dtype())
        obsm = file["obsm"] if "obsm" in file else _encoded(file.create_group("obsm"), "dict", "0.1.0")
        for name, values in coordinates.items():
            _store(obsm, unused(name, list(obsm)), values)


def _store(group: h5py.Group, name: str, values: Any) -> None:
    if hasattr(values, "categories"):
        categorical = _encoded(group.create_group(name), "categorical")
        categorical.attrs["ordered"] = False
        _store(categorical, "codes", values.codes)
        _store(categorical, "categories", values.categories)
    elif (array := np.asarray(values)).dtype.kind in "biuf":
        _encoded(group.create_dataset(name, data=array), "array")
    else:
        _encoded(group.create_dataset(name, data=array.astype(object), dtype=h5py.string_dtype()), "string-array")


def _encoded(item: Any, kind: str, version: str = "0.2.0") -> Any:
    item.attrs.update({"encoding-type": kind, "encoding-version": version})
    return item


def _entry(file: h5py.File, name: str) -> Any:
    item = file.get(name)
    # Before version 0.7, `obsm` was one array of records.
    if name == "obsm" and isinstance(item, h5py.Dataset):
        return {field: _array(item)[field] for field in item.dtype.names}
    return item


def _matrix(item: Any) -> Any:
    if isinstance(item, h5py.Dataset):
        return _array(item)
    if isinstance(item, np.ndarray):
        return item
    if item.attrs.get("encoding-type") == "dataframe":
        return np.column_stack(list(_frame(item)[1].values()))
    # Before version 0.7, the attributes had other names.
    shape = tuple(map(int, item.attrs.get("shape", item.attrs.get("h5sparse_shape"))))
    check_sparse(shape, item["data"].size)
    is_by_column = "csc" in str(item.attrs.get("encoding-type", item.attrs.get("h5sparse_format")))
    parts = tuple(_array(item[name]) for name in ("data", "indices", "indptr"))
    return (csc_array if is_by_column else csr_array)(parts, shape=shape)


def _array(dataset: h5py.Dataset) -> NDArray[Any]:
    check_values(dataset.size)
    return dataset.asstr(errors="replace")[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]


def _frame(item: Any) -> tuple[list[str] | None, dict[str, NDArray[Any]]]:
    """The index and the columns of `obs` or `var`."""
    if item is None:
        return None, {}
    if isinstance(item, h5py.Dataset):
        # Before version 0.7, a frame was one array of records, and its categories were kept under `uns`.
        rows, index = _array(item), item.dtype.names[0]
        columns = {name: _decoded(rows[name]) for name in item.dtype.names}
        for name, codes in columns.items():
            if codes.dtype.kind in "iu" and (categories := item.file.get(f"uns/{name}_categories")) is not None:
                columns[name] = _named(codes, categories)
    else:
        index = item.attrs["_index"]
        columns = {name: _column(item[name]) for name in (index, *item.attrs.get("column-order", ()))}
    return list(map(str, columns.pop(index).tolist())), columns


def _column(item: Any) -> NDArray[Any]:
    """Categories as their names, and what is missing as empty text."""
    if isinstance(item, h5py.Dataset) and "categories" not in item.attrs:
        return _array(item)
    if isinstance(item, h5py.Dataset):
        codes, categories = item, item.file[item.attrs["categories"]]
    elif "codes" in item:
        codes, categories = item["codes"], item["categories"]
    else:
        return np.where(_array(item["mask"]), "", _array(item["values"]).astype(object))
    return _named(_array(codes), categories)


def _named(codes: NDArray[Any], categories: Any) -> NDArray[Any]:
    """The code -1 is a missing value."""
    return np.append(_column(categories).astype(object), "")[codes]


def _decoded(cells: NDArray[Any]) -> NDArray[Any]:
    return np.strings.decode(cells.astype("S"), errors="replace") if cells.dtype.kind in "SO" else cells
