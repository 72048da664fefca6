import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.cli import main
from alignlab.core.errors import InputError
from alignlab.core.poses import procrustes
from alignlab.core.registration import FreeDirection, Registration
from alignlab.datamodules.procedural_shapes import procedural_shape
from alignlab.io.pair_lists import read_pair_list
from alignlab.solvers.registration import AutoRegistrar

SHAPE = procedural_shape(1, 700).astype(float)
PAIRS = [("a.npy", "b.npy"), ("c d.npy", "b.npy"), ("a.npy", "c d.npy")]


class RowMatcher(AutoRegistrar):
    """Pairs the clouds' rows in order, and counts the clouds that it prepares."""

    def __init__(self):
        self.prepared, self.extras = 0, {"verdict": "sure"}

    def prepare(self, points, **options):
        self.prepared += 1
        return points

    def register(self, source, target, **options):
        return Registration(procrustes(source, target), overlap=1.0, residual=0.0, **self.extras)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.npy", "b.npy", "c d.npy")):
        np.save(name, Rotation.random(rng=seed).apply(SHAPE) + seed)
    write_list(PAIRS)


@pytest.fixture
def solver(monkeypatch):
    matcher = RowMatcher()
    monkeypatch.setattr("alignlab.api.registration.load_solver", lambda method, task, config_dir: matcher)
    return matcher


def write_list(pairs):
    Path("pairs.csv").write_text("source,target\n" + "".join(f"{source},{target}\n" for source, target in pairs))


def command(*options):
    return main(["register", "--pairs", "pairs.csv", "-o", "results.csv", *options])


@pytest.mark.parametrize(
    ("processes", "settings"),
    [(1, {"seed": 3}), (1, {"method": "icp", "scale": 1.001}), pytest.param(2, {}, marks=pytest.mark.slow)],
)
def test_each_row_is_what_one_call_gives(processes, settings):
    alignlab.write_cloud("e.laz", SHAPE[:500])
    alignlab.read_points("e.laz")
    pairs = [*PAIRS[:2], ("e.laz", "b.npy"), (SHAPE[100:], "a.npy")]
    for row, pair in zip(
        alignlab.register_pairs(pairs, processes=processes, **settings).itertuples(), pairs, strict=True
    ):
        for name, value in vars(alignlab.register(*pair, **settings)).items():
            np.testing.assert_equal(getattr(row, name, ()), value)


