"""A merged model coloured by scan, and the figures of a merging experiment."""

import colorsys
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from alignlab.core.poses import Points, apply_pose
from alignlab.reports.cloud_views import Layer, cloud_view, shown_rows
from alignlab.reports.page import CloudView, Section, TaskFigures

if TYPE_CHECKING:
    import pandas as pd

_POINTS_IN_A_VIEW, _POINTS_SINGLED_OUT = 150_000, 10_000
_LONGEST_LEGEND = 24
_GREY = (205, 210, 216)
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def scan_colour(scan: int) -> tuple[int, int, int]:
    """Hues a golden angle apart, so that any run of scans is told apart about as well as it can be."""
    red, green, blue = colorsys.hsv_to_rgb((0.58 + scan / _GOLDEN_RATIO) % 1, (0.65, 0.45, 0.75)[scan % 3], 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


def model_view(
    placed: Mapping[int, Points], labels: Sequence[str], unit: str = "", singled_out: Sequence[int] = ()
) -> CloudView:
    """Scans by their numbers, each in its colour; and each of `singled_out` against the rest in grey."""
    share = _POINTS_IN_A_VIEW // len(placed)
    shown = {scan: points[shown_rows(len(points), share)] for scan, points in placed.items()}
    layers = [Layer(labels[scan], points, scan_colour(scan)) for scan, points in shown.items()]
    choices = {"All": layers}
    if singled_out:
        everything = np.vstack(list(shown.values()))
        model = Layer("the model", everything[shown_rows(len(everything))], _GREY, backdrop=True)
        own = {scan: placed[scan][shown_rows(len(placed[scan]), _POINTS_SINGLED_OUT)] for scan in singled_out}
        choices |= {labels[scan]: [model, Layer(labels[scan], own[scan], scan_colour(scan))] for scan in singled_out}
    view = cloud_view(choices, unit)
    return replace(view, legend=view.legend[: len(layers)] if len(layers) <= _LONGEST_LEGEND else [])


class MergingFigures(TaskFigures):
    def sections(self, samples: "pd.DataFrame", data: Any) -> list[Section]:
        from alignlab.reports.charts import new_chart

        figure, axes = new_chart("recall", "")
        lists = [column.removesuffix("_right") for column in samples if column.endswith("_right")]
        recalls = {name: samples[f"{name}_right"] / samples[f"{name}_pairs"] for name in lists}
        for name, values in recalls.items():
            axes.plot(values, samples["name"], "o", label=name, clip_on=False)
        axes.set_xlim(0, 1)
        figure.legend(frameon=False, loc="outside upper center", ncols=len(lists))
        row = samples.iloc[int(np.argmin(np.nan_to_num(np.mean(list(recalls.values()), axis=0), nan=1)))]
        scans, poses = data.test_problem(int(row["id"]))["scans"], np.array(json.loads(row["poses"]))
        members = [scan for scan, group in enumerate(json.loads(row["scan_groups"])) if group == 0]
        placed = {scan: apply_pose(poses[scan], scans[scan]) for scan in members}
        view = model_view(placed, [f"scan {number}" for number in range(len(scans))])
        note = f"{row['name']}: the largest group, with {len(members)} of {len(scans)} scans."
        return [Section("Recall by scene", images=[figure]), Section("The worst scene", note, view=view)]
