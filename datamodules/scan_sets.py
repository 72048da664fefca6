"""What all sets of scans to merge share. They test; nothing trains on them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from alignlab.core.checks import whole_or_none
from alignlab.core.pose_rules import PoseRule
from alignlab.core.poses import Points, apply_pose, rms_radius
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.datamodules.scan_pairs import random_move

# The source's number, the target's, and the rule for the pose between the two as they are stored.
KnownPair = tuple[int, int, PoseRule]


@dataclass(frozen=True, eq=False)
class ScanSet:
    """The scans of one scene, and lists of pairs by which to score their poses.

    Attributes:
        columns: Copied into the scene's row of `samples.csv`.
    """

    name: str
    scans: Sequence[Points]
    pair_lists: Mapping[str, Sequence[KnownPair]]
    columns: Mapping[str, Any] = field(default_factory=dict)


class ScanSets(ExperimentData):
    """Shuffles each scene's scans and puts each in a random pose, the same whichever other scenes are chosen.

    Args:
        test_scenes, test_scans: The first so many scenes, and scans of each; None for all.
        test_seed: Fixes the order and the poses. None takes `seed`.
    """

    def __init__(
        self, seed: int = 0, test_scenes: int | None = None, test_scans: int | None = None, test_seed: int | None = None
    ) -> None:
        super().__init__()
        self.test_seed = seed if test_seed is None else test_seed
        self.test_scenes = whole_or_none("data.test_scenes", test_scenes)
        self.test_scans = whole_or_none("data.test_scans", test_scans)

    @abstractmethod
    def scene_names(self) -> Sequence[str]: ...

    @abstractmethod
    def read_scene(self, name: str) -> ScanSet: ...

    def test_size(self) -> int:
        return len(self.scene_names()[: self.test_scenes])

    def test_problem(self, number: int) -> Problem:
        scene = self.read_scene(self.scene_names()[number])
        rng = np.random.default_rng(derive_seed(self.test_seed, f"test {scene.name}"))
        order = rng.permutation(len(scene.scans[: self.test_scans])).tolist()
        moves = [random_move(rng, rms_radius(scene.scans[scan])) for scan in order]
        place = {scan: position for position, scan in enumerate(order)}
        return {
            "name": scene.name,
            "scans": [apply_pose(move, scene.scans[scan]) for scan, move in zip(order, moves, strict=True)],
            "moves": np.array(moves),
            "pair_lists": {
                name: [(place[i], place[j], rule) for i, j, rule in pairs if i in place and j in place]
                for name, pairs in scene.pair_lists.items()
            },
            "columns": dict(scene.columns),
        }
