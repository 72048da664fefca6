"""`alignlab.register` and `alignlab register`, around a solver whose answers the tests choose."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, make_pose, procrustes
from alignlab.core.registration import FreeDirection, Registration
from tests.systems import CAN_LINK, needs_any_name

MAP_ORIGIN = np.array([386000.0, 5819000.0, 30.0])
POSE = make_pose(Rotation.from_rotvec([0.4, -0.2, 2.5]).as_matrix(), np.array([3.0, -2.0, 1.0]))
SOURCE = np.random.default_rng(0).exponential([3, 2, 1], (400, 3))
TARGET = apply_pose(POSE, SOURCE)


class RowMatcher:
    """Pairs the clouds' rows in order, and gives the verdict that it is told to."""

    def __init__(self):
        self.verdict, self.calls = "sure", []

    def register(self, source, target, **options):
        logging.getLogger("alignlab.solvers.rows").info("matching rows")
        self.calls.append(options)
        pose = procrustes(source, target)
        if self.verdict == "sure":
            return Registration(pose, "sure", 1.0, 0.0)
        return Registration(pose, self.verdict, 0.5, np.inf, (np.eye(4),) * (self.verdict == "ambiguous"), "told so")


@pytest.fixture
def solver(monkeypatch):
    matcher = RowMatcher()
    monkeypatch.setattr("alignlab.api.registration.load_solver", lambda method, task, config_dir: matcher)
    return matcher


@pytest.fixture
def register(tmp_path, monkeypatch):
    """Run the command on a.xyz and b.npy, in a folder of their own."""
    monkeypatch.chdir(tmp_path)
    np.savetxt("a.xyz", SOURCE)
    np.save("b.npy", TARGET)
    return lambda *options: main(["register", "a.xyz", "b.npy", *options])


def new_files():
    return {str(path) for path in Path().rglob("*")} - {"a.xyz", "b.npy"}


def test_a_sure_answer_writes_everything(register, solver, capsys):
    assert register("-o", "new/out.ply", "--matrix", "pose.txt", "--json", "--seed", "7", "--no-refine") == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert list(result) == list(vars(alignlab.register(SOURCE, TARGET)))
    np.testing.assert_allclose(result["transform"], POSE, atol=1e-12)
    np.testing.assert_array_equal(np.loadtxt("pose.txt"), result["transform"])
    np.testing.assert_allclose(alignlab.read_points("new/out.ply"), TARGET, atol=1e-12)
    assert solver.calls[0] == {"refine": False, "init": None, "seed": 7}


def test_an_ambiguous_answer_writes_the_best_pose_and_lists_the_others(register, solver, capsys):
    solver.verdict = "ambiguous"
    assert register("-o", "out.las") == 3
    np.testing.assert_allclose(alignlab.read_points("out.las"), TARGET, atol=1e-4)
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[8]) == ("verdict: ambiguous (told so)", "alternative 1:")
    np.testing.assert_allclose(np.loadtxt(lines[4:8]), POSE, atol=1e-10)


def test_confidence_and_free_directions_are_printed_and_reported(register, solver, capsys):
    free = FreeDirection("slide", (1, 0, 0), (0, 0, 0)), FreeDirection("spin", (0, -0.0, 1), (386000.25, 2, 3))
    result = Registration(POSE, "ambiguous", 1.0, 0.0, confidence=0.25, free_directions=free)
    solver.register = lambda *clouds, **options: result
    assert register("--report", "page.html") == 3
    for text in (capsys.readouterr().out, Path("page.html").read_text(encoding="utf-8")):
        assert "25.0%" in text
        assert "slide along (1.000, 0.000, 0.000); spin about (0.000, 0.000, 1.000) through (386000.25, 2, 3)" in text


def test_a_failure_writes_only_the_report(register, solver, capsys):
    solver.verdict = "failed"
    assert register("-o", "new/out.ply", "--matrix", "pose.txt", "--report", "page.html", "--json") == 4
    printed = capsys.readouterr()
    assert list(new_files()) == ["page.html"]
    assert "The best pose found" in Path("page.html").read_text(encoding="utf-8")
    assert (json.loads(printed.out)["verdict"], json.loads(printed.out)["residual"]) == ("failed", None)
    assert "told so" in printed.err


