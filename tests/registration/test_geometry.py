"""The geometric building blocks, each against a slow and obvious way to get the same answer."""

from functools import partial

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.spatial import KDTree

from alignlab.core.poses import apply_pose, invert_pose, make_pose, mean_displacement, procrustes, rms_radius
from alignlab.solvers.registration.auto.learned.shared_points import SharedPointTest
from alignlab.solvers.registration.auto.ppf import OrientedPoints, PairTable
from alignlab.solvers.registration.geometry.axes import fit_axes
from alignlab.solvers.registration.geometry.correspondences import find_correspondences, nearest_rows, point_to_plane
from alignlab.solvers.registration.geometry.downsample import voxel_downsample, voxel_downsample_to
from alignlab.solvers.registration.geometry.gauss_newton import Motions, gauss_newton, normal_equations, onto_planes
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.se3 import PoseMetric, adjoints, from_twists
from alignlab.solvers.registration.geometry.surfels import make_surfels

MIRROR = np.diag([-1.0, 1, 1, 1])
surface_of = partial(make_surfels, neighbour_count=12, isolation_limit=5)


def robust_icp(moving, fixed, poses, kernel_scales, samples, min_information=0.0):
    residual = partial(point_to_plane, moving, fixed, samples=samples, two_way=True)
    return gauss_newton([residual], poses, kernel_scales, Motions.rigid(moving.points), min_information)


def test_voxel_downsampling(shapes):
    points = shapes.rock(3_000)
    voxels = np.unique(np.floor(points / 0.2 + 0.5), axis=0, return_inverse=True)[1]
    expected = [points[voxels == voxel].mean(axis=0) for voxel in range(voxels.max() + 1)]
    assert np.allclose(sorted(voxel_downsample(points, 0.2).tolist()), sorted(np.array(expected).tolist()))
    assert 350 < len(voxel_downsample_to(points, 500, 0.001)[0]) <= 500


@pytest.mark.parametrize("name", ["rock", "box", "plane"])
def test_planes_are_those_of_an_eigendecomposition(shapes, name):
    surface = surface_of(getattr(shapes, name)(500), shapes.rng)
    variances, axes = np.linalg.eigh([np.cov(patch.T, bias=True) for patch in surface.points[surface.neighbours]])
    assert np.allclose(np.abs(np.vecdot(surface.normals, axes[:, :, 0])), 1)
    assert np.allclose(surface.roughness**2, variances[:, 0])


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_planes_do_not_depend_on_the_unit(shapes, unit):
    points = shapes.rock(200)
    rows = KDTree(points).query(points, 10)[1]
    (normals, roughness), (scaled_normals, scaled_roughness) = fit_planes(points, rows), fit_planes(unit * points, rows)
    assert np.allclose(np.abs(np.vecdot(normals, scaled_normals)), 1)
    assert np.allclose(scaled_roughness / unit, roughness)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 2, 3), (0, 0, 0)])
def test_the_normal_of_a_line_is_at_right_angles_to_it(direction):
    (normal,), _ = fit_planes(np.outer(np.arange(6.0), direction), np.arange(6)[None])
    assert (np.linalg.norm(normal), normal @ direction) == pytest.approx((1, 0), abs=1e-6)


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
    assert np.allclose(invert_pose(poses), np.linalg.inv(poses))
    conjugated = from_twists((adjoints(poses) @ twists[..., None])[..., 0])
    assert np.allclose(conjugated, poses @ from_twists(twists) @ invert_pose(poses))


def test_the_pose_metric_is_the_rms_displacement(shapes):
    points, poses = shapes.rock(300) + 2, np.array([shapes.pose() for _ in range(3)])
    metric = PoseMetric(fit_axes(points))
    expected = [np.sqrt(np.square(apply_pose(pose - poses[0], points)).sum(axis=1).mean()) for pose in poses]
    assert np.allclose(metric.distances(poses, poses[0]) * rms_radius(points), expected)
    assert metric.distinct(poses[[0, 0, 1, 0, 2]], 0.01) == [0, 2, 4]


@pytest.mark.parametrize("point_to_point_weight", [0.0, 0.3])
def test_correspondences_and_normal_equations_follow_their_definitions(shapes, point_to_point_weight):
    moving, fixed = (surface_of(shapes.rock(300), shapes.rng) for _ in range(2))
    pose, scale = shapes.pose(5, 0.05), 0.1
    points = apply_pose(pose, moving.points)
    rows = nearest_rows(fixed, points)
    offsets, rotated = fixed.points[rows] - points, moving.normals @ pose[:3, :3].T
    cosines = np.vecdot(rotated, fixed.normals[rows])
    normals = np.sign(cosines)[:, None] * rotated + fixed.normals[rows]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    residuals, tangential = np.vecdot(offsets, normals), np.linalg.norm(np.cross(offsets, normals), axis=1)
    found = find_correspondences(moving, fixed, pose[None], samples=300)
    assert np.allclose(np.vstack(found), [rows, residuals, tangential, cosines], atol=1e-6)

    misfits = (residuals / scale) ** 2 + tangential**2 / (scale**2 + 2 * fixed.spacings[rows] ** 2)
    metrics = normals[:, :, None] * normals[:, None] + point_to_point_weight * np.eye(3)
    metrics *= ((cosines / (1 + misfits)) ** 2)[:, None, None]
    jacobians = pose[:3, :3] @ [np.hstack([np.cross(np.eye(3), point).T, np.eye(3)]) for point in moving.points]
    expected = (jacobians.mT @ metrics @ np.dstack([jacobians, offsets])).sum(axis=0)
    (system,) = point_to_plane(
        moving, fixed, pose[None], scale, samples=300, point_to_point_weight=point_to_point_weight
    )
    assert np.allclose(np.delete(system[:6], 6, axis=1), expected)


