"""Training for 3DMatch: on its training split where the user has it, and otherwise on the three tuning scenes."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.errors import MissingDataError
from alignlab.core.poses import Pose
from alignlab.datamodules.scan_pairs import ScanPair, pairs_of_poses
from alignlab.datamodules.scan_training import ScanTraining
from alignlab.datamodules.three_d_match import (
    BENCHMARKS,
    REPORTING_SCENES,
    SCENES,
    TUNING_SCENES,
    Scene,
    ThreeDMatch,
    folders_under,
    fragments_in,
)
from alignlab.io.text import naming, read_text, refusing

# Those on which the literature validates. PREDATOR's copy cuts long sequences into parts: `bundlefusion-office0_1`.
_VALIDATION_SCENES = (
    "7-scenes-heads",
    "analysis-by-synthesis-apt2-kitchen",
    "bundlefusion-office0",
    "rgbd-scenes-v2-scene_10",
    "sun3d-brown_bm_4-brown_bm_4",
    "sun3d-harvard_c11-hv_c11_2",
)

logger = logging.getLogger(__name__)


class ThreeDMatchTraining(ScanTraining, ThreeDMatch):
    """The training split is `train/SCENE/cloud_bin_N.pth`, each with its pose in `cloud_bin_N.info.txt`.

    Args:
        scenes: Those to test on. None takes all that nothing was trained or validated on.
    """

    def __init__(self, places: dict[str, Any], scenes: str | Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(places, scenes="all" if scenes is None else scenes, **settings)
        self._places, self._scenes_were_chosen = places, scenes is not None

    @cached_property
    def _copy(self) -> tuple[Path, dict[str, Scene]]:
        try:
            return super()._copy
        except MissingDataError as error:
            if self.places.root is None:
                raise
            hint = "for scans with a pairs.json or a poses.json, use experiment=scans_train"
            raise MissingDataError(f"{str(error).rstrip(',')}; {hint}") from error

    def test_scenes(self, place: Path) -> list[str]:
        if self._scenes_were_chosen or _training_scenes(place):
            return super().test_scenes(place)
        return list(REPORTING_SCENES)

    @cached_property
    def _split(self) -> dict[str, dict[int, Path]]:
        return _training_scenes(self.place)

    @cached_property
    def _tuning(self) -> list[ThreeDMatch]:
        benchmarks = [ThreeDMatch(self._places, name, "tuning") for name in BENCHMARKS]
        benchmarks[0].describe()
        # The copy from 3DMatch's own site has no list for 3DLoMatch.
        with suppress(MissingDataError):
            benchmarks[1].describe()
            return benchmarks
        return benchmarks[:1]

    def describe(self) -> dict[str, Any]:
        origin = f"{len(self._split)} scenes of the training split" if self._split else "the three tuning scenes"
        return super().describe() | {"training and validation": origin}

    def files(self) -> list[Path]:
        fragments = [file for scene in self._split.values() for file in scene.values()]
        others = [*fragments, *map(_pose_file, fragments)] or [file for each in self._tuning for file in each.files()]
        return list(dict.fromkeys([*super().files(), *others]))

    def list_training_pairs(self) -> list[ScanPair]:
        if self._split:
            return [
                pair
                for name, fragments in self._split.items()
                for pair in pairs_of_poses(name, {file: _read_pose(_pose_file(file)) for file in fragments.values()})
            ]
        logger.warning(
            "%s has no training split (train/SCENE/cloud_bin_N.pth, from PREDATOR), so the tuning scenes train and "
            "validate: %s",
            self.place,
            ", ".join(TUNING_SCENES),
        )
        if seen := [scene for scene in self.scenes if scene in TUNING_SCENES]:
            logger.warning("the test is therefore no test in %s", ", ".join(seen))
        pairs = [pair for benchmark in self._tuning for pair in benchmark.pairs]
        return sorted(pairs, key=lambda pair: pair.key)

    def usual_validation_scenes(self, scenes: Sequence[str]) -> list[str] | None:
        return [scene for scene in scenes if scene.startswith(_VALIDATION_SCENES)] or None


def _training_scenes(place: Path) -> dict[str, dict[int, Path]]:
    """A test scene never trains, wherever it was put."""
    folders = (folder for folder in folders_under(place) if folder.parent.name in ("train", "val"))
    scenes = {folder.name: fragments_in(folder) for folder in folders if folder.name not in SCENES.values()}
    return {name: fragments for name, fragments in scenes.items() if fragments}


def _pose_file(fragment: Path) -> Path:
    return fragment.with_suffix(".info.txt")


def _read_pose(file: Path) -> Pose:
    """From the fragment to the world. The first line names the sequence and its frames."""
    if not file.is_file():
        raise MissingDataError(f"{file} is missing; in PREDATOR's copy it holds the fragment's pose")
    with naming(file), refusing("it must hold one line of text and then a 4 x 4 matrix"):
        return np.array(read_text(file).strip().partition("\n")[2].split(), dtype=np.float64).reshape(4, 4)
