"""Two views of labelled samples, such as two descriptions of handwritten digits or two assays of one tissue."""

from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from alignlab.core.errors import InputError, one_line, unknown_name
from alignlab.datamodules.downloads import DataPlaces, find_npz_files
from alignlab.datamodules.paired_sets import PairedSets, SetPair

_LAYOUT = "a .npz file for each set, with the arrays x, y and labels"


class TwoViews(PairedSets):
    """Each `.npz` file is a set. Rows of `x` and `y` with one number are partners, unless it also holds `labels_y`."""

    def __init__(self, places: dict[str, Any], **protocol: Any) -> None:
        super().__init__(**protocol)
        self.places = DataPlaces(**places)

    @cached_property
    def _files(self) -> dict[str, Path]:
        return self.places.locate("two_views", find_npz_files, (), _LAYOUT)

    def describe(self) -> dict[str, Any]:
        return {"dataset": "two_views", "path": str(min(self._files.values()).parent.absolute())}

    def all_pairs(self) -> list[Any]:
        return list(self._files)

    def read_pair(self, pair: Any) -> SetPair:
        if str(pair) not in self._files:
            raise unknown_name("set", str(pair), self._files)
        file = self._files[str(pair)]
        try:
            with np.load(file) as arrays:
                x, y, labels, y_labels = arrays["x"], arrays["y"], arrays["labels"], arrays.get("labels_y")
        except (KeyError, ValueError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"{file} must hold the arrays x, y and labels: {one_line(error)}") from error
        if labels.shape != x.shape[:1] or (labels if y_labels is None else y_labels).shape != y.shape[:1]:
            raise InputError(f"{file} must have one label for each row of x, and for each of y")
        return SetPair(str(pair), x, y, labels, y_labels)
