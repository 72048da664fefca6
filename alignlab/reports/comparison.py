"""One table a task for many runs: the mean and spread over seeds of runs that are otherwise the same."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from matplotlib.figure import Figure

from alignlab.core.files import atomic_paths
from alignlab.reports.charts import CURVES, curve_chart
from alignlab.reports.page import Section, Table, write_page
from alignlab.reports.tables import figure_text, write_csv
from alignlab.runner.configs import flatten
from alignlab.runner.recipes import CHOICES
from alignlab.runner.run_folder import RunFolder

_MOST_CURVES = 10
_NOTE = "The mean over runs that differ only in their seed, ± the standard deviation."


def compare_runs(runs: Sequence[RunFolder], folder: Path, failures: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Print the comparison, write it as `comparison.csv` and `comparison.html`, and return it.

    Returns:
        A row for each setting: what tells it from the others, the number of `runs`, and each metric's mean and,
        under `NAME_std`, its sample standard deviation.
    """
    by_task: dict[str, list[RunFolder]] = {}
    for run in runs:
        by_task.setdefault(run.config()["task"]["name"], []).append(run)
    tables, sections, texts = [], [], []
    for task, own in sorted(by_task.items()):
        labels = _labels(own)
        table, shown = _tables(own, labels)
        tables.append(table)
        texts.append(shown.to_string(index=False))
        results = Table(list(shown), shown.to_numpy().tolist())
        sections.append(Section(task.capitalize(), _NOTE, results, _curves(own, labels), links=_links(own, folder)))
    if failures:
        sections.append(Section("Failed jobs", table=Table(["job", "error"], list(failures.items()))))

    table = pd.concat(tables, ignore_index=True)
    files = [folder / "comparison.csv", folder / "comparison.html"]
    with atomic_paths(files, unnamed=files, tell=logging.getLogger(__name__).warning) as (table_file, page):
        write_csv(table, table_file)
        write_page(page, f"Comparison: {folder.resolve().name}", sections)
    print("", *texts, f"Comparison: {folder / 'comparison.html'}", sep="\n\n")
    return table


def _tables(runs: Sequence[RunFolder], labels: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One task's rows with every metric, and the same as text with the task's headline metrics only."""
    metrics = pd.DataFrame([run.metrics() for run in runs])
    groups = metrics.groupby([labels[column] for column in labels], sort=False)
    means, spreads = groups.mean(skipna=False), groups.std(skipna=False)
    table = pd.concat([groups.size().rename("runs"), means, spreads.add_suffix("_std")], axis=1).reset_index()

    headline = dict.fromkeys(f"test/{name}" for run in runs for name in run.config()["task"]["headline"])
    shown = table[[*labels, "runs"]].copy()
    for name in (name for name in headline if name in means):
        shown[name.removeprefix("test/")] = list(map(mean_and_spread, means[name], spreads[name]))
    return table, shown


def mean_and_spread(mean: float, spread: float) -> str:
    if pd.isna(mean):
        return ""
    return figure_text(mean) if pd.isna(spread) else f"{figure_text(mean)} ± {spread:.2g}"


def _labels(runs: Sequence[RunFolder]) -> pd.DataFrame:
    """For each run, its experiment and model, and whatever else tells it from a run of another setting."""
    settings = pd.DataFrame([_settings(run) for run in runs]).fillna("")
    columns = ["experiment", "model", *(["budget"] if settings["budget"].nunique() > 1 else [])]
    # A setting earns a column where the columns so far do not imply it. A model's name implies its own settings only:
    # two models that were tested on different pairs must not look comparable.
    for key in settings:
        context = [column for column in columns if _is_about_model(key) or not _is_about_model(column)]
        if key not in columns and settings.groupby(context)[key].nunique().max() > 1:
            columns.append(key)
    return settings[columns]


def _is_about_model(key: str) -> bool:
    return key.split(".")[0] in ("model", "ckpt")


def _settings(run: RunFolder) -> dict[str, str]:
    config, record = run.config(), run.record()
    names = {group: config["names"][group] for group in CHOICES}
    start = record["started_from"]
    trained = record["checkpoint"]["trained_with"]
    values: dict[str, Any] = {
        **names,
        "experiment": names["experiment"] or names["data"],
        "trained on": f"{trained['experiment'] or trained['data']}, {trained['budget']}"
        if not config["train"] and start
        else "",
        **flatten({group: config[group] for group in ("model", "data", "budget", "task", "trainer")}),
        "ckpt": start["path"] if start else "",
        "data copy": record["data"].get("path", ""),
    }
    ignored = ("seed", "data_dir", "cache_dir")
    return {key: str(value) for key, value in values.items() if key.rpartition(".")[2] not in ignored}


def _curves(runs: Sequence[RunFolder], labels: pd.DataFrame) -> list[Figure]:
    # One run stands for each setting.
    trained = {
        " ".join(label): run for run, label in zip(runs, labels.to_numpy(), strict=True) if run.curves_file.exists()
    }
    if not 0 < len(trained) <= _MOST_CURVES:
        return []
    curves = {label: pd.read_csv(run.curves_file) for label, run in trained.items()}
    return [curve_chart(curves, column) for column in CURVES]


def _links(runs: Sequence[RunFolder], folder: Path) -> dict[str, str]:
    reports = {Path(os.path.relpath(run.report, folder)).as_posix() for run in runs}
    return {report: f"./{quote(report)}" for report in sorted(reports)}
