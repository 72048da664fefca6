import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial import KDTree

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, invert_pose
from alignlab.datamodules.augmentation import Augmentation
from alignlab.datamodules.scan_pairs import random_move
from alignlab.datamodules.scans import Scans, ScansTraining
from alignlab.datamodules.three_d_match import SCENES
from alignlab.datamodules.three_d_match_training import ThreeDMatchTraining
from alignlab.io.scans.poses import redwood_entries
from alignlab.runner import sweep_job
from alignlab.runner.execution import execute
from tests.doc_pages import ROOT, command_lines, fenced

# Scan n is the part of one wavy strip from 0.8 n to 0.8 n + 2, so scans k apart overlap by 1 - 0.4 k.
_XY = np.random.default_rng(0).uniform(0, [5.2, 1], (3000, 2))
STRIP = np.c_[_XY, 0.2 * np.sin(_XY[:, 0] ** 2) * np.cos(5 * _XY[:, 1])]
TO_WORLD = [random_move(np.random.default_rng(number), 1) for number in range(5)]
SCANS = [apply_pose(invert_pose(pose), STRIP[abs(STRIP[:, 0] - 0.8 * n - 1) < 1]) for n, pose in enumerate(TO_WORLD)]


def write_scene(folder, **changes):
    folder.mkdir(parents=True)
    for number, points in enumerate(SCANS):
        np.save(folder / f"{number}.npy", points)
    poses = {f"{number}.npy": pose.tolist() for number, pose in enumerate(TO_WORLD)}
    (folder / "poses.json").write_text(json.dumps(poses | changes))


def write_3dmatch(folder, scenes=SCENES, training=()):
    for scene in (*(f"test/{SCENES[scene]}" for scene in scenes), *(f"train/{scene}" for scene in training)):
        (folder / scene).mkdir(parents=True)
        for number, points in enumerate(SCANS):
            torch.save(points, folder / scene / f"cloud_bin_{number}.pth")
            np.savetxt(folder / scene / f"cloud_bin_{number}.info.txt", TO_WORLD[number], header="a\tseq-01\t0\t49")
    for scene in scenes:
        (truth := folder / "3DMatch" / SCENES[scene]).mkdir(parents=True)
        with (truth / "gt.log").open("w") as log, (truth / "gt.info").open("w") as info:
            for i, j in ((0, 2), (2, 4)):
                np.savetxt(log, invert_pose(TO_WORLD[i]) @ TO_WORLD[j], header=f"{i} {j} 5", comments="")
                np.savetxt(info, np.eye(6), header=f"{i} {j} 5", comments="")


def places(folder):
    return {"data_dir": "nowhere", "cache_dir": str(folder.parent / "cache"), "root": str(folder)}


def scenes(pairs):
    return {pair.columns["scene"] for pair in pairs}


def test_poses_give_the_pairs_that_overlap_and_are_measured_once(tmp_path, monkeypatch):
    write_scene(tmp_path / "site")
    data = Scans(places(tmp_path / "site"))
    found = {pair.key: pair.columns["overlap"] for pair in data.pairs}
    assert found == pytest.approx({(i, i + k): 1 - 0.4 * k for k in (1, 2) for i in range(5 - k)}, abs=0.08)
    problem = data.test_problem(0)
    np.testing.assert_allclose(
        apply_pose(TO_WORLD[0] @ problem["pose"], problem["source"]), apply_pose(TO_WORLD[1], SCANS[1]), atol=1e-9
    )
    monkeypatch.setattr(Scans, "read_scan", None)
    assert [pair.key for pair in Scans(places(tmp_path / "site"), min_overlap=0.4).pairs] == [
        (i, i + 1) for i in range(4)
    ]


