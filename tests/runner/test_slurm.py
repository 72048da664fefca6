"""What jobs ask of a cluster, and what a refusal or a lost job costs. A script of our own stands in for `sbatch`."""

import os
import re
import sys
from pathlib import Path

import pandas as pd
import pytest
import submitit
from hydra.core.singleton import Singleton

import alignlab
from alignlab.runner.configs import Configs
from alignlab.runner.planning import plan_job
from alignlab.runner.run_folder import RunFolder
from alignlab.runner.trainers import make_trainer
from tests.systems import IS_POSIX

LAUNCHERS = "hydra_plugins.hydra_submitit_launcher.submitit_launcher"


@pytest.fixture
def requests(plugin, monkeypatch, capsys):
    """Sweeps on a cluster that refuses every job, and returns the nodes, tasks and GPUs that each asked for."""
    if not IS_POSIX:
        pytest.skip("its sbatch is a shell script")
    Path("bin").mkdir()
    for program in ("sbatch", "srun"):
        Path("bin", program).write_text('#!/bin/sh\ncp "$1" asked.$$\necho "invalid partition" >&2\nexit 1\n')
        Path("bin", program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")

    def requests(*overrides):
        with pytest.raises(ChildProcessError, match="invalid partition"):
            alignlab.sweep(["experiment=small", "hydra/launcher=slurm", *overrides], plugin)
        scripts = [dict(re.findall(r"#SBATCH --([\w-]+)=(.*)", file.read_text())) for file in Path().glob("asked.*")]
        assert capsys.readouterr().err.count("was refused or lost: invalid partition\n") == len(scripts)
        return sorted(
            tuple(int(s.get(key, 0)) for key in ("nodes", "ntasks-per-node", "gpus-per-node")) for s in scripts
        )

    return requests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("trainer=cpu,gpu", [(1, 1, 0), (1, 1, 1)]),
        ("trainer=ddp trainer.devices=1,4 trainer.num_nodes=2", [(2, 1, 1), (2, 4, 4)]),
        ("model=centroids,tiny trainer.devices=2", [(1, 1, 0), (1, 2, 2)]),
        ("trainer=cpu hydra.launcher.gpus_per_node=3", [(1, 1, 3)]),
    ],
)
def test_each_job_asks_for_what_it_needs(requests, overrides, expected):
    assert requests(*overrides.split()) == expected


@pytest.mark.usefixtures("jobs_in_this_process")
def test_a_lost_job_costs_one_line_and_not_the_comparison(plugin, monkeypatch, capsys):
    def launch(self, job_overrides, initial_job_idx):
        if initial_job_idx == 0:
            raise submitit.core.utils.UncompletedJobError("Job 7 has not produced any output\n(state: NODE_FAIL)")
        monkeypatch.setenv("SUBMITIT_EXECUTOR", "local")
        monkeypatch.setenv("SUBMITIT_LOCAL_JOB_ID", "8")
        return [self(list(job_overrides[0]), "hydra.sweep.dir", initial_job_idx, "8", Singleton.get_state())]

    # Looked up now, as Hydra's search for plugins loads the module anew.
    Configs()
    monkeypatch.setattr(sys.modules[LAUNCHERS].BaseSubmititLauncher, "launch", launch)
    with pytest.raises(ChildProcessError, match="1 of 2 jobs failed"):
        alignlab.sweep(
            ["experiment=small", "model=centroids", "seed=0,1", "hydra/launcher=slurm", "output_dir=s"], plugin
        )
    assert list(pd.read_csv("s/comparison.csv")["runs"]) == [1]
    assert len([line for line in capsys.readouterr().err.splitlines() if "NODE_FAIL" in line]) == 1


@pytest.mark.parametrize(("tasks", "starter"), [("1", "LightningEnvironment"), ("2", "SLURMEnvironment"), ("3", None)])
def test_two_devices_are_two_processes_in_any_slurm_allocation(monkeypatch, tasks, starter):
    for name, value in {
        "NTASKS": tasks,
        "NTASKS_PER_NODE": tasks,
        "JOB_NAME": "job",
        "JOB_ID": "1",
        "PROCID": "0",
        "LOCALID": "0",
        "NODEID": "0",
    }.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    job = plan_job(["trainer=cpu", "trainer.devices=2"], Configs())
    if starter is None:
        with pytest.raises(ValueError, match="SLURM gave 3 tasks"):
            make_trainer(job, RunFolder(Path()), [])
    else:
        trainer = make_trainer(job, RunFolder(Path()), [])
        assert (trainer.world_size, type(trainer.strategy.cluster_environment).__name__) == (2, starter)


def test_a_solver_says_that_it_takes_one_process(plugin, jobs_in_this_process, capsys):
    alignlab.sweep(["experiment=small", "model=centroids", "trainer.devices=2", "data.test_pairs=1"], plugin)
    assert "A solver runs in one process, not in the 2" in capsys.readouterr().err
