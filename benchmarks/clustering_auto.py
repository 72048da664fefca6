"""`auto` on image sets, and on tables beside the usual tools: `python -m benchmarks.clustering_auto`."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale
from sknetwork.clustering import Louvain

from alignlab.core.labels import agreement, matched_accuracy
from alignlab.core.samples import dense
from alignlab.solvers.clustering.auto import AutoClustering
from benchmarks.experiments import build_data
from benchmarks.harness import Benchmark, Row, Settings, Table, markdown_table, timed

# The experiment, its overrides, and how many seeds.
_IMAGE_SETS = {
    "ORL, `ORL_32x32.mat`": ("orl", ["data.form=mat"], 3),
    "Yale B, `YaleB_32x32.mat`": ("yaleb", ["data.form=mat"], 3),
    "COIL-20, `COIL20.mat`": ("coil20", ["data.form=mat"], 3),
    "AR, at 32 x 32": ("ar", [], 3),
    "ORL, the original images": ("orl", ["data.form=images", "data.size=null"], 1),
    "COIL-20, the original images": ("coil20", ["data.form=images", "data.size=null"], 1),
}
_TABLE_SEED = 7
_ABLATIONS: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "Recognising images": {"images": False},
    "Standardising": {"standardise": False},
    "Whitening": {"whiten": False},
    "Communities": {"communities": False},
    "The second graph": {"neighbour_factors": [1]},
    "The Gaussian mixture": {"mixture": False},
    "Subspaces": {"subspaces": False},
}
_GIVEN_COUNT = ("KMeans", "Ward", "Spectral")


def subspaces(count: int, rank: int, width: int, size: int, noise: float, seed: int) -> tuple[Any, Any]:
    """Rows of about unit length from random subspaces, plus Gaussian noise of about the length `noise`."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(count, size=size)
    rows = rng.normal(0, noise / width**0.5, (size, width))
    for label, basis in enumerate(np.linalg.qr(rng.normal(size=(count, width, rank)))[0]):
        rows[labels == label] += rng.normal(0, rank**-0.5, (np.sum(labels == label), rank)) @ basis.T
    return rows, labels


def whole_set(settings: Settings, experiment: str, *overrides: str) -> dict[str, Any]:
    """The clustering problem of all of an image set's classes."""
    real = (f"experiment={experiment}", "budget=paper", *overrides)
    data = build_data(*settings.pick(real, smoke=("experiment=demo_clustering", "budget=smoke")))
    return dict(data.test_problem(data.test_size() - 1))


def images(settings: Settings) -> Iterator[Row]:
    """A seed sets the order of the samples as well as the method's random choices."""
    for title, (name, overrides, seeds) in settings.few(_IMAGE_SETS.items()):
        runs = []
        for seed in range(seeds):
            whole = whole_set(settings, f"{name}_clustering", *overrides, f"seed={seed}")
            fit = timed(AutoClustering(whole["classes"], random_state=seed).fit_predict, whole["samples"])
            runs.append({"seconds": fit.cpu_seconds, **agreement(whole["labels"], fit.value)})
        unaided, scores = AutoClustering().fit(whole["samples"]), pd.DataFrame(runs)
        yield {
            "Set": title,
            "Classes": whole["classes"],
            "Accuracy, by seed": ", ".join(f"{100 * value:.1f}" for value in scores["accuracy"]),
            "NMI": round(100 * scores["nmi"].mean(), 1),
            "ARI": round(100 * scores["ari"].mean(), 1),
            "CPU seconds": round(scores["seconds"].mean(), 1),
            "Estimated count": unaided.n_clusters_,
            "Accuracy with it": round(100 * matched_accuracy(whole["labels"], unaided.labels_), 1),
        }


def _tables() -> Iterator[tuple[str, Any, Any]]:
    for name in ("digits", "iris", "wine", "breast_cancer"):
        rows, truth = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name.replace("_", " ").capitalize(), rows, truth
        if name in ("wine", "breast_cancer"):
            yield "The same, standardised", scale(rows), truth
    seeded = {"random_state": _TABLE_SEED}
    yield "Overlapping blobs, 2 columns", *datasets.make_blobs(900, 2, centers=4, cluster_std=2.2, **seeded)
    yield "Many blobs, 3 columns", *datasets.make_blobs(1000, 3, centers=20, **seeded)
    yield "Blobs, 500 columns", *datasets.make_blobs(300, 500, centers=4, cluster_std=27, **seeded)
    yield "Blobs of 500, 100 and 30", *datasets.make_blobs([500, 100, 30], 8, cluster_std=4, **seeded)
    yield "Moons", *datasets.make_moons(500, noise=0.07, **seeded)
    yield "Rings", *datasets.make_circles(500, noise=0.05, factor=0.5, **seeded)
    yield "5-D subspaces of 50-D, noise 0.5", *subspaces(10, 5, 50, 600, 0.5, _TABLE_SEED)
    yield "6-D subspaces of 9-D", *subspaces(5, 6, 9, 1000, 0, _TABLE_SEED)
    yield "Lines in 3-D, noise 0.02", *subspaces(3, 1, 3, 300, 0.02, _TABLE_SEED)


