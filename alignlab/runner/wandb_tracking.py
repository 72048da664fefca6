"""Weights & Biases: one run a job, grouped by sweep."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.image import AxesImage, BboxImage, FigureImage
from matplotlib.offsetbox import OffsetImage
from numpy.typing import NDArray
from pytorch_lightning.loggers import WandbLogger

from alignlab.core.errors import InputError, unknown_name
from alignlab.runner.job import Job
from alignlab.runner.run_folder import RunFolder
from alignlab.runner.tracking import Tracker
from alignlab.runner.wandb_account import has_key, import_wandb

_MODES = ("online", "offline", "disabled")
_STEP = "trainer/global_step"
_PICTURES = (AxesImage, BboxImage, FigureImage, OffsetImage)


class WandbTracker(Tracker):
    """Logs to a run of its own, beside any that the caller has open.

    Args:
        images: Also upload the figures that hold pictures, which may be the user's own.
        settings: Further arguments of `wandb.init`, such as `tags`, or a `name` and a `group` in place of ours.
    """

    def __init__(
        self, project: str, entity: str | None = None, mode: str | None = None, images: bool = False, **settings: Any
    ) -> None:
        super().__init__()
        if mode is not None and mode not in _MODES:
            raise unknown_name("logger.mode", str(mode), _MODES)
        self.project, self.entity, self.mode, self.images = project, entity, mode, images
        self.settings = settings
        self.run: Any = None

    def start(self, job: Job, folder: RunFolder, run_id: str) -> WandbLogger:
        wandb = import_wandb()
        mode: Any = self.mode or wandb.setup().settings.mode
        if mode == "online" and not has_key():
            print("W&B has no key, so this run is logged offline; `wandb sync` uploads it later.", file=sys.stderr)
            mode = "offline"
        labels = {
            "name": f"{job.name}-seed{job.config['seed']}",
            "group": job.sweep,
            "job_type": job.config["task"]["name"],
        }
        try:
            self.run = wandb.init(
                project=self.project,
                entity=self.entity,
                mode=mode,
                id=run_id,
                # Offline too: without it, syncing a later part would replace the history of those before it.
                resume="allow",
                config={**job.config, "setting": job.setting},
                dir=folder.path,
                reinit="create_new",
                **labels | self.settings,
            )
        except TypeError as error:
            raise InputError(f"bad settings for logger.wandb: {error}") from error
        except wandb.Error as error:
            raise InputError(f"W&B did not start ({error}); logger.mode=offline needs no connection") from error
        self.run.define_metric(_STEP)
        self.run.define_metric("*", step_metric=_STEP, step_sync=True)
        return WandbLogger(experiment=self.run)

    def log_test(
        self,
        samples: pd.DataFrame,
        clouds: Mapping[str, NDArray[np.float64]],
        figures: Mapping[str, Sequence[Figure]],
    ) -> None:
        wandb = import_wandb()
        objects = {f"test/{name}": wandb.Object3D(cloud) for name, cloud in clouds.items()}
        # One key for all, since titles may hold users' text and W&B makes file names of keys.
        images = [
            wandb.Image(figure, caption=title)
            for title, group in figures.items()
            for figure in group
            if self.images or not figure.findobj(lambda part: isinstance(part, _PICTURES))
        ]
        self.run.log(
            {"test/samples": wandb.Table(dataframe=samples), **objects} | ({"test/figures": images} if images else {})
        )

    def finish(self, succeeded: bool) -> None:
        if self.run is not None:
            self.run.finish(exit_code=0 if succeeded else 1)
