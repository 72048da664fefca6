"""`alignlab.align`: two sets and a few known pairs in; matches and common coordinates out."""

import logging
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alignlab.api.annotation import Annotation, check_key_added, copy_suffix
from alignlab.api.features import check_features, read_embeddings, with_features
from alignlab.api.models import load_solver
from alignlab.api.reading import SIDES, is_path, is_worth_stating, read_sides, side_choices
from alignlab.core.alignment import Alignment, Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.files import atomic_path, atomic_paths, from_home
from alignlab.core.labels import partition_scores
from alignlab.core.neighbours import nearest_neighbours
from alignlab.io.anchors import read_anchors
from alignlab.io.destinations import check_destinations
from alignlab.io.samples import Choices, Samples
from alignlab.io.samples.choices import Column, Columns
from alignlab.io.samples.new_samples import NewSamples
from alignlab.io.samples.sources import is_anndata
from alignlab.io.wording import counted
from alignlab.reports.tables import write_csv

OUTPUTS = ("matches.csv", "x_embedding.csv", "y_embedding.csv", "embedding.png", "report.html")

logger = logging.getLogger(__name__)


def align(
    x: Any,
    y: Any,
    anchors: Any = None,
    method: str | PathLike[str] = "auto",
    seed: int = 0,
    output: str | PathLike[str] | None = None,
    *,
    one_to_one: bool = False,
    features: str = "pixels",
    columns: Columns | Mapping[str, Columns] = None,
    ignore: Columns | Mapping[str, Columns] = None,
    labels: Column | Mapping[str, Column] | None = None,
    transpose: bool | Mapping[str, bool] = False,
    encoding: str | Mapping[str, str] | None = None,
    sheet: str | Mapping[str, str] | None = None,
    ids: Column | Mapping[str, Column] | None = None,
    header: int | Mapping[str, int] | None = None,
    layer: str | Mapping[str, str] | None = None,
    embedding: str | Mapping[str, str] | None = None,
    annotate: bool = False,
    key_added: str | None = None,
) -> Alignment:
    """Match each sample of `x` to one of `y`. The result's notes are also given as warnings.

    Args:
        x: Rows (m, p), images (m, h, w), a DataFrame, a list of images, or the path of a table, or of a folder or zip
            of images, which are taken in the natural order of their names.
        y: The same, of any length and width.
        anchors: Known pairs (l, 2): row numbers from 0, or ids or file names as strings; or the path of a file of them.
        method: `auto`, a model's name such as `glma` or `fgw`, or a run's checkpoint, for its settings.
        output: A folder for the matches, the embeddings, a plot and a report.
        one_to_one: Use no sample of `y` twice.
        features: `dinov2` compares images by that network's embeddings. A side that is a table stays as it is.
        columns, ignore, labels, transpose, encoding, sheet, ids, header, layer, embedding: As for `cluster`. Each is
            for both sets, or else a dict such as {"x": True}. Labels of `y` are carried to `x`, as `labels`.
        annotate: Also write in `output` a copy of `x` with its matches added, and of a .h5ad `y` with its coordinates.
        key_added: For AnnData objects: the matches go in `obs` under this name, and the coordinates in `obsm`.
    """
    options: dict[str, Any] = {"columns": columns, "ignore": ignore, "labels": labels}
    options |= {"transpose": transpose, "encoding": encoding, "sheet": sheet, "ids": ids, "header": header}
    options |= {"layer": layer, "embedding": embedding}
    folder = None if output is None else from_home(output)
    check_key_added(key_added, [x, y], any(side_choices(options, side).transpose for side in SIDES))
    job = x, y, anchors, options, method, seed, folder
    result = align_and_write(*job, logger.info, features, one_to_one, annotate, key_added)
    for note in result.notes:
        warnings.warn(note, stacklevel=2)
    return result


def align_and_write(
    x: Any,
    y: Any,
    anchors: Any,
    options: Mapping[str, Any],
    method: str | PathLike[str],
    seed: int,
    output: Path | None,
    state: Callable[[str], None],
    features: str = "pixels",
    one_to_one: bool = False,
    annotate: bool = False,
    key_added: str | None = None,
) -> Alignment:
    """The method and the destinations are checked before any data is read.

    Args:
        options: The fields of `Choices`, each for both sets or by side.
        state: Gets what was read, and the agreement with known classes.
    """
    whole("the seed", seed, least=0)
    check_features(features)
    if annotate and output is None:
        raise InputError("annotate writes its copies in the folder `output`, so give that too")
    copies = copy_names(x, y, options) if annotate else []
    if output is not None:
        inputs = [from_home(source) for source in (x, y, anchors) if is_path(source)]
        check_destinations([output / name for name in (*OUTPUTS, *copies)], inputs)
        if holder := next((path for path in inputs if output.resolve().is_relative_to(path.resolve())), None):
            raise InputError(f"a plot in {output} would be read as an image of {holder} next time; write elsewhere")
    solver = load_solver(method, "alignment")
    xs, ys = with_features(read_sides({"x": x, "y": y}, options), features)
    for side, source, samples in (("X", x, xs), ("Y", y, ys)):
        if is_worth_stating(source, samples):
            state(f"read {side}: {samples.summary}")
    encodings = {side_choices(options, side).encoding for side in SIDES}
    pairs, notes = read_anchors(anchors, xs, ys, encodings.pop() if len(encodings) == 1 else None)
    if is_path(anchors):
        state(f"read anchors: {counted(len(pairs), 'pair')}")
    result = solver.align(xs.values, ys.values, pairs, seed=seed, **({"one_to_one": True} if one_to_one else {}))
    if ys.labels is not None:
        result = replace(result, labels=_carried_labels(result, np.array(ys.labels)))
    if xs.labels is not None and ys.labels is not None:
        state(_agreement(np.array(xs.labels), np.array(ys.labels)[result.matches], pairs[:, 0]))
    reading = [f"{side}: {note}" for side, samples in (("X", xs), ("Y", ys)) for note in samples.notes]
    result = replace(
        result,
        embed_x=_ReadAndEmbed(_reader_like(xs, side_choices(options, "x"), features), result.embed_x),
        embed_y=_ReadAndEmbed(_reader_like(ys, side_choices(options, "y"), features), result.embed_y),
        notes=(*reading, *notes, *result.notes),
    )
    if output is not None:
        names = [Path(s).absolute().name if is_path(s) else n for s, n in ((x, "X"), (y, "Y"))]
        files, backups = [output / name for name in (*OUTPUTS, *copies)], list[str]()
        with atomic_paths(files, unnamed=files, tell=backups.append) as scratches:
            _write(result, xs, ys, pairs, scratches[: len(OUTPUTS)], " to ".join(names), str(method))
            sides = zip(scratches[len(OUTPUTS) :], _annotations(result, ys, "match"), (x, y), (xs, ys), strict=False)
            for scratch, annotation, source, samples in sides:
                annotation.write_copy(scratch, source, samples)
        result = replace(result, notes=(*result.notes, *backups))
    for source, annotation in zip((x, y), _annotations(result, ys, key_added), strict=True) if key_added else ():
        if is_anndata(source):
            annotation.add_to(source)
    return result


