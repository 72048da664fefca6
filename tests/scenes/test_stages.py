"""Each stage of the paper's pipeline against scikit-learn, a closed form or brute force."""

import numpy as np
import pytest
from scipy.linalg import block_diag, subspace_angles
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import AffinityPropagation, KMeans
from sklearn.datasets import make_blobs, make_swiss_roll
from sklearn.decomposition import NMF, PCA
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.metrics import adjusted_rand_score, silhouette_score

from alignlab.solvers.scenes.stages import alle
from alignlab.solvers.scenes.stages.affinity import affinity_propagation
from alignlab.solvers.scenes.stages.embedding import METHODS, Embedding
from alignlab.solvers.scenes.stages.filters import ConditionFilter, StopWords
from alignlab.solvers.scenes.stages.lbg import albg, lbg, nearest_words, silhouette
from alignlab.solvers.scenes.stages.lle import lle, reconstruction_weights
from alignlab.solvers.scenes.stages.plsa import Plsa


def blobs(count=120, width=8, centres=6, spread=1.0, seed=0):
    return make_blobs(count, width, centers=centres, cluster_std=spread, random_state=seed)[0].astype(np.float32)


@pytest.mark.parametrize("seed", range(4))
def test_affinity_propagation_is_scikit_learns(seed):
    points = blobs(150, 5, 10, spread=3, seed=seed)
    ours = affinity_propagation(points, damping=0.7)
    preference = -pdist(points, "sqeuclidean").mean()
    theirs = AffinityPropagation(damping=0.7, preference=preference, random_state=0).fit(points.astype(float))
    # It ends by moving each exemplar to its cluster's medoid.
    medoids = [rows[cdist(points[rows], points[rows], "sqeuclidean").sum(axis=0).argmin()] for rows in ours.members()]
    assert sorted(medoids) == sorted(theirs.cluster_centers_indices_)
    assert np.array_equal(ours.exemplars, np.flatnonzero(ours.support > 0))


def test_affinity_propagation_of_copies():
    assert affinity_propagation(np.ones((5, 3)), 0.5).labels.tolist() == [0] * 5
    labels = affinity_propagation(np.repeat(np.eye(3), 4, axis=0), 0.9).labels
    assert adjusted_rand_score(labels, np.repeat(range(3), 4)) == 1


def test_lle_is_scikit_learns():
    points = make_swiss_roll(200, random_state=0)[0]
    theirs = LocallyLinearEmbedding(n_neighbors=10, n_components=2, eigen_solver="dense").fit_transform(points)
    np.testing.assert_allclose(np.abs(lle(points, 2, 10).T @ theirs), np.eye(2), atol=1e-3)


@pytest.mark.parametrize("count", [3, 20])
def test_reconstruction_weights_solve_the_constrained_problem(count):
    offsets = np.random.default_rng(0).normal(size=(count, 6))
    gram = offsets @ offsets.T + 1e-3 * np.sum(offsets**2) * np.eye(count)
    lagrangian = np.block([[gram, np.ones((count, 1))], [np.ones(count), 0]])
    expected = np.linalg.solve(lagrangian, np.eye(count + 1)[-1])[:-1]
    np.testing.assert_allclose(reconstruction_weights(np.ones(6), offsets + 1), expected, atol=1e-9)


def test_the_forms_of_alle_against_the_whole_matrix():
    points = np.random.default_rng(0).normal(size=(31, 12))
    points -= points.mean(axis=0)
    clusters = np.split(np.arange(31), [1, 7, 15, 22])
    cost = block_diag(*(alle.cluster_cost(points[rows]) for rows in clusters))
    eigenvalues = np.linalg.eigvalsh(cost)
    assert np.sum(eigenvalues < 1e-10) == len(clusters)

    anchored = alle.anchored(points, clusters, 4, anchor=0.5)
    np.testing.assert_allclose(cost @ anchored + 0.5 * (anchored - points[:, :4]), 0, atol=1e-9)
    for embedded, expected in (
        (alle.nonzero(points, clusters, 6), eigenvalues[5:11]),
        (alle.collapsed(points, clusters, 3), eigenvalues[1:4]),
        (alle.collapsed(points, clusters, 6), eigenvalues[1:7]),
    ):
        np.testing.assert_allclose(cost @ embedded, embedded * expected, atol=1e-8)
        np.testing.assert_allclose(embedded.T @ embedded, np.eye(len(expected)), atol=1e-8)
        np.testing.assert_allclose(embedded.sum(axis=0), 0, atol=1e-8)
    values, vectors = np.linalg.eig(np.linalg.solve(points.T @ points, points.T @ cost @ points))
    assert subspace_angles(alle.linear_axes(points, clusters, 3), vectors[:, values.argsort()[:3]]).max() < 1e-5


