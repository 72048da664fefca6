import os
import sys
import time

import numpy as np
import pytest
from matplotlib.figure import Figure

from alignlab.core.errors import MissingDataError
from benchmarks.harness import Benchmark, Chart, Table, in_fresh_process, run_command, timed
from tests.systems import needs_posix

PAGE = (
    "Before\n<!-- toy/sizes -->\nold\n<!-- /toy/sizes -->\nBetween\n<!-- toy/total -->\nold\n<!-- /toy/total -->\nAfter"
)


def sizes(settings):
    for size in settings.pick([10, 20], smoke=[1]):
        yield {"Size": size, "Share": "0.50", "Method": "None", "Steps": 7 if size == 10 else None}


def total(settings):
    return [{"value": settings.options.factor * value, "device": "A GPU"} for value in (1, 2)]


def absent(settings):
    raise MissingDataError("no copy of the data")


def line(rows):
    figure = Figure(figsize=(1, 1))
    figure.subplots().plot(rows["Size"])
    return figure


@pytest.fixture
def page(tmp_path):
    (tmp_path / "benchmarks/results/toy").mkdir(parents=True)
    (page := tmp_path / "benchmarks/results/toy/README.md").write_text(PAGE)
    return page


@pytest.fixture
def toy(page, tmp_path):
    tables = [Table(sizes), Table(total, lambda rows: f"Sum: {rows['value'].sum()}"), Table(absent)]
    return Benchmark("toy", "A toy.", tables, {"--factor": {"type": int, "default": 1}}, tmp_path)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_one_table_is_measured_alone_and_published_with_its_command_and_hardware(toy, page):
    toy.main(["sizes", "--hardware", "An abacus"])
    table = "| Size | Share | Method | Steps |\n|---|---|---|---|\n| 10 | 0.50 | None | 7 |\n| 20 | 0.50 | None |  |"
    caption = "`python -m benchmarks.toy sizes --factor 1`; An abacus."
    assert page.read_text() == PAGE.replace("old", f"{table}\n\n{caption}", 1)
    assert not toy.result_file("total").exists()


def test_stored_results_are_republished_without_measuring(toy, page):
    toy.main(["--factor", "5"])
    published = page.read_text()
    assert "Sum: 15\n\n`python -m benchmarks.toy total --factor 5`; A GPU." in published
    page.write_text(PAGE)
    toy.main(["--publish"])
    assert page.read_text() == published


def test_a_smoke_run_prints_and_writes_nothing(toy, tmp_path, capsys):
    before = files(tmp_path)
    toy.main(["--smoke"])
    printed = capsys.readouterr()
    assert "| 1 | 0.50 | None |  |" in printed.out
    assert printed.err == "absent is skipped: no copy of the data\n"
    assert files(tmp_path) == before


@pytest.mark.parametrize("prose", ["# Toys\n\nNo marks.", None])
def test_a_new_table_gets_one_section_beside_its_results(toy, page, prose):
    page.write_text(prose) if prose else page.unlink()
    toy.main(["total"])
    toy.main(["total", "--factor", "2"])
    section = "<!-- toy/total -->\nSum: 6\n\n`python -m benchmarks.toy total --factor 2`; A GPU.\n<!-- /toy/total -->"
    assert page.read_text() == f"{prose or '# Results of `benchmarks.toy`'}\n\n## Total\n\n{section}\n"


def test_a_table_that_a_guide_shows_is_not_repeated_beside_its_results(toy, page, tmp_path):
    (tmp_path / "docs").mkdir()
    guide = page.rename(tmp_path / "docs/guide.md")
    toy.main(["total"])
    assert "Sum: 3" in guide.read_text()
    assert not page.exists()


def test_a_table_that_the_docs_leave_out_does_not_stop_those_after_it(page, tmp_path):
    def unlisted(settings):
        return [{"Size": 1}]

    benchmark = Benchmark("toy", "", [Table(unlisted, in_docs=False), Table(sizes)], root=tmp_path)
    benchmark.main([])
    assert benchmark.stored("unlisted") == "Size\n1\n"
    assert "| 20 | 0.50 |" in page.read_text()
    assert "unlisted" not in page.read_text()


@pytest.mark.parametrize("words", [["absent"], ["sizes", "--publish"], ["unheard_of"]])
def test_a_table_that_was_asked_for_and_cannot_be_made_is_a_failure(toy, page, words):
    with pytest.raises(SystemExit) as stopped:
        toy.main(words)
    assert stopped.value.code
    assert page.read_text() == PAGE


def test_only_a_smoke_run_may_leave_out_a_peer(page, tmp_path, capsys):
    def sizes(settings):
        return [{"Method": name} for name in ("numpy", "no_such_peer") if settings.has_peer(name)]

    benchmark = Benchmark("toy", "", [Table(sizes)], root=tmp_path)
    benchmark.main(["--smoke"])
    assert capsys.readouterr().out.endswith("|---|\n| numpy |\n")
    with pytest.raises(SystemExit, match="no_such_peer is not installed"):
        benchmark.main([])


def test_a_chart_is_drawn_beside_its_rows(tmp_path):
    Benchmark("toy", "", [Chart(sizes, line, "toy.png")], root=tmp_path).main([])
    assert (tmp_path / "benchmarks/results/toy/toy.png").read_bytes().startswith(b"\x89PNG")


def test_waiting_counts_on_the_clock_and_not_as_cpu_time():
    timing = timed(time.sleep, 0.3)
    assert timing.seconds >= 0.3 > timing.cpu_seconds


@needs_posix
def test_a_commands_peak_memory_is_its_own_whatever_its_parent_holds():
    held = np.ones(200 * 2**20, np.uint8)
    idle, busy = (run_command([sys.executable, "-c", f"print(len(b'x' * {size}))"]) for size in (0, 100 * 2**20))
    assert idle.peak_bytes < held.nbytes / 4
    assert busy.peak_megabytes - idle.peak_megabytes == pytest.approx(100, abs=10)
    assert busy.value.stdout == "104857600\n"


def test_a_failed_command_is_no_measurement():
    with pytest.raises(ChildProcessError, match=r"code 1:\nbroken"):
        run_command([sys.executable, "-c", "raise SystemExit('broken')"])


def test_a_function_is_called_in_a_fresh_process():
    assert in_fresh_process(os.getpid).value != os.getpid()
    assert in_fresh_process(divmod, 7, 2).value == (3, 1)
