"""Loaders for numbered problems, and for the one batch on which a solver is fitted."""

from collections.abc import Callable, Iterator
from typing import Any

from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from alignlab.core.torch_batches import collate_problems


class Problems(Dataset[dict[str, Any]]):
    """Each problem with its number as `id`, by which the rows of several processes are gathered."""

    def __init__(self, size: int, problem: Callable[[int], dict[str, Any]]) -> None:
        self.size, self.problem = size, problem

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> dict[str, Any]:
        number = range(self.size)[index]
        return {**self.problem(number), "id": number}


def problem_loader(problems: Problems, batch_size: int, trainer: Trainer | None) -> DataLoader[Any]:
    sampler = None
    if trainer is not None and trainer.world_size > 1:
        sampler = _WholeBatches(problems, batch_size, trainer)
    return DataLoader(problems, batch_size=batch_size, sampler=sampler, collate_fn=collate_problems)


def single_batch_loader(batch: dict[str, Any]) -> DataLoader[Any]:
    batches: Any = [batch]
    return DataLoader(batches, batch_size=None, collate_fn=_unchanged)


def _unchanged(batch: Any) -> Any:
    return batch


class _WholeBatches(DistributedSampler[int]):
    """Deals out the batches that one process would form, so that not even rounding depends on the device count."""

    def __init__(self, problems: Problems, batch_size: int, trainer: Trainer) -> None:
        super().__init__(problems, trainer.world_size, trainer.global_rank, shuffle=False)
        batches = [range(len(problems))[first : first + batch_size] for first in range(0, len(problems), batch_size)]
        own = batches[self.rank :: self.num_replicas]
        # All processes must take the same number of steps. The repeat goes first, as only a last batch may be short.
        padding = batches[:1] if len(own) * self.num_replicas < len(batches) else []
        self.numbers = [number for batch in padding + own for number in batch]

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[int]:
        return iter(self.numbers)
