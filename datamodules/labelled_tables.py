"""Tables with known classes, each of which is one clustering problem."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.checks import whole
from alignlab.core.errors import unknown_name
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.datamodules.class_subsets import shuffled_members
from alignlab.datamodules.downloads import DataPlaces, find_npz_files
from alignlab.io.samples import Choices, read_samples

_LAYOUT = "a .npz file for each table, with the arrays x and labels"


class LabelledTables(ExperimentData):
    """Every `.npz` file of a folder, with its rows shuffled.

    Args:
        places: The fields of `DataPlaces`.
        sets: The files' names without `.npz`; None for all.
        samples_per_class: None for all.
    """

    def __init__(
        self,
        places: dict[str, Any],
        sets: Sequence[str] | str | None = None,
        samples_per_class: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.places, self.sets, self.seed = DataPlaces(**places), [sets] if isinstance(sets, str) else sets, seed
        self.samples_per_class = None if samples_per_class is None else whole("samples_per_class", samples_per_class)

    @cached_property
    def _files(self) -> list[Path]:
        files = self.places.locate("tables", find_npz_files, (), _LAYOUT)
        for name in map(str, self.sets or ()):
            if name not in files:
                raise unknown_name("table", name, files)
        return [files[str(name)] for name in self.sets or files]

    def describe(self) -> dict[str, Any]:
        return {"dataset": "tables", "path": str(self._files[0].parent.absolute()), "tables": len(self._files)}

    def test_size(self) -> int:
        return len(self._files)

    def test_problem(self, number: int) -> Problem:
        name = self._files[number].stem
        table = read_samples(self._files[number], Choices(labels="labels"), keep_sparse=True)
        classes, labels = np.unique(np.array(table.labels), return_inverse=True)
        rng = np.random.default_rng(derive_seed(self.seed, f"test {name}"))
        rows = shuffled_members(labels, range(len(classes)), self.samples_per_class, rng)
        return {"set": name, "classes": len(classes), "draw": 0, "samples": table.values[rows], "labels": labels[rows]}