@pytest.mark.parametrize("method", METHODS)
def test_the_map_takes_fitted_points_to_their_own_coordinates(method):
    points = blobs(60, 40)
    clusters = affinity_propagation(points, 0.7)
    embedding = Embedding(method, dimensions=4).fit(points, clusters)
    own = embedding.embed(points, lambda: clusters)
    assert np.linalg.norm(embedding.transform(points) - own) < 0.05 * np.linalg.norm(own)
    assert embedding.transform(points[:0]).shape == (0, 4)


def test_the_map_of_pca_is_scikit_learns():
    points, new = np.split(blobs(), [100])
    ours = Embedding("pca", 3).fit(points, affinity_propagation(points, 0.7)).transform(new)
    np.testing.assert_allclose(np.abs(ours), np.abs(PCA(3).fit(points).transform(new)), atol=1e-3)


def test_lbg_is_lloyds_iteration():
    points = blobs(600, spread=4)
    start = points[np.random.default_rng(3).permutation(600)[:12]]
    theirs = KMeans(12, init=start, n_init=1, max_iter=8, tol=0).fit(points)
    np.testing.assert_allclose(lbg(points, 12, seed=3, iterations=8), theirs.cluster_centers_, atol=1e-3)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_nearest_words_and_silhouette_over_many_blocks(threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setattr("alignlab.solvers.scenes.stages.lbg._BLOCK", 16)
    points = np.vstack([blobs(500, spread=3), np.full((1, 8), 50, np.float32)])
    # One word has no point, and one has a single point.
    words = np.vstack([points[:9], np.full((1, 8), -99, np.float32), points[-1:]])
    labels = nearest_words(points, words)
    assert np.array_equal(labels, cdist(points, words).argmin(axis=1))
    assert silhouette(points, words) == pytest.approx(silhouette_score(points, labels, metric="sqeuclidean"), abs=1e-5)


@pytest.mark.parametrize(("seed", "best"), [(0, 3), (4, 2)], ids=["the last", "an earlier one"])
def test_albg_returns_the_iteration_with_the_best_silhouette(seed, best):
    points = blobs(400, spread=5, seed=seed)
    words, history = points[:10], []
    for _ in range(4):
        labels = cdist(points, words).argmin(axis=1)
        words = np.array([points[labels == word].mean(axis=0) for word in range(10)])
        history.append((silhouette_score(points, labels, metric="sqeuclidean"), words))
    assert np.argmax([score for score, _ in history]) == best
    np.testing.assert_allclose(albg(points, points[:10], iterations=4), history[best][1], atol=1e-4)


def test_plsa_reaches_the_likelihood_of_the_equivalent_factorisation():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([0.3] * 3, 60) @ rng.dirichlet([0.3] * 30, 3)
    counts = rng.poisson(500 * truth).astype(np.float32)
    plsa = Plsa(folding_rounds=100).fit(counts, np.zeros(60), 3)
    nmf = NMF(3, beta_loss="kullback-leibler", solver="mu", init="nndsvda", max_iter=1000)
    theirs = nmf.fit_transform(counts) @ nmf.components_
    ours, theirs = (
        np.sum(counts * np.log(1e-12 + rates / rates.sum(axis=1, keepdims=True)))
        for rates in (plsa.transform(counts) @ plsa.topics_, theirs)
    )
    assert ours == pytest.approx(theirs, rel=1e-3)
    np.testing.assert_allclose(plsa.transform(np.zeros((1, 30), np.float32)), 1 / 3, rtol=1e-5)


def test_plsa_per_class_stacks_each_classs_topics():
    counts = np.float32([[3, 1, 0, 0], [6, 2, 0, 0], [0, 0, 1, 1]])
    plsa = Plsa(per_class=True).fit(counts, np.array([0, 0, 1]), 1)
    np.testing.assert_allclose(plsa.topics_, [[0.75, 0.25, 0, 0], [0, 0, 0.5, 0.5]], atol=1e-6)
    np.testing.assert_allclose(plsa.transform(np.float32([[3, 1, 6, 6]])), [[0.25, 0.75]], atol=1e-6)


def test_the_filters_apply_what_training_set():
    passes = ConditionFilter(keep=0.25).fit(np.arange(101.0)).passes(np.array([3, 25, 26, 1000]))
    assert passes.tolist() == [True, True, False, False]
    stop_words = StopWords(commonest=0.2, rarest=0.4).fit(np.array([[5, 9, 1, 7, 2]]))
    assert stop_words.transform(np.array([[10, 11, 12, 13, 14]])).tolist() == [[10, 13]]
