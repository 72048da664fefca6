"""The 13 scene categories of Fei-Fei and Perona (2005): those of the 15-scene set, less `industrial` and `store`."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.datamodules.downloads import DataPlaces, Download
from alignlab.datamodules.scene_splits import SceneSplits
from alignlab.io.image_list import ImageList
from alignlab.io.images import ImageFile, find_images

CLASSES = (
    *("bedroom", "coast", "forest", "highway", "insidecity", "kitchen", "livingroom"),
    *("mountain", "office", "opencountry", "street", "suburb", "tallbuilding"),
)
_DOWNLOAD = Download(
    "http://www-cvr.ai.uiuc.edu/ponce_grp/data/scene_categories/scene_categories.zip",
    "md5:58828019197b2ad0a7efb472e7a85c2a",
)
_LAYOUT = "a folder of images for each of the 13 classes, from bedroom to MITtallbuilding"


class Scene13(SceneSplits):
    def __init__(self, places: dict[str, Any], **splits: Any) -> None:
        super().__init__(**splits)
        self.places = DataPlaces(**places)

    @cached_property
    def _files(self) -> dict[str, list[ImageFile]]:
        return self.places.locate("scene13", _find_classes, [_DOWNLOAD], _LAYOUT)

    def describe(self) -> dict[str, Any]:
        folder = self._files[CLASSES[0]][0].container.absolute()
        return {"dataset": "scene13", "path": str(folder), "images": sum(map(len, self._files.values()))}

    def read(self) -> tuple[ImageList, NDArray[Any]]:
        files = [file for name in CLASSES for file in self._files[name]]
        labels = np.repeat(CLASSES, [len(self._files[name]) for name in CLASSES])
        return ImageList(files, self.cache, [file.name for file in files]), labels


def _find_classes(place: Path) -> dict[str, list[ImageFile]] | None:
    """Copies differ in their folders' spelling: `MITinsidecity`, `InsideCity` and `inside_city` are one class."""
    files = defaultdict(list)
    for file in find_images(place) if place.is_dir() else ():
        files[re.sub(r"^(mit|cal|par)|[^a-z]", "", PurePosixPath(file.name).parent.name.lower())].append(file)
    return {name: files[name] for name in CLASSES} if all(name in files for name in CLASSES) else None