def copy_names(x: Any, y: Any, options: Mapping[str, Any]) -> list[str]:
    """The annotated copies. Y gets only coordinates, which a table has no place for."""
    of_x, of_y = (copy_suffix(source, side_choices(options, side)) for source, side in zip((x, y), SIDES, strict=True))
    return [f"x_annotated{of_x}", *[f"y_annotated{of_y}"] * (of_y == ".h5ad")]


def _annotations(result: Alignment, y: Samples, key: str) -> tuple[Annotation, Annotation]:
    matches = result.matches if y.ids is None else np.array(y.ids, dtype=object)[result.matches]
    columns: dict[str, Any] = {key: matches, f"{key}_confidence": result.confidence.round(3)}
    if result.labels is not None:
        columns[f"{key}_label"] = pd.Categorical(result.labels)
    return Annotation(columns, {f"X_{key}": result.x_embedding}), Annotation({}, {f"X_{key}": result.y_embedding})


def _carried_labels(result: Alignment, y_labels: NDArray[np.str_]) -> NDArray[np.str_]:
    """Each match's label; where it has none, that of the nearest y that has one."""
    labels, labelled = y_labels[result.matches], np.flatnonzero(y_labels != "")
    if len(labelled) and (lacking := labels == "").any():
        nearest = nearest_neighbours(result.y_embedding[labelled], 1, result.x_embedding[lacking])[1][:, 0]
        labels[lacking] = y_labels[labelled[nearest]]
    return labels


def _agreement(classes: NDArray[np.str_], matched: NDArray[np.str_], anchors: Rows) -> str:
    is_scored = (classes != "") & (matched != "")
    is_scored[anchors] = False
    if not is_scored.any():
        return "agreement: no match but the anchors has a label on both sides"
    classes, matched = classes[is_scored], matched[is_scored]
    scores = partition_scores(classes, matched)
    same = f"{np.mean(classes == matched):.1%} of {len(classes):,} matches have the same label, anchors aside"
    return f"agreement: {same}; NMI {scores['nmi']:.3f}, ARI {scores['ari']:.3f}"


def _reader_like(samples: Samples, choices: Choices, features: str) -> Callable[[Any], NDArray[Any]]:
    if samples.images is None or features == "pixels":
        return NewSamples.like(samples, choices)
    return partial(read_embeddings, features=features)


@dataclass(frozen=True, eq=False)
class _ReadAndEmbed:
    """Takes new samples in any form that the fitted ones could have had."""

    read: Callable[[Any], NDArray[Any]]
    embed: Callable[[Any], Matrix]

    def __call__(self, source: Any) -> Matrix:
        return self.embed(self.read(source))


def _write(
    result: Alignment, x: Samples, y: Samples, anchors: Rows, files: list[Path], title: str, method: str
) -> None:
    from alignlab.reports.alignment_charts import joint_chart
    from alignlab.reports.alignment_page import alignment_page

    matches, x_embedding, y_embedding, plot, report = files
    x_names, y_names = _names(x), _names(y)
    table = x_names.add_prefix("x_").join(y_names.iloc[result.matches].add_prefix("y_").reset_index(drop=True))
    table = table.assign(confidence=result.confidence.round(3), anchor=table.index.isin(anchors[:, 0]))
    write_csv(table if result.labels is None else table.assign(carried_label=result.labels), matches)
    for names, embedding, path in (
        (x_names, result.x_embedding, x_embedding),
        (y_names, result.y_embedding, y_embedding),
    ):
        write_csv(names.join(pd.DataFrame(embedding).add_prefix("dim")), path)
    labels = None if result.labels is None else (result.labels, np.array(y.labels))
    chart = joint_chart(result.x_embedding, result.y_embedding, anchors, labels)
    with atomic_path(plot) as scratch:
        chart.savefig(scratch, dpi=150)
    alignment_page(report, title, method, result, chart, x, y)


def _names(samples: Samples) -> pd.DataFrame:
    named = {} if samples.ids is None else {samples.id_name: samples.ids}
    labelled = {} if samples.labels is None else {"label": samples.labels}
    return pd.DataFrame({"row": range(len(samples)), **named, **labelled})
