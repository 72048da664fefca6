"""The pieces of `auto`, each against a slow and obvious way to get the same answer."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial import KDTree

from alignlab.core.poses import apply_pose, rms_radius
from alignlab.solvers.registration.auto.ppf import ppf_poses
from alignlab.solvers.registration.auto.shared_points import SharedPointTest
from alignlab.solvers.registration.geometry.axes import fit_axes
from alignlab.solvers.registration.geometry.correspondences import nearest_rows, normal_equations
from alignlab.solvers.registration.geometry.downsample import voxel_downsample, voxel_downsample_to
from alignlab.solvers.registration.geometry.point_to_plane import robust_icp
from alignlab.solvers.registration.geometry.se3 import PoseMetric, adjoints, from_twists, inverted
from alignlab.solvers.registration.geometry.surface import make_surface

MIRROR = np.diag([-1.0, 1, 1, 1])
surface_of = partial(make_surface, neighbour_count=12, isolation_limit=5)


def test_voxel_downsampling(shapes):
    points = shapes.rock(3_000)
    voxels = np.unique(np.floor(points / 0.2 + 0.5), axis=0, return_inverse=True)[1]
    expected = [points[voxels == voxel].mean(axis=0) for voxel in range(voxels.max() + 1)]
    assert np.allclose(np.sort(voxel_downsample(points, 0.2), axis=0), np.sort(expected, axis=0))
    assert 350 < len(voxel_downsample_to(points, 500, 0.001)[0]) <= 500


@pytest.mark.parametrize("name", ["rock", "box", "plane"])
def test_planes_are_those_of_an_eigendecomposition(shapes, name):
    surface = surface_of(getattr(shapes, name)(500), shapes.rng)
    variances, axes = np.linalg.eigh([np.cov(patch.T, bias=True) for patch in surface.points[surface.neighbours]])
    assert np.allclose(np.abs(np.vecdot(surface.normals, axes[:, :, 0])), 1)
    assert np.allclose(surface.roughness**2, variances[:, 0])


def test_the_grid_finds_nearest_points_within_its_range(shapes):
    surface = surface_of(shapes.rock(2_000), shapes.rng)
    queries = shapes.noisy(shapes.rock(2_000), 0.05)
    assert np.mean(nearest_rows(surface, queries) == KDTree(surface.points).query(queries)[1]) > 0.98
    assert np.all(nearest_rows(surface, 5 * shapes.sphere(100)) == -1)


def test_twists(shapes):
    twists = shapes.rng.normal(size=(6, 6)) * np.array([0, 1e-9, 1e-4, 0.1, 1, 3])[:, None]
    for (x, y, z, *translation), pose in zip(twists, from_twists(twists), strict=True):
        generator = np.vstack([np.column_stack([[[0, -z, y], [z, 0, -x], [-y, x, 0]], translation]), np.zeros(4)])
        assert np.allclose(pose, expm(generator), atol=1e-10)
    poses = np.array([shapes.pose(), MIRROR @ shapes.pose()] * 3)
    conjugated = from_twists((adjoints(poses) @ twists[..., None])[..., 0])
    assert np.allclose(conjugated, poses @ from_twists(twists) @ inverted(poses))


def test_the_pose_metric_is_the_rms_displacement(shapes):
    points, poses = shapes.rock(300) + 2, np.array([shapes.pose() for _ in range(3)])
    metric = PoseMetric(fit_axes(points))
    expected = [np.sqrt(np.square(apply_pose(pose - poses[0], points)).sum(axis=1).mean()) for pose in poses]
    assert np.allclose(metric.distances(poses, poses[0]) * rms_radius(points), expected)
    assert metric.distinct(poses[[0, 0, 1, 0, 2]], 0.01, 5) == [0, 2, 4]


def test_normal_equations_of_a_cloud_on_itself(shapes):
    surface = surface_of(shapes.rock(200), shapes.rng)
    jacobians = np.array([np.hstack([np.cross(np.eye(3), point).T, np.eye(3)]) for point in surface.points])
    metrics = surface.normals[:, :, None] * surface.normals[:, None] + 0.3 * np.eye(3)
    (system,) = normal_equations(
        surface, surface, np.eye(4)[None], samples=200, kernel_scale=0.1, point_to_point_weight=0.3
    )
    assert np.allclose(system[:, :6], (jacobians.mT @ metrics @ jacobians).sum(axis=0))
    assert np.allclose(system[:, 6], 0)


@pytest.mark.parametrize("mirrored", [False, True])
def test_voting_comes_close_and_icp_converges(shapes, mirrored):
    pose = shapes.pose() @ (MIRROR if mirrored else np.eye(4))
    moving, fixed = (surface_of(p, shapes.rng) for p in (shapes.rock(2_000), apply_pose(pose, shapes.rock(2_000))))
    metric = PoseMetric(fit_axes(moving.points))
    best = ppf_poses(moving, fixed, 400, 30, mirrored=mirrored)[:1]
    assert metric.distances(best, pose)[0] < 0.3
    refined = robust_icp(moving, fixed, best, kernel_scales=[0.2, 0.1, 0.05, 0.03], samples=2_000)
    assert metric.distances(refined, pose)[0] < 0.005


def test_shared_points_are_told_from_a_shared_surface(shapes):
    points = shapes.box(1_000)
    moving, same, other = (surface_of(shapes.noisy(p, 0.01), shapes.rng) for p in (points, points, shapes.box(1_000)))
    assert SharedPointTest(moving, same).z_scores(np.eye(4)[None])[0] > 10
    assert abs(SharedPointTest(moving, other).z_scores(np.eye(4)[None])[0]) < 4
