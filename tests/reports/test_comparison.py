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

from alignlab.reports import comparison
from alignlab.reports.charts import MOST_CURVE_POINTS, mean_curve_chart, on_common_steps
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
    cells = "|".join(re.findall("<td.*?>(.*?)</td>", (tmp_path / "comparison.html").read_text()))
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
    assert (tmp_path / "comparison.html").read_text().count("<img") == 2
