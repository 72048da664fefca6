import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import alignlab
from alignlab.reports import charts
from tests import forked

PLUGIN = Path(__file__).parent / "plugin"
RUN_PY = Path(__file__).parents[2] / "run.py"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _hears_ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def plugin():
    return PLUGIN


@pytest.fixture
def run():
    """Runs the small experiment of the plugin folder in this process."""
    return lambda *overrides: alignlab.run(["experiment=small", "trainer=cpu", *overrides], PLUGIN)


@pytest.fixture
def start():
    """Starts `run.py` with the plugin folder, in a process of its own."""

    def start(*arguments, **variables):
        command = [sys.executable, RUN_PY, "--config-dir", PLUGIN, *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, env={**os.environ, **variables}, text=True, **pipes)

    return start


@pytest.fixture
def command(monkeypatch):
    """Runs the small experiment to its end in a process of its own, checks the exit code, and returns its messages."""

    def command(*arguments, code=0, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            ended, messages = forked.start(["run", "--config-dir", str(PLUGIN), "experiment=small", *arguments])()
        assert ended == code, messages
        return messages

    return command


@pytest.fixture
def drawn_charts():
    """For the tests that look at a run's charts, or are there to show that they can be drawn."""


@pytest.fixture(autouse=True)
def _undrawn_charts(request, monkeypatch):
    """Charts are still made, but not rendered, which takes a third of a small run's time."""
    if "drawn_charts" not in request.fixturenames:
        monkeypatch.setattr(charts, "as_svg", lambda figure: b"<svg/>")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of one uninterrupted run of the small experiment."""
    folder = tmp_path_factory.mktemp("trained")
    alignlab.run(["experiment=small", "trainer=cpu", f"output_dir={folder}"], PLUGIN)
    return folder


@pytest.fixture
def assert_same_training(trained):
    def check(folder):
        ours, theirs = (torch.load(Path(place, "last.ckpt"), weights_only=True) for place in (folder, trained))
        torch.testing.assert_close(ours["state_dict"], theirs["state_dict"], rtol=0, atol=0)
        assert ours["lr_schedulers"] == theirs["lr_schedulers"]
        assert Path(folder, "curves.csv").read_text() == (trained / "curves.csv").read_text()

    return check


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    """Spares each job of a sweep the seconds that a process of its own takes to import Lightning."""
    from alignlab.runner import execution, sweep_job

    monkeypatch.setattr(sweep_job, "run_in_worker", lambda job, folder, _: execution.execute(job, folder))
