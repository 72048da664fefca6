"""Xu and Wang's results, and `auto` beside them: `python -m benchmarks.papers.alignment --budget hour [PART...]`."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alignlab.core.errors import MissingDataError
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.configs import Configs
from alignlab.runner.job import plan_job
from benchmarks.trials import trial

ROOT = Path(__file__).parents[2]
DOC = ROOT / "docs/results/alignment.md"

PAPERS_METHODS = {name.upper(): f"model={name}" for name in ("unma", "pama", "ssma", "pggma", "glma")}
AUTO = {"auto": "model=auto_align"}
CHARTED = {**PAPERS_METHODS, "FGW": "model=fgw", **AUTO}
CONTROLS = {
    "GLMA, local term shuffled": "model=glma model.shuffled=true",
    **{f"GLMA, rule {rule}": f"model=glma model.rule={rule}" for rule in ("additive", "product", "exp")},
    "PGGMA, k = 4": "model=pggma model.neighbours=4",
    "GLMA, k = 4": "model=glma model.neighbours=4",
}
EVERY_METHOD = {**PAPERS_METHODS, **CONTROLS, "Signature OT": "model=signature_ot", "FGW": "model=fgw", **AUTO}

DUCK_TO_PIG = "data.pairs=[[1,13]]"
TEN_PAIRS = "data.pairs=[[5,6],[8,10],[11,12],[14,15],[16,17],[18,19],[20,5],[6,19],[10,11],[8,14]]"


class Study:
    def __init__(self, budget: str) -> None:
        self.budget = budget
        config = plan_job(["experiment=coil20_alignment", f"budget={budget}"], Configs()).config
        self.draws = config["data"]["draws"]

    def rows(self, dataset: str, *settings: str) -> pd.DataFrame:
        return trial([f"experiment={dataset}_alignment", f"budget={self.budget}", *" ".join(settings).split()])

    def fewer_draws(self, divisor: int) -> str:
        """For problems that cost more, or that come in many pairs."""
        return f"data.draws={-(-self.draws // divisor)}"

    def protocols(self) -> None:
        """Every method on COIL-20: the paper's claim, few anchors, other objects, and other poses."""
        shares = {
            "Within 20°, even": f"{DUCK_TO_PIG} data.anchors=7 data.spacing=even",
            "Within 20°, random": f"{DUCK_TO_PIG} data.anchors=7",
        }
        errors = {"Six pairs, 3 anchors": "data.anchors=3", "Ten pairs": TEN_PAIRS, "Thinned": "data.keep=48"}
        table = []
        for label, model in EVERY_METHOD.items():
            cells = {"Method": label}
            for column, setting in shares.items():
                rows = self.rows("coil20", model, setting)
                cells[column] = f"{rows['accuracy'].mean():.1%} ({rows['accuracy_with_anchors'].mean():.1%})"
            for column, setting in errors.items():
                rows = self.rows("coil20", model, setting)
                cells[column] = f"{rows['angle_error'].mean():.1f}"
            table.append(cells | {"CPU s": f"{rows['cpu_seconds'].median():.2f}"})
        publish("protocols", table)
        publish(
            "thinned",
            [
                {"Method": name} | _by_pair(self.rows("coil20", CHARTED[name], "data.keep=48"))
                for name in ("GLMA", "FGW", "auto")
            ],
        )

    def objects(self) -> None:
        """The paper's Table 1."""
        table = []
        for label, model in {**PAPERS_METHODS, **AUTO}.items():
            for count in (5, 8, 11):
                rows = self.rows("coil20", model, f"data.anchors={count} data.spacing=even", self.fewer_draws(2))
                table.append({"Method": label, "Anchors": count} | _by_pair(rows))
        publish("objects", table)

    def curves(self) -> None:
        """Accuracy against the tolerance, the anchors and the dimension, from obj1 to obj13."""
        even = f"{DUCK_TO_PIG} data.spacing=even"
        points = []
        for label, model in CHARTED.items():
            seven = self.rows("coil20", model, even, "data.anchors=7")
            points += [("tolerance (degrees), 7 anchors", label, t, _within(seven, t)) for t in range(0, 26, 5)]
            for count in (2, 3, 5, 7, 9, 11):
                share = _within(self.rows("coil20", model, even, f"data.anchors={count}"), 20)
                points.append(("anchors, within 20 degrees", label, count, share))
            for size in range(5, 46, 5) if label in PAPERS_METHODS else ():
                share = _within(self.rows("coil20", model, even, f"data.anchors=7 model.dimensions={size}"), 15)
                points.append(("dimensions, within 15 degrees", label, size, share))
        chart("coil20", points)

    def faces(self) -> None:
        """The paper's FacePix sweeps: on Pointing'04, and on FacePix too where there is a copy."""
        table = self._face_sweeps("pointing04", range(0, 61, 15), 15, 6, self.fewer_draws(10))
        publish("pointing04", table)
        try:
            self._face_sweeps("facepix", range(11), 5, 10, self.fewer_draws(1))
        except MissingDataError as error:
            print(error)

    def _face_sweeps(self, dataset: str, tolerances: range, tolerance: int, k: int, draws: str) -> list[dict[str, Any]]:
        points, table = [], []
        for label, model in CHARTED.items():
            neighbours = f"model.neighbours={k}" if label in PAPERS_METHODS else ""
            runs = {n: self.rows(dataset, model, neighbours, draws, f"data.anchors={n}") for n in (2, 3, 4, 6, 8, 10)}
            points += [("tolerance (degrees), 6 anchors", label, t, _within(runs[6], t)) for t in tolerances]
            points += [(f"anchors, within {tolerance} degrees", label, n, _within(runs[n], tolerance)) for n in runs]
            table.append(
                {"Method": label} | {f"{n} anchors": f"{runs[n]['angle_error'].mean():.1f}" for n in (3, 6, 10)}
            )
        chart(dataset, points)
        return table

    def cells(self) -> None:
        table = []
        for label, model in {"Entropic GW": "model=entropic_gw", **AUTO}.items():
            # With no anchors to draw, only a method that has random starts differs between draws.
            rows = self.rows("cells", model, self.fewer_draws(3) if label in AUTO else "data.draws=1")
            for assay, draws in rows.groupby("name"):
                scores = draws["foscttm"]
                spread = f" ({scores.min():.3f} to {scores.max():.3f})" if len(scores) > 1 else ""
                cells = {"FOSCTTM": f"{scores.mean():.3f}{spread}", "Right type": f"{draws['accuracy'].mean():.0%}"}
                table.append(
                    {"Method": label, "Cells": assay, **cells, "CPU s": f"{draws['cpu_seconds'].median():.1f}"}
                )
        publish("cells", table)

    def demo(self) -> None:
        errors = {label: f"{self.rows('demo', model)['angle_error'].mean():.1f}" for label, model in CHARTED.items()}
        publish("demo", [errors])


