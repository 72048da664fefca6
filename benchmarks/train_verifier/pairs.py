"""The pairs that train the verifier, in groups. No pair comes from a set that is only reported on.

Those are the five reporting scenes of 3DMatch, ModelNet40's test shapes, `scans` but for its kitchen fragments, and
all of `surveys` but NCLT's first sweeps.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from alignlab.core.errors import MissingDataError
from alignlab.core.pose_rules import PoseRule
from alignlab.core.poses import Points, Pose, invert_pose, mean_displacement
from alignlab.datamodules.icl_nuim import CAMERA
from alignlab.io.clouds import read_points
from alignlab.io.depth import read_depth
from alignlab.io.scans.poses import read_poses
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.settings import Settings
from benchmarks.experiments import build_data, data_folder
from benchmarks.train_verifier import shapes

NCLT_TRAINING_SWEEPS = 45
# These frames, and their neighbours, are kept to check that views which share nothing are not `sure`.
ICL_CHECK_FRAMES = (259, 793)


class Example(NamedTuple):
    """Two clouds, their true pose if they have one, and the part of the data that they are held out with.

    Attributes:
        is_symmetric: Whether the true pose is one of many, so that no search can be expected to propose it.
        overlaps: Whether the clouds are known to overlap.
    """

    source: Scan
    target: Scan
    truth: Pose | None
    is_right: PoseRule
    fold: int
    is_symmetric: bool = False
    overlaps: bool = False


def _prepared(points: Points, seed: int, viewpoint: Points | None = None) -> Scan:
    return Scan(points, Settings(), seed, viewpoint)


def example(source: Scan, target: Scan, truth: Pose | None, fold: int, radii: float = 0.15) -> Example:
    small = min(source, target, key=lambda cloud: cloud.radius)

    def is_right(pose: Pose) -> bool:
        if truth is None:
            return False
        poses = (pose, truth) if small is source else (invert_pose(pose), invert_pose(truth))
        return mean_displacement(*poses, small.to_input(small.subsample[::10])) < radii * small.radius

    return Example(source, target, truth, is_right, fold)


def listed_rooms(benchmark: str, count: int, rng: np.random.Generator) -> Iterator[Example]:
    pairs = _rooms(benchmark).pairs
    for row in rng.permutation(len(pairs))[:count]:
        pair = pairs[row]
        yield Example(
            _scan(pair.source), _scan(pair.target), pair.pose, pair.rule, _room_number(pair.source), overlaps=True
        )


def unlisted_rooms(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Fragments of one room that overlap by under 10%, most of them not at all."""
    listed = {frozenset((pair.source, pair.target)) for name in ("3DMatch", "3DLoMatch") for pair in _rooms(name).pairs}
    while count:
        room = _room_files()[rng.integers(len(_room_files()))]
        first, second = rng.choice(len(room), 2, replace=False)
        if abs(first - second) > 1 and frozenset((room[first], room[second])) not in listed:
            count -= 1
            yield _surveyed(room[first], room[second], _room_number(room[0]), radii=0.3)


def different_rooms(count: int, rng: np.random.Generator) -> Iterator[Example]:
    for _ in range(count):
        rooms = [_room_files()[row] for row in rng.choice(len(_room_files()), 2, replace=False)]
        source, target = (room[rng.integers(len(room))] for room in rooms)
        yield example(_scan(source), _scan(target), None, _room_number(source))


