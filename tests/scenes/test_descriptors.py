import cv2
import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from alignlab.datamodules.procedural_scenes import draw_scene
from alignlab.solvers.scenes.stages.dense_sift import MIRRORED, DenseSift, grid_descriptors
from alignlab.solvers.scenes.stages.mixture import Mixture
from alignlab.solvers.scenes.stages.sift import DogSift, condition_numbers, unit_descriptors
from alignlab.solvers.scenes.stages.sizing import at_working_size

TOWN = draw_scene("town", 0).astype(np.float32) / 255


def test_the_condition_number_is_that_of_the_weighted_window():
    along_x, along_y = (cv2.Sobel(TOWN, cv2.CV_64F, dx, 1 - dx)[52:69, 32:49].ravel() / 8 for dx in (1, 0))
    bell = np.exp(-(np.arange(-8, 9) ** 2) / 8)
    rows = np.c_[along_x, along_y]
    tensor = rows.T @ np.diag(np.outer(bell, bell).ravel() / bell.sum() ** 2) @ rows
    expected = np.linalg.norm(np.linalg.inv(tensor + 1e-8 * np.eye(2)), 2)
    assert condition_numbers(TOWN, np.array([[40, 60]]), np.array([2])) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_a_corner_is_well_conditioned_and_an_edge_is_not(size):
    image = np.zeros((256, 256), np.float32)
    image[100:, 100:] = 1
    corner, edge, flat = condition_numbers(image, np.array([[100, 100], [200, 100], [20, 20]]), np.full(3, size))
    assert 1e4 * corner < min(edge, flat)


@pytest.mark.parametrize("upright", [False, True])
def test_only_oriented_sift_ignores_a_rotation(upright):
    sift = DogSift(upright, side=128)
    one, rotated = (unit_descriptors(sift(np.ascontiguousarray(image))[0], False) for image in (TOWN, np.rot90(TOWN)))
    assert (np.median((one @ rotated.T).max(axis=1)) > 0.95) != upright


def test_root_sift_gives_the_hellinger_kernel():
    one, other = unit_descriptors(np.uint8([[1, 3, 0], [2, 2, 4]]), root=True)
    assert one @ other == pytest.approx(np.sqrt(1 / 4 * 2 / 8) + np.sqrt(3 / 4 * 2 / 8))


@pytest.mark.parametrize("eighths", [0, 1, 2.5, 7.25])
def test_a_ramp_puts_its_slope_in_the_two_nearest_orientations(eighths):
    y, x = np.mgrid[:64, :64]
    angle = eighths * np.pi / 4
    (grid,) = DenseSift(1, side=64)((0.5 + 0.004 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.float32))
    fractions = (1 - np.abs((np.arange(8) - eighths + 4) % 8 - 4)).clip(min=0)
    np.testing.assert_allclose(grid[8, 8].astype(float) ** 2, 0.004 * fractions, atol=4e-5)


def test_mirroring_an_image_permutes_its_dense_descriptors():
    image, dense = np.ascontiguousarray(TOWN[:, :117]), DenseSift(1, side=128)
    (blocks, positions), (mirrored, mirrored_positions) = (
        grid_descriptors(dense(np.ascontiguousarray(each))) for each in (image, image[:, ::-1])
    )
    order = np.lexsort((-mirrored_positions[:, 0], mirrored_positions[:, 1]))
    np.testing.assert_allclose(mirrored_positions[order] * [-1, 1], positions, atol=1e-6)
    np.testing.assert_allclose(mirrored[order][:, MIRRORED] ** 2, blocks**2, atol=2e-4)


@pytest.mark.parametrize(("shape", "working"), [((220, 330), (220, 330)), ((8, 8), (256, 256)), ((1, 500), (128, 512))])
def test_working_size(shape, working):
    assert at_working_size(np.zeros(shape, np.float32), 256).shape == working


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(3000, 3)) * [1, 2, 0.7] + 3 * np.eye(3)[rng.integers(3, size=3000)]).astype(np.float32)


def log_likelihood(points, weights, means, deviations):
    mixture = GaussianMixture(len(weights), covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.precisions_cholesky_ = weights, means, 1 / deviations
    return mixture.score(points.astype(float))


def test_the_mixture_is_as_likely_as_scikit_learns(points):
    ours = Mixture().fit(points, 3, iterations=60)
    theirs = GaussianMixture(3, covariance_type="diag", tol=1e-6, max_iter=500, random_state=0).fit(points)
    likelihood = log_likelihood(points, ours.weights_, ours.means_, np.sqrt(ours.variances_))
    assert likelihood == pytest.approx(theirs.score(points), abs=5e-3)


def test_the_fisher_vector_is_the_whitened_gradient_of_the_likelihood(points):
    mixture, new = Mixture().fit(points, 3), 1.3 * points[:1500] + 0.5
    weights, values = (
        mixture.weights_.astype(float),
        np.hstack([mixture.means_, np.sqrt(mixture.variances_)], dtype=float),
    )
    expected = np.empty_like(values)
    for k, d in np.ndindex(values.shape):
        step = np.zeros_like(values)
        step[k, d] = 1e-5
        high, low = (log_likelihood(new, weights, *np.hsplit(values + sign * step, 2)) for sign in (1, -1))
        expected[k, d] = len(new) * (high - low) / 2e-5 * values[k, 3 + d % 3] / np.sqrt(weights[k] * (1 + d // 3))
    np.testing.assert_allclose(mixture.gradients(mixture.moments(new)), expected, rtol=1e-3, atol=0.05)
