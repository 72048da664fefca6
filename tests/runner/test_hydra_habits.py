import json
import logging
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser

import alignlab
from alignlab.cli import main
from alignlab.runner.configs import Configs
from alignlab.runner.job import entries
from alignlab.runner.overrides import readable_overrides
from alignlab.runner.planning import plan_job


@pytest.fixture
def printed(capsys):
    def printed(*words):
        assert main(list(words)) == 0
        return capsys.readouterr().out

    return printed


def test_cfg_shows_the_job_as_written_or_resolved(printed):
    assert yaml.safe_load(printed("run", "--cfg", "job", "seed=7"))["data"]["seed"] == "${seed}"
    assert yaml.safe_load(printed("run", "--cfg", "job", "--resolve", "seed=7"))["data"]["seed"] == 7
    assert yaml.safe_load(printed("run", "seed=7", "--cfg"))["data"]["seed"] == 7
    assert yaml.safe_load(printed("run", "optimizer=sgd", "--cfg", "job", "-p", "optimizer"))["momentum"] == 0.9
    assert yaml.safe_load(printed("run", "--cfg", "hydra"))["hydra"]["job"]["name"] == "alignlab"


def test_info_shows_the_defaults_tree(printed, plugin, monkeypatch):
    # Hydra prints it through a handler that it adds to the root logger.
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    assert "model: tiny" in printed("run", "--info", "defaults-tree", "-cd", str(plugin), "experiment=small")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("python run.py optimizer=ad", "optimizer=adam optimizer=adamw"),
        ("alignlab run data.pairs.max_", "data.pairs.max_angle= data.pairs.max_shift="),
        ("alignlab run --config-dir {plugin} model=ti", "model=tiny"),
        ("alignlab register ex", ""),
    ],
)
def test_shell_completion(printed, monkeypatch, plugin, line, words):
    monkeypatch.setenv("COMP_LINE", line.format(plugin=plugin))
    assert printed("-sc", "query=bash").strip() == words


