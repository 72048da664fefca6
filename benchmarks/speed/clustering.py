"""The jobs of `cluster`. Accuracy is the adjusted Rand index."""

from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import alignlab
from benchmarks.speed.job import Case, Job
from benchmarks.speed.peers import CLUSTERS

_COLUMNS, _WORDS, _DOCUMENT_LENGTH = 30, 20_000, 120
_FITTED_ROWS = 3000


def _accuracy(truth: Any, labels: Any) -> str:
    return f"ARI {adjusted_rand_score(truth, labels):.2f}"


def _gaussians(size: int) -> tuple[Any, Any]:
    """Rows and their clusters, which are of unequal sizes, each drawn out along three directions of its own."""
    rng = np.random.default_rng(3)
    truth = rng.choice(CLUSTERS, size, p=rng.dirichlet([8] * CLUSTERS))
    centres, directions = rng.normal(size=(CLUSTERS, _COLUMNS)), rng.normal(0, 0.7, (CLUSTERS, 3, _COLUMNS))
    rows = centres[truth] + np.einsum("nk,nkd->nd", rng.normal(size=(size, 3)), directions[truth])
    return (rows + rng.normal(size=rows.shape)).round(3), truth


def measurements(folder: Path, size: int, is_given: bool) -> Case:
    rows, truth = _gaussians(size)
    pd.DataFrame(rows).add_prefix("m").to_csv(folder / "rows.csv", index=False)
    command = ["cluster", folder / "rows.csv", "-o", folder / "labels.csv", *["-k", CLUSTERS] * is_given]
    return Case(f"{size:,} x {_COLUMNS}", (rows, *[CLUSTERS] * is_given), partial(_accuracy, truth), command)


def new_rows(folder: Path, size: int) -> Case:
    """Both sides' models are fitted beforehand, on other rows of the same clusters."""
    rows, truth = _gaussians(_FITTED_ROWS + size)
    fitted, new = np.split(rows, [_FITTED_ROWS])
    alignlab.cluster(fitted, CLUSTERS, save_model=folder / "model.ckpt")
    joblib.dump(KMeans(CLUSTERS, n_init=10, random_state=0).fit(fitted), folder / "peer.joblib")
    np.savetxt(folder / "rows.csv", new, "%.3f", ",")
    command = ["cluster", folder / "rows.csv", "--model", folder / "model.ckpt", "-o", folder / "labels.csv"]
    return Case(f"{size:,} x {_COLUMNS}", (folder, new), partial(_accuracy, truth[_FITTED_ROWS:]), command)


def documents(folder: Path, size: int) -> Case:
    """Counts of words with Zipf's frequencies. Each topic uses a twentieth of the words five times as often."""
    rng = np.random.default_rng(4)
    truth, drawn = rng.integers(CLUSTERS, size=size), np.empty((size, _DOCUMENT_LENGTH), dtype=np.int32)
    for topic in range(CLUSTERS):
        rates = np.where(rng.random(_WORDS) < 0.05, 5, 1) / np.arange(10, _WORDS + 10)
        drawn[truth == topic] = rng.choice(_WORDS, (np.sum(truth == topic), _DOCUMENT_LENGTH), p=rates / rates.sum())
    starts = _DOCUMENT_LENGTH * np.arange(size + 1, dtype=np.int32)
    rows = sparse.csr_array((np.ones(drawn.size), drawn.ravel(), starts), shape=(size, _WORDS))
    rows.sum_duplicates()
    sparse.save_npz(folder / "rows.npz", rows, compressed=False)
    command = ["cluster", folder / "rows.npz", "-k", CLUSTERS, "-o", folder / "labels.csv"]
    return Case(f"{size:,} x {_WORDS:,}", (rows, CLUSTERS), partial(_accuracy, truth), command)


_GIVEN, _UNAIDED = (partial(measurements, is_given=is_given) for is_given in (True, False))
JOBS = [
    Job("cluster", "`cluster -k`", _GIVEN, (150, 10_000, 100_000), "k-means", "clustering"),
    Job("cluster_unaided", "`cluster`", _UNAIDED, (150, 3000, 30_000), "Leiden", "clustering"),
    Job(
        "cluster_words", "`cluster -k` on word counts", documents, (400, 3000, 30_000), "LSA and k-means", "clustering"
    ),
    Job("cluster_model", "`cluster --model`", new_rows, (150, 10_000, 100_000), "k-means", "clustering"),
]
