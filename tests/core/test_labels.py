from itertools import permutations

import numpy as np
import pytest

from alignlab.core.labels import matched_accuracy


@pytest.mark.parametrize("clusters", [2, 4, 5])
def test_accuracy_is_that_of_the_best_renaming(clusters):
    rng = np.random.default_rng(clusters)
    truth, labels = rng.integers(4, size=40), rng.integers(clusters, size=40)
    best = max((np.array(names)[labels] == truth).mean() for names in permutations(range(5)))
    assert matched_accuracy(truth, labels) == best
