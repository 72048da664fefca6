"""The multiway solver, on ray-cast rooms whose true poses are known."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import RigidTransform

from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, invert_pose, make_pose, mean_displacement
from alignlab.solvers.registration import MultiwayRegistrar
from alignlab.solvers.registration.geometry.se3 import from_twists
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.descriptor import similarities
from alignlab.solvers.registration.multiway.edges import Edge, EdgeFitter
from alignlab.solvers.registration.multiway.hints import StartingPoses
from alignlab.solvers.registration.multiway.loops import close_loop
from alignlab.solvers.registration.multiway.pose_graph import optimise_edges
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.refine import refine_component
from alignlab.solvers.registration.multiway.selection import PairSelector
from tests.rooms import Room, Scattered, furniture

NOISE = 0.003
registrar = MultiwayRegistrar()


def merge(scans, **settings):
    return MultiwayRegistrar().merge(scans, processes=1, **settings)


def fitter_of(scans):
    return EdgeFitter([scan.transformed(invert_pose(scan.frame)) for scan in scans], registrar.settings)


def furnished(rng):
    return Room(6, 5, furniture(rng, 12, 6, 5))


@pytest.fixture(scope="module")
def ring():
    rng = np.random.default_rng(0)
    views = Scattered(furnished(rng).ring(10, rng), rng)
    views.prepared, views.finished, views.shown = list(map(registrar.prepare, views.scans)), {}, []
    views.result = merge(views.prepared, finished=views.finished, progress=lambda *step: views.shown.append(step))
    return views


def test_shuffled_views_of_a_room_are_placed_to_within_their_noise(ring):
    result = ring.result
    assert not result.groups.any()
    assert np.array_equal(result.poses[0], np.eye(4))
    assert ring.errors(result).max() < NOISE
    assert result.overlaps.min() > 0.5
    assert (result.residuals > NOISE / 2).all()
    assert (result.residuals < 10 * NOISE).all()
    assert (ring.errors(result) <= 5 * result.uncertainties)[1:].all()
    assert result.uncertainties.max() < NOISE
    used = [edge for edge in result.edges if edge.used]
    assert len(used) >= len(ring.scans)
    for edge in used:
        assert np.allclose(result.poses[edge.target] @ edge.transform, result.poses[edge.source])


def test_only_some_pairs_are_searched_and_each_is_counted(ring):
    assert [done for done, _ in ring.shown] == list(range(1, len(ring.finished) + 1))
    assert all(done <= total for done, total in ring.shown)
    assert len(ring.finished) < 45


def test_finished_pairs_are_not_searched_again(ring, monkeypatch):
    monkeypatch.setattr("alignlab.solvers.registration.multiway.proposals._search", None)
    assert np.array_equal(merge(ring.prepared, finished=ring.finished).poses, ring.result.poses)


def test_rough_starting_poses_save_the_search_and_a_wrong_one_is_dropped(ring):
    errors = from_twists(np.random.default_rng(0).normal(0, 0.015, (10, 6)))
    init, finished = list(errors @ ring.truth), {}
    result = merge(ring.prepared, init=init, finished=finished)
    assert not result.groups.any()
    assert ring.errors(result).max() < NOISE
    assert len(finished) < len(ring.finished) / 4

    init[3], init[7] = ring.truth[5] @ ring.prepared[5].frame @ invert_pose(ring.prepared[3].frame), None
    result = merge(ring.prepared, init=init, finished=dict(ring.finished))
    assert not result.groups.any()
    assert ring.errors(result).max() < NOISE


def test_the_descriptor_ranks_neighbouring_views_first(ring):
    likeliest = np.argsort(-similarities(ring.prepared), axis=1)[:, 1]
    steps = np.abs((ring.order - ring.order[likeliest] + 5) % 10 - 5)
    assert (steps <= 2).sum() >= 7


@pytest.mark.parametrize(("unit", "offset"), [(1e-4, 0), (1e3, 5e9)])
def test_the_unit_and_the_offset_do_not_matter(ring, unit, offset):
    rows = np.argsort(ring.order)[:3]
    scans = [unit * ring.scans[row] + offset for row in rows]
    result = merge(scans)
    assert not result.groups.any()
    for row, scan, pose in zip(rows, scans, result.poses, strict=True):
        expected = unit * apply_pose(invert_pose(ring.truth[rows[0]]) @ ring.truth[row], ring.scans[row]) + offset
        assert np.abs(apply_pose(pose, scan) - expected).max() < 5 * NOISE * unit


def test_a_scan_of_something_else_stays_apart(ring):
    stray = np.random.default_rng(0).normal(size=(3000, 3))
    stray *= [2, 1.4, 1] / np.linalg.norm(stray, axis=1, keepdims=True)
    result = merge([stray, *(ring.prepared[row] for row in np.argsort(ring.order)[:3])])
    assert result.groups.tolist() == [1, 0, 0, 0]
    assert np.array_equal(result.poses[:2], [np.eye(4)] * 2)
    assert result.overlaps[0] == result.residuals[0] == 0


def test_one_scan_stays_a_copy_joins_it_and_none_is_refused(ring):
    assert np.array_equal(merge(ring.prepared[:1]).poses, [np.eye(4)])
    twice = merge([ring.scans[0], ring.scans[0]])
    assert not twice.groups.any()
    assert np.allclose(twice.poses, np.eye(4), atol=1e-6)
    with pytest.raises(InputError, match="not 0"):
        merge([])
    with pytest.raises(InputError, match="2 scans, but 1 starting"):
        merge(ring.prepared[:2], init=[None])


def test_views_that_can_slide_are_joined_only_from_starting_poses():
    rng = np.random.default_rng(0)
    views = Scattered([Room(40, 3).scan([x, 0], 0, rng, max_range=6) for x in (0, 2, 4)], rng)
    scans = list(map(registrar.prepare, views.scans))
    assert sorted(merge(scans).groups) == [0, 1, 2]
    result = merge(scans, init=list(views.truth))
    assert not result.groups.any()
    assert views.errors(result).max() < 0.05
    assert np.isinf(result.uncertainties[1:]).all()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 4))])
def test_a_room_that_is_symmetric_but_for_two_boxes_is_not_folded(seed):
    rng = np.random.default_rng(seed)
    half = furniture(rng, 5, 6, 5, degrees=180)
    boxes = [
        *half,
        *([-x, -y, *rest] for x, y, *rest in half),
        [1.6, 0.9, 0.5, 0.5, 0.9, 20],
        [-0.9, 1.4, 0.4, 0.6, 0.6, 50],
    ]
    views = Scattered(Room(6, 5, boxes).ring(12, rng), rng)
    result = merge(views.scans)
    assert views.errors(result).max() < 0.02
    assert (result.groups == 0).sum() >= 10
    assert not all(edge.used for edge in result.edges)


@pytest.mark.slow
def test_two_rooms_of_one_size_come_out_as_two_groups():
    rng = np.random.default_rng(0)
    views = Scattered(furnished(rng).ring(8, rng)[:6] + furnished(rng).ring(8, rng)[:5], rng)
    result = merge(views.scans)
    assert np.array_equal(result.groups, views.order >= 6)
    assert views.errors(result).max() < 0.02


@pytest.mark.parametrize(
    ("seed", "headings"), [(2, [0]), *(pytest.param(seed, [0, 35, 70], marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_two_rooms_are_not_joined_by_their_bare_corners(seed, headings):
    rng = np.random.default_rng(seed)
    first, second = (Room(*size, furniture(rng, 14, *size)) for size in ((9, 8), (10, 7)))
    scans = [first.scan([0, 0], -heading, rng) for heading in headings]
    scans += [second.scan([0, 0], 70 + heading, rng) for heading in headings]
    assert merge(scans).groups.tolist() == [0] * len(headings) + [1] * len(headings)


def test_weak_poses_do_not_move_tiles_that_start_side_by_side(ring):
    whole = apply_pose(ring.truth[0], ring.scans[0])
    offsets = (whole - whole.mean(axis=0)) @ np.linalg.svd(whole - whole.mean(axis=0), full_matrices=False)[2][0]
    scans = [registrar.prepare(part) for part in (whole[offsets < 0], whole[offsets >= 0], whole)]
    starts = StartingPoses(fitter_of(scans), {number: scan.frame for number, scan in enumerate(scans)}, False)
    abutting, overlapping = (Proposal(0, target, np.eye(4), logit=5) for target in (1, 2))
    assert list(filter(starts.allows, [abutting, overlapping])) == [overlapping]
    assert {(each.source, each.target) for each in starts.proposals(PairSelector(np.eye(3), registrar.settings))} == {
        (0, 2),
        (1, 2),
    }
    assert np.array_equal(merge(scans[:2], init=[np.eye(4)] * 2).poses, [np.eye(4)] * 2)


def test_free_space_shows_that_all_views_are_reversed(ring):
    rows = np.argsort(ring.order)[:4]
    fitter = fitter_of([ring.prepared[row] for row in rows])
    for scan in fitter.scans:
        free = scan.coarse.free_space
        scan.coarse = scan.coarse._replace(free_space=free._replace(cells=np.roll(free.cells, 2, -1)))
    poses = dict(enumerate(ring.truth[row] @ ring.prepared[row].frame for row in rows))
    edges = Component(fitter, poses).new_edges(pairwise(range(4)))
    assert min(min(edge.sides) for edge in edges) < 0
    assert Component(fitter, poses, tuple(replace(edge, sides=(-2, -2)) for edge in edges)).reversed_scans == {
        0,
        1,
        2,
        3,
    }
    assert not Component(fitter, poses, tuple(replace(edge, sides=(0, 0)) for edge in edges)).reversed_scans


@pytest.mark.slow
def test_processes_do_not_change_the_result(ring):
    assert np.array_equal(MultiwayRegistrar().merge(ring.prepared, processes=2).poses, ring.result.poses)


def test_a_drifted_loop_is_bent_shut_but_not_to_a_far_pose(ring):
    order, fitter = np.argsort(ring.order).tolist(), fitter_of(ring.prepared)
    truth = Component(fitter, {scan: ring.truth[scan] @ ring.prepared[scan].frame for scan in order})
    drift = from_twists(np.array([[0, 0, 0.035, 0, 0, 0]]))[0]
    drifted = Component(
        fitter, {scan: np.linalg.matrix_power(drift, n) @ truth.poses[scan] for n, scan in enumerate(order)}
    )
    edges = [fitter.fit(Proposal(*pair, truth.relative_pose(*pair))) for pair in pairwise(order)]
    chain = drifted.with_edges([replace(edge, pose=drifted.relative_pose(edge.source, edge.target)) for edge in edges])
    closure = Proposal(order[0], order[-1], truth.relative_pose(order[0], order[-1]))
    assert not chain.agrees_with(closure)
    assert close_loop(chain, closure).misfit(closure) < 0.1
    assert close_loop(chain, replace(closure, pose=make_pose(np.eye(3), [9, 0, 0]) @ closure.pose)) is None


def test_refinement_keeps_the_two_faces_of_a_thin_wall_apart():
    """Two scans see the same rim, and each sees its own face of a wall that is thinner than their points' spacing."""
    rng, thickness = np.random.default_rng(0), 0.02
    room = Room(6, 5, [*furniture(rng, 12, 6, 5), [1.2, 0, 1.6, thickness, 1.2, 0]])
    places = [[-0.6, -1.3], [-0.6, 1.3]]
    points = [room.scan(place, -25 * np.sign(place[1]), rng, pixels=110) for place in places]
    scans = [registrar.prepare(own, viewpoint=np.r_[at, 1.4]) for own, at in zip(points, places, strict=True)]
    group = Component(fitter_of(scans), {number: scan.frame for number, scan in enumerate(scans)})
    refined = refine_component(group.with_edges(group.new_edges([(0, 1)])), {}).component
    moved = scans[1].frame @ refined.relative_pose(0, 1) @ invert_pose(scans[0].frame)
    assert mean_displacement(moved, np.eye(4), points[0]) < thickness / 8


