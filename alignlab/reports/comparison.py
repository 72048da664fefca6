"""One table a task for many runs: the mean and spread over seeds of runs that are otherwise the same."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from alignlab.core.errors import InputError, unknown_name
from alignlab.core.files import atomic_paths, write_text
from alignlab.core.number_text import mean_and_spread
from alignlab.reports.charts import CURVES, CURVES_MEANING, MOST_CURVE_POINTS, mean_curve_chart
from alignlab.reports.glossary import metric_meanings
from alignlab.reports.page import Section, Table, write_page
from alignlab.reports.paper_tables import latex_table, markdown_table
from alignlab.reports.replicates import Replicates, Run, group_replicates
from alignlab.reports.significance import half_interval, is_named, paired_tests
from alignlab.reports.tables import write_csv
from alignlab.runner.run_folder import RunFolder

# As many as there are colours.
_MOST_CURVES = 10
_TABLE_NOTE = (
    "The mean over runs that differ only in their seed, ± the standard deviation. "
    "The test size is the number of problems, such as pairs, subsets or splits, on which each run was scored."
)
_PAPER_NOTE = "Means over the runs' seeds, ± half the 95% confidence interval where there are several."
_TEST_NOTE = "Each p is that of a two-sided paired permutation test against {}, over the test problems."
_UNTESTED_NOTE = "A p needs a metric that is a mean over the problems, and a row of {} with the same data."
_CURVES_NOTE = (
    f"{CURVES_MEANING} "
    "Each line is the mean over seeds, and its band reaches from the lowest seed to the highest. "
    "It is dashed where only some of the seeds have values. "
    f"Curves of over {MOST_CURVE_POINTS} points are averaged over equal stretches of steps."
)


def compare_runs(
    runs: Sequence[RunFolder],
    folder: Path,
    failures: Mapping[str, str] | None = None,
    metrics: Sequence[str] = (),
    against: str | None = None,
) -> pd.DataFrame:
    """Print the comparison, write it as `comparison.csv`, `.html`, `.tex` and `.md`, and return it.

    Args:
        metrics: Those to show, in place of each task's headline.
        against: The row with which the others are compared by a paired test: a model, or `COLUMN=VALUE,...`.

    Returns:
        A row for each setting: what tells it from the others, the number of `runs`, its `budget`, the mean number of
        training `steps`, its `test size`, and each metric's mean; under `NAME_std` its sample standard deviation, under
        `NAME_ci95` half its confidence interval, and under `NAME_p` the paired test's p.
    """
    by_task: dict[str, list[Run]] = {}
    for run in map(Run.read, runs):
        by_task.setdefault(run.config["task"]["name"], []).append(run)
    grouped = {task: group_replicates(own) for task, own in sorted(by_task.items())}
    chosen = [f"test/{name.removeprefix('test/')}" for name in metrics]
    _check_choices([setting for settings in grouped.values() for setting in settings], chosen, against)
    tables, sections, texts, papers = [], [], [], []
    for task, settings in grouped.items():
        table, shown, for_paper = _tables(settings, chosen, against)
        tables.append(table)
        tested = _TEST_NOTE.format(against) if any(column.endswith("_p") for column in table) else ""
        papers.append((for_paper, len(settings[0].labels), f"{task.capitalize()}. {_PAPER_NOTE} {tested}"))
        untested = _UNTESTED_NOTE.format(against) if against else ""
        remark = " ".join(filter(None, [_remark_on_repeats(settings), tested, untested]))
        terms = metric_meanings(task, shown)
        definitions = "".join(f"{term}: {meaning}\n" for term, meaning in terms.items())
        texts.append(f"{shown.to_string(index=False)}\n\n{definitions}{remark}".rstrip())
        results = Table(list(shown), shown.to_numpy().tolist())
        sections.append(Section(task.capitalize(), f"{_TABLE_NOTE} {remark}".rstrip(), results, terms=terms))
        sections += _curves(f"Training curves: {task}", settings)
        sections.append(Section(f"Runs: {task}", links=_links(settings, folder)))
    if failures:
        sections.insert(0, Section("Failed jobs", table=Table(["job", "error"], list(failures.items()))))

    table = pd.concat(tables, ignore_index=True)
    files = [folder / f"comparison.{suffix}" for suffix in ("csv", "html", "tex", "md")]
    with atomic_paths(files, unnamed=files, tell=logging.getLogger(__name__).warning) as (table_file, page, tex, md):
        write_csv(table, table_file)
        write_page(page, f"Comparison: {folder.resolve().name}", sections)
        for file, as_text in ((tex, latex_table), (md, markdown_table)):
            write_text(file, "\n".join(as_text(*paper) for paper in papers))
    print("", *texts, f"Comparison: {folder / 'comparison.html'}", sep="\n\n")
    return table


def _check_choices(settings: Sequence[Replicates], metrics: Sequence[str], against: str | None) -> None:
    known = {name for setting in settings for run in setting.runs for name in run.folder.metrics()}
    for name in (name for name in metrics if name not in known):
        raise unknown_name("metric", name.removeprefix("test/"), (own.removeprefix("test/") for own in known))
    if against is not None and not any(is_named(setting, against) for setting in settings):
        models = ", ".join(dict.fromkeys(setting.labels["model"] for setting in settings))
        raise InputError(f"--against {against} names no row; give one of {models}, or COLUMN=VALUE as the table shows")


def _tables(
    settings: Sequence[Replicates], chosen: Sequence[str], against: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """One task's rows with every metric; and as text with the chosen or headline ones, for a screen and a paper."""
    facts = pd.DataFrame(map(_facts, settings)).fillna("")
    runs = [run for setting in settings for run in setting.runs]
    rows = pd.Series([row for row, setting in enumerate(settings) for _ in setting.runs])
    sizes = pd.DataFrame(map(_sizes, runs), dtype=float).dropna(axis=1, how="all").groupby(rows)
    metrics = pd.DataFrame([run.folder.metrics() for run in runs]).groupby(rows)
    means, spreads = metrics.agg(pd.Series.mean, skipna=False), metrics.agg(pd.Series.std, skipna=False)
    intervals = metrics.agg(half_interval)
    headline = chosen or [f"test/{name}" for run in runs for name in run.config["task"]["headline"]]
    names = [name for name in dict.fromkeys(headline) if name in means]
    p_values = paired_tests(settings, against, names).dropna(axis=1, how="all") if against else pd.DataFrame()
    figures = [means, spreads.add_suffix("_std"), intervals.add_suffix("_ci95"), p_values.add_suffix("_p")]
    table = pd.concat([facts, sizes.mean().convert_dtypes(), *figures], axis=1)

    shown, least, most = facts.copy(), sizes.min(), sizes.max()
    for name in least:
        shown[name] = list(map(_count_range, least[name], most[name]))
    for_paper = shown[[column for column in (*settings[0].labels, "runs", "test size") if column in shown]].copy()
    for text, margins in ((shown, spreads), (for_paper, intervals)):
        for name in names:
            text[name.removeprefix("test/")] = list(map(mean_and_spread, means[name], margins[name]))
            if name in p_values:
                text[f"p ({name.removeprefix('test/')})"] = list(map(_p_text, p_values[name]))
    return table, shown, for_paper


