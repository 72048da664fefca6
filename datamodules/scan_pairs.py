"""What all lists of real scans with known poses share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, groupby
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cachedmethod
from scipy.spatial.transform import Rotation

from alignlab.core.checks import number, switch, whole, whole_or_none
from alignlab.core.errors import InputError
from alignlab.core.pose_rules import AfterMove, PoseRule
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose, nearest_rotation, rms_radius
from alignlab.core.seeds import derive_seed
from alignlab.datamodules.base import ExperimentData, Problem
from alignlab.datamodules.downloads import DataPlaces
from alignlab.datamodules.overlaps import overlaps
from alignlab.datamodules.scan_files import natural_order

TOLERANCE_IN_RADII = 0.1
_MOST_BYTES_KEPT = 2**30
# Poses from tracking are rotations only to about this.
_LARGEST_STRETCH = 0.02


@dataclass(frozen=True, eq=False)
class ScanPair:
    """Two files, and the pose that puts the source onto the target.

    Attributes:
        key: Fixes the source's random pose, so that a pair is the same in every subset.
        rule: The set's own rule of right. Without one, the mean error must be under `TOLERANCE_IN_RADII`.
        inlier_distance: Within which a match is right. None takes `TOLERANCE_IN_RADII`.
        columns: Copied into the pair's row of `samples.csv`.
    """

    name: str
    source: Path
    target: Path
    pose: Pose
    key: tuple[int, ...]
    rule: PoseRule | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    inlier_distance: float | None = None

    @property
    def rigid_pose(self) -> Pose:
        """Published poses are rounded, and those from tracking have drifted from being rotations."""
        return make_pose(nearest_rotation(self.pose[:3, :3]), self.pose[:3, 3])


class ScanPairs(ExperimentData):
    """Puts each source in a random pose. Scans are read once, while those in use fit in a gibibyte.

    Args:
        places: The fields of `DataPlaces`.
        test_seed: Fixes the test's random poses. None takes `seed`.
        rotated: Whether the source is moved. If not, it is tested as it is stored, as most papers do.
        min_overlap: Of the pairs that are trained on, or that are made from a list of poses.
        test_pairs: None for all; fewer are spread evenly over the list.
        eval_batch_size: The pairs that are held in memory, and shared out among the cores, at a time.
    """

    def __init__(
        self,
        places: dict[str, Any],
        seed: int = 0,
        test_pairs: int | None = None,
        eval_batch_size: int = 1,
        test_seed: int | None = None,
        rotated: bool = True,
        min_overlap: float = 0.1,
    ) -> None:
        super().__init__()
        self.places = DataPlaces(**places)
        self.seed = seed
        self.test_seed = seed if test_seed is None else test_seed
        self.rotated = switch("data.rotated", rotated)
        self.min_overlap = number("data.min_overlap", min_overlap, 0, 1)
        self.test_pairs = whole_or_none("data.test_pairs", test_pairs)
        self.eval_batch_size = whole("data.eval_batch_size", eval_batch_size)
        self._scans: LRUCache[Any, Any] = LRUCache(_MOST_BYTES_KEPT, getsizeof=_size_in_bytes)

    def __getstate__(self) -> dict[str, Any]:
        """A loader's worker needs neither the trainer nor the scans that were read here."""
        return self.__dict__ | {"trainer": None, "_scans": LRUCache(_MOST_BYTES_KEPT, getsizeof=_size_in_bytes)}

    @abstractmethod
    def list_pairs(self) -> list[ScanPair]: ...

    @abstractmethod
    def read_scan(self, path: Path) -> Points: ...

    def attributes(self, path: Path) -> Mapping[str, Any]:
        """The colours or intensities of the rows of `scan`, if it has any."""
        return {}

    @cached_property
    def pairs(self) -> list[ScanPair]:
        return self.list_pairs()

    def scan(self, path: Path) -> Points:
        return self._kept_scan(path).copy()

    def test_size(self) -> int:
        return min(self.test_pairs or len(self.pairs), len(self.pairs))

    def test_pair(self, number: int) -> ScanPair:
        return self.pairs[number * len(self.pairs) // self.test_size()]

    def test_problem(self, number: int) -> Problem:
        pair = self.test_pair(number)
        # Copied as the points are, so that a method which changes them spoils no later pair.
        attributes = tuple(deepcopy(self._kept_attributes(path)) for path in (pair.source, pair.target))
        return self.problem(pair, self.test_seed, "test") | ({"attributes": attributes} if all(attributes) else {})

    def problem(self, pair: ScanPair, seed: int, split: str) -> Problem:
        source = self.scan(pair.source)
        radius = rms_radius(source)
        rng = np.random.default_rng(derive_seed(seed, split, *pair.key))
        move = random_move(rng, radius) if self.rotated else np.eye(4)
        return {
            "name": pair.name,
            "source": apply_pose(move, source),
            "target": self.scan(pair.target),
            "pose": pair.rigid_pose @ invert_pose(move),
            "move": move,
            "tolerance": TOLERANCE_IN_RADII * radius,
            "inlier_distance": pair.inlier_distance or TOLERANCE_IN_RADII * radius,
            "rule": None if pair.rule is None else AfterMove(pair.rule, move),
            "columns": dict(pair.columns),
        }

    def overlapping(self, pairs: Sequence[ScanPair]) -> list[ScanPair]:
        """Those with `min_overlap`, which is measured where their list does not give it."""
        kept = []
        for scene in (list(own) for _, own in groupby(pairs, lambda pair: pair.columns["scene"])):
            shares = np.array([pair.columns.get("overlap", np.nan) for pair in scene])
            if unknown := [(p.source, p.target, p.pose) for p, own in zip(scene, shares, strict=True) if np.isnan(own)]:
                shares[np.isnan(shares)] = overlaps(unknown, self._kept_scan, Path(self.places.cache_dir))
            kept += [
                replace(pair, columns={**pair.columns, "overlap": share})
                for pair, share in zip(scene, shares.tolist(), strict=True)
                if share >= self.min_overlap
            ]
        if not kept:
            raise InputError(
                f"none of {len(pairs):,} pairs of scans overlaps by data.min_overlap={self.min_overlap:g}; "
                "do the poses lead from each scan into the common frame?"
            )
        return kept

    @cachedmethod(lambda self: self._scans)
    def _kept_scan(self, path: Path) -> Points:
        return self.read_scan(path)

    @cachedmethod(lambda self: self._scans, key=lambda _, path: (path, "attributes"))
    def _kept_attributes(self, path: Path) -> Mapping[str, Any]:
        return self.attributes(path)


def pairs_of_poses(scene: str, poses: Mapping[Path, Pose]) -> list[ScanPair]:
    """Every two of the scans, given each one's pose in a common frame, whether they overlap or not."""
    for scan, pose in poses.items():
        is_matrix = pose.shape == (4, 4) and np.isfinite(pose).all() and np.allclose(pose[3], [0, 0, 0, 1], atol=1e-6)
        if not is_matrix or not np.allclose(pose[:3, :3], nearest_rotation(pose[:3, :3]), atol=_LARGEST_STRETCH):
            raise InputError(f"the pose of {scan} is not a rigid 4 x 4 matrix; are all the scans in one unit?")
    return [
        ScanPair(
            name=f"{scene} {source.name} onto {target.name}",
            source=source,
            target=target,
            pose=np.linalg.solve(poses[target], poses[source]).astype(np.float64),
            key=(first, second),
            columns={"scene": scene},
        )
        for (first, target), (second, source) in combinations(enumerate(sorted(poses, key=natural_order)), 2)
    ]


def random_move(rng: np.random.Generator, radius: float) -> Pose:
    """Any rotation, and a translation of up to `radius` along each axis."""
    return make_pose(Rotation.random(rng=rng).as_matrix(), radius * rng.uniform(-1, 1, 3))


def _size_in_bytes(kept: Points | Mapping[str, Any]) -> int:
    return sum(map(_size_in_bytes, kept.values())) if isinstance(kept, Mapping) else np.asarray(kept).nbytes
