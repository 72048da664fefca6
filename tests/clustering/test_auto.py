import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import multivariate_normal
from sklearn import datasets
from sklearn.cluster import KMeans, SpectralClustering

from alignlab.core.labels import matched_accuracy
from alignlab.core.whitening import locally_whitened
from alignlab.solvers.clustering.auto import AutoClustering
from alignlab.solvers.clustering.auto.hog import histograms, mirrored
from alignlab.solvers.clustering.auto.mixture import PpcaMixture
from alignlab.solvers.clustering.auto.preprocess import image_layout


def accuracy(samples, truth, **settings):
    return matched_accuracy(truth, AutoClustering(len(set(truth)), **settings).fit_predict(samples))


def moons_beside_faint_noise():
    rows, truth = datasets.make_moons(300, noise=0.05, random_state=0)
    return np.c_[rows, np.random.default_rng(0).normal(0, 0.01, (300, 10))], truth


def repeated_ratings():
    rows, truth = datasets.make_blobs(900, centers=[[2, 2], [6, 6], [2, 7]], random_state=0)
    return rows.round(), truth


def blobs_beside_a_coin(stake):
    rows, truth = datasets.make_blobs(300, centers=[[0, 0], [3, 3]], random_state=0)
    return np.c_[rows, stake * np.random.default_rng(0).integers(2, size=300)], truth


TABLES = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "digits": lambda: datasets.load_digits(n_class=5, return_X_y=True),
    "rings": lambda: datasets.make_circles(300, noise=0.04, factor=0.5, random_state=0),
    "wide blobs": lambda: datasets.make_blobs(200, 300, centers=4, cluster_std=24, random_state=0),
    "uneven blobs": lambda: datasets.make_blobs([300, 50, 15], 6, cluster_std=3, random_state=0),
    "one column": lambda: datasets.make_blobs(200, centers=[[0], [5], [10]], random_state=0),
    "moons beside faint noise": moons_beside_faint_noise,
    "a column of yes and no": lambda: blobs_beside_a_coin(1),
    "a column that is often zero": lambda: blobs_beside_a_coin(np.linspace(0, 2, 300)),
    "repeated ratings": repeated_ratings,
}


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("name", TABLES)
def test_auto_keeps_up_with_scikit_learn(name):
    rows, truth = TABLES[name]()
    count = len(set(truth))
    peers = KMeans(count, n_init=10), SpectralClustering(count, affinity="nearest_neighbors")
    best = max(matched_accuracy(truth, peer.set_params(random_state=0).fit_predict(rows)) for peer in peers)
    assert accuracy(rows, truth) > best - 0.02


def test_columns_in_unlike_units_are_rescaled():
    assert accuracy(*datasets.load_wine(return_X_y=True)) > 0.94


@pytest.mark.parametrize(("count", "rank", "width"), [(5, 6, 9), (3, 2, 3), (3, 1, 3), (6, 4, 60)])
def test_subspaces_are_found_even_where_they_cross(subspaces, count, rank, width):
    assert accuracy(*subspaces(count, rank, width, each=120, noise=0.002)) > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_blobs_are_counted(seed):
    rows, _ = datasets.make_blobs(100, 8, centers=3 + 2 * seed, random_state=seed)
    assert AutoClustering().fit(rows).n_clusters_ == 3 + 2 * seed


def test_local_whitening_shrinks_the_spread_within_clusters_and_keeps_that_between_them():
    rng = np.random.default_rng(0)
    along, across = np.tile(np.arange(50.0), 2), np.repeat([0.0, 10], 50)
    rotation = np.linalg.qr(rng.normal(size=(2, 2)))[0]
    rows = locally_whitened(np.c_[along, across] @ rotation, shrinkage=1)
    # The variances are v along the lines and 0 across, so with their mean added they stand as 3 to 1.
    assert np.linalg.norm(rows[50] - rows[0]) / np.linalg.norm(rows[1] - rows[0]) == pytest.approx(10 * 3**0.5)


def test_too_few_clusters_join_the_nearest_blobs():
    rows, blobs = datasets.make_blobs([100, 100, 30], centers=[[0, 0], [30, 0], [300, 0]], random_state=0)
    assert accuracy(rows, blobs == 2) == 1


