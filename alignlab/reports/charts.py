"""The look shared by all charts. Figures are made without pyplot, which needs a display and keeps global state."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

CURVES = ("train/loss", "val/error")


def new_chart(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def curve_chart(curves: Mapping[str, pd.DataFrame], column: str) -> Figure:
    """One column of each labelled table of curves, against the step."""
    figure, axes = new_chart("step", column)
    lines = {label: table[["step", column]].dropna() for label, table in curves.items() if column in table}
    for label, line in lines.items():
        sparse = len(line) < 50
        axes.plot(line["step"], line[column], "o-" if sparse else "-", linewidth=1.2 if sparse else 0.6, label=label)
    if all((line[column] > 0).all() for line in lines.values()):
        axes.set_yscale("log")
    if len(lines) > 1:
        for text in axes.legend(frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)
    return figure
