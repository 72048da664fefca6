import json
import signal
from pathlib import Path

import pytest
import torch

import alignlab
from alignlab.api.models import load_solver
from alignlab.lightning_modules.schedules import SCHEDULES
from alignlab.runner import history
from tests.systems import needs_posix


@pytest.mark.parametrize("budget", ["paper", "quick"], ids=["plateau", "cosine"])
def test_ctrl_c_then_ckpt_alone_ends_exactly_like_an_unbroken_run(run, plugin, monkeypatch, budget):
    monkeypatch.setattr(history, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    settings = [f"budget={budget}", "seed=3", "model.learning_rate=0.002"]
    run(*settings, "output_dir=whole")
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "SIGINT")
        with pytest.raises(KeyboardInterrupt):
            run(*settings, "output_dir=broken")
    assert torch.load("broken/last.ckpt")["global_step"] == 5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

    alignlab.run(["ckpt=broken/last.ckpt", "trainer=cpu"], plugin)
    whole, broken = (torch.load(f"{name}/last.ckpt") for name in ("whole", "broken"))
    torch.testing.assert_close(broken["state_dict"], whole["state_dict"], rtol=0, atol=0)
    assert broken["lr_schedulers"] == whole["lr_schedulers"]
    assert Path("broken/curves.csv").read_text() == Path("whole/curves.csv").read_text()
    assert Path("broken/metrics.json").exists()


@pytest.mark.slow
@needs_posix
def test_kill_9_then_resume(command, run, assert_same_training):
    command("output_dir=a", "trainer=cpu", FAULT="SIGKILL", code=-signal.SIGKILL)
    run("ckpt=a")
    assert_same_training("a")


@needs_posix
def test_being_terminated_is_not_a_success(run, monkeypatch):
    monkeypatch.setenv("FAULT", "SIGTERM")
    with pytest.raises(SystemExit) as stopped:
        run()
    assert stopped.value.code == 143


def test_a_run_stopped_while_testing_goes_straight_to_the_test(run, assert_same_training):
    run("output_dir=a")
    Path("a/metrics.json").unlink()
    best = torch.load("a/model.ckpt")["state_dict"]
    run("ckpt=a")
    assert_same_training("a")
    torch.testing.assert_close(torch.load("a/model.ckpt")["state_dict"], best, rtol=0, atol=0)


def test_weights_alone_start_a_new_training(run, trained):
    run(f"ckpt={trained}/model.ckpt", "output_dir=a", "model.learning_rate=0")
    ours, theirs = (torch.load(Path(folder, "model.ckpt"))["state_dict"] for folder in ("a", trained))
    name = "network.shares.decoder.1.weight"
    torch.testing.assert_close(ours[name], theirs[name])
    assert torch.load("a/last.ckpt")["global_step"] == 9


def test_scoring_takes_the_model_from_the_checkpoint_and_the_data_from_the_user(trained, plugin):
    overrides = ["experiment=demo_registration", "data.test_pairs=1", "train=false", "output_dir=a"]
    alignlab.run([f"ckpt={trained}", *overrides], plugin)
    config = Path("a/config.yaml").read_text()
    assert "model: tiny" in config
    assert "points: 1024" in config
    assert json.loads(Path("a/run.json").read_text())["checkpoint"]["trained_with"]["experiment"] == "small"


def test_a_setting_of_the_checkpoints_own_model_can_be_overridden(run, plugin):
    """Without rotation or noise, a share of the centroids' offset leaves the rest of it as the error."""
    half = run("model=centroids", "model.share=0.5", "data.pairs.max_angle=0", "data.pairs.noise=0", "output_dir=a")
    quarter = alignlab.run(["ckpt=a", "train=false", "model.share=0.25"], plugin)
    assert quarter["test/rmse"] == pytest.approx(1.5 * half["test/rmse"])


def test_a_class_given_as_an_override_must_be_given_again_to_resume(run, plugin):
    scheduler = "+scheduler={_target_:torch.optim.lr_scheduler.StepLR,step_size:1}"
    run(scheduler, "+trainer.max_steps=1", "data.test_pairs=1", "output_dir=a")
    Path("a/metrics.json").unlink()
    with pytest.raises(ValueError, match="given as scheduler="):
        alignlab.run(["ckpt=a"], plugin)
    assert alignlab.build(["ckpt=a"], plugin)[0].schedule == SCHEDULES["plateau"]
    alignlab.run(["ckpt=a", scheduler], plugin)
    assert Path("a/metrics.json").exists()


def test_another_model_than_the_checkpoints_is_refused(run, trained):
    with pytest.raises(ValueError, match="holds model=tiny"):
        run(f"ckpt={trained}", "model=pn")


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


TOUCH = {"_target_": "builtins.open", "file": "ran", "mode": "w"}
TAMPERINGS = {
    "pickle": lambda header: header.update(extra=Touches()),
    "target": lambda header: header["settings"].update({f"model.network.{key}": value for key, value in TOUCH.items()}),
    "nested target": lambda header: header["settings"].update({"model.network.encoder": [TOUCH]}),
    "interpolation": lambda header: header["settings"].update({"model.network.heads": "${oc.env:HOME}"}),
    "output folder": lambda header: header["settings"].update({"output_dir": "ran"}),
    "callback's folder": lambda header: header["settings"].update({"callbacks.checkpoints.dirpath": "ran"}),
    "foreign model": lambda header: header["choices"].update(model="../logger/wandb"),
    "later format": lambda header: header.update(format=99),
}


@pytest.mark.parametrize("tampering", TAMPERINGS)
def test_a_tampered_checkpoint_is_refused_and_runs_nothing(trained, plugin, tampering):
    checkpoint = torch.load(trained / "model.ckpt")
    TAMPERINGS[tampering](checkpoint["alignlab"])
    torch.save(checkpoint, "bad.ckpt")
    refusal = "not loaded|not built in|upgrade alignlab"
    with pytest.raises(ValueError, match=refusal):
        alignlab.run(["ckpt=bad.ckpt", "train=false"], plugin)
    with pytest.raises(ValueError, match=refusal):
        load_solver("bad.ckpt", "registration", plugin)
    assert not Path("ran").exists()


def test_a_truncated_checkpoint_is_named(run, trained):
    Path("cut.ckpt").write_bytes((trained / "model.ckpt").read_bytes()[:9000])
    with pytest.raises(ValueError, match=r"cut\.ckpt is cut short"):
        run("ckpt=cut.ckpt")