@pytest.mark.parametrize("seed", range(3))
def test_the_pose_graph_agrees_with_a_general_solver_and_ignores_a_wrong_edge(seed):
    rng = np.random.default_rng(seed)
    truth = from_twists(rng.normal(size=(5, 6)))
    pairs = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (1, 3), (0, 2), (2, 4)]
    roots, noise = rng.normal(size=(8, 6, 6)) + 5 * np.eye(6), from_twists(rng.normal(0, 0.002, (8, 6)))
    edges = [
        Edge(s, t, error @ invert_pose(truth[t]) @ truth[s], information=root.T @ root, overlap=1, facing=1)
        for (s, t), root, error in zip(pairs, roots, noise, strict=True)
    ]

    def placed(twists):
        return truth @ from_twists(np.r_[np.zeros(6), twists].reshape(-1, 6))

    def residuals(twists):
        poses = placed(twists)
        gaps = np.array([invert_pose(poses[edge.source]) @ poses[edge.target] @ edge.pose for edge in edges])
        return (roots @ RigidTransform.from_matrix(gaps).as_exp_coords()[..., None]).ravel()

    scans, start = [SimpleNamespace(radius=1.0)] * 5, dict(enumerate(placed(rng.normal(0, 0.02, 24))))
    expected = least_squares(residuals, np.zeros(24))
    poses, cost = optimise_edges(scans, start, edges, [np.inf] * 3, level=False)
    assert np.allclose(list(poses.values()), placed(expected.x), atol=1e-4)
    assert cost == pytest.approx(2 * expected.cost, rel=1e-2)

    wrong = replace(edges[0], source=4, target=1)
    poses, _ = optimise_edges(scans, start, [*edges, wrong], [0.2] * 3, level=False)
    assert np.allclose(list(poses.values()), truth, atol=0.03)


@pytest.mark.parametrize("count", [30, 120])
def test_searches_grow_only_as_the_scans_do_even_if_nothing_connects(count):
    scores = np.random.default_rng(0).random((count, count))
    selector, searches = PairSelector(scores + scores.T, registrar.settings), []
    while more := selector.between_components(np.arange(count) % 7):
        searches += more
    assert len(set(searches)) == len(searches) == 14 * count
    assert all(search.source % 7 != search.target % 7 for search in searches)
