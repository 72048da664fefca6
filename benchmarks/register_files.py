"""Time `alignlab register` from file to file, as a user runs it, for docs/results/registration.md.

ALIGNLAB_DATA=... python benchmarks/register_files.py --hardware "2 cores of ..."
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.files import write_text
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose
from alignlab.io.clouds import Cloud, read_points, write_cloud
from alignlab.io.clouds.fields import RGB
from alignlab.reports.tables import fill_section, markdown_table

ROOT = Path(__file__).parent.parent
COMMAND = [str(Path(sys.executable).with_name("alignlab")), "register"]
POINTS = 5_000_000
SUFFIXES = (".laz", ".ply")
MAP_ORIGIN = np.array([386000.0, 5819000.0, 30.0])
# From the source scanner's own frame onto the map.
SURVEY_POSE = make_pose(Rotation.from_rotvec([0.05, -0.03, 2.1]).as_matrix(), MAP_ORIGIN + np.array([12, -7, 1.5]))
BUNNY_RUNS = 5


def survey(west: float, seed: int) -> Points:
    """A 100 m square of one hilly site with 60 pitched roofs, at random places, with 5 mm of noise."""
    random, site = np.random.default_rng(seed), np.random.default_rng(0)
    x, y = random.uniform(west, west + 100, POINTS), random.uniform(0, 100, POINTS)
    z = 3 * np.sin(x / 17) * np.cos(y / 23 + x / 60) + 0.5 * np.sin(x / 3.1 + y / 4.7) + random.normal(0, 0.005, POINTS)
    for east, north, width, length, height in site.uniform([0, 0, 2, 2, 2], [125, 100, 6, 6, 8], (60, 5)):
        under = np.flatnonzero((np.abs(x - east) < width) & (np.abs(y - north) < length))
        z[under] += height - 0.3 * np.abs(x[under] - east)
    return np.column_stack([x, y, z]) + MAP_ORIGIN


def write_surveys(folder: Path) -> None:
    """Two surveys that share three quarters of their ground and none of their points."""
    random = np.random.default_rng(3)
    fields = {name: random.integers(256, size=POINTS, dtype=np.uint8) for name in (*RGB, "intensity")}
    clouds = {"source": apply_pose(invert_pose(SURVEY_POSE), survey(0, seed=1)), "target": survey(25, seed=2)}
    for name, points in clouds.items():
        for suffix in SUFFIXES:
            write_cloud(folder / f"{name}{suffix}", Cloud(points, fields))


def run_command(source: Path, target: Path, output: Path) -> dict[str, Any]:
    with TemporaryDirectory() as folder, Path(folder, "out").open("w+") as out, Path(folder, "err").open("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen([*COMMAND, source, target, "-o", output, "--json"], stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        printed, progress = Path(out.name).read_text(), Path(err.name).read_text()
    if process.returncode not in (0, 3):
        raise RuntimeError(f"registering {source} ended with {process.returncode}: {progress}")
    return {
        "seconds": round(seconds, 2),
        "gigabytes": round(usage.ru_maxrss * 1024 / 1e9, 2),
        "verdict": json.loads(printed)["verdict"],
        "progress": progress.replace(f"{source.parent}{os.sep}", "").splitlines(),
    }


def largest_error(source: Path, output: Path, pose: Pose) -> float:
    """How far the worst point of the written file is from where the true pose puts it."""
    return float(np.linalg.norm(read_points(output) - apply_pose(pose, read_points(source)), axis=1).max())


def bunny_pair(scans: Path) -> tuple[Path, Path, Pose]:
    pair = next(p for p in json.loads((scans / "pairs.json").read_text())["pairs"] if p["set"] == "stanford_bunny")
    return scans / pair["source"], scans / pair["target"], np.array(pair["T"])


def measure(scans: Path) -> dict[str, dict[str, Any]]:
    # A child's peak memory counts from its parent's, so the large arrays are handled in another process.
    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as helper:
        folder = Path(name)
        source, target, pose = bunny_pair(scans)
        output = folder / "bunny.ply"
        runs = [run_command(source, target, output) for _ in range(1 + BUNNY_RUNS)][1:]
        bunny = runs[-1] | {"seconds": statistics.median(run["seconds"] for run in runs)}
        bunny["largest_error"] = largest_error(source, output, pose)
        results = {f"Two bunny scans, {source.name} onto {target.name}": bunny}
        helper.submit(write_surveys, folder).result()
        for suffix in SUFFIXES:
            source, target, output = (folder / f"{stem}{suffix}" for stem in ("source", "target", "aligned"))
            result = run_command(source, target, output)
            result["largest_error"] = helper.submit(largest_error, source, output, SURVEY_POSE).result()
            results[f"Two surveys of {POINTS:,} points, {suffix[1:].upper()}"] = result
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hardware", required=True, help="the machine, in words")
    hardware = parser.parse_args().hardware
    results = measure(Path(os.environ["ALIGNLAB_DATA"], "scans"))
    record = json.dumps({"hardware": hardware, "results": results}, indent=2)
    write_text(ROOT / "benchmarks/results/register_files.json", record + "\n")
    rows = [
        [case, f"{r['seconds']:.1f} s", f"{r['gigabytes']:.2f} GB", r["verdict"], f"{r['largest_error'] * 1e3:.2f} mm"]
        for case, r in results.items()
    ]
    table = markdown_table(["Files", "Time", "Peak memory", "Verdict", "Worst point's error"], rows)
    fill_section(ROOT / "docs/results/registration.md", "register_files", f"{table}\n\nMeasured on {hardware}.")
    print(table)


if __name__ == "__main__":
    main()
