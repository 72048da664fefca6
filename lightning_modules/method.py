"""The validation, test and prediction loops that every method goes through, learned or not."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import pandas as pd
import torch
from pytorch_lightning import LightningModule
from torch.utils.data import DistributedSampler
from torchmetrics import Metric

from alignlab.core.checkpoints import HEADER
from alignlab.core.errors import InputError
from alignlab.core.torch_batches import split_batch
from alignlab.lightning_modules.metrics import ColumnMean, Row, gather_samples

VALIDATION_ERROR = "val/error"


class Scoring(ABC):
    """How a task puts a problem to a solver and marks the answer. The solver never sees the true one."""

    @abstractmethod
    def score(self, solver: Any, problem: dict[str, Any]) -> Row:
        """One row of `samples.csv`. Keys that start with an underscore reach only the task's figures."""

    @abstractmethod
    def metrics(self) -> dict[str, Metric]:
        """Fresh metrics, each of which takes the table of rows in its `update`."""

    def summarise(self, samples: pd.DataFrame) -> dict[str, float]:
        """The test's figures. Extend it with those whose names depend on the rows, such as one a scene."""
        metrics = self.metrics()
        for metric in metrics.values():
            metric.update(samples)
        return {name: float(metric.compute()) for name, metric in metrics.items()}

    def averaged_columns(self) -> dict[str, str]:
        """For each metric that is a plain mean over the problems, its column: what a paired test compares."""
        return {name: metric.column for name, metric in self.metrics().items() if isinstance(metric, ColumnMean)}

    def score_batch(self, solver: Any, problems: list[dict[str, Any]]) -> list[Row]:
        return [self.score(solver, problem) for problem in problems]

    def warm_up(self, solver: Any, data: Any) -> None:  # noqa: B027
        """Where a method's first call compiles or loads something that is no part of its time, make that call."""

    def predict(self, solver: Any, problem: dict[str, Any]) -> Any:
        """The solver's answer to a problem, which need not hold the true one."""
        raise InputError(f"{type(self).__name__} defines no `predict`")

    def validation_error(self, solver: Any, problem: dict[str, Any]) -> float:
        """The error on a validation problem, for tasks whose datasets have some."""
        raise InputError(f"{type(self).__name__} defines no `validation_error`")


class MethodModule(LightningModule, ABC):
    """A method under test. A batch is a dict of fields, with an `id` wherever several processes share a loader.

    Attributes:
        header: The recipe that checkpoints get, from which `load_from_checkpoint` builds the module again.
        samples, scores: The rows and the metrics of the latest test.
        validation_scores: The metrics of the latest validation.
    """

    scoring: Scoring
    header: dict[str, Any] | None = None
    samples: pd.DataFrame
    scores: dict[str, float]
    validation_scores: dict[str, float]

    @abstractmethod
    def as_solver(self) -> Any:
        """The method as it stands now, with the interface of its task's solvers."""

    @property
    def data(self) -> Any:
        """The trainer's `ExperimentData`; None with a user's own loaders."""
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def validation_errors(self, problems: list[dict[str, Any]]) -> list[float]:
        """One error a problem. Their mean drives the schedule and picks the weights that are kept."""
        return [self.scoring.validation_error(self.as_solver(), problem) for problem in problems]

    def on_validation_start(self) -> None:
        self._rows: dict[int, list[Row]] = defaultdict(list)

    def validation_step(self, batch: dict[str, Any], batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        problems = split_batch(batch)
        self._keep(problems, [{"error": error} for error in self.validation_errors(problems)], dataloader_idx)

    def on_validation_epoch_end(self) -> None:
        self.validation_scores = {
            VALIDATION_ERROR + suffix: float(samples["error"].mean(skipna=False))
            for suffix, samples in self._gathered()
        }
        self._log_gathered(self.validation_scores, prog_bar=True)

    def on_test_start(self) -> None:
        self._rows = defaultdict(list)
        self._solver = self.as_solver()

    def test_step(self, batch: dict[str, Any], batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        if not self._rows and hasattr(self.data, "test_problem"):
            self.scoring.warm_up(self._solver, self.data)
        problems = split_batch(batch)
        self._keep(problems, self.scoring.score_batch(self._solver, problems), dataloader_idx)

    def on_test_epoch_end(self) -> None:
        self.scores, tables = {}, []
        for suffix, samples in self._gathered():
            tables.append(samples)
            self.scores |= {f"test/{name}{suffix}": value for name, value in self.scoring.summarise(samples).items()}
        self.samples = pd.concat(tables, ignore_index=True)
        self._log_gathered(self.scores)

    def predict_step(self, batch: dict[str, Any], batch_idx: int = 0, dataloader_idx: int = 0) -> Any:
        return [self.scoring.predict(self.as_solver(), problem) for problem in split_batch(batch)]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.header is not None:
            checkpoint[HEADER] = self.header

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: Any, map_location: Any = None, **settings: Any
    ) -> Self:
        """Build the module from the checkpoint's recipe and load its weights, without running any code of the file's.

        Keywords replace the model's settings, and `config_dir=` names the folder of your own configs. A module that was
        made by hand has no recipe; for it, or given `network=` or `solver=`, this is Lightning's own method.
        """
        if settings.keys() & {"network", "solver"} or _lacks_recipe(checkpoint_path):
            return super().load_from_checkpoint(checkpoint_path, map_location, **{"weights_only": True, **settings})
        from alignlab.runner.assembly import restore_module

        return restore_module(cls, checkpoint_path, map_location, **settings)

    def _keep(self, problems: list[dict[str, Any]], rows: list[Row], loader: int) -> None:
        kept = self._rows[loader]
        for problem, row in zip(problems, rows, strict=True):
            place = len(kept) * self.trainer.world_size + self.global_rank
            kept.append({"id": problem["id"] if "id" in problem else self._unpadded(place, loader), **row})

    def _unpadded(self, place: int, loader: int) -> int:
        """A distributed sampler fills its last round with the first problems again, which must not count twice."""
        loaders = self.trainer.test_dataloaders if self.trainer.testing else self.trainer.val_dataloaders
        loaders = list(loaders.values()) if isinstance(loaders, dict) else loaders
        sampler = getattr(loaders[loader] if isinstance(loaders, list | tuple) else loaders, "sampler", None)
        return place % len(sampler.dataset) if isinstance(sampler, DistributedSampler) else place  # type: ignore[arg-type]

    def _gathered(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each loader's rows from all processes, and what its metrics' names end in: nothing for the first loader."""
        for loader, rows in sorted(self._rows.items()):
            yield f"/dataloader_idx_{loader}" if loader else "", gather_samples(rows)

    def _log_gathered(self, values: dict[str, float], prog_bar: bool = False) -> None:
        # In float64, which Lightning would otherwise round. Apple's GPUs have none, so one process keeps to the CPU.
        is_distributed = self.trainer.world_size > 1
        device = self.device if is_distributed else "cpu"
        exact = {name: torch.tensor(value, dtype=torch.float64, device=device) for name, value in values.items()}
        self.log_dict(exact, prog_bar=prog_bar, add_dataloader_idx=False, sync_dist=is_distributed)


def _lacks_recipe(path: Any) -> bool:
    # Loading it in earnest says what is wrong with a file that cannot be read.
    with suppress(Exception):
        return HEADER not in torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    return False
