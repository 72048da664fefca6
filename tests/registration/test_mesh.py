"""Registration onto a surface: meshes, thin walls, and the stable part. Lengths are in millimetres."""

import numpy as np
import pytest
import trimesh

import alignlab
from alignlab.core.poses import apply_pose, invert_pose
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.solvers.registration import AutoRegistrar
from benchmarks import parts
from benchmarks.inspection import pose_error


class Case:
    """A bracket with walls of 1 mm, and a one-sided scan of it in a frame of its own."""

    def __init__(self):
        self.rng = rng = np.random.default_rng(11)
        self.mesh = parts.bracket(rng)
        self.points, self.pose = parts.scan(self.mesh, rng, rays=180), parts.random_pose(rng)
        self.scan, self.part = apply_pose(invert_pose(self.pose), self.points), mesh_cloud(*self.mesh)

    def error(self, pose):
        return np.linalg.norm(apply_pose(pose, self.scan) - self.points, axis=1).max()


@pytest.fixture
def case():
    return Case()


def test_a_scan_lands_on_the_right_face_of_a_damaged_mesh_to_its_noise(case):
    vertices, triangles = case.mesh
    flipped = np.where(case.rng.random((len(triangles), 1)) < 0.3, triangles[:, ::-1], triangles)
    result = alignlab.register(case.scan, mesh_cloud(vertices, np.vstack([flipped, triangles[::3], [[0, 0, 9]]])))
    assert (result.verdict, result.alternatives) == ("sure", ())
    assert case.error(result.transform) < 0.02
    assert result.residual == pytest.approx(parts.NOISE, rel=0.1)
    assert result.confidence > 0.9
    assert result.changed < 0.002


def test_a_mesh_may_be_the_source_and_in_another_unit(case):
    result = alignlab.register(mesh_cloud(case.mesh.vertices / 1000, case.mesh.triangles), case.scan, scale=1000)
    assert result.verdict == "sure"
    assert case.error(np.linalg.inv(result.transform @ np.diag([1e-3, 1e-3, 1e-3, 1]))) < 0.02
    assert 0.2 < result.overlap <= 1


def test_a_moved_part_does_not_drag_the_rest_and_is_measured(case):
    is_moved = case.points[:, 1] > np.quantile(case.points[:, 1], 0.65)
    scan = apply_pose(invert_pose(case.pose), case.points + np.outer(is_moved, [1.6, 1.1, -0.5]))
    comparison = alignlab.compare(scan, case.part, tolerance=0.1, register=True)
    assert case.error(comparison.registration.transform) < 0.05
    assert 0.15 < comparison.registration.changed < 0.36
    assert np.abs(comparison.distances[~is_moved]).max() < 0.12


@pytest.mark.slow
@pytest.mark.parametrize(("make", "seed"), [(parts.bracket, [2, 0]), (parts.flange, [4, 4])])
def test_a_moved_part_makes_no_wrong_pose_sure(make, seed):
    """Most of this bracket fits in a wrong pose, and all that fixes this flange's angle has moved."""
    rng = np.random.default_rng(seed)
    mesh = make(rng)
    points, pose, (side, shift) = parts.scan(mesh, rng), parts.random_pose(rng), rng.normal(size=(2, 3))
    is_moved = points @ side > np.quantile(points @ side, 0.65)
    scan = apply_pose(invert_pose(pose), points + np.outer(is_moved, 2 * shift / np.linalg.norm(shift)))
    result = alignlab.register(scan, mesh_cloud(*mesh))
    errors = [
        np.abs(apply_pose(each, scan) - points)[~is_moved].max() for each in (result.transform, *result.alternatives)
    ]
    assert min(errors) < 0.1


@pytest.mark.slow
def test_a_scan_of_the_wrong_size_is_not_sure(case):
    result = alignlab.register(1.03 * case.scan, case.part)
    assert result.verdict == "failed"
    assert "--scale 0.97" in result.reason


@pytest.mark.slow
def test_an_unknown_scale_is_fitted_on_the_triangles():
    rng = np.random.default_rng([2, 5])
    mesh = parts.block(rng)
    result = alignlab.register(1.03 * parts.scan(mesh, rng, rays=120), mesh_cloud(*mesh), scale="auto")
    assert result.scale == pytest.approx(1 / 1.03, rel=1e-4)
    assert result.residual == pytest.approx(parts.NOISE, rel=0.1)


