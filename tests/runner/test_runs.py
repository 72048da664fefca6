import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hydra import compose, initialize_config_dir

import alignlab
from alignlab.cli import main
from alignlab.datamodules.base import ExperimentData
from alignlab.reports import charts
from alignlab.runner.configs import Configs
from alignlab.runner.instantiation import build
from alignlab.runner.planning import plan_job

BUDGETS = Path(__file__).parents[2] / "conf" / "budget"
SMALL = {
    "merging": ["data.points=600"],
    "registration": ["data.pairs.points=128", "data.training_shapes=10", "data.batch_size=2", "data.test_pairs=2"],
}
ONE_A_TASK = ("ma_ce", "lcass", "glma", "dense")
MODELS = [
    pytest.param(model, marks=() if model in ONE_A_TASK else pytest.mark.slow) for model in Configs().options("model")
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.usefixtures("drawn_charts")
def test_every_model_fits_tests_and_scores_the_same_from_its_checkpoint(model, request, monkeypatch):
    if model == "dinov2":
        request.getfixturevalue("tiny_dinov2")
    task = Configs().model(model)["task"]
    demo = [f"experiment=demo_{task}", f"model={model}", "budget=smoke", *SMALL.get(task, [])]
    metrics = alignlab.run([*demo, "output_dir=a"])
    assert np.isfinite(list(metrics.values())).all()
    assert json.loads(Path("a/metrics.json").read_text()) == metrics
    # The same charts were drawn a moment ago.
    monkeypatch.setattr(charts, "as_svg", lambda figure: b"<svg/>")
    again = alignlab.run(["ckpt=a/model.ckpt", "train=false", "budget=smoke"])
    scores = [name for name in metrics if "seconds" not in name]
    assert [again[name] for name in scores] == [metrics[name] for name in scores]


@pytest.mark.slow
@pytest.mark.parametrize("experiment", Configs().options("experiment"))
def test_every_experiment_takes_every_budget(experiment):
    configs = Configs()
    for name in configs.options("budget"):
        config = plan_job([f"experiment={experiment}", f"budget={name}"], configs).config
        task = config["task"]["name"]
        asked = yaml.safe_load((BUDGETS / f"{name}.yaml").read_text())[task]
        limits = configs.compose([f"experiment={experiment}", f"budget={name}"]).data.get("limits", {})
        held = {key: min(limit, asked[key] or limit) for key, limit in limits.items()}
        assert config["budget"] == {task: asked | held}
        assert isinstance(build(config["data"]), ExperimentData)


def test_a_run_folder_says_what_was_run_and_its_metrics_follow_from_its_samples(trained):
    record, metrics = (json.loads((trained / name).read_text()) for name in ("run.json", "metrics.json"))
    assert torch.__version__.startswith(record["versions"]["torch"])
    assert record["checkpoint"]["path"] == str(trained / "model.ckpt")
    assert {"commit", "device", "data"} <= set(record)
    assert "model: tiny" in (trained / "config.yaml").read_text()
    samples = pd.read_csv(trained / "samples.csv")
    assert metrics["test/rmse"] == pytest.approx(samples["rmse"].mean(), rel=1e-12)
    assert metrics["test/median_rmse"] == pytest.approx(samples["rmse"].median(), rel=1e-12)
    assert metrics["test/recall"] == pytest.approx((samples["rmse"] < 0.2).mean())


def test_the_report_loads_nothing_from_outside(trained):
    whole = (trained / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"fetch\(|XMLHttpRequest|import\(|@import|https?://(?!www\.w3\.org/)", whole)
    page = re.sub(r"<script>.*?</script>", "", whole, flags=re.DOTALL)
    assert set(re.findall(r'(?:src|href)="([^":]*)', page)) == {"data"}
    assert page.count('<figure class="view">') == 3
    assert page.count("<img") == 3


def test_errors_match_their_closed_form(run):
    """Without rotation or noise, matching the centroids is exact."""
    metrics = run("model=centroids", "data.pairs.max_angle=0", "data.pairs.noise=0")
    assert max(metrics[f"test/{name}"] for name in ("rmse", "rotation_error", "translation_error")) < 1e-6
    assert metrics["test/recall"] == 1


def test_the_seed_fixes_the_result(run, assert_same_training, trained):
    run("output_dir=same")
    assert_same_training("same")
    assert run("seed=1")["test/rmse"] != json.loads((trained / "metrics.json").read_text())["test/rmse"]


def test_training_lowers_the_error_and_keeps_the_best_weights(run):
    """The control takes the same steps at a rate of 0, so batch norm's statistics alone cannot pass for learning."""
    settings = ["data.pairs.points=256", "data.network_points=32", "data.batch_size=16", "data.test_pairs=20"]
    settings += ["model.network.encoder=[64]", "model.network.decoder=[64]", "budget.registration.steps_per_epoch=25"]
    control = run(*settings, "model.learning_rate=0", "task.scoring.refine=false")
    trained = run(*settings, "model.learning_rate=0.01", "task.scoring.refine=false", "output_dir=a")
    # So short a training ends elsewhere under another system's rounding: at 0.74 on Windows.
    assert trained["test/median_rmse"] < (0.7 if sys.platform == "linux" else 0.85) * control["test/median_rmse"]
    curves = pd.read_csv("a/curves.csv")
    history = torch.load("a/last.ckpt")["callbacks"]["TrainingHistory"]
    assert history["error"] == pytest.approx(curves["val/error"].min())
    torch.testing.assert_close(torch.load("a/model.ckpt")["state_dict"], history["weights"])


def test_a_network_of_plain_linear_layers_learns_a_shift(run):
    settings = ["data.pairs.max_angle=0", "data.pairs.noise=0", "budget.registration.steps_per_epoch=40"]
    assert run("model=linear", "optimizer.lr=0.1", "scheduler=cosine", *settings)["test/rmse"] < 0.02


def test_a_batch_of_nan_is_skipped(run, monkeypatch):
    monkeypatch.setenv("FAULT", "NAN")
    run("output_dir=a")
    assert pd.read_csv("a/curves.csv")["train/loss"].isna().sum() == 1
    assert all(weight.isfinite().all() for weight in torch.load("a/last.ckpt")["state_dict"].values())


def test_bfloat16_training_starts_near_float32(run, trained):
    run("trainer.precision=bf16-mixed", "output_dir=a")
    ours, exact = (pd.read_csv(Path(folder, "curves.csv"))["train/loss"] for folder in ("a", trained))
    assert ours.notna().all()
    assert ours[0] != exact[0]
    assert ours[0] == pytest.approx(exact[0], rel=0.2)


def test_a_run_never_overwrites_another_or_a_users_file(run, trained):
    with pytest.raises(ValueError, match="already holds a run"):
        run(f"output_dir={trained}")
    Path("config.yaml").write_text("mine")
    with pytest.raises(ValueError, match="already holds"):
        run("output_dir=.")
    assert Path("config.yaml").read_text() == "mine"
    for _ in range(2):
        run("model=centroids")
    assert len(list(Path("outputs").glob("*/metrics.json"))) == 2


def test_a_task_from_outside_is_fitted_once_and_its_text_stays_text(plugin):
    folder = Path("我的 runs/a")
    overrides = ["data=numbers", "model=mean", "trainer=cpu", f"output_dir={folder}"]
    assert alignlab.run(overrides, plugin) == {"test/error": 2.0}
    assert alignlab.run([f"ckpt={folder}", "train=false"], plugin) == {"test/error": 2.0}
    assert Path("fits.txt").read_text() == "fit\n"
    assert "'=1+1" in (folder / "samples.csv").read_text()
    assert "<script>alert" not in (folder / "report.html").read_text(encoding="utf-8")


def test_a_callers_own_hydra_is_left_alone(run, tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with initialize_config_dir(str(tmp_path), version_base=None):
        run("model=centroids")
        assert compose("theirs").answer == 42


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("experiment=modelnet_unsen", "did you mean 'modelnet_unseen'"),
        ("modle=icp", "did you mean 'model'"),
        ("data.pairs.nois=0.1", "did you mean 'data.pairs.noise'"),
        ("data.pair.noise=0.1", "did you mean 'data.pairs.noise'"),
        ("data.pairs.noise=loud", "noise"),
        ("model=mean", "model=mean is for guessing"),
        ("experiment=demo_scenes model=lcass", "model=lcass is for clustering"),
        ("model=icp,pn", "add -m"),
        ("train=false", "needs weights"),
        ("ckpt=nowhere.ckpt", "no checkpoint at"),
        ("model=dcp ckpt=pretrained", "no weights ship"),
        ("seed=-1", "seed must be"),
        ("model.network.attention=no", "must be true or false"),
        ("quick", "KEY=VALUE"),
        ("+trainer.strategy=ddp_spawn", "starts its own processes"),
        ("experiment=modelnet_noisy data_dir=empty data.places.download=false", "put modelnet40_ply_hdf5_2048"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(overrides, message, plugin, capsys):
    assert main(["run", *overrides.split(), "--config-dir", str(plugin)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().glob("outputs/*"))
