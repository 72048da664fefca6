"""The optimiser, scheduler, callbacks and logger groups, and the Trainer's own arguments."""

import json
from pathlib import Path

import fsspec
import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import Trainer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import alignlab
from alignlab.runner import history

WEIGHT = "network.shares.decoder.1.weight"
ONE_STEP = ["+trainer.max_steps=1", "data.test_pairs=1"]
ONE_EPOCH = ["trainer.max_epochs=1", "data.test_pairs=1"]


def last(folder):
    return torch.load(Path(folder, "last.ckpt"))


def test_sgd_takes_a_step_as_long_as_its_rate_times_the_clipped_gradient(run, plugin):
    start = dict(alignlab.build(["experiment=small"], plugin)[0].named_parameters())

    def moves(folder, *clipping):
        run("optimizer=sgd", "optimizer.lr=10", *ONE_STEP, *clipping, f"output_dir={folder}")
        return torch.cat([(last(folder)["state_dict"][name] - weight).flatten() for name, weight in start.items()])

    assert moves("a").norm().item() == pytest.approx(10, rel=1e-2)
    assert moves("given", "model.max_gradient_norm=0.002").norm().item() == pytest.approx(10 * 0.002, rel=1e-2)
    assert moves("b", "+trainer.gradient_clip_val=0.004").norm().item() == pytest.approx(10 * 0.004, rel=1e-2)
    by_value = moves("c", "+trainer.gradient_clip_val=1e-4", "+trainer.gradient_clip_algorithm=value")
    assert by_value.abs().max().item() == pytest.approx(10 * 1e-4, rel=1e-2)


def test_sgd_from_before_it_had_its_own_gradient_limit_keeps_the_models(run, plugin):
    run("optimizer=sgd", *ONE_STEP, "output_dir=a")
    assert alignlab.build(["ckpt=a"], plugin)[0].max_gradient_norm == 1
    checkpoint = last("a")
    del checkpoint["alignlab"]["settings"]["optimizer.max_gradient_norm"]
    torch.save(checkpoint, "a/last.ckpt")
    assert alignlab.build(["ckpt=a"], plugin)[0].max_gradient_norm == 0.001


def test_checkpoints_for_a_url_go_there_and_not_into_a_local_folder_of_that_name(run):
    run("callbacks=checkpoints", "callbacks.checkpoints.dirpath='memory://kept/'", *ONE_EPOCH, "output_dir=a")
    assert len(fsspec.filesystem("memory").glob("/kept/*.ckpt")) == 1
    assert [path.name for path in Path().iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("overrides", "factors"),
    [
        (["scheduler=step", "scheduler.milestones=[0.5]"], [1] * 5 + [0.1] * 4),
        (["scheduler=cosine", "scheduler.warm_up=0"], (1 + np.cos(np.pi * np.arange(9) / 9)) / 2),
        (["+scheduler={_target_:torch.optim.lr_scheduler.StepLR,step_size:1,gamma:0.5}"], np.repeat([1, 0.5, 0.25], 3)),
        (["scheduler=plateau", "scheduler.patience=0", "+scheduler.threshold=10"], np.repeat([1, 0.5, 0.25], 3)),
    ],
)
def test_schedules_follow_their_closed_forms(run, overrides, factors):
    run(*overrides, "data.test_pairs=1", "output_dir=a")
    np.testing.assert_allclose(pd.read_csv("a/curves.csv")["train/learning_rate"], 1e-3 * np.array(factors), rtol=1e-5)


def test_a_scheduler_that_is_given_the_total_steps_takes_every_one(run):
    run("+scheduler={_target_:torch.optim.lr_scheduler.OneCycleLR,max_lr:0.01}", "data.test_pairs=1", "output_dir=a")
    rates = pd.read_csv("a/curves.csv")["train/learning_rate"]
    assert rates.iloc[[0, -1]].tolist() == pytest.approx([0.01 / 25, 0.01 / 25 / 1e4], rel=1e-5)


def test_the_weights_that_are_kept_are_the_average_that_was_validated(run, plugin):
    run("+callbacks.mean._target_=pytorch_lightning.callbacks.WeightAveraging", "data.test_pairs=1", "output_dir=a")
    module, data = alignlab.build(["ckpt=a/model.ckpt"], plugin)
    (scores,) = Trainer(accelerator="cpu", logger=False).validate(module, data, verbose=False)
    assert scores["val/error"] == pytest.approx(pd.read_csv("a/curves.csv")["val/error"].min())


def test_ddp_on_one_device_leaves_no_process_group_behind(run):
    run("+trainer.strategy=ddp", *ONE_STEP)
    assert not torch.distributed.is_initialized()


def test_dcp_has_its_authors_weight_decay_and_steps():
    module = alignlab.build(["model=dcp"])[0]
    assert module.weight_decay == 1e-4
    assert module.schedule.make.__name__ == "step_decay"


