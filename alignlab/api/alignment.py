"""`alignlab.align`: two sets and a few known pairs in; matches and common coordinates out."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alignlab.api.models import load_solver
from alignlab.core.alignment import Alignment, Matrix, Rows
from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.files import atomic_path, atomic_paths
from alignlab.io.anchors import read_anchors
from alignlab.io.destinations import check_destinations
from alignlab.io.images import resize
from alignlab.io.samples import Samples, read_samples
from alignlab.io.text import naming
from alignlab.reports.tables import write_csv

OUTPUTS = ("matches.csv", "x_embedding.csv", "y_embedding.csv", "embedding.png", "report.html")


def align(
    x: Any,
    y: Any,
    anchors: Any = None,
    method: str | PathLike[str] = "auto",
    seed: int = 0,
    output: str | PathLike[str] | None = None,
) -> Alignment:
    """Match each sample of `x` to one of `y`. The result's notes are also given as warnings.

    Args:
        x: Rows (m, p), images (m, h, w), a DataFrame, a list of images, or the path of a table, or of a folder or zip
            of images, which are taken in the natural order of their names.
        y: The same, of any length and width.
        anchors: Known pairs (l, 2): row numbers from 0, or ids or file names as strings; or the path of a file of them.
        method: `auto`, a model's name such as `glma` or `fgw`, or a run's checkpoint, for its settings.
        output: A folder for the matches, the embeddings, a plot and a report.
    """
    result = align_and_write(x, y, anchors, method, seed, None if output is None else Path(output).expanduser())
    for note in result.notes:
        warnings.warn(note, stacklevel=2)
    return result


def align_and_write(
    x: Any, y: Any, anchors: Any, method: str | PathLike[str], seed: int, output: Path | None
) -> Alignment:
    """The method and the destinations are checked before any data is read."""
    whole("the seed", seed, least=0)
    if output is not None:
        inputs = [Path(source).expanduser() for source in (x, y, anchors) if isinstance(source, str | PathLike)]
        check_destinations([output / name for name in OUTPUTS], inputs)
        if holder := next((path for path in inputs if output.resolve().is_relative_to(path.resolve())), None):
            raise InputError(f"a plot in {output} would be read as an image of {holder} next time; write elsewhere")
    solver = load_solver(method, "alignment")
    xs, ys = _read(x, "X"), _read(y, "Y")
    pairs, notes = read_anchors(anchors, xs, ys)
    result = solver.align(xs.values, ys.values, pairs, seed=seed)
    reading = [f"{side}: {note}" for side, samples in (("X", xs), ("Y", ys)) for note in samples.notes]
    result = replace(
        result,
        embed_x=_ReadAndEmbed(xs.values.shape[1:], result.embed_x),
        embed_y=_ReadAndEmbed(ys.values.shape[1:], result.embed_y),
        notes=(*reading, *notes, *result.notes),
    )
    if output is not None:
        names = [Path(s).absolute().name if isinstance(s, str | PathLike) else n for s, n in ((x, "X"), (y, "Y"))]
        files, backups = [output / name for name in OUTPUTS], list[str]()
        with atomic_paths(files, unnamed=files, tell=backups.append) as scratches:
            _write(result, xs, ys, pairs, scratches, " to ".join(names), str(method))
        result = replace(result, notes=(*result.notes, *backups))
    return result


def _read(source: Any, side: str) -> Samples:
    if isinstance(source, str | PathLike):
        return read_samples(source)
    with naming(side):
        return read_samples(source)


@dataclass(frozen=True, eq=False)
class _ReadAndEmbed:
    """Takes new samples in any form that the fitted ones could have had."""

    shape: tuple[int, ...]
    embed: Callable[[Any], Matrix]

    def __call__(self, source: Any) -> Matrix:
        values = read_samples(source).values
        if values.ndim == 3 and len(self.shape) == 2:
            values = np.stack([resize(image, (self.shape[0], self.shape[1])) for image in values])
        return self.embed(values)


def _write(
    result: Alignment, x: Samples, y: Samples, anchors: Rows, files: list[Path], title: str, method: str
) -> None:
    from alignlab.reports.alignment import alignment_page, joint_chart

    matches, x_embedding, y_embedding, plot, report = files
    x_names, y_names = _names(x), _names(y)
    table = x_names.add_prefix("x_").join(y_names.iloc[result.matches].add_prefix("y_").reset_index(drop=True))
    write_csv(table.assign(confidence=result.confidence.round(3), anchor=table.index.isin(anchors[:, 0])), matches)
    for names, embedding, path in (
        (x_names, result.x_embedding, x_embedding),
        (y_names, result.y_embedding, y_embedding),
    ):
        write_csv(names.join(pd.DataFrame(embedding).add_prefix("dim")), path)
    chart = joint_chart(result.x_embedding, result.y_embedding, anchors)
    with atomic_path(plot) as scratch:
        chart.savefig(scratch, dpi=150)
    alignment_page(report, title, method, result, chart, x.values, y.values)


def _names(samples: Samples) -> pd.DataFrame:
    named = {} if samples.ids is None else {"file" if samples.values.ndim == 3 else "id": samples.ids}
    return pd.DataFrame({"row": range(len(samples)), **named})
