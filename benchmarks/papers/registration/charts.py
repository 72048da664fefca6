"""The paper's figures: the RMSE during training, and three pairs before and after."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alignlab.core.number_text import figure_text
from alignlab.core.poses import apply_pose
from alignlab.reports.charts import curve_chart
from alignlab.reports.registration import SOURCE_COLOUR, TARGET_COLOUR, examples
from benchmarks.experiments import Run, build_data
from benchmarks.harness import Row, Settings
from benchmarks.papers.registration.study import LABELS, MIXTURES, SHIPPED, Study


def clean_curves(settings: Settings) -> Iterator[Row]:
    for model in settings.pick(["pn", "ma_ce"], smoke=["pn"]):
        yield from _validations(model, Study(settings).curves(model))


def unseen_curves(settings: Settings) -> Iterator[Row]:
    """Of the runs of `full_schedule`."""
    for model in settings.few(MIXTURES):
        yield from _validations(model, Study(settings).on_all_unseen_pairs(model, "seed=0", "test_seed=0"))


def _validations(model: str, run: Run) -> Iterator[Row]:
    for step, error in run.curves.set_index("step")["val/error"].dropna().items():
        yield {"model": model, "step": step, "rmse": f"{error:.4g}"}


def curves_chart(rows: pd.DataFrame) -> Figure:
    named = rows.rename(columns={"rmse": "validation RMSE"})
    return curve_chart({LABELS[model]: own for model, own in named.groupby("model", sort=False)}, "validation RMSE")


def pairs(settings: Settings) -> Iterator[Row]:
    """The points of the best, median and worst pair of the shipped weights."""
    run = Study(settings).on_all_unseen_pairs(SHIPPED)
    for label, row, source, target, pose in examples(run.samples, build_data(*run.overrides)):
        titles = {"pair": f"{label}: {row['name']}", "error": figure_text(row["rmse"])}
        for cloud, points in {"target": target, "source": source, "aligned": apply_pose(pose, source)}.items():
            yield from ({**titles, "cloud": cloud, "x": x, "y": y, "z": z} for x, y, z in points.round(3))


def pairs_chart(rows: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    columns = figure.subplots(2, 3, subplot_kw={"projection": "3d"}).T
    for panels, ((pair, error), own) in zip(columns, rows.groupby(["pair", "error"], sort=False), strict=True):
        titles = {"source": pair, "aligned": f"error {figure_text(error)}"}
        for axes, (moved, title) in zip(panels, titles.items(), strict=True):
            for cloud, colour in (("target", TARGET_COLOUR), (moved, SOURCE_COLOUR)):
                points = own.loc[own["cloud"] == cloud, ["x", "y", "z"]].to_numpy()
                axes.plot(*points.T, ".", markersize=1.5, color=np.divide(colour, 255))
            axes.set(title=title, xlim=(-0.7, 0.7), ylim=(-0.7, 0.7), zlim=(-0.7, 0.7), box_aspect=(1, 1, 1))
            axes.set_axis_off()
    return figure
