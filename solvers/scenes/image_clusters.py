"""The paper's test of an embedding alone: embed the images' pixels, then cluster them without a given count."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import number
from alignlab.core.errors import InputError
from alignlab.core.scenes import Description, Floats, Images
from alignlab.solvers.scenes.stages.affinity import affinity_propagation
from alignlab.solvers.scenes.stages.checks import part
from alignlab.solvers.scenes.stages.embedding import Embedding
from alignlab.solvers.scenes.stages.sizing import resampled

MAX_IMAGES = 3000


class ImageClusters:
    """Yang, Li and Zhao's test of an embedding, reconstructed from their text: cluster images after embedding them.

    Affinity propagation runs twice: on the pixels, for ALLE's neighbourhoods, and on the embedded images.

    Args:
        embedding: None clusters the pixels themselves.
        damping: Of the first run.
        final_damping: Of the second, where tight clusters make the messages oscillate.
    """

    def __init__(self, embedding: Embedding | None, damping: float = 0.5, final_damping: float = 0.7) -> None:
        self.embedding = part("embedding", embedding, optional=True)
        self.damping = number("damping", damping, 0.5, 0.99)
        self.final_damping = number("final_damping", final_damping, 0.5, 0.99)

    def fit(self, **_training_set: Any) -> None:
        """There is nothing to learn from labelled images."""

    def cluster(self, images: Images, seed: int = 0) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Each image's coordinates (n, d) and cluster (n,). All images are brought to the size of the first."""
        if len(images) > MAX_IMAGES:
            raise InputError(f"an embedding of pixels takes at most {MAX_IMAGES:,} images, not {len(images):,}")
        pixels = list(images.map(_Pixels(), lambda description: description[0], "Reading"))
        points: NDArray[Any] = np.stack([resampled(image, pixels[0].shape).ravel() for image in pixels])
        if self.embedding:
            points = self.embedding.embed(points, partial(affinity_propagation, points, self.damping, seed))
        return points, affinity_propagation(points, self.final_damping, seed).labels


class _Pixels:
    colour, max_side, key = False, 112, "pixels"

    def __call__(self, image: Floats) -> Description:
        return [image]
