"""Time and peak memory per pair against the number of points: `python -m benchmarks.speed`, on a quiet machine.

Networks are untrained, since their cost does not depend on their weights.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from alignlab.datamodules.procedural_shapes import ProceduralShapes
from alignlab.networks.estimator import NetworkEstimator
from alignlab.reports.tables import fill_section, markdown_table, write_csv
from alignlab.runner.configs import Configs, build
from alignlab.runner.provenance import device_name
from benchmarks.papers.registration.publishing import PAGE
from benchmarks.papers.registration.tables import LABELS

MODELS = ("icp", "fgr", "pointnetlk", "dcp", "prnet", "pn", "ma_ce", "principal_axes")
POINTS = (1000, 2000, 3000, 4000, 5000)
_MOST_PAIRS = 9
_SECONDS_PER_CELL = 1.0


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _seconds(solver: Any, data: ProceduralShapes, number: int) -> float:
    problem = data.test_problem(number)
    started = time.perf_counter()
    solver.estimate(problem["source"], problem["target"])
    return time.perf_counter() - started


def measure(model: str) -> list[dict[str, Any]]:
    """Sizes ascend in a fresh process, so its peak so far is the peak of the latest size."""
    config = Configs().model(model)
    del config["task"]
    solver = NetworkEstimator(build(config["network"]).eval()) if "network" in config else build(config)
    _seconds(solver, ProceduralShapes(0, 1, pairs={"points": 100}), 0)
    idle = _peak_megabytes()
    rows = []
    for points in POINTS:
        data = ProceduralShapes(0, _MOST_PAIRS, pairs={"points": points})
        times: list[float] = []
        while len(times) < _MOST_PAIRS and sum(times) < _SECONDS_PER_CELL:
            times.append(_seconds(solver, data, len(times)))
        costs = {"milliseconds": round(1000 * np.median(times)), "megabytes": round(_peak_megabytes() - idle)}
        rows.append({"model": model, "points": points, "pairs": len(times), **costs})
    return rows


def main() -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        results = list(pool.map(measure, MODELS))
    write_csv(pd.DataFrame([row for rows in results for row in rows]), Path(__file__).parent / "results" / "speed.csv")
    cells = [
        [LABELS[rows[0]["model"]], *(f"{row['milliseconds']:,} / {row['megabytes']:,}" for row in rows)]
        for rows in results
    ]
    table = markdown_table(["ms / MB", *(f"{points:,} points" for points in POINTS)], cells)
    source = f"`python -m benchmarks.speed`; {device_name(torch.device('cpu'))}, {torch.get_num_threads()} threads."
    fill_section(PAGE, "speed", f"{table}\n\n{source}")
    print(table)


if __name__ == "__main__":
    main()
