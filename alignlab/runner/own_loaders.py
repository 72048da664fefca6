"""An exact resume with a datamodule's own training loader, which keeps no record of where it was."""

import random
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer

from alignlab.core.seeds import derive_seed


def replay_training_loaders(trainer: Trainer, seed: int) -> None:
    """Wrap each training loader once Lightning has given it a distributed sampler, unless it has a state of its own."""
    prepare = trainer.strategy.process_dataloader

    def prepared(dataloader: Any) -> Any:
        loader = prepare(dataloader)
        return _Replayed(loader, trainer, seed) if trainer.training and not hasattr(loader, "state_dict") else loader

    trainer.strategy.process_dataloader = prepared  # type: ignore[method-assign]


class _Replayed:
    """Seeds every draw by its epoch and its place, and on resuming reads past the batches that were trained on."""

    def __init__(self, loader: Any, trainer: Trainer, seed: int) -> None:
        self.loader, self.trainer, self.seed = loader, trainer, seed

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        # A generator, so that the counts are read at the first batch, after any checkpoint has been restored.
        progress: Any = self.trainer.fit_loop.epoch_loop.batch_progress.current
        epoch, done = self.trainer.current_epoch, progress.processed
        # Beside a longer loader, this one starts again within the epoch.
        passes, done = divmod(done, length) if (length := self._length()) else (0, done)
        # The same in every process, since a sampler that is shared out must draw the same order in each.
        _seed_all(first := derive_seed(self.seed, "epoch", epoch, passes))
        for owner in (self.loader, getattr(self.loader, "sampler", None)):
            if isinstance(generator := getattr(owner, "generator", None), torch.Generator):
                generator.manual_seed(first)
        batches = iter(self.loader)
        for number in count():
            if number:
                _seed_all(derive_seed(first, "batch", number, self.trainer.global_rank))
            try:
                batch = next(batches)
            except StopIteration:
                return
            if number >= done:
                yield batch

    def _length(self) -> int:
        try:
            return len(self.loader)
        except (TypeError, NotImplementedError):
            return 0

    # These two tell Lightning that it can resume within an epoch.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


def _seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (a user's dataset may draw from it)
    torch.default_generator.manual_seed(seed)
