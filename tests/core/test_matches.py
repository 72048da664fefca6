import numpy as np
import pytest
from scipy.spatial.distance import cdist

from alignlab.core.matches import checked_matches, inlier_ratio, mutual_matches


def test_mutual_matches_are_those_of_the_full_distance_matrix():
    source, target = (np.random.default_rng(count).normal(size=(count, 20)) for count in (150, 200))
    source[3] = np.nan
    distances = np.nan_to_num(cdist(source, target), nan=np.inf)
    expected = np.argwhere((distances == distances.min(axis=0)) & (distances == distances.min(axis=1)[:, None]))
    np.testing.assert_array_equal(mutual_matches(source, target), expected)


def test_no_matches_have_an_inlier_ratio_of_zero():
    assert inlier_ratio(np.eye(3), np.eye(3), checked_matches([], np.eye(3), np.eye(3), "none"), np.eye(4), 1) == 0


@pytest.mark.parametrize("matches", [[[0, 3]], [[-1, 0]], [[0.5, 1]], [0, 1]])
def test_what_is_not_rows_of_the_clouds_is_refused(matches):
    with pytest.raises(ValueError, match="`match`"):
        checked_matches(matches, np.eye(3), np.eye(3), "the rows from `match`")
