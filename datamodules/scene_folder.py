"""A user's own images, one subfolder a class."""

from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.datamodules.scene_splits import SceneSplits
from alignlab.io.class_folders import find_classes, without_faults
from alignlab.io.image_list import ImageList
from alignlab.io.images import ImageFile


class SceneFolder(SceneSplits):
    def __init__(self, path: str | None, **splits: Any) -> None:
        super().__init__(**splits)
        if path is None:
            raise InputError("data=scene_folder needs data.path=, a folder or zip with one subfolder a class")
        self.path = Path(str(path)).expanduser().absolute()

    @cached_property
    def _found(self) -> tuple[list[ImageFile], list[str]]:
        return find_classes(self.path)

    def describe(self) -> dict[str, Any]:
        files, labels = self._found
        return {"dataset": "scene_folder", "path": str(self.path), "images": len(files), "classes": len(set(labels))}

    def read(self) -> tuple[ImageList, NDArray[Any]]:
        files, labels = self._found
        return without_faults(ImageList(files, self.cache), labels)
