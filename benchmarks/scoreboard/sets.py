"""The scoreboard's sets. Each is a fixed sample, so two runs can be compared pair by pair."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose, rms_radius
from alignlab.core.registration import Registration
from alignlab.datamodules.base import Problem
from alignlab.datamodules.scan_pairs import TOLERANCE_IN_RADII, random_move
from alignlab.datamodules.three_d_match import TUNING_SCENES
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.solvers.registration import Fgr
from alignlab.solvers.registration.geometry.mesh import MeshSurface
from benchmarks import parts
from benchmarks.experiments import build_data, data_folder
from benchmarks.inspection import RIGHT, RIGHT_IF_MOVED, pose_error
from benchmarks.merging.series import Series, bunny, survey
from benchmarks.merging.surveys import car_park, scanned
from benchmarks.registration_scans import bunny_in_frame, sweep_in_map
from benchmarks.scoreboard import trials
from benchmarks.scoreboard.trials import Judgement, Trial

# These are scored, to notice a loss, but take no part in the ablation and must guide no setting.
SET_ASIDE = ("als_villages", "tls_lion", "tum_fr1_rpy")
FIELD = {
    "als_city": 9,
    "als_forest": 12,
    "apc_shelf": 14,
    "buddha": 37,
    "livox_hku_building": 14,
    "nuscenes": 14,
    "tum_fr3_cabinet": 10,
    "turntable_figurine": 16,
} | dict.fromkeys(SET_ASIDE, 10)
_SURVEYS = {"armadillo": 4, "eth_facade": 7, "eth_courtyard": 1, "kitti": 6, "nclt": 14, "uwa_clutter": 3}


@cache
def _data(*overrides: str) -> Any:
    return build_data(*overrides, "data.places.download=false")


def _problems(count: int, *overrides: str) -> Iterator[Problem]:
    data = _data(*overrides, f"data.test_pairs={count}")
    return map(data.test_problem, range(data.test_size()))


def _rooms(benchmark: str, count: int) -> Iterator[Trial]:
    return map(trials.known_pair, _problems(count, f"experiment={benchmark}", "data.scenes=tuning"))


def _folder(name: str, count: int) -> Iterator[Trial]:
    return map(trials.known_pair, _problems(count, "experiment=scans", f"data.places.root={data_folder(name)}"))


def _levelled(name: str, count: int) -> Iterator[Trial]:
    """Both clouds in the frame in which the target is stored."""
    for problem in _problems(count, "experiment=scans", f"data.places.root={data_folder(name)}"):
        yield trials.known_pair(problem | {"source": apply_pose(problem["pose"], problem["source"]), "pose": np.eye(4)})


def _different_rooms(count: int) -> Iterator[Trial]:
    data, rng = _data("experiment=3dmatch", "data.scenes=tuning"), np.random.default_rng(0)
    for _ in range(count):
        scenes = rng.choice(TUNING_SCENES, 2, replace=False)
        source, target = (data.scan(rng.choice(list(data.scenes[scene].fragments.values()))) for scene in scenes)
        yield trials.registration(source, target, lambda result: (False, np.nan))


def _shapes(experiment: str, count: int) -> Iterator[Problem]:
    data = _data(f"experiment={experiment}")
    return (data.validation_problem(number * data.validation_size() // count) for number in range(count))


def _shape_pairs(experiment: str, count: int) -> Iterator[Trial]:
    return map(trials.known_pair, _shapes(experiment, count))


def _poses_of_fgr(count: int) -> Iterator[Trial]:
    for problem in _shapes("modelnet_partial", count):
        yield trials.given_pose(problem, Fgr().estimate(problem["source"], problem["target"]))


def _rough_poses(count: int) -> Iterator[Trial]:
    """Up to 45 degrees from the truth, as a network's are."""
    rng = np.random.default_rng(0)
    for problem, degrees in zip(_shapes("modelnet_noisy", count), np.linspace(2, 45, count), strict=True):
        yield trials.given_pose(problem, _disturbance(problem["target"], degrees, rng) @ problem["pose"])


def _guesses(count: int) -> Iterator[Trial]:
    rng = np.random.default_rng(0)
    for problem in _problems(count, "experiment=3dlomatch", "data.scenes=tuning"):
        yield trials.known_pair(problem, init=_disturbance(problem["target"], 4, rng) @ problem["pose"])


