"""What all scene classifiers share: describe each image, pool that into one row of features, and classify the rows."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.scenes import Description, Extractor, Floats, Images
from alignlab.core.seeds import derive_seed
from alignlab.solvers.scenes.stages.checks import part
from alignlab.solvers.scenes.stages.classifier import KernelClassifier
from alignlab.solvers.scenes.stages.fitted import Fitted
from alignlab.solvers.scenes.stages.validation import Labels, ranks_in_class

# Of a larger training set only this many are held at once, and the rest stream through a linear classifier.
MAX_IMAGES_HELD = 3000
MAX_CLASSES = 1000
_BATCH = 512

logger = logging.getLogger(__name__)


class ScenePipeline(Fitted, ABC):
    """A scene classifier. A subclass writes `_learn` and `_pool`, which turn an image's description into features.

    `fit` takes n images and their labels (n,), and `probabilities` returns (n, classes).

    Attributes:
        classes_: The labels, sorted, in the order of the columns of `probabilities`.
        trained_on_: The digests of the training images, so that the model is never scored on one of them.
    """

    classes_: NDArray[Any]
    trained_on_: list[str]

    def __init__(self, features: Extractor, classifier: KernelClassifier) -> None:
        self.features = part("features", features)
        self.classifier = part("classifier", classifier)
        # Figures about the last fit, for tables. They are not saved.
        self.facts: dict[str, float] = {}

    @abstractmethod
    def _learn(self, images: Images, labels: Labels, ranks: Labels, seed: int) -> Floats:
        """Fit everything before the classifier, and return these images' features."""

    @abstractmethod
    def _pool(self, description: Description) -> Floats:
        """One image's row, all zero if the image shows nothing. It runs on several threads at once."""

    def _postprocess(self, pooled: Floats) -> Floats:
        """Features from pooled rows, for a last step that is quicker in batches."""
        return pooled

    def fit(self, images: Images, labels: NDArray[Any], seed: int = 0) -> Self:
        classes, labels = np.unique(labels, return_inverse=True)
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise InputError(f"fitting needs images of 2 to {MAX_CLASSES:,} classes, not of {len(classes):,}")
        ranks = ranks_in_class(labels, images.digests, derive_seed(seed, "ranks"))
        # Sorting by rank interleaves the classes, so all are among the images held, whatever the order of the input.
        held, rest = np.split(np.lexsort((labels, ranks, _repeats(labels, ranks))), [MAX_IMAGES_HELD])
        self.facts, started = {}, time.process_time()
        features = self._learn(images.take(held), labels[held], ranks[held], seed)
        streamed = self._batches(images.take(rest))
        self.classifier.fit(features, labels[held], ranks[held], streamed, labels[rest].tolist())
        self.classes_, self.trained_on_ = classes, images.digests
        self.facts["fit_cpu_seconds"] = time.process_time() - started
        return self

    def probabilities(self, images: Images) -> NDArray[np.float64]:
        """Shape (images, classes), with all classes taken as equally likely beforehand."""
        self.check_fitted()
        rows = [self.classifier.probabilities(batch) for batch in self._batches(images)]
        return np.vstack([np.empty((0, len(self.classes_))), *rows])

    def check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise InputError("the model is not fitted: fit it, or load a saved one (in a run, ckpt= or train=true)")

    def _rows(self, images: Images) -> Iterator[Floats]:
        empty = []
        for row, name in zip(images.map(self.features, self._pool, "Encoding"), images.names, strict=True):
            if not row.any():
                empty.append(name)
            yield row
        if empty:
            others = f" and {len(empty) - 1:,} more" if len(empty) > 1 else ""
            logger.warning("%s%s: nothing to describe, so any label is a guess", empty[0], others)

    def _pooled(self, images: Images) -> Floats:
        rows = self._rows(images)
        first = next(rows)
        # Filled in place, as stacking a list would hold every row twice.
        pooled = np.empty((len(images), len(first)), np.float32)
        pooled[0] = first
        for position, row in enumerate(rows, start=1):
            pooled[position] = row
        return pooled

    def _batches(self, images: Images) -> Iterator[Floats]:
        rows = self._rows(images)
        while batch := list(islice(rows, _BATCH)):
            yield self._postprocess(np.stack(batch))

    def _sample(
        self, images: Images, count: int, seed: int, rows_of: Callable[[Description], Description] = list
    ) -> Description:
        """About `count` descriptors in random order, equally many from each image, and never all at once."""
        rng = np.random.default_rng(derive_seed(seed, "sample"))
        per_image, parts = -(-count // len(images)), []
        for arrays in images.map(self.features, rows_of, "Describing"):
            rows = rng.choice(len(arrays[0]), min(per_image, len(arrays[0])), replace=False)
            parts.append([array[rows] for array in arrays])
        sample = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
        rows = rng.permutation(len(sample[0]))[:count]
        return [array[rows] for array in sample]


def _repeats(labels: Labels, ranks: Labels) -> NDArray[np.bool_]:
    """Whether each image repeats an earlier one of its class."""
    repeats = np.ones(len(labels), bool)
    repeats[np.unique(np.c_[labels, ranks], axis=0, return_index=True)[1]] = False
    return repeats
