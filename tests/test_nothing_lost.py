"""Earlier results and users' own files survive every command, and a write that fails says so."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import alignlab
from alignlab.cli import main
from alignlab.io.clouds import read_cloud, write_cloud
from alignlab.io.clouds.matrices import write_matrix

ROOT = Path(__file__).parents[1]
TINY_RUN = ["experiment=demo_clustering", "model=lsr", "budget=smoke"]


@pytest.fixture(autouse=True)
def _among_users_files(users_files, monkeypatch):
    monkeypatch.chdir(users_files)


def put(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")


def test_two_tables_of_one_name_keep_both_results(capsys):
    Path("2026").mkdir()
    shutil.copy("y.csv", "2026/x.csv")
    assert main(["cluster", "x.csv", "-k", "2"]) == 0
    first = Path("x.clusters.csv").read_text()
    assert main(["cluster", "2026/x.csv", "-k", "3"]) == 0
    assert Path("x.clusters.1.csv").read_text() == first != Path("x.clusters.csv").read_text()
    assert "x.clusters.1.csv, x.clusters.sheet.1.html" in capsys.readouterr().err


def test_a_named_file_is_replaced_and_the_one_beside_it_is_kept():
    put("out/labels.csv")
    put("out/labels.sheet.html")
    with pytest.warns(UserWarning, match=r"labels\.sheet\.1\.html"):
        alignlab.cluster("x.csv", 2, output="out/labels.csv")
    assert [file.name for file in Path("out").iterdir() if file.read_bytes() == b"mine"] == ["labels.sheet.1.html"]


def test_align_keeps_a_users_own_report():
    put("res/report.html")
    with pytest.warns(UserWarning, match="anchors|kept") as notes:
        alignlab.align("x.csv", "y.csv", "pairs.csv", method="pama", output="res")
    assert "report.1.html" in str(notes[-1].message)
    assert Path("res/report.1.html").read_bytes() == b"mine" != Path("res/report.html").read_bytes()


def test_a_comparison_keeps_a_users_own_table(caplog):
    shutil.copytree(ROOT / "tests/stored/format_1/run", "runs/a")
    put("runs/comparison.csv")
    assert main(["report", "runs"]) == 0
    assert Path("runs/comparison.1.csv").read_text() == "mine"
    assert "comparison.1.csv" in caplog.text


def test_a_run_does_not_take_another_programs_record_for_its_own():
    put("run/run.json")
    assert main(["run", *TINY_RUN, "output_dir=run"]) == 1
    assert Path("run/run.json").read_text() == "mine"


def test_a_sweep_keeps_another_programs_config_but_not_its_own():
    put("sweep/multirun.yaml")
    for _ in range(2):
        # The job fails as it is planned, after Hydra has saved the config.
        assert main(["run", "-m", *TINY_RUN, "ckpt=absent", "output_dir=sweep"]) == 1
    kept = {file.name: file.read_text() == "mine" for file in Path("sweep").glob("*.yaml")}
    assert kept == {"multirun.yaml": False, "multirun.1.yaml": True}


@contextmanager
def room_for(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "name",
    ["a.ply", "a.pcd", "a.las", "a.laz", "a.xyz", "a.csv", "a.npy", "a.off", "a.obj", "matrix.npy", "matrix.txt"],
)
def test_every_writer_names_the_file_and_the_cause_wherever_the_room_ends(name):
    cloud, file = read_cloud("scan.ply"), Path("out", name)
    write, value = (write_matrix, np.eye(4)) if file.stem == "matrix" else (write_cloud, cloud)
    write(file, value)
    whole = file.read_bytes()
    for size in (0, len(whole) // 2, len(whole) - 1):
        with room_for(size), pytest.raises(OSError, match=f"^{file} was not written: File too large$"):
            write(file, value)
        assert [kept.read_bytes() for kept in Path("out").iterdir()] == [whole]


def test_a_sweep_on_a_full_disk_names_its_file(capsys):
    with room_for(100):
        assert main(["run", "-m", *TINY_RUN, "output_dir=sweep"]) == 1
    assert capsys.readouterr().err.endswith("multirun.yaml was not written: File too large\n")


@pytest.mark.parametrize("closed", [True, False], ids=["closed pipe", "full disk"])
def test_standard_output_that_takes_nothing(closed):
    if closed:
        reader, writer = os.pipe()
        os.close(reader)
    elif Path("/dev/full").exists():
        writer = os.open("/dev/full", os.O_WRONLY)
    else:
        pytest.skip("there is no /dev/full")
    command = [sys.executable, "-m", "alignlab", "--help"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    os.close(writer)
    full = (1, "alignlab: standard output was not written: No space left on device\n")
    assert (done.returncode, done.stderr) == ((141, "") if closed else full)


def test_sigterm_between_two_writes_leaves_neither(monkeypatch):
    def terminate(*arguments, **options):
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("alignlab.reports.cluster_page.cluster_page", terminate)
    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with pytest.raises(SystemExit, match="143"):
        main(["cluster", "x.csv", "-k", "2", "-o", "out/labels.csv"])
    signal.signal(signal.SIGTERM, before)
    assert list(Path("out").iterdir()) == []
