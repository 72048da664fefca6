"""`merge` on real scans, shuffled and in random poses, beside Open3D's multiway pipeline.

    pip install -r benchmarks/requirements.txt
    ALIGNLAB_DATA=... python -m benchmarks.merging [TABLE ...]

Run `large_stations`, `peer`, `growth` and `long_strips` on a quiet machine.
"""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

import alignlab
from alignlab.core.multiway import Merge
from alignlab.core.number_text import figure_text
from alignlab.core.poses import invert_pose, mean_displacement
from alignlab.datamodules.three_d_match import REPORTING_SCENES, SCENES
from alignlab.lightning_modules.merging import MergingScoring
from alignlab.solvers.registration.multiway import MultiwayRegistrar
from benchmarks.experiments import build_data
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, run_alignlab, timed
from benchmarks.merging.series import BUNNY_RING, SERIES, Series, bunny, icl_nuim, survey
from benchmarks.merging.stations import large_stations, stations
from benchmarks.merging.strips import long_strips

OURS, OPEN3D = "`merge`", "Open3D multiway"
LISTS = {"3dmatch": "3DMatch", "3dlomatch": "3DLoMatch"}
# The voxels, in RMS radii, with which Open3D registers most pairs of `scans` and of the tuning rooms.
OPEN3D_OBJECT_VOXEL, OPEN3D_ROOM_VOXEL = 0.08, 0.04
PEER_ROOM = "home_1"
# The last two have one shape, down to their furniture.
MIXED_ROOMS = (("home_1", "hotel_1"), ("hotel_3", "study"), ("hotel_2", "hotel_3"))
GROWTH_COUNTS = (25, 100)

registrar = MultiwayRegistrar()


def room(settings: Settings, scene: str) -> dict[str, Any]:
    count = settings.pick("null", smoke=3)
    data = build_data("experiment=3dmatch_multiway", f"data.scenes={scene}", f"data.test_scans={count}")
    return dict(data.test_problem(0))


def rooms(settings: Settings) -> Iterator[Row]:
    """What `experiment=3dmatch_multiway` scores."""
    for scene in settings.few(SCENES, 2):
        row = MergingScoring().score(registrar, room(settings, scene))
        counts = {f"{name}_{part}": row[f"{name}_{part}"] for name in LISTS for part in ("pairs", "joined", "right")}
        yield {"scene": scene, **{key: row[key] for key in ("scans", "groups", "largest_group")}, **counts}


def room_table(rows: pd.DataFrame) -> str:
    recalls = pd.DataFrame({name: 100 * rows[f"{name}_right"] / rows[f"{name}_pairs"].clip(1) for name in LISTS})
    is_reporting = rows["scene"].isin(REPORTING_SCENES)
    wrong = sum(rows[f"{name}_joined"] - rows[f"{name}_right"] for name in LISTS)
    lines = [
        [
            row.scene + " †" * (not is_reporting[number]),
            *(row.scans, row.largest_group, row.groups),
            *(f"{value:.1f}" for value in recalls.loc[number]),
            f"{wrong[number]} of {sum(row[f'{name}_joined'] for name in LISTS)}",
        ]
        for number, row in rows.iterrows()
    ]
    means = {
        "Mean of all": recalls.mean(),
        "Mean of those that guided nothing": recalls[is_reporting].mean(),
        "Pooled": [100 * rows[f"{name}_right"].sum() / max(rows[f"{name}_pairs"].sum(), 1) for name in LISTS],
    }
    lines += [[name, "", "", "", *(f"**{value:.1f}**" for value in values), ""] for name, values in means.items()]
    recall_names = [f"{name} recall, %" for name in LISTS.values()]
    header = ["Room", "Scans", "In the largest group", "Groups", *recall_names, "Wrong pairs within a group"]
    return markdown_table(header, lines)


def sets(settings: Settings) -> Iterator[Row]:
    for name, read in settings.few(SERIES.items()):
        series = read(settings.pick(None, smoke=3)).shuffled()
        yield {"Set": name, **_outcome(series, registrar.merge(series.scans))}


def _outcome(series: Series, found: Merge) -> Row:
    right = sum(series.is_right(found, *pair) for pair in series.neighbours)
    errors = {"Points' error": series.point_error(found), "Trajectory error": series.trajectory_error(found)}
    return {
        "Scans": len(series.scans),
        "Groups": found.groups.max() + 1,
        "Neighbours right": f"{right:,} of {len(series.neighbours):,}",
        **{
            name: "" if np.isnan(error) else figure_text(1000 * error, "mm", digits=2) for name, error in errors.items()
        },
    }


