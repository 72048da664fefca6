import numpy as np
import pytest

from alignlab.core.errors import InputError
from alignlab.solvers.registration.geometry.checks import checked_cloud

TRIANGLE = [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
LINE = np.outer(np.linspace(0, 1, 5_000), [0.3, 0.5, 0.7])


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([], "no points"),
        (np.empty((0, 3)), "no points"),
        (TRIANGLE[:2], "2 finite points"),
        (np.full((9, 3), np.nan), "0 finite points"),
        (np.zeros((3, 10)), r"shape \(n, 3\), not \(3, 10\)"),
        (np.zeros(3), "shape"),
        ([[1, 2, 3], [4, 5]], "cannot be read"),
        (None, "not this NoneType"),
        ({"x": 1}, "not this dict"),
        (np.ones((5, 3), dtype=complex), "not complex128"),
        (np.full((50, 3), 7.3), "one place"),
        (LINE, "one line"),
        (LINE.astype(np.float32), "one line"),
        (LINE + np.array([386_000, 5_819_000, 30]), "one line"),
        (np.array(TRIANGLE) * 1e200, "the limit is"),
    ],
)
def test_refusals_name_the_cloud_and_the_cause(points, message):
    with pytest.raises(InputError, match=f"^the scan .*{message}"):
        checked_cloud(points, "the scan")


def test_rows_that_are_not_finite_are_dropped():
    cloud = checked_cloud([*TRIANGLE, [np.nan, 0, 0], [0, np.inf, 0]], "it")
    assert (cloud.dtype, cloud.tolist()) == (np.float64, TRIANGLE)


def test_a_good_cloud_is_not_copied(shapes):
    cloud = shapes.rock(100)
    assert np.shares_memory(checked_cloud(cloud, "it"), cloud)


def test_one_point_off_the_line_is_enough():
    cloud = LINE.copy()
    cloud[1] = [1, 0, 0]
    assert len(checked_cloud(cloud, "it")) == len(cloud)