def corner_of_a_box(half_sides, count=1500):
    """The box, and a scan of its three faces that meet at one corner."""
    rng, box = np.random.default_rng(0), trimesh.creation.box(2 * np.array(half_sides))
    points = rng.uniform(-1, 1, (count, 3))
    points[np.arange(count), np.arange(count) % 3] = 1
    return box, points * half_sides + rng.normal(0, parts.NOISE, (count, 3))


def test_a_symmetric_part_is_ambiguous_and_keeps_a_true_guess():
    box, points = corner_of_a_box([100, 60, 25])
    mesh, pose = parts.Mesh(np.array(box.vertices), np.array(box.faces)), parts.random_pose(np.random.default_rng(0))
    result = alignlab.register(apply_pose(invert_pose(pose), points), box, init=pose)
    assert (result.verdict, len(result.alternatives)) == ("ambiguous", 3)
    assert result.confidence == pytest.approx(1 / 4, abs=0.02)
    assert np.abs(apply_pose(result.transform @ invert_pose(pose), points) - points).max() < 0.02
    for alternative in result.alternatives:
        error, is_symmetry = pose_error(mesh, points, alternative @ invert_pose(pose))
        assert is_symmetry
        assert error < 0.05


def test_a_scan_that_can_slide_names_the_direction_and_stays_put():
    box, points = corner_of_a_box([200, 60, 25], count=6000)
    points = points[np.abs(points[:, 0]) < 60]
    result = alignlab.register(points, box, init=np.eye(4))
    assert result.verdict == "ambiguous"
    (free,) = result.free_directions
    assert (free.kind, abs(free.axis[0])) == ("slide", pytest.approx(1, abs=1e-3))
    assert np.abs(apply_pose(result.transform, points) - points).max() < 0.02


def test_a_gently_curved_surface_fixes_the_pose_by_its_many_points():
    rng, grid = np.random.default_rng(0), np.arange(40**2).reshape(40, 40)
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 200, 40)] * 2))
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=-1).reshape(-1, 4)
    panel = mesh_cloud(np.column_stack([x, y, 5 * np.sin(x / 21 + y * y / 9000) * np.cos(y / 27)]), quads)
    points, pose = panel.surface_points(8000), parts.random_pose(rng)
    points = points[(np.abs(points[:, :2] - 100) < 80).all(axis=1)]
    result = alignlab.register(apply_pose(invert_pose(pose), points + rng.normal(0, 0.02, points.shape)), panel)
    assert result.verdict == "sure"
    assert np.abs(apply_pose(result.transform @ invert_pose(pose), points) - points).max() < 0.02


@pytest.mark.slow
def test_another_shape_fails(case, shapes):
    assert alignlab.register(60 * shapes.rock(3000), case.part).verdict == "failed"


@pytest.mark.slow
def test_a_dense_cloud_of_a_thin_wall_is_met_on_the_right_face(case):
    result = alignlab.register(case.scan, case.part.surface_points(200_000))
    assert result.verdict != "failed"
    assert case.error(result.transform) < 0.1


def test_the_stable_part_of_two_clouds_is_fitted_and_an_unchanged_pair_is_left_alone(shapes):
    source, target = (shapes.noisy(60 * shapes.rock(count), 0.05) for count in (6000, 20_000))
    is_moved = source[:, 0] > np.quantile(source[:, 0], 0.65)
    changed, plain = source + np.outer(is_moved, [1.2, 1.1, 1.16]), AutoRegistrar(settings={"without": "stable_part"})
    result, dragged = (each.register(changed, target) for each in (AutoRegistrar(), plain))
    assert np.abs(apply_pose(result.transform, source) - source).max() < 0.05
    assert np.abs(apply_pose(dragged.transform, source) - source).max() > 0.1
    assert result.changed == pytest.approx(0.35, abs=0.06)

    result = AutoRegistrar().register(source, target)
    assert np.array_equal(result.transform, plain.register(source, target).transform)
    assert result.changed < 0.03