def _p_text(p: float) -> str:
    return "" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _facts(setting: Replicates) -> dict[str, str | int]:
    run = setting.runs[0]
    # The budget of a run that only scores says nothing of how its weights were trained.
    origin = {"trained on": run.trained_on} if run.trained_on else {}
    return {**setting.labels, "runs": len(setting.runs), "budget": run.config["names"]["budget"], **origin}


def _sizes(run: Run) -> dict[str, int | None]:
    samples = run.folder.samples_file
    return {
        "steps": run.record.get("steps") if run.trained else None,
        "test size": len(pd.read_csv(samples, usecols=[0])) if samples.exists() else None,
    }


def _count_range(least: float, most: float) -> str:
    return "" if pd.isna(least) else f"{least:,.0f}" if least == most else f"{least:,.0f} to {most:,.0f}"


def _remark_on_repeats(settings: Sequence[Replicates]) -> str:
    repeats = sum(len(setting.superseded) for setting in settings)
    return f"Where a seed was run again, only its newest run counts ({repeats} left out)." if repeats else ""


def _curves(title: str, settings: Sequence[Replicates]) -> list[Section]:
    trained = [setting for setting in settings if any(run.folder.curves_file.exists() for run in setting.runs)]
    if not trained:
        return []
    if len(trained) > _MOST_CURVES:
        return [Section(title, f"One chart holds {_MOST_CURVES} settings at most; each run's report has its curves.")]
    curves = {
        name: [pd.read_csv(run.folder.curves_file) for run in setting.runs if run.folder.curves_file.exists()]
        for name, setting in zip(_legend(trained), trained, strict=True)
    }
    logged = {column for tables in curves.values() for table in tables for column in table}
    return [Section(title, _CURVES_NOTE, images=[mean_curve_chart(curves, name) for name in CURVES if name in logged])]


def _legend(settings: Sequence[Replicates]) -> list[str]:
    """Each setting's model, and its labels that the others do not all share."""
    labels = pd.DataFrame([setting.labels for setting in settings])
    differing = [column for column in labels if column != "model" and labels[column].nunique() > 1]
    return [
        ", ".join([own["model"], *(f"{column}={own[column]}" for column in differing if own[column])])
        for own in labels.to_dict("records")
    ]


def _links(settings: Sequence[Replicates], folder: Path) -> dict[str, str]:
    links = {}
    for name, setting in zip(_legend(settings), settings, strict=True):
        for runs, remark in ((setting.runs, ""), (setting.superseded, " (left out: its seed was run again)")):
            for run in runs:
                report = Path(os.path.relpath(run.folder.report, folder)).as_posix()
                links[f"{name}, seed {run.config['seed']}: {report}{remark}"] = f"./{quote(os.fsencode(report))}"
    return dict(sorted(links.items()))
