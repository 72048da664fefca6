"""Pointing'04 (Gourier, Hall and Crowley 2004): 15 people in two series, at 13 pans and several tilts."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alignlab.core.errors import InputError
from alignlab.datamodules.downloads import Download
from alignlab.datamodules.head_poses import HeadPoses, Pose
from alignlab.io.images import ImageFile, Pixels, read_image
from alignlab.io.text import naming, read_text

_NAMES = re.compile(r"person(?:ne)?(?P<who>\d\d)(?P<series>\d)\d\d(?P<tilt>[-+]\d+)(?P<pan>[-+]\d+)", re.IGNORECASE)


class Pointing04(HeadPoses):
    """Faces are cropped to the box that the `.txt` beside each image ends with: centre x and y, width, height."""

    name = "pointing04"
    layout = "the files person01127-15-90.jpg, person01127-15-90.txt and so on"
    downloads = (
        Download(
            "http://crowley-coutaz.fr/HeadPoseDataSet/HeadPoseImageDatabase.tar.gz",
            "sha256:5629cb428f38c65ba0220f480ea53ba859f56fbfc5a34e7396a981f0485ed209",
        ),
    )

    def __init__(self, tilts: Sequence[int], **settings: Any) -> None:
        super().__init__(**settings)
        self.tilts = tilts

    def images(self, folder: Path) -> list[ImageFile]:
        """Without the archive's `Front/`, whose 30 frontal views bear the names of images in the people's folders."""
        return [file for file in super().images(folder) if Path(file.name).parent.name.lower() != "front"]

    def parse(self, stem: str) -> tuple[int, Pose] | None:
        match = _NAMES.fullmatch(stem)
        if not match or int(match["tilt"]) not in self.tilts:
            return None
        return int(match["who"]), (int(match["series"]), int(match["tilt"]), int(match["pan"]))

    def face(self, file: ImageFile) -> Pixels:
        image, label = read_image(file), (file.container / file.name).with_suffix(".txt")
        with naming(label):
            box = read_text(label).split()[-4:]
            x, y, width, height = map(int, box) if len(box) == 4 and all(map(str.isdecimal, box)) else (0, 0, 0, 0)
            face = image[max(0, y - height // 2) : y + height // 2, max(0, x - width // 2) : x + width // 2]
            if not face.size:
                raise InputError("it must end with the centre, width and height of a face within the image")
        return face