def test_a_merges_poses_pair_no_scans_of_different_groups(tmp_path):
    write_scene(tmp_path / "site")
    scans = [{"name": f"C:\\site\\{n}.npy", "group": n // 3, "transform": TO_WORLD[n].tolist()} for n in range(5)]
    (tmp_path / "site/poses.json").write_text(json.dumps({"format": 1, "scans": scans}))
    pairs = Scans(places(tmp_path / "site")).pairs
    assert [pair.target.stem + pair.source.stem for pair in pairs] == ["01", "02", "12", "34"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"9.npy": np.eye(4).tolist()}, "lists 9.npy, which is not in its folder"),
        ({"1.npy": np.diag([1e3, 1e3, 1e3, 1]).tolist()}, "not a rigid 4 x 4 matrix"),
        ({"1.npy": "here"}, "not a matrix of numbers"),
        (
            {f"{n}.npy": invert_pose(pose).tolist() for n, pose in enumerate(TO_WORLD[:2])}
            | dict.fromkeys(["2.npy", "3.npy", "4.npy"]),
            "none of 1 pairs",
        ),
    ],
)
def test_bad_poses_are_named(tmp_path, changes, message):
    write_scene(tmp_path / "site", **changes)
    with pytest.raises((ValueError, OSError), match=message):
        Scans(places(tmp_path / "site"), min_overlap=0.5).describe()


def test_scenes_are_kept_apart_and_a_single_one_is_split_by_its_scans(tmp_path, caplog):
    for name in "abc":
        write_scene(tmp_path / "all" / name)
    data = ScansTraining(places(tmp_path / "all"), test_scenes="a")
    assert list(map(scenes, (*data.training_and_validation, data.pairs))) == [{"b"}, {"c"}, {"a"}]
    assert not caplog.text
    one = ScansTraining(places(tmp_path / "all/a"))
    assert [{pair.source.stem for pair in part} for part in (*one.training_and_validation, one.pairs)] == [
        {"1", "2"},
        {"3"},
        {"4"},
    ]
    assert "optimistic" in caplog.text
    with pytest.raises(ValueError, match="unknown test scene 'd'"):
        ScansTraining(places(tmp_path / "all"), test_scenes=["d"]).test_size()


def test_batches_hold_unequal_clouds_in_their_exact_pose_in_any_process(tmp_path):
    write_scene(tmp_path / "site")
    data = ScansTraining(places(tmp_path / "site"), augmentation={"noise": 0}, steps_per_epoch=3)
    loader = data.train_dataloader()
    batches = list(loader)
    for batch in batches:
        assert len(batch["source"][0]) != len(batch["source"][1])
        for source, target, pose in zip(*(batch[key] for key in ("source", "target", "pose")), strict=True):
            assert np.linalg.det(pose) == pytest.approx(1, abs=1e-5)
            assert (KDTree(target).query(apply_pose(pose.numpy(), source.numpy()))[0] < 1e-5).sum() > 5
    in_a_worker = pickle.loads(pickle.dumps(loader.dataset))
    np.testing.assert_array_equal(in_a_worker[2, 1]["source"], batches[2]["source"][1])


def test_without_augmentation_a_pair_is_only_centred():
    truth, nothing = invert_pose(TO_WORLD[0]) @ TO_WORLD[1], Augmentation(False, False, 0, 0, 0, 0)
    source, _, pose = nothing(SCANS[1], SCANS[0], truth, np.random.default_rng(0))
    np.testing.assert_allclose(np.sort(source, axis=0), np.sort(SCANS[1] - SCANS[1].mean(axis=0), axis=0), atol=1e-9)
    np.testing.assert_allclose(pose[:3, :3], truth[:3, :3], atol=1e-9)


