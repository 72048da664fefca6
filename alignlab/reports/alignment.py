"""Pictures of alignment: the joint embedding, strips of matched images, and accuracy against the tolerance."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from alignlab.core.alignment import Alignment, Matrix, Rows
from alignlab.reports.charts import new_chart
from alignlab.reports.page import Section, Table, TaskFigures, write_page
from alignlab.reports.tables import figure_text
from alignlab.reports.thumbnails import thumbnail_rows

if TYPE_CHECKING:
    import pandas as pd

_MOST_POINTS_SHOWN = 3000
_MOST_ANCHORS_SHOWN = 30
_STRIP_LENGTH, _MOST_STRIPS = 18, 2
_DOUBTFUL = 0.5


class AlignmentFigures(TaskFigures):
    def sections(self, samples: "pd.DataFrame", data: Any) -> list[Section]:
        scores = [name for name in ("angle_error", "accuracy", "foscttm") if name in samples]
        means = samples.groupby("name", sort=False)[scores].mean()
        table = Table(["pair", *scores], [[name, *map(figure_text, row)] for name, row in means.iterrows()])
        charts = [_tolerance_chart(samples)] if "errors" in samples else []
        sections = [Section("By pair", "Means over the draws, without the anchors.", table, charts)]
        ranked = samples.sort_values("accuracy", ascending=False)
        for rank, label in {len(ranked) - 1: "worst", (len(ranked) - 1) // 2: "median"}.items():
            row = ranked.iloc[rank]
            sections.insert(1, _example(label, row, data.test_problem(int(row["id"]))))
        return sections


def _tolerance_chart(samples: "pd.DataFrame") -> Figure:
    figure, axes = new_chart("tolerance (degrees)", "share of matches within it")
    axes.ecdf(np.concatenate([json.loads(errors) for errors in samples["errors"]]))
    return figure


def _example(label: str, row: Any, problem: dict[str, Any]) -> Section:
    truths = problem["x_truth"], problem["y_truth"]
    x, y = row["_embeddings"]
    figures = [joint_chart(x, y, problem["anchors"], truths, cyclic=problem["period"] is not None)]
    note = f"{row['name']}, draw {row['draw']}: {row['accuracy']:.0%} right. The colour is the true pose or class."
    if problem["x"].ndim == 3:
        order = np.argsort(truths[0], kind="stable")
        figures.append(match_strips(problem["x"], problem["y"], row["_matches"], order, ~row["_right"]))
        note += " Under each image is its match, framed in red if it is a miss."
    return Section(f"The {label} draw", note, images=figures)


def joint_chart(x: Matrix, y: Matrix, anchors: Rows, truths: Any = None, cyclic: bool = False) -> Figure:
    """Both sets on the two leading directions of the common space, coloured by set or by their `truths`."""
    centre = np.vstack([x, y]).mean(axis=0)
    directions = np.linalg.svd(np.vstack([x, y]) - centre, full_matrices=False)[2][:2].T
    x, y = (np.pad((rows - centre) @ directions, [(0, 0), (0, 2 - directions.shape[1])]) for rows in (x, y))
    figure, axes = new_chart("first direction", "second direction")
    size = float(np.clip(4000 / max(len(x), len(y)), 3, 30))
    for side, points, marker, area, colour in ((1, y, "o", 2 * size, "tab:blue"), (0, x, "+", size, "tab:orange")):
        shown = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS_SHOWN]
        paint: dict[str, Any] = {"color": colour}
        if truths is not None:
            paint = {"c": truths[side][shown], "cmap": "hsv" if cyclic else "viridis"}
            paint |= {"vmin": min(map(np.min, truths)), "vmax": max(map(np.max, truths))}
        axes.scatter(
            points[shown, 0], points[shown, 1], area, marker=marker, alpha=1 - 0.6 * side, label="XY"[side], **paint
        )
    for number, (i, j) in enumerate(anchors[:_MOST_ANCHORS_SHOWN]):
        axes.plot(*np.array([x[i], y[j]]).T, "ks-", fillstyle="none", label=None if number else "anchors")
    axes.set_aspect("equal", adjustable="datalim")
    figure.legend(frameon=False, loc="outside right upper", fontsize="small")
    return figure


def match_strips(x: NDArray[Any], y: NDArray[Any], matches: Rows, order: Rows, marked: NDArray[np.bool_]) -> Figure:
    """Images of X, spread evenly over `order`, each above its match."""
    count = min(len(order), _STRIP_LENGTH * _MOST_STRIPS)
    shown = order[np.arange(count) * len(order) // count]
    rows, marks = [], []
    for strip in np.split(shown, range(_STRIP_LENGTH, count, _STRIP_LENGTH)):
        rows += [("X", x[strip]), ("match", y[matches[strip]])]
        marks += [[False] * len(strip), marked[strip].tolist()]
    return thumbnail_rows(rows, marks)


def facts_of(result: Alignment, method: str) -> dict[str, str]:
    doubtful = (result.confidence < _DOUBTFUL).sum()
    return {
        "samples": f"{len(result.x_embedding)} and {len(result.y_embedding)}",
        "method": f"{method} ({result.choice})" if result.choice else method,
        "confidence": f"mean {result.confidence.mean():.2f}; under {_DOUBTFUL} for {doubtful} matches",
    }


def alignment_page(
    path: Path, title: str, method: str, result: Alignment, chart: Figure, x: NDArray[Any], y: NDArray[Any]
) -> None:
    """A page for a user's own two sets."""
    facts = [*facts_of(result, method).items(), *(("note", note) for note in result.notes)]
    sections = [Section("Result", table=Table((), facts)), Section("Joint embedding", images=[chart])]
    if x.ndim == y.ndim == 3:
        strips = match_strips(x, y, result.matches, np.arange(len(x)), result.confidence < _DOUBTFUL)
        sections.append(Section("Matches", f"A red frame marks a confidence under {_DOUBTFUL}.", images=[strips]))
    write_page(path, title, sections)
