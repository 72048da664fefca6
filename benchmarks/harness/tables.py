"""Tables and charts: each is measured into CSV text, and shown on a page from that text alone."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alignlab.core.errors import InputError
from alignlab.core.files import atomic_path, write_text
from benchmarks.harness.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Measurement:
    """Named after its function."""

    measure: Callable[[Settings], Iterable[Row]]

    @property
    def name(self) -> str:
        return self.measure.__name__

    def measured(self, settings: Settings) -> str:
        # Imported late, here and below, so that a process whose memory is measured does not hold pandas.
        import pandas as pd

        rows = pd.DataFrame(list(self.measure(settings)), dtype=object)
        if rows.empty:
            raise InputError(f"{self.name} measured nothing")
        return str(rows.to_csv(index=False, lineterminator="\n"))


@dataclass(frozen=True)
class Table(Measurement):
    """`render` turns the stored rows into Markdown. Without it, they are the table's cells as they stand.

    A table that is not `in_docs`, such as one that needs a GPU, is only stored and printed.
    """

    render: "Callable[[pd.DataFrame], str] | None" = None
    in_docs: bool = True

    def markdown(self, result: str) -> str:
        if self.render is not None:
            return self.render(read_rows(result))
        cells = read_rows(result, dtype=str).fillna("")
        return markdown_table(list(cells), cells.to_numpy().tolist())


@dataclass(frozen=True)
class Chart(Measurement):
    """`draw` turns the stored rows into a figure, which is saved beside them under the name `image`."""

    draw: "Callable[[pd.DataFrame], Figure]"
    image: str
    dpi: int = 100

    def save(self, result: str, folder: Path) -> None:
        with atomic_path(folder / self.image) as scratch:
            self.draw(read_rows(result)).savefig(scratch, dpi=self.dpi)


def read_rows(result: str, dtype: type | None = None) -> "pd.DataFrame":
    import pandas as pd

    return pd.read_csv(StringIO(result), dtype=dtype, keep_default_na=False, na_values=[""])


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def fill_section(pages: Iterable[Path], name: str, markdown: str) -> bool:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`, and say whether any page has those marks."""
    opening, closing = _marks(name)
    section = re.compile(f"{re.escape(opening)}.*?{re.escape(closing)}", re.DOTALL)
    texts = {page: page.read_text(encoding="utf-8") for page in pages if page.exists()}
    marked = [page for page, text in texts.items() if section.search(text)]
    for page in marked:
        write_text(page, section.sub(lambda _: f"{opening}\n{markdown}\n{closing}", texts[page]))
    return bool(marked)


def add_section(page: Path, title: str, name: str, markdown: str) -> None:
    """Add a marked section at the end of the page. A page that does not exist yet begins with `title`."""
    opening, closing = _marks(name)
    text = page.read_text(encoding="utf-8").rstrip() if page.exists() else f"# {title}"
    heading = name.rpartition("/")[2].replace("_", " ").capitalize()
    write_text(page, f"{text}\n\n## {heading}\n\n{opening}\n{markdown}\n{closing}\n")


def _marks(name: str) -> tuple[str, str]:
    return f"<!-- {name} -->", f"<!-- /{name} -->"
