"""`alignlab.cluster`: samples in, labels out."""

import logging
import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import get_tags

from alignlab.api.annotation import Annotation, check_copy, check_key_added, copy_suffix
from alignlab.api.features import check_features, with_features
from alignlab.api.models import load_solver
from alignlab.api.reading import is_path, is_worth_stating
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.files import atomic_paths, from_home
from alignlab.core.labels import agreement
from alignlab.core.settings import with_overrides
from alignlab.io.destinations import check_destinations
from alignlab.io.samples import Choices, Samples, read_samples
from alignlab.io.samples.choices import Column, Columns
from alignlab.io.samples.sources import is_anndata
from alignlab.reports.tables import write_csv
from alignlab.solvers.clustering.auto.settings import Settings
from alignlab.solvers.clustering.common.estimator import fit_copy

logger = logging.getLogger(__name__)


def cluster(
    samples: Any,
    n_clusters: int | None = None,
    method: str | PathLike[str] = "auto",
    seed: int = 0,
    output: str | PathLike[str] | None = None,
    *,
    features: str = "pixels",
    columns: Columns = None,
    ignore: Columns = None,
    labels: Column | None = None,
    transpose: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    ids: Column | None = None,
    header: int | None = None,
    layer: str | None = None,
    embedding: str | None = None,
    annotate: str | PathLike[str] | None = None,
    key_added: str | None = None,
    save_model: str | PathLike[str] | None = None,
    model: Any = None,
) -> NDArray[np.intp]:
    """The cluster of each sample, shape (n,), numbered from 0 in order of first appearance.

    What was left out or filled in is a warning, and so is a doubt about the clusters. What was read, the other good
    counts, and the agreement with `labels` are logged as INFO.

    Args:
        samples: Rows (n, d), which may be sparse; images (n, h, w); a DataFrame; a list of images; or the path of a
            table, or of a folder or zip of images, which are taken in the natural order of their names.
        n_clusters: None to estimate it.
        method: `auto`, `lcass`, `cass`, `ssc`, `lrr`, `lsr`, or a run's checkpoint, for its settings.
        output: A CSV file for the labels and their confidence. A page that explains them is written beside it.
        features: `dinov2` compares images by that network's embeddings, as ordinary photos need.
        columns: The only columns to measure: headings, or places from 0.
        ignore: Columns not to measure.
        labels: A column of known classes. It is not measured, but is written to `output` and scored against.
        transpose: Whether the samples are the table's columns.
        encoding: A text file's, if it is neither Unicode nor Windows-1252.
        sheet: A workbook's, if not its fullest.
        ids: The column that names the rows, if its heading does not say so.
        header: The line of a file that holds the headings, from 1; or 0 if there are none.
        layer, embedding: Of AnnData, the layer or the entry of `obsm` to measure in place of `X`.
        annotate: A .csv, .xlsx or .h5ad file, for a copy of the samples' own columns with the clusters added.
        key_added: For an AnnData object: the clusters go in `obs` under this name, and the coordinates in `obsm`.
        save_model: A file for the clusters as a `model`.
        model: Such a file, or a fitted `AutoClustering`. The samples are put in its clusters, and read as its own were.
    """
    listing, copy_path, model_path = (
        None if path is None else from_home(path) for path in (output, annotate, save_model)
    )
    choices = Choices(columns, ignore, labels, transpose, encoding, sheet, ids, header, layer, embedding)
    job = Job(samples, choices, n_clusters, method, seed, features, model)
    check_key_added(key_added, [samples], transpose)
    notes: list[str] = []
    try:
        clusters = cluster_and_write(job, Outputs(listing, copy_path, model_path), logger.info, notes.append)
    finally:
        for note in notes:
            warnings.warn(note, stacklevel=2)
    if key_added is not None:
        _annotation(clusters, key_added, f"{key_added}_confidence").add_to(samples)
    return clusters.labels_


