"""The one reader of samples to cluster or align: images, tables, and arrays."""

from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse

from alignlab.core.errors import InputError
from alignlab.core.samples import Samples
from alignlab.core.threads import threaded_map
from alignlab.io.arrays import map_array
from alignlab.io.images import ImageFile, Pixels, find_images, is_image_name, read_image, resize, to_unit_range
from alignlab.io.sample_tables import samples_from_frame, samples_from_text
from alignlab.io.text import naming, read_text

__all__ = ["Samples", "read_samples"]

MAX_VALUES = 500_000_000
IMAGE_SIDE = 64
_MATRIX_NAMES = ("fea", "x", "data", "features", "samples")
_SAVE_AS = {".npz": ".npy", ".h5ad": "CSV or .npy", ".gz": "an unpacked file", ".parquet": "CSV or .npy"}
_SAVE_AS |= dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers", ".json"), "CSV")


def read_samples(source: Any) -> Samples:
    """Samples from a path, an array, a DataFrame, or a list of images or of their paths.

    A path is a folder or zip of images, a .npy or .mat file, or else a text table. Images from files are reduced to
    `IMAGE_SIDE` pixels and given the commonest shape among them.
    """
    if isinstance(source, Samples):
        return source
    if isinstance(source, str | PathLike):
        return _from_path(Path(source).expanduser())
    if hasattr(source, "columns") and hasattr(source, "index"):
        return _checked(samples_from_frame(source))
    if isinstance(source, list | tuple) and source:
        if all(isinstance(item, str | PathLike) for item in source):
            return _from_files([ImageFile(Path(), str(item)) for item in source], skip_damaged=False)
        if all(np.ndim(item) in (2, 3) for item in source) and len({np.shape(item) for item in source}) > 1:
            return Samples(_stacked([read_image(item, max_side=IMAGE_SIDE) for item in source]))
    return _from_array(source)


def _from_path(path: Path) -> Samples:
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder at {path}")
    if path.is_dir() or suffix == ".zip":
        if not (files := find_images(path)):
            raise InputError(f"{path} holds no images")
        return _from_files(files, skip_damaged=True)
    if suffix == ".mat":
        from alignlab.io.matlab import read_mat

        variables = read_mat(path)
        with naming(path):
            return _from_variables(variables)
    with naming(path):
        if suffix in _SAVE_AS:
            raise InputError(f"{suffix} files are not read; save it as {_SAVE_AS[suffix]}")
        if is_image_name(path.name):
            raise InputError("this is one image; give the folder that holds them all")
        return _from_array(map_array(path)) if suffix == ".npy" else _checked(samples_from_text(read_text(path)))


def _from_files(files: Sequence[ImageFile], skip_damaged: bool) -> Samples:
    def read(file: ImageFile) -> Pixels | str:
        try:
            return read_image(file, max_side=IMAGE_SIDE)
        except (InputError, OSError) as error:
            if not skip_damaged:
                raise
            return f"left out {error}"

    _check_size(len(files) * IMAGE_SIDE**2)
    results = list(threaded_map(read, files))
    notes = tuple(result for result in results if isinstance(result, str))
    images = [result for result in results if not isinstance(result, str)]
    if not images:
        raise InputError(f"no image could be read: {notes[0].removeprefix('left out ')}")
    names = [file.name for file, result in zip(files, results, strict=True) if not isinstance(result, str)]
    return Samples(_stacked(images), names, notes)


def _stacked(images: Sequence[Pixels]) -> Pixels:
    counts = Counter(image.shape for image in images)
    # The larger of equally common shapes, so that the order of the files does not matter.
    height, width = max(counts, key=lambda shape: (counts[shape], shape[0] * shape[1], shape))
    return np.stack([resize(image, (height, width)) for image in images])


def _from_variables(variables: dict[str, Any]) -> Samples:
    arrays = {name: value for name, value in variables.items() if value.dtype.kind in "biuf"}
    matrices = [name for name, array in arrays.items() if sum(side > 1 for side in array.shape) > 1]
    chosen = [name for name in matrices if name.lower() in _MATRIX_NAMES] or matrices
    if len(chosen) != 1:
        found = f"{len(chosen)} matrices ({', '.join(chosen)})" if chosen else "no matrix of numbers"
        raise InputError(f"it holds {found}; save the samples alone, or under the name X")
    matrix = arrays[chosen[0]]
    # MATLAB's users often keep one sample a column or a page. A vector of labels beside them tells.
    lengths = {max(array.shape) for name, array in arrays.items() if name not in matrices} - {1}
    square_pages = matrix.ndim == 3 and matrix.shape[0] == matrix.shape[1] != matrix.shape[2]
    if matrix.shape[0] in lengths or not (matrix.shape[-1] in lengths or square_pages):
        return _from_array(matrix)
    samples = _from_array(matrix.T if matrix.ndim == 2 else np.moveaxis(matrix, -1, 0))
    return Samples(samples.values, notes=(f"the {len(samples)} samples are along the last axis of {chosen[0]}",))


def _from_array(source: Any) -> Samples:
    if issparse(source):
        _check_size(source.shape[0] * source.shape[1])
        source = source.toarray()
    try:
        array = np.asarray(source)
        array = array.astype(np.float64) if array.dtype.kind == "O" else array
    except (ValueError, TypeError) as error:
        raise InputError("the samples must be numbers, in rows of one length") from error
    _check_size(array.size)
    if array.dtype.kind not in "biuf":
        raise InputError(f"the samples must be real numbers, not {array.dtype}")
    if array.ndim not in (2, 3) and not (array.ndim == 4 and array.shape[3] <= 4):
        raise InputError(f"the samples have shape {array.shape}; give rows (n, d) or images (n, h, w)")
    if not array.size:
        raise InputError(f"there are no samples: the shape is {array.shape}")
    finite = np.isfinite(array).reshape(len(array), -1).all(axis=1)
    if not finite.all():
        raise InputError(f"row {finite.argmin()}, counting from 0, holds NaN or an infinite value; fill it in")
    if array.ndim == 2:
        return Samples(np.array(array, dtype=np.float32 if array.dtype == np.float32 else np.float64))
    images = to_unit_range(array)
    return Samples(images if images.ndim == 3 else np.stack([read_image(image) for image in images]))


def _checked(samples: Samples) -> Samples:
    if not len(samples):
        raise InputError("the table has no rows")
    _check_size(samples.values.size)
    return samples


def _check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(f"the samples have {values:,} values, and the limit is {MAX_VALUES:,}")
