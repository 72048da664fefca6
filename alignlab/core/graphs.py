"""Sparse neighbour graphs of a set of distinct samples, and what is measured on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from alignlab.core.neighbours import nearest_neighbours

# A sparse matrix would take an edge of length zero for no edge.
_SHORTEST_EDGE = 1e-12


def directed_graph(neighbours: NDArray[np.intp], values: NDArray[np.float64]) -> csr_array:
    """Shape (n, n), with an edge of `values[i, j]` from sample i to `neighbours[i, j]`. Both have shape (n, k)."""
    count, k = neighbours.shape
    return csr_array((values.ravel(), neighbours.ravel(), k * np.arange(count + 1)), shape=(count, count))


def neighbour_graph(samples: NDArray[Any], k: int, scaled: bool = False, candidates: int = 0) -> csr_array:
    """Symmetric edge lengths: two samples are joined if either is among the other's k nearest.

    Connected components are then joined by their shortest edges, so the graph is connected.

    Args:
        scaled: Divide each length by sqrt(s_i s_j), where s is a sample's mean distance to its k nearest. A path's
            length then grows with the number of samples that it passes, whatever their density.
        candidates: Choose the k among this many nearest, by that scaled length. It gives fewer shortcuts between
            dense regions.
    """
    distances, rows = nearest_neighbours(samples, max(k, candidates))
    distances = np.maximum(distances, _SHORTEST_EDGE)
    inverse_roots = distances[:, :k].mean(axis=1) ** -0.5
    kept = np.argsort(distances * inverse_roots[rows], axis=1)[:, :k]
    graph = _undirected(directed_graph(np.take_along_axis(rows, kept, 1), np.take_along_axis(distances, kept, 1)))
    while (components := connected_components(graph, directed=False))[0] > 1:
        graph = graph.maximum(_bridges(samples, components[1]))
    return csr_array(graph * inverse_roots * inverse_roots[:, None]) if scaled else graph


def component_labels(samples: NDArray[Any], k: int) -> NDArray[np.int32]:
    """Each sample's connected component, from 0, before `neighbour_graph` joins them."""
    rows = nearest_neighbours(samples, k)[1]
    return connected_components(directed_graph(rows, np.ones(rows.shape)), directed=False)[1]


def geodesics(graph: csr_array, sources: NDArray[np.intp] | None = None, hops: bool = False) -> NDArray[np.float64]:
    """Shortest paths from each source (by default every sample) to every sample, as lengths or as counts of edges."""
    return dijkstra(graph, indices=sources, unweighted=hops)


def heat_weights(graph: csr_array) -> csr_array:
    """exp(-length^2 / mean squared length) on each edge."""
    weights = graph.copy()
    squares = graph.data**2
    # An outlier's edges must not underflow, which would cut it off.
    weights.data = np.maximum(np.exp(-squares / squares.mean()), 1e-8)
    return weights


def _bridges(samples: NDArray[Any], component_of: NDArray[np.int32]) -> csr_array:
    """Each component's shortest edge to another: a step of Boruvka's algorithm, which at least halves their number."""
    edges = []
    for component in range(component_of.max() + 1):
        inside, outside = np.flatnonzero(component_of == component), np.flatnonzero(component_of != component)
        distances, rows = nearest_neighbours(samples[outside], 1, samples[inside])
        best = distances.argmin()
        edges.append((max(distances[best, 0], _SHORTEST_EDGE), inside[best], outside[rows[best, 0]]))
    lengths, starts, ends = zip(*edges, strict=True)
    return _undirected(csr_array((lengths, (starts, ends)), shape=(len(samples), len(samples))))


def _undirected(directed: csr_array) -> csr_array:
    return directed.maximum(directed.T)
