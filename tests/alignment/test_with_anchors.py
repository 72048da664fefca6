"""What anchors add: the linear baselines, the candidates of `auto` and their blend, and the final matching."""

from itertools import permutations

import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import CCA
from sklearn.decomposition import KernelPCA

from alignlab.core.alignment import closer_fraction
from alignlab.core.errors import InputError
from alignlab.solvers.alignment import AutoAligner, Cca, CommonSpace, NearestAnchor, Procrustes
from alignlab.solvers.alignment.auto.blend import Candidate, blend_candidates, left_out_distances
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.common.canonical import KernelPca
from alignlab.solvers.alignment.common.maps import LinearMap
from alignlab.solvers.alignment.common.matching import one_to_one_matches, uncrowded_matches

# The search for a transport takes most of the time, and that grows with the square of the landmarks.
FEW_LANDMARKS = {"landmarks": 40}


def paired(count):
    return np.column_stack([np.arange(count)] * 2)


def two_views(count, noise, seed=0):
    """Two linear views of eight hidden values, which stretch them differently."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(count, 8))
    return [hidden @ rng.normal(size=(8, width)) + noise * rng.normal(size=(count, width)) for width in (20, 16)]


def test_cca_finds_scikit_learns_directions():
    x, y = two_views(150, noise=3)
    ours, theirs = Cca(dimensions=2, ridge=1e-9).align(x, y, paired(150)), CCA(2, tol=1e-12).fit_transform(x, y)
    assert subspace_angles(ours.x_embedding, theirs[0]).max() < 1e-3
    assert subspace_angles(ours.y_embedding, theirs[1]).max() < 1e-3


def test_kernel_pca_places_new_rows_as_scikit_learn_does():
    rows, new = np.split(two_views(50, noise=1)[0], [40])
    ours = KernelPca.fit(rows, 4, width=2)
    ratios = np.abs(ours(new) / KernelPCA(4, kernel="rbf", gamma=ours.gamma).fit(rows).transform(new))
    np.testing.assert_allclose(ratios, ratios[0, 0], rtol=1e-6)


def test_procrustes_undoes_a_similarity_transform():
    rng = np.random.default_rng(0)
    x, rotation = rng.normal(size=(40, 4)), np.linalg.qr(rng.normal(size=(7, 7)))[0][:4]
    result = Procrustes().align(x, 3 * x[:30] @ rotation + 5, paired(5))
    np.testing.assert_allclose(result.x_embedding[:30], result.y_embedding, atol=1e-8)


def test_the_nearest_anchors_partner():
    x, y = two_views(40, noise=1)
    matches = NearestAnchor().align(x, y, paired(6) + np.array([0, 10])).matches
    assert matches.tolist() == (cdist(x, x[:6]).argmin(axis=1) + 10).tolist()


def test_more_anchors_find_more_partners_and_the_left_out_error_is_true():
    x, y = two_views(200, noise=0.7)
    few, many = (AutoAligner(settings=FEW_LANDMARKS).align(x, y, paired(count)) for count in (4, 30))
    exact = [np.mean((result.matches == np.arange(200))[30:]) for result in (few, many)]
    assert exact[1] > max(0.9, exact[0])
    true_error = closer_fraction(cdist(many.x_embedding, many.y_embedding)[30:], np.arange(30, 200))
    assert many.left_out_error == pytest.approx(true_error, abs=0.01)
    assert not any("transport" in name for name in many.candidate_errors)


def test_anchors_that_are_no_pairs_are_doubted():
    result = AutoAligner().align(two_views(120, 1)[0], two_views(120, 1, seed=1)[1], paired(40))
    assert result.left_out_error > 0.35
    assert "little better than by chance" in result.notes[-1]
    assert np.median(result.confidence[40:]) < 0.3


@pytest.mark.parametrize("anchors", [0, 5])
def test_a_noisy_copy_is_paired_exactly_with_or_without_anchors(anchors):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(150, 12)) * np.linspace(1, 2, 12)
    y = x @ np.linalg.qr(rng.normal(size=(12, 12)))[0] + 0.2 * rng.normal(size=x.shape)
    assert (
        np.mean(AutoAligner(settings={"landmarks": 60}).align(x, y, paired(anchors)).matches == np.arange(150)) > 0.97
    )


@pytest.mark.parametrize("each", [1, 3])
def test_classes_of_unequal_shares_follow_their_anchors(each):
    rng = np.random.default_rng(0)
    kinds = [np.repeat(np.arange(4), sizes) for sizes in ([40, 40, 40, 10], [8, 40, 40, 40])]
    x, y = (5 * rng.normal(size=(4, 12))[kind] + rng.normal(size=(len(kind), 12)) for kind in kinds)
    anchors = np.column_stack([(np.searchsorted(kind, range(4))[:, None] + range(each)).ravel() for kind in kinds])
    assert (kinds[1][AutoAligner(settings=FEW_LANDMARKS).align(x, y, anchors).matches] == kinds[0]).all()


def test_a_column_in_other_units_does_not_hide_the_classes():
    rng, kinds = np.random.default_rng(0), np.arange(120) % 3
    x, y = (np.c_[8 * np.eye(3)[kinds], np.zeros(120)] + rng.normal(size=(120, 4)) for _ in range(2))
    assert np.mean(kinds[AutoAligner().align(x * [1, 1, 1, 1000], y, paired(21)).matches] == kinds) > 0.9


def test_no_fold_sees_the_anchors_that_it_is_scored_on():
    def embed(anchors):
        return np.isin(np.arange(12), anchors[:, 0])[:, None] * 1.0, np.zeros((3, 1))

    np.testing.assert_array_equal(left_out_distances(embed, paired(12), folds=5), np.zeros((12, 3)))


def test_experts_are_weighted_by_their_precision():
    rng = np.random.default_rng(0)
    y = rng.random((400, 2))
    x = np.hstack([y + deviation * rng.normal(size=y.shape) for deviation in (0.03, 0.06)])
    candidates = []
    for number, columns in enumerate(np.split(np.eye(4), 2, axis=1)):
        space = CommonSpace(LinearMap(columns), np.asarray, choice=f"expert {number}")
        candidates.append(Candidate(space, cdist(space.map_x(x), y, "sqeuclidean")))
    space = blend_candidates(x, y, paired(400), candidates, is_large=False, settings=Settings())
    assert (space.map_x.maps[0].factors ** 2).tolist() == pytest.approx([0.5 / 0.03**2, 0.5 / 0.06**2], rel=0.25)
    assert space.left_out_error < min(space.candidate_errors.values())


def test_matches_spread_within_a_cluster_and_never_leave_it():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(120, 10)) + 30 * (np.arange(120) >= 60)[:, None]
    x = 0.05 * rng.normal(size=(200, 10))
    matches = uncrowded_matches(x, y, crowding_cost=0)
    assert len(set(cdist(x, y).argmin(axis=1))) < 5 < 15 < len(set(matches))
    assert matches.max() < 60


def test_transport_between_unlike_shapes_does_not_pile_up():
    rng = np.random.default_rng(0)
    matches = AutoAligner(settings=FEW_LANDMARKS).align(rng.normal(size=(150, 30)), rng.normal(size=(150, 30))).matches
    assert len(set(matches)) > 75


def test_one_to_one_is_the_best_assignment_that_keeps_the_anchors():
    x, y = np.split(np.random.default_rng(0).random((11, 2)), [5])
    allowed = [list(rows) for rows in permutations(range(6), 5) if rows[1] == 4]
    best = min(allowed, key=lambda rows: ((x - y[rows]) ** 2).sum())
    assert one_to_one_matches(x, y, np.array([[1, 4]])).tolist() == best


def test_one_to_one_parts_copies_and_refuses_too_small_a_y():
    x, y = two_views(30, noise=1)
    x[20:] = x[20]
    assert sorted(Cca().align(x, y, paired(10), one_to_one=True).matches) == list(range(30))
    with pytest.raises(InputError, match="X has 30 and Y 29"):
        Cca().align(x, y[1:], paired(10), one_to_one=True)


@pytest.mark.parametrize(("units", "noise", "is_scaled"), [([1000, 1000, 1], 0, True), ([1, 1, 1], 0.01, False)])
def test_columns_in_small_units_count_and_columns_of_faint_noise_do_not(units, noise, is_scaled):
    rng = np.random.default_rng(0)
    u, v = rng.random((2, 80, 2))
    v[:6] = u[:6]
    x = np.column_stack([u[:, 0], u[:, 0] ** 2, u[:, 1]]) * units
    x = np.column_stack([x, rng.normal(0, noise, len(x))])
    result = AutoAligner().align(x, v, paired(6))
    assert ("scaled to equal spread" in result.choice) == is_scaled
    assert np.linalg.norm(v[result.matches] - u, axis=1).mean() < 0.12
    np.testing.assert_allclose(result.embed_x(x[:9]), result.x_embedding[:9], atol=1e-6)


def test_five_false_anchors_are_doubted():
    results = [AutoAligner().align(two_views(60, 1)[0], two_views(60, 1, seed=n)[1], paired(5)) for n in (1, 2)]
    assert all("little better than by chance" in result.notes[-1] for result in results)
    assert repr(results[0]).startswith("Alignment(60 to 60 samples, mean confidence 0.")
    assert "by chance" in results[0]._repr_html_()


def test_documents_are_matched_by_topic_whatever_their_lengths():
    rng, kinds = np.random.default_rng(0), np.arange(120) % 3
    rates = np.where(rng.random((2, 3, 900)) < 0.1, 12, 1) / np.arange(10, 910)
    x, y = rng.poisson(rates[:, kinds] * rng.lognormal(1.5, 0.7, (2, 120, 1)))
    result = AutoAligner().align(x, y, paired(21))
    assert "terms of X and Y weighted" in result.choice
    assert np.mean(kinds[result.matches] == kinds) > 0.9
    np.testing.assert_allclose(result.embed_x(x[:5]), result.x_embedding[:5], atol=1e-3)
