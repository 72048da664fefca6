"""The one template behind every HTML page. A page is a single file that loads nothing."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader

from alignlab.core.files import write_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """Cells are shown as text. Without a header, the first column heads the rows.

    Attributes:
        meanings: For a table without a header, what each row's figure means, by the row's heading.
        cross_tabulated: Keeps the columns side by side on a narrow screen, where other wide tables are stacked.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    meanings: Mapping[str, str] | None = None
    cross_tabulated: bool = False

    @classmethod
    def of_facts(cls, facts: Mapping[str, Any], meanings: Mapping[str, str] | None = None) -> "Table":
        return cls((), list(facts.items()), meanings)


@dataclass(frozen=True)
class CloudView:
    """What `cloud_view.js` draws; `cloud_views.cloud_view` makes one.

    Attributes:
        drawing: The script's argument, in plain values.
        choices: The buttons' labels.
        legend: For each entry: text, the colours of a swatch, and more text.
    """

    drawing: Mapping[str, Any]
    choices: Sequence[str]
    legend: Sequence[tuple[str, list[str], str]]


@dataclass(frozen=True)
class Scatter:
    """A plot without axes, which needs no Matplotlib. Each x and y runs from 0 to 1.

    Attributes:
        dots: Each one's x, y, colour and opacity.
        labels: Each one's x, y and text.
    """

    dots: Sequence[tuple[Any, ...]]
    labels: Sequence[tuple[Any, ...]]


@dataclass(frozen=True)
class Card:
    """One of a grid of boxes, under a band of `colour`.

    Attributes:
        lines: Sentences by their lead words.
        galleries: Under each heading, captions and the `data:` addresses of their pictures.
    """

    title: str
    note: str
    colour: str
    table: Table | None = None
    lines: Mapping[str, str] | None = None
    galleries: Mapping[str, Sequence[tuple[Any, str]]] | None = None


@dataclass(frozen=True)
class Section:
    """A heading and whichever of its parts are given.

    Attributes:
        images: Matplotlib figures.
        links: Addresses by their labels.
        listing: Preformatted text, folded away.
        matrices: The `matrix_text` of matrices, by their captions.
        slices: A `section_drawing`, on a page that also has a view.
        terms: Definitions to stand under the table.
    """

    title: str
    note: str = ""
    table: Table | None = None
    images: Sequence["Figure"] = ()
    links: Mapping[str, str] | None = None
    listing: str = ""
    matrices: Mapping[str, str] | None = None
    view: CloudView | None = None
    slices: Mapping[str, Any] | None = None
    scatter: Scatter | None = None
    cards: Sequence[Card] = ()
    terms: Mapping[str, str] | None = None


class TaskFigures:
    """What a task adds to a run's report and tracker, given the scored samples and the run's dataset."""

    def sections(self, samples: "pd.DataFrame", data: Any) -> list[Section]:
        return []

    def clouds(self, samples: "pd.DataFrame", data: Any) -> dict[str, Any]:
        """Arrays by name, with rows of x, y, z, red, green, blue."""
        return {}


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = Environment(loader=PackageLoader("alignlab.reports"), autoescape=True, trim_blocks=True)
    environment.filters.update(data_url=_data_url)
    write_text(path, environment.get_template("page.html").render(title=title, sections=sections))


def _data_url(figure: "Figure") -> str:
    from alignlab.reports.charts import as_svg

    return f"data:image/svg+xml;base64,{base64.b64encode(as_svg(figure)).decode()}"
