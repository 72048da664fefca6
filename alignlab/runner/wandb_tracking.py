"""Weights & Biases: one run a job, grouped by sweep."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from pytorch_lightning.loggers import WandbLogger

from alignlab.core.errors import InputError, unknown_name
from alignlab.runner.job import Job
from alignlab.runner.run_folder import RunFolder
from alignlab.runner.tracking import Tracker

_MODES = ("online", "offline", "disabled")


class WandbTracker(Tracker):
    def __init__(self, project: str, entity: str | None = None, mode: str | None = None) -> None:
        if mode is not None and mode not in _MODES:
            raise unknown_name("logger.mode", str(mode), _MODES)
        self.project, self.entity, self.mode = project, entity, mode
        self.run: Any = None

    def start(self, job: Job, folder: RunFolder, run_id: str) -> WandbLogger:
        # Asking for W&B is not asking to send crash reports to a third party.
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        mode: Any = self.mode or wandb.setup().settings.mode
        if mode == "online" and not wandb.login(prompt=False, verify=False):
            print("W&B has no key, so this run is logged offline; `wandb sync` uploads it later.", file=sys.stderr)
            mode = "offline"
        try:
            self.run = wandb.init(
                project=self.project,
                entity=self.entity,
                mode=mode,
                id=run_id,
                # Offline, the parts of a run are joined by their id when they are synced.
                resume="allow" if mode == "online" else None,
                name=f"{job.name}-seed{job.config['seed']}",
                group=job.sweep,
                job_type=job.config["task"]["name"],
                config={**job.config, "setting": job.setting},
                dir=folder.path,
                reinit="create_new",
            )
        except wandb.Error as error:
            raise InputError(f"W&B did not start ({error}); logger.mode=offline needs no connection") from error
        return WandbLogger(experiment=self.run)

    def log_results(
        self, metrics: dict[str, float], samples: pd.DataFrame, clouds: Mapping[str, NDArray[np.float64]]
    ) -> None:
        import wandb

        objects = {f"test/{name}": wandb.Object3D(cloud) for name, cloud in clouds.items()}
        self.run.log({**metrics, "test/samples": wandb.Table(dataframe=samples), **objects})

    def log_figures(self, figures: Mapping[str, Sequence[Figure]]) -> None:
        import wandb

        # One key for all, since titles may hold users' text and W&B makes file names of keys.
        images = [wandb.Image(figure, caption=title) for title, group in figures.items() for figure in group]
        if images:
            self.run.log({"test/figures": images})

    def finish(self, succeeded: bool) -> None:
        if self.run is not None:
            self.run.finish(exit_code=0 if succeeded else 1)
