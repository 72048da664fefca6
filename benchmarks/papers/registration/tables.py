"""Each table and figure, written into the docs from its runs."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alignlab.core.poses import apply_pose
from alignlab.reports.charts import curve_chart
from alignlab.reports.comparison import mean_and_spread
from alignlab.reports.registration import SOURCE_COLOUR, TARGET_COLOUR, examples
from alignlab.reports.tables import figure_text, fill_section, markdown_table
from alignlab.runner.configs import build
from alignlab.runner.run_folder import RunFolder
from benchmarks.papers.registration.partial import partial, partial_ablation, partial_proposer
from benchmarks.papers.registration.publishing import ROOT, keep, pair_count, publish, save_figure
from benchmarks.papers.registration.runs import LEARNED_BASELINES, MIXTURES, SHIPPED, Study, model_and_seed

LABELS = {
    "icp": "ICP, point to point",
    "icp_plane": "ICP, point to plane",
    "fgr": "FGR",
    "pointnetlk": "PointNetLK",
    "dcp": "DCP",
    "prnet": "PRNet",
    "pn": "PN (DeepGMR)",
    "ce": "CE",
    "ma_pn": "MA+PN",
    "ma_ce": "MA+CE",
    SHIPPED: "MA+CE, shipped",
    "principal_axes": "Principal axes",
    "auto_register": "`auto`",
}
_PAPER_SETS = {
    "clean": "modelnet_clean",
    "noisy": "modelnet_noisy",
    "unseen": "modelnet_unseen",
    "ICL-NUIM": "icl_nuim",
}
_HARDER = {
    "Noise 0.03": ("modelnet_noisy", "data.pairs.noise=0.03"),
    "5% outliers": ("modelnet_noisy", "data.pairs.outliers=0.05"),
    "`modelnet_partial`": ("modelnet_partial",),
    "`modelnet_resampled`": ("modelnet_resampled",),
}
_CURVE_STRETCHES = ((1, 500), (501, 1000), (1001, 2000), (2001, None))
_SPIKE_FACTOR = 10


def shipped(study: Study) -> None:
    run = study.shipped()
    metrics = run.metrics()
    rows = [
        [label, figure_text(metrics[f"test/{prefix}rmse"]), f"{metrics[f'test/{prefix}recall']:.3f}"]
        for label, prefix in (("Network alone", ""), ("Refined", "refined_"))
    ]
    sure, wrong = (f"{metrics[name]:.1%}" for name in ("test/sure", "test/sure_but_wrong"))
    summary = f"The verdict is `sure` on {sure} of the pairs, and `sure` but wrong on {wrong}."
    table = markdown_table([f"All {pair_count(run):,} test pairs", "RMSE", "Recall"], rows)
    fill_section(ROOT / "docs/results/registration-paper.md", "shipped", f"{table}\n\n{summary}")
    keep("shipped", [run])


def errors(study: Study) -> None:
    models = [model for model in LABELS if model not in ("ce", "ma_pn")]
    runs = {model: [study.scored(model, name) for name in _PAPER_SETS.values()] for model in models}
    rows = [[LABELS[model], _training(study, model), *map(_error_and_recall, runs[model])] for model in models]
    publish("errors", ["RMSE / recall", "Steps", *_PAPER_SETS], rows, [run for row in runs.values() for run in row])


def small_angles(study: Study) -> None:
    runs = {model: study.small_angles(model) for model in ("icp", "icp_plane", *LEARNED_BASELINES)}
    rows = [[LABELS[model], run.record()["steps"] or "", _error_and_recall(run)] for model, run in runs.items()]
    publish("small_angles", ["Method", "Steps", "RMSE / recall"], rows, list(runs.values()))


def ablation(study: Study) -> None:
    runs = study.ablation()
    metrics = pd.DataFrame([run.metrics() for run in runs], [model_and_seed(run) for run in runs])
    metrics.index = pd.MultiIndex.from_tuples(metrics.index)
    rows = []
    for model in MIXTURES:
        own = metrics.loc[model]
        # A seed fixes the test pairs as well as the training, so differences are taken seed by seed.
        gain = own["test/rmse"] - metrics.loc["pn"]["test/rmse"]
        cells = [mean_and_spread(own[name].mean(), own[name].std()) for name in ("test/rmse", "test/median_rmse")]
        difference = "" if model == "pn" else ", ".join(f"{value:+.4f}" for value in gain)
        rows.append([LABELS[model], *cells, f"{own['test/recall'].mean():.3f}", difference])
    publish("ablation", ["Network", "RMSE", "Median", "Recall", "RMSE minus PN's, by seed"], rows, runs)


def limits(study: Study) -> None:
    models = (SHIPPED, "fgr", "principal_axes", "auto_register")
    runs = {label: [study.scored(model, *protocol) for model in models] for label, protocol in _HARDER.items()}
    rows = []
    for label, row in runs.items():
        network = row[0].metrics()
        recalls = [f"{run.metrics()['test/recall']:.2f}" for run in row]
        rows.append([label, recalls[0], f"{network['test/refined_recall']:.2f}", *recalls[1:]])
    header = ["Recall", LABELS[SHIPPED], "and refined", *(LABELS[model] for model in models[1:])]
    publish("limits", header, rows, [run for row in runs.values() for run in row])


def curves(study: Study) -> None:
    runs = {LABELS[model]: study.curves(model) for model in ("pn", "ma_ce")}
    tables = {label: pd.read_csv(run.curves_file) for label, run in runs.items()}
    save_figure(curve_chart(tables, "train/loss"), "curves")
    rows = []
    for label, table in tables.items():
        losses = [table.set_index("step")["train/loss"].loc[first:last] for first, last in _CURVE_STRETCHES]
        rows.append(
            [label, *(f"{loss.median():.1e}, {(loss > _SPIKE_FACTOR * loss.median()).mean():.0%}" for loss in losses)]
        )
    stretches = [f"{first} to {last or 'the end'}" for first, last in _CURVE_STRETCHES]
    publish("curves", ["Median loss, spikes", *stretches], rows, list(runs.values()))


def pairs(study: Study) -> None:
    run = study.shipped()
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    panels = figure.subplots(2, 3, subplot_kw={"projection": "3d"})
    chosen = examples(pd.read_csv(run.samples_file), build(run.config()["data"]))
    for column, (label, row, source, target, pose) in enumerate(chosen):
        titles = (f"{label}: {row['name']}", f"error {figure_text(row['rmse'])}")
        for axes, moved, title in zip(panels[:, column], (source, apply_pose(pose, source)), titles, strict=True):
            for cloud, colour in ((target, TARGET_COLOUR), (moved, SOURCE_COLOUR)):
                axes.plot(*cloud.T, ".", markersize=1.5, color=np.divide(colour, 255))
            axes.set(title=title, xlim=(-0.7, 0.7), ylim=(-0.7, 0.7), zlim=(-0.7, 0.7), box_aspect=(1, 1, 1))
            axes.set_axis_off()
    save_figure(figure, "pairs")


TABLES: Mapping[str, Callable[[Study], None]] = {
    make.__name__: make
    for make in (
        shipped,
        errors,
        small_angles,
        ablation,
        limits,
        curves,
        pairs,
        partial,
        partial_ablation,
        partial_proposer,
    )
}


def _training(study: Study, model: str) -> str:
    if model == SHIPPED:
        return "`hour`"
    return f"{study.trained(model).record()['steps']:,}" if model in MIXTURES + LEARNED_BASELINES else ""


def _error_and_recall(run: RunFolder) -> str:
    error, recall = (run.metrics()[name] for name in ("test/rmse", "test/recall"))
    return f"{'< 0.0001' if error < 1e-4 else f'{error:.4f}' if error < 0.1 else f'{error:.2f}'} / {recall:.2f}"
