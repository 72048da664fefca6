"""The page that explains a user's clusters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alignlab.core.labels import agreement
from alignlab.core.samples import Samples
from alignlab.io.images import to_unit_range
from alignlab.reports.cluster_map import cluster_colour, map_section
from alignlab.reports.cluster_profiles import distinguishing_columns, typical_and_outlying, wild_cells
from alignlab.reports.glossary import metric_meanings
from alignlab.reports.page import Card, Section, Table, write_page
from alignlab.reports.thumbnails import thumbnail_url
from alignlab.solvers.clustering.auto.preprocess import image_layout
from alignlab.solvers.clustering.auto.representations import Embedding, representations
from alignlab.solvers.clustering.auto.settings import Settings

_MOST_CARDS = 200
_MOST_CONFUSED = 40
_MOST_WILD_CELLS = 20
_MEMBERS_NAMED = 6
# Typical images of a cluster: fewer where there are many clusters, so that the page stays small.
_THUMBNAILS_IN_ALL, _THUMBNAILS_RANGE = 700, (4, 14)


def cluster_page(path: Path, title: str, samples: Samples, fitted: Any, is_estimated: bool) -> None:
    """`fitted` has the attributes of `GraphClustering`."""
    labels, confidence = fitted.labels_, fitted.confidence_
    embedding = _usual_embedding(samples.values) if fitted.embedding_ is None else fitted.embedding_
    pictures = _pictures(samples)
    sections = [
        Section("Result", table=Table.of_facts(_facts(samples, fitted, is_estimated))),
        map_section(embedding, labels, confidence),
        _clusters(samples, pictures, embedding, labels, confidence),
    ]
    if samples.labels is not None and any(samples.labels):
        sections += _against_classes(np.array(samples.labels), labels)
    if pictures is None and (cells := wild_cells(values := samples.in_own_units())):
        names, columns = _names(samples), _column_names(samples)
        rows = [
            [names[row], columns[column], f"{values[row, column]:.12g}"] for row, column in cells[:_MOST_WILD_CELLS]
        ]
        note = f"Far outside the rest of their columns, and perhaps mistyped: {len(cells):,} in all."
        sections.append(Section("Cells to check", note, Table([samples.id_name, "column", "value"], rows)))
    write_page(path, title, sections)


def _facts(samples: Samples, fitted: Any, is_estimated: bool) -> dict[str, str]:
    others = f"; other good counts: {', '.join(map(str, fitted.other_counts_))}" if fitted.other_counts_ else ""
    facts = {"Read": samples.summary, "Clusters": f"{fitted.n_clusters_}{', estimated' * is_estimated}{others}"}
    facts["Method"] = fitted.method_
    facts["Notes"] = " ".join(f"{note[0].upper()}{note[1:]}." for note in (*fitted.notes_, *samples.notes))
    return {name: text for name, text in facts.items() if text}


def _clusters(
    samples: Samples, pictures: Any, embedding: NDArray[Any], labels: NDArray[Any], confidence: NDArray[Any]
) -> Section:
    # A stored model may leave some of its clusters without any of these samples.
    names, (numbers, labels, sizes) = _names(samples), np.unique(labels, return_inverse=True, return_counts=True)
    members = typical_and_outlying(embedding, labels, confidence)
    columns = (
        [] if pictures is not None else distinguishing_columns(samples.in_own_units(), _column_names(samples), labels)
    )
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CARDS])
    thumbnails = int(np.clip(_THUMBNAILS_IN_ALL // len(shown), *_THUMBNAILS_RANGE))

    def card(cluster: int) -> Card:
        size, sure = sizes[cluster], confidence[labels == cluster].mean()
        heading = f"Cluster {numbers[cluster]}", f"size {size:,} ({size / len(labels):.0%}), mean confidence {sure:.2f}"
        typical, outliers = members[cluster]
        if pictures is not None:
            groups = {"Typical": typical[:thumbnails], "Outliers": outliers[: thumbnails // 2]}
            galleries = {
                name: [(names[row], thumbnail_url(pictures[row])) for row in rows] for name, rows in groups.items()
            }
            return Card(*heading, cluster_colour(numbers[cluster]), galleries={k: v for k, v in galleries.items() if v})
        lists = {"Typical": _listed(names, typical), "Outliers": _listed(names, outliers, counted=True)}
        table = Table(["column", "here", "others"], columns[cluster]) if columns[cluster] else None
        return Card(*heading, cluster_colour(numbers[cluster]), table, lists)

    note = "Confidence, from 0 to 1, is how firmly a sample belongs to its cluster. "
    note += "An outlier lies far from its nearest samples, by its cluster's standards."
    if pictures is None:
        note = f"Each names the columns that set it apart: their means or frequencies, here and in the others. {note}"
    note += f" Samples are named by {'row, from 0' if samples.ids is None else samples.id_name}."
    note += f" Only the {len(shown)} largest clusters are shown." * (len(shown) < len(sizes))
    return Section("Clusters", note, cards=[card(cluster) for cluster in shown])


def _against_classes(classes: NDArray[np.str_], labels: NDArray[Any]) -> list[Section]:
    is_known = classes != ""
    classes, labels = classes[is_known], labels[is_known]
    scores = agreement(classes, labels)
    facts = {
        "Accuracy": f"{scores['accuracy']:.1%}",
        "NMI": f"{scores['nmi']:.3f}",
        "ARI": f"{scores['ari']:.3f}",
    }
    meanings = dict(zip(facts, metric_meanings("clustering", map(str.lower, facts)).values(), strict=True))
    largest = [pd.Series(values).value_counts().index[:_MOST_CONFUSED] for values in (classes, labels)]
    is_shown = np.isin(classes, largest[0]) & np.isin(labels, largest[1])
    counts = pd.crosstab(classes[is_shown], labels[is_shown])
    # Each class by the cluster that holds most of it, so that agreement shows as a diagonal.
    counts = counts.iloc[np.argsort(counts.to_numpy().argmax(axis=1), kind="stable")]
    rows = [[name, *(count or "·" for count in row)] for name, row in zip(counts.index, counts.to_numpy(), strict=True)]
    note = "A row for each class, and a column for each cluster."
    note += f" Only the {_MOST_CONFUSED} largest of each are shown." * (not is_shown.all())
    return [
        Section(
            "Against the known classes",
            f"Among the {len(classes):,} samples that have one.",
            Table.of_facts(facts, meanings),
        ),
        Section("Confusion table", note, Table(["class", *map(str, counts.columns)], rows, cross_tabulated=True)),
    ]


def _listed(names: Sequence[Any], rows: NDArray[Any], counted: bool = False) -> str:
    more = f" and {len(rows) - _MEMBERS_NAMED:,} more" if counted and len(rows) > _MEMBERS_NAMED else ""
    return (", ".join(str(names[row]) for row in rows[:_MEMBERS_NAMED]) or "none") + more


def _names(samples: Samples) -> Sequence[Any]:
    return samples.ids or range(len(samples))


def _column_names(samples: Samples) -> list[str]:
    names = samples.columns or [""] * samples.values.shape[1]
    return [name or f"column {number}" for number, name in enumerate(names, 1)]


def _pictures(samples: Samples) -> Any:
    """Something to show of each sample: its file, which has the colours, or its pixels. None for a plain table."""
    if samples.images is not None:
        return samples.images
    layout = image_layout(samples.values)
    return None if layout is None else to_unit_range(layout.images(samples.values))


def _usual_embedding(samples: Any) -> NDArray[Any]:
    """Coordinates for rows or images that were clustered by a method that has none of its own."""
    rows = samples.reshape(len(samples), -1) if samples.ndim > 2 else samples
    weighted = representations(rows, False, Settings())[0](rows)
    return Embedding.fit(weighted, None, Settings())(weighted)
