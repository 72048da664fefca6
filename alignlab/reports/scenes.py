"""Pictures of scene classification: the confusion matrix and the commonest mistakes, or an embedding's clusters."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from alignlab.core.labels import matched_classes
from alignlab.io.images import ImageSource, read_image
from alignlab.reports.page import Section, Table, TaskFigures, write_page
from alignlab.reports.thumbnails import thumbnail_rows

if TYPE_CHECKING:
    import pandas as pd

# An image's position, its true class and the class that it was given.
Outcome = tuple[int, Any, Any]

_MOST_CLASSES_LABELLED = 30
_LONGEST_LABEL = 20
_MOST_ROWS, _MOST_IN_A_ROW = 20, 12
_MISTAKES_SHOWN = 6


class SceneFigures(TaskFigures):
    def sections(self, samples: "pd.DataFrame", data: Any) -> list[Section]:
        first = samples.iloc[0]
        problem = data.test_problem(int(first["id"]))
        if "_clusters" in samples:
            return [_clusters(first, problem)]
        return [
            *_confusion_sections(*confusion(samples), f"its test images over {len(samples)} split(s)"),
            *_mistakes(first["_mistakes"], problem["images"].sources, f"From {first['name']}."),
        ]


def fit_page(
    path: Path, title: str, facts: Mapping[str, str], outcomes: Sequence[Outcome], images: Sequence[ImageSource]
) -> None:
    """The page of a user's own classifier, from the `outcomes` of cross-validation on its training images."""
    sections = [Section("Result", table=Table.of_facts(facts))]
    if outcomes:
        cells = [(truth, predicted, 1) for _, truth, predicted in outcomes]
        sections += _confusion_sections(*_shares(cells), "its images, each held out in turn")
        mistakes = [outcome for outcome in outcomes if outcome[1] != outcome[2]]
        sections += _mistakes(mistakes, images, "Training images, as labelled while they were held out.")
    write_page(path, title, sections)


def _confusion_sections(classes: list[Any], shares: NDArray[np.float64], scored: str) -> list[Section]:
    note = f"Each row is a true class, in percent of {scored}."
    accuracies = [
        (name, f"{row[number]:.1%}" if row.any() else "not tested")
        for number, (name, row) in enumerate(zip(classes, shares, strict=True))
    ]
    return [
        Section("Confusion matrix", note, images=[confusion_chart(classes, shares)]),
        Section("Accuracy by class", table=Table((), accuracies)),
    ]


def confusion(samples: "pd.DataFrame") -> tuple[list[Any], NDArray[np.float64]]:
    """The classes, and for each the share of its test images that went to each, over all splits."""
    return _shares(cell for split in samples["confusion"] for cell in json.loads(split))


def _shares(cells: Iterable[Sequence[Any]]) -> tuple[list[Any], NDArray[np.float64]]:
    truth, predicted, times = zip(*cells, strict=True)
    classes, codes = np.unique([truth, predicted], return_inverse=True)
    counts = np.zeros((len(classes), len(classes)))
    np.add.at(counts, tuple(codes.reshape(2, -1)), times)
    return classes.tolist(), counts / counts.sum(axis=1, keepdims=True).clip(min=1)


def confusion_chart(classes: list[Any], shares: NDArray[np.float64]) -> Figure:
    side = 2.4 + 0.3 * min(len(classes), _MOST_CLASSES_LABELLED)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true")
    if len(classes) <= _MOST_CLASSES_LABELLED:
        labels = [str(name)[:_LONGEST_LABEL] for name in classes]
        axes.set_xticks(range(len(labels)), labels, rotation=90, parse_math=False)
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        for row, column in np.argwhere(shares > 0.005):
            share = shares[row, column]
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize="small", color=colour)
    return figure


def _mistakes(mistakes: Iterable[Outcome], images: Sequence[ImageSource], note: str) -> list[Section]:
    wrong: dict[str, list[int]] = {}
    for position, truth, predicted in mistakes:
        wrong.setdefault(f"{truth} as {predicted}", []).append(position)
    commonest = sorted(wrong, key=lambda kind: -len(wrong[kind]))[:_MISTAKES_SHOWN]
    rows = [(kind, _pictures(images, wrong[kind])) for kind in commonest]
    return [Section("Commonest mistakes", note, images=[thumbnail_rows(rows)])] if rows else []


def _clusters(row: Any, problem: dict[str, Any]) -> Section:
    labels, truth = row["_clusters"], problem["labels"]
    matching = matched_classes(truth, labels)
    members = {label: np.flatnonzero(labels == label)[:_MOST_IN_A_ROW] for label in np.unique(labels)[:_MOST_ROWS]}
    figure = thumbnail_rows(
        [(f"cluster {label + 1}", _pictures(problem["images"].sources, rows)) for label, rows in members.items()],
        [[truth[member] != matching.get(label) for member in rows] for label, rows in members.items()],
    )
    return Section("Clusters", f"From {row['name']}. A red frame marks an image that counts as wrong.", images=[figure])


def _pictures(images: Sequence[ImageSource], rows: Any) -> list[NDArray[np.float32]]:
    return [read_image(images[row], colour=True, max_side=128) for row in rows[:_MOST_IN_A_ROW]]
