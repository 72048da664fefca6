"""The one fit and test loop that every method goes through, learned or not."""

from abc import ABC, abstractmethod
from typing import Any

import pandas as pd
from pytorch_lightning import LightningModule
from torchmetrics import Metric

from alignlab.lightning_modules.metrics import Row, gather_samples


class Scoring(ABC):
    """How a task puts a problem to a solver and marks the answer. The solver never sees the true one."""

    @abstractmethod
    def score(self, solver: Any, problem: dict[str, Any]) -> Row:
        """One row of `samples.csv`. Keys that start with an underscore reach only the task's figures."""

    def warm_up(self, solver: Any, data: Any) -> None:  # noqa: B027
        """Where a method's first call compiles or loads something that is no part of its time, make that call."""

    @abstractmethod
    def metrics(self) -> dict[str, Metric]:
        """Fresh metrics, each of which takes the table of rows in its `update`."""


class MethodModule(LightningModule, ABC):
    """A method under test. The runner sets `scoring`; a test leaves `samples` and `scores` behind."""

    scoring: Scoring
    samples: pd.DataFrame
    scores: dict[str, float]

    @abstractmethod
    def as_solver(self) -> Any:
        """The method as it stands now, with the interface of its task's solvers."""

    @property
    def data(self) -> Any:
        """The run's `ExperimentData`."""
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def on_test_epoch_start(self) -> None:
        self._rows: list[Row] = []
        self._solver = self.as_solver()
        self.scoring.warm_up(self._solver, self.data)

    def test_step(self, number: int) -> None:
        number %= self.data.test_size()
        self._rows.append({"id": number, **self.scoring.score(self._solver, self.data.test_problem(number))})

    def on_test_epoch_end(self) -> None:
        self.samples = gather_samples(self._rows)
        self.scores = {}
        for name, metric in self.scoring.metrics().items():
            metric.update(self.samples)
            self.scores[f"test/{name}"] = float(metric.compute())
