import numpy as np
import pytest

from alignlab.core.duplicates import distinct_rows


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(60, 1), (60, 3), (60, 2, 2)])
def test_distinct_rows_are_numpys_in_any_order_and_layout(shape, dtype):
    rng = np.random.default_rng(0)
    samples = np.asfortranarray(rng.choice([-0.0, 0.0, 1.5], shape), dtype)
    first, inverse = distinct_rows(samples)
    assert sorted(first) == sorted(np.unique(samples, axis=0, return_index=True)[1])
    np.testing.assert_array_equal(samples[first][inverse], samples)
    shuffled = rng.permutation(samples)
    np.testing.assert_array_equal(shuffled[distinct_rows(shuffled)[0]], samples[first])
