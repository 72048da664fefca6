"""What every benchmark shares: timing, peak memory, the command line, and publishing its results.

A benchmark is a module that lists its tables, each measured by a function that yields rows:

    def sorting(settings: Settings) -> Iterator[Row]:
        for size in settings.pick([10**6, 10**7], smoke=[100]):
            yield {"Size": size, "Seconds": f"{timed(sorted, range(size)).seconds:.2f}"}

    BENCHMARK = Benchmark("sorting_speed", __doc__, [Table(sorting)])

    if __name__ == "__main__":
        BENCHMARK.main()

The rows are stored as `benchmarks/results/sorting_speed/sorting.csv`, and published from that file between the marks
`<!-- sorting_speed/sorting -->` and `<!-- /sorting_speed/sorting -->`. Those stand in the `README.md` of the same
folder, or in a page of the docs. A table that has no marks yet gets a section at the end of that `README.md`.
"""

from benchmarks.harness.benchmark import Benchmark
from benchmarks.harness.costs import in_fresh_process, peak_megabytes, run_alignlab, run_command, timed
from benchmarks.harness.intervals import Interval, mean_interval, paired_interval
from benchmarks.harness.settings import Settings
from benchmarks.harness.tables import Chart, Row, Table, markdown_table, read_rows

__all__ = [
    "Benchmark",
    "Chart",
    "Interval",
    "Row",
    "Settings",
    "Table",
    "in_fresh_process",
    "markdown_table",
    "mean_interval",
    "paired_interval",
    "peak_megabytes",
    "read_rows",
    "run_alignlab",
    "run_command",
    "timed",
]