def test_3dmatch_trains_on_its_training_split_or_else_on_tuning_scenes(tmp_path, caplog):
    write_3dmatch(tmp_path / "full", training=["7-scenes-heads", "7-scenes-office", SCENES["study"]])
    data = ThreeDMatchTraining(places(tmp_path / "full"))
    assert list(map(scenes, data.training_and_validation)) == [{"7-scenes-office"}, {"7-scenes-heads"}]
    assert (len(data.training_and_validation[0]), scenes(data.pairs), caplog.text) == (7, set(SCENES), "")
    write_3dmatch(tmp_path / "test only")
    data = ThreeDMatchTraining(places(tmp_path / "test only"))
    assert list(map(scenes, data.training_and_validation)) == [{"kitchen", "home_2"}, {"mit_lab"}]
    assert scenes(data.pairs) == {"home_1", "hotel_1", "hotel_2", "hotel_3", "study"}
    assert "no training split" in caplog.text


class SharedPoints:
    """Matches 30 points that two of these scans share, and 10 that lie far apart."""

    def match(self, source, target, seed=0):
        number = next(n for n, scan in enumerate(SCANS) if np.array_equal(scan, target))
        worlds = (apply_pose(TO_WORLD[n], SCANS[n]) for n in (number, number + 2))
        gaps, rows = KDTree(next(worlds)).query(next(worlds))
        shared, far = np.flatnonzero(gaps < 1e-9)[:30], np.flatnonzero(gaps > 0.5)[:10]
        return np.c_[np.r_[shared, far], rows[np.r_[shared, far]]]


@pytest.mark.parametrize("rotated", [True, False])
def test_matches_are_scored_and_est_log_is_in_the_benchmarks_frames(tmp_path, rotated):
    write_3dmatch(tmp_path / "3dmatch", ["study"])
    module, data = alignlab.build(
        ["experiment=3dmatch", f"data_dir={tmp_path}", "data.scenes=study", f"data.rotated={rotated}"]
    )
    assert np.array_equal(data.test_problem(0)["source"], SCANS[2]) != rotated
    samples = pd.DataFrame([module.scoring.score(SharedPoints(), data.test_problem(n)) | {"id": n} for n in range(2)])
    figures = module.scoring.summarise(samples)
    assert (figures["inlier_ratio"], figures["feature_match_recall"], figures["recall"]) == (0.75, 1, 1)
    assert max(figures["rotation_error_of_right"], figures["translation_error_of_right"]) < 1e-3
    data.write_results(samples, tmp_path / "run")
    written, truth = (
        redwood_entries((tmp_path / folder / "3DMatch" / SCENES["study"] / name).read_text())
        for folder, name in (("run", "est.log"), ("3dmatch", "gt.log"))
    )
    np.testing.assert_array_equal(written[0], truth[0])
    np.testing.assert_allclose(written[1], truth[1], atol=1e-4)


@pytest.mark.slow
def test_the_walk_through_from_a_descriptor_to_its_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweep_job, "run_in_worker", lambda job, folder, _: execute(job, folder))
    monkeypatch.setenv("ALIGNLAB_DATA", str(tmp_path))
    write_3dmatch(tmp_path / "3dmatch")
    page = (ROOT / "docs/descriptors.md").read_text(encoding="utf-8").split("\n## ")[1]
    for block in (block for block in fenced(page, r"\w+") if block.startswith("# mine/")):
        (file := Path(block.split()[1])).parent.mkdir(exist_ok=True)
        file.write_text(block)
    assert sum(len(block.splitlines()) for block in fenced(page, r"\w+")) < 60
    sweep, report = map(str.split, command_lines(page))
    small = ["seed=0,1", "budget=smoke", "data.test_pairs=2", "task.scoring.processes=1", "task.scoring.refine=false"]
    assert main([word for word in sweep if not word.startswith(("seed=", "budget="))] + small) == 0
    assert main(report) == 0
    table = pd.read_csv("paper/comparison.csv", index_col="model")
    assert table["runs"].to_dict() == {"fpfh": 2, "shells": 2}
    assert table.loc["shells", "test/inlier_ratio_ci95"] > 0
    assert 0 < table.loc["shells", "test/inlier_ratio_p"] <= 1
    assert r"feature\_match\_recall" in Path("paper/comparison.tex").read_text()
    assert len(list(Path("paper").glob("*shells*/3DMatch/*/est.log"))) == 4