@pytest.mark.parametrize(("unit", "place"), [(1, 0), (1e-30, 0), (10, 5e6)])
def test_fitting_to_planes_ignores_sliding(shapes, unit, place):
    points, normals = unit * shapes.rock(200) + place, shapes.sphere(200)
    offset = make_pose(np.eye(3), np.full(3, place))
    pose = offset @ shapes.pose(3, 0.05 * unit) @ invert_pose(offset)
    matches, found = apply_pose(pose, points) + unit * np.cross(normals, shapes.sphere(200)), np.eye(4)
    for _ in range(8):
        found = onto_planes(apply_pose(found, points), matches, normals, unit) @ found
    assert mean_displacement(found, pose, points) < 1e-8 * unit


@pytest.mark.parametrize("factor", [None, 1.2])
def test_gauss_newton_finds_the_closed_form_optimum_within_its_motions(shapes, factor):
    points = shapes.rock(100) + 0.5
    matches = shapes.noisy(apply_pose(shapes.pose(20, 0.2), (factor or 1.1) * points), 0.05)

    def along(axis, poses, _):
        values = points @ poses[0, axis, :3] + poses[0, axis, 3] - matches[:, axis]
        return normal_equations(points, poses[0, axis, :3], values, 1)[None]

    motions = Motions.rigid(points).with_scale() if factor else Motions.rigid(points)
    (found,) = gauss_newton([partial(along, axis) for axis in range(3)], np.eye(4)[None], [1] * 30, motions)
    # Umeyama's solution: the rotation is that of Procrustes, whatever the scale.
    rotation, centred = procrustes(points, matches)[:3, :3], points - points.mean(axis=0)
    scale = np.vdot(centred @ rotation.T, matches) / np.vdot(centred, centred) if factor else 1
    assert np.allclose(apply_pose(found, points), scale * centred @ rotation.T + matches.mean(axis=0), atol=1e-7)


def test_a_step_is_as_long_as_the_rms_displacement_that_it_makes(shapes):
    points, steps = shapes.rock(300) + 2, 1e-5 * shapes.rng.normal(size=(4, 6))
    motions = Motions.rigid(points, min_width=0)
    shifts = [np.sqrt(np.square(apply_pose(pose, points) - points).sum(axis=1).mean()) for pose in motions.poses(steps)]
    assert shifts == pytest.approx(np.linalg.norm(steps, axis=1), rel=1e-4)
    assert np.allclose(motions.steps(motions.poses(steps)), steps, atol=1e-12)


def test_icp_leaves_degenerate_directions_alone_when_told_to(shapes):
    moving, fixed = (surface_of(shapes.noisy(shapes.plane(1_000)), shapes.rng) for _ in range(2))
    start = make_pose(np.eye(3), np.array([0.05, 0, 0.03]))
    free, frozen = (
        robust_icp(moving, fixed, start[None], kernel_scales=[0.05] * 5, samples=500, min_information=threshold)[0]
        for threshold in (0, 0.01)
    )
    assert frozen[:3, 3] == pytest.approx([0.05, 0, 0], abs=5e-4)
    assert np.linalg.norm(free[:2, 3] - start[:2, 3]) > 1e-3


@pytest.mark.parametrize("mirrored", [False, True])
def test_voting_comes_close_and_icp_converges(shapes, mirrored):
    pose = shapes.pose() @ (MIRROR if mirrored else np.eye(4))
    moving, fixed = (surface_of(p, shapes.rng) for p in (shapes.rock(2_000), apply_pose(pose, shapes.rock(2_000))))
    metric = PoseMetric(fit_axes(moving.points))
    table = PairTable(OrientedPoints(*fixed[:2]), 800, 800, step=0.15)
    poses, votes = table.vote(OrientedPoints(*moving[:2]), slice(30), 400, peaks=1, mirrored=mirrored)
    best = poses[[votes.argmax()]]
    assert metric.distances(best, pose)[0] < 0.3
    refined = robust_icp(moving, fixed, best, kernel_scales=[0.2, 0.1, 0.05, 0.03], samples=2_000)
    assert metric.distances(refined, pose)[0] < 0.005


def test_shared_points_are_told_from_a_shared_surface(shapes):
    points = shapes.box(1_000)
    moving, same, other = (surface_of(shapes.noisy(p, 0.01), shapes.rng) for p in (points, points, shapes.box(1_000)))
    assert SharedPointTest(moving, same).z_scores(np.eye(4)[None])[0] > 10
    assert abs(SharedPointTest(moving, other).z_scores(np.eye(4)[None])[0]) < 4
