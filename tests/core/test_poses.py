import numpy as np
import pytest
import torch
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from alignlab.core import poses, torch_poses


@pytest.mark.parametrize("seed", range(10))
def test_procrustes_agrees_with_scipy_even_for_mirror_images(seed):
    rng = np.random.default_rng(seed)
    source, weights = rng.normal(size=(12, 3)), rng.random(12)
    target = source * [1, 1, (-1) ** seed] @ Rotation.random(rng=rng).as_matrix() + rng.normal(size=(12, 3)) * 0.1 + 5
    source_mean, target_mean = (np.average(cloud, axis=0, weights=weights) for cloud in (source, target))
    rotation = Rotation.align_vectors(target - target_mean, source - source_mean, weights)[0].as_matrix()
    expected = poses.make_pose(rotation, target_mean - rotation @ source_mean)

    np.testing.assert_allclose(poses.procrustes(source, target, weights), expected, atol=1e-9)
    for dtype, tolerance in ((torch.float64, 1e-9), (torch.float32, 1e-3)):
        found = torch_poses.procrustes(*(torch.tensor(array, dtype=dtype) for array in (source, target, weights)))
        np.testing.assert_allclose(found, expected, atol=tolerance)


@pytest.mark.parametrize("values", [(3, 2, 1), (1, 1, 1), (2, 2, 0), (3, 2, -1)])
def test_rotation_gradient_is_right_at_equal_singular_values(values):
    left, right = torch.tensor(Rotation.random(2, rng=0).as_matrix())
    matrix = left @ torch.diag(torch.tensor(values, dtype=torch.float64)) @ right
    assert torch.autograd.gradcheck(torch_poses.nearest_rotation, matrix.requires_grad_())


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_nearest_rotation_is_the_svds(scale):
    matrices = scale * np.random.default_rng(0).normal(size=(200, 3, 3))
    left, _, right = np.linalg.svd(matrices)
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    for in_training in (False, True):
        found = torch_poses.nearest_rotation(torch.tensor(matrices, requires_grad=in_training))
        np.testing.assert_allclose(found.detach(), left @ right, atol=1e-10)


def test_rotations_from_vectors_are_scipys():
    vectors = np.vstack([np.random.default_rng(0).normal(size=(20, 3)), [[0, 0, 0], [0, np.pi, 0], [1e-9, 0, 0]]])
    expected = Rotation.from_rotvec(vectors).as_matrix()
    np.testing.assert_allclose(torch_poses.rotation_from_vector(torch.tensor(vectors)), expected, atol=1e-14)


@pytest.mark.parametrize("values", [(0, 0, 0), (1, 0, 0), (1, 1, -1)])
def test_undetermined_rotation_is_proper_with_a_finite_gradient(values):
    matrix = torch.diag(torch.tensor(values, dtype=torch.float64)).requires_grad_()
    rotation = torch_poses.nearest_rotation(matrix)
    (rotation * torch.arange(9).view(3, 3)).sum().backward()
    assert torch.linalg.det(rotation).item() == pytest.approx(1)
    assert matrix.grad.isfinite().all()


@pytest.mark.parametrize("degrees", [1e-6, 0.5, 90, 179.999])
def test_degrees_between(degrees):
    start = Rotation.random(rng=1)
    turned = start * Rotation.from_rotvec(np.array([2, -1, 2]) / 3 * degrees, degrees=True)
    first, second = (poses.make_pose(rotation.as_matrix(), np.ones(3)) for rotation in (start, turned))
    assert poses.degrees_between(first, second) == pytest.approx(degrees, rel=1e-6)


def test_mean_displacement_of_a_half_turn_is_the_diameter():
    angles = np.linspace(0, 6, 20)
    ring = np.column_stack([np.cos(angles), np.sin(angles), angles])
    assert poses.mean_displacement(np.diag([-1.0, -1, 1, 1]), np.eye(4), ring) == pytest.approx(2)


def test_twists_and_inverses_over_a_batch_shape():
    twists = torch.randn(2, 3, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    found = torch_poses.pose_from_twist(twists)
    (x, y, z), shift = twists[1, 2, :3].tolist(), twists[1, 2, 3:].tolist()
    expected = expm(np.array([[0, -z, y, shift[0]], [z, 0, -x, shift[1]], [-y, x, 0, shift[2]], [0, 0, 0, 0]]))
    np.testing.assert_allclose(found[1, 2], expected, atol=1e-9)
    np.testing.assert_allclose(torch_poses.invert_pose(found), np.linalg.inv(found.numpy()), atol=1e-9)
    np.testing.assert_allclose(poses.invert_pose(expected), np.linalg.inv(expected), atol=1e-9)
