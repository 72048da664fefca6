import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from alignlab.cli import main, parse_arguments
from alignlab.runner.configs import Configs
from alignlab.runner.overrides import checked_config, readable_overrides
from docs import generate_reference
from tests.doc_pages import ROOT, all_pages, command_lines, fenced

PAGES = [*all_pages(), ROOT / "CHANGELOG.md"]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return fenced(text_of(page), language)


def commands(page):
    return [shlex.split(line, comments=True) for line in command_lines(text_of(page))]


def examples(page):
    """The Python blocks, but for the files of a user's own folder, which a test of their own runs."""
    return [block for block in blocks(page, "python") if not block.startswith("# mine/")]


def each_page(holding=text_of):
    pages = list(filter(holding, PAGES))
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.mark.slow
def test_a_solver_a_network_and_a_dataset_from_outside_run_in_a_sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/extending.md"
    for block in blocks(page, r"\w+"):
        if block.startswith("# mine/"):
            file = Path(block.split()[1])
            file.parent.mkdir(exist_ok=True)
            file.write_text(block)
    assert main(commands(page)[0]) == 0
    table = pd.read_csv("outputs/mine/comparison.csv", index_col="model")
    assert table["experiment"].to_dict() == {"centroids": "boxes", "shift_net": "boxes"}
    assert table.loc["centroids", "test/recall"] == 1
    (record,) = Path("outputs/mine").glob("*shift_net*/run.json")
    assert json.loads(record.read_text())["steps"] == 4
    assert table.loc["shift_net", "test/rmse"] < 0.2


@each_page()
def test_no_example_is_fenced_in_a_way_that_these_tests_miss(page):
    fences = re.findall(r"^[ >]*(?:```|~~~) ?(py\w*|sh|bash|shell|console)\b", text_of(page), flags=re.MULTILINE)
    assert len(fences) == len(blocks(page, "python")) + len(blocks(page, "sh"))


@each_page(examples)
def test_python_examples_run(page, users_files, monkeypatch):
    monkeypatch.chdir(users_files)
    names = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)
    assert names.keys() - {"__builtins__"}


@each_page(commands)
def test_commands_name_only_options_and_settings_that_exist(page):
    """Most need a dataset or hours, so they are parsed and composed, not run."""
    for words in commands(page):
        arguments = parse_arguments(words)
        if words[0] == "run" and not arguments.config_dir:
            overrides = [word for word in arguments.overrides if not word.startswith("hydra.")]
            if arguments.multirun:
                first_values = (
                    re.sub(r"=(?:tag\(log,)?(?:interval\()?([^,\[]*),.*", r"=\1", word) for word in overrides
                )
                overrides = list(first_values)
            assert "task" in checked_config(readable_overrides(overrides), Configs())


def test_the_reference_is_current():
    assert text_of(generate_reference.PAGE) == generate_reference.reference(), "run python -m docs.generate_reference"


def test_the_reference_has_every_command(capsys):
    with pytest.raises(SystemExit):
        parse_arguments(["--help"])
    listed = set(re.findall(r"^ {4}(\w+)", capsys.readouterr().out, flags=re.MULTILINE))
    assert listed == set(re.findall(r"^### (\w+)", generate_reference.reference(), flags=re.MULTILINE))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page()
def test_links_lead_somewhere_and_generated_sections_are_filled(page):
    text = text_of(page)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / file if file else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked)
    assert re.findall(r"<!-- (\S+) -->\s*<!-- /", text) == []


@each_page()
def test_tables_have_even_rows_and_a_blank_line_around_them(page):
    """Otherwise a renderer drops cells, or takes the next line for a row."""
    text = re.sub(r"^ *```.*?```", "", text_of(page), flags=re.DOTALL | re.MULTILINE)
    for before, table, after in re.findall(r"^(.*)\n((?: *\|.*\n)+)(?=(.*))", text, flags=re.MULTILINE):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1, table
        assert re.fullmatch(r"|<!--.*", before), before
        assert re.fullmatch(r"|<!--.*|\d+\. .*", after), after
        assert not re.search(r"\de[-+]\d.* ±|± \S*\de[-+]\d", table)
