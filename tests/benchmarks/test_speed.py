import shutil
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import pytest

from alignlab.cli import parse_arguments
from benchmarks.harness import read_rows
from benchmarks.speed import __main__ as speed
from benchmarks.speed import calls, real
from benchmarks.speed.doors import Cost


@pytest.mark.slow
@pytest.mark.parametrize("job", speed.JOBS.values(), ids=list(speed.JOBS))
def test_both_sides_of_a_job_answer_on_its_tiny_input(job, tmp_path, monkeypatch, request):
    monkeypatch.setenv("ALIGNLAB_CACHE", str(tmp_path / "cache"))
    if job in real.JOBS:
        request.getfixturevalue("real_data")
    (folder := tmp_path / "tiny").mkdir()
    case = job.case(folder, job.sizes[0])
    accuracy = case.accuracy(getattr(calls, job.function)(*case.own_arguments or case.arguments))
    assert "nan" not in accuracy
    assert "wrong" not in accuracy
    if case.command:
        parse_arguments(list(map(str, case.command)))
    if job.peer and (job.peer != "Open3D" or find_spec("open3d")):
        peer = import_module(f"benchmarks.speed.peers.{job.peer_module}")
        accuracy = case.accuracy(getattr(peer, job.function)(*case.arguments))
        assert "nan" not in accuracy
        assert job in real.JOBS or "wrong" not in accuracy


def test_one_job_is_measured_again_and_the_other_rows_stay(tmp_path, monkeypatch):
    for part in ("docs", "benchmarks/results/speed"):
        shutil.copytree(speed.BENCHMARK.root / part, tmp_path / part)
    monkeypatch.setattr(speed, "BENCHMARK", benchmark := replace(speed.BENCHMARK, root=tmp_path))
    monkeypatch.setattr(speed, "process_cost", lambda *_: Cost(77, 78, 79))
    before = read_rows(benchmark.stored("times"))
    benchmark.main(["--only", "imports", "--hardware", "a machine"])
    after = read_rows(benchmark.stored("times"))[before.columns]
    assert after["script_seconds"][0] == 77
    assert after[1:].equals(before[1:])
    assert "`python -m benchmarks.speed times`; a machine." in benchmark.page.read_text(encoding="utf-8")
