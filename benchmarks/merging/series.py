"""Real sets of scans with reference poses, and how far a merge is from those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import RigidTransform, Rotation

from alignlab.core.multiway import Merge
from alignlab.core.poses import Points, Poses, apply_pose, invert_pose, mean_displacement, procrustes, rms_radius
from alignlab.datamodules.icl_nuim import CAMERA
from alignlab.datamodules.scan_pairs import random_move
from alignlab.io.clouds import read_points
from alignlab.io.depth import read_depth
from alignlab.io.scans.cameras import as_intrinsics
from alignlab.io.scans.poses import read_pose, read_poses
from benchmarks.experiments import data_folder

BUNNY_RING = ("bun000", "bun045", "bun090", "bun180", "bun270", "bun315")
# Two scans are neighbours if this share of one lies within `TOUCH` of the other. Lengths are in RMS radii.
MIN_OVERLAP, TOUCH, TOLERANCE = 0.3, 0.05, 0.1
SAMPLES = 3_000


@dataclass(frozen=True, eq=False)
class Series:
    """Scans, each with the pose that puts it into the world, and its scanner's place in its own coordinates."""

    scans: Sequence[Points]
    poses: Poses
    scanners: Points | None

    def first(self, count: int | None) -> "Series":
        return Series(self.scans[:count], self.poses[:count], None if self.scanners is None else self.scanners[:count])

    def shuffled(self, seed: int = 0) -> "Series":
        """In a random order, and in random poses."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self.scans))
        moves = np.array([random_move(rng, rms_radius(self.scans[number])) for number in order])
        scans = [apply_pose(move, self.scans[number]) for move, number in zip(moves, order, strict=True)]
        scanners = None if self.scanners is None else _moved(moves, self.scanners[order])
        return Series(scans, self.poses[order] @ invert_pose(moves), scanners)

    @cached_property
    def samples(self) -> list[Points]:
        return [scan[np.random.default_rng(0).integers(len(scan), size=SAMPLES)] for scan in self.scans]

    @cached_property
    def neighbours(self) -> list[tuple[int, int]]:
        placed = [apply_pose(pose, sample) for pose, sample in zip(self.poses, self.samples, strict=True)]
        trees = [KDTree(points) for points in placed]

        def overlap(source: int, target: int) -> float:
            reach = TOUCH * rms_radius(placed[source])
            return float(np.isfinite(trees[target].query(placed[source][:300], distance_upper_bound=reach)[0]).mean())

        pairs = combinations(range(len(placed)), 2)
        return [(i, j) for i, j in pairs if min(overlap(i, j), overlap(j, i)) > MIN_OVERLAP]

    def is_right(self, found: Merge, source: int, target: int) -> bool:
        pose, truth = (invert_pose(poses[target]) @ poses[source] for poses in (found.poses, self.poses))
        error = mean_displacement(pose, truth, self.samples[source]) / rms_radius(self.samples[source])
        return bool(found.groups[source] == found.groups[target] and error < TOLERANCE)

    def point_error(self, found: Merge) -> float:
        """The RMS error of the largest group's points, after the best rigid motion of the whole."""
        return self._error(found, np.array(self.samples))

    def trajectory_error(self, found: Merge) -> float:
        """The same for the scanners' places: the absolute trajectory error of Sturm et al. 2012."""
        return np.nan if self.scanners is None else self._error(found, self.scanners[:, None])

    def _error(self, found: Merge, points: Points) -> float:
        rows = found.groups == 0
        ours, truth = (_moved(poses[rows, None], points[rows]).reshape(-1, 3) for poses in (found.poses, self.poses))
        return float(np.sqrt(np.square(apply_pose(procrustes(ours, truth), ours) - truth).sum(axis=1).mean()))


def _moved(poses: Poses, points: Points) -> Points:
    """Each point by its own pose."""
    return (poses[..., :3, :3] @ points[..., None])[..., 0] + poses[..., :3, 3]


def bunny(count: int | None = None) -> Series:
    """The scans of `BUNNY_RING` come first, in that order."""
    folder = data_folder("scans/stanford_bunny")
    lines = (line.split() for line in (folder / "bun.conf").read_text().splitlines() if line.startswith("bmesh"))
    rows = {name.removesuffix(".ply"): np.array(values, dtype=float) for _, name, *values in lines}
    names = [*BUNNY_RING, *sorted(rows.keys() - BUNNY_RING)][:count]
    values = np.array([rows[name] for name in names])
    poses = RigidTransform.from_components(values[:, :3], Rotation.from_quat(values[:, 3:]).inv()).as_matrix()
    return Series([read_points(folder / f"{name}.ply") for name in names], poses, None)


def survey(name: str, has_scanners: bool = True, folder: str = "surveys") -> Callable[[int | None], Series]:
    def read(count: int | None = None) -> Series:
        place = data_folder(f"{folder}/{name}")
        listed = read_poses(place / "poses.json")
        files = sorted(listed.names or ())[:count]
        scanners = np.zeros((len(files), 3)) if has_scanners else None
        return Series([read_points(place / file) for file in files], np.array(listed.for_scans(files)), scanners)

    return read


def icl_nuim(count: int | None = None) -> Series:
    folder = data_folder("icl_nuim/living_room_traj2_frei_png")
    frames = sorted(folder.glob("depth/*.png"), key=lambda frame: int(frame.stem))
    trajectory = read_poses(folder / "livingRoom2.gt.freiburg")
    frames = [frame for frame in frames if int(frame.stem) in trajectory.labels[0]][:count]
    poses = np.array(trajectory.for_scans(list(map(str, frames))))
    return Series([read_depth(frame, CAMERA) for frame in frames], poses, np.zeros((len(frames), 3)))


def kinect_frames(count: int | None = None) -> Series:
    folder = data_folder("scans/7scenes_kitchen_depth")
    camera = as_intrinsics(folder / "camera-intrinsics.txt").camera(None)
    frames = sorted(folder.glob("*.depth.png"))[:count]
    poses = [read_pose(frame.with_name(frame.name.replace("depth.png", "pose.txt"))) for frame in frames]
    scans = [read_depth(frame, camera) for frame in frames]
    return Series(scans, RigidTransform.from_matrix(poses).as_matrix(), np.zeros((len(frames), 3)))


# A dagger marks those that guided the settings.
SERIES: dict[str, Callable[[int | None], Series]] = {
    "Stanford bunny †": bunny,
    "Stanford armadillo": survey("armadillo", has_scanners=False),
    "ETH facade": survey("eth_facade"),
    "NCLT sweeps (45 of them †)": survey("nclt"),
    "ICL-NUIM frames †": icl_nuim,
    "Kinect frames of the kitchen": kinect_frames,
}