def _within(rows: pd.DataFrame, tolerance: float) -> float:
    return float(np.mean([np.mean(np.array(json.loads(errors)) <= tolerance) for errors in rows["errors"]]))


def _by_pair(rows: pd.DataFrame) -> dict[str, str]:
    means = rows.groupby("name", sort=False)["angle_error"].mean()
    return {name.split()[-1]: f"{mean:.1f}" for name, mean in means.items()} | {"Mean": f"{means.mean():.1f}"}


def publish(name: str, table: list[Any]) -> None:
    """Rows of cells by column, into the results and the page."""
    write_csv(pd.DataFrame(table), ROOT / f"benchmarks/results/alignment_{name}.csv")
    fill_section(DOC, name, markdown_table(list(table[0]), [list(row.values()) for row in table]))


def chart(name: str, points: Iterable[tuple[str, str, int, float]]) -> None:
    table = pd.DataFrame(points, columns=["sweep", "method", "value", "accuracy"]).round(3)
    write_csv(table, ROOT / f"benchmarks/results/alignment_{name}_curves.csv")
    sweeps = table.groupby("sweep", sort=False)
    figure = Figure(figsize=(3.2 * len(sweeps) + 1, 3), layout="constrained")
    for axes, (sweep, lines) in zip(figure.subplots(1, len(sweeps), sharey=True), sweeps, strict=True):
        for method, line in lines.groupby("method", sort=False):
            axes.plot(line["value"], line["accuracy"], ".-", color=f"C{list(CHARTED).index(method)}", label=method)
        axes.set_xlabel(sweep)
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylabel("share of right matches")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), frameon=False, loc="outside right center")
    figure.savefig(ROOT / f"docs/images/alignment_{name}.png", dpi=100)


def main() -> None:
    parts = ("protocols", "objects", "curves", "faces", "cells", "demo")
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers.alignment", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; all by default")
    parser.add_argument("--budget", default="quick")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {min(unknown)}")
    study = Study(arguments.budget)
    for part in arguments.parts or parts:
        getattr(study, part)()


if __name__ == "__main__":
    main()
