"""What passes between the scene solvers, which read no files, and the code that loads and caches images for them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

# Always float32, which NumPy's type stubs lose track of in arithmetic.
Floats = NDArray[np.floating[Any]]
Description = list[NDArray[Any]]
Result = TypeVar("Result")


class Extractor(Protocol):
    """Describes one image, given as floats from 0 to 1. It learns nothing, so its results can be cached."""

    colour: bool
    max_side: int

    @property
    def key(self) -> str:
        """Differs whenever the description of the same image would."""

    def __call__(self, image: Floats) -> Description: ...


class Images(Protocol):
    """Images that are loaded only as they are needed."""

    @property
    def digests(self) -> list[str]:
        """Equal for images with the same bytes."""

    @property
    def names(self) -> list[str]: ...

    def __len__(self) -> int: ...

    def take(self, rows: Iterable[Any]) -> "Images": ...

    def map(self, extractor: Extractor, function: Callable[[Description], Result], label: str) -> Iterator[Result]:
        """`function` of each image's description, in order. `label` heads the progress bar."""
