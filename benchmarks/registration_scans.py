"""`auto` on real scans: the 3DMatch and 3DLoMatch benchmarks beside Open3D and KISS-Matcher, surveys, and scale.

    pip install -r benchmarks/requirements.txt
    ALIGNLAB_DATA=... python -m benchmarks.registration_scans [TABLE ...]

`tune` picks the peers' settings on the three tuning scenes, and `peers` and `speed` read its stored result.
"""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from tqdm import tqdm

import alignlab
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose, mean_displacement, rms_radius
from alignlab.core.registration import Registration
from alignlab.datamodules.base import Problem
from alignlab.datamodules.icl_nuim import CAMERA
from alignlab.datamodules.three_d_match import REPORTING_SCENES, SCENES
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.fields import RGB
from alignlab.io.depth import read_depth
from alignlab.solvers.registration import AutoRegistrar
from benchmarks.experiments import build_data, data_folder
from benchmarks.harness import Benchmark, Row, Settings, Table, read_rows, timed
from benchmarks.merging.series import survey
from benchmarks.peers import scan_tables
from benchmarks.peers.tables import AUTO, KISS, RANSAC
from benchmarks.registration_peers import Method, auto, installed, peer
from benchmarks.train_verifier.pairs import ICL_CHECK_FRAMES, NCLT_TRAINING_SWEEPS

BENCHMARKS = ("3DMatch", "3DLoMatch")
TUNING_PAIRS = 12
PEER_PAIRS = 60
SPEED_PAIRS = 20
MATCHED_PAIRS = 100
UNRELATED_PAIRS = 500
# These have one shape, down to their furniture.
TWIN_ROOMS = ("hotel_2", "hotel_3")
SMALL_CLOUD_TRIALS = 6
CITY_RADII = 39
GRIDS = {RANSAC: [(0.04, 1), (0.06, 1), (0.08, 1)], KISS: [(0.03,), (0.04,), (0.06,)]}
MIN_OVERLAP = 0.3

registrar = AutoRegistrar()


def problems(data: Any) -> Iterator[Problem]:
    return map(data.test_problem, tqdm(range(data.test_size()), disable=None))


def room_data(settings: Settings, benchmark: str, scenes: str, count: int | None = None) -> Any:
    return _room_data(benchmark, scenes, settings.pick(count, smoke=1))


def _room_data(benchmark: str, scenes: str, count: int | None) -> Any:
    size = "null" if count is None else count
    return build_data(
        "experiment=3dmatch", f"data.benchmark={benchmark}", f"data.scenes={scenes}", f"data.test_pairs={size}"
    )


def is_right(problem: Problem, pose: Pose) -> bool:
    if problem.get("rule"):
        return bool(problem["rule"](pose))
    return bool(mean_displacement(pose, problem["pose"], problem["source"]) < problem["tolerance"])


def clouds_of(problem: Problem) -> list[Cloud]:
    """The source and the target as users have them, with any colours or intensities."""
    names = {"colour": RGB, "intensity": ("intensity",)}
    return [
        Cloud(
            points,
            {name: column for kind, values in own.items() for name, column in zip(names[kind], values.T, strict=True)},
        )
        for points, own in zip((problem["source"], problem["target"]), problem.get("attributes", ({}, {})), strict=True)
    ]


def scene_outcomes(benchmark: str, scene: str, count: int | None) -> list[Row]:
    """Counts of a scene's pairs, by verdict and by the fifth of the range in which their confidence lies."""
    rows, targets = [], {}
    for problem in problems(_room_data(benchmark, scene, count)):
        if (name := problem["name"].split()[-1]) not in targets:
            targets[name] = registrar.prepare(problem["target"])
        result = registrar.register(problem["source"], targets[name])
        fifth = min(int(5 * result.confidence), 4)
        rows.append((result.verdict, fifth, 1, int(is_right(problem, result.transform)), result.confidence))
    table = pd.DataFrame(rows, columns=["verdict", "fifth", "pairs", "right", "confidence_sum"])
    sums = table.groupby(["verdict", "fifth"], as_index=False).sum().round(2)
    return [{"benchmark": benchmark, "scene": scene, **row} for row in sums.to_dict("records")]