def test_each_cloud_is_read_and_prepared_once_and_deleted_after_its_last_pair(solver, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("alignlab.api.many_pairs._ROUND_PAIRS_PER_PROCESS", 2)
    reads, stored, read = Counter(), [], alignlab.read_cloud

    def counting_read(path, encoding):
        reads[path.resolve()] += 1
        stored.append(len(list(scratch.glob("*/*"))))
        return read(path)

    monkeypatch.setattr("alignlab.io.clouds.read_cloud", counting_read)
    for number in range(12):
        np.save(f"{number}.npy", SHAPE + number)
    chain = [(f"{number}.npy", tmp_path / f"{number + 1}.npy") for number in range(11)]
    table = alignlab.register_pairs(chain, processes=1)
    assert np.allclose(np.stack(table["transform"])[:, :3, 3], 1)
    assert (list(reads.values()), solver.prepared) == ([1] * 12, 12)
    assert max(stored) <= 3
    assert not list(scratch.iterdir())


def test_a_bad_file_costs_only_its_own_rows(solver, capsys):
    Path("cut.ply").write_text("ply\n")
    write_list([("cut.ply", "a.npy"), PAIRS[0], ("b.npy", "cut.ply"), ("=absent.ply", "a.npy"), ("a.npy", "")])
    assert command() == 1
    table = pd.read_csv("results.csv")
    assert list(table["verdict"]) == ["error", "sure", "error", "error", "error"]
    assert table["source"][3] == "'=absent.ply"
    assert list(table.loc[1, "m00":"m33"]) == pytest.approx(alignlab.register(*PAIRS[0]).transform.ravel(), abs=1e-14)
    printed = capsys.readouterr().err
    assert printed.count("cut.ply") == 1
    assert "1 sure, 4 error" in printed


def test_the_table_holds_alternatives_but_no_failed_pose(solver):
    slide = FreeDirection("slide", (1, 0, 0), (0, 0, 0))
    solver.extras = {"verdict": "ambiguous", "alternatives": (np.eye(4),), "free_directions": (slide,)}
    assert command() == 3
    row = pd.read_csv("results.csv").iloc[0]
    assert np.array_equal(json.loads(row["alternatives"]), [np.eye(4)])
    assert json.loads(row["free_directions"])[0]["axis"] == [1, 0, 0]
    solver.extras = {"verdict": "failed"}
    assert command() == 4
    assert pd.read_csv("results.csv").loc[:, "m00":"m33"].isna().all(axis=None)


def test_data_frames_and_empty_lists(solver):
    frame = pd.DataFrame({"id": [7], "Target": ["b.npy"], "Source": ["a.npy"]})
    assert alignlab.register_pairs(frame).loc[0, "source"] == "a.npy"
    assert alignlab.register_pairs([], output="none.csv").empty
    with pytest.raises(InputError, match="pair 0 must be"):
        alignlab.register_pairs(["a.npy", "b.npy"])


@pytest.mark.parametrize("output", ["pairs.csv", "cloud.csv", "other.ply"])
def test_no_input_is_overwritten(solver, output):
    np.savetxt("cloud.csv", SHAPE, delimiter=",")
    write_list([("cloud.csv", "a.npy")])
    assert command("-o", output) == 1
    assert not solver.prepared


@pytest.mark.parametrize("words", ["", "a.npy", "--pairs p.csv", "a.npy --pairs p.csv -o r.csv", "a b --processes 2"])
def test_malformed_command_lines(words):
    with pytest.raises(SystemExit, match="2"):
        main(["register", *words.split()])


@pytest.mark.parametrize(
    "text",
    [
        "a.npy,b.npy\nc d.npy,b.npy",
        'a.npy b.npy\n# x.npy y.npy\n"c d.npy"   b.npy\n',
        "Pairs for map.laz\n\nTarget file;id;sourcePath\nb.npy;1;a.npy\n;;\nb.npy;2;c d.npy\nTotal;2;\n",
        "\ufeff,reference,scan\r\n0,b.npy,a.npy\r\n1,b.npy,c d.npy\r\n",
        "to,from\nb.npy,a.npy\nb.npy,c d.npy\n",
        "target_ref,source_ref\nb.npy,a.npy\nb.npy,c d.npy\n",
        "reference,to_align\nb.npy,a.npy\nb.npy,c d.npy\n",
        "# fixed\tmoving\tguess\nb.npy\ta.npy\t1.txt\nb.npy\tc d.npy\t2.txt\n",
    ],
)
def test_lists_as_people_save_them(text):
    Path("pairs.csv").write_bytes(text.encode())
    assert read_pair_list(Path("pairs.csv")).names == PAIRS[:2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,2\n", "no line names two"), ("a.ply,b.ply,c.ply", "3 columns"), ("target,ref\na.ply,b.ply", ".* one side")],
)
def test_a_list_that_does_not_tell_is_refused(text, cause):
    Path("pairs.csv").write_text(text)
    with pytest.raises(InputError, match=rf"pairs\.csv: {cause}"):
        read_pair_list(Path("pairs.csv"))


def test_names_start_from_the_list_unless_the_files_are_in_the_working_folder():
    Path("lists").mkdir()
    moved = Path("pairs.csv").rename("lists/pairs.csv")
    assert read_pair_list(moved).path("a.npy") == Path("a.npy")
    for name in ("a.npy", "b.npy", "c d.npy"):
        Path("lists", name).touch()
    assert read_pair_list(moved).path("sub\\a.npy") == Path("lists/sub/a.npy")


@pytest.mark.parametrize(("change", "repeated"), [("nothing", 1), ("a file", 2), ("the seed", 3)])
def test_a_killed_run_goes_on_from_the_pairs_that_still_hold(solver, monkeypatch, change, repeated):
    monkeypatch.setenv("ALIGNLAB_CACHE", "cache")
    free = (FreeDirection("slide", (1.0, 0.0, 0.0), (0.0, 0.0, 0.5)),)
    solver.extras = {"verdict": "ambiguous", "alternatives": (np.eye(4),), "free_directions": free, "reason": "flat"}
    command("--processes", "1")
    whole, register, calls = Path("results.csv").read_text(), solver.register, []

    def killed_at_the_third(*clouds, **options):
        calls.append(clouds)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return register(*clouds, **options)

    solver.register = killed_at_the_third
    assert command("--processes", "1") == 130
    if change == "a file":
        np.save("c d.npy", np.load("c d.npy"))
    command("--processes", "1", "--seed", "1" if change == "the seed" else "0")
    assert (len(calls) - 3, Path("results.csv").read_text()) == (repeated, whole)
    assert len(list(Path("cache").rglob("*.json"))) == repeated - 1
