"""`--features`: a pretrained network's embeddings in place of the pixels, for `cluster` and `align`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.api.models import load_solver
from alignlab.core.errors import InputError, unknown_name
from alignlab.core.samples import Samples
from alignlab.io.descriptor_cache import users_cache
from alignlab.io.image_list import ImageList
from alignlab.io.samples import read_samples
from alignlab.io.wording import counted

FEATURES = ("pixels", "dinov2")


def check_features(features: str) -> None:
    if features not in FEATURES:
        raise unknown_name("features", str(features), FEATURES)


def with_features(sets: Sequence[Samples], features: str) -> list[Samples]:
    """The sets, with each set of images turned into rows of embeddings. Tables stay as they are."""
    check_features(features)
    if features == "pixels":
        return list(sets)
    if all(samples.images is None for samples in sets):
        raise InputError(f"--features {features} is for images, not for rows of numbers")
    return [samples if samples.images is None else _embedded(samples, features) for samples in sets]


def read_embeddings(source: Any, features: str) -> NDArray[Any]:
    """The rows for new images, from anything that `read_samples` takes."""
    return with_features([read_samples(source)], features)[0].values


def _embedded(samples: Samples, features: str) -> Samples:
    # The network of the scene preset, so that the two share one download and one cache.
    network = load_solver(features, "scenes").features
    images = ImageList(() if samples.images is None else samples.images, users_cache())
    rows = np.stack(list(images.map(network, network.embedding, "Describing")))
    summary = f"{counted(len(rows), 'image')}, as {rows.shape[1]:,} features of {features}"
    return replace(samples, values=rows, summary=summary)
