import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from alignlab.core.graphs import component_labels, directed_graph, geodesics, neighbour_graph
from alignlab.core.neighbours import nearest_neighbours


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_directed_graph_is_scikit_learns(rng):
    rows = rng.random((30, 3))
    distances, neighbours = nearest_neighbours(rows, 4)
    expected = kneighbors_graph(rows, 4, mode="distance").toarray()
    np.testing.assert_allclose(directed_graph(neighbours, distances).toarray(), expected)


def test_components_are_joined_into_the_minimum_spanning_tree(rng):
    rows = rng.random((50, 2))
    assert component_labels(rows, 1).max() >= 5
    tree = minimum_spanning_tree(cdist(rows, rows)).toarray()
    np.testing.assert_allclose(neighbour_graph(rows, 1).toarray(), tree + tree.T)


def test_scaled_geodesics_count_samples_at_any_density():
    rows = np.geomspace(1, 100, 200)[:, None]
    steps = np.diff(geodesics(neighbour_graph(rows, 2, scaled=True))[0])[3:-3]
    np.testing.assert_allclose(steps, 1, rtol=1e-3)


def test_neighbours_can_be_chosen_by_scaled_distance(rng):
    rows = rng.random((40, 2)) ** 2
    distances = cdist(rows, rows)
    spacing = np.sort(distances)[:, 1:6].mean(axis=1)
    scaled = distances / np.sqrt(np.outer(spacing, spacing))
    linked = scaled <= np.sort(scaled)[:, [5]]
    graph = neighbour_graph(rows, 5, scaled=True, candidates=39)
    np.testing.assert_allclose(graph.toarray(), scaled * (linked | linked.T))
