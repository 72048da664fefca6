import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial import KDTree

from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, mean_displacement
from alignlab.solvers.registration.fgr import Fgr, compatible_triples, graduated_fit, reciprocal_matches
from alignlab.solvers.registration.geometry.fpfh import fpfh
from alignlab.solvers.registration.icp import Icp
from alignlab.solvers.registration.principal_axes import PrincipalAxes


@pytest.mark.parametrize("metric", ["point", "plane"])
def test_icp_is_exact_nearby_and_lost_far_off(shapes, metric):
    target = shapes.rock(800)
    near, far = (shapes.displaced(target, degrees, 0.1) for degrees in (20, 170))
    errors = [mean_displacement(Icp(metric).estimate(source, target), pose, source) for source, pose in (near, far)]
    assert errors[0] < 1e-6
    assert errors[1] > 0.5


def test_icp_ignores_matches_beyond_its_distance(shapes):
    target = shapes.rock(800)
    source, pose = shapes.displaced(np.vstack([target, shapes.rock(200) + 5]), 2, 0.01)
    assert mean_displacement(Icp(max_distance=0.2).estimate(source, target), pose, source) < 1e-6
    assert mean_displacement(Icp().estimate(source, target), pose, source) > 0.1


@pytest.mark.parametrize(("solver", "within"), [(PrincipalAxes(), 0.01), (Fgr(), 0.03)])
@pytest.mark.parametrize("unit", [1, 1000])
def test_global_methods_undo_any_rotation(shapes, solver, within, unit):
    for variety in range(3):
        clean = shapes.rock(800, variety)
        source, pose = shapes.displaced(unit * shapes.noisy(clean))
        found = solver.estimate(source, unit * shapes.noisy(clean))
        assert mean_displacement(found, pose, source) < within * unit


@pytest.mark.parametrize("solver", [Icp(), Icp("plane"), PrincipalAxes(), Fgr()])
@pytest.mark.parametrize(("name", "count"), [("rock", 3), ("plane", 200)])
def test_poor_clouds_still_give_a_rotation(shapes, solver, name, count):
    rotation = solver.estimate(getattr(shapes, name)(count), getattr(shapes, name)(count))[:3, :3]
    assert np.allclose(rotation @ rotation.T, np.eye(3))
    assert np.linalg.det(rotation) > 0


def test_fpfh_matches_its_definition(shapes):
    tree, radius = KDTree(shapes.rock(60)), 0.7
    normals = shapes.sphere(60)
    neighbours = [[j for j in rows if j != i] for i, rows in enumerate(tree.query_ball_point(tree.data, radius))]
    own = np.zeros((60, 3, 11))
    for i, rows in enumerate(neighbours):
        for j in rows:
            line = (tree.data[j] - tree.data[i]) / np.linalg.norm(tree.data[j] - tree.data[i])
            u, other = normals[i], normals[j]
            if abs(u @ line) < abs(other @ line):
                u, other, line = other, u, -line
            v = np.cross(line, u) / np.linalg.norm(np.cross(line, u))
            angles = v @ other, u @ line, np.arctan2(np.cross(u, v) @ other, u @ other) / np.pi
            own[i, range(3), [int((angle + 1) * 5.5) for angle in angles]] += 1 / len(rows)
    expected = own.copy()
    for i, rows in enumerate(neighbours):
        if rows:
            expected[i] += np.average(own[rows], 0, 1 / np.linalg.norm(tree.data[rows] - tree.data[i], axis=1))
    assert np.allclose(fpfh(tree, normals, radius), expected.reshape(60, 33))


def test_only_mutual_matches_survive():
    rows, columns = reciprocal_matches(np.array([[0.0], [1.0], [5.0]]), np.array([[4.0], [0.9], [9.0]]))
    assert (rows.tolist(), columns.tolist()) == ([1, 2], [1, 0])


def test_the_tuple_test_drops_false_matches_and_the_cost_ignores_the_rest(shapes):
    sources, pose = shapes.rock(300), shapes.pose(120)
    targets = apply_pose(pose, np.vstack([sources[:100], shapes.rock(200)]))
    assert np.mean(compatible_triples(sources, targets, 0.9, shapes.rng) < 100) > 0.75
    assert mean_displacement(graduated_fit(sources, targets, 3, 0.02, 64), pose, sources) < 0.002


@pytest.mark.parametrize(
    ("method", "settings"),
    [(Icp, {"metric": "planes"}), (Icp, {"iterations": 0}), (Icp, {"max_distance": "far"}), (Fgr, {"voxel": 0})],
)
def test_bad_settings_are_named(method, settings):
    with pytest.raises(InputError, match=f"model.{next(iter(settings))}"):
        method(**settings)


@pytest.mark.slow
def test_solvers_load_no_framework():
    code = "import sys; from alignlab.solvers.registration import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "alignlab.solvers.registration.auto.ppf" in loaded
    assert not {"torch", "pytorch_lightning", "hydra"} & set(loaded)
