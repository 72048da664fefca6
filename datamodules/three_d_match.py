"""The 3DMatch and 3DLoMatch benchmarks: pairs of fragments of eight rooms."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError, MissingDataError, unknown_name
from alignlab.core.files import write_text
from alignlab.core.pose_rules import WithinRmse
from alignlab.core.poses import Points
from alignlab.datamodules.saved_points import read_saved_points
from alignlab.datamodules.scan_pairs import ScanPair, ScanPairs
from alignlab.io.clouds import read_points
from alignlab.io.scans.poses import redwood_entries
from alignlab.io.text import naming, read_text

if TYPE_CHECKING:
    import pandas as pd

# The literature's short names, and the folders'.
SCENES = {
    "kitchen": "7-scenes-redkitchen",
    "home_1": "sun3d-home_at-home_at_scan1_2013_jan_1",
    "home_2": "sun3d-home_md-home_md_scan9_2012_sep_30",
    "hotel_1": "sun3d-hotel_uc-scan3",
    "hotel_2": "sun3d-hotel_umd-maryland_hotel1",
    "hotel_3": "sun3d-hotel_umd-maryland_hotel3",
    "study": "sun3d-mit_76_studyroom-76-1studyroom2",
    "mit_lab": "sun3d-mit_lab_hj-lab_hj_tea_nov_2_2012_scan1_erika",
}
# All eight are test scenes. Only these may guide a setting or train anything; the others are scored only to report.
TUNING_SCENES = ("kitchen", "home_2", "mit_lab")
REPORTING_SCENES = tuple(scene for scene in SCENES if scene not in TUNING_SCENES)
_GROUPS = {"all": tuple(SCENES), "tuning": TUNING_SCENES, "reporting": REPORTING_SCENES}
BENCHMARKS = ("3DMatch", "3DLoMatch")
_MOST_RMSE_IN_METRES = 0.2
_INLIER_DISTANCE_IN_METRES = 0.1
_FRAGMENT = re.compile(r"cloud_bin_(\d+)\.(?:ply|pth|pcd|las|laz|npy)", re.IGNORECASE)
_WANTED = (
    "SCENE/cloud_bin_N.ply or .pth, and gt.log and gt.info in {benchmark}/SCENE{or_evaluation}, unpacked, "
    "from github.com/prs-eth/OverlapPredator (Huang et al. 2021){or_site},"
)


@dataclass(frozen=True)
class Scene:
    """The fragments by their numbers, and the folder of one benchmark's `gt.log` and `gt.info`."""

    fragments: dict[int, Path]
    truth: Path


class ThreeDMatch(ScanPairs):
    """The benchmark's pairs of fragments that are not consecutive, under its own rule of right.

    Args:
        benchmark: `3DMatch`, whose pairs overlap by over 30%, or `3DLoMatch`, with 10 to 30%.
        scenes: `all`, `tuning`, `reporting`, or one or more scenes by either of their names.
    """

    def __init__(
        self, places: dict[str, Any], benchmark: str = "3DMatch", scenes: str | Sequence[str] = "all", **settings: Any
    ) -> None:
        super().__init__(places, **settings)
        if benchmark not in BENCHMARKS:
            raise unknown_name("benchmark", str(benchmark), BENCHMARKS)
        self.benchmark = benchmark
        self._chosen = _chosen_scenes(scenes)

    @cached_property
    def _copy(self) -> tuple[Path, dict[str, Scene]]:
        original = self.benchmark == "3DMatch"
        wanted = _WANTED.format(
            benchmark=self.benchmark,
            or_evaluation=" or SCENE-evaluation" * original,
            or_site=" or 3dmatch.cs.princeton.edu (Zeng et al. 2017)" * original,
        )
        place, found = self.places.locate("3dmatch", self._find, (), wanted)
        chosen = self.test_scenes(place)
        if missing := [SCENES[scene] for scene in chosen if scene not in found]:
            raise MissingDataError(
                f"{place} lacks the fragments or the {self.benchmark} gt.log of {', '.join(missing)}; "
                f"add them, or give 'data.scenes=[{','.join(found)}]'"
            )
        return place, {scene: found[scene] for scene in chosen}

    def test_scenes(self, place: Path) -> list[str]:
        return self._chosen

    @property
    def place(self) -> Path:
        return self._copy[0]

    @property
    def scenes(self) -> dict[str, Scene]:
        return self._copy[1]

    def describe(self) -> dict[str, Any]:
        return {
            "dataset": self.benchmark,
            "path": str(self.place.absolute()),
            "scenes": ", ".join(self.scenes),
            "pairs": len(self.pairs),
        }

    def files(self) -> list[Path]:
        return [
            file
            for scene in self.scenes.values()
            for file in (scene.truth / "gt.log", scene.truth / "gt.info", *scene.fragments.values())
        ]

    def list_pairs(self) -> list[ScanPair]:
        pairs = [pair for name, scene in self.scenes.items() for pair in _scene_pairs(name, scene)]
        if not pairs:
            raise InputError(f"{self.place} lists no pairs of fragments that are not consecutive")
        return pairs

    def read_scan(self, path: Path) -> Points:
        return read_saved_points(path) if path.suffix.lower() == ".pth" else read_points(path)

    def write_results(self, samples: "pd.DataFrame", folder: Path) -> None:
        """Each scene's `est.log`: the method's poses between the fragments as they are stored, in `gt.log`'s form."""
        for name, rows in samples.groupby("scene"):
            lines, count = [], max(self.scenes[str(name)].fragments) + 1
            for number, transform in zip(rows["id"], rows["transform"], strict=True):
                pose = np.array(json.loads(transform)) @ self.test_problem(number)["move"]
                lines.append("\t".join(map(str, (*self.test_pair(number).key[1:], count))))
                lines += ["\t".join(f"{value:.12e}" for value in row) for row in pose]
            write_text(folder / self.benchmark / SCENES[str(name)] / "est.log", "\n".join(lines) + "\n")

    def _find(self, place: Path) -> tuple[Path, dict[str, Scene]] | None:
        folders = folders_under(place)
        found = {}
        for scene, name in SCENES.items():
            truths = (folder for folder in folders if _benchmark_of(folder, name) == self.benchmark)
            copies = filter(None, (fragments_in(folder) for folder in folders if folder.name == name))
            truth, fragments = next(truths, None), next(copies, None)
            if truth and fragments:
                found[scene] = Scene(fragments, truth)
        return (place, found) if found else None


