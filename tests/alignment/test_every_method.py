import pickle

import numpy as np
import pytest

from alignlab.api.models import load_solver
from alignlab.core.errors import InputError

WITH_ANCHORS = ["auto", "glma", "pggma", "pama", "ssma", "fgw", "signature_ot", "cca", "procrustes"]


@pytest.fixture(scope="module", params=[*WITH_ANCHORS, "unma", "entropic_gw", "nearest_anchor"])
def solver(request):
    return load_solver(request.param, "alignment")


@pytest.mark.parametrize("name", WITH_ANCHORS)
def test_a_rotated_and_scaled_copy_is_matched_closely(name, curves):
    x, _, anchors = curves
    x = x - x.mean(axis=0)
    # SSMA's later eigenvectors tell the two sets apart instead of joining them.
    settings = {"model.dimensions": 1} if name == "ssma" else None
    result = load_solver(name, "alignment", settings=settings).align(x, 7 * x @ [[0.6, 0.8], [-0.8, 0.6]], anchors)
    assert np.abs(result.matches - np.arange(40)).mean() < 1


def test_the_order_of_the_rows_changes_nothing(solver, curves):
    x, y, anchors = curves
    p, q = np.random.default_rng(0).permuted(np.tile(np.arange(40), (2, 1)), axis=1)
    moved = solver.align(x[p], y[q], np.column_stack([p.argsort()[anchors[:, 0]], q.argsort()[anchors[:, 1]]]))
    np.testing.assert_array_equal(q[moved.matches], solver.align(x, y, anchors).matches[p])


def test_samples_given_again_land_where_they_were_fitted(solver, curves):
    x, y, anchors = curves
    result = pickle.loads(pickle.dumps(solver.align(x, y[:37], anchors)))
    np.testing.assert_allclose(result.embed_x(x[5:9]), result.x_embedding[5:9], atol=1e-6)
    np.testing.assert_allclose(result.embed_y(y[5:9]), result.y_embedding[5:9], atol=1e-6)
    assert result.matches[anchors[:, 0]].tolist() == anchors[:, 1].tolist()
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1
    with pytest.raises(InputError, match="have 3 values each; those of X had 2"):
        result.embed_x(y)


def test_duplicates_share_their_originals_match(solver, curves):
    x, y, anchors = curves
    result = solver.align(np.vstack([x, np.repeat(x[[8]], 30, axis=0)]), np.vstack([y, y]), anchors)
    plain = solver.align(x, y, anchors).matches
    assert result.matches.tolist() == [*plain, *[plain[8]] * 30]
    assert "30 of the samples of X repeat others" in result.notes[0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["tiny", "apart", "huge", "binary", "outlier"])
def test_awkward_sets_get_finite_answers(solver, kind):
    rng = np.random.default_rng(1)
    x, y = {
        "tiny": lambda: (rng.random((5, 1)), rng.random((6, 9))),
        "apart": lambda: (rng.random((30, 2)) + 1e3 * (np.arange(30) % 2)[:, None], rng.random((20, 3))),
        "huge": lambda: (1e200 * rng.random((20, 3)), 1e-200 * rng.random((20, 3))),
        "binary": lambda: (np.eye(12), np.vstack([np.eye(9), np.zeros(9)])),
        "outlier": lambda: (np.vstack([rng.random((20, 3)), [1e9] * 3]), rng.random((20, 3))),
    }[kind]()
    result = solver.align(x, y, [[0, 0], [1, 1], [2, 2], [3, 3]])
    assert np.isfinite(result.x_embedding).all()
    assert np.isfinite(result.confidence).all()
    assert np.ptp(result.y_embedding, axis=0).any()


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ([[0, 40]], "row 40 of Y, whose rows are 0 to 39"),
        ([[-1, 0]], "row -1 of X"),
        ([[1, 2], [1, 3]], "row 1 of X two different partners"),
        ([[1.5, 2]], "whole row numbers"),
        ([1, 2], "shape"),
        ([[1, 2], [1, 2]], "needs 2 or more distinct anchors, and has 1"),
    ],
)
def test_bad_anchors_are_named(curves, anchors, message):
    with pytest.raises(InputError, match=message):
        load_solver("glma", "alignment").align(*curves[:2], anchors)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.array([[0, 1], [2, np.nan]]), "row 1 of X"),
        (np.ones((9, 2)), "5 or more distinct samples, and has 1"),
        (np.zeros((5001, 1)), "this method takes 5,000"),
    ],
)
def test_bad_samples_are_named(curves, x, message):
    with pytest.raises(InputError, match=message):
        load_solver("fgw", "alignment").align(x, curves[1])
