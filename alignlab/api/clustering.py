"""`alignlab.cluster`: samples in, labels out."""

import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alignlab.api.models import load_solver
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.files import atomic_paths
from alignlab.io.destinations import check_destinations
from alignlab.io.images import find_images, to_unit_range
from alignlab.io.samples import Samples, read_samples
from alignlab.reports.tables import write_csv
from alignlab.solvers.clustering.auto.preprocess import as_images
from alignlab.solvers.clustering.common.estimator import fit_copy


def cluster(
    samples: Any,
    n_clusters: int | None = None,
    method: str | PathLike[str] = "auto",
    seed: int = 0,
    output: str | PathLike[str] | None = None,
) -> NDArray[np.intp]:
    """The cluster of each sample, shape (n,), numbered from 0 in order of first appearance.

    Args:
        samples: Rows (n, d), images (n, h, w), a DataFrame, a list of images, or the path of a table, or of a folder
            or zip of images, which are taken in the natural order of their names.
        n_clusters: None to estimate it.
        method: `auto`, `lcass`, `cass`, `ssc`, `lrr`, `lsr`, or a run's checkpoint, for its settings.
        output: A CSV file for the labels by file name or id. A contact sheet is written beside it.
    """
    destination = None if output is None else Path(output).expanduser()
    return fit_and_write(
        samples, n_clusters, method, seed, destination, tell=lambda note: warnings.warn(note, stacklevel=4)
    ).labels_


def sheet_beside(output: Path) -> Path:
    return output.with_suffix(".sheet.html")


def fit_and_write(
    source: Any,
    n_clusters: int | None,
    method: str | PathLike[str],
    seed: int,
    output: Path | None,
    tell: Callable[[str], None],
    user_named_output: bool = True,
) -> Any:
    """The fitted estimator. Settings and destinations are checked before any data is read; `tell` gets the notes."""
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
    whole("the seed", seed, least=0)
    if n_clusters is not None:
        whole("the number of clusters", n_clusters)
    if output is not None:
        if output.suffix.lower() not in (".csv", ".txt"):
            raise InputError(f"the labels are written as CSV, so {output} must end in .csv or .txt")
        check_destinations([output, sheet_beside(output)], [path] if path else [])
    solver = load_solver(method, "clustering")
    samples = read_samples(source)
    for note in samples.notes:
        tell(note)
    fitted = fit_copy(solver, samples.values, n_clusters, seed)
    if output is not None:
        files = [output, sheet_beside(output)]
        with atomic_paths(files, files[1:] if user_named_output else files, tell) as (labels, sheet):
            _write(fitted, samples, path, labels, sheet)
    return fitted


def _write(fitted: Any, samples: Samples, path: Path | None, labels: Path, sheet: Path) -> None:
    from alignlab.reports.clustering import contact_sheet

    column = "row" if samples.ids is None else "file" if samples.values.ndim == 3 else "id"
    names = samples.ids or range(len(samples))
    write_csv(pd.DataFrame({column: names, "cluster": fitted.labels_}), labels)
    title = f"Clusters of {path.absolute().name}" if path else "Clusters"
    contact_sheet(sheet, title, fitted.method_, fitted.labels_, names, _pictures(samples, path))


def _pictures(samples: Samples, path: Path | None) -> Any:
    """Something to show of each sample: its file, which has the colours, or its pixels. None for a plain table."""
    if samples.values.ndim == 2:
        pictures = as_images(samples.values)
        return None if pictures is None else to_unit_range(pictures)
    if path is None or samples.ids is None:
        return samples.values
    files = {file.name: file for file in find_images(path)}
    return [files[name] for name in samples.ids]
