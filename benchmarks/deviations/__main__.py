"""`alignlab compare`: verdicts on good and bad parts, change between surveys, volumes, and time beside py4dgeo.

    pip install -r benchmarks/requirements.txt
    python -m benchmarks.deviations [TABLE ...] [--track FOLDER]

`track` needs the files `autzen-bmx-*` from the test data of PDAL. Run `speed` on a quiet machine.
"""

from collections.abc import Iterator
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import alignlab
from alignlab.core.errors import MissingDataError
from alignlab.core.number_text import figure_text
from benchmarks import parts
from benchmarks.deviations import defects, epochs
from benchmarks.harness import Benchmark, Row, Settings, Table, timed

# The choices were made on seeds below this one.
FIRST_SEED = 1000
TARGETS = ("mesh", "cloud")
TOLERANCES = (0.2, 0.6)
PARTS, DEFECTIVE_PARTS = 200, 24


def trial(defect: str, target: str, seed: int) -> bool:
    """Whether a part passes. A defect is 1.5 to 3 times the tolerance, unless it is a whole feature."""
    rng, families = np.random.default_rng(seed), list(parts.FAMILIES.values())
    tolerance, spot = rng.choice(TOLERANCES), defects.Spot.on(families[seed % len(families)](rng), rng)
    points, model = defects.DEFECTS[defect](spot, tolerance * rng.uniform(1.5, 3), rng) if defect else spot.part
    scan = defects.as_scanned(points, tolerance, rng)
    return bool(alignlab.compare(scan, defects.as_target(model, target, tolerance, rng), tolerance).passed)


def verdicts(settings: Settings) -> Iterator[Row]:
    """The parts are brackets, blocks, boxes, shells and flanges in turn."""
    for number, defect in settings.few(enumerate(["", *defects.DEFECTS])):
        count = settings.pick(DEFECTIVE_PARTS if defect else PARTS, smoke=1)
        seeds = FIRST_SEED * (number + 1) + np.arange(count)
        row = {"Part": defect + " (kept aside)" * (defect in defects.KEPT_ASIDE) or "good"}
        for first, target in enumerate(TARGETS):
            passes = [trial(defect, target, seed) for seed in seeds[first::2]]
            row[f"Pass against a {target}"] = f"{sum(passes)} of {len(passes)}"
        yield row


def surveys(settings: Settings) -> Iterator[Row]:
    """Two stations 12 m apart, as bare points. In the second of each pair of rows, a wall has moved by 10 mm."""
    for seed, shift in settings.few(product(range(FIRST_SEED, FIRST_SEED + 3), (0.0, 0.01))):
        rng, beams = np.random.default_rng(seed), settings.pick(1_000_000, smoke=20_000)
        before = epochs.station_scan(epochs.yard(seed), epochs.STATIONS[0], beams, rng)
        after = epochs.station_scan(epochs.yard(seed, shift), epochs.STATIONS[1], beams, rng)
        result = alignlab.compare(after, before)
        on_wall = [abs(region.place[1] - epochs.WALL_CENTRE[1]) < 0.2 for region in result.regions]
        yield {
            "Yard": seed - FIRST_SEED + 1,
            "Wall moved, mm": round(1000 * shift),
            "Measured, %": f"{100 * result.measured / len(after):.0f}",
            "Of those, significant, %": f"{100 * result.significant.sum() / result.measured:.1f}",
            "Regions on the wall": sum(on_wall),
            "Elsewhere": len(on_wall) - sum(on_wall),
            "First region's peak, mm": f"{1000 * result.regions[0].peak:.1f}" if result.regions else "",
        }


def volumes(settings: Settings) -> Iterator[Row]:
    for name, (_, volume) in settings.few(epochs.HEAPS.items()):
        rng, count = np.random.default_rng(FIRST_SEED), settings.pick(200_000, smoke=20_000)
        ground, heaped = epochs.terrain(count, rng), epochs.terrain(count, rng, name)
        built, removed = alignlab.compare(heaped, ground), alignlab.compare(ground, heaped)
        errors = {"Error of the fill, %": built.fill, "Of the cut, once it is removed, %": removed.cut}
        yield {
            "Heap": name,
            "Volume": f"{volume:.1f}",
            **{key: f"{100 * (each / volume - 1):+.2f}" for key, each in errors.items()},
        }


def track(settings: Settings) -> Iterator[Row]:
    """CloudCompare took the files' numbers as they stand, with heights in feet, so the points go in without units."""
    if settings.options.track is None:
        raise MissingDataError("give --track the folder that holds autzen-bmx-cc.txt and its two clouds")
    before, after = (alignlab.read_points(settings.options.track / f"autzen-bmx-{year}.las") for year in (2010, 2023))
    theirs = pd.read_csv(settings.options.track / "autzen-bmx-cc.txt").dropna(subset=["distance uncertainty"])
    result = alignlab.compare(after, before)
    # Its core points are those of the earlier cloud, so each goes with the later point whose foot is nearest.
    feet = np.nan_to_num(after - result.distances[:, None] * result.measurement.normals)
    rows = KDTree(feet).query(theirs[["X", "Y", "Z"]])[1]
    gaps = np.abs(result.distances[rows] - theirs["M3C2 distance"].to_numpy())
    yield {
        "CloudCompare's core points": len(rows),
        "Within its level of detection": int((gaps <= theirs["distance uncertainty"]).sum()),
        "Within ours": int((gaps <= result.level_of_detection[rows]).sum()),
        "Median gap": f"{np.nanmedian(gaps):.2f}",
    }


def speed(settings: Settings) -> Iterator[Row]:
    """From arrays to each point's distance and level of detection. py4dgeo's radii hold as many points as ours do."""
    rng, count = np.random.default_rng(FIRST_SEED), settings.pick(1_000_000, smoke=5_000)
    before, after = epochs.terrain(count, rng), epochs.terrain(count, rng) + np.array([0, 0, 0.05])
    methods = {"`compare`": lambda *clouds: alignlab.compare(*clouds).distances}
    if settings.has_peer("py4dgeo"):
        methods["py4dgeo"] = _by_py4dgeo
    # py4dgeo writes a log into the working folder.
    with chdir(settings.scratch):
        for name, method in methods.items():
            method(after[:2_000], before[:2_000])
            cost = timed(method, after, before)
            times = {"Seconds": figure_text(cost.seconds), "CPU seconds": figure_text(cost.cpu_seconds)}
            yield {"Method": name, **times, "Median distance": f"{np.nanmedian(np.abs(cost.value)):.4f}"}


def _by_py4dgeo(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    import py4dgeo

    pair = py4dgeo.Epoch(target), py4dgeo.Epoch(source)
    return py4dgeo.M3C2(epochs=pair, corepoints=source, normal_radii=[0.28], cyl_radius=0.2, max_distance=0.5).run()[0]


OPTIONS = {"--track": {"type": Path, "help": "the folder of the bicycle track's files"}}
BENCHMARK = Benchmark("deviations", __doc__, list(map(Table, (verdicts, surveys, volumes, track, speed))), OPTIONS)

if __name__ == "__main__":
    BENCHMARK.main()
