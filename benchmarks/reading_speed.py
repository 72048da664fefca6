"""Time and memory of reading text: `python -m benchmarks.reading_speed`, on a quiet machine."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from alignlab.io.clouds import read_points
from alignlab.io.samples import read_samples
from benchmarks.harness import Benchmark, Row, Settings, Table, in_fresh_process, timed


def text(settings: Settings) -> Iterator[Row]:
    """Each file is read once by alignlab and once by pandas, in fresh processes. The times leave out the imports."""
    rows, points = settings.pick((1_000_000, 5_000_000), smoke=(200, 1000))
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 10)).round(4)).add_prefix("m")
    cloud = pd.DataFrame(random.uniform(0, 1000, (points, 3)).round(4))
    files: list[tuple[str, Callable[[Path], object], str, pd.DataFrame]] = [
        (f"{rows:,} rows of 10 numbers", read_samples, ",", numbers),
        (f"{points:,} points as XYZ", read_points, " ", cloud),
        (
            f"{rows:,} rows of 10 numbers and an id",
            read_samples,
            ",",
            numbers.assign(id=numbers.index.map("s{}".format)),
        ),
    ]
    for name, reader, separator, frame in settings.few(files):
        path = settings.scratch / "table.txt"
        frame.to_csv(path, sep=separator, index=False, header=reader is read_samples)
        ours, theirs = in_fresh_process(_cpu_seconds, reader, path), in_fresh_process(_pandas, path, separator)
        yield {
            "File": name,
            "MB": round(path.stat().st_size / 2**20),
            "CPU seconds": f"{ours.value:.1f}",
            "Peak memory, MB": round(ours.peak_megabytes),
            "`pandas.read_csv`, CPU seconds": f"{theirs.value:.1f}",
            "Its peak memory, MB": round(theirs.peak_megabytes),
        }


def _cpu_seconds(reader: Callable[[Path], object], path: Path) -> float:
    return timed(reader, path).cpu_seconds


def _pandas(path: Path, separator: str) -> float:
    return timed(pd.read_csv, path, sep=separator).cpu_seconds


BENCHMARK = Benchmark("reading_speed", __doc__, [Table(text)])

if __name__ == "__main__":
    BENCHMARK.main()