def test_several_callbacks_and_loggers_at_once(run):
    metrics = run(
        "callbacks=[early_stopping,checkpoints,lr_monitor,counting]",
        "callbacks.early_stopping.patience=1",
        "callbacks.early_stopping.min_delta=10",
        "logger=[csv,tensorboard]",
        "+trainer.log_every_n_steps=1",
        "output_dir=a",
    )
    assert json.loads(Path("a/run.json").read_text())["steps"] == 6
    assert Path("a/batches.txt").read_text() == "6"
    assert len(list(Path("a/checkpoints").glob("*.ckpt"))) == 2
    log = pd.read_csv("a/csv/version_0/metrics.csv")
    assert log["lr-Adam"].count() == 6
    assert log["test/rmse"].max() == pytest.approx(metrics["test/rmse"])
    events = EventAccumulator("a/tensorboard/version_0").Reload()
    losses = pd.read_csv("a/curves.csv")["train/loss"]
    np.testing.assert_allclose([event.value for event in events.Scalars("train/loss")], losses, rtol=1e-6)

    Path("a/metrics.json").unlink()
    run("ckpt=a")
    assert json.loads(Path("a/run.json").read_text())["steps"] == 6
    assert Path("a/metrics.json").exists()


def test_a_resumed_run_keeps_its_optimiser_schedule_and_accumulation(run, plugin, monkeypatch):
    monkeypatch.setattr(history, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    settings = ["optimizer=sgd", "optimizer.lr=0.003", "scheduler=step", "+trainer.accumulate_grad_batches=2"]
    settings += ["budget.registration.steps_per_epoch=6", "data.test_pairs=1"]
    run(*settings, "output_dir=whole")
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "SIGINT")
        with pytest.raises(KeyboardInterrupt):
            run(*settings, "output_dir=broken")
    with pytest.raises(ValueError, match=r"nothing would read optimizer\.lr"):
        alignlab.run(["ckpt=broken", "optimizer.lr=1"], plugin)
    alignlab.run(["ckpt=broken", "trainer=cpu"], plugin)
    torch.testing.assert_close(last("broken")["state_dict"], last("whole")["state_dict"], rtol=0, atol=0)
    assert Path("broken/curves.csv").read_text() == Path("whole/curves.csv").read_text()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:You passed `Trainer.accelerator='cpu', precision='16-mixed'", "ignore:.*overfit")
@pytest.mark.parametrize(
    ("setting", "steps", "validations"),
    [
        ("+trainer.check_val_every_n_epoch=2", 9, 1),
        ("+trainer.val_check_interval=1", 9, 9),
        ("+trainer.limit_val_batches=0", 9, 0),
        ("+trainer.limit_train_batches=2", 6, 3),
        ("+trainer.num_sanity_val_steps=2", 9, 3),
        ("+trainer.fast_dev_run=true", 1, 1),
        ("+trainer.overfit_batches=1", 3, 3),
        ("+trainer.barebones=true", 9, 0),
        ("+trainer.enable_checkpointing=true trainer.devices=auto", 9, 3),
        ("+trainer.logger=false +trainer.enable_progress_bar=false", 9, 3),
        ("trainer.precision=16-mixed", 9, 3),
        ("trainer.precision=64-true", 9, 3),
    ],
)
def test_trainer_arguments(run, setting, steps, validations):
    assert np.isfinite(run(*setting.split(), "data.test_pairs=1", "output_dir=a")["test/rmse"])
    curves = pd.read_csv("a/curves.csv")
    assert (curves["step"].max(), curves.get("val/error", pd.Series()).count()) == (steps, validations)


def test_objects_and_a_summary_in_the_trainers_own_arguments(run, capsys, caplog):
    counting = "+trainer.callbacks=[{_target_:my_methods.Counting,file:count.txt}]"
    logger = "+trainer.logger={_target_:pytorch_lightning.loggers.CSVLogger,save_dir:mine}"
    run(counting, logger, "+trainer.enable_model_summary=true", *ONE_STEP)
    assert Path("count.txt").read_text() == "1"
    assert len(list(Path("mine").rglob("metrics.csv"))) == 1
    assert "Trainable params" in capsys.readouterr().out + caplog.text


@pytest.mark.parametrize("optimizer", ["optimizer=sgd", "+optimizer.fused=false"])
def test_a_batch_of_nan_changes_no_weight_or_buffer(run, monkeypatch, optimizer):
    monkeypatch.setenv("FAULT", "NAN")
    for steps in (5, 6):
        run(optimizer, f"+trainer.max_steps={steps}", "data.test_pairs=1", f"output_dir=after{steps}")
    before, after = (last(f"after{steps}")["state_dict"] for steps in (5, 6))
    counters = {name: after[name] for name in after if "num_batches" in name}
    torch.testing.assert_close(after, before | counters, rtol=0, atol=0)