def sweeps(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Outdoor LiDAR: half of the pairs are near each other along the route, and the rest are anywhere on it."""
    files = sorted(data_folder("surveys/nclt").glob("s*.laz"))[:NCLT_TRAINING_SWEEPS]
    for number in range(count):
        first = rng.integers(len(files) - 1)
        second = rng.integers(first + 1, len(files) if number % 2 else min(first + 9, len(files)))
        yield _surveyed(files[first], files[second], 3 * first // len(files))


def depth_frames(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Single rendered views of one room, whose bare corners fit each other perfectly."""
    folder = data_folder("icl_nuim/living_room_traj2_frei_png")
    trajectory = read_poses(folder / "livingRoom2.gt.freiburg")
    poses = dict(zip(trajectory.labels[0].astype(int).tolist(), trajectory.matrices, strict=True))
    frames = [n for n in range(1, len(poses), 18) if min(abs(n - kept) for kept in ICL_CHECK_FRAMES) > 30]
    frame = cache(lambda n: _prepared(read_depth(folder / f"depth/{n}.png", CAMERA)[::7], n))
    for number in range(count):
        first = rng.integers(len(frames) - 1)
        second = rng.integers(first + 1, len(frames) if number % 2 else min(first + 7, len(frames)))
        source, target = frames[first], frames[second]
        yield example(frame(source), frame(target), invert_pose(poses[target]) @ poses[source], number % 3)


def modelnet(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Training shapes, cropped, sampled apart, or both. Every sixth pair is of two different shapes."""
    pool = build_data("experiment=modelnet_partial").read_training_shapes().points
    for number in range(count):
        shape, other = (rng.permutation(pool[row]).astype(float) for row in rng.choice(len(pool), 2, replace=False))
        is_related, is_resampled, kept = number % 6 > 0, rng.random() < 0.65, rng.choice([1, 0.7, rng.uniform(0.55, 1)])
        clouds = [shape, shape if is_related else other]
        clouds = [cloud[side::2] if is_resampled else cloud for side, cloud in enumerate(clouds)]
        source, target = (_noisy(shapes.cropped(rng, cloud, kept), 0.01, rng) for cloud in clouds)
        yield example(source, target, np.eye(4) if is_related else None, number % 3, radii=0.3)._replace(
            overlaps=is_related
        )


def objects(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Procedural surfaces: whole, cropped, scanned from one side, or in clutter. A fifth of the pairs are unrelated."""
    for number in range(count):
        shape, noise = shapes.irregular(rng), rng.choice([0, 0.002, 0.005])
        other, points = shape if number % 5 else shapes.irregular(rng), int(np.exp(rng.uniform(6.5, 9.5)))
        viewpoint = shapes.directions(rng, 1)[0] * rng.uniform(3, 8)
        nearby = Rotation.from_rotvec(shapes.directions(rng, 1)[0] * rng.uniform(0.3, 2)).apply(viewpoint)
        scan = partial(_object_scan, noise=noise, rng=rng)
        whole = partial(_noisy, noise=noise, rng=rng)
        match rng.integers(7):
            case 0 | 1:
                clouds = scan(shape, viewpoint), scan(other, nearby)
            case 2:
                clouds = scan(shape, viewpoint), whole(other(points + 2_000))
            case 3:
                clouds = (
                    whole(shape(points + 2_000)),
                    scan(shapes.cluttered(rng, other), viewpoint + np.array([0, 0, 12]), pixels=110),
                )
            case 4:
                clouds = whole(shape(points)), whole(other(int(np.exp(rng.uniform(6.2, 9.5)))))
            case _:
                first, second = (shapes.cropped(rng, each(points), rng.uniform(0.3, 1)) for each in (shape, other))
                clouds = whole(first), whole(second)
        yield example(*clouds, np.eye(4) if other is shape else None, number % 3)._replace(overlaps=other is shape)


def symmetric_objects(count: int, rng: np.random.Generator) -> Iterator[Example]:
    for number in range(count):
        shape, points, noise = shapes.symmetric(rng), int(np.exp(rng.uniform(6.5, 9))), rng.choice([0, 0.002, 0.005])
        source = _noisy(shapes.cropped(rng, shape(points), rng.choice([1, 1, 0.6])), noise, rng)
        yield example(source, _noisy(shape(points), noise, rng), np.eye(4), number % 3)._replace(
            is_symmetric=True, overlaps=True
        )


class Group(NamedTuple):
    """A maker of pairs, and how many of them train the verifier and the confidence."""

    make: Callable[[int, np.random.Generator], Iterator[Example]]
    for_verifier: int
    for_confidence: int


GROUPS = {
    "3DLoMatch": Group(partial(listed_rooms, "3DLoMatch"), 820, 820),
    "3DMatch": Group(partial(listed_rooms, "3DMatch"), 200, 400),
    "unlisted": Group(unlisted_rooms, 120, 120),
    "different": Group(different_rooms, 220, 600),
    "NCLT": Group(sweeps, 100, 70),
    "ICL-NUIM": Group(depth_frames, 140, 140),
    "ModelNet40": Group(modelnet, 800, 600),
    "objects": Group(objects, 301, 301),
    "symmetric": Group(symmetric_objects, 60, 30),
}


def examples(group: str, count: int) -> Iterator[Example]:
    pairs = GROUPS[group].make(count, np.random.default_rng(list(GROUPS).index(group)))
    return iter(tqdm(pairs, group, count, disable=None))


@cache
def _rooms(benchmark: str) -> Any:
    return build_data("experiment=3dmatch", f"data.benchmark={benchmark}", "data.scenes=tuning")


@cache
def _room_files() -> list[list[Path]]:
    return [list(scene.fragments.values()) for scene in _rooms("3DMatch").scenes.values()]


def _room_number(file: Path) -> int:
    return next(number for number, files in enumerate(_room_files()) if file in files)


@cache
def _scan(file: Path) -> Scan:
    """These scans have their scanner at the origin. A fifth are told so, as a file with a viewpoint would."""
    points = read_points(file)
    return _prepared(points, len(points), None if len(points) % 5 else np.zeros(3))


def _surveyed(source: Path, target: Path, fold: int, radii: float = 0.15) -> Example:
    if not (listing := source.with_name("poses.json")).exists():
        raise MissingDataError(f"{listing}, with each scan's pose in the world, is missing")
    source_pose, target_pose = read_poses(listing).for_scans([source.name, target.name])
    return example(_scan(source), _scan(target), np.linalg.solve(target_pose, source_pose), fold, radii)


def _noisy(points: Points, noise: float, rng: np.random.Generator, viewpoint: Points | None = None) -> Scan:
    return _prepared(points + rng.normal(0, noise, points.shape), int(rng.integers(2**31)), viewpoint)


def _object_scan(
    shape: shapes.Sampler, viewpoint: Points, noise: float, rng: np.random.Generator, pixels: int = 60
) -> Scan:
    return _noisy(
        shapes.scanned(shape(30_000), viewpoint, pixels), noise, rng, viewpoint if rng.random() < 0.2 else None
    )
