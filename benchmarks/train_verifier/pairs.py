"""The pairs that train the verifier, in groups. No pair comes from a set that is only reported on.

Those are the five reporting scenes of 3DMatch, ModelNet40's test shapes, `scans` but for its kitchen fragments, and
all of `surveys` but NCLT's first sweeps. Nor does any come from `field`.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations, islice, permutations, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from alignlab.core.errors import MissingDataError
from alignlab.core.pose_rules import PoseRule
from alignlab.core.poses import Points, Pose, invert_pose, mean_displacement
from alignlab.datamodules.icl_nuim import CAMERA
from alignlab.datamodules.shape_pairs import into_unit_sphere
from alignlab.io.clouds import read_points
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.io.depth import read_depth
from alignlab.io.scans.poses import read_poses
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.settings import Settings
from benchmarks.experiments import build_data, data_folder
from benchmarks.train_verifier import scenes, shapes, solids
from benchmarks.train_verifier.scenes import View

NCLT_TRAINING_SWEEPS = 45
# These frames, and their neighbours, are kept to check that views which share nothing are not `sure`.
ICL_CHECK_FRAMES = (259, 793)
_MIN_OVERLAP, _MIN_VIEW_POINTS = 0.1, 1_500


class Example(NamedTuple):
    """Two clouds, and their true pose if they have one.

    Attributes:
        is_symmetric: Whether the true pose is one of many, so that no search can be expected to propose it.
        overlaps: Whether the clouds are known to overlap.
    """

    source: Scan
    target: Scan
    truth: Pose | None
    is_right: PoseRule
    is_symmetric: bool = False
    overlaps: bool = False


def _prepared(points: Points, seed: int, viewpoint: Points | None = None) -> Scan:
    return Scan(points, Settings(), seed, viewpoint)


def example(source: Scan, target: Scan, truth: Pose | None, radii: float = 0.15) -> Example:
    small = min(source, target, key=lambda cloud: cloud.radius)

    def is_right(pose: Pose) -> bool:
        if truth is None:
            return False
        poses = (pose, truth) if small is source else (invert_pose(pose), invert_pose(truth))
        return mean_displacement(*poses, small.to_input(small.subsample[::10])) < radii * small.radius

    return Example(source, target, truth, is_right)


def listed_rooms(benchmark: str, count: int, rng: np.random.Generator) -> Iterator[Example]:
    pairs = _rooms(benchmark).pairs
    for row in rng.permutation(len(pairs))[:count]:
        pair = pairs[row]
        yield Example(_scan(pair.source), _scan(pair.target), pair.pose, pair.rule, overlaps=True)


def unlisted_rooms(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Fragments of one room that overlap by under 10%, most of them not at all."""
    listed = {frozenset((pair.source, pair.target)) for name in ("3DMatch", "3DLoMatch") for pair in _rooms(name).pairs}
    while count:
        room = _room_files()[rng.integers(len(_room_files()))]
        first, second = rng.choice(len(room), 2, replace=False)
        if abs(first - second) > 1 and frozenset((room[first], room[second])) not in listed:
            count -= 1
            yield _surveyed(room[first], room[second], radii=0.3)


def different_rooms(count: int, rng: np.random.Generator) -> Iterator[Example]:
    for _ in range(count):
        rooms = [_room_files()[row] for row in rng.choice(len(_room_files()), 2, replace=False)]
        source, target = (room[rng.integers(len(room))] for room in rooms)
        yield example(_scan(source), _scan(target), None)


