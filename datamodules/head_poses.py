"""Pairs of people, to be matched by how far their heads are turned."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.errors import InputError
from alignlab.datamodules.downloads import DataPlaces, Download
from alignlab.datamodules.paired_sets import PairedSets, SetPair, two_numbers
from alignlab.io.images import ImageFile, Pixels, find_images, read_image, resize

# A pose is whatever tells one person's images apart, and ends with the pan in degrees.
Pose = tuple[int, ...]
People = dict[int, dict[Pose, ImageFile]]


class HeadPoses(PairedSets):
    """Two people are compared on the poses that both have.

    Args:
        size: Height and width.
    """

    name: str
    layout: str
    downloads: Sequence[Download] = ()

    def __init__(self, places: dict[str, Any], size: Sequence[int], **protocol: Any) -> None:
        super().__init__(**protocol)
        self.places, self.size = DataPlaces(**places), (size[0], size[1])

    @abstractmethod
    def parse(self, stem: str) -> tuple[int, Pose] | None:
        """The person and the pose that a file's name gives, if it is one of the dataset's."""

    def images(self, folder: Path) -> list[ImageFile]:
        return find_images(folder)

    def face(self, file: ImageFile) -> Pixels:
        return read_image(file)

    @cached_property
    def _copy(self) -> tuple[Path, People]:
        return self.places.locate(self.name, self._find, self.downloads, self.layout)

    def _find(self, place: Path) -> tuple[Path, People] | None:
        people: People = {}
        for file in self.images(place) if place.is_dir() else ():
            if found := self.parse(re.sub(r"^.*/|\.\w+$", "", file.name)):
                people.setdefault(found[0], {}).setdefault(found[1], file)
        return (place, people) if people else None

    def describe(self) -> dict[str, Any]:
        place, people = self._copy
        images = sum(map(len, people.values()))
        return {"dataset": self.name, "path": str(place.absolute()), "people": len(people), "images": images}

    def read_pair(self, pair: Any) -> SetPair:
        place, people = self._copy
        first, second = two_numbers(pair, "people")
        poses = sorted(people.get(first, {}).keys() & people.get(second, {}).keys())
        if not poses:
            raise InputError(f"{place} holds no pose of both person {first} and person {second}; set data.pairs")
        x, y = (np.stack([resize(self.face(people[who][pose]), self.size) for pose in poses]) for who in pair)
        return SetPair(f"person {first} to person {second}", x, y, np.array([pose[-1] for pose in poses], float))
