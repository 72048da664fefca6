"""Datasets of single shapes, each paired with a moved copy of itself."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from alignlab.core.checks import whole, whole_or_none
from alignlab.core.errors import InputError
from alignlab.core.poses import make_pose, nearest_rotation
from alignlab.core.registration import RECALL_THRESHOLD
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.datamodules.pairs import PairProtocol, make_pairs
from alignlab.datamodules.training_pairs import TrainingPairs, training_loader

_FEWEST_STEPS_PER_EPOCH = 10


@dataclass(frozen=True)
class Shapes:
    """Clouds (count, points, 3) that fit the unit sphere, and a name for each."""

    points: NDArray[np.float32]
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    def select(self, rows: Any) -> "Shapes":
        """The shapes that an index array, mask or slice picks."""
        return Shapes(self.points[rows], [self.names[row] for row in np.arange(len(self))[rows]])


@dataclass(frozen=True)
class StoredPairs:
    """Test pairs that come ready made: clouds (count, points, 3) and poses (count, 4, 4)."""

    sources: NDArray[np.float32]
    targets: NDArray[np.float32]
    poses: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.poses)


def into_unit_sphere(points: NDArray[np.floating]) -> NDArray[np.float32]:
    centred = points - points.mean(axis=0, dtype=np.float64)
    return (centred / (np.linalg.norm(centred, axis=1).max() or 1)).astype(np.float32)


class ShapePairs(ExperimentData):
    """Subclasses read the shapes, on first use; this class splits them and makes the pairs.

    Args:
        pairs: The fields of `PairProtocol`.
        training_pairs: Changes to those fields, which training steps and validation pairs take in turn.
        batch_size: Pairs in a step, over all devices together.
        eval_batch_size: Pairs in a batch of validation or testing, on each device.
        steps_per_epoch: None for one pass over the training shapes, and ten steps at least.
        network_points: Points of each training cloud that pass through the network; None for all.
        validation_pairs, test_pairs: None for one a shape. Fewer are spread evenly; more reuse shapes in new poses.
        test_seed: Fixes the test pairs. None takes `seed`, which fixes the others.
    """

    def __init__(
        self,
        pairs: dict[str, Any],
        seed: int = 0,
        batch_size: int = 16,
        steps_per_epoch: int | None = None,
        network_points: int | None = None,
        validation_pairs: int | None = None,
        test_pairs: int | None = None,
        training_pairs: Sequence[dict[str, Any]] | None = None,
        eval_batch_size: int = 32,
        test_seed: int | None = None,
    ) -> None:
        super().__init__()
        self.protocol = PairProtocol(**pairs)
        self.training_protocols = [PairProtocol(**{**pairs, **changes}) for changes in training_pairs or [{}]]
        self.seed = seed
        self.test_seed = seed if test_seed is None else test_seed
        self.batch_size = batch_size
        self.eval_batch_size = eval_batch_size
        self.steps_per_epoch = steps_per_epoch
        self.network_points = network_points
        self.validation_pairs = validation_pairs
        self.test_pairs = test_pairs
        self._validation_problems: dict[int, Problem] = {}
        for name in ("batch_size", "eval_batch_size"):
            whole(f"data.{name}", getattr(self, name))
        for name in ("steps_per_epoch", "network_points", "validation_pairs", "test_pairs"):
            whole_or_none(f"data.{name}", getattr(self, name))

    @abstractmethod
    def read_training_shapes(self) -> Shapes:
        """The shapes for training and validation."""

    @abstractmethod
    def read_test_shapes(self) -> Shapes | StoredPairs: ...

    def validation_order(self, count: int) -> NDArray[np.intp]:
        """The order of the training shapes, whose last tenth validates. It is the same for every seed."""
        return np.random.default_rng(0).permutation(count)

    @cached_property
    def _training_and_validation(self) -> tuple[Shapes, Shapes]:
        shapes = self.read_training_shapes()
        if len(shapes) < 2:
            raise InputError(f"training needs two shapes or more, and the dataset has {len(shapes)} to train on")
        order = self.validation_order(len(shapes))
        held_out = max(1, len(shapes) // 10)
        return shapes.select(order[:-held_out]), shapes.select(order[-held_out:])

    @cached_property
    def _test(self) -> Shapes | StoredPairs:
        shapes = self.read_test_shapes()
        if not len(shapes):
            raise InputError("the dataset has no shapes to test on")
        return shapes

    def training_batches(self) -> DataLoader[Any]:
        shapes = torch.from_numpy(self._training_and_validation[0].points)
        if self.trainer is not None:
            shapes = shapes.to(self.trainer.strategy.root_device)
        steps = self.steps_per_epoch or max(len(shapes) // self.batch_size, _FEWEST_STEPS_PER_EPOCH)
        pairs = TrainingPairs(shapes, self.training_protocols, self.batch_size, steps, self.network_points, self.seed)
        return training_loader(pairs, self.trainer)

    def fixed_content(self) -> Any:
        return self._test, self._training_and_validation

    def validation_size(self) -> int:
        return self.validation_pairs or len(self._training_and_validation[1])

    def validation_problem(self, number: int) -> Problem:
        # Kept, since on a GPU making a pair takes longer than registering it.
        if number not in self._validation_problems:
            shapes = self._training_and_validation[1]
            self._validation_problems[number] = self._problem(shapes, "validation", number, self.validation_size())
        return self._validation_problems[number]

    def test_size(self) -> int:
        if isinstance(self._test, StoredPairs):
            return min(self.test_pairs or len(self._test), len(self._test))
        return self.test_pairs or len(self._test)

    def test_problem(self, number: int) -> Problem:
        if isinstance(self._test, Shapes):
            return self._problem(self._test, "test", number, self.test_size())
        row = number * len(self._test) // self.test_size()
        return _as_problem(f"pair {row}", self._test.sources[row], self._test.targets[row], self._test.poses[row])

    def _problem(self, shapes: Shapes, split: str, number: int, size: int) -> Problem:
        # Seeding by the shape, not by its place in a subset, makes a subset's pairs those of the whole set.
        repeat, row = divmod(number * max(len(shapes), size) // size, len(shapes))
        seed = self.test_seed if split == "test" else self.seed
        generator = torch.Generator().manual_seed(derive_seed(seed, split, row, repeat))
        protocols = [self.protocol] if split == "test" else self.training_protocols
        # Training's autocast must not reach the pair's coordinates.
        with torch.autocast("cpu", enabled=False):
            pair = make_pairs(
                torch.from_numpy(shapes.points[row : row + 1]), protocols[number % len(protocols)], generator
            )
        return _as_problem(shapes.names[row], *(pair[key][0].numpy() for key in ("source", "target", "pose")))


def _as_problem(name: str, source: NDArray[Any], target: NDArray[Any], pose: NDArray[Any]) -> Problem:
    pose = pose.astype(np.float64)
    return {
        "name": name,
        "source": source.astype(np.float64),
        "target": target.astype(np.float64),
        "pose": make_pose(nearest_rotation(pose[:3, :3]), pose[:3, 3]),
        "tolerance": RECALL_THRESHOLD,
    }
