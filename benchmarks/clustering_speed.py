"""Time and memory of clustering: `python -m benchmarks.clustering_speed`, on a quiet machine."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from alignlab.core.labels import matched_accuracy
from alignlab.solvers.clustering.common.batched_trace_lasso import solve_batched
from alignlab.solvers.clustering.lcass import LCASS
from alignlab.solvers.clustering.self_expressive import rotated
from benchmarks.clustering_auto import subspaces, whole_set
from benchmarks.experiments import build_data
from benchmarks.harness import Benchmark, Row, Settings, Table, run_alignlab, timed

# The solvers that take one sample at a time are timed on so many, since all 400 would take the slowest half an hour.
_TEXTBOOK_SAMPLES, _EXACT_SAMPLES = 3, 12
_LARGE = 100_000


def solvers(settings: Settings) -> Iterator[Row]:
    """LCASS at its defaults on all of ORL. Work that samples share is divided among them."""
    images = whole_set(settings, "orl_clustering", "data.form=mat")["samples"]
    pixels = torch.nn.functional.normalize(torch.tensor(images, dtype=torch.float64).flatten(1)).T
    few, some = map(range, settings.pick((_TEXTBOOK_SAMPLES, _EXACT_SAMPLES), smoke=(1, 1)))
    textbook = LCASS().problem(pixels)
    rotation = timed(lambda: LCASS().problem(rotated(pixels)))
    exact = timed(lambda: [rotation.value.solve(sample) for sample in some])
    batched = timed(lambda: solve_batched(rotation.value).T)
    polished = timed(lambda: [rotation.value.polish(sample, batched.value[sample]) for sample in some])
    slow = timed(lambda: [textbook.solve(sample) for sample in few])
    shared = (rotation.seconds + batched.seconds) / len(images)
    results = {
        "Textbook iteration, on the pixels": (slow.value, slow.seconds / len(few)),
        "`exact`": (exact.value, rotation.seconds / len(images) + exact.seconds / len(some)),
        "`polished`": (polished.value, shared + polished.seconds / len(some)),
        "`batched` (the default)": (batched.value[: len(some)], shared),
    }
    optima = [textbook.objective(sample, exact.value[sample]) for sample in some]
    for name, (solutions, seconds) in results.items():
        excess = [100 * (textbook.objective(i, solution) / optima[i] - 1) for i, solution in enumerate(solutions)]
        yield {
            "Solver": name,
            "Milliseconds a sample": round(1000 * seconds, 1),
            "Times faster": round(slow.seconds / len(few) / seconds),
            "Objective above the optimum, mean": f"{abs(np.mean(excess)):.2f}%",
            "Worst": f"{abs(max(excess)):.2f}%",
        }


def command(settings: Settings) -> Iterator[Row]:
    """The whole of `alignlab cluster`, from starting Python to the page."""
    if not settings.smoke:
        yale = build_data("experiment=yaleb_clustering", "data.form=mat")
        copy = yale.dataset.locate(yale.places, "mat")
        yield {"Input": "`YaleB_32x32.mat`", **_cluster(copy.path, copy.read().labels, settings.scratch / "yale.csv")}
    size = settings.pick(_LARGE, smoke=200)
    for rank, width, noise in settings.few([(6, 9, 0.0), (10, 100, 0.3)]):
        rows, truth = subspaces(10, rank, width, size, noise, seed=0)
        np.save(path := settings.scratch / f"{width}.npy", rows)
        title = f"{size:,} rows, ten {rank}-D subspaces of {width}-D, noise {noise:g}"
        yield {"Input": title, **_cluster(path, truth, path.with_suffix(".csv"))}


def sparse_rows(settings: Settings) -> Iterator[Row]:
    """The whole command on generated documents, with and without their number of topics."""
    size, words, topics = settings.pick((_LARGE, 20_000, 20), smoke=(200, 500, 3))
    rows, truth = _documents(size, words, topics)
    sparse.save_npz(path := settings.scratch / "documents.npz", rows, compressed=False)
    for options in settings.few([["-k", topics], []]):
        cost = run_alignlab(["cluster", path, *options, "-o", output := path.with_suffix(".csv")])
        labels = pd.read_csv(output)["cluster"]
        yield {
            "Input": f"{size:,} x {words:,}, {rows.nnz / size:.0f} values a row, {topics} topics",
            "Count": "given" if options else f"estimated: {labels.nunique()}",
            "Accuracy": round(100 * matched_accuracy(truth, labels), 2),
            "CPU seconds": round(cost.cpu_seconds, 1),
            "Peak GB": round(cost.peak_gigabytes, 2),
        }


def _documents(size: int, words: int, topics: int, length: int = 120) -> tuple[Any, Any]:
    """Counts of words with Zipf's frequencies. Each topic uses a twentieth of the words ten times as often."""
    rng = np.random.default_rng(0)
    truth, drawn = rng.integers(topics, size=size), np.empty((size, length), dtype=np.int32)
    for topic in range(topics):
        rates = np.where(rng.random(words) < 0.05, 10, 1) / np.arange(10, words + 10)
        drawn[truth == topic] = rng.choice(words, (np.sum(truth == topic), length), p=rates / rates.sum())
    rows = sparse.csr_array((np.ones(drawn.size), drawn.ravel(), length * np.arange(size + 1)), shape=(size, words))
    rows.sum_duplicates()
    return rows, truth


def _cluster(path: Path, truth: Any, output: Path) -> Row:
    cost = run_alignlab(["cluster", path, "-k", truth.max() + 1, "-o", output])
    accuracy = matched_accuracy(truth, pd.read_csv(output)["cluster"])
    return {
        "Accuracy": round(100 * accuracy, 2),
        "Seconds": round(cost.seconds, 1),
        "Peak GB": round(cost.peak_gigabytes, 2),
    }


BENCHMARK = Benchmark("clustering_speed", __doc__, [Table(solvers), Table(command), Table(sparse_rows)])

if __name__ == "__main__":
    BENCHMARK.main()