def rooms(settings: Settings) -> Iterator[Row]:
    outcomes = Memory(settings.options.cache, verbose=0).cache(scene_outcomes)
    for benchmark in BENCHMARKS:
        for scene in settings.few(SCENES, 2):
            yield from outcomes(benchmark, scene, settings.pick(None, smoke=1))


def compared(methods: dict[str, Method], data: Any) -> Iterator[Row]:
    """The methods take turns, so that all meet the same state of the machine."""
    rows = []
    for number, problem in enumerate(problems(data)):
        for name, method in methods.items():
            if not number:
                method(problem["source"], problem["target"])
            timing = timed(method, problem["source"], problem["target"])
            right, vouched = is_right(problem, timing.value.pose), bool(timing.value.vouched)
            rows.append((name, 1, right, vouched, vouched and not right, timing.seconds))
    table = pd.DataFrame(rows, columns=["method", "pairs", "right", "vouched", "vouched_wrong", "seconds"])
    yield from table.groupby("method", sort=False, as_index=False).sum().round(2).to_dict("records")


def tune(settings: Settings) -> Iterator[Row]:
    """Every setting tried, with the most pairs right first, and of equals the coarser, which is faster."""
    for name in installed(settings, GRIDS, needed=True):
        methods = {" x ".join(map(str, setting)): peer(name, setting) for setting in reversed(GRIDS[name])}
        runs = [compared(methods, room_data(settings, each, "tuning", TUNING_PAIRS)) for each in BENCHMARKS]
        sums = pd.DataFrame([row for run in runs for row in run]).groupby("method", sort=False).sum()
        for setting, row in sums.sort_values("right", ascending=False, kind="stable").iterrows():
            yield {"Peer": name, "Setting": setting, "Right": f"{row.right:.0f} of {row.pairs:.0f}"}


def tuned_peers(settings: Settings, names: list[str]) -> dict[str, Method]:
    best = read_rows(BENCHMARK.stored("tune"), dtype=str).groupby("Peer")["Setting"].first()
    return {name: peer(name, [float(n) for n in best[name].split(" x ")]) for name in installed(settings, names)}


def peers(settings: Settings) -> Iterator[Row]:
    methods = {AUTO: auto, **tuned_peers(settings, [RANSAC, KISS])}
    for benchmark in BENCHMARKS:
        for row in compared(methods, room_data(settings, benchmark, "reporting", PEER_PAIRS)):
            claims = "" if row["method"] == RANSAC else f"{row['vouched_wrong']} of {row['vouched']}"
            right = f"{row['right']} of {row['pairs']}"
            yield {"Set": benchmark, "Method": row["method"], "Right": right, "`sure` or valid, but wrong": claims}


def speed(settings: Settings) -> Iterator[Row]:
    """Wall time from arrays to the refined pose, on the threads that `OMP_NUM_THREADS` allows."""
    methods = {AUTO: auto, **tuned_peers(settings, [RANSAC])}
    for benchmark in BENCHMARKS:
        for row in compared(methods, room_data(settings, benchmark, "reporting", SPEED_PAIRS)):
            milliseconds = f"{1000 * row['seconds'] / row['pairs']:.0f}"
            yield {"Set": benchmark, "Method": row["method"], "Pairs": row["pairs"], "Mean wall time, ms": milliseconds}


def matches(settings: Settings) -> Iterator[Row]:
    """3,000 matched rows, of which 3% are right to about 3 cm and the rest are random."""
    rng, outcomes = np.random.default_rng(0), {"With the matches": [], "Without": []}
    for problem in problems(room_data(settings, "3DLoMatch", "reporting", MATCHED_PAIRS)):
        source, target = problem["source"], problem["target"]
        gaps, partners = KDTree(target).query(apply_pose(problem["pose"], source) + rng.normal(0, 0.02, source.shape))
        rows, right = (
            rng.integers([len(source), len(target)], size=(3_000, 2)),
            rng.choice(np.flatnonzero(gaps < 0.05), 90),
        )
        rows[:90] = np.column_stack([right, partners[right]])
        for own, given in zip(outcomes.values(), (rows, None), strict=True):
            timing = timed(alignlab.register, source, target, correspondences=given)
            own.append((is_right(problem, timing.value.transform), timing.cpu_seconds))
    for name, own in outcomes.items():
        hits, seconds = np.transpose(own)
        yield {
            "3DLoMatch": name,
            "Right": f"{hits.sum():.0f} of {len(own)}",
            "Mean CPU seconds": f"{seconds.mean():.2f}",
        }


