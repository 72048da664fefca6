import json
import socket
import struct
from pathlib import Path

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import alignlab
from alignlab.cli import main
from alignlab.reports.dashboards import workspaces
from alignlab.runner.configs import Configs
from alignlab.runner.wandb_account import has_key

_BLOCK = 32768
DASHBOARD_MODELS = {"registration": ["pn"], "clustering": ["lsr"], "alignment": ["pggma"], "scenes": ["dense", "alle"]}
DASHBOARD_MODELS["merging"] = ["multiway"]
SMALLER = {
    "registration": ["data.pairs.points=64", "data.training_shapes=10", "data.batch_size=2", "data.test_pairs=1"],
    "merging": ["data.points=500", "data.test_scans=2"],
}


def records(file):
    """A `.wandb` file is a LevelDB log: after 7 bytes, blocks of chunks, each with a checksum, length and kind."""
    data, position, pending = file.read_bytes(), 7, b""
    while position + 7 <= len(data):
        if _BLOCK - position % _BLOCK < 7:
            position += _BLOCK - position % _BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def logged(file):
    found = list(records(file))
    keys = {item.key or item.nested_key[0] for record in found for item in record.history.item}
    return next(record.run for record in found if record.HasField("run")), keys


@pytest.mark.slow
@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_sweep_logs_one_run_a_job_in_one_group(plugin):
    overrides = ["model=tiny,centroids", "logger=[csv,wandb]", "+trainer.log_every_n_steps=1", "output_dir=sweep"]
    alignlab.sweep(["experiment=small", *overrides], plugin)
    (solver, _), (network, keys) = map(logged, sorted(Path("sweep").glob("*/wandb/offline-run-*/*.wandb")))
    assert network.run_id != solver.run_id
    assert network.run_group == solver.run_group
    assert network.run_group.startswith("sweep-")
    assert {item.key: json.loads(item.value_json) for item in network.config.update}["names"]["model"] == "tiny"
    assert {"train/loss", "val/error", "test/rmse", "test/samples", "test/worst_before", "test/worst_after"} <= keys
    (table,) = Path("sweep").glob("*tiny*/wandb/offline-run-*/files/media/table/test/*.json")
    assert len(json.loads(table.read_text())["data"]) == 5
    assert len(list(Path("sweep").glob("*/samples.csv"))) == 2


def test_a_resumed_job_resumes_its_run(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("FAULT", "SIGINT")
        with pytest.raises(KeyboardInterrupt):
            run("logger=wandb", "output_dir=a")
    run("logger=wandb", "ckpt=a")
    parts = [logged(file) for file in sorted(Path("a").glob("wandb/offline-run-*/*.wandb"))]
    assert {part.run_id for part, _ in parts} == {json.loads(Path("a/run.json").read_text())["id"]}
    assert "test/rmse" in parts[-1][1]
    assert parts[-1][0].resume


@pytest.mark.parametrize("images", [False, True])
def test_pictures_are_uploaded_only_when_asked_for(images):
    settings = ["model=lsr", "budget=smoke", "logger=wandb", f"logger.images={images}", "output_dir=a"]
    alignlab.run(["experiment=demo_clustering", *settings])
    pictures = Path("a/report.html").read_text(encoding="utf-8").count("<img")
    uploaded = len(list(Path("a").glob("wandb/offline-run-*/files/media/images/**/*.png")))
    assert pictures > 0
    assert uploaded == pictures if images else uploaded < pictures


def test_a_caller_with_an_open_run_is_not_told_that_there_is_no_key(monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(wandb, "run", object())
    try:
        assert has_key()
    finally:
        wandb.teardown()


@pytest.mark.slow
def test_without_a_key_it_logs_offline_instead_of_asking(command):
    # W&B's address is a loopback socket of our own, so not even a fault here could leave the machine.
    with socket.create_server(("127.0.0.1", 0)) as server:
        online = {"WANDB_MODE": "online", "WANDB_BASE_URL": f"http://127.0.0.1:{server.getsockname()[1]}"}
        output = command("model=centroids", "logger=wandb", "output_dir=a", **online)
    assert "W&B has no key" in output
    assert len(list(Path("a").glob("wandb/offline-run-*"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("task", Configs().options("task"))
def test_a_dashboard_shows_only_what_its_tasks_runs_log(task):
    from wandb_workspaces.workspaces import Workspace

    keys = set()
    for model in DASHBOARD_MODELS[task]:
        settings = [f"model={model}", "budget=smoke", "logger=wandb", "logger.images=true"]
        settings += ["+trainer.log_every_n_steps=1", *SMALLER.get(task, [])]
        alignlab.run([f"experiment=demo_{task}", *settings, f"output_dir={model}"])
        (file,) = Path(model).glob("wandb/offline-run-*/*.wandb")
        run, own_keys = logged(file)
        keys |= own_keys

    # As the library would send it and read it back.
    view = Workspace._from_model(workspaces("someone", "alignlab", Configs())[task]._to_model())
    shown = {column.removeprefix("summary:") for column in view.runset_settings.pinned_columns[1:]}
    for panel in (panel for section in view.sections for panel in section.panels):
        for field in ("metrics", "x", "y", "media_keys", "table_name"):
            value = getattr(panel, field, [])
            shown |= {getattr(key, "name", key) for key in (value if isinstance(value, list) else [value])}
    assert {"test/samples", "test/figures"} < shown
    assert shown <= keys
    assert f"'{run.job_type}'" in view.runset_settings.filters
    assert "setting" in {item.key for item in run.config.update}


def test_dashboards_without_a_key_get_one_line(capsys):
    assert main(["dashboards", "someone/alignlab"]) == 1
    assert "wandb login" in capsys.readouterr().err
