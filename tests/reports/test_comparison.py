"""Comparisons of run folders that are written here by hand, from a stored one."""

import json
import re
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from alignlab.cli import main
from alignlab.reports import comparison
from alignlab.reports.charts import MOST_CURVE_POINTS, mean_curve_chart, on_common_steps
from alignlab.reports.paper_tables import latex_table
from alignlab.runner.run_folder import RunFolder, finished_runs

OLD_RUN = Path(__file__).parents[1] / "stored" / "format_1" / "run"
TODAY = {
    "names.optimizer": "adam",
    "names.scheduler": "cosine",
    "names.callbacks": None,
    "optimizer": {"_target_": "torch.optim.Adam", "lr": 0.001},
    "scheduler": {"_target_": "torch.optim.lr_scheduler.CosineAnnealingLR", "T_max": 2},
    "callbacks": {},
}
SGD = {"names.optimizer": "sgd", "optimizer": {"_target_": "torch.optim.SGD", "lr": 0.1, "momentum": 0.9}}
STOPPING = {"names.callbacks": ["early_stopping"], "callbacks": {"early_stopping": {"patience": 3, "mode": "min"}}}
ICP = {"names.model": "icp", "model": {"_target_": "Icp"}}


@pytest.fixture
def write_run(tmp_path):
    """Each run is newer than the last. `changes` go to its config, and further keywords to its record."""
    numbers = count()

    def write(changes=(), seed=0, rmse=1.0, curves=None, code="c" * 64, data="d" * 64, **facts):
        number, old = next(numbers), RunFolder(OLD_RUN)
        config = json.loads(json.dumps(old.config()))
        for key, value in {**TODAY, "seed": seed, "data.seed": seed, **dict(changes)}.items():
            *parents, last = key.split(".")
            node = config
            for parent in parents:
                node = node[parent]
            node[last] = json.loads(json.dumps(value))
        run = RunFolder(tmp_path / f"run{number}")
        run.path.mkdir()
        run.config_file.write_text(yaml.safe_dump(config, sort_keys=False))
        started = f"2027-01-01T00:{number:02}:00+00:00"
        run.write_record(old.record() | {"started": started, "fingerprints": {"code": code, "data": data}} | facts)
        run.write_metrics({"test/rmse": rmse})
        shutil.copy(old.samples_file, run.samples_file)
        if curves is not None:
            pd.DataFrame(curves).to_csv(run.curves_file, index=False)
        return run

    return write


@pytest.fixture
def compare(tmp_path):
    return lambda: comparison.compare_runs(finished_runs(tmp_path), tmp_path)


def labels(table):
    """The columns between the model and the number of runs."""
    return list(table.columns[2 : table.columns.get_loc("runs")])


@pytest.mark.parametrize(
    ("changes", "facts", "columns"),
    [
        (SGD, {}, ["optimizer"]),
        ({"optimizer.lr": 0.01}, {}, ["optimizer.lr"]),
        ({"names.scheduler": None, "scheduler": None}, {}, ["scheduler"]),
        (STOPPING, {}, ["callbacks"]),
        ({"trainer.accumulate_grad_batches": 4}, {}, ["trainer.accumulate_grad_batches"]),
        ({**SGD, "trainer.gradient_clip_val": 0.5}, {}, ["optimizer", "trainer.gradient_clip_val"]),
        ({}, {"precision": "bf16-mixed"}, ["trainer.precision"]),
        ({"budget.registration.epochs": 9, "trainer.max_epochs": 9}, {}, ["budget.registration.epochs"]),
        ({"names.budget": "quick", "budget.registration.epochs": 9, "trainer.max_epochs": 9}, {}, ["budget"]),
        ({}, {"code": "e" * 64}, ["code version"]),
        ({}, {"data": "d" * 63 + "e"}, ["data version"]),
    ],
)
def test_what_changes_a_result_makes_another_row(write_run, compare, changes, facts, columns):
    write_run(seed=0)
    write_run(changes, seed=1, **facts)
    table = compare()
    assert (labels(table), list(table["runs"])) == (columns, [1, 1])


