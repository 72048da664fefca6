"""Sets of grey images with one class each, kept either as image files or as a MATLAB file."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError, MissingDataError, one_line, unknown_name
from alignlab.datamodules.downloads import DataPlaces, Download
from alignlab.io.images import ImageFile, find_images, read_image, resize
from alignlab.io.matlab import read_mat

FORMS = ("any", "images", "mat")


@dataclass(frozen=True)
class LabelledImages:
    """Sorted by class, and within a class as the dataset numbers its shots.

    Attributes:
        images: Upright, shape (n, h, w), in [0, 1]; or a row of features for each.
        labels: From 0, without gaps.
        names: The file of each image, or its row in the MATLAB file.
    """

    images: NDArray[np.float32]
    labels: NDArray[np.int64]
    names: list[str]


@dataclass(frozen=True)
class ImageCopy:
    """One copy of a dataset, not yet decoded: a MATLAB file, or the `files` under a folder and their `labels`."""

    path: Path
    files: Sequence[ImageFile] = ()
    labels: Sequence[int] = ()

    def describe(self) -> dict[str, Any]:
        counts = {"images": len(self.files), "classes": len(set(self.labels))} if self.files else {}
        return {"path": str(self.path.absolute()), **counts}

    def read(self, size: Sequence[int] | None = None) -> LabelledImages:
        """The images at `size`, as (height, width), or at their own."""
        if self.files:
            images: Any = (read_image(file) for file in self.files)
            labels, names = np.array(self.labels), [file.name for file in self.files]
        else:
            images, labels, names = _read_matlab(self.path)
        sized = [image if size is None else resize(image, (size[0], size[1])) for image in images]
        if len({image.shape for image in sized}) > 1:
            raise InputError(f"the images in {self.path} differ in size, so they cannot be read at their own")
        return LabelledImages(np.stack(sized), labels, names)


@dataclass(frozen=True)
class ImageSet:
    """How to recognise a dataset.

    Attributes:
        name: Its folder under `data_dir`, and how the names of its MATLAB files begin.
        classes: How many a whole copy has. A whole copy is preferred to a part.
        file_pattern: Matches the end of an image's path, less its suffix, with the groups `who` and `shot`.
        layout: The image files, in words.
    """

    name: str
    classes: int
    file_pattern: str
    layout: str
    image_downloads: Sequence[Download] = ()
    mat_downloads: Sequence[Download] = ()

    def locate(self, places: DataPlaces, form: str = "any") -> ImageCopy:
        """Find or fetch a copy: as `images`, as a `mat` file, or in `any` form, the MATLAB file first."""
        if form not in FORMS:
            raise unknown_name("form of the data", form, FORMS)
        as_mat, as_images = form != "images", form != "mat"
        downloads = [*(self.mat_downloads if as_mat else ()), *(self.image_downloads if as_images else ())]
        wanted = " or ".join([self.layout] * as_images + [f"{self.name}*.mat with `fea` and `gnd`"] * as_mat)

        def find(place: Path, fewest_classes: int = 1) -> ImageCopy | None:
            copy = self._mat_copy(place) if as_mat else None
            return copy or (self._image_copy(place, fewest_classes) if as_images else None)

        with suppress(MissingDataError):
            return replace(places, download=False).locate(self.name, lambda p: find(p, self.classes), downloads, wanted)
        return places.locate(self.name, find, downloads, wanted)

    def _mat_copy(self, place: Path) -> ImageCopy | None:
        if place.is_file():
            return ImageCopy(place) if place.suffix.lower() == ".mat" else None
        files = (file for file in sorted(place.iterdir()) if re.fullmatch(rf"{self.name}.*\.mat", file.name.lower()))
        return next(map(ImageCopy, files), None)

    def _image_copy(self, place: Path, fewest_classes: int) -> ImageCopy | None:
        pattern = re.compile(rf"(?:^|/){self.file_pattern}\.\w+$", re.IGNORECASE)
        shots: dict[tuple[str, str], ImageFile] = {}
        for file in find_images(place) if place.is_dir() else ():
            # A shot counts once, should the folder hold two copies of the set.
            if match := pattern.search(file.name):
                shots.setdefault((_sortable(match["who"]), _sortable(match["shot"])), file)
        keys = sorted(shots)
        classes, labels = np.unique([who for who, _ in keys], return_inverse=True)
        return (
            ImageCopy(place, [shots[key] for key in keys], labels.tolist()) if len(classes) >= fewest_classes else None
        )


def _sortable(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), text.lower())


def _read_matlab(path: Path) -> tuple[NDArray[np.float32], NDArray[np.int64], list[str]]:
    """Reads `fea` and `gnd`, or `imSize` beside cells of (name, pixels by shots). Pixels run down the columns."""
    variables = read_mat(path)
    try:
        if "imSize" in variables:
            height, width = map(int, variables["imSize"].ravel())
            cells = next(value for value in variables.values() if getattr(value, "dtype", None) == np.dtype(object))
            rows = np.vstack([pixels.T for _, pixels in cells])
            classes = np.repeat(np.arange(len(cells)), [pixels.shape[1] for _, pixels in cells])
        else:
            rows, classes = variables["fea"], variables["gnd"].ravel()
            height = width = math.isqrt(rows.shape[1])
        images = rows.reshape(len(classes), width, height).transpose(0, 2, 1).astype(np.float32)
    except (KeyError, StopIteration, AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} must hold `fea`, one square image a row, and `gnd`, their classes ({one_line(error)})"
        ) from error
    order = np.argsort(classes, kind="stable")
    images /= 255 if images.max() > 1 else 1
    labels = np.unique(classes[order], return_inverse=True)[1].astype(np.int64)
    return images[order], labels, [f"row {i + 1}" for i in order]
