"""The codebook paper's test of ALLE: all the images of a few people drawn from ORL, to embed and cluster."""

from functools import cached_property
from typing import Any

import numpy as np

from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.datamodules.downloads import DataPlaces
from alignlab.datamodules.labelled_images import ImageCopy, LabelledImages
from alignlab.datamodules.orl import ORL
from alignlab.io.image_list import ImageList


class OrlDraws(ExperimentData):
    def __init__(self, places: dict[str, Any], people: int = 10, draws: int = 20, seed: int = 0) -> None:
        super().__init__()
        whole("data.people", people)
        whole("data.draws", draws)
        self.places = DataPlaces(**places)
        self.people, self.draws, self.seed = people, draws, seed

    @cached_property
    def _copy(self) -> ImageCopy:
        return ORL.locate(self.places, form="images")

    @cached_property
    def _faces(self) -> LabelledImages:
        return self._copy.read()

    def describe(self) -> dict[str, Any]:
        return {"dataset": "orl", **self._copy.describe()}

    def test_size(self) -> int:
        return self.draws

    def test_problem(self, number: int) -> Problem:
        faces, everyone = self._faces, np.unique(self._faces.labels)
        if self.people > len(everyone):
            raise InputError(f"data.people={self.people}, but this copy of ORL has {len(everyone)}")
        seed = derive_seed(self.seed, "draw", number)
        rows = np.flatnonzero(np.isin(faces.labels, np.random.default_rng(seed).permutation(everyone)[: self.people]))
        images = ImageList(faces.images[rows], names=[faces.names[row] for row in rows])
        return {"name": f"draw {number + 1}", "images": images, "labels": faces.labels[rows], "seed": seed}
