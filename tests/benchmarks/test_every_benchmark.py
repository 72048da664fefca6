import re
import shlex
import shutil
from dataclasses import replace
from importlib import import_module

import pytest

from benchmarks.harness import Chart
from tests.doc_pages import ROOT, all_pages

MODULES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted((ROOT / "benchmarks").rglob("*.py"))
    if re.search(r"^BENCHMARK = ", file.read_text(encoding="utf-8"), re.MULTILINE)
]
each_benchmark = pytest.mark.parametrize("module", MODULES)
NUMBER = re.compile(r"\d+(?:\.(\d+))?")


def copied(module, folder):
    """The benchmark, on a copy of the docs and the results."""
    for part in ("docs", "benchmarks/results"):
        shutil.copytree(ROOT / part, folder / part)
    return replace(import_module(module).BENCHMARK, root=folder)


def modified_times():
    return {
        file: file.stat().st_mtime_ns for part in ("docs", "benchmarks/results") for file in (ROOT / part).rglob("*")
    }


def marked_sections(root):
    text = "".join(page.read_text(encoding="utf-8") for page in all_pages(root))
    sections = re.findall(r"<!-- (\S+) -->(.*?)<!-- /\1 -->", text, re.DOTALL)
    assert len(dict(sections)) == len(sections), "a table stands on two pages"
    return dict(sections)


def test_every_table_in_the_docs_has_a_benchmark_and_every_result_a_table():
    benchmarks = [import_module(module).BENCHMARK for module in MODULES]
    assert [f"benchmarks.{each.name}" for each in benchmarks] == [name.removesuffix(".__main__") for name in MODULES]
    files = {each.result_file(table.name) for each in benchmarks for table in each.tables}
    stored = set((ROOT / "benchmarks/results").rglob("*.csv"))
    published = {ROOT / f"benchmarks/results/{name}.csv" for name in marked_sections(ROOT)}
    assert published
    assert published <= stored <= files


def test_the_commands_in_the_docs_name_tables_and_options_that_exist():
    text = "".join(page.read_text(encoding="utf-8") for page in all_pages())
    commands = re.findall(r"python -m (benchmarks\.[\w.]+)([^`#\n]*)", text)
    modules = {name.removesuffix(".__main__"): name for name in MODULES}
    assert commands
    for name, words in commands:
        import_module(modules[name]).BENCHMARK.parse(shlex.split(words))


@each_benchmark
def test_the_docs_show_the_stored_results(module, tmp_path):
    """To a unit of the last digit, since the stored figures are rounded too."""
    benchmark = copied(module, tmp_path)
    for table in benchmark.tables:
        if benchmark.result_file(table.name).exists():
            benchmark.main([table.name, "--publish"])
    republished = marked_sections(tmp_path)
    assert republished.keys() == marked_sections(ROOT).keys()
    for name, shown in marked_sections(ROOT).items():
        assert NUMBER.sub("#", republished[name]) == NUMBER.sub("#", shown)
        for new, old in zip(NUMBER.finditer(republished[name]), NUMBER.finditer(shown), strict=True):
            assert float(new[0]) == pytest.approx(float(old[0]), abs=1.01 * 10 ** -len(old[1]) if old[1] else 0), name


@pytest.mark.slow
@each_benchmark
def test_a_smoke_run_makes_every_table_and_writes_nothing(module, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    benchmark, before = import_module(module).BENCHMARK, modified_times()
    benchmark.main(["--smoke"])
    printed = capsys.readouterr()
    made = dict(re.findall(r"^## (\w+)\n\n(.*?)(?=^## |\Z)", printed.out, re.DOTALL | re.MULTILINE))
    skipped = re.findall(r"(\w+) is skipped: ", printed.err)
    assert sorted([*made, *skipped]) == sorted(table.name for table in benchmark.tables)
    for table in (table for table in benchmark.tables if table.name in made):
        if isinstance(table, Chart):
            assert re.fullmatch(rf"{table.image} was drawn from [1-9]\d* rows\s*", made[table.name])
        else:
            # A result may be shown as several tables.
            parts = re.findall(r"(?:^\|.*\n?)+", made[table.name], re.MULTILINE)
            assert parts
            for part in parts:
                assert_is_a_table_of_figures(part)
    assert modified_times() == before
    assert not list(tmp_path.iterdir())
    if not made:
        pytest.skip("its data is missing")


def assert_is_a_table_of_figures(markdown):
    header, _, *rows = (line.split("|") for line in markdown.splitlines() if line.startswith("|"))
    assert rows
    for row in rows:
        assert len(row) == len(header)
        assert any(NUMBER.search(cell) for cell in row)
        assert not re.search(r"\b(nan|inf|np\.\w+)\b", " ".join(row))