def tally(name: str, outcomes: list[tuple[bool, Registration]]) -> Row:
    right = np.array([is_hit for is_hit, _ in outcomes], dtype=bool)
    verdicts = np.array([result.verdict for _, result in outcomes])
    return {
        "Pairs of": name,
        "Pairs": len(outcomes),
        "Right": right.sum(),
        **{f"`{verdict}`": (verdicts == verdict).sum() for verdict in ("sure", "ambiguous", "failed")},
        "`sure` but wrong": ((verdicts == "sure") & ~right).sum(),
    }


def unrelated(settings: Settings) -> Iterator[Row]:
    """Fragments of two different reporting scenes, and two views of ICL-NUIM's room that share nothing."""
    data, rng = room_data(settings, "3DMatch", "reporting"), np.random.default_rng(0)
    fragment = cache(lambda file: registrar.prepare(data.scan(file)))
    files = [list(data.scenes[scene].fragments.values()) for scene in REPORTING_SCENES]
    outcomes, unlike = [], []
    for _ in tqdm(range(settings.pick(UNRELATED_PAIRS, smoke=1)), disable=None):
        rows = rng.choice(len(files), 2, replace=False)
        source, target = (fragment(rng.choice(files[row])) for row in rows)
        outcomes.append((False, registrar.register(source, target, refine=False)))
        if {REPORTING_SCENES[row] for row in rows} != set(TWIN_ROOMS):
            unlike.append(outcomes[-1])
    yield tally("Different rooms", outcomes)
    yield tally("The same, without pairs between {} and {}".format(*TWIN_ROOMS), unlike)
    folder = data_folder("icl_nuim/living_room_traj2_frei_png/depth")
    frames = [read_depth(folder / f"{number}.png", CAMERA) for number in ICL_CHECK_FRAMES]
    yield tally("ICL-NUIM, frame {} onto {}".format(*ICL_CHECK_FRAMES), [(False, registrar.register(*frames))])


def surveys(settings: Settings) -> Iterator[Row]:
    trained = {file.name for file in sorted(data_folder("surveys/nclt").glob("s*.laz"))[:NCLT_TRAINING_SWEEPS]}
    size = settings.pick("null", smoke=1)
    data = build_data("experiment=scans", f"data.places.root={data_folder('surveys')}", f"data.test_pairs={size}")
    groups: dict[str, list[tuple[bool, Registration]]] = {}
    for problem in problems(data):
        name, overlap = problem["columns"]["scene"], problem["columns"]["overlap"]
        if name == "nclt" and trained & set(problem["name"].split()):
            name += ", with a training sweep"
        result = registrar.register(problem["source"], problem["target"])
        for group in [name, *["All over 30% overlap"] * (overlap > MIN_OVERLAP)]:
            groups.setdefault(group, []).append((is_right(problem, result.transform), result))
    yield from (tally(name, groups[name]) for name in sorted(groups, reverse=True))


def scale(settings: Settings) -> Iterator[Row]:
    """The pairs of `scans` over 30% overlap, with the source rescaled."""
    data, rng = (
        build_data("experiment=scans", f"data.test_pairs={settings.pick('null', smoke=1)}"),
        np.random.default_rng(0),
    )
    unknown, enlarged = [], []
    for problem in problems(data):
        if problem["columns"]["overlap"] > MIN_OVERLAP:
            factor = 10 ** rng.uniform(-2, 2)
            result = alignlab.register(factor * problem["source"], problem["target"], scale="auto")
            unknown.append((is_right(problem, result.transform * [factor, factor, factor, 1]), result))
            result = registrar.register(1.03 * problem["source"], problem["target"], refine=False)
            named = float(result.reason.split()[-1]) if "--scale" in result.reason else np.nan
            enlarged.append((abs(1.03 * named - 1) < 0.01, result))
    yield tally('0.01 to 100 times, with `scale="auto"`', unknown)
    yield tally("1.03 times; right if the reason gives the factor to 1%", enlarged)