@pytest.mark.parametrize("option", ["-o", "--matrix", "--report"])
@pytest.mark.parametrize("name", ["a.xyz", "b.npy", "guess.txt", "absent/../a.xyz", "soft.xyz", "hard.xyz", "up/a.xyz"])
def test_no_input_is_overwritten(register, solver, capsys, option, name):
    np.savetxt("guess.txt", np.eye(4))
    Path("hard.xyz").hardlink_to("a.xyz")
    if CAN_LINK:
        Path("soft.xyz").symlink_to("a.xyz")
        Path("up").symlink_to(".", target_is_directory=True)
    elif name in ("soft.xyz", "up/a.xyz"):
        pytest.skip("needs symbolic links")
    assert register(option, name, "--init", "guess.txt") == 1
    assert "would overwrite the input" in capsys.readouterr().err
    assert not solver.calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "out.ptx"], "the extension must be one of"),
        (["-o", "out.stl"], "has no faces"),
        (["-o", "a.xyz/out.ply"], "cannot be written"),
        (["--matrix", "."], "is a folder"),
        (["-o", "out.txt", "--matrix", "./out.txt"], "two outputs"),
        (["--scale", "0"], "positive"),
        (["--scale", "nan"], "positive"),
        (["--seed", "-1"], "the seed"),
        (["--init", "a.xyz"], "4 rows of 4 numbers"),
        (["--init", "absent.txt"], "absent.txt"),
    ],
)
def test_bad_options_get_one_line_before_the_slow_work(register, solver, capsys, options, message):
    assert register(*options) == 1
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n"), solver.calls, new_files()) == ("", 1, [], set())


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "empty"), ("1 2 3\n4 5 6\n", "at least 3"), ("0 0 0\n1 1 1\n2 2 2\n", "one line"), ("a b c\n", "no rows")],
)
def test_a_cloud_that_fixes_no_pose_gets_one_line(register, solver, capsys, text, message):
    Path("a.xyz").write_text(text)
    assert register() == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "a.xyz" in line
    assert message in line


def test_the_matrix_includes_the_scale_and_serves_as_a_guess(register, solver):
    np.savetxt("a.xyz", SOURCE * 1000)
    assert register("--scale", "0.001", "--matrix", "pose.txt", "-o", "out.csv") == 0
    np.testing.assert_allclose(apply_pose(np.loadtxt("pose.txt"), SOURCE * 1000), TARGET, atol=1e-9)
    np.testing.assert_allclose(alignlab.read_points("out.csv"), TARGET, atol=1e-9)
    for guess in ("pose.txt", POSE):
        alignlab.register("a.xyz", Path("b.npy"), init=guess, scale=0.001)
        np.testing.assert_allclose(solver.calls[-1]["init"], POSE, atol=1e-9)


def test_mending_a_rounded_guess_does_not_move_map_coordinates(solver):
    guess = POSE.round(3)
    alignlab.register(SOURCE + MAP_ORIGIN, TARGET, init=guess)
    mended = solver.calls[0]["init"]
    np.testing.assert_allclose(mended[:3, :3] @ mended[:3, :3].T, np.eye(3), atol=1e-12)
    assert np.abs(apply_pose(mended - guess, SOURCE + MAP_ORIGIN)).max() < 0.05


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (POSE.T, "transposed"),
        (np.diag([1, 1, -1, 1]), "mirror"),
        (np.diag([2, 2, 2, 1]), "not a rigid pose"),
        (np.eye(3), "4 x 4"),
        (np.full((4, 4), np.nan), "finite"),
    ],
)
def test_a_guess_must_be_a_pose(solver, guess, message):
    with pytest.raises(ValueError, match=message):
        alignlab.register(SOURCE, TARGET, init=guess)


def test_progress_is_shown_for_large_files_only(register, solver, capsys, monkeypatch):
    monkeypatch.setattr("alignlab.commands.register.LONG_SECONDS", np.inf)
    register()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("alignlab.commands.register.LARGE_BYTES", 1000)
    register("--json")
    printed = capsys.readouterr()
    assert [line.split("] ")[1] for line in printed.err.splitlines()] == [
        "reading a.xyz",
        "read a.xyz: 400 rows; x, y, z from columns 1, 2, 3",
        "reading b.npy",
        "registering 400 points onto 400",
        "matching rows",
    ]
    assert json.loads(printed.out)["verdict"] == "sure"


@needs_any_name
def test_a_file_name_stays_text_in_the_report(register, solver):
    name = "<img src=x onerror=alert(1)>.xyz"
    np.savetxt(name, SOURCE)
    assert main(["register", name, "b.npy", "--report", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in page
    assert name not in page


def test_an_estimator_starts_from_the_guess():
    nearly = POSE @ make_pose(Rotation.from_rotvec([0, 0, 0.03]).as_matrix(), np.zeros(3))
    with_holes = np.vstack([SOURCE, np.full((4, 3), np.nan)])
    result = alignlab.register(with_holes, TARGET.tolist(), method="icp", init=nearly, refine=False)
    assert result.verdict == "sure"
    np.testing.assert_allclose(result.transform, POSE, atol=1e-3)
