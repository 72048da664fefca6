"""A benchmark's command line, and its folder of results."""

import json
import platform
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from alignlab.core.errors import InputError, MissingDataError, one_line
from alignlab.core.files import write_text
from benchmarks.harness.settings import Settings
from benchmarks.harness.tables import Chart, Table, add_section, fill_section, read_rows


@dataclass(frozen=True)
class Benchmark:
    """The tables of the module `benchmarks.<name>`.

    `options` maps each flag of its own to the keywords of `add_argument`. `root` holds `docs` and `benchmarks`.
    The `selectors` among those flags only choose what is measured again, so captions leave them out.
    """

    name: str
    description: str | None
    tables: Sequence[Table | Chart]
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    root: Path = Path(__file__).parents[2]
    selectors: Sequence[str] = ()

    def main(self, words: Sequence[str] | None = None) -> None:
        arguments = self.parse(words)
        chosen = [table for table in self.tables if not arguments.tables or table.name in arguments.tables]
        skipped = 0
        with TemporaryDirectory(prefix="alignlab-benchmark-") as scratch:
            settings = Settings(arguments.smoke, Path(scratch), arguments)
            for table in chosen:
                try:
                    self._run(table, settings)
                except MissingDataError as error:
                    print(f"{table.name} is skipped: {one_line(error)}", file=sys.stderr)
                    skipped += 1
                except InputError as error:
                    raise SystemExit(f"{table.name}: {one_line(error)}") from error
        if skipped and not arguments.smoke and (arguments.tables or skipped == len(chosen)):
            raise SystemExit(1)

    def parse(self, words: Sequence[str] | None) -> Namespace:
        names = [table.name for table in self.tables]
        parser = ArgumentParser(
            self._program, description=self.description, formatter_class=RawDescriptionHelpFormatter
        )
        parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(names)}; all by default")
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--smoke", action="store_true", help="run at the smallest size, and only print the tables")
        mode.add_argument("--publish", action="store_true", help="measure nothing; only publish the stored results")
        parser.add_argument("--hardware", help="the machine, in words, for the captions; by default it is looked up")
        for flag, keywords in self.options.items():
            parser.add_argument(flag, **keywords)
        arguments = parser.parse_intermixed_args(words)
        if unknown := set(arguments.tables) - set(names):
            parser.error(f"no table is called {min(unknown)}; choose from {', '.join(names)}")
        return arguments

    def result_file(self, table: str) -> Path:
        return self.root / "benchmarks/results" / f"{self._section(table)}.csv"

    @property
    def page(self) -> Path:
        """Beside the stored results. It shows every table for which no page of the docs has marks."""
        return self.result_file("README").with_suffix(".md")

    def stored(self, table: str) -> str:
        if not self.result_file(table).exists():
            raise MissingDataError(f"there is no stored result; `{self._program} {table}` measures it")
        return self.result_file(table).read_text(encoding="utf-8")

    def publish(self, table: Table | Chart) -> None:
        result = self.stored(table.name)
        if isinstance(table, Chart):
            table.save(result, self.page.parent)
            return
        source = self._sources()[table.name]
        markdown = f"{table.markdown(result)}\n\n`{source['command']}`; {source['hardware']}."
        print(f"\n## {table.name}\n\n{markdown}")
        section, pages = self._section(table.name), [self.page, *(self.root / "docs").rglob("*.md")]
        if table.in_docs and not fill_section(pages, section, markdown):
            add_section(self.page, f"Results of `benchmarks.{self.name}`", section, markdown)

    def _run(self, table: Table | Chart, settings: Settings) -> None:
        if settings.options.publish:
            self.publish(table)
        elif not settings.smoke:
            self._store(table.name, table.measured(settings), settings.options)
            self.publish(table)
        elif isinstance(table, Chart):
            table.save(result := table.measured(settings), settings.scratch)
            print(f"\n## {table.name}\n\n{table.image} was drawn from {len(read_rows(result))} rows")
        else:
            print(f"\n## {table.name}\n\n{table.markdown(table.measured(settings))}")

    def _store(self, table: str, result: str, arguments: Namespace) -> None:
        """Rows that name their `device` say where they were measured, which may be a GPU."""
        rows = read_rows(result)
        hardware = arguments.hardware or (", ".join(rows["device"].unique()) if "device" in rows else _this_machine())
        command = f"{self._program} {shlex.join([table, *self._own_words(arguments)])}"
        sources = self._sources() | {table: {"command": command, "hardware": hardware}}
        write_text(self.result_file(table), result)
        write_text(self._sources_file, json.dumps(sources, indent=2, sort_keys=True) + "\n")

    def _own_words(self, arguments: Namespace) -> list[str]:
        """The options that bear on the figures. Folders do not, and are the user's own business."""
        words = []
        for flag in (flag for flag in self.options if flag not in self.selectors):
            given = getattr(arguments, flag.lstrip("-").replace("-", "_"))
            for value in given if isinstance(given, list) else [given]:
                if value is True:
                    words.append(flag)
                elif value is not None and value is not False and not isinstance(value, Path):
                    words += [flag, str(value)]
        return words

    def _sources(self) -> dict[str, dict[str, str]]:
        return dict(json.loads(self._sources_file.read_text(encoding="utf-8"))) if self._sources_file.exists() else {}

    def _section(self, table: str) -> str:
        return f"{self.name.replace('.', '/')}/{table}"

    @property
    def _sources_file(self) -> Path:
        """The command and the hardware behind each stored result."""
        return self.result_file("sources").with_suffix(".json")

    @property
    def _program(self) -> str:
        return f"python -m benchmarks.{self.name}"


def _this_machine() -> str:
    from alignlab.core.threads import thread_count

    listing = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", listing.read_text(), re.MULTILINE) if listing.exists() else None
    threads = thread_count()
    return f"{model[1] if model else platform.machine()}, {threads} thread{'s' * (threads > 1)}"
