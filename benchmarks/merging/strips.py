"""Long sequences of generated scans, on which time, memory and slight errors have room to grow."""

import json
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.core.number_text import figure_text
from alignlab.core.poses import apply_pose, invert_pose, make_pose, mean_displacement
from benchmarks.harness import Row, Settings, run_alignlab
from benchmarks.merging.series import Series

COUNTS = (100, 1_000, 3_000)
POINTS, STEP, NOISE = 2_500, 0.35, 0.002


def strip(count: int, seed: int) -> Series:
    """Discs of radius 1 along a line, on a rough sheet that does not show from which side it was scanned."""
    rng = np.random.default_rng(seed)
    waves, phases = rng.normal(0, 7, (2, 40)), rng.uniform(0, 2 * np.pi, 40)
    headings = Rotation.from_euler("z", rng.normal(0, 0.1, (count, 1))).as_matrix()
    poses, scans = make_pose(headings, np.outer(np.arange(count), [STEP, 0, 0]) + np.array([0, 0, 2])), []
    for pose in poses:
        radii, angles = np.sqrt(rng.random(POINTS)), rng.uniform(0, 2 * np.pi, POINTS)
        plan = pose[:2, 3] + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        points = np.column_stack([plan, 0.015 * np.sin(plan @ waves + phases).sum(axis=1)])
        scans.append(apply_pose(invert_pose(pose), points + rng.normal(0, NOISE, points.shape)))
    return Series(scans, poses, None)


def long_strips(settings: Settings) -> Iterator[Row]:
    """The whole command. An error is that of a scan against the next, in thousandths of their radius."""
    for count in settings.pick(COUNTS, smoke=[3]):
        series, folder = strip(count, seed=1), settings.scratch / f"strip {count}"
        folder.mkdir()
        for number, scan in enumerate(series.scans):
            alignlab.write_cloud(folder / f"{number:04}.ply", scan)
        cost = run_alignlab(["merge", folder, "-o", settings.scratch / "model.ply", "--json"], exit_codes=(0, 3, 4))
        result = json.loads(cost.value.stdout)
        found = np.array([scan["transform"] for scan in result["scans"]])
        errors = [
            1000 * mean_displacement(*(invert_pose(poses[b]) @ poses[a] for poses in (found, series.poses)), scan)
            for (a, b), scan in zip(pairwise(range(count)), series.scans, strict=False)
        ]
        yield {
            "Scans": f"{count:,}",
            "Groups": len(result["groups"]),
            "Median error": figure_text(np.median(errors), digits=2),
            "Largest error": figure_text(max(errors), digits=2),
            "Seconds": figure_text(cost.seconds),
            "Peak memory, GB": f"{cost.peak_gigabytes:.2f}",
        }
