"""The pieces of `auto`, each against a slow and obvious way to get the same answer."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial import KDTree

from alignlab.core.poses import apply_pose, rms_radius
from alignlab.solvers.registration.contacts import nearest_rows, normal_equations
from alignlab.solvers.registration.descent import descend
from alignlab.solvers.registration.frames import principal_axes
from alignlab.solvers.registration.motions import PoseRuler, adjoints, from_twists, inverted
from alignlab.solvers.registration.sampling import thinned, voxel_means
from alignlab.solvers.registration.surface import make_surface
from alignlab.solvers.registration.twins import Coincidence
from alignlab.solvers.registration.voting import voted_poses

MIRROR = np.diag([-1.0, 1, 1, 1])


def test_voxel_means(shapes):
    points = shapes.rock(3_000)
    voxels = np.unique(np.floor(points / 0.2 + 0.5), axis=0, return_inverse=True)[1]
    expected = [points[voxels == voxel].mean(axis=0) for voxel in range(voxels.max() + 1)]
    assert np.allclose(np.sort(voxel_means(points, 0.2), axis=0), np.sort(expected, axis=0))
    assert 350 < len(thinned(points, 500, 0.001)[0]) <= 500


@pytest.mark.parametrize("name", ["rock", "box", "plane"])
def test_planes_are_those_of_an_eigendecomposition(shapes, name):
    surface = make_surface(getattr(shapes, name)(500), shapes.rng)
    variances, axes = np.linalg.eigh([np.cov(patch.T, bias=True) for patch in surface.points[surface.neighbours]])
    assert np.allclose(np.abs(np.vecdot(surface.normals, axes[:, :, 0])), 1)
    assert np.allclose(surface.roughness**2, variances[:, 0])


def test_the_grid_finds_nearest_points_within_its_reach(shapes):
    surface = make_surface(shapes.rock(2_000), shapes.rng)
    queries = shapes.noisy(shapes.rock(2_000), 0.05)
    assert np.mean(nearest_rows(surface, queries) == KDTree(surface.points).query(queries)[1]) > 0.98
    assert np.all(nearest_rows(surface, 5 * shapes.sphere(100)) == -1)


def test_twists(shapes):
    twists = shapes.rng.normal(size=(6, 6)) * np.array([0, 1e-9, 1e-4, 0.1, 1, 3])[:, None]
    for (x, y, z, *shift), pose in zip(twists, from_twists(twists), strict=True):
        generator = np.vstack([np.column_stack([[[0, -z, y], [z, 0, -x], [-y, x, 0]], shift]), np.zeros(4)])
        assert np.allclose(pose, expm(generator), atol=1e-10)
    poses = np.array([shapes.pose(), MIRROR @ shapes.pose()] * 3)
    carried = from_twists((adjoints(poses) @ twists[..., None])[..., 0])
    assert np.allclose(carried, poses @ from_twists(twists) @ inverted(poses))


def test_the_ruler_measures_rms_displacement(shapes):
    points, poses = shapes.rock(300) + 2, np.array([shapes.pose() for _ in range(3)])
    ruler = PoseRuler(principal_axes(points))
    expected = [np.sqrt(np.square(apply_pose(pose - poses[0], points)).sum(axis=1).mean()) for pose in poses]
    assert np.allclose(ruler.distances(poses, poses[0]) * rms_radius(points), expected)
    assert ruler.distinct(poses[[0, 0, 1, 0, 2]], 0.01, 5) == [0, 2, 4]


def test_normal_equations_of_a_cloud_on_itself(shapes):
    surface = make_surface(shapes.rock(200), shapes.rng)
    jacobians = np.array([np.hstack([np.cross(np.eye(3), point).T, np.eye(3)]) for point in surface.points])
    metrics = surface.normals[:, :, None] * surface.normals[:, None] + 0.3 * np.eye(3)
    (system,) = normal_equations(surface, surface, np.eye(4)[None], 200, True, 0.1, 0.3)
    assert np.allclose(system[:, :6], (jacobians.mT @ metrics @ jacobians).sum(axis=0))
    assert np.allclose(system[:, 6], 0)


@pytest.mark.parametrize("mirrored", [False, True])
def test_voting_comes_close_and_descent_arrives(shapes, mirrored):
    pose = shapes.pose() @ (MIRROR if mirrored else np.eye(4))
    moving, fixed = (make_surface(p, shapes.rng) for p in (shapes.rock(2_000), apply_pose(pose, shapes.rock(2_000))))
    ruler = PoseRuler(principal_axes(moving.points))
    best = voted_poses(moving, fixed, 400, 30, mirrored)[:1]
    assert ruler.distances(best, pose)[0] < 0.3
    assert ruler.distances(descend(moving, fixed, best, [0.2, 0.1, 0.05, 0.03], 2_000, 0.0, True), pose)[0] < 0.005


def test_coincidence_tells_shared_points_from_a_shared_surface(shapes):
    points = shapes.box(1_000)
    moving, same, other = (make_surface(shapes.noisy(p, 0.01), shapes.rng) for p in (points, points, shapes.box(1_000)))
    assert Coincidence(moving, same).significance(np.eye(4)[None])[0] > 10
    assert abs(Coincidence(moving, other).significance(np.eye(4)[None])[0]) < 4