def save_model(fitted: Any, path: str | PathLike[str]) -> None:
    """Store a fitted `AutoClustering`, for `load_model` and for `alignlab cluster --model`."""
    from alignlab.api.stored_models import save_solver

    if not hasattr(fitted, "reader_"):
        raise InputError("only a fitted AutoClustering can be saved")
    own = {"n_clusters": None if fitted.n_clusters is None else int(fitted.n_clusters)}
    own |= {"landmarks": int(fitted.landmarks), "rescale": fitted.rescale}
    settings = {**own, "settings": asdict(with_overrides(Settings(), fitted.settings))}
    save_solver(fitted, "auto_cluster", path, {f"model.{name}": value for name, value in settings.items()})


def load_model(path: str | PathLike[str]) -> Any:
    """The `AutoClustering` that was saved there, ready to `predict`. Loading runs no code from the file."""
    if not (file := from_home(path)).is_file():
        raise FileNotFoundError(f"there is no model at {file}")
    fitted = load_solver(file.absolute(), "clustering")
    if not hasattr(fitted, "reader_"):
        raise InputError(f"{file} holds a method's settings, and no clusters; give it as the method")
    return fitted


@dataclass(frozen=True)
class Job:
    """The arguments of `cluster` that decide the clusters."""

    source: Any
    choices: Choices
    n_clusters: int | None
    method: str | PathLike[str]
    seed: int
    features: str
    model: Any


@dataclass(frozen=True)
class Outputs:
    """The files to write, each of which may be None. Those that the user did not name are never overwritten."""

    labels: Path | None
    annotated: Path | None
    model: Path | None
    user_named_labels: bool = True

    @property
    def files(self) -> dict[str, Path]:
        page = self.labels and self.labels.with_suffix(".sheet.html")
        files = {"labels": self.labels, "page": page, "annotated": self.annotated, "model": self.model}
        return {name: path for name, path in files.items() if path is not None}


def cluster_and_write(job: Job, outputs: Outputs, state: Callable[[str], None], tell: Callable[[str], None]) -> Any:
    """An estimator whose attributes describe these samples. Settings and destinations are checked first.

    Args:
        state: Gets what was read, the other good counts, and the agreement with known classes.
        tell: Gets the notes.
    """
    _check(job, outputs)
    if job.model is None:
        solver = load_solver(job.method, "clustering")
        if outputs.model and not hasattr(solver, "place"):
            raise InputError(f"only auto can label new samples, so {job.method} has no model to save")
        samples = read_samples(job.source, job.choices, get_tags(solver).input_tags.sparse)
        (samples,) = with_features([samples], job.features)
    else:
        solver = load_model(job.model) if is_path(job.model) else job.model
        samples = _read_for(solver, job)
    if is_worth_stating(job.source, samples):
        state(f"read: {samples.summary}")
    for note in samples.notes:
        tell(note)
    fitted = _fitted(solver, samples, job) if job.model is None else _applied(solver, samples)
    for note in fitted.notes_:
        tell(note)
    if fitted.other_counts_:
        state(f"other good counts: {', '.join(map(str, fitted.other_counts_))}")
    if samples.labels is not None:
        state(_agreement(samples.labels, fitted.labels_))
    _write_all(fitted, samples, job, outputs, tell)
    return fitted


def _check(job: Job, outputs: Outputs) -> None:
    whole("the seed", job.seed, least=0)
    check_features(job.features)
    if job.n_clusters is not None:
        whole("the number of clusters", job.n_clusters)
    if job.model is not None and (job.n_clusters or job.method != "auto" or outputs.model):
        raise InputError("a model has its clusters already, so it takes no count and no method, and is not saved anew")
    if outputs.labels is not None and outputs.labels.suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"the labels are CSV, so {outputs.labels} must end in .csv or .txt; --annotate writes others")
    if outputs.annotated is not None:
        check_copy(outputs.annotated, job.source, job.choices)
    inputs = [from_home(path) for path in (job.source, job.model, job.method) if is_path(path) and path != "auto"]
    check_destinations(list(outputs.files.values()), inputs)


def _fitted(solver: Any, samples: Samples, job: Job) -> Any:
    if not hasattr(solver, "place"):
        return fit_copy(solver, samples.values, job.n_clusters, job.seed)
    unfitted = clone(solver).set_params(n_clusters=job.n_clusters, random_state=job.seed)
    return unfitted.fit_samples(samples, job.choices, job.features)


