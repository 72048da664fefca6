"""Pairs of real scans with known poses, listed in a `pairs.json`. They test; nothing trains on them."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.checks import whole_or_none
from alignlab.core.errors import InputError, one_line
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose, nearest_rotation, rms_radius
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.datamodules.downloads import DataPlaces
from alignlab.io.clouds import read_points
from alignlab.io.depth import Camera, read_depth

TOLERANCE_IN_RADII = 0.1
_LIST = "pairs.json"
_INTRINSICS = "camera-intrinsics.txt"
_MILLIMETRES_PER_METRE = 1000
_LAYOUT = f'{_LIST}, as {{"pairs": [{{"source": FILE, "target": FILE, "T": 4 x 4 source onto target}}]}}, and its scans'


@dataclass(frozen=True)
class _ListedPair:
    source: str
    target: str
    pose: Pose


class Scans(ExperimentData):
    """A scan is a cloud in any readable format, or a depth PNG in millimetres beside a 3 x 3 `camera-intrinsics.txt`.

    Args:
        places: The fields of `DataPlaces`.
        test_pairs: None for all; fewer are spread evenly over the list.
    """

    def __init__(self, places: dict[str, Any], seed: int = 0, test_pairs: int | None = None) -> None:
        super().__init__()
        whole_or_none("data.test_pairs", test_pairs)
        self.places = DataPlaces(**places)
        self.seed = seed
        self.test_pairs = test_pairs

    @cached_property
    def _list_file(self) -> Path:
        return self.places.locate("scans", _find_list, (), _LAYOUT)

    @cached_property
    def _pairs(self) -> list[_ListedPair]:
        try:
            pairs = [_listed_pair(entry) for entry in json.loads(self._list_file.read_bytes())["pairs"]]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self._list_file} cannot be used ({one_line(error)}); provide {_LAYOUT}") from error
        if not pairs:
            raise InputError(f"{self._list_file} lists no pairs")
        return pairs

    def describe(self) -> dict[str, Any]:
        return {"dataset": "scans", "path": str(self._list_file.parent.absolute()), "pairs": len(self._pairs)}

    def files(self) -> list[Path]:
        scans = {self._list_file.parent / name for pair in self._pairs for name in (pair.source, pair.target)}
        cameras = {scan.with_name(_INTRINSICS) for scan in scans if scan.suffix.lower() == ".png"}
        return [self._list_file, *sorted(file for file in scans | cameras if file.is_file())]

    def test_size(self) -> int:
        return min(self.test_pairs or len(self._pairs), len(self._pairs))

    def test_problem(self, number: int) -> Problem:
        row = number * len(self._pairs) // self.test_size()
        pair = self._pairs[row]
        source, target = (_read_scan(self._list_file.parent / name) for name in (pair.source, pair.target))
        radius = rms_radius(source)
        rng = np.random.default_rng(derive_seed(self.seed, "test", row))
        move = make_pose(Rotation.random(rng=rng).as_matrix(), radius * rng.uniform(-1, 1, 3))
        return {
            "name": f"{pair.source} onto {Path(pair.target).name}",
            "source": apply_pose(move, source),
            "target": target,
            "pose": pair.pose @ invert_pose(move),
            "tolerance": TOLERANCE_IN_RADII * radius,
        }


def _find_list(place: Path) -> Path | None:
    if place.is_file():
        return place if place.suffix.lower() == ".json" else None
    return next((file for file in (place / _LIST, *sorted(place.glob(f"*/{_LIST}"))) if file.is_file()), None)


def _listed_pair(entry: dict[str, Any]) -> _ListedPair:
    matrix = np.array(entry["T"], dtype=np.float64)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise ValueError(f"T of {entry['source']} is not a finite 4 x 4 matrix")
    # Published poses are rounded, and those from tracking have drifted from being rotations.
    pose = make_pose(nearest_rotation(matrix[:3, :3]), matrix[:3, 3])
    return _ListedPair(str(entry["source"]), str(entry["target"]), pose)


def _read_scan(path: Path) -> Points:
    if path.suffix.lower() != ".png":
        return read_points(path)
    try:
        (fx, _, cx), (_, fy, cy), _ = np.loadtxt(path.with_name(_INTRINSICS)).tolist()
    except (TypeError, ValueError) as error:
        raise InputError(f"{path.with_name(_INTRINSICS)} must hold a 3 x 3 camera matrix") from error
    return read_depth(path, Camera(fx, fy, cx, cy, _MILLIMETRES_PER_METRE))
