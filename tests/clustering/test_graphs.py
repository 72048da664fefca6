import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.sparse.csgraph import laplacian

from alignlab.core.labels import matched_accuracy
from alignlab.solvers.clustering.common.affinity import affinity_of, mean_ncut, modularity
from alignlab.solvers.clustering.common.spectral import Spectrum, normalised_cuts


def random_components(sizes, seed=0):
    """A graph of connected components, and the component of each node."""
    rng = np.random.default_rng(seed)
    blocks = [rng.random((size, size)) * (rng.random((size, size)) < 0.2) + np.eye(size, k=1) for size in sizes]
    graph = linalg.block_diag(*blocks)
    np.fill_diagonal(graph, 0)
    return graph + graph.T, np.repeat(np.arange(len(sizes)), sizes)


def test_only_the_largest_coefficients_of_each_column_enter_the_graph():
    coefficients = np.array([[0, 1, 0, 0], [-3, 0, 0, 0], [4, 0, 0, 2], [1, 0, 5, 0.0]])
    expected = np.array([[0, 1.6, 0.8, 0], [1.6, 0, 0, 0], [0.8, 0, 0, 2], [0, 0, 2, 0]]) / 2
    np.testing.assert_allclose(affinity_of(coefficients, 2).toarray(), expected)
    assert affinity_of(coefficients, None)[0].tolist() == [0, 2, 2, 0.5]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_spectrum_of_a_disconnected_graph_is_its_laplacians(form):
    graph, _ = random_components([320, 30, 30, 9])
    matrix, spectrum = laplacian(graph, normed=True), Spectrum.of(form(graph), 12)
    np.testing.assert_allclose(spectrum.values, linalg.eigvalsh(matrix)[:12], atol=1e-6)
    np.testing.assert_allclose(matrix @ spectrum.vectors, spectrum.vectors * spectrum.values, atol=1e-5)


def test_components_are_counted_and_found():
    graph, components = random_components([40, 30, 25, 20])
    assert Spectrum.for_counting(graph).eigengaps().argmax() == 4
    assert matched_accuracy(components, normalised_cuts(graph, 4)) == 1


def test_with_more_components_than_clusters_no_component_is_split():
    graph, components = random_components([20, 15, 10, 5, 1])
    labels = normalised_cuts(graph, 3)
    assert len(set(labels)) == 3
    assert len(set(zip(components, labels, strict=True))) == 5


def test_the_scores_of_two_joined_triangles():
    graph = linalg.block_diag(1 - np.eye(3), 1 - np.eye(3))
    graph[2, 3] = graph[3, 2] = 1
    labels = np.repeat([0, 1], 3)
    assert mean_ncut(graph, labels) == pytest.approx(1 / 7)
    assert modularity(graph, labels) == pytest.approx(5 / 14)
