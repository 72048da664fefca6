"""Time and memory of clustering: `python -m benchmarks.clustering_speed TABLE`, on a quiet machine."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch

from alignlab.core.labels import matched_accuracy
from alignlab.solvers.clustering.common.batched_trace_lasso import solve_batched
from alignlab.solvers.clustering.lcass import LCASS
from alignlab.solvers.clustering.self_expressive import rotated
from benchmarks.clustering_auto import publish, subspaces
from benchmarks.papers.clustering import dataset

# The solvers that take one sample at a time are timed on so many, since all 400 would take the slowest half an hour.
_TEXTBOOK_SAMPLES, _EXACT_SAMPLES = 3, 12
_LARGE = 100_000


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def solvers() -> Iterator[dict[str, Any]]:
    """LCASS at its defaults on all of ORL. Work that samples share is divided among them."""
    data = dataset("orl", "paper", "data.form=mat")
    images = data.test_problem(data.test_size() - 1)["samples"]
    pixels = torch.nn.functional.normalize(torch.tensor(images, dtype=torch.float64).flatten(1)).T
    textbook, some = LCASS().problem(pixels), range(_EXACT_SAMPLES)
    problem, rotating = _timed(lambda: LCASS().problem(rotated(pixels)))
    exact, exactly = _timed(lambda: [problem.solve(sample) for sample in some])
    batched, batching = _timed(lambda: solve_batched(problem).T)
    polished, polishing = _timed(lambda: [problem.polish(sample, batched[sample]) for sample in some])
    slow, slowly = _timed(lambda: [textbook.solve(sample) for sample in range(_TEXTBOOK_SAMPLES)])
    shared = (rotating + batching) / len(images)
    results = {
        "Textbook iteration, on the pixels": (slow, slowly / len(slow)),
        "`exact`": (exact, rotating / len(images) + exactly / len(some)),
        "`polished`": (polished, shared + polishing / len(some)),
        "`batched` (the default)": (batched[: len(some)], shared),
    }
    for name, (codes, seconds) in results.items():
        excess = [
            100 * (textbook.objective(i, code) / textbook.objective(i, exact[i]) - 1) for i, code in enumerate(codes)
        ]
        yield {
            "Solver": name,
            "Milliseconds a sample": round(1000 * seconds, 1),
            "Times faster": round(slowly / len(slow) / seconds),
            "Objective above the optimum, mean": f"{abs(np.mean(excess)):.2f}%",
            "Worst": f"{abs(max(excess)):.2f}%",
        }


def command() -> Iterator[dict[str, Any]]:
    """The whole of `alignlab cluster`, from starting Python to the contact sheet."""
    with TemporaryDirectory() as folder:
        yale = dataset("yaleb", "paper", "data.form=mat")
        copy = yale.dataset.locate(yale.places, "mat")
        yield {"Input": "`YaleB_32x32.mat`", **_cluster(copy.path, copy.read().labels, Path(folder))}
        for rank, width, noise in ((6, 9, 0.0), (10, 100, 0.3)):
            rows, truth = subspaces(10, rank, width, _LARGE, noise, seed=0)
            np.save(path := Path(folder, "rows.npy"), rows)
            title = f"{_LARGE:,} rows, ten {rank}-D subspaces of {width}-D, noise {noise:g}"
            yield {"Input": title, **_cluster(path, truth, Path(folder))}


def _cluster(path: Path, truth: Any, folder: Path) -> dict[str, Any]:
    words = ["cluster", str(path), "-k", str(truth.max() + 1), "-o", str(folder / "labels.csv")]
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "alignlab", *words], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        raise SystemExit(f"alignlab {' '.join(words)} failed")
    accuracy = matched_accuracy(truth, pd.read_csv(folder / "labels.csv")["cluster"])
    return {
        "Accuracy": round(100 * accuracy, 2),
        "Seconds": round(seconds, 1),
        "Peak GB": round(usage.ru_maxrss / 1e6, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clustering_speed", description=__doc__)
    parser.add_argument("table", choices=["solvers", "command"])
    chosen = parser.parse_args().table
    publish(chosen, list({"solvers": solvers, "command": command}[chosen]()))
