"""`auto` on eleven kinds of real scan, and on painted surfaces beside Open3D's coloured ICP.

ALIGNLAB_DATA=... python -m benchmarks.field [TABLE ...]
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import pandas as pd

import alignlab
from alignlab.core.poses import Pose, invert_pose, make_pose, mean_displacement
from alignlab.datamodules.scan_pairs import random_move
from alignlab.io.clouds import Cloud
from benchmarks import painted
from benchmarks.experiments import build_data, data_folder
from benchmarks.harness import Benchmark, Row, Settings, Table, timed
from benchmarks.peers.tables import RANSAC
from benchmarks.registration_peers import installed
from benchmarks.registration_scans import MIN_OVERLAP, clouds_of, is_right, problems
from benchmarks.scoreboard.sets import FIELD, SET_ASIDE

PAIRS, ALL_PAIRS_OF = 25, "buddha"
PAINTED_SEEDS = range(10, 15)


def sets(settings: Settings) -> Iterator[Row]:
    for name in settings.few(sorted(FIELD)):
        count = settings.pick("null" if name == ALL_PAIRS_OF else PAIRS, smoke=1)
        data = build_data(
            "experiment=scans", f"data.places.root={data_folder(f'field/{name}')}", f"data.test_pairs={count}"
        )
        rows = []
        for problem in problems(data):
            result = alignlab.register(*clouds_of(problem))
            plain = alignlab.register(*clouds_of(problem), colour=False) if "attributes" in problem else result
            right, right_plain, *others = (
                is_right(problem, pose) for pose in (result.transform, plain.transform, *result.alternatives)
            )
            is_wide = problem["columns"]["overlap"] > MIN_OVERLAP
            rows.append(
                {"is_wide": is_wide, "right": right, "listed": right or any(others)}
                | {"verdict": result.verdict, "confidence": result.confidence}
                | {"plain": right_plain, "plain_sure": right_plain and plain.verdict == "sure"}
            )
        table = pd.DataFrame(rows)
        wide, narrow = table[table.is_wide], table[~table.is_wide]
        yield {
            "Set": name + " (set aside)" * (name in SET_ASIDE),
            "Right, over 30% overlap": f"{wide.right.sum()} of {len(wide)}",
            "Right, under": f"{narrow.right.sum()} of {len(narrow)}",
            "Right or listed": table.listed.sum(),
            "Right and `sure`": (table.right & (table.verdict == "sure")).sum(),
            "Wrong, over 0.9": (~table.right & (table.confidence > 0.9)).sum(),
            "Right but `failed`": (table.right & (table.verdict == "failed")).sum(),
            "Without colour: right; and `sure`": f"{table.plain.sum()}; {table.plain_sure.sum()}"
            * ("attributes" in problem),
        }


def painted_surfaces(settings: Settings) -> Iterator[Row]:
    """The methods take turns, so that all meet the same state of the machine."""
    methods: dict[str, Callable[[Cloud, Cloud, Pose], Pose]] = {
        "`auto`, from any pose": lambda source, target, _: alignlab.register(source, target).transform,
        "`auto`, from a guess": lambda source, target, guess: alignlab.register(source, target, init=guess).transform,
    }
    if installed(settings, [RANSAC]):
        from benchmarks.peers.open3d_methods import coloured_icp

        methods["Open3D's coloured ICP, from a guess"] = coloured_icp
    rows = []
    for surface, seed in product(settings.few(painted.SURFACES), settings.few(PAINTED_SEEDS)):
        rng = np.random.default_rng(seed)
        source, target = (painted.scanned(surface, painted.mural(seed), centre, rng) for centre in (0, 0.6))
        move = random_move(rng, 1)
        guess = make_pose(np.eye(3), np.array([0.04, 0, 0.03])) @ invert_pose(move)
        for name, method in methods.items():
            if len(rows) < len(methods):
                method(source.moved(move), target, guess)
            cost = timed(method, source.moved(move), target, guess)
            rows.append(
                (surface, name, mean_displacement(cost.value @ move, np.eye(4), source.points), cost.cpu_seconds)
            )
    for (surface, name), own in pd.DataFrame(rows).groupby([0, 1], sort=False):
        yield {
            "Surface": surface,
            "Method": name,
            "Median error, mm": f"{1000 * own[2].median():.2f}",
            "Worst": f"{1000 * own[2].max():.2f}",
            "CPU seconds": f"{own[3].mean():.2f}",
        }


BENCHMARK = Benchmark("field", __doc__, [Table(sets), Table(painted_surfaces)])

if __name__ == "__main__":
    BENCHMARK.main()
