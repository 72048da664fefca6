"""Registration beside Open3D and KISS-Matcher, on the same pairs in one process, for docs/results/registration.md.

    pip install -r benchmarks/requirements.txt
    ALIGNLAB_DATA=... OMP_NUM_THREADS=1 python -m benchmarks.register_peers [tune] [compare] [baselines] [verdicts]

`tune` picks each peer's setting for each set, and the next two read its result. `compare` times `auto` against the
peers, `baselines` checks our ICP and FGR against Open3D's, and `verdicts` scores `auto` alone on more pairs.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import open3d
import pandas as pd
from tqdm import tqdm

from alignlab.core.files import write_text
from alignlab.core.poses import Points, degrees_between, mean_displacement, rms_radius
from alignlab.core.registration import PoseEstimator
from alignlab.datamodules.base import Problem
from alignlab.datamodules.modelnet import ModelNet
from alignlab.datamodules.scans import Scans
from alignlab.solvers.registration.auto import AutoRegistrar
from alignlab.solvers.registration.fgr import Fgr
from alignlab.solvers.registration.icp import Icp
from alignlab.solvers.registration.principal_axes import PrincipalAxes
from benchmarks import peers
from benchmarks.peer_tables import AUTO, KISS, RANSAC, write_tables
from benchmarks.peers import Answer

Method = Callable[[Points, Points], Answer]

RESULTS = Path(__file__).parent / "results" / "register_peers.json"
TEST_PAIRS = 300
VERDICT_PAIRS = 1_000
BASELINE_PAIRS = 200
TUNING_PAIRS = 60
SHAPE_SETS = {
    "noisy": ("all", {}),
    "partial": ("posed", {"keep": 0.7}),
    "resampled": ("posed", {"resample": True}),
    "noisy, up to 45 degrees": ("all", {"max_angle": 45}),
}
*ANY_ROTATION, SMALL_ROTATION = SHAPE_SETS
PEERS: dict[str, Callable[..., Answer]] = {
    RANSAC: peers.open3d_ransac,
    KISS: peers.kiss_matcher_gicp,
    "Open3D FGR": peers.open3d_fgr,
    "Open3D ICP, point to point": peers.open3d_point_icp,
    "Open3D ICP, point to plane": peers.open3d_plane_icp,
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


def problems(name: str, count: int, validation: bool = False) -> Iterator[Problem]:
    """`count` pairs spread evenly over a set. `scans` is small and has no validation pairs: it is all used."""
    places = {"data_dir": os.environ["ALIGNLAB_DATA"], "cache_dir": os.environ.get("ALIGNLAB_CACHE", "outputs/cache")}
    data: Scans | ModelNet
    if name == "scans":
        data, validation = Scans(places), False
    else:
        classes, pairs = SHAPE_SETS[name]
        data = ModelNet(classes, places, pairs=pairs, validation_pairs=count, test_pairs=count)
    size = data.validation_size() if validation else data.test_size()
    return map(data.validation_problem if validation else data.test_problem, tqdm(range(size), name, disable=None))


def auto(source: Points, target: Points) -> Answer:
    result = AutoRegistrar().register(source, target)
    return Answer(result.transform, result.verdict == "sure", result.alternatives)


def estimated(solver: PoseEstimator, source: Points, target: Points) -> Answer:
    return Answer(solver.estimate(source, target))


def peer(name: str, setting: Iterable[float]) -> Method:
    return lambda source, target: PEERS[name](source, target, *setting)


def measure(methods: dict[str, Method], pairs: Iterable[Problem]) -> pd.DataFrame:
    """One row for each pair and method. The methods take turns, so that all meet the same state of the machine."""
    rows = []
    for number, problem in enumerate(pairs):
        source, target, truth, tolerance = (problem[key] for key in ("source", "target", "pose", "tolerance"))
        for name, method in methods.items():
            if not number:
                method(source, target)
            started = time.process_time()
            answer = method(source, target)
            seconds = time.process_time() - started
            hits = [mean_displacement(pose, truth, source) < tolerance for pose in (answer.pose, *answer.alternatives)]
            shift = np.linalg.norm((answer.pose - truth)[:3] @ [*source.mean(axis=0), 1])
            rows.append(
                {
                    "pair": number,
                    "method": name,
                    "right": hits[0],
                    "listed": any(hits),
                    "vouched": answer.vouched,
                    "milliseconds": 1000 * seconds,
                    "degrees": degrees_between(answer.pose, truth),
                    "shift": shift / rms_radius(source),
                }
            )
    return pd.DataFrame(rows)


def summary(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    summaries = {}
    for name, own in rows.groupby("method", sort=False):
        counts = {"pairs": len(own), "right": own.right.sum(), "listed": own.listed.sum()}
        if own.vouched.notna().all():
            vouched = own.vouched.astype(bool)
            counts |= {"vouched_right": (vouched & own.right).sum(), "vouched_wrong": (vouched & ~own.right).sum()}
        summaries[name] = {key: int(count) for key, count in counts.items()}
        summaries[name]["milliseconds"] = round(own.milliseconds.mean(), 1)
    return summaries


def accuracy(rows: pd.DataFrame, other: str) -> dict[str, Any]:
    """The median errors of `auto` and another method, over the pairs that both get right."""
    both = rows[rows.method.isin([AUTO, other])].groupby("pair").filter(lambda pair: pair.right.all())
    medians = both.groupby("method")[["degrees", "shift"]].median().round(5)
    return {"pairs": both.pair.nunique(), **medians.to_dict("index")}


def tune(_: dict[str, Any]) -> dict[str, Any]:
    """For each set and peer, every setting tried, with the best recall first and the faster of equals."""
    tuned = {}
    for name, grid in GRIDS.items():
        methods = {f"{key} {setting}": peer(key, setting) for key, settings in grid.items() for setting in settings}
        scores = summary(measure(methods, problems(name, TUNING_PAIRS, validation=True)))
        tuned[name] = {
            key: sorted(
                ({"setting": setting, **scores[f"{key} {setting}"]} for setting in settings),
                key=lambda tried: (-tried["right"], tried["milliseconds"]),
            )
            for key, settings in grid.items()
        }
    return tuned


def tuned_peers(results: dict[str, Any], name: str, keys: Iterable[str]) -> dict[str, Method]:
    return {key: peer(key, results["tune"][name][key][0]["setting"]) for key in keys}


def compare(results: dict[str, Any]) -> dict[str, Any]:
    compared: dict[str, Any] = {"sets": {}}
    for name in ("scans", *ANY_ROTATION):
        methods = {AUTO: auto, **tuned_peers(results, name, [RANSAC, KISS])}
        rows = measure(methods | {"`principal_axes`": partial(estimated, PrincipalAxes())}, problems(name, TEST_PAIRS))
        compared["sets"][name] = summary(rows)
        if name == "scans":
            compared["accuracy"] = {other: accuracy(rows, other) for other in (RANSAC, KISS)}
    return compared


def baselines(results: dict[str, Any]) -> list[dict[str, Any]]:
    cases = [(SMALL_ROTATION, f"ICP, point to {metric}", Icp(metric)) for metric in ("point", "plane")]
    checked = []
    for name, label, solver in [*cases, *((name, "FGR", Fgr()) for name in ANY_ROTATION)]:
        methods = {"ours": partial(estimated, solver), **tuned_peers(results, name, [f"Open3D {label}"])}
        ours, theirs = summary(measure(methods, problems(name, BASELINE_PAIRS))).values()
        checked.append({"set": name, "method": label, "ours": ours, "open3d": theirs})
    return checked


def verdicts(_: dict[str, Any]) -> dict[str, Any]:
    return {name: summary(measure({AUTO: auto}, problems(name, VERDICT_PAIRS)))[AUTO] for name in ANY_ROTATION}


def main() -> None:
    steps = {step.__name__: step for step in (tune, compare, baselines, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", help="with none, the tables are written from the stored results")
    chosen = parser.parse_args().steps
    if unknown := set(chosen) - set(steps):
        parser.error(f"unknown step {unknown.pop()}; choose from {', '.join(steps)}")
    if chosen and "ALIGNLAB_DATA" not in os.environ:
        parser.error("set ALIGNLAB_DATA to the folder that holds modelnet40 and scans")
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in chosen:
        results[name] = steps[name](results)
        write_text(RESULTS, json.dumps(results, indent=1) + "\n")
    if set(results) >= set(steps):
        write_tables(results)


if __name__ == "__main__":
    main()
