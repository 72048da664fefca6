"""Sending a run somewhere besides its folder."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from pytorch_lightning.loggers import Logger

from alignlab.runner.job import Job
from alignlab.runner.run_folder import RunFolder


class Tracker:
    """The base of trackers, which itself sends nothing. Only a run's first process uses one."""

    def start(self, job: Job, folder: RunFolder, run_id: str) -> Logger | None:
        """Open the run, and return a Lightning logger for its curves. A resumed job has the same `run_id`."""
        return None

    def log_results(
        self, metrics: dict[str, float], samples: pd.DataFrame, clouds: Mapping[str, NDArray[np.float64]]
    ) -> None:
        """Record the test. Each cloud has rows of x, y, z, red, green, blue."""

    def log_figures(self, figures: Mapping[str, Sequence[Figure]]) -> None:
        """Record the report's figures, under the titles of their sections."""

    def finish(self, succeeded: bool) -> None:
        """Close the run; called whatever happened."""
