"""An endless, seeded series of training pairs. Those of shapes are made on the shapes' device.

A batch depends on the seed and its number alone. A resumed run therefore goes on exactly where it stopped, and every
process draws the same global batch and keeps its own part.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from alignlab.core.errors import InputError
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.pairs import PairProtocol, make_pairs

# Making a batch on a GPU costs the host a hundred launches, however many pairs it holds.
_BATCHES_AT_ONCE_ON_A_GPU = 32


class NumberedBatches(Dataset[dict[str, Any]], ABC):
    """Indexed by a number, the pairs of the first epoch; by (batch number, place in the batch), any pair."""

    def __init__(self, batch_size: int, steps: int) -> None:
        self.batch_size, self.steps = batch_size, steps

    @abstractmethod
    def pair(self, batch: int, place: int) -> dict[str, Any]: ...

    def __len__(self) -> int:
        return self.steps * self.batch_size

    def __getitem__(self, index: int | tuple[int, int]) -> dict[str, Any]:
        return self.pair(*(index if isinstance(index, tuple) else divmod(range(len(self))[index], self.batch_size)))


class TrainingPairs(NumberedBatches):
    """Pairs of a shape and a moved copy of it.

    Args:
        shapes: (count, points, 3).
        protocols: Batches take these in turn.
        steps: Batches in an epoch.
    """

    def __init__(
        self,
        shapes: Tensor,
        protocols: Sequence[PairProtocol],
        batch_size: int,
        steps: int,
        network_points: int | None,
        seed: int,
    ) -> None:
        super().__init__(batch_size, steps)
        self.shapes, self.protocols, self.network_points, self.seed = shapes, protocols, network_points, seed
        self.batches_at_once = _BATCHES_AT_ONCE_ON_A_GPU if shapes.is_cuda and len(protocols) == 1 else 1
        self._latest_block: tuple[int, dict[str, Sequence[Tensor]]] = (-1, {})
        self._latest_order = (-1, torch.empty(0))

    def pair(self, batch: int, place: int) -> dict[str, Tensor]:
        block, batch = divmod(batch, self.batches_at_once)
        if self._latest_block[0] != block:
            self._latest_block = (block, {key: values.unbind() for key, values in self._block(block).items()})
        return {key: values[batch * self.batch_size + place] for key, values in self._latest_block[1].items()}

    def _block(self, number: int) -> dict[str, Tensor]:
        """The pairs of `batches_at_once` consecutive batches."""
        generator = torch.Generator(self.shapes.device).manual_seed(derive_seed(self.seed, "pairs", number))
        protocol = self.protocols[number % len(self.protocols)]
        return make_pairs(self.shapes[self._rows(number)], protocol, generator, self.network_points, training=True)

    def _rows(self, number: int) -> Tensor:
        """The block's place in an endless series of shuffled passes over the shapes."""
        size = self.batches_at_once * self.batch_size
        first_pass, offset = divmod(number * size, len(self.shapes))
        last_pass = ((number + 1) * size - 1) // len(self.shapes)
        orders = [self._order(each) for each in range(first_pass, last_pass + 1)]
        return torch.cat(orders)[offset : offset + size]

    def _order(self, pass_number: int) -> Tensor:
        # Kept on the device, since a copy from the host at every step would wait for the step before.
        if self._latest_order[0] != pass_number:
            order = np.random.default_rng(derive_seed(self.seed, "order", pass_number)).permutation(len(self.shapes))
            self._latest_order = (pass_number, torch.from_numpy(order).to(self.shapes.device))
        return self._latest_order[1]


def training_loader(pairs: NumberedBatches, trainer: Trainer | None, **options: Any) -> DataLoader[Any]:
    sampler = _NextBatches(pairs, trainer)
    if pairs.batch_size % sampler.num_replicas:
        raise InputError(f"data.batch_size={pairs.batch_size} does not divide among {sampler.num_replicas} devices")
    return _ResumableLoader(pairs, batch_size=pairs.batch_size // sampler.num_replicas, sampler=sampler, **options)


class _NextBatches(DistributedSampler[tuple[int, int]]):
    """This process's part of an epoch that starts at the trainer's batch count, or else where the last one ended."""

    def __init__(self, pairs: NumberedBatches, trainer: Trainer | None) -> None:
        processes, rank = (1, 0) if trainer is None else (trainer.world_size, trainer.global_rank)
        super().__init__(pairs, processes, rank, shuffle=False)
        self.pairs, self.trainer = pairs, trainer
        self.next_batch = 0

    def __iter__(self) -> Iterator[tuple[int, int]]:
        # A generator, so that the count is read at the first batch, after any checkpoint has been restored.
        if self.trainer is not None and self.trainer.training:
            self.next_batch = self.trainer.fit_loop.total_batch_idx + 1
        first, self.next_batch = self.next_batch, self.next_batch + self.pairs.steps
        for number in range(first, self.next_batch):
            yield from ((number, place) for place in range(self.rank, self.pairs.batch_size, self.num_replicas))


class _ResumableLoader(DataLoader[Any]):
    """`state_dict` tells Lightning that it can resume within an epoch. Its state is the trainer's batch count."""

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        # A generator too, since workers would otherwise ask the sampler at once.
        yield from super().__iter__()

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass
