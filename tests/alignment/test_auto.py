import numpy as np
import pytest

from alignlab.solvers.alignment.auto import AutoAligner

# The search for a transport takes most of the time, and that grows with the square of the landmarks.
FEW_LANDMARKS = {"landmarks": 40}


def paired(count):
    return np.column_stack([np.arange(count)] * 2)


def circle(phases):
    return np.column_stack([np.cos(2 * np.pi * phases), np.sin(2 * np.pi * phases)])


def bent(sheet):
    return np.column_stack([np.cos(2 * sheet[:, 0]), np.sin(2 * sheet[:, 0]), 2 * sheet[:, 1]])


def two_samples(seed, m, n, shared, dimensions=1):
    rng = np.random.default_rng(seed)
    first, second = rng.random((m, dimensions)), rng.random((n, dimensions))
    first[: len(shared)] = second[: len(shared)] = np.reshape(shared, (-1, dimensions))
    return first, second


def test_rings_of_images_at_different_angles(turning):
    u, v = (side[:, 0] for side in two_samples(0, 70, 55, [0.1, 0.3, 0.55, 0.8]))
    result = AutoAligner().align(turning(2 * np.pi * u), turning(-2 * np.pi * v, side=12, arm=0.25), paired(4))
    assert np.abs((v[result.matches] - u + 0.5) % 1 - 0.5).mean() < 0.04
    assert result.notes == ()


def test_a_ring_that_nearly_repeats_after_half_a_revolution():
    rng, phases = np.random.default_rng(0), np.arange(60) / 60
    outline = np.hstack([circle(2 * phases), 0.5 * circle(4 * phases), 0.5 * circle(6 * phases)])
    box = np.hstack([outline @ rng.normal(size=(6, 20)), 0.1 * circle(phases) @ rng.normal(size=(2, 20))])
    assert np.linalg.norm(box[0] - box[30]) < np.linalg.norm(box[0] - box[1])
    result = AutoAligner().align(circle(phases), box, [[2, 2], [15, 15], [41, 41]])
    assert result.matches.tolist() == list(range(60))


def test_an_open_curve_sampled_at_another_density():
    u, v = two_samples(0, 90, 70, np.sqrt([0.1, 0.4, 0.6, 0.9]))
    u[:4], v = u[:4] ** 2, v**2
    result = AutoAligner().align(np.hstack([u, u]), circle(0.6 * v[:, 0]), paired(4))
    assert "open curve" in result.choice
    assert np.abs(v[result.matches] - u).mean() < 0.03


@pytest.mark.parametrize(
    ("anchors", "open_part"),
    [([], "rotation"), ([[0, 0]], "reflection"), ([[0, 0], [20, 20]], "reflection"), ([[0, 0], [9, 9]], None)],
)
def test_what_the_anchors_leave_open_on_a_ring_is_said(anchors, open_part):
    ring = circle(np.arange(40) / 40)
    result = AutoAligner().align(ring, ring, anchors)
    if open_part:
        assert open_part in result.notes[0]
        assert np.median(result.confidence) < 0.6
        # One of the possible maps, not a blend of them.
        assert len(set(result.matches)) == 40
    else:
        assert result.notes == ()
        assert result.matches.tolist() == list(range(40))


def test_a_sheet_with_no_anchors_is_open_to_reflection():
    u, v = two_samples(0, 130, 120, [], 2)
    assert "reflection or rotation open" in AutoAligner(settings=FEW_LANDMARKS).align(u * [2, 1], v * [2, 1]).notes[0]


def test_an_exact_copy_needs_no_anchors():
    rows = np.random.default_rng(0).random((50, 2))
    result = AutoAligner().align(rows, 3 * rows[:, ::-1])
    assert result.matches.tolist() == list(range(50))
    assert result.notes == ()


CORNERS = [[0.1, 0.1], [0.9, 0.2], [0.2, 0.8], [0.8, 0.9], [0.5, 0.4], [0.3, 0.5]]


def test_large_sheets_are_fitted_on_a_subsample_and_new_samples_follow():
    u, v = two_samples(0, 1000, 700, CORNERS[:3], 2)
    result = AutoAligner(fitted_samples=250, settings=FEW_LANDMARKS).align(bent(u), v, paired(3))
    assert np.linalg.norm(v[result.matches] - u, axis=1).mean() < 0.08
    new = np.random.default_rng(1).random((50, 2))
    gaps = np.linalg.norm(result.embed_x(bent(new)) - result.embed_y(new), axis=1)
    assert gaps.mean() < 0.1 * np.ptp(result.y_embedding[:, 0])


def test_sheets_of_unlike_density_are_matched_by_their_charts():
    u, v = two_samples(0, 300, 300, CORNERS, 2)
    v[6:] **= 2
    result = AutoAligner(settings=FEW_LANDMARKS).align(bent(u), v, paired(6))
    assert "Isomap" in result.choice
    assert np.linalg.norm(v[result.matches] - u, axis=1).mean() < 0.07


def test_the_rows_of_a_grid_are_not_taken_for_one_curve():
    u, v = (np.mgrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j].reshape(2, -1).T for rows, columns in ((5, 21), (17, 5)))
    known = np.random.default_rng(0).permutation(np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T)[:8]
    anchors = [[np.linalg.norm(side - point, axis=1).argmin() for side in (u, v)] for point in known]
    result = AutoAligner().align(u, v, anchors)
    assert "curve" not in result.choice
    assert np.linalg.norm(v[result.matches] - u, axis=1).mean() < 0.12


def test_separate_clusters_follow_their_anchors():
    rng, kinds = np.random.default_rng(0), np.arange(45) % 3
    x, y = (50 * np.eye(width)[kinds] + rng.normal(size=(45, width)) for width in (3, 4))
    result = AutoAligner().align(x, y, paired(3))
    assert (kinds[result.matches] == kinds).all()
    assert not any("components" in note for note in result.notes)
    assert any("3 connected components" in note for note in AutoAligner().align(x, y, paired(2)).notes)


@pytest.mark.parametrize("turn", [1, 0.6])
def test_a_curve_longer_than_its_tours_is_matched_as_exactly(turn):
    u = np.sort(np.random.default_rng(0).random(400))
    result = AutoAligner(settings={"max_tour_samples": 60}).align(
        circle(turn * u**1.3), circle(-turn * u), paired(5) * 80 + 20
    )
    assert ("closed" if turn == 1 else "open") in result.choice
    assert np.mean(result.matches == np.arange(400)) > 0.9
