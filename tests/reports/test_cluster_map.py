"""The map on the page of `alignlab cluster`."""

import pytest
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness

from alignlab.reports.cluster_map import _flattened


@pytest.mark.parametrize("seed", range(3))
def test_a_few_dozen_samples_stay_beside_their_neighbours(seed):
    rows, _ = make_blobs(30, 12, centers=8, random_state=seed)
    points, how = _flattened(rows)
    assert "t-SNE" in how
    assert trustworthiness(rows, points, n_neighbors=2) > 0.95
