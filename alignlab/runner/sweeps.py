"""Sweeps: Hydra's sweeper and launchers choose and place the jobs, each of which gets a process of its own."""

import hashlib
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from alignlab.core.errors import WriteError, one_line
from alignlab.core.files import NO_ROOM, back_up, sha256_of
from alignlab.core.termination import exit_on_termination
from alignlab.reports.comparison import compare_runs
from alignlab.runner.configs import Configs, plain_errors, quoted, readable_overrides
from alignlab.runner.gpus import own_gpu
from alignlab.runner.job import Job, plan_job
from alignlab.runner.processes import leads, run_in_worker
from alignlab.runner.run_folder import RunFolder, new_folder


@dataclass(frozen=True)
class _Outcome:
    label: str
    folder: Path | None = None
    error: str | None = None


def run_sweep(overrides: Sequence[str], configs: Configs) -> pd.DataFrame:
    overrides = readable_overrides(overrides)
    given = [override for override in overrides if override.lstrip("+").startswith("output_dir=")]
    output_dir = configs.compose(given).output_dir
    if output_dir is not None:
        return _sweep_in(Path(str(output_dir)).expanduser().absolute(), overrides, configs)
    with new_folder("sweep") as folder:
        return _sweep_in(folder, overrides, configs)


def _sweep_in(folder: Path, overrides: list[str], configs: Configs) -> pd.DataFrame:
    # Hydra saves the sweep's config under this name, over whatever is there.
    saved = folder / "multirun.yaml"
    if saved.is_file() and b"name: alignlab" not in saved.read_bytes():
        print(f"{saved} is not from alignlab, and is kept as {back_up(saved)}", file=sys.stderr)
    launch = _JobLauncher(folder, configs.config_dir)
    overrides = [*overrides, f"hydra.sweep.dir={quoted(str(folder))}"]
    try:
        with exit_on_termination(), plain_errors():
            batches = Hydra("alignlab", configs.loader).multirun("config", launch, overrides, False)
    except KeyboardInterrupt:
        print(f"\nStopped. To go on, run the same command with output_dir={folder}", file=sys.stderr)
        raise
    except OSError as fault:
        if fault.errno in NO_ROOM:
            raise WriteError(fault.errno, fault.strerror, fault.filename or str(saved)) from fault
        raise
    outcomes = [result.return_value for batch in batches for result in batch]

    runs = [RunFolder(path) for path in dict.fromkeys(outcome.folder for outcome in outcomes) if path is not None]
    failures = {outcome.label: outcome.error for outcome in outcomes if outcome.error is not None}
    table = compare_runs(runs, folder, failures) if runs else pd.DataFrame()
    if failures:
        label, error = next(iter(failures.items()))
        raise ChildProcessError(f"{len(failures)} of {len(outcomes)} jobs failed, the first ({label}) with: {error}")
    return table


@dataclass(frozen=True)
class _JobLauncher:
    """The function that Hydra calls for each job, perhaps on another machine. It reports a failure and goes on."""

    sweep_folder: Path
    config_dir: str | None

    def __call__(self, _: DictConfig) -> _Outcome:
        hydra = HydraConfig.get()
        overrides = list(hydra.overrides.task)
        label = " ".join(override for override in overrides if "_dir=" not in override)
        try:
            job = replace(plan_job(overrides, Configs(self.config_dir)), sweep=_short_name(self.sweep_folder))
            folder = RunFolder(self.sweep_folder / _folder_name(job))
            print(f"Job {hydra.job.num + 1}{', finished before' * folder.finished}: {label}", file=sys.stderr)
            self._finish(job, folder, shares_machine=hydra.runtime.choices["hydra/launcher"] == "joblib")
        except (ValueError, OSError) as error:
            print(f"Job {hydra.job.num + 1} failed: {one_line(error)}", file=sys.stderr)
            return _Outcome(label, error=one_line(error))
        return _Outcome(label, folder.path)

    def _finish(self, job: Job, folder: RunFolder, shares_machine: bool) -> None:
        with ExitStack() as held:
            if leads(job):
                held.enter_context(folder.claimed())
            if folder.finished:
                return
            if folder.last_checkpoint.exists():
                job = job.resumed_from(folder.last_checkpoint)
            variables = held.enter_context(own_gpu(self.sweep_folder)) if shares_machine and job.processes == 1 else {}
            run_in_worker(job, folder, variables)


def _folder_name(job: Job) -> str:
    """The same for the same settings only, so a finished job is never taken for a different one."""
    settings = {key: value for key, value in job.config.items() if key not in ("logger", "output_dir")}
    if job.checkpoint is not None:
        settings["ckpt"] = sha256_of(job.checkpoint)
    return f"{job.name}-seed{job.config['seed']}-{_digest(json.dumps(settings, sort_keys=True))}"


def _short_name(folder: Path) -> str:
    return f"{folder.name[:48]}-{_digest(str(folder))}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