def loop(settings: Settings) -> Iterator[Row]:
    """A gap is the mean distance between where a model puts a scan, and where the pair alone puts it."""
    series = bunny(settings.pick(None, smoke=3))
    shuffled, ring = series.shuffled(), [*range(min(len(BUNNY_RING), len(series.scans))), 0]
    # In the shuffled series, the same scans are known by their sizes.
    sizes = [len(scan) for scan in shuffled.scans]
    steps = list(pairwise(sizes.index(len(series.scans[number])) for number in ring))
    alone = [alignlab.register(shuffled.scans[source], shuffled.scans[target]).transform for source, target in steps]
    chained = {steps[0][0]: np.eye(4)}
    for (source, target), pose in zip(steps[:-1], alone, strict=False):
        chained[target] = chained[source] @ invert_pose(pose)
    models = {"Chained pairs": chained, OURS: registrar.merge(shuffled.scans).poses}
    for name, poses in models.items():
        gaps = [
            1000 * mean_displacement(invert_pose(poses[target]) @ poses[source], pose, shuffled.scans[source])
            for (source, target), pose in zip(steps, alone, strict=True)
        ]
        columns = {"Gap at the closing pair": gaps[-1], "Mean gap": np.mean(gaps), "Largest gap": max(gaps)}
        yield {"Poses": name, **{column: f"{gap:.2f} mm" for column, gap in columns.items()}}


def mixed(settings: Settings) -> Iterator[Row]:
    for scenes in settings.few(MIXED_ROOMS):
        first, second = (room(settings, scene)["scans"] for scene in scenes)
        order = np.random.default_rng(0).permutation(len(first) + len(second))
        groups = registrar.merge([(first + second)[number] for number in order]).groups
        counts = pd.crosstab(groups, order < len(first))
        yield {
            "Rooms": " and ".join(scenes),
            "Scans": f"{len(first)} + {len(second)}",
            "Groups": len(counts),
            "The two largest": " and ".join(map(str, counts.sum(axis=1)[:2])),
            "Groups that hold both rooms": (counts > 0).all(axis=1).sum(),
        }


def look_alikes(settings: Settings) -> Iterator[Row]:
    """Hard sets of `field`, as their files store them and in random poses."""
    for name in settings.few(("tum_fr3_cabinet", "apc_shelf", "tls_lion")):
        stored = survey(name, folder="field")(settings.pick(None, smoke=3))
        for poses, series in settings.few({"As stored": stored, "Random": stored.shuffled()}.items()):
            found = registrar.merge(series.scans)
            firsts = np.unique(found.groups, return_index=True)[1][found.groups]
            misplaced = sum(not series.is_right(found, *pair) for pair in enumerate(firsts))
            yield {
                "Set": name,
                "Poses": poses,
                "Scans": len(firsts),
                "Groups": len(set(firsts)),
                "Misplaced": misplaced,
            }


def peer(settings: Settings) -> Iterator[Row]:
    """From arrays to poses, after a first call on three scans."""
    series, problem = bunny(settings.pick(None, smoke=3)).shuffled(), room(settings, PEER_ROOM)
    for name, solver in _solvers(settings, OPEN3D_OBJECT_VOXEL).items():
        solver.merge(series.scans[:3])
        timing = timed(solver.merge, series.scans)
        outcome = _outcome(series, timing.value)
        right = f"""{outcome["Neighbours right"]} neighbours; points off by {outcome["Points' error"]}"""
        yield _peer_row("Stanford bunny †", name, {**outcome, "seconds": timing.seconds}, right)
    for name, solver in _solvers(settings, OPEN3D_ROOM_VOXEL).items():
        row = MergingScoring().score(solver, problem)
        right = "; ".join(f"{row[f'{key}_right']} of {row[f'{key}_pairs']} in {title}" for key, title in LISTS.items())
        yield _peer_row(PEER_ROOM, name, {"Scans": row["scans"], "Groups": row["groups"], **row}, right)


def _solvers(settings: Settings, voxel: float) -> dict[str, Any]:
    if not settings.has_peer("open3d"):
        return {OURS: registrar}
    from benchmarks.peers.open3d_multiway import Open3dMultiway

    return {OURS: registrar, OPEN3D: Open3dMultiway(voxel)}


def _peer_row(name: str, method: str, row: Row, right: str) -> Row:
    counts = {key: row[key] for key in ("Scans", "Groups")}
    return {"Set": name, "Method": method, **counts, "Pairs right": right, "Seconds": figure_text(row["seconds"])}


def growth(settings: Settings) -> Iterator[Row]:
    """The whole command, from files to a model, on the start of a series."""
    for name, read in settings.few({"NCLT sweeps": survey("nclt"), "ICL-NUIM frames": icl_nuim}.items()):
        for count in settings.pick(GROWTH_COUNTS, smoke=[3]):
            folder = settings.scratch / f"{name} {count}"
            folder.mkdir()
            for number, scan in enumerate(read(count).shuffled().scans):
                alignlab.write_cloud(folder / f"{number}.ply", scan)
            words = ["merge", folder, "-o", settings.scratch / "model.ply", "--json"]
            cost = run_alignlab(words, exit_codes=(0, 3, 4))
            yield {
                "Set": name,
                "Scans": count,
                "Groups": len(json.loads(cost.value.stdout)["groups"]),
                "Seconds": figure_text(cost.seconds),
                "Peak memory, GB": f"{cost.peak_gigabytes:.2f}",
            }


TABLES = (sets, loop, mixed, stations, large_stations, look_alikes, peer, growth, long_strips)
BENCHMARK = Benchmark("merging", __doc__, [Table(rooms, room_table), *map(Table, TABLES)])

if __name__ == "__main__":
    BENCHMARK.main()