def test_hydras_resolver_knows_the_runs_folder_and_the_choices(run):
    file = "+callbacks.counting.file='${hydra:runtime.output_dir}/${hydra:runtime.choices.model}-${hydra:job.name}'"
    run("+callbacks.counting._target_=my_methods.Counting", file, "data.test_pairs=1", "hydra.run.dir=here")
    assert Path("here/tiny-alignlab").read_text() == "9"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("+foo=1", "nothing reads foo="),
        ("+task.scorring.refine=false", "nothing reads task.scorring.refine="),
        ("+budget.registration.epoch=3", "nothing reads budget.registration.epoch="),
        ("budget.clustering.subsets=3", "nothing reads budget.clustering.subsets="),
        ("+logger.project=mine", "nothing reads logger.project="),
        ("model=icp optimizer=sgd", "no network is trained"),
        ("model=icp callbacks=early_stopping", "no network is trained"),
        ("ckpt=pretrained train=false scheduler=cosine", "no network is trained"),
        ("model.learning_rate=1 optimizer.lr=2", "optimizer.lr= replaces it"),
        ("-cd {plugin} experiment=tuned model.learning_rate=1", "optimizer.lr= replaces it"),
        ("-cd {plugin} experiment=tuned model.schedule=step", "scheduler= replaces it"),
        ("model=icp +trainer.gradient_clip_val=1", "no network is trained"),
        ("+callbacks=checkpoints +callbacks=lr_monitor", "write callbacks=[a,b]"),
        ("-m hydra.sweep.subdir=here", "nothing reads hydra.sweep.subdir="),
        ("hydra/launcher=joblib", "add -m"),
        ("scheduler.patience=3", "needs a choice of scheduler="),
        ("+optimizer.moment=0.9", "moment"),
        ("+trainer.max_epoch=3", "max_epoch"),
        ("-m +foo=1,2", "nothing reads foo="),
        ("-m model=icp optimizer=sgd,adamw", "no network is trained"),
    ],
)
def test_an_override_that_nothing_reads_is_an_error(overrides, message, capsys, plugin):
    assert main(["run", "budget=smoke", *(word.format(plugin=plugin) for word in overrides.split())]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(Path().glob("outputs/**/run.json"))


@pytest.mark.parametrize(
    "overrides", ["callbacks=null logger=null scheduler=null", "callbacks=early_stopping callbacks.early_stopping=null"]
)
def test_null_switches_callbacks_off(overrides):
    job = plan_job(overrides.split(), Configs())
    assert (job.unread, entries(job.config.get("callbacks"))) == ({}, {})


def test_an_experiment_chooses_the_optimiser_the_folder_and_lists_of_bare_yamls(plugin):
    overrides = ["experiment=tuned", "callbacks.bare.file=moved.txt", "+callbacks.own._target_=my_methods.Greeting"]
    alignlab.run([*overrides, "data.test_pairs=1", "trainer=cpu", "hydra.output_subdir=null"], plugin)
    folder = Path("runs/seed0")
    assert Path("moved.txt").read_text() == (folder / "batches.txt").read_text() == "9"
    assert {log.parts[2] for log in folder.glob("*/*/metrics.csv")} == {"bare", "csv"}
    assert pd.read_csv(folder / "curves.csv")["train/learning_rate"][0] == 0.5
    assert (folder / "hello.txt").read_text() == "tiny"


@pytest.mark.usefixtures("jobs_in_this_process")
def test_each_job_of_a_sweep_resolves_the_interpolations_in_its_overrides(plugin):
    file = "callbacks.counting.file='${hydra:sweep.dir}/${hydra:job.num}-${seed}.txt'"
    alignlab.sweep(["experiment=tuned", "model=centroids", "data.test_pairs=1", "seed=4,5", file], plugin)
    assert sorted(file.name for file in Path("sweeps/registration").glob("*.txt")) == ["0-4.txt", "1-5.txt"]


def test_an_added_key_counts_as_read_through_an_interpolation():
    job = plan_job(["+level=0.03", "data.pairs.noise=${level}", "logger=wandb", "logger.project=mine"], Configs())
    assert (job.unread, job.config["data"]["pairs"]["noise"]) == ({}, 0.03)


@pytest.mark.slow
@pytest.mark.usefixtures("jobs_in_this_process")
def test_optimisers_are_swept_as_settings_and_a_solver_beside_them_runs_once(plugin):
    overrides = ["experiment=small", "model=tiny,centroids", "+optimizer=sgd,adamw", "trainer=cpu", "output_dir=s"]
    table = alignlab.sweep(overrides, plugin)
    assert list(table["runs"]) == [1, 1, 1]
    assert list(table["optimizer"][:2]) == ["sgd", "adamw"]
    assert table["test/rmse"].nunique() == 3


@pytest.mark.slow
@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_search_picks_the_trial_with_the_lowest_validation_error(plugin, capsys):
    space = ["model=centroids", "model.share=interval(0.0,2.0)", "data.pairs.max_angle=0", "data.test_pairs=1"]
    search = ["search=optuna", "hydra.sweeper.n_trials=4", "output_dir=s"]
    assert main(["run", "-m", "-cd", str(plugin), "experiment=small", *space, *search]) == 0
    errors = {
        yaml.safe_load(file.with_name("config.yaml").read_text())["model"]["share"]: json.loads(file.read_text())
        for file in Path("s").glob("*/run.json")
    }
    best = yaml.safe_load(Path("s/optimization_results.yaml").read_text())
    share = min(errors, key=lambda share: abs(share - 1))
    assert len(errors) == 4
    assert (best["best_params"], best["best_value"]) == (
        {"model.share": share},
        errors[share]["validation"]["val/error"],
    )
    assert f"model.share={share}" in capsys.readouterr().out.split("Best by val/error")[1]


@pytest.mark.slow
@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_search_without_a_space_tries_learning_rates(plugin):
    table = alignlab.sweep(["experiment=small", "search=optuna", "hydra.sweeper.n_trials=2", "trainer=cpu"], plugin)
    assert table["optimizer.lr"].nunique() == 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("search=optuna search.metric=test/rmse", "must not see the test"),
        ("search=optuna experiment=demo_clustering model=lsr model.penalty=interval(0.1,1)", "must not see the test"),
        ("hydra/sweeper=optuna model.learning_rate=interval(0.1,1)", "needs a validation metric"),
    ],
)
def test_a_search_never_sees_the_test(overrides, message):
    with pytest.raises(ValueError, match=message):
        alignlab.sweep(["budget=smoke", *overrides.split()])
    assert not list(Path().glob("outputs/**/run.json"))


def test_a_config_of_the_users_is_never_passed_over_for_a_built_in_one_of_its_name():
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/ma_ce.yaml").write_text("learning_rate: 0.5")
    shutil.copy(Path(alignlab.conf.__file__).parent / "model/icp.yaml", "mine/model")
    configs = Configs("mine")
    assert plan_job(["model=icp"], configs).name == "shapes-icp"
    for model in ("ma_ce", "pn"):
        with pytest.raises(ValueError, match=r"mine/model/ma_ce\.yaml differs from the built-in"):
            plan_job([f"model={model}"], configs)


@pytest.mark.parametrize("path", [r"\\server\share\runs", r"C:\new\runs", r"C:\My files (2)\runs", "D:\\"])
def test_a_windows_path_arrives_as_it_was_typed(path):
    (parsed,) = OverridesParser.create().parse_overrides(readable_overrides([f"output_dir={path}"]))
    assert parsed.value() == path


def test_network_paths_can_be_swept():
    (parsed,) = OverridesParser.create().parse_overrides(readable_overrides([r"data_dir=\\s\a,\\s\b"]))
    assert [value.text for value in parsed.sweep_iterator()] == [r"\\s\a", r"\\s\b"]
