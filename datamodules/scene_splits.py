"""Random splits of labelled images into training and test sets. Each split is one test problem."""

from abc import abstractmethod
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import whole, whole_or_none
from alignlab.core.errors import InputError
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.io.descriptor_cache import DescriptorCache
from alignlab.io.image_list import ImageList


class SceneSplits(ExperimentData):
    """Files with the same bytes count once, so none can be on both sides. Filed under two classes, they are left out.

    Args:
        training_images: A class's training images: a count, or below 1 a share. The rest are its test images.
        most_training_images, most_test_images: A budget's caps on those.
        trains: False where a stored model is scored, for which one split is enough.
    """

    def __init__(
        self,
        training_images: float,
        splits: int = 1,
        most_training_images: int | None = None,
        most_test_images: int | None = None,
        trains: bool = True,
        cache_dir: str | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        is_share = isinstance(training_images, float) and 0 < training_images < 1
        if not is_share:
            whole("data.training_images", training_images)
        whole("data.splits", splits)
        whole_or_none("data.most_training_images", most_training_images)
        whole_or_none("data.most_test_images", most_test_images)
        self.training_images = training_images
        self.splits = splits if trains else 1
        self.most_training_images, self.most_test_images = most_training_images, most_test_images
        self.cache = None if cache_dir is None else DescriptorCache(cache_dir)
        self.seed = seed

    @abstractmethod
    def read(self) -> tuple[ImageList, NDArray[Any]]:
        """All the images, not yet decoded, and their labels."""

    @cached_property
    def distinct(self) -> tuple[ImageList, NDArray[Any]]:
        images, labels = self.read()
        first_rows: dict[tuple[str, Any], int] = {}
        for row, pair in enumerate(zip(images.digests, labels.tolist(), strict=True)):
            first_rows.setdefault(pair, row)
        classes_holding = Counter(digest for digest, _ in first_rows)
        rows = [row for (digest, _), row in first_rows.items() if classes_holding[digest] == 1]
        counts = Counter(labels[rows].tolist())
        for label in np.unique(labels).tolist():
            if counts[label] <= self._training_count(counts[label]):
                raise InputError(
                    f"the class {label} has {counts[label]} distinct images, "
                    f"which leaves none to test on at data.training_images={self.training_images}"
                )
        return images.take(rows), labels[rows]

    def training_set(self) -> dict[str, Any]:
        return dict(self.test_problem(0)["training_set"])

    def test_size(self) -> int:
        return self.splits

    def test_problem(self, number: int) -> Problem:
        images, labels = self.distinct
        rng = np.random.default_rng(derive_seed(self.seed, "split", number))
        training, test = [], []
        for label in np.unique(labels):
            rows = rng.permutation(np.flatnonzero(labels == label))
            count = self._training_count(len(rows))
            training += sorted(rows[:count][: self.most_training_images])
            test += sorted(rows[count:][: self.most_test_images])
        seed = derive_seed(self.seed, "fit", number)
        return {
            "name": f"split {number + 1}",
            "images": images.take(test),
            "labels": labels[test],
            "seed": seed,
            "training_set": {"images": images.take(training), "labels": labels[training], "seed": seed},
            # The run's own model stands for the first split.
            "refit": number > 0,
        }

    def _training_count(self, size: int) -> int:
        return max(1, int(self.training_images * size)) if self.training_images < 1 else int(self.training_images)
