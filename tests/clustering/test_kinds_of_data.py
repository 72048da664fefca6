"""`auto` on text, counts, mistyped cells and noise, and what it says of its own answer."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.ndimage import gaussian_filter
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import alignlab
from alignlab.core.columns import column_spreads, fences
from alignlab.core.duplicates import distinct_rows
from alignlab.core.labels import adjusted_rand
from alignlab.solvers.clustering import AutoClustering
from alignlab.solvers.clustering.auto.ensemble import consensus


def documents(count=240, words=1501, topics=3, seed=0):
    """Counts of words with Zipf's frequencies, in texts of unequal length. A topic favours a tenth of the words."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(topics, size=count)
    rates = np.where(rng.random((topics, words)) < 0.1, 10, 1) / np.arange(10, words + 10)
    rates = rates / rates.sum(axis=1, keepdims=True)
    return sparse.csr_array(rng.poisson(rates[truth] * rng.lognormal(4.7, 0.6, (count, 1))).astype(float)), truth


@pytest.mark.parametrize("weighted", [False, True], ids=["counts", "tf-idf"])
def test_topics_are_found_alike_in_sparse_and_dense_storage(weighted):
    rows, truth = documents()
    rows = TfidfTransformer().fit_transform(rows) if weighted else rows
    before = rows.copy()
    labels = AutoClustering(3).fit_predict(rows)
    assert adjusted_rand_score(truth, labels) > 0.95
    assert AutoClustering(3).fit_predict(rows.toarray()).tolist() == labels.tolist()
    assert (rows != before).nnz == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_sparse_file_is_never_made_dense(tmp_path):
    rows, truth = documents(1000)
    rows.resize(1000, 50_021)
    sparse.save_npz(tmp_path / "rows.npz", rows, compressed=False)
    fitted = AutoClustering(3, landmarks=300).fit(rows)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.9
    assert fitted.confidence_.shape == fitted.embedding_.shape[:1] == (1000,)
    tracemalloc.start()
    labels = alignlab.cluster(tmp_path / "rows.npz", 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adjusted_rand_score(truth, labels) > 0.9
    assert peak < 1000 * 50_021 * 2


def test_sparse_duplicates_are_those_of_the_dense_rows():
    rows = np.random.default_rng(0).integers(2, size=(60, 4)) * 1.5
    stored = sparse.csr_array(rows + 1)
    stored.data -= 1
    assert adjusted_rand_score(distinct_rows(stored)[1], np.unique(rows, axis=0, return_inverse=True)[1]) == 1


def test_amounts_over_orders_of_magnitude_are_compared_whatever_their_totals():
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    logs = rng.normal(0, 2, 401) + rng.normal(0, 0.4, (3, 401))[truth] + rng.normal(0, 0.5, (60, 401))
    assert adjusted_rand_score(truth, AutoClustering(3).fit_predict(np.exp(logs + rng.normal(size=(60, 1))))) == 1


@pytest.mark.parametrize("seed", range(3))
def test_mistyped_cells_cost_no_more_than_their_own_rows(seed):
    rows, truth = datasets.load_wine(return_X_y=True)
    rng = np.random.default_rng(seed)
    rows[rng.choice(len(rows), 3), rng.choice(13, 3)] *= 100
    assert adjusted_rand_score(truth, AutoClustering(3).fit_predict(rows)) > 0.85


def test_spreads_are_standard_deviations_but_for_wild_cells_and_flags():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(5, 2, 500), rng.normal(0, 1e200, 500), rng.integers(2, size=500), np.ones(500)]
    expected = [rows[:, 0].std(), 1e200 * (rows[:, 1] / 1e200).std(), 1 / 0.7, 0]
    rows[0, 0], rows[1, 0] = 1e6, np.nan
    np.testing.assert_allclose(column_spreads(rows), expected, rtol=0.03)
    np.testing.assert_allclose(np.array(fences(rows))[:, 0], [5 - 4.1 * 2, 5 + 4.1 * 2], atol=1)