def test_landmarks_carry_their_labels_to_the_rest(subspaces, surfaces):
    rows, truth = subspaces(4, 3, 12, each=1000)
    fitted = AutoClustering(4, landmarks=200).fit(rows)
    assert (fitted.affinity_matrix_.shape, len(set(fitted.graph_rows_))) == ((200, 200), 200)
    assert matched_accuracy(truth, fitted.labels_) > 0.99
    assert accuracy(*datasets.make_moons(3000, noise=0.04, random_state=0), landmarks=400) > 0.99
    assert accuracy(*surfaces, landmarks=54) > 0.9


@pytest.mark.parametrize("asked", [3, 4])
def test_a_small_far_group_that_the_landmarks_miss_is_found_but_takes_no_real_clusters_place(asked):
    centres = [[0, 0], [6, 0], [0, 6], [20, 20]]
    rows, truth = datasets.make_blobs([4000, 4000, 4000, 30], centers=centres, random_state=0)
    labels = AutoClustering(asked, landmarks=400).fit_predict(rows)
    assert matched_accuracy(truth, labels) > 0.98
    assert np.array_equal(labels == labels[truth == 3][0], truth == 3) == (asked == 4)


def test_surfaces_are_told_apart_whatever_the_light(surfaces):
    images, truth = surfaces
    fitted = AutoClustering(3).fit(images)
    assert matched_accuracy(truth, fitted.labels_) == 1
    assert AutoClustering(3).fit_predict(images.reshape(len(images), -1)).tolist() == fitted.labels_.tolist()


def test_classes_that_mirror_each_other_stay_apart():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    down, across = np.indices((24, 24))
    stripes = [np.sin(0.7 * (down + (label - 1) * across) + rng.uniform(0, 7)) for label in truth]
    assert accuracy(stripes + rng.normal(0, 0.3, (90, 24, 24)), truth) == 1


def test_images_that_differ_only_in_brightness_are_counted_and_told_apart():
    truth = np.arange(60) % 3
    images = 0.3 * truth[:, None, None] + gaussian_filter(np.random.default_rng(0).random((60, 16, 16)), (0, 1, 1)) / 4
    assert matched_accuracy(truth, AutoClustering().fit_predict(images)) == 1


@pytest.mark.parametrize("order", ["C", "F"])
def test_flattened_images_are_recovered_upright(order):
    rng = np.random.default_rng(0)
    down, across = np.indices((30, 20))
    roof = down > 2 * np.abs(across - 9.5)
    images = roof + gaussian_filter(rng.normal(size=(40, 30, 20)), (0, 1.5, 1.5))
    np.testing.assert_array_equal(image_layout(rows := images.reshape(40, -1, order=order)).images(rows), images)


def test_noise_and_spectra_are_not_images():
    noise = np.random.default_rng(0).normal(size=(50, 1024))
    spectra = [gaussian_filter(noise, (0, width)) for width in (2, 30)]
    for samples in (noise, noise.reshape(50, 32, 32), noise.cumsum(axis=1), *spectra):
        assert image_layout(samples) is None


def test_a_ramps_gradients_fall_in_one_bin_and_mirroring_permutes_the_bins(surfaces):
    ramp = np.tile(np.linspace(0.1, 1, 32), (1, 32, 1))
    np.testing.assert_allclose(histograms(ramp, (4,), 0, 1)[0][0, 3, 3], np.eye(12)[0], atol=0.03)
    (plain,), (flipped,) = (histograms(images, (2,), 0, 1) for images in (surfaces[0], surfaces[0][:, :, ::-1]))
    np.testing.assert_allclose(mirrored(plain), flipped, atol=2e-3)


def test_a_mixtures_score_is_the_gaussian_likelihood_less_the_bic_penalty():
    rows = np.random.default_rng(0).normal(size=(400, 2)) @ [[2, 1], [0, 1]] + 7
    likelihood = multivariate_normal(rows.mean(axis=0), np.cov(rows.T, bias=True)).logpdf(rows).mean()
    # The score leaves out the Gaussian's constant and the weights' total, and one axis has two parameters.
    expected = likelihood + np.log(2 * np.pi) + np.log(400) - np.log(400) / 400
    assert PpcaMixture.fit(rows, np.zeros(400, dtype=int)).score == pytest.approx(expected)
