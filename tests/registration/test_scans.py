import json

import numpy as np
import pytest
from PIL import Image

import alignlab
from alignlab.core.errors import InputError, MissingDataError
from alignlab.core.poses import apply_pose, degrees_between, make_pose, mean_displacement, rms_radius
from alignlab.datamodules.procedural_shapes import procedural_shape
from alignlab.datamodules.scans import Scans
from alignlab.solvers.registration.auto import AutoRegistrar

POSE = make_pose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([1.0, 2, 3]))


def scans(data_dir, tmp_path, **settings):
    return Scans({"data_dir": str(data_dir), "cache_dir": str(tmp_path / "cache")}, **settings)


def write_list(folder, *pairs):
    entries = [{"source": source, "target": target, "T": pose.tolist()} for source, target, pose in pairs]
    (folder / "pairs.json").write_text(json.dumps({"pairs": entries}))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    points = procedural_shape(1, 800)
    np.save(folder / "a.npy", points)
    np.save(folder / "b.npy", apply_pose(POSE, points))
    write_list(folder, ("a.npy", "b.npy", POSE), ("b.npy", "b.npy", np.eye(4)))
    return folder


def test_the_source_is_moved_by_the_seed_and_the_pose_follows(folder, tmp_path):
    first, again, other = (scans(tmp_path, tmp_path, seed=seed).test_problem(0) for seed in (0, 0, 1))
    assert np.allclose(apply_pose(first["pose"], first["source"]), first["target"])
    assert first["tolerance"] == pytest.approx(rms_radius(first["target"]) / 10)
    assert np.array_equal(first["source"], again["source"])
    assert degrees_between(first["pose"], other["pose"]) > 1
    assert [scans(tmp_path, tmp_path, test_pairs=count).test_size() for count in (None, 1, 9)] == [2, 1, 2]


def test_depth_frames_use_the_intrinsics_beside_them(folder, tmp_path):
    Image.fromarray(np.array([[1000, 0], [65535, 2000]], dtype=np.uint16)).save(folder / "frame.png")
    np.savetxt(folder / "camera-intrinsics.txt", [[2, 0, 0.5], [0, 4, 1], [0, 0, 1]])
    write_list(folder, ("a.npy", "frame.png", POSE))
    assert np.allclose(scans(tmp_path, tmp_path).test_problem(0)["target"], [[-0.25, -0.25, 1], [0.5, 0, 2]])


def test_a_missing_set_says_what_to_provide(tmp_path):
    with pytest.raises(MissingDataError, match=r"cannot be downloaded; put pairs\.json.*scans$"):
        scans(tmp_path, tmp_path).test_size()


@pytest.mark.parametrize("text", ["{", "[]", '{"pairs": []}', '{"pairs": [{"source": "a", "target": "b", "T": [1]}]}'])
def test_a_bad_list_is_named(folder, tmp_path, text):
    (folder / "pairs.json").write_text(text)
    with pytest.raises(InputError, match=r"pairs\.json"):
        scans(tmp_path, tmp_path).test_size()


def test_the_experiment_scores_auto(folder, tmp_path):
    metrics = alignlab.run(["experiment=scans", f"data_dir={tmp_path}", f"output_dir={tmp_path / 'run'}"])
    assert metrics["test/recall"] == 1
    assert metrics["test/rmse"] < 1e-6


@pytest.mark.slow
def test_real_scans_of_every_kind(real_data, tmp_path):
    data = scans(real_data, tmp_path)
    for number in (1, 24, 34, 42, 47):
        problem = data.test_problem(number)
        result = AutoRegistrar().register(problem["source"], problem["target"])
        assert result.verdict == "sure"
        assert mean_displacement(result.transform, problem["pose"], problem["source"]) < problem["tolerance"]


def test_a_folder_of_sets_keeps_each_ones_rule_and_overlap(folder, tmp_path):
    (other := tmp_path / "lidar").mkdir()
    pair = {"source": "../scans/a.npy", "target": "../scans/b.npy", "T": POSE.tolist(), "overlap": 0.4}
    (other / "pairs.json").write_text(json.dumps({"right": {"degrees": 5, "distance": 2}, "pairs": [pair]}))
    places = {"data_dir": "", "cache_dir": "", "root": str(tmp_path)}
    data = Scans(places)
    lidar, plain = data.test_problem(0), data.test_problem(1)
    assert (data.test_size(), lidar["columns"], plain["rule"]) == (3, {"scene": "lidar", "overlap": 0.4}, None)
    near, far = (make_pose(np.eye(3), np.array([x, 0, 0])) @ lidar["pose"] for x in (1.9, 2.1))
    assert (lidar["rule"](near), lidar["rule"](far)) == (True, False)
    assert not data.pairs[0].rule(make_pose(np.eye(3), POSE[:3, 3]))
    assert Scans(places, right={"degrees": 1, "distance": 3}).test_problem(0)["rule"](far)
