"""Training on pairs of real scans: mined by overlap, augmented, and with validation scenes kept apart."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from alignlab.core.checks import whole, whole_or_none
from alignlab.core.errors import InputError, unknown_name
from alignlab.core.seeds import derive_seed
from alignlab.core.torch_batches import collate_clouds
from alignlab.datamodules.augmentation import Augmentation
from alignlab.datamodules.base import Problem
from alignlab.datamodules.scan_files import natural_order
from alignlab.datamodules.scan_pairs import ScanPair, ScanPairs
from alignlab.datamodules.training_pairs import NumberedBatches, training_loader

logger = logging.getLogger(__name__)


class ScanTraining(ScanPairs):
    """Subclasses list the pairs to learn from. A batch holds lists of clouds wherever their sizes differ.

    Args:
        augmentation: The fields of `Augmentation`.
        batch_size: Pairs in a step, over all devices together.
        steps_per_epoch: None for one pass over the training pairs.
        validation_scenes: None for the dataset's own choice, or else the last tenth.
        validation_pairs: None for all; fewer are spread evenly.
        num_workers: Processes that read and augment pairs. The batches do not depend on it.
    """

    def __init__(
        self,
        places: dict[str, Any],
        augmentation: dict[str, Any] | None = None,
        batch_size: int = 2,
        steps_per_epoch: int | None = None,
        validation_scenes: str | Sequence[str] | None = None,
        validation_pairs: int | None = None,
        num_workers: int = 0,
        **settings: Any,
    ) -> None:
        super().__init__(places, **settings)
        self.augmentation = Augmentation(**(augmentation or {}))
        self.batch_size = whole("data.batch_size", batch_size)
        self.steps_per_epoch = whole_or_none("data.steps_per_epoch", steps_per_epoch)
        self.validation_scenes = validation_scenes
        self.validation_pairs = whole_or_none("data.validation_pairs", validation_pairs)
        self.num_workers = whole("data.num_workers", num_workers, least=0)

    @abstractmethod
    def list_training_pairs(self) -> list[ScanPair]:
        """The candidates for training and validation, each with its `scene` among its columns."""

    def usual_validation_scenes(self, scenes: Sequence[str]) -> list[str] | None:
        return None

    @cached_property
    def training_and_validation(self) -> tuple[list[ScanPair], list[ScanPair]]:
        pairs = self.overlapping(self.list_training_pairs())
        return hold_out(pairs, self.validation_scenes or self.usual_validation_scenes(scenes_of(pairs)), "validation")

    def training_batches(self) -> DataLoader[Any]:
        count = len(self.training_and_validation[0])
        pairs = _AugmentedPairs(self, self.steps_per_epoch or max(1, count // self.batch_size))
        # Spawned, because the reader of LAZ hangs in a forked process.
        workers = {"num_workers": self.num_workers, "multiprocessing_context": "spawn", "persistent_workers": True}
        return training_loader(pairs, self.trainer, collate_fn=collate_clouds, **(workers if self.num_workers else {}))

    def validation_size(self) -> int:
        count = len(self.training_and_validation[1])
        return min(self.validation_pairs or count, count)

    def validation_problem(self, number: int) -> Problem:
        pairs = self.training_and_validation[1]
        return self.problem(pairs[number * len(pairs) // self.validation_size()], self.seed, "validation")


class _AugmentedPairs(NumberedBatches):
    """An endless series of shuffled passes over the training pairs, each pair in either direction."""

    def __init__(self, data: ScanTraining, steps: int) -> None:
        super().__init__(data.batch_size, steps)
        self.data, self.pairs = data, data.training_and_validation[0]

    def pair(self, batch: int, place: int) -> dict[str, Any]:
        number = batch * self.batch_size + place
        passes, offset = divmod(number, len(self.pairs))
        order = np.random.default_rng(derive_seed(self.data.seed, "order", passes)).permutation(len(self.pairs))
        pair, rng = self.pairs[order[offset]], np.random.default_rng(derive_seed(self.data.seed, "pairs", number))
        clouds, pose = [self.data.scan(pair.source), self.data.scan(pair.target)], pair.rigid_pose
        if rng.random() < 0.5:
            clouds, pose = clouds[::-1], np.linalg.inv(pose)
        arrays = self.data.augmentation(clouds[0], clouds[1], pose, rng)
        return {key: array.astype(np.float32) for key, array in zip(("source", "target", "pose"), arrays, strict=True)}


def scenes_of(pairs: Sequence[ScanPair]) -> list[str]:
    return list(dict.fromkeys(pair.columns["scene"] for pair in pairs))


def hold_out(
    pairs: Sequence[ScanPair], chosen: str | Sequence[str] | None, purpose: str
) -> tuple[list[ScanPair], list[ScanPair]]:
    """The other pairs, and those of the chosen scenes or else the last tenth; of a single scene, of its last scans."""
    scenes = scenes_of(pairs)
    if chosen is None and len(scenes) == 1:
        scans = sorted({scan for pair in pairs for scan in (pair.source, pair.target)}, key=natural_order)
        last = set(scans[-max(1, len(scans) // 10) :])
        is_held = [pair.source in last or pair.target in last for pair in pairs]
        logger.warning("there is no other scene for %s than %s, so its scores will be optimistic", purpose, scenes[0])
    else:
        names = scenes[-max(1, len(scenes) // 10) :] if chosen is None else list(map(str, np.ravel(chosen)))
        for name in (name for name in names if name not in scenes):
            raise unknown_name(f"{purpose} scene", name, scenes)
        is_held = [pair.columns["scene"] in names for pair in pairs]
    if all(is_held) or not any(is_held):
        raise InputError(
            f"the pairs in {', '.join(scenes)} cannot be split into training and {purpose}; "
            f"give four overlapping scans or more, or change data.{purpose}_scenes"
        )
    rest, held = ([pair for pair, own in zip(pairs, is_held, strict=True) if own == side] for side in (False, True))
    return rest, held