def test_where_a_run_was_made_and_logged_does_not(write_run, compare):
    write_run({"callbacks": {"best": {"dirpath": "a"}}}, seed=0, rmse=1)
    elsewhere = {
        "callbacks": {"best": {"dirpath": "b"}},
        "logger": {"wandb": {"project": "mine"}},
        "output_dir": "b",
        "trainer.accelerator": "cuda",
        "trainer.devices": 4,
        "trainer.strategy": {"_target_": "DDPStrategy"},
        "trainer.precision": "32-true",
    }
    write_run(elsewhere, seed=1, rmse=3)
    (row,) = compare().to_dict("records")
    assert (row["runs"], row["test/rmse"], row["test/rmse_std"]) == (2, 2, pytest.approx(2**0.5))


def test_a_solver_beside_a_network_adds_no_column_about_training(write_run, compare):
    write_run(precision="bf16-mixed")
    write_run({**ICP, **SGD})
    assert labels(compare()) == []


def test_an_optimiser_does_not_hide_that_models_were_tested_differently(write_run, compare):
    write_run()
    write_run({"names.model": "dcp", **SGD, "data.pairs.noise": 0.0})
    assert labels(compare()) == ["optimizer", "data.pairs.noise"]


def test_versions_of_a_setting_stand_together_newest_first(write_run, compare, tmp_path):
    shutil.copytree(OLD_RUN, tmp_path / "old", ignore=shutil.ignore_patterns("*.ckpt", "curves.csv"))
    write_run(code="b" * 64)
    write_run(ICP, code="b" * 64)
    write_run(code="a" * 64)
    table = compare()
    assert labels(table) == ["code version"]
    assert list(table["model"]) == ["ma_ce", "ma_ce", "ma_ce", "icp"]
    assert list(table["code version"]) == ["aaaaaaaa", "bbbbbbbb", "unrecorded", "bbbbbbbb"]


def test_a_seed_counts_once_by_its_newest_run(write_run, compare, capsys):
    for seed, rmse in [(0, 100), (1, 1), (0, 3)]:
        write_run(seed=seed, rmse=rmse)
    assert compare()[["runs", "test/rmse"]].to_numpy().tolist() == [[2, 2]]
    assert "1 left out" in capsys.readouterr().out


def test_runs_that_differ_in_the_datas_seed_alone_are_replicates(write_run, compare):
    write_run()
    write_run({"data.seed": 1})
    assert list(compare()["runs"]) == [2]


def test_a_checkpoint_that_was_replaced_is_another_setting(write_run, compare):
    for digest in "ab":
        write_run({"train": False}, started_from={"path": "model.ckpt", "sha256": digest * 64})
    table = compare()
    assert (labels(table), list(table["trained on"])) == (["ckpt sha256"], ["shapes, smoke"] * 2)


def test_a_seed_without_a_score_is_not_averaged_away(write_run, compare):
    write_run(seed=0)
    write_run(seed=1, rmse=float("nan"))
    assert compare()["test/rmse"].isna().all()


def test_each_row_states_its_budget_steps_and_test_size(write_run, compare, tmp_path):
    write_run(seed=0, steps=1000)
    write_run(seed=1, steps=1500)
    write_run(ICP).samples_file.write_text('id,name\n0,"two\nlines"\n1,b\n2,c\n')
    assert list(compare()["test size"]) == [2, 3]
    cells = "|".join(re.findall("<td.*?>(.*?)</td>", (tmp_path / "comparison.html").read_text(encoding="utf-8")))
    assert "smoke|1,000 to 1,500|2" in cells
    assert "smoke||3" in cells


def test_the_page_draws_the_mean_and_range_of_all_seeds(write_run, compare, monkeypatch):
    for seed, losses in enumerate([[1, 2], [2, 4], [6, 6]]):
        write_run(seed=seed, curves={"step": [1, 2], "train/loss": losses})
    sections = []
    monkeypatch.setattr(comparison, "write_page", lambda path, title, own: sections.extend(own))
    compare()
    ((axes,),) = [figure.axes for section in sections for figure in section.images]
    assert axes.lines[0].get_xydata().tolist() == [[1, 3], [2, 4]]
    assert set(map(tuple, axes.collections[0].get_paths()[0].vertices)) == {(1, 1), (1, 6), (2, 2), (2, 6)}


def test_runs_of_other_lengths_and_validation_steps_are_interpolated_but_never_extended():
    tables = [
        pd.DataFrame({"step": [10, 15, 40], "val/error": [1, np.nan, 4]}),
        pd.DataFrame({"step": [20, 60], "val/error": [4, 8]}),
    ]
    complete, everywhere = mean_curve_chart({"a": tables}, "val/error").axes[0].lines
    np.testing.assert_array_equal(complete.get_xydata(), [[10, np.nan], [20, 3], [40, 5], [60, np.nan]])
    assert (list(everywhere.get_ydata()), everywhere.get_linestyle()) == ([1, 3, 5, 8], "--")


def test_a_long_curve_is_averaged_over_stretches():
    steps = np.arange(1, 10 * MOST_CURVE_POINTS + 1)
    runs = on_common_steps([pd.DataFrame({"step": steps, "loss": 2 * steps + (-1) ** steps})], "loss")
    assert len(runs) == MOST_CURVE_POINTS
    np.testing.assert_allclose(runs[0], 2 * runs.index)


def test_curves_that_are_missing_or_not_finite_leave_the_others_drawn(write_run, compare, tmp_path):
    write_run(curves={"step": [1, 2], "train/loss": [np.inf, -1], "val/error": [np.nan, np.nan]})
    write_run(SGD, curves={"step": []})
    write_run({"names.model": "_$mine_^$"}, curves={"step": [1], "train/loss": [1]})
    compare()
    assert (tmp_path / "comparison.html").read_text(encoding="utf-8").count("<img") == 2


def with_samples(run, right, scenes="a"):
    samples = pd.DataFrame({"id": range(len(right)), "name": "pair", "scene": scenes, "right": right})
    samples.to_csv(run.samples_file, index=False)
    run.write_record(run.record() | {"averaged_columns": {"recall": "right"}})
    by_scene = samples.groupby("scene")["right"].mean().mean()
    run.write_metrics({"test/recall": samples["right"].mean(), "test/recall_scene_mean": by_scene})


def test_intervals_are_students_and_names_stay_text_in_latex_and_markdown(write_run, compare, tmp_path):
    for seed, rmse in enumerate([1.0, 2.0, 4.0]):
        write_run({"names.model": "[a_b] & 5% \\input{x}|<i>*y*\n$"}, seed=seed, rmse=rmse)
    low, high = stats.ttest_1samp([1, 2, 4], 0).confidence_interval()
    assert compare().loc[0, "test/rmse_ci95"] == pytest.approx((high - low) / 2)
    latex, markdown = ((tmp_path / f"comparison.{suffix}").read_text(encoding="utf-8") for suffix in ("tex", "md"))
    assert r"& {[}a\_b{]} \& 5\% \textbackslash{}input\{x\}\textbar{}\textless{}i\textgreater{}{*}y{*} \$ &" in latex
    assert r"& 2.3 $\pm$ 3.8 \\" in latex
    assert r"| \[a_b\] \& 5% \\input{x}\|\<i\>\*y\* \$ |" in markdown