NOISE = {
    "normal": lambda rng: rng.normal(size=(150, 6)) @ rng.normal(size=(6, 6)),
    "uniform": lambda rng: rng.uniform(size=(200, 2)) * [1, 3],
    "one column": lambda rng: rng.normal(size=(200, 1)),
    "wide": lambda rng: rng.normal(size=(100, 40)) * np.linspace(1, 3, 40),
    "skewed": lambda rng: rng.lognormal(size=(400, 5)),
    "coins": lambda rng: rng.integers(2, size=(300, 8)),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_has_no_structure_and_no_confidence(kind):
    fitted = AutoClustering().fit(NOISE[kind](np.random.default_rng(0)))
    assert (fitted.n_clusters_, fitted.confidence_.max()) == (1, 0)
    assert "no structure" in fitted.notes_[0]


def test_coins_that_go_together_are_structure():
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    rows = rng.random((300, 8)) < np.where(truth, 0.85, 0.15)[:, None]
    assert adjusted_rand_score(truth, AutoClustering().fit_predict(rows)) > 0.8


def test_the_count_depends_on_neither_the_seed_nor_the_order():
    rows = datasets.make_blobs(200, 3, centers=9, cluster_std=2.5, random_state=0)[0]
    shuffled = np.random.default_rng(0).permutation(rows)
    assert AutoClustering(random_state=1).fit(rows).n_clusters_ == AutoClustering().fit(shuffled).n_clusters_


def test_noise_is_one_cluster_unless_more_are_asked_for():
    rows = np.random.default_rng(0).normal(size=(150, 10))
    with pytest.warns(UserWarning, match="no structure"):
        assert not alignlab.cluster(rows).any()
    with pytest.warns(UserWarning, match="clusters are arbitrary"):
        assert alignlab.cluster(rows, 3).max() == 2


def test_many_clusters_are_counted():
    rows, _ = datasets.make_blobs(420, 16, centers=35, cluster_std=2.5, random_state=0)
    fitted = AutoClustering().fit(rows)
    assert (fitted.n_clusters_, fitted.notes_) == (35, [])


@pytest.mark.parametrize(("count", "each"), [(2, 3), (3, 3), (4, 4)])
def test_a_handful_of_rows_is_counted(count, each):
    rows, truth = datasets.make_blobs(count * each, centers=30 * np.eye(count), random_state=0)
    assert adjusted_rand_score(truth, AutoClustering().fit_predict(rows)) == 1


def test_both_levels_of_nested_groups_are_offered():
    centres = [[x + step, y] for x, y in ((0, 0), (40, 0), (0, 40)) for step in (0, 5)]
    fitted = AutoClustering().fit(datasets.make_blobs(240, centers=centres, random_state=0)[0])
    assert {3, 6} <= {fitted.n_clusters_, *fitted.other_counts_}


@pytest.mark.parametrize("method", [AutoClustering(2), AutoClustering(2, landmarks=200)], ids=str)
def test_mistakes_have_a_low_confidence(method):
    rows, truth = datasets.make_blobs(400, centers=[[6, 9], [9, 6]], cluster_std=1.5, random_state=0)
    agrees = method.fit_predict(rows) == truth
    assert 0 <= method.confidence_.min() < method.confidence_.max() <= 1
    assert roc_auc_score(agrees if agrees.mean() > 0.5 else ~agrees, method.confidence_) > 0.6


def test_only_images_that_are_not_framed_alike_are_said_to_be_so(surfaces):
    textures = gaussian_filter(np.random.default_rng(0).random((60, 32, 32)), (0, 1.5, 1.5))
    assert "--features dinov2" in AutoClustering(3).fit(textures).notes_[0]
    assert not any("framed" in note for note in AutoClustering(3).fit(surfaces[0]).notes_)


def test_the_rand_index_is_scikit_learns():
    rng = np.random.default_rng(0)
    for first, second in [(np.zeros(5, int), np.zeros(5, int)), *rng.integers(6, size=(5, 2, 40))]:
        assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_a_consensus_outvotes_each_members_own_mistakes():
    rng, truth = np.random.default_rng(0), np.arange(200) % 4
    noisy = (np.where(rng.random(200) < 0.15, rng.integers(4, size=200), truth) for _ in range(9))
    graph = (truth[:, None] == truth).astype(float)
    assert adjusted_rand_score(truth, consensus([rng.permutation(4)[labels] for labels in noisy], graph)) > 0.98
