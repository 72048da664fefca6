"""Pictures of clustering: the graph that was cut, and the clusters as rows of thumbnails."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from alignlab.core.labels import matched_classes
from alignlab.reports.charts import new_chart
from alignlab.reports.page import Section, Table, TaskFigures, write_page
from alignlab.reports.thumbnails import thumbnail_rows

if TYPE_CHECKING:
    import pandas as pd

_MOST_IN_A_ROW = 20
_ROWS_IN_A_FIGURE = 25
_MOST_CLUSTERS_SHOWN = 200


class ClusteringFigures(TaskFigures):
    def sections(self, samples: "pd.DataFrame", data: Any) -> list[Section]:
        rows = [
            [classes, len(draws), *(percent_and_spread(draws[score]) for score in ("accuracy", "nmi", "ari"))]
            for classes, draws in samples.groupby("classes")
        ]
        table = Table(["classes", "subsets", "accuracy", "NMI", "ARI"], rows)
        sections = [Section("By number of classes", "In per cent: mean ± standard deviation over subsets.", table)]
        fewest = samples[samples["classes"] == samples["classes"].min()].sort_values("accuracy")
        row = fewest.iloc[len(fewest) // 2]
        shown = f"The median subset of {row['classes']} classes, with accuracy {row['accuracy']:.1%}."
        if isinstance(row["_affinity"], np.ndarray):
            note = f"{shown} Links between classes lie outside the blocks on the diagonal."
            sections.append(Section("Affinity matrix", note, images=[_affinity_chart(row["_affinity"])]))
        problem, labels = data.test_problem(int(row["id"])), row["_labels"]
        if problem["samples"].ndim == 3:
            matching = matched_classes(problem["labels"], labels)
            wrong = np.array([matching.get(label) for label in labels]) != problem["labels"]
            note = f"{shown} Each row's mistakes come first, framed in red."
            sections.append(Section("Clusters", note, images=cluster_thumbnails(problem["samples"], labels, wrong)))
        return sections


def percent_and_spread(shares: "pd.Series") -> str:
    return f"{100 * shares.mean():.1f}" + (f" ± {100 * shares.std():.1f}" if len(shares) > 1 else "")


def cluster_thumbnails(images: Any, labels: NDArray[Any], wrong: NDArray[np.bool_] | None = None) -> list[Figure]:
    """A row for each cluster, of members spread evenly over it. Only the `images` that are shown are indexed."""
    marked = np.zeros(len(labels), dtype=bool) if wrong is None else wrong
    rows, marks = [], []
    for label in np.unique(labels)[:_MOST_CLUSTERS_SHOWN]:
        members = np.flatnonzero(labels == label)
        members = members[np.argsort(~marked[members], kind="stable")]
        shown = members[np.linspace(0, len(members) - 1, min(len(members), _MOST_IN_A_ROW)).round().astype(int)]
        rows.append((f"{label} ({len(members)})", [images[member] for member in shown]))
        marks.append(marked[shown].tolist())
    pages = [slice(start, start + _ROWS_IN_A_FIGURE) for start in range(0, len(rows), _ROWS_IN_A_FIGURE)]
    return [thumbnail_rows(rows[page], marks[page]) for page in pages]


def contact_sheet(
    path: Path, title: str, method: str, labels: NDArray[Any], names: Sequence[Any], images: Any | None
) -> None:
    """A page of a user's clusters: thumbnails if there are `images`, and each cluster's size and first members."""
    sections = []
    if images is not None:
        note = f"Cluster (size), then up to {_MOST_IN_A_ROW} members; at most {_MOST_CLUSTERS_SHOWN} clusters."
        sections.append(Section("Thumbnails", note, images=cluster_thumbnails(images, labels)))
    rows = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        first = ", ".join(str(names[member]) for member in members[:_MOST_IN_A_ROW])
        rows.append([label, len(members), first + ", …" * (len(members) > _MOST_IN_A_ROW)])
    sections.append(Section("Clusters", f"Method: {method}.", Table(["cluster", "size", "members"], rows)))
    write_page(path, title, sections)


def _affinity_chart(affinity: NDArray[np.float32]) -> Figure:
    figure, axes = new_chart("samples, sorted by true class", "")
    # The root shows weak links, and a few very strong ones must not set the scale.
    strengths = np.sqrt(affinity)
    axes.imshow(strengths, cmap="Greys", vmin=0, vmax=np.quantile(strengths, 0.999) or None, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    return figure
