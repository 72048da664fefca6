import json
from pathlib import Path

import pandas as pd
import pytest
import torch

import alignlab
from alignlab.cli import main
from alignlab.runner.gpus import own_gpu

TWO_SEEDS = ["model=centroids", "seed=0,1", "output_dir=my sweep"]


@pytest.mark.slow
@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_crash_loses_no_other_job_and_a_second_sweep_finishes_the_rest(command, plugin, assert_same_training):
    sweep = ["model=crashing,tiny,centroids", "trainer=cpu", "output_dir=sweep"]
    assert "2 of 3 jobs failed" in command("-m", *sweep, FAULT="SIGKILL", code=1)
    assert list(pd.read_csv("sweep/comparison.csv")["model"]) == ["centroids"]
    assert "model=crashing" in Path("sweep/comparison.html").read_text(encoding="utf-8")
    (finished,) = Path("sweep").glob("*/metrics.json")
    written = finished.stat().st_mtime_ns

    table = alignlab.sweep(["experiment=small", "model=tiny,centroids", *sweep[1:]], plugin)
    assert list(table["model"]) == ["tiny", "centroids"]
    assert finished.stat().st_mtime_ns == written
    (resumed,) = Path("sweep").glob("*tiny*")
    assert json.loads((resumed / "run.json").read_text())["resumed"]
    assert_same_training(resumed)


def test_models_that_were_tested_differently_are_marked(run):
    run("model=centroids", "output_dir=runs/a")
    run("model=icp", "data.test_pairs=3", "output_dir=runs/b")
    assert main(["report", "runs"]) == 0
    assert list(pd.read_csv("runs/comparison.csv").columns[:4]) == ["experiment", "model", "data.test_pairs", "runs"]


@pytest.mark.slow
def test_the_slurm_launcher_on_this_machine(command):
    command("-m", *TWO_SEEDS, "hydra/launcher=slurm_local")
    assert list(pd.read_csv("my sweep/comparison.csv")["runs"]) == [2]


@pytest.mark.slow
def test_the_joblib_launcher(start):
    # Not forked: such a process would wait for joblib's idle workers before it ended.
    with start("-m", "experiment=small", *TWO_SEEDS, "hydra/launcher=joblib") as process:
        try:
            output = process.communicate(timeout=300)[0]
        finally:
            process.kill()
    assert process.returncode == 0, output
    assert list(pd.read_csv("my sweep/comparison.csv")["runs"]) == [2]


def test_a_mistyped_value_stops_a_sweep_before_any_job(capsys):
    assert main(["run", "-m", "model=icp,ma_cee"]) == 1
    assert "did you mean 'ma_ce'" in capsys.readouterr().err
    assert not list(Path().glob("outputs/*/*/run.json"))


def test_parallel_jobs_never_share_a_gpu(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    with own_gpu(tmp_path) as first:
        with own_gpu(tmp_path) as second:
            assert (first["CUDA_VISIBLE_DEVICES"], second["CUDA_VISIBLE_DEVICES"]) == ("4", "6")
        with own_gpu(tmp_path) as third:
            assert third == second
