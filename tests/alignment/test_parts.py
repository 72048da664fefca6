from itertools import permutations

import numpy as np
import ot
import pytest
from scipy.spatial.distance import cdist
from sklearn.manifold import Isomap, spectral_embedding

from alignlab.core.errors import InputError
from alignlab.core.graphs import geodesics, heat_weights, neighbour_graph
from alignlab.lightning_modules.alignment import angle_errors, foscttm
from alignlab.solvers.alignment.auto import tours
from alignlab.solvers.alignment.common import couplings
from alignlab.solvers.alignment.common.maps import NeighbourMap
from alignlab.solvers.alignment.glma import Glma, local_dissimilarity
from alignlab.solvers.alignment.pama import Pama
from alignlab.solvers.alignment.pggma import Pggma
from alignlab.solvers.alignment.unma import patch_distances


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_geodesics_and_their_coordinates_are_isomaps(rng):
    rows = rng.random((60, 3)) * [3, 2, 1]
    peer = Isomap(n_neighbors=6, n_components=10).fit(rows)
    paths = geodesics(neighbour_graph(rows, 6))
    np.testing.assert_allclose(paths, peer.dist_matrix_)
    np.testing.assert_allclose(abs(couplings.classical_mds(paths)), abs(peer.embedding_), atol=1e-8)


def test_the_eigenmap_is_scikit_learns(rng):
    weights = heat_weights(neighbour_graph(rng.random((40, 2)), 6))
    peer = spectral_embedding(weights.toarray(), n_components=3, random_state=0)
    np.testing.assert_allclose(abs(Pama(dimensions=3).eigenmap(weights)), abs(peer), atol=1e-6)


def test_pggma_on_independent_rows_is_classical_scaling_of_the_joint_distances(rng):
    x, y, anchors = rng.random((12, 30)), rng.random((9, 20)), np.array([[0, 1], [4, 5], [7, 2]])
    gx, gy = (Isomap(n_neighbors=4).fit(rows).dist_matrix_ for rows in (x, y))
    a, b = anchors.T
    gy *= np.linalg.lstsq(gy[b][:, b].reshape(-1, 1), gx[a][:, a].ravel())[0]
    across = (gx[:, None, a] + gy[None, :, b]).min(axis=2)
    centring = np.eye(21) - 1 / 21
    values, vectors = np.linalg.eigh(-centring @ np.block([[gx, across], [across.T, gy]]) ** 2 @ centring / 2)
    expected = (vectors * np.sqrt(abs(values)))[:, :-4:-1]
    result = Pggma(4, 3).align(x, y, anchors)
    found = np.vstack([result.x_embedding, result.y_embedding]) * np.abs(x).max()
    np.testing.assert_allclose(abs(found), abs(expected), atol=1e-8)


def test_glmas_local_term_by_hand():
    x, y = np.array([[0.0], [1], [4]]), np.array([[0.0], [5], [10]])
    # The first samples' curves are (1/4, 1) and (1/2, 1), and their gradients 3/4 and 1/2.
    assert local_dissimilarity(x, y, 2, phi=2)[0, 0] == pytest.approx(0.25 + 2 * 0.25)


def test_glmas_rules_and_control_each_change_the_result(curves):
    methods = [Pggma(), Glma(shuffled=True), *(Glma(rule=rule) for rule in ("bounded", "additive", "product", "exp"))]
    assert len({round(abs(method.align(*curves).x_embedding).sum(), 6) for method in methods}) == len(methods)


def test_unmas_patch_distance_by_brute_force(rng):
    x, y = rng.random((5, 2)), rng.random((5, 3))
    first, second = cdist(x, x).reshape(-1, 1), cdist(y, y)
    orders = (second[np.ix_([0, *others], [0, *others])].reshape(-1, 1) for others in permutations(range(1, 5)))
    least = min(np.linalg.lstsq(*pair)[1][0] for other in orders for pair in ((first, other), (other, first)))
    assert patch_distances(x, y)[0, 0] == pytest.approx(np.sqrt(least))


def test_distortion_is_the_sum_over_all_four_indices(rng):
    gx, gy = (cdist(rows, rows) for rows in (rng.random((4, 2)), rng.random((5, 2))))
    coupling = rng.dirichlet(np.ones(20)).reshape(4, 5)
    expected = np.einsum("ijkl,kl->ij", (gx[:, None, :, None] - gy[None, :, None, :]) ** 2, coupling)
    np.testing.assert_allclose(couplings.distortion(gx, gy, coupling), expected)


def test_entropic_transport_survives_a_cost_that_underflows(rng):
    cost, masses = rng.random((6, 8)), (couplings.uniform(6), couplings.uniform(8))
    np.testing.assert_allclose(
        couplings.entropic_transport(cost + 1e4, 0.2), ot.sinkhorn(*masses, cost, 0.2), atol=1e-5
    )


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_failed_coupling_is_an_error(value):
    with pytest.raises(InputError, match="transport failed"):
        couplings.checked_coupling(np.full((3, 3), value))


def test_annealing_finds_the_tour_of_least_energy(rng):
    rows = rng.random((8, 4))
    costs = tours.TourCosts.of(cdist(rows, rows))
    every = (np.array([0, *others]) for others in permutations(range(1, 8)))
    least = min(costs.steps[t, np.roll(t, 1)].sum() + tours._bends(costs.distances, t) for t in every)
    assert min(tours.anneal_tour(costs, rng)[0] for _ in range(5)) == pytest.approx(least)


def test_new_samples_follow_a_linear_map_and_old_ones_keep_their_values(rng):
    rows, new, matrix = rng.random((200, 2)), rng.uniform(0.2, 0.8, (20, 2)), rng.random((2, 3))
    np.testing.assert_allclose(NeighbourMap(rows, rows @ matrix)(new), new @ matrix, atol=5e-3)
    noise = rng.random((200, 1))
    np.testing.assert_allclose(NeighbourMap(rows, noise)(rows[:9]), noise[:9], atol=1e-6)


def test_foscttm_by_hand():
    rows, line = np.arange(3), np.array([[0.0], [1], [3]])
    assert foscttm(line, line, rows, rows) == 0
    assert foscttm(0 * line, 0 * line, rows, rows) == 0.5
    assert foscttm(line, line[::-1], rows, rows) == pytest.approx(2 / 3)


def test_angle_errors_wrap_only_on_a_full_turn():
    first, second = np.array([355.0, 10]), np.array([5.0, 190])
    assert angle_errors(first, second, 360).tolist() == [10, 180]
    assert angle_errors(first, second, None).tolist() == [350, 180]
