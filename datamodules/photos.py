"""Ordinary photos in one folder a class, to be clustered by their pixels or by a network's embeddings."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.errors import unknown_name
from alignlab.datamodules.class_subsets import ClassSubsets
from alignlab.datamodules.downloads import DataPlaces
from alignlab.datamodules.labelled_images import LabelledImages
from alignlab.io.class_folders import find_classes
from alignlab.io.descriptor_cache import DescriptorCache
from alignlab.io.image_list import ImageList
from alignlab.io.images import find_images
from alignlab.io.samples.from_images import samples_from_files

_FEATURES = ("pixels", "dinov2")


class Photos(ClassSubsets):
    """The samples are what `alignlab cluster --features` gives a method.

    Args:
        places: The fields of `DataPlaces`.
        features: `pixels`, or `dinov2` for the embeddings of `network`.
    """

    def __init__(self, places: dict[str, Any], features: str, network: Any, **protocol: Any) -> None:
        super().__init__(**protocol)
        if features not in _FEATURES:
            raise unknown_name("features", str(features), _FEATURES)
        self.places, self.features, self.network = DataPlaces(**places), features, network

    @cached_property
    def _folder(self) -> Path:
        def find(place: Path) -> Path | None:
            return place if place.is_dir() and find_images(place) else None

        return self.places.locate("photos", find, (), "a folder of photos for each class")

    def describe(self) -> dict[str, Any]:
        return {"dataset": "photos", "path": str(self._folder.absolute()), "features": self.features}

    def read(self) -> LabelledImages:
        files, classes = find_classes(self._folder)
        if self.features == "pixels":
            samples = samples_from_files(files, skip_damaged=False).values
        else:
            images = ImageList(files, DescriptorCache(self.places.cache_dir))
            samples = np.stack(list(images.map(self.network, self.network.embedding, "Describing")))
        return LabelledImages(samples, np.unique(classes, return_inverse=True)[1], [file.name for file in files])
