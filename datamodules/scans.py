"""Any scans with known poses: pairs in a `pairs.json`, or each scan's own in a `poses.json`, as `merge` writes it."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from alignlab.core.checks import number, positive
from alignlab.core.errors import InputError, one_line
from alignlab.core.pose_rules import WithinBounds
from alignlab.core.poses import Points, Pose
from alignlab.datamodules.scan_files import files_of, find_scan, read_scan
from alignlab.datamodules.scan_pairs import ScanPair, ScanPairs, pairs_of_poses
from alignlab.datamodules.scan_training import ScanTraining, hold_out
from alignlab.io.scans.poses import is_lost, read_poses
from alignlab.io.text import naming, refusing

_PAIRS, _POSES = "pairs.json", "poses.json"
_LAYOUT = (
    f'{_PAIRS}, as {{"pairs": [{{"source": FILE, "target": FILE, "T": 4 x 4 source onto target}}]}}, '
    f"or the {_POSES} of a merge, and its scans"
)


class Scans(ScanPairs):
    """A scan is a cloud in any readable format, or a depth PNG in millimetres beside a 3 x 3 `camera-intrinsics.txt`.

    A folder with no list of its own stands for the lists in its subfolders, each a set. Of a `poses.json`, every two
    scans that overlap are a pair.

    Args:
        right: `degrees` and `distance`, to replace the rule that the lists give.
    """

    def __init__(self, places: dict[str, Any], right: dict[str, float] | None = None, **settings: Any) -> None:
        super().__init__(places, **settings)
        self.right = None if right is None else _bounds(right, "data.right")

    @cached_property
    def _lists(self) -> list[Path]:
        return self.places.locate("scans", _find_lists, (), _LAYOUT)

    @cached_property
    def _listed(self) -> list[ScanPair]:
        return [pair for file in self._lists for pair in self._read_list(file)]

    def list_pairs(self) -> list[ScanPair]:
        return self._listed

    def describe(self) -> dict[str, Any]:
        folder = self._lists[0].absolute().parents[len(self._lists) > 1]
        return {"dataset": "scans", "path": str(folder), "pairs": len(self._listed)}

    def files(self) -> list[Path]:
        files = {file for pair in self._listed for scan in (pair.source, pair.target) for file in files_of(scan)}
        return [*self._lists, *sorted(file for file in files if file.is_file())]

    def read_scan(self, path: Path) -> Points:
        return read_scan(path).points

    def attributes(self, path: Path) -> Mapping[str, Any]:
        return read_scan(path).appearance()

    def _read_list(self, file: Path) -> list[ScanPair]:
        if not (pairs := self._mined_pairs(file) if file.name == _POSES else self._listed_pairs(file)):
            raise InputError(f"{file} lists no pairs")
        return pairs

    def _listed_pairs(self, file: Path) -> list[ScanPair]:
        try:
            listing = json.loads(file.read_bytes())
            entries = listing["pairs"]
            shared = {"set": file.absolute().parent.name, "right": listing.get("right")}
            return [self._listed_pair(shared | entry, file.parent, row) for row, entry in enumerate(entries)]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{file} cannot be used ({one_line(error)}); provide {_LAYOUT}") from error

    def _mined_pairs(self, file: Path) -> list[ScanPair]:
        poses, scene = read_poses(file), file.absolute().parent.name
        if poses.names is None:
            raise InputError(f"{file} must give each pose under its scan's name")
        # A merge leaves each group in a frame of its own.
        groups: dict[int, dict[Path, Pose]] = {}
        with naming(file):
            for row, (name, matrix) in enumerate(zip(poses.names, poses.matrices, strict=True)):
                if is_lost(matrix):
                    logging.getLogger(__name__).warning("%s gives %s no finite pose, so it is left out", file, name)
                else:
                    with refusing(f"the pose of {name} is not a matrix of numbers"):
                        pose = np.array(matrix, dtype=np.float64)
                    group = groups.setdefault(poses.group(row), {})
                    if (scan := find_scan(name, file)) in group:
                        raise InputError(f"two of its names stand for {scan}")
                    group[scan] = pose
            pairs = [pair for group in groups.values() for pair in pairs_of_poses(scene, group)]
            pairs = pairs and self.overlapping(pairs)
        return [replace(pair, rule=self.right and WithinBounds(pair.pose, *self.right)) for pair in pairs]

    def _listed_pair(self, entry: dict[str, Any], folder: Path, row: int) -> ScanPair:
        source, target, pose = str(entry["source"]), str(entry["target"]), np.array(entry["T"], dtype=np.float64)
        if pose.shape != (4, 4) or not np.isfinite(pose).all():
            raise ValueError(f"T of {source} is not a finite 4 x 4 matrix")
        bounds = self.right or (None if entry["right"] is None else _bounds(entry["right"], "right"))
        overlap = math.nan if entry.get("overlap") is None else number("overlap", entry["overlap"], 0, 1)
        return ScanPair(
            name=f"{source} onto {Path(target).name}",
            source=folder / source,
            target=folder / target,
            pose=pose,
            key=(row,),
            rule=None if bounds is None else WithinBounds(pose, *bounds),
            columns={"scene": str(entry["set"]), "overlap": overlap},
        )


class ScansTraining(ScanTraining, Scans):
    """The same lists, split by their scenes into training, validation and test.

    Args:
        test_scenes: None for the last tenth.
    """

    def __init__(self, places: dict[str, Any], test_scenes: str | Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(places, **settings)
        self.test_scenes = test_scenes

    @cached_property
    def _rest_and_test(self) -> tuple[list[ScanPair], list[ScanPair]]:
        return hold_out(self._listed, self.test_scenes, "test")

    def list_training_pairs(self) -> list[ScanPair]:
        return self._rest_and_test[0]

    def list_pairs(self) -> list[ScanPair]:
        return self._rest_and_test[1]


def _find_lists(place: Path) -> list[Path] | None:
    if place.is_file():
        return [place] if place.suffix.lower() == ".json" else None
    return _list_in(place) or [file for folder in sorted(place.glob("*/")) for file in _list_in(folder)] or None


def _list_in(folder: Path) -> list[Path]:
    return [file for file in (folder / _PAIRS, folder / _POSES) if file.is_file()][:1]


def _bounds(given: Any, name: str) -> tuple[float, float]:
    if not isinstance(given, dict) or given.keys() != {"degrees", "distance"}:
        raise InputError(f"{name} must give degrees and distance, not {given!r}")
    return positive(f"{name}.degrees", given["degrees"]), positive(f"{name}.distance", given["distance"])
