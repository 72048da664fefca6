"""Registration beside Open3D and KISS-Matcher, on the same pairs in one process.

    pip install -r benchmarks/requirements.txt
    ALIGNLAB_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.registration_peers [TABLE ...]

`tune` picks each peer's setting for each set, and the others read its stored result. `compare` times `auto` against the
peers, `accuracy` compares their errors, `baselines` checks our ICP and FGR against Open3D's, and `verdicts` scores
`auto` alone on more pairs.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from alignlab.core.errors import MissingDataError
from alignlab.core.poses import Points, degrees_between, mean_displacement, rms_radius
from alignlab.core.registration import PoseEstimator
from alignlab.datamodules.base import Problem
from alignlab.solvers.registration.auto import AutoRegistrar
from alignlab.solvers.registration.fgr import Fgr
from alignlab.solvers.registration.icp import Icp
from alignlab.solvers.registration.principal_axes import PrincipalAxes
from benchmarks.experiments import build_data
from benchmarks.harness import Benchmark, Row, Settings, Table, read_rows, timed
from benchmarks.peers import Answer, tables
from benchmarks.peers.tables import AUTO, KISS, RANSAC

Method = Callable[[Points, Points], Answer]

TEST_PAIRS = 300
VERDICT_PAIRS = 1_000
BASELINE_PAIRS = 200
TUNING_PAIRS = 60
SHAPE_SETS = {
    "noisy": ["experiment=modelnet_noisy"],
    "partial": ["experiment=modelnet_partial"],
    "resampled": ["experiment=modelnet_resampled"],
    "noisy, up to 45 degrees": ["experiment=modelnet_noisy", "data.pairs.max_angle=45"],
}
*ANY_ROTATION, SMALL_ROTATION = SHAPE_SETS
# Each peer's package, and its function in `benchmarks.peers.<package>_methods`.
PEERS = {
    RANSAC: ("open3d", "ransac"),
    KISS: ("kiss_matcher", "with_gicp"),
    "Open3D FGR": ("open3d", "fgr"),
    "Open3D ICP, point to point": ("open3d", "point_icp"),
    "Open3D ICP, point to plane": ("open3d", "plane_icp"),
}
_FEATURE_SETTINGS = [(0.08, 1), (0.08, 2), (0.12, 1.5), (0.19, 1)]
GRIDS: dict[str, dict[str, list[tuple[float, ...]]]] = {
    "scans": {RANSAC: [(0.05, 1), (0.05, 1.5), (0.08, 1)], KISS: [(0.03,), (0.05,), (0.08,)]},
    **{
        name: {RANSAC: _FEATURE_SETTINGS, KISS: [(0.05,), (0.08,), (0.12,), (0.19,)], "Open3D FGR": _FEATURE_SETTINGS}
        for name in ANY_ROTATION
    },
    SMALL_ROTATION: {name: [(0.5,), (1,), (4,)] for name in PEERS if "ICP, point" in name},
}


def problems(settings: Settings, name: str, count: int, validation: bool = False) -> Iterator[Problem]:
    """`count` pairs spread evenly over a set. `scans` is small and has no validation pairs: it is all used."""
    if settings.smoke:
        data = build_data("experiment=demo_registration", "data.validation_pairs=2", "data.test_pairs=2")
    elif name == "scans":
        data, validation = build_data("experiment=scans"), False
    else:
        data = build_data(*SHAPE_SETS[name], f"data.validation_pairs={count}", f"data.test_pairs={count}")
    size = data.validation_size() if validation else data.test_size()
    return map(data.validation_problem if validation else data.test_problem, tqdm(range(size), name, disable=None))


def auto(source: Points, target: Points) -> Answer:
    result = AutoRegistrar().register(source, target)
    return Answer(result.transform, result.verdict == "sure", result.alternatives)


def estimated(solver: PoseEstimator, source: Points, target: Points) -> Answer:
    return Answer(solver.estimate(source, target))


def peer(name: str, setting: Iterable[float]) -> Method:
    package, function = PEERS[name]
    method = getattr(import_module(f"benchmarks.peers.{package}_methods"), function)
    return lambda source, target: method(source, target, *setting)


def installed(settings: Settings, peers: Iterable[str], needed: bool = False) -> list[str]:
    found = [name for name in peers if settings.has_peer(PEERS[name][0])]
    if needed and not found:
        raise MissingDataError("none of its peers is installed")
    return found


def tuned_peers(settings: Settings, name: str, peers: Iterable[str]) -> dict[str, Method]:
    best = read_rows(BENCHMARK.stored("tune"), dtype=str).groupby(["set", "method"])["setting"].first()
    return {key: peer(key, [float(n) for n in best[name, key].split(" x ")]) for key in installed(settings, peers)}


def measure(methods: dict[str, Method], pairs: Iterable[Problem]) -> pd.DataFrame:
    """One row for each pair and method. The methods take turns, so that all meet the same state of the machine."""
    rows = []
    for number, problem in enumerate(pairs):
        source, target, truth, tolerance = (problem[key] for key in ("source", "target", "pose", "tolerance"))
        for name, method in methods.items():
            if not number:
                method(source, target)
            timing = timed(method, source, target)
            answer = timing.value
            hits = [mean_displacement(pose, truth, source) < tolerance for pose in (answer.pose, *answer.alternatives)]
            shift = np.linalg.norm((answer.pose - truth)[:3] @ [*source.mean(axis=0), 1])
            rows.append(
                {
                    "pair": number,
                    "method": name,
                    "right": hits[0],
                    "listed": any(hits),
                    "vouched": answer.vouched,
                    "milliseconds": 1000 * timing.cpu_seconds,
                    "degrees": degrees_between(answer.pose, truth),
                    "shift": shift / rms_radius(source),
                }
            )
    return pd.DataFrame(rows)


def summary(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for method, own in rows.groupby("method", sort=False):
        counts = {"pairs": len(own), "right": own.right.sum(), "listed": own.listed.sum()}
        if own.vouched.notna().all():
            vouched = own.vouched.astype(bool)
            counts |= {"vouched_right": (vouched & own.right).sum(), "vouched_wrong": (vouched & ~own.right).sum()}
        yield {"method": method, **counts, "milliseconds": round(own.milliseconds.mean(), 1)}


def tune(settings: Settings) -> Iterator[Row]:
    """For each set and peer, every setting tried, with the best recall first and the faster of equals."""
    for name, grid in settings.few(GRIDS.items()):
        for key in installed(settings, grid, needed=True):
            methods = {" x ".join(map(str, setting)): peer(key, setting) for setting in grid[key]}
            tried = summary(measure(methods, problems(settings, name, TUNING_PAIRS, validation=True)))
            for row in sorted(tried, key=lambda row: (-row["right"], row["milliseconds"])):
                yield {"set": name, **row, "method": key, "setting": row["method"]}


def compare(settings: Settings) -> Iterator[Row]:
    for name in settings.few(["scans", *ANY_ROTATION]):
        methods = {AUTO: auto, **tuned_peers(settings, name, [RANSAC, KISS])}
        methods["`principal_axes`"] = partial(estimated, PrincipalAxes())
        yield from ({"set": name, **row} for row in summary(measure(methods, problems(settings, name, TEST_PAIRS))))


def accuracy(settings: Settings) -> Iterator[Row]:
    """The median errors of `auto` and each peer, over the scan pairs that both get right."""
    peers = tuned_peers(settings, "scans", installed(settings, [RANSAC, KISS], needed=True))
    rows = measure({AUTO: auto, **peers}, problems(settings, "scans", TEST_PAIRS))
    for other in peers:
        both = rows[rows.method.isin([AUTO, other])].groupby("pair").filter(lambda pair: pair.right.all())
        for method, medians in both.groupby("method", sort=False)[["degrees", "shift"]].median().iterrows():
            yield {"peer": other, "method": method, "pairs": both.pair.nunique(), **medians.round(5)}


def baselines(settings: Settings) -> Iterator[Row]:
    cases = [(SMALL_ROTATION, f"ICP, point to {metric}", Icp(metric)) for metric in ("point", "plane")]
    for name, label, solver in settings.few([*cases, *((name, "FGR", Fgr()) for name in ANY_ROTATION)], 3):
        methods = {"ours": partial(estimated, solver), **tuned_peers(settings, name, [f"Open3D {label}"])}
        for row in summary(measure(methods, problems(settings, name, BASELINE_PAIRS))):
            yield {"set": name, "baseline": label, **row}


def verdicts(settings: Settings) -> Iterator[Row]:
    for name in settings.few(["scans", *ANY_ROTATION]):
        for row in summary(measure({AUTO: auto}, problems(settings, name, VERDICT_PAIRS))):
            yield {"set": name, **row}


BENCHMARK = Benchmark(
    "registration_peers",
    __doc__,
    [
        Table(tune, tables.tune_table),
        Table(compare, tables.compare_table),
        Table(accuracy, tables.accuracy_table),
        Table(baselines, tables.baselines_table),
        Table(verdicts, tables.verdicts_table),
    ],
)

if __name__ == "__main__":
    BENCHMARK.main()
