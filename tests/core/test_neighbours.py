import numpy as np
import pytest
from scipy.spatial.distance import cdist

from alignlab.core.neighbours import nearest_neighbours


@pytest.mark.parametrize("width", [1, 3, 40])
@pytest.mark.parametrize("k", [1, 5, 100])
def test_neighbours_are_those_of_brute_force(width, k):
    rng = np.random.default_rng(width)
    samples, queries = 1e6 + rng.normal(size=(30, width)), 1e6 + rng.normal(size=(7, width))
    samples[:8] = samples[0]
    for asked, table in [(None, cdist(samples, samples) + np.diag([np.inf] * 30)), (queries, cdist(queries, samples))]:
        distances, rows = nearest_neighbours(samples, k, asked)
        np.testing.assert_allclose(distances, np.sort(table)[:, : min(k, 29 if asked is None else 30)], atol=1e-8)
        np.testing.assert_allclose(distances, np.take_along_axis(table, rows, 1), atol=1e-8)
