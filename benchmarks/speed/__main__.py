"""Time, memory and accuracy of every command and public function beside a peer: `python -m benchmarks.speed`.

Run it on a quiet machine. `--only JOB` measures that job again, and keeps the other stored rows. The table
`real_scans` reads `surveys` and `field` under `ALIGNLAB_DATA`.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from shutil import rmtree
from typing import Any
from unittest.mock import patch

import pandas as pd

from alignlab.core.errors import MissingDataError
from alignlab.core.number_text import figure_text
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, read_rows
from benchmarks.speed import alignment, clustering, files, real, registration, scenes
from benchmarks.speed.doors import Cost, call_costs, process_cost
from benchmarks.speed.job import Job

_GENERATED = [job for task in (registration, clustering, alignment, scenes, files) for job in task.JOBS]
JOBS = {job.name: job for job in (*_GENERATED, *real.JOBS)}
IMPORTS = "import numpy, scipy.optimize, scipy.spatial, sklearn.cluster"
_NAMES = ("imports", *JOBS)
_SMOKE_JOBS = ["transform", "rgbd_no_colour"]
# Start-up is short and uneven, so it is the median of so many runs.
_TINY_RUNS = 3


def times(settings: Settings) -> Iterator[Row]:
    return _rows("times", ["imports", *(job.name for job in _GENERATED)], settings)


def real_scans(settings: Settings) -> Iterator[Row]:
    return _rows("real_scans", [job.name for job in real.JOBS], settings)


def _rows(table: str, names: list[str], settings: Settings) -> Iterator[Row]:
    chosen = settings.options.only or settings.pick(names, smoke=_SMOKE_JOBS)
    if set(chosen).isdisjoint(names):
        raise MissingDataError("`--only` names none of its jobs")
    keeps_others = settings.options.only and not settings.smoke and BENCHMARK.result_file(table).exists()
    stored = read_rows(BENCHMARK.stored(table), dtype=str).to_dict("records") if keeps_others else []
    # As after an installation, whose modules are compiled to bytecode.
    with patch.dict(os.environ, PYTHONDONTWRITEBYTECODE="", ALIGNLAB_CACHE=str(settings.scratch / "cache")):
        for name in names:
            if name not in chosen:
                yield from (row for row in stored if row["job"] == name)
            elif name == "imports":
                cost = process_cost(["-c", IMPORTS], 2 * _TINY_RUNS - 1)
                yield {"job": name, "input": "", **_columns(script=cost)}
            else:
                print(f"measuring {name}", file=sys.stderr)
                yield from _measured(JOBS[name], settings)


def _measured(job: Job, settings: Settings) -> Iterator[Row]:
    folders = {size: settings.scratch / job.name / str(size) for size in settings.few(job.sizes)}
    for folder in folders.values():
        folder.mkdir(parents=True)
    cases = [job.case(folder, size) for size, folder in folders.items()]
    peer = f"benchmarks.speed.peers.{job.peer_module}"
    has_peer = settings.has_peer("open3d") if job.peer == "Open3D" else bool(job.peer)
    cache = {"NUMBA_CACHE_DIR": str(settings.scratch / f"numba-{job.compiles}")}
    with patch.dict(os.environ, cache if job.compiles and not settings.smoke else {}):
        first_use = process_cost(["-m", "alignlab", *cases[0].command]) if job.compiles else None
        if job.compiles == job.name:
            yield {"job": job.name, "input": f"{cases[0].text}, at first use", **_columns(command=first_use)}
        rows: list[dict[str, Any]] = [{"job": job.name, "input": case.text} for case in cases]
        sides = [("function", "benchmarks.speed.calls", [case.own_arguments or case.arguments for case in cases])]
        sides += [("call", peer, [case.arguments for case in cases])] * has_peer
        for door, module, inputs in sides:
            results = call_costs(f"{module}:{job.function}", inputs, settings.scratch)
            for row, case, (cost, answer) in zip(rows, cases, results, strict=True):
                row |= {**_columns(**{door: cost}), f"{door}_accuracy": case.accuracy(answer)}
        for row, case, folder in zip(rows, cases, folders.values(), strict=True):
            if case.command:
                runs = settings.pick(_TINY_RUNS, smoke=1) if case is cases[0] else 1
                row |= _columns(command=process_cost(["-m", "alignlab", *case.command], runs))
                row |= _columns(script=process_cost(_script(peer, job.function, folder))) if has_peer else {}
    rmtree(settings.scratch / job.name)
    yield from rows


def _script(module: str, job: str, folder: Path) -> list[object]:
    return ["-c", f"import pathlib, sys, {module} as peer; peer.{job}_script(pathlib.Path(sys.argv[1]))", folder]


def _columns(**costs: Cost | None) -> dict[str, str]:
    """Such as `command_seconds`. Ours are the `command` and the `function`; the peer's the `script` and the `call`."""
    figures = ((door, name, value) for door, cost in costs.items() if cost for name, value in asdict(cost).items())
    return {f"{door}_{name}": f"{value:.4g}" for door, name, value in figures}


def times_table(rows: pd.DataFrame) -> str:
    def cell(row: dict[str, Any], door: str) -> str:
        if pd.isna(seconds := row.get(f"{door}_seconds")):
            return ""
        return f"{figure_text(seconds, digits=2)} ({row[f'{door}_megabytes']:,.0f})"

    lines = []
    for name, of_job in groupby(rows.to_dict("records"), key=lambda row: row["job"]):
        job = JOBS.get(name)
        heading = job.title + f", beside {job.peer}" * bool(job.peer) if job else f"`{IMPORTS}`"
        for number, row in enumerate(of_job):
            costs = [cell(row, door) for door in ("command", "script", "function", "call")]
            texts = [row.get(key) for key in ("input", "function_accuracy", "call_accuracy")]
            text, *accuracies = ("" if pd.isna(text) else text for text in texts)
            lines.append([heading * (number == 0), text, *costs, *accuracies])
    doors = ["Command, s (MB)", "Peer's script", "Function, s (MB)", "Peer's call"]
    return markdown_table(["Job", "Input", *doors, "Accuracy", "Peer's"], lines)


_ONLY = {
    "action": "append",
    "choices": _NAMES,
    "metavar": "JOB",
    "help": f"of {', '.join(_NAMES)}; may be repeated",
}
_TABLES = [Table(times, times_table), Table(real_scans, times_table)]
BENCHMARK = Benchmark("speed", __doc__, _TABLES, {"--only": _ONLY}, selectors=["--only"])

if __name__ == "__main__":
    BENCHMARK.main()