def _chosen_scenes(given: Any) -> list[str]:
    known = _GROUPS | {name: (scene,) for scene, folder in SCENES.items() for name in (scene, folder)}
    names = [str(name) for name in (given if isinstance(given, list | tuple) and given else [given])]
    if unknown := [name for name in names if name not in known]:
        raise unknown_name("scene", unknown[0], [*_GROUPS, *SCENES])
    return [scene for scene in SCENES if any(scene in known[name] for name in names)]


def folders_under(place: Path) -> list[Path]:
    """To a fixed depth, because `rglob` does not follow the links with which people assemble datasets."""
    return [folder for depth in range(1, 6) for folder in sorted(place.glob("*/" * depth))]


def _benchmark_of(folder: Path, scene: str) -> str | None:
    """The benchmark whose true poses for this scene the folder holds, if any."""
    if folder.name not in (scene, f"{scene}-evaluation") or not (folder / "gt.log").is_file():
        return None
    return "3DLoMatch" if "3dlomatch" in folder.parent.name.lower() else "3DMatch"


def fragments_in(folder: Path) -> dict[int, Path]:
    matches = ((_FRAGMENT.fullmatch(file.name), file) for file in folder.iterdir())
    return dict(sorted((int(match[1]), file) for match, file in matches if match))


def _scene_pairs(name: str, scene: Scene) -> list[ScanPair]:
    poses, information = _read_log(scene.truth / "gt.log", 4), _read_log(scene.truth / "gt.info", 6)
    pairs = []
    for (target, source), pose in poses.items():
        if abs(source - target) <= 1:
            continue
        if (target, source) not in information:
            raise InputError(f"{scene.truth / 'gt.info'} lacks the pair {target} {source} of gt.log")
        if absent := {source, target} - scene.fragments.keys():
            raise MissingDataError(f"{SCENES[name]} lacks cloud_bin_{min(absent)}, which gt.log lists")
        pairs.append(
            ScanPair(
                name=f"{name} {source} onto {target}",
                source=scene.fragments[source],
                target=scene.fragments[target],
                pose=pose,
                key=(list(SCENES).index(name), target, source),
                rule=WithinRmse(pose, information[target, source], _MOST_RMSE_IN_METRES),
                columns={"scene": name, "reporting": name in REPORTING_SCENES},
                inlier_distance=_INLIER_DISTANCE_IN_METRES,
            )
        )
    return pairs


def _read_log(file: Path, side: int) -> dict[tuple[int, int], NDArray[np.float64]]:
    """By the target's number and the source's."""
    with naming(file):
        numbers, matrices = redwood_entries(read_text(file), side)
    return {(target, source): matrix for (target, source, _), matrix in zip(numbers.tolist(), matrices, strict=True)}
