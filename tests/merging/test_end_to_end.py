"""With the real solver: the command, a run that is killed, and the experiments."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

import alignlab
from alignlab.cli import main
from alignlab.core.multiway import Merge
from alignlab.core.poses import apply_pose, invert_pose, mean_displacement, procrustes
from alignlab.core.processes import process_count
from alignlab.datamodules.scan_pairs import random_move
from alignlab.datamodules.shape_views import shape_views
from alignlab.datamodules.three_d_match_scenes import ThreeDMatchScenes
from alignlab.io.clouds import Cloud, read_points, write_cloud
from alignlab.io.finished_pairs import FinishedPairs
from alignlab.lightning_modules.merging import MergingScoring
from tests.registration.test_three_d_match import write_copy
from tests.systems import IS_POSIX, needs_posix

pytestmark = pytest.mark.usefixtures("here")


def save_views(count):
    """Returns the points that the model should have."""
    views, rng = shape_views(1, count, 2000), np.random.default_rng(0)
    moves = [random_move(rng, 1.0) for _ in views]
    for number, (view, move) in enumerate(zip(views, moves, strict=True)):
        write_cloud(Path(f"scans/{number}.ply"), Cloud(apply_pose(move, view)))
    return apply_pose(moves[0], np.vstack(views))


def test_generated_scans_become_their_shape():
    expected = save_views(4)
    assert main(["merge", "scans", "-o", "model.laz", "--report", "page.html"]) == 0
    assert np.abs(read_points("model.laz") - expected).max() < 0.02
    assert not list(Path("cache/pairs").iterdir())


@pytest.mark.slow
@needs_posix
def test_a_killed_run_goes_on_from_its_pairs_and_ends_as_if_it_had_not_been(caplog):
    save_views(8)
    whole = alignlab.merge("scans")
    root = str(Path(alignlab.__file__).parents[1])
    run = subprocess.Popen([sys.executable, "-m", "alignlab", "merge", "scans"], env=os.environ | {"PYTHONPATH": root})
    while len(list(Path("cache").glob("pairs/*/[!.]*.json"))) < 3 and run.poll() is None:
        time.sleep(0.005)
    run.kill()
    assert run.wait() == -signal.SIGKILL
    finished = len(list(Path("cache").glob("pairs/*/[!.]*.json")))
    assert np.array_equal(alignlab.merge("scans").poses, whole.poses)
    assert f"went on from {finished} pairs" in caplog.text
    assert not list(Path("cache").glob("pairs/*/[!.]*.json"))


def test_finished_pairs_are_private_exact_and_never_trusted_when_damaged_or_from_other_code(tmp_path):
    first, values = FinishedPairs(tmp_path, "one"), [0.1 + 0.2, float("inf")]
    first.update({"../a": values, "b": [], "damaged": values, "old": values})
    assert not IS_POSIX or stat.S_IMODE((tmp_path / "pairs").stat().st_mode) == 0o700
    first._path("damaged").write_text("[0.3, 1")
    os.utime(first._path("old"), (0, 0))
    second = FinishedPairs(tmp_path, "one")
    assert (second["../a"], "damaged" in second, "old" in second, second.resumed) == (values, False, False, 1)
    assert "b" not in FinishedPairs(tmp_path, "two")
    second.clear()
    assert [key in FinishedPairs(tmp_path, "one") for key in ("../a", "b")] == [False, True]
    nowhere = FinishedPairs(first._path("b"), "one")
    nowhere["a"] = values
    assert dict(nowhere) == {"a": values}


def test_the_number_of_processes_follows_joblibs_configuration():
    with joblib.parallel_config(backend="threading", n_jobs=7):
        assert process_count() == 7


def test_3dmatch_is_scored_from_global_poses_and_a_pair_across_groups_is_wrong(tmp_path):
    write_copy(tmp_path / "3dmatch", "zip")
    places = {"data_dir": str(tmp_path), "cache_dir": str(tmp_path / "cache")}
    data, scoring = ThreeDMatchScenes(places, ["kitchen", "study"]), MergingScoring()
    problems = [data.test_problem(number) for number in range(data.test_size())]
    assert np.array_equal(ThreeDMatchScenes(places, "study").test_problem(0)["scans"], problems[1]["scans"])

    class Oracle:
        """All fragments have the same points, row by row."""

        def __init__(self, apart=None):
            self.apart = apart

        def merge(self, scans, seed, processes):
            poses = np.array([procrustes(scan, scans[0]) for scan in scans])
            assert mean_displacement(poses[1], np.eye(4), scans[1]) > 0.1
            return Merge(poses, np.array([int(n == self.apart) for n in range(4)]), (), np.ones(4), np.zeros(4))

    # 3DLoMatch's one pair is fragment 3 onto 0, and fragment 3 is in one of 3DMatch's two.
    ((fragment_3, _, _),) = problems[1]["pair_lists"]["3dlomatch"]
    rows = [scoring.score(Oracle(), problems[0]), scoring.score(Oracle(fragment_3), problems[1])]
    figures = scoring.summarise(pd.DataFrame(rows))
    recalls = ("recall_in_kitchen", "recall_in_study", "recall_scene_mean", "recall_reporting_mean", "recall")
    assert [figures[f"3dmatch_{name}"] for name in recalls] == [1, 0.5, 0.75, 0.5, 0.75]
    assert [figures[f"3dlomatch_{name}"] for name in recalls] == [1, 0, 0.5, 0, 0.5]
    assert (figures["groups"], figures["3dmatch_wrong_among_joined"]) == (1.5, 0)
    wrong_moves = problems[0] | {"moves": invert_pose(problems[0]["moves"])}
    assert scoring.score(Oracle(), wrong_moves)["3dmatch_right"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["zip", "site"])
def test_the_experiment_runs_in_the_usual_loop(tmp_path, layout):
    write_copy(tmp_path / "3dmatch", layout)
    overrides = ["experiment=3dmatch_multiway", "data.scenes=[kitchen,study]", f"data_dir={tmp_path}", "output_dir=run"]
    metrics = alignlab.run(overrides)
    assert (metrics["test/3dmatch_recall_scene_mean"], metrics["test/groups"]) == (1, 1)
    assert metrics.get("test/3dlomatch_recall") == (1 if layout == "zip" else None)
    assert len(json.loads(pd.read_csv("run/samples.csv")["poses"][1])) == 4
    assert "The worst scene" in Path("run/report.html").read_text(encoding="utf-8")