def _read_for(model: Any, job: Job) -> Samples:
    """The model decides what is measured. The job says how this file is laid out, and may name ids and classes."""
    if not hasattr(model, "reader_"):
        raise InputError("the model must be a saved model's path, or a fitted AutoClustering")
    if job.choices.columns is not None or job.choices.ignore is not None:
        raise InputError("a model knows which columns to measure; leave out --columns and --ignore")
    if model.features_ != "pixels":
        return with_features([read_samples(job.source)], model.features_)[0]
    own, given = model.reader_.choices, job.choices
    choices = replace(given, columns=own.columns, ignore=own.ignore, labels=own.labels, ids=own.ids)
    choices = replace(
        choices, **{name: getattr(given, name) for name in ("labels", "ids") if getattr(given, name) is not None}
    )
    is_anndata_like = is_anndata(job.source) or copy_suffix(job.source, Choices()) == ".h5ad"
    if is_anndata_like and given.layer is None and given.embedding is None:
        choices = replace(choices, layer=own.layer, embedding=own.embedding)
    samples = replace(model.reader_, choices=choices).samples(job.source, keep_sparse=True)
    if given.labels is not None and samples.labels is None:
        raise InputError(f"the new samples have no column {given.labels!r}")
    return samples


def _applied(model: Any, samples: Samples) -> Any:
    """A copy of the model, with the attributes that fitting these samples to its clusters would set."""
    applied = copy(model)
    applied.labels_, applied.confidence_, applied.embedding_ = model.place(samples)
    applied.method_, applied.other_counts_, applied.notes_ = f"a model made by {model.method_}", [], []
    return applied


def _write_all(fitted: Any, samples: Samples, job: Job, outputs: Outputs, tell: Callable[[str], None]) -> None:
    files = outputs.files
    unnamed = [files[name] for name in files if name == "page" or (name == "labels" and not outputs.user_named_labels)]
    with atomic_paths(list(files.values()), unnamed, tell) as paths:
        scratch = dict(zip(files, paths, strict=True))
        if "annotated" in files:
            _annotation(fitted, "cluster", "confidence").write_copy(scratch["annotated"], job.source, samples)
        if "model" in files:
            save_model(fitted, scratch["model"])
        if "labels" in files:
            from alignlab.reports.cluster_page import cluster_page

            _write(fitted, samples, scratch["labels"])
            title = f"Clusters of {from_home(job.source).absolute().name}" if is_path(job.source) else "Clusters"
            cluster_page(scratch["page"], title, samples, fitted, job.n_clusters is None and job.model is None)


def _annotation(fitted: Any, name: str, confidence_name: str) -> Annotation:
    # Scanpy's plots and tests want clusters as categories with text for names.
    clusters = pd.Categorical.from_codes(fitted.labels_, list(map(str, range(fitted.n_clusters_))))
    coordinates = {} if fitted.embedding_ is None else {f"X_{name}": fitted.embedding_}
    return Annotation({name: clusters, confidence_name: fitted.confidence_.round(3)}, coordinates)


def _agreement(classes: list[str], clusters: NDArray[np.intp]) -> str:
    is_known = np.array(classes) != ""
    if not is_known.any():
        return "agreement: no sample has a label"
    scores = agreement(np.array(classes)[is_known], clusters[is_known])
    among = "" if is_known.all() else f", among the {is_known.sum():,} samples that have a label"
    return f"agreement: accuracy {scores['accuracy']:.3f}, NMI {scores['nmi']:.3f}, ARI {scores['ari']:.3f}{among}"


def _write(fitted: Any, samples: Samples, path: Path) -> None:
    names = samples.ids or range(len(samples))
    table = {samples.id_name: names, "cluster": fitted.labels_, "confidence": fitted.confidence_.round(3)}
    if samples.labels is not None:
        table["label" if samples.label_name in ("", *table) else samples.label_name] = samples.labels
    write_csv(pd.DataFrame(table), path)