def sweeps(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Outdoor LiDAR: half of the pairs are near each other along the route, and the rest are anywhere on it."""
    files = sorted(data_folder("surveys/nclt").glob("s*.laz"))[:NCLT_TRAINING_SWEEPS]
    for number in range(count):
        first = rng.integers(len(files) - 1)
        second = rng.integers(first + 1, len(files) if number % 2 else min(first + 9, len(files)))
        yield _surveyed(files[first], files[second])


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
        yield example(frame(source), frame(target), invert_pose(poses[target]) @ poses[source])


def generated(
    scene: Callable[[np.random.Generator], list[View]], count: int, rng: np.random.Generator
) -> Iterator[Example]:
    """Five pairs of each scene, the less overlapping first; and one of its views against another scene's."""

    def endless() -> Iterator[Example]:
        earlier: list[Scan] = []
        while True:
            views = _views(scene(rng), rng)
            pairs = [(_overlap(*pair), pair) for pair in combinations(views, 2)]
            # Small overlaps teach most. A few pairs hardly overlap at all.
            keys = [rng.exponential() * (overlap + 0.2 if overlap > _MIN_OVERLAP else 6) for overlap, _ in pairs]
            for overlap, pair in (pairs[row] for row in np.argsort(keys)[:5]):
                yield example(*pair, np.eye(4))._replace(overlaps=overlap > _MIN_OVERLAP)
            yield from (example(*pair, None) for pair in zip(views[:1], earlier, strict=False))
            earlier = views

    return islice(endless(), count)


def look_alike_rooms(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Two rooms with the same furniture, differently arranged."""
    while count > 0:
        pieces = scenes.furnishing(rng)
        rooms = [_views(scenes.fused_room(rng, pieces), rng) for _ in range(2)]
        pairs = list(product(*rooms))[::3][:count]
        count -= len(pairs)
        yield from (example(*pair, None) for pair in pairs)


def modelnet(count: int, rng: np.random.Generator) -> Iterator[Example]:
    return _sparse_shapes(build_data("experiment=modelnet_partial").read_training_shapes().points, count, rng)


def sparse_furniture(count: int, rng: np.random.Generator) -> Iterator[Example]:
    """In place of ModelNet40."""
    corners = (
        rng.choice([solids.furniture, solids.furniture, solids.statue])(rng).reshape(-1, 3) for _ in range(count)
    )
    meshes = (mesh_cloud(each, np.arange(len(each)).reshape(-1, 3)) for each in corners)
    return _sparse_shapes(np.array([into_unit_sphere(mesh.surface_points(1_024)) for mesh in meshes]), count, rng)


def _sparse_shapes(pool: Points, count: int, rng: np.random.Generator) -> Iterator[Example]:
    """Cropped, sampled apart, or both. Every sixth pair is of two different shapes."""
    for number in range(count):
        shape, other = (rng.permutation(pool[row]).astype(float) for row in rng.choice(len(pool), 2, replace=False))
        is_related, is_resampled, kept = number % 6 > 0, rng.random() < 0.65, rng.choice([1, 0.7, rng.uniform(0.55, 1)])
        clouds = [shape, shape if is_related else other]
        clouds = [cloud[side::2] if is_resampled else cloud for side, cloud in enumerate(clouds)]
        source, target = (_noisy(shapes.cropped(rng, cloud, kept), 0.01, rng) for cloud in clouds)
        yield example(source, target, np.eye(4) if is_related else None, radii=0.3)._replace(overlaps=is_related)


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
        yield example(*clouds, np.eye(4) if other is shape else None)._replace(overlaps=other is shape)


def symmetric_objects(count: int, rng: np.random.Generator) -> Iterator[Example]:
    for _ in range(count):
        shape, points, noise = shapes.symmetric(rng), int(np.exp(rng.uniform(6.5, 9))), rng.choice([0, 0.002, 0.005])
        source = _noisy(shapes.cropped(rng, shape(points), rng.choice([1, 1, 0.6])), noise, rng)
        yield example(source, _noisy(shape(points), noise, rng), np.eye(4))._replace(is_symmetric=True, overlaps=True)


class Group(NamedTuple):
    """A maker of pairs, and how many of them train. `is_open` says that its terms allow any use."""

    kind: str
    make: Callable[[int, np.random.Generator], Iterator[Example]]
    count: int
    is_open: bool = True


GROUPS = {
    "3DLoMatch": Group("rooms", partial(listed_rooms, "3DLoMatch"), 816, is_open=False),
    "3DMatch": Group("rooms", partial(listed_rooms, "3DMatch"), 250, is_open=False),
    "unlisted": Group("rooms", unlisted_rooms, 100, is_open=False),
    "different": Group("look-alike rooms", different_rooms, 300, is_open=False),
    "NCLT": Group("sparse LiDAR", sweeps, 100, is_open=False),
    "ICL-NUIM": Group("close-range depth", depth_frames, 140),
    "ModelNet40": Group("sparse shapes", modelnet, 700, is_open=False),
    "objects": Group("objects", objects, 240),
    "symmetric": Group("objects", symmetric_objects, 60),
    "statues": Group("objects", partial(generated, scenes.turntable), 420),
    "furniture": Group("sparse shapes", sparse_furniture, 300),
    "fused rooms": Group("rooms", partial(generated, scenes.fused_room), 600),
    "look-alikes": Group("look-alike rooms", look_alike_rooms, 150),
    "shelves": Group("close-range depth", partial(generated, scenes.shelf), 300),
    "boxes": Group("close-range depth", partial(generated, scenes.box_on_floor), 300),
    "airborne": Group("vegetation", partial(generated, scenes.airborne), 300),
    "streets": Group("sparse LiDAR", partial(generated, scenes.street), 300),
}


def examples(group: str, count: int, seed: int = 0) -> Iterator[Example]:
    pairs = GROUPS[group].make(count, np.random.default_rng([list(GROUPS).index(group), seed]))
    return iter(tqdm(pairs, group, count, disable=None))


def _views(views: list[View], rng: np.random.Generator) -> list[Scan]:
    """A fifth know their viewpoint, as a file with one would."""
    large = (view for view in views if len(view.points) >= _MIN_VIEW_POINTS)
    return [_noisy(points, 0, rng, viewpoint if rng.random() < 0.2 else None) for points, viewpoint in large]


def _overlap(first: Scan, second: Scan) -> float:
    """Of two scans in one frame: the lesser of the fractions that lie on the other."""
    reach = 1.5 * max(scan.coarse.surfels.spacing for scan in (first, second))
    distances = (
        other.tree.query(own.to_input(own.level().surfels.points[:300]), distance_upper_bound=reach)[0]
        for own, other in permutations((first, second))
    )
    return min(float(np.isfinite(each).mean()) for each in distances)


@cache
def _rooms(benchmark: str) -> Any:
    return build_data("experiment=3dmatch", f"data.benchmark={benchmark}", "data.scenes=tuning")


@cache
def _room_files() -> list[list[Path]]:
    return [list(scene.fragments.values()) for scene in _rooms("3DMatch").scenes.values()]


@cache
def _scan(file: Path) -> Scan:
    """These scans have their scanner at the origin. A fifth are told so, as a file with a viewpoint would."""
    points = read_points(file)
    return _prepared(points, len(points), None if len(points) % 5 else np.zeros(3))


def _surveyed(source: Path, target: Path, radii: float = 0.15) -> Example:
    if not (listing := source.with_name("poses.json")).exists():
        raise MissingDataError(f"{listing}, with each scan's pose in the world, is missing")
    source_pose, target_pose = read_poses(listing).for_scans([source.name, target.name])
    return example(_scan(source), _scan(target), np.linalg.solve(target_pose, source_pose), radii)


def _noisy(points: Points, noise: float, rng: np.random.Generator, viewpoint: Points | None = None) -> Scan:
    return _prepared(points + rng.normal(0, noise, points.shape), int(rng.integers(2**31)), viewpoint)


def _object_scan(
    shape: shapes.Sampler, viewpoint: Points, noise: float, rng: np.random.Generator, pixels: int = 60
) -> Scan:
    return _noisy(
        shapes.scanned(shape(30_000), viewpoint, pixels), noise, rng, viewpoint if rng.random() < 0.2 else None
    )