def small_clouds(settings: Settings) -> Iterator[Row]:
    makers: dict[str, Callable[[np.random.Generator], tuple[Points, Points]]] = {
        "A bunny scan, with another scan of it put into a Kinect frame": bunny_in_frame,
        "An NCLT sweep cut to 15 m, in the map of the other sweeps": sweep_in_map,
        "The same, with three mirrored and stretched copies of the map as further districts": _sweep_in_city,
    }
    for name, make in makers.items():
        rng, outcomes, ratios = np.random.default_rng(0), [], []
        for _ in range(settings.pick(SMALL_CLOUD_TRIALS, smoke=1)):
            small, large = make(rng)
            move = make_pose(Rotation.random(rng=rng).as_matrix(), rng.uniform(-1, 1, 3))
            result = registrar.register(apply_pose(move, small), large)
            error = mean_displacement(result.transform @ move, np.eye(4), small)
            outcomes.append((error < 0.1 * rms_radius(small), result))
            ratios.append(rms_radius(large) / rms_radius(small))
        yield tally(f"{name}, {min(ratios):.0f} to {max(ratios):.0f} times its radius", outcomes)


def bunny_in_frame(rng: np.random.Generator) -> tuple[Points, Points]:
    """The scan in the frame is thinned to a Kinect's density and noise, and stands just before a random surface."""
    data = _scans()
    bunnies = [pair for pair in data.pairs if "bunny" in str(pair.source) and pair.columns["overlap"] > 0.6]
    frames = sorted({pair.source for pair in data.pairs if pair.source.suffix == ".png"})
    pair, frame = bunnies[rng.integers(len(bunnies))], data.scan(frames[rng.integers(len(frames))])
    seen, behind = data.scan(pair.target), frame[rng.integers(len(frame))]
    # A bunny scan faces +z, and the camera looks along +z.
    place = make_pose(np.diag([1.0, -1, -1]), behind * (1 - 0.15 / np.linalg.norm(behind)))
    place = place @ make_pose(np.eye(3), -seen.mean(axis=0))
    seen = apply_pose(place, rng.permutation(seen)[:2_000]) + rng.normal(0, 0.0015, (2_000, 3))
    return apply_pose(place @ pair.pose, data.scan(pair.source)), np.vstack([frame, seen])


def sweep_in_map(rng: np.random.Generator) -> tuple[Points, Points]:
    sweeps = _sweeps()
    row = rng.integers(NCLT_TRAINING_SWEEPS, len(sweeps))
    points, pose = sweeps[row]
    near = points[np.linalg.norm(apply_pose(invert_pose(pose), points), axis=1) < 15]
    return near, np.vstack([points for points, _ in sweeps[:row] + sweeps[row + 1 :]])


def _sweep_in_city(rng: np.random.Generator) -> tuple[Points, Points]:
    """The four districts stand at the corners of a square, which makes the map at least 39 times the sweep's radius."""
    sweep, district = sweep_in_map(rng)
    centre, side = district.mean(axis=0), CITY_RADII * np.sqrt(2) * rms_radius(sweep)
    stretches, corners = [(-1.2, 1, 1), (1, -0.85, 1), (-0.9, 1.15, 1)], [(1, 0, 0), (0, 1, 0), (1, 1, 0)]
    others = (district - centre) * np.array(stretches)[:, None] + centre + side * np.array(corners)[:, None]
    return sweep, np.vstack([district, *others])


@cache
def _scans() -> Any:
    return build_data("experiment=scans")


@cache
def _sweeps() -> list[tuple[Points, Pose]]:
    """Each sweep in the world's frame, and its pose."""
    sweeps = survey("nclt")(None)
    return [(apply_pose(pose, points), pose) for points, pose in zip(sweeps.scans, sweeps.poses, strict=True)]


BENCHMARK = Benchmark(
    "registration_scans",
    __doc__,
    [
        Table(rooms, scan_tables.room_tables),
        *map(Table, (tune, peers, speed, matches, unrelated, surveys, scale, small_clouds)),
    ],
    {"--cache": {"type": Path, "help": "keep each scene's results here, so that `rooms` can go on where it stopped"}},
)

if __name__ == "__main__":
    BENCHMARK.main()
