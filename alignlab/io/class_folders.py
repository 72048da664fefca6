"""Labelled images kept as one subfolder a class."""

import logging
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.io.image_list import ImageList
from alignlab.io.images import ImageFile, find_images

_PART_OF_A_DATASET = re.compile(
    r"(^|[\W_])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval(uation)?|(un)?labell?ed|unsorted|pred(ict(ion)?)?"
    r"|hold[\W_]?out|inference)([\W_\d]|set|$)",
    re.IGNORECASE,
)

logger = logging.getLogger(__name__)


def find_classes(place: str | PathLike[str]) -> tuple[list[ImageFile], list[str]]:
    """The images at any depth of each subfolder of a folder or zip, and that subfolder's name for each."""
    files = find_images(place)
    paths = [file.name.strip("/").split("/") for file in files]
    # An archive often holds one folder around everything.
    while paths and all(len(path) > 1 and path[0] == paths[0][0] for path in paths):
        paths = [path[1:] for path in paths]
    labelled = [(file, path) for file, path in zip(files, paths, strict=True) if len(path) > 1]
    names = sorted({path[0] for _, path in labelled})
    if len(names) < 2:
        raise InputError(f"{place} must hold two or more subfolders of images, one a class; it has {len(files)} images")
    if _are_parts_of_a_dataset([path for _, path in labelled]):
        raise InputError(
            f"{place} holds {', '.join(names)}, which are parts of a dataset, not classes; give one of them"
        )
    if len(labelled) < len(files):
        logger.warning(
            "%d images of %s are in no class's subfolder, and are left out", len(files) - len(labelled), place
        )
    if not files[0].zipped:
        file, path = labelled[0]
        for folder in sorted(Path(str(file)).parents[len(path) - 1].glob("[!._]*/")):
            if folder.is_dir() and folder.name not in names:
                logger.warning("%s holds no images, so it is no class", folder)
    return [file for file, _ in labelled], [printable(path[0]) for _, path in labelled]


def _are_parts_of_a_dataset(paths: Sequence[list[str]]) -> bool:
    """`train` is a class beside `car`, unless it holds classes itself and its neighbours hold the same or none."""
    inside: dict[str, set[str]] = {}
    for top, *rest in paths:
        inside.setdefault(top, set()).update(rest[:-1][:1])
    parts = [name for name in inside if _PART_OF_A_DATASET.search(name)]
    if len(parts) >= 2 and (len(parts) == len(inside) or any(inside.values())):
        return True
    return any(
        len(inside[part]) > 1 and all(len(others) < 2 or others <= inside[part] for others in inside.values())
        for part in parts
    )


def without_faults(images: ImageList, labels: Sequence[Any] | NDArray[Any]) -> tuple[ImageList, NDArray[Any]]:
    """The images that can be read, and their labels. The others are named, unless a whole class is lost with them."""
    faults, labels = images.faults(), np.asarray(labels)
    rows = [row for row in range(len(images)) if row not in faults]
    left = set(labels[rows].tolist())
    for row, message in faults.items():
        if labels[row] not in left:
            raise InputError(f"no image of the class {labels[row]} can be read: {message}")
    for message in faults.values():
        logger.warning("left out: %s", printable(message))
    return images.take(rows), labels[rows]


def printable(name: str) -> str:
    """A file's name may hold line breaks, a terminal's codes, or bytes that are no text. These are spelt out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda odd: ascii(odd[0])[1:-1], name)
