"""The paper's tables: the runs behind each, and its Markdown from their stored results."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.harness import Interval, Row, Settings, markdown_table, paired_interval
from benchmarks.papers.registration.study import (
    LABELS,
    LEARNED_BASELINES,
    MIXTURES,
    PAPER_SETS,
    Study,
    compared,
    difference,
    result,
    with_pair_counts,
)

SEEDS = (0, 1)
PAPER_BASELINES = ("icp", "icp_plane", "fgr", *LEARNED_BASELINES, "pn")
_BESIDE_THE_PAPER = ("ma_ce_geometric", "principal_axes", "auto_register")


def errors(settings: Settings) -> Iterator[Row]:
    study = Study(settings)
    for method in settings.pick([*PAPER_BASELINES, "ma_ce", *_BESIDE_THE_PAPER], smoke=["icp", "ma_ce"]):
        for name, experiment in settings.few(PAPER_SETS.items()):
            yield compared(study.scored(method, experiment), study.scored("ma_ce", experiment), method=method, set=name)


def errors_table(rows: pd.DataFrame) -> str:
    methods = rows.groupby("method", sort=False)
    lines = [[LABELS[method], _steps(own), *errors_and_recalls(own)] for method, own in methods]
    return with_pair_counts(markdown_table(["RMSE / recall", "Steps", *rows["set"].unique()], lines), rows)


def small_angles(settings: Settings) -> Iterator[Row]:
    for method in settings.pick(["icp", "icp_plane", *LEARNED_BASELINES], smoke=["icp_plane"]):
        run = Study(settings).scored(method, "modelnet_noisy", "data.pairs.max_angle=45")
        yield result(run, method=method)


def small_angles_table(rows: pd.DataFrame) -> str:
    methods = rows.groupby("method", sort=False)
    lines = [[LABELS[method], _steps(own), *errors_and_recalls(own)] for method, own in methods]
    return with_pair_counts(markdown_table(["Method", "Steps", "RMSE / recall"], lines), rows)


def ablation(settings: Settings) -> Iterator[Row]:
    study = Study(settings)
    for model in settings.pick(MIXTURES, smoke=["pn", "ma_ce"]):
        for name, experiment in settings.few(PAPER_SETS.items()):
            yield compared(study.scored(model, experiment), study.scored("pn", experiment), set=name)


def ablation_table(rows: pd.DataFrame) -> str:
    lines = [
        [LABELS[model], *(_error_and_difference(row) for _, row in own.iterrows())]
        for model, own in rows.groupby("model", sort=False)
    ]
    return with_pair_counts(markdown_table(["RMSE (minus PN's)", *rows["set"].unique()], lines), rows)


def full_schedule(settings: Settings) -> Iterator[Row]:
    """Meant for `--budget paper` on a GPU. A row holds the four networks' errors on one test pair."""
    for seed in settings.few(SEEDS):
        models = settings.pick(MIXTURES, smoke=["pn", "ma_ce"])
        runs = {
            model: Study(settings).on_all_unseen_pairs(model, f"seed={seed}", f"test_seed={seed}") for model in models
        }
        for pair in range(len(runs["pn"].samples)):
            yield {"seed": seed, "pair": pair} | {
                model: f"{run.samples['rmse'][pair]:.4g}" for model, run in runs.items()
            }


def differences_from_pn(rows: pd.DataFrame, model: str) -> dict[int, Interval]:
    """By seed, of the rows of `full_schedule`. A seed fixes the test pairs as well as the training."""
    seeds = rows.dropna(subset=[model, "pn"]).groupby("seed")
    return {seed: paired_interval(own[model], own["pn"]) for seed, own in seeds}


def full_schedule_table(rows: pd.DataFrame) -> str:
    seeds, lines = rows["seed"].unique(), []
    for model in (model for model in MIXTURES if model in rows):
        means, differences = rows.groupby("seed")[model].mean(), differences_from_pn(rows, model)
        cells = {seed: f"{mean:.4f}" for seed, mean in means.dropna().items()}
        cells |= {seed: f"{cells[seed]} ({gap:.4f})" for seed, gap in differences.items() if model != "pn"}
        lines.append([LABELS[model], *(cells.get(seed, "not run") for seed in seeds)])
    table = markdown_table(["RMSE (minus PN's)", *(f"Seed {seed}" for seed in seeds)], lines)
    return f"{table}\n\n{rows['pair'].nunique():,} test pairs a run."


def errors_and_recalls(rows: pd.DataFrame) -> Iterator[str]:
    for error, recall in rows[["test/rmse", "test/recall"]].to_numpy():
        yield f"{_error_text(error)} / {recall:.2f}"


def _error_and_difference(row: pd.Series) -> str:
    # On clean pairs the errors are rounding, and their differences would all print as zero.
    has_difference = row["model"] != "pn" and row["test/rmse"] >= 1e-4
    return _error_text(row["test/rmse"]) + (f" ({difference(row):.4f})" if has_difference else "")


def _error_text(error: float) -> str:
    return "< 0.0001" if error < 1e-4 else f"{error:.4f}" if error < 0.1 else f"{error:.2f}"


def _steps(rows: pd.DataFrame) -> str:
    return f"{rows['steps'].iloc[0]:,}" if rows["steps"].iloc[0] else ""
