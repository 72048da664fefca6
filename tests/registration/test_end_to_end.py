"""The command with its default method, from file to file."""

import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from alignlab import read_points
from alignlab.cli import main
from alignlab.core.poses import apply_pose, make_pose
from alignlab.datamodules.procedural_shapes import procedural_shape
from alignlab.io.clouds import Cloud, write_cloud

MAP_ORIGIN = np.array([386000.0, 5819000.0, 30.0])
POSE = make_pose(Rotation.from_rotvec([0.4, -0.2, 2.5]).as_matrix(), np.array([3.0, -2.0, 1.0]))


@pytest.fixture
def part():
    """A coarse model with no symmetry."""
    return trimesh.convex.convex_hull(np.random.default_rng(0).normal(size=(14, 3)) * [5, 3, 2])


@pytest.fixture
def register(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: main(["register", *words])


@pytest.mark.parametrize("output", ["out.laz", "out.ply", "out.pcd"])
def test_map_coordinates_are_right_to_a_millimetre(register, tmp_path, part, output):
    points = trimesh.sample.sample_surface(part, 3000, seed=0)[0]
    expected = apply_pose(POSE, points) + MAP_ORIGIN
    write_cloud(tmp_path / "a.las", Cloud(points + MAP_ORIGIN))
    np.savetxt("b.xyz", expected[::-1], fmt="%.4f")
    assert register("a.las", "b.xyz", "-o", output) == 0
    assert np.linalg.norm(read_points(output) - expected, axis=1).max() < 1e-3


def test_a_scan_in_millimetres_lands_on_a_coarse_model_in_metres(register, part):
    part.export("part.STL")
    points = trimesh.sample.sample_surface(part, 3000, seed=0)[0]
    np.save("scan.npy", apply_pose(POSE, points) * 1000)
    assert register("scan.npy", "part.STL", "--scale", "0.001", "-o", "out.csv") == 0
    assert np.linalg.norm(read_points("out.csv") - points, axis=1).max() < 0.01


def test_two_real_scans_take_their_published_pose(register, real_data, capsys):
    pair = json.loads((real_data / "scans/pairs.json").read_text())["pairs"][0]
    source, target = (real_data / "scans" / pair[role] for role in ("source", "target"))
    assert register(str(source), str(target), "--json") == 0
    difference = np.array(json.loads(capsys.readouterr().out)["transform"]) - pair["T"]
    assert np.abs(apply_pose(difference, read_points(source))).max() < 1e-3


@pytest.mark.parametrize("command", ["register", "merge"])
def test_a_method_of_ones_own_is_found_in_its_config_folder(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (models := tmp_path / "mine/model").mkdir(parents=True)
    (models / "counting.yaml").write_text(f"task: registration\n_target_: {__name__}.CountingEstimator\n")
    monkeypatch.setattr(CountingEstimator, "calls", 0)
    for name in "ab":
        np.save(name, procedural_shape(1, 600))
    assert main([command, "a.npy", "b.npy", "--method", "counting"]) == 1
    assert "counting" in capsys.readouterr().err
    assert main([command, "a.npy", "b.npy", "--method", "counting", "--config-dir", "mine"]) == 0
    assert CountingEstimator.calls == 1


class CountingEstimator:
    calls = 0

    def estimate(self, source, target, seed=0):
        CountingEstimator.calls += 1
        return np.eye(4)
