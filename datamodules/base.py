"""What the runner asks of every dataset."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from alignlab.core.errors import InputError
from alignlab.datamodules.loaders import Problems, problem_loader, single_batch_loader

Problem = dict[str, Any]


class ExperimentData(LightningDataModule, ABC):
    """A dataset whose test set is a numbered list of problems, such as pairs of clouds.

    A problem depends on a seed and its number alone, so any number of devices sees the same test set. Data is read
    on first use, so the loaders also work without `setup` and without a trainer.
    """

    eval_batch_size = 1

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Which copy of the data is read, in plain values, for the run's record."""

    @abstractmethod
    def test_size(self) -> int: ...

    @abstractmethod
    def test_problem(self, number: int) -> Problem:
        """The inputs and the answer, which the task's scoring keeps apart."""

    def validation_size(self) -> int:
        return 0

    def validation_problem(self, number: int) -> Problem:
        raise IndexError(number)

    def training_set(self) -> dict[str, Any]:
        """The keyword arguments of a solver's `fit`; none where solvers have nothing to fit."""
        return {}

    def training_batches(self) -> Iterable[Any]:
        """One epoch of batches, for methods that learn by gradient. Lightning shares a `DataLoader` among processes."""
        raise InputError("this dataset cannot train a network; to score one on it, give ckpt= and train=false")

    def files(self) -> list[Path]:
        """The files and folders that results depend on. By default, those that `describe` names as a path."""
        return [Path(value) for key, value in self.describe().items() if key.endswith("path") and value]

    def write_results(self, samples: Any, folder: Path) -> None:
        """Write into a run's folder what the dataset's own benchmark reads, given the table of `samples.csv`."""

    def fixed_content(self) -> Any:
        """All that a method could be given. A sweep hashes it for a user's dataset, whose files it may not know."""
        validation = list(map(self.validation_problem, range(self.validation_size())))
        return self.training_set(), validation, list(map(self.test_problem, range(self.test_size())))

    def prepare_data(self) -> None:
        """Find the data, which may download and unpack it."""
        self.describe()

    def setup(self, stage: str) -> None:
        """Read the split that the stage needs."""
        if stage in ("test", "predict"):
            self.test_size()
        elif stage == "validate" or self._feeds_a_network:
            self.validation_size()

    def train_dataloader(self) -> Iterable[Any]:
        return self.training_batches() if self._feeds_a_network else single_batch_loader(self.training_set())

    def val_dataloader(self) -> DataLoader[Any]:
        problems = Problems(self.validation_size(), self.validation_problem)
        return problem_loader(problems, self.eval_batch_size, self.trainer)

    def test_dataloader(self) -> DataLoader[Any]:
        return problem_loader(Problems(self.test_size(), self.test_problem), self.eval_batch_size, self.trainer)

    def predict_dataloader(self) -> DataLoader[Any]:
        return self.test_dataloader()

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        # A module's `scoring` works in NumPy, and a network's solver moves the clouds itself.
        trainer = self.trainer
        if (
            trainer
            and hasattr(trainer.lightning_module, "scoring")
            and not (trainer.training and self._feeds_a_network)
        ):
            return batch
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    @property
    def _feeds_a_network(self) -> bool:
        if self.trainer is None:
            return type(self).training_batches is not ExperimentData.training_batches
        return self.trainer.lightning_module.automatic_optimization