def _disturbance(cloud: Points, degrees: float, rng: np.random.Generator) -> Pose:
    axis, centre = rng.normal(size=3), cloud.mean(axis=0)
    rotation = Rotation.from_rotvec(degrees * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    return make_pose(rotation, centre - rotation @ centre)


def _unknown_scales(count: int) -> Iterator[Trial]:
    for problem, factor in zip(_problems(count, "experiment=scans"), np.geomspace(0.01, 100, count), strict=True):
        scaled = {"source": factor * problem["source"], "pose": problem["pose"] / [factor, factor, factor, 1]}
        yield trials.known_pair(problem | scaled, scale="auto")


def _distorted(factors: tuple[float, float, float], count: int) -> Iterator[Trial]:
    """The outcome is right if the reason names the mirror image, or the factor to 1%."""

    def judge(result: Registration) -> Judgement:
        if min(factors) < 0:
            return "mirror" in result.reason, np.nan
        return "--scale" in result.reason and abs(factors[0] * float(result.reason.split()[-1]) - 1) < 0.01, np.nan

    for problem in _problems(count, "experiment=scans"):
        yield trials.registration(problem["source"] * factors, problem["target"], judge)


def _small_clouds(count: int) -> Iterator[Trial]:
    rng = np.random.default_rng(1)
    for make in (bunny_in_frame, sweep_in_map) * (count // 2):
        small, large = make(rng)
        move, tolerance = random_move(rng, 1), TOLERANCE_IN_RADII * rms_radius(small)
        source, pose = apply_pose(move, small), invert_pose(move)
        yield trials.known_pair({"source": source, "target": large, "pose": pose, "tolerance": tolerance})


def _parts(kind: str, count: int) -> Iterator[Trial]:
    """Scans of generated parts, with seeds that `benchmarks.inspection` does not use."""
    families = list(parts.FAMILIES.values())
    for seed in range(count):
        rng = np.random.default_rng([100 + seed, *kind.encode()])
        yield _part(kind, families[seed % len(families)](rng), rng)


def _part(kind: str, mesh: parts.Mesh, rng: np.random.Generator) -> Trial:
    points = parts.scan(mesh, rng, 200, on_bench=kind == "clutter")
    truth, (side, shift) = parts.random_pose(rng), rng.normal(size=(2, 3))
    is_moved = (kind == "moved") & (points @ side > np.quantile(points @ side, 0.65))
    scan = points + np.outer(is_moved, 2 * shift / np.linalg.norm(shift))
    stable = points[~is_moved & (MeshSurface(mesh).closest(points)[0] < 10 * parts.NOISE)]
    target = mesh_cloud(*mesh).surface_points(300_000) if kind == "cloud" else mesh_cloud(*mesh)

    def judge(result: Registration) -> Judgement:
        error, is_symmetry = pose_error(mesh, stable, result.transform @ invert_pose(truth))
        limit = RIGHT if kind in ("any", "true") else RIGHT_IF_MOVED
        return error <= limit and not (is_symmetry and kind == "true"), error / rms_radius(points)

    source = apply_pose(invert_pose(truth), scan)
    return trials.registration(source, target, judge, init=truth if kind == "true" else None)


def _series(read: Callable[[int | None], Series], count: int | None) -> Iterator[Trial]:
    series = read(count).shuffled()

    def judge(source: int, target: int, pose: Pose) -> Judgement:
        truth = invert_pose(series.poses[target]) @ series.poses[source]
        error = trials.error_in_radii(pose, truth, series.scans[source])
        return error < TOLERANCE_IN_RADII, error

    yield trials.merge(list(series.scans), series.neighbours, judge)


def _stations() -> Iterator[Trial]:
    """A station is right within a centimetre of its place."""
    rng = np.random.default_rng(1)
    scans, poses = scanned(car_park(rng, bays=7), 150_000, rng)

    def judge(source: int, target: int, pose: Pose) -> Judgement:
        truth = invert_pose(poses[target]) @ poses[source]
        return np.linalg.norm((pose - truth)[:3, 3]) < 0.01, trials.error_in_radii(pose, truth, scans[source])

    yield trials.merge(scans, list(combinations(range(len(scans)), 2)), judge)


def _room(scene: str) -> Iterator[Trial]:
    """The listed pairs of both benchmarks, by their own rules."""
    problem = _data("experiment=3dmatch_multiway", f"data.scenes={scene}").test_problem(0)
    rules = {(source, target): rule for pairs in problem["pair_lists"].values() for source, target, rule in pairs}

    def judge(source: int, target: int, pose: Pose) -> Judgement:
        return rules[source, target](invert_pose(problem["moves"][target]) @ pose @ problem["moves"][source]), np.nan

    yield trials.merge(problem["scans"], list(rules), judge)


SETS: dict[str, Callable[[], Iterator[Trial]]] = {
    "parts": partial(_parts, "any", 20),
    "parts, from the true pose": partial(_parts, "true", 5),
    "parts, 35% moved": partial(_parts, "moved", 10),
    "parts, onto clouds": partial(_parts, "cloud", 10),
    "parts, in clutter": partial(_parts, "clutter", 5),
    "3DMatch": partial(_rooms, "3dmatch", 40),
    "3DLoMatch": partial(_rooms, "3dlomatch", 100),
    "3DLoMatch, from a guess": partial(_guesses, 20),
    "different rooms": partial(_different_rooms, 20),
    "scans": partial(_folder, "scans", 33),
    **{name: partial(_folder, f"surveys/{name}", count) for name, count in _SURVEYS.items()},
    **{name: partial(_folder, f"field/{name}", count) for name, count in FIELD.items()},
    "als_forest, levelled": partial(_levelled, "field/als_forest", 12),
    "noisy shapes": partial(_shape_pairs, "modelnet_noisy", 100),
    "partial shapes": partial(_shape_pairs, "modelnet_partial", 100),
    "resampled shapes": partial(_shape_pairs, "modelnet_resampled", 100),
    "poses of FGR": partial(_poses_of_fgr, 50),
    "rough poses": partial(_rough_poses, 60),
    "unknown scale": partial(_unknown_scales, 8),
    "3% too large": partial(_distorted, (1.03, 1.03, 1.03), 8),
    "other units": partial(_distorted, (25.4, 25.4, 25.4), 5),
    "mirrored": partial(_distorted, (-1, 1, 1), 7),
    "small in large": partial(_small_clouds, 4),
    "merge: bunny": partial(_series, bunny, None),
    "merge: nclt": partial(_series, survey("nclt"), 30),
    "merge: mit_lab": partial(_room, "mit_lab"),
    "merge: car park": _stations,
}