def tables(settings: Settings) -> Iterator[Row]:
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    for title, rows, truth in settings.few(_tables()):
        count = len(set(truth))
        methods = {
            "KMeans": KMeans(count, n_init=10, random_state=0),
            "SpectralClustering": SpectralClustering(count, affinity="nearest_neighbors", random_state=0),
            "`auto`": AutoClustering(count),
        }
        scores = {name: round(100 * matched_accuracy(truth, m.fit_predict(rows)), 1) for name, m in methods.items()}
        yield {"Table": title, "Classes": count, **scores, "Estimated count": AutoClustering().fit(rows).n_clusters_}


def _usual_tools(rows: Any, count: int) -> dict[str, Any]:
    """Each tool's labels, at the settings that most users leave alone."""
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    graph = kneighbors_graph(rows, min(15, len(rows) - 1))
    return {
        "KMeans": KMeans(count, n_init=10, random_state=0).fit_predict(rows),
        "Ward": AgglomerativeClustering(count).fit_predict(rows),
        "Spectral": SpectralClustering(count, affinity="nearest_neighbors", random_state=0).fit_predict(rows),
        "Louvain": Louvain(random_state=0).fit_predict(graph.maximum(graph.T)),
        "HDBSCAN": HDBSCAN(algorithm="brute", copy=True).fit_predict(rows),
    }


def real_tables(settings: Settings) -> Iterator[Row]:
    data = build_data("experiment=tables_clustering", f"budget={settings.pick('paper', smoke='smoke')}")
    for problem in map(data.test_problem, settings.few(range(data.test_size()))):
        rows, count = problem["samples"], problem["classes"]
        unaided = AutoClustering().fit(rows)
        ours = {"given": AutoClustering(count).fit_predict(rows), "unaided": unaided.labels_}
        # Each tool is credited with the better of the plain and the standardised columns.
        scores: dict[str, float] = {}
        for found in (_usual_tools(dense(rows), count), _usual_tools(scale(dense(rows)), count), ours):
            for name, labels in found.items():
                scores[name] = max(scores.get(name, -1), round(adjusted_rand_score(problem["labels"], labels), 4))
        sizes = {"rows": rows.shape[0], "columns": rows.shape[1], "classes": count, "count": unaided.n_clusters_}
        yield {"set": problem["set"], **sizes, **scores}


def _real_tables_markdown(rows: pd.DataFrame) -> str:
    rows = rows.assign(best=rows[list(_GIVEN_COUNT)].max(axis=1))
    scores = rows[[*_GIVEN_COUNT, "best", "given", "Louvain", "HDBSCAN", "unaided"]]

    def cells(values: pd.Series) -> list[str]:
        return [f"{round(value, 2) + 0:.2f}" for value in values]

    lines = [
        [f"`{row['set']}`", f"{row['rows']} x {row['columns']}", row["classes"], *cells(own), row["count"]]
        for (_, row), (_, own) in zip(rows.iterrows(), scores.iterrows(), strict=True)
    ]
    lines.append(["**Mean**", "", "", *cells(scores.mean()), ""])
    given = [*_GIVEN_COUNT, "Best of the three", "`auto`"]
    return markdown_table(["Table", "Shape", "k", *given, "Louvain", "HDBSCAN", "`auto` without k", "Its count"], lines)


def ablation(settings: Settings) -> Iterator[Row]:
    """The mean adjusted Rand index and CPU time, given the count, with each stage left out in turn."""
    data = build_data("experiment=tables_clustering", f"budget={settings.pick('paper', smoke='smoke')}")
    problems = map(data.test_problem, settings.few(range(data.test_size())))
    real = [(problem["samples"], problem["labels"]) for problem in problems]
    groups = {"Real": real, "Small and generated": [case[1:] for case in settings.few(_tables())]}
    for stage, changes in settings.few(_ABLATIONS.items(), 2):
        row: dict[str, Any] = {"Left out": stage}
        for group, cases in groups.items():
            fits = [timed(AutoClustering(len(set(truth)), settings=changes).fit_predict, x) for x, truth in cases]
            scores = [adjusted_rand_score(truth, fit.value) for (_, truth), fit in zip(cases, fits, strict=True)]
            row[f"{group}: ARI"] = f"{np.mean(scores):.3f}"
            row[f"{group}: CPU s"] = f"{np.mean([fit.cpu_seconds for fit in fits]):.2f}"
        yield row


def photos(settings: Settings) -> Iterator[Row]:
    for features in settings.few(("pixels", "dinov2")):
        overrides = f"data.features={features}", f"budget={settings.pick('paper', smoke='smoke')}"
        problem = build_data("experiment=photos_clustering", *overrides).test_problem(0)
        samples, truth, count = problem["samples"], problem["labels"], problem["classes"]
        unaided = AutoClustering().fit(samples)
        found = {
            name: labels
            for name, labels in _usual_tools(samples.reshape(len(truth), -1), count).items()
            if name in _GIVEN_COUNT
        }
        found |= {"`auto`": AutoClustering(count).fit_predict(samples), "`auto` without k": unaided.labels_}
        scores = {name: round(100 * matched_accuracy(truth, labels), 1) for name, labels in found.items()}
        yield {"Features": f"`{features}`", "Classes": count, **scores, "Its count": unaided.n_clusters_}


BENCHMARK = Benchmark(
    "clustering_auto",
    __doc__,
    [Table(images), Table(real_tables, _real_tables_markdown), Table(tables), Table(ablation), Table(photos)],
)

if __name__ == "__main__":
    BENCHMARK.main()