def test_the_paired_test_of_right_and_wrong_is_mcnemars(write_run, tmp_path):
    with_samples(write_run(ICP), [False] * 9 + [True] * 31)
    with_samples(write_run(), [True] * 9 + [False] * 2 + [True] * 29)
    with_samples(write_run({"names.experiment": "other"}), [True] * 7)
    assert main(["report", str(tmp_path), "--against", "icp", "--metrics", "recall"]) == 0
    p_values = pd.read_csv(tmp_path / "comparison.csv")["test/recall_p"]
    assert p_values.tolist() == pytest.approx([np.nan, stats.binomtest(9, 11).pvalue, np.nan], nan_ok=True)
    assert "| 0.950 | 0.065 |" in (tmp_path / "comparison.md").read_text(encoding="utf-8")


def test_a_row_is_tested_against_its_own_experiments_baseline_and_never_on_another_dataset(write_run, tmp_path):
    for experiment, right in (("clean", 8), ("noisy", 2)):
        with_samples(write_run({**ICP, "names.experiment": experiment}), [True] * right + [False] * (8 - right))
        with_samples(write_run({"names.experiment": experiment}), [True] * 8)
    with_samples(other := write_run({"names.experiment": "other"}), [False] * 8)
    other.write_record(other.record() | {"data": {"dataset": "another"}})
    table = comparison.compare_runs(finished_runs(tmp_path), tmp_path, metrics=["recall"], against="icp")
    assert table["test/recall_p"].tolist() == pytest.approx([np.nan, 1, np.nan, 2 / 2**6, np.nan], nan_ok=True)


def test_a_row_is_tested_on_other_data_only_where_that_data_is_named(write_run, tmp_path, capsys):
    for noise, right in ((0.0, 8), (0.1, 2)):
        for model in (ICP, {}):
            with_samples(write_run({**model, "data.pairs.noise": noise}), [True] * right + [False] * (8 - right))
    with_samples(write_run({"names.experiment": "other"}), [False] * 8)

    def p_values(against):
        table = comparison.compare_runs(finished_runs(tmp_path), tmp_path, metrics=["recall"], against=against)
        return table["test/recall_p"].fillna(-1).tolist()

    assert p_values("icp") == [-1, 1, -1, 1, -1]
    assert "a row of icp with the same data" in capsys.readouterr().out
    assert p_values("model=icp,data.pairs.noise=0.0") == pytest.approx([-1, 1, 2 / 2**6, 2 / 2**6, -1])


def test_a_table_of_many_metrics_is_turned_to_fit_the_page():
    table = pd.DataFrame({"model": ["a", "b"]} | {f"metric{n}": [f"0.{n}", f"1.{n}"] for n in range(10)})
    assert "{lrr}\n\\toprule\nmodel & a & b \\\\\n\\midrule\nmetric0 & 0.0 & 1.0" in latex_table(table, 1, "")
    assert "model & metric0 & metric1 \\\\" in latex_table(table.iloc[:, :3], 1, "")


def test_a_mean_over_scenes_is_tested_with_each_scenes_weight(write_run, tmp_path):
    """Six wins among twelve pairs of one scene are worth as much as one loss among two of the other."""
    scenes = ["a"] * 12 + ["b"] * 2
    with_samples(write_run(ICP), [False] * 6 + [True] * 8, scenes)
    with_samples(write_run(), [True] * 13 + [False], scenes)
    metrics = ["recall", "recall_scene_mean"]
    table = comparison.compare_runs(finished_runs(tmp_path), tmp_path, metrics=metrics, against="model=icp")
    assert table.loc[1, [f"test/{name}_p" for name in metrics]].tolist() == pytest.approx([0.125, 1], abs=0.04)


@pytest.mark.parametrize(
    ("option", "message"),
    [("--against=fgr", "names no row"), ("--against=ma_ce", "give optimizer=VALUE too"), ("--metrics=rmes", "'rmse'")],
)
def test_a_wrong_row_or_metric_gets_one_line(write_run, tmp_path, capsys, option, message):
    write_run()
    write_run(SGD)
    assert main(["report", str(tmp_path), option]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert main(["report", str(tmp_path), "--against=model=ma_ce,optimizer=sgd"]) == 0
