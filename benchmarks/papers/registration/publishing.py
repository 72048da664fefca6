"""Writing a table into the docs, and the figures behind it into `benchmarks/results`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from alignlab.core.files import atomic_path
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.run_folder import RunFolder

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs/results/registration-paper.md"


def pair_count(run: RunFolder) -> int:
    return len(pd.read_csv(run.samples_file))


def publish(name: str, header: Sequence[str], rows: Sequence[Sequence[object]], runs: Sequence[RunFolder]) -> None:
    counts = " or ".join(f"{count:,}" for count in sorted({pair_count(run) for run in runs}))
    devices = ", ".join(sorted({run.record()["device"] for run in runs}))
    budget = runs[0].config()["names"]["budget"]
    source = (
        f"`python -m benchmarks.papers.registration {name} --budget {budget}`; {counts} test pairs a run; {devices}."
    )
    fill_section(PAGE, name, f"{markdown_table(header, rows)}\n\n{source}")
    keep(name, runs)


def keep(name: str, runs: Sequence[RunFolder]) -> None:
    """The figures behind a table, small enough to commit. Times are left out, because runs share the machine."""
    rows = [
        {
            "settings": " ".join(word for word in run.record()["overrides"] if "/" not in word),
            "run": "/".join(run.path.parts[-2:]),
            "model": run.config()["names"]["model"],
            "commit": run.record()["commit"],
            "steps": run.record()["steps"],
            "pairs": pair_count(run),
            **{key: float(f"{value:.5g}") for key, value in run.metrics().items() if key != "test/milliseconds"},
        }
        for run in runs
    ]
    write_csv(pd.DataFrame(rows), ROOT / "benchmarks" / "results" / f"study_{name}.csv")


def save_figure(figure: Figure, name: str) -> None:
    with atomic_path(ROOT / "docs" / "images" / f"{name}.png") as scratch:
        figure.savefig(scratch, dpi=110)
