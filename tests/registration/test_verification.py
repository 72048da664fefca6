"""Visibility, confidence, free directions, scale, and small clouds in large ones."""

import json

import numpy as np
import pytest

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, invert_pose, mean_displacement
from alignlab.solvers.registration import AutoRegistrar, refine_and_verify
from alignlab.solvers.registration.auto.hypotheses import probabilities
from alignlab.solvers.registration.auto.learned.evidence import Term, measure
from alignlab.solvers.registration.auto.problem import Problem

registrar = AutoRegistrar()


def problem_of(source, scan):
    return Problem(registrar.prepare(source), registrar.prepare(scan, viewpoint=np.zeros(3)), registrar.settings)


def room_scan(side=90):
    """Rays from the origin to a floor, two walls and a panel that stands before one of them."""
    rays = np.stack(np.meshgrid(*[np.linspace(-0.7, 0.7, side)] * 2, [1.0]), axis=-1).reshape(-1, 3)
    with np.errstate(divide="ignore"):
        depths = np.array([3, 1.3, 1.0]) / rays[:, ::-1]
    is_panel = (np.abs(rays[:, :2] + 0.2) < 0.2).all(axis=1)
    return rays * np.where(is_panel, 2, np.where(depths > 0, depths, np.inf).min(axis=1))[:, None]


@pytest.mark.parametrize("unit", [1, 1000])
def test_normals_face_the_scanner_in_any_frame_and_unit(shapes, unit):
    moved, pose = shapes.displaced(room_scan())
    cloud = registrar.prepare(unit * moved)
    level = cloud.level()
    scanner = apply_pose(invert_pose(cloud.frame), unit * invert_pose(pose)[:3, 3]) / cloud.radius
    assert level.is_single_view
    assert (np.vecdot(level.surfels.normals, scanner - level.surfels.points) > 0).mean() > 0.95


@pytest.mark.parametrize("stated", [None, np.array([0.0, 0, 9])])
def test_a_model_with_hidden_parts_is_no_scan(shapes, stated):
    parts = [
        0.5 * shapes.rock(2_000, variety) + place for variety, place in enumerate(np.vstack([np.eye(3), -np.eye(3)]))
    ]
    cloud = registrar.prepare(np.vstack(parts), viewpoint=stated)
    assert not cloud.level().is_single_view


def test_a_stated_viewpoint_is_used_only_where_it_fits_the_points():
    points, unaided = room_scan(), registrar.prepare(room_scan()).view
    assert registrar.prepare(points, viewpoint=np.zeros(3)).view.is_known
    # The origin of a map, a global shift straight behind the scene, and a place from which one wall hides another.
    for place in ([-386_000, -5_819_000, -30], [0, 0, 500], points.mean(axis=0) + np.array([-6, -6, 3])):
        np.testing.assert_equal(tuple(registrar.prepare(points, viewpoint=np.array(place, float)).view), tuple(unaided))


def test_a_crop_keeps_its_scans_viewpoint_however_narrow_it_is():
    scan = room_scan(600)
    part = scan[np.abs(scan[:, :2] / scan[:, 2:] - 0.2).max(axis=1) < 0.012]
    pair = problem_of(part, scan).cropped(np.eye(4))
    assert pair.target.view.is_known


@pytest.mark.parametrize(("depth", "is_free"), [(1.3, 1), (2.6, 0)])
def test_only_what_the_scanner_looked_through_is_free(shapes, depth, is_free):
    ball = 0.1 * shapes.sphere(500) + depth * np.array([-0.2, -0.2, 1])
    pair = problem_of(ball, room_scan())
    terms, _ = measure(pair, pair.to_working(np.eye(4))[None], 500, exact=True)
    assert terms[0, 0, Term.FREE] == pytest.approx(is_free, abs=0.05)


def test_chances_leave_room_for_no_pose_being_right():
    assert probabilities(np.log([6.0, 3.0])) == pytest.approx([0.6, 0.3])
    assert probabilities(np.array([800.0, 800.0])) == pytest.approx([0.5, 0.5])


def test_confidence_tells_a_match_from_a_symmetry_and_from_a_stranger(shapes):
    source, _ = shapes.displaced(shapes.rock(1_500))
    assert registrar.register(source, shapes.rock(1_500)).confidence > 0.95
    assert registrar.register(source, shapes.rock(1_500, variety=1)).confidence < 0.2
    assert registrar.register(shapes.box(1_500), shapes.box(1_500)).confidence == pytest.approx(1 / 4, abs=0.05)
    assert refine_and_verify(shapes.rock(1_500), shapes.rock(1_500), np.eye(4), refine=True).confidence > 0.95


@pytest.mark.parametrize(
    ("name", "kinds"),
    [("cylinder", ["slide", "spin"]), ("plane", ["slide", "slide", "spin"]), ("sphere", ["spin"] * 3), ("box", [])],
)
@pytest.mark.parametrize("stretch", [0.9, 1.1])
def test_free_directions_are_named_in_the_targets_frame(shapes, name, kinds, stretch):
    # The stretch decides which of the two clouds is the smaller.
    source = getattr(shapes, name)(2_000) * {"cylinder": [1, 1, stretch], "plane": stretch}.get(name, 1)
    pose = shapes.pose(translation=5)
    result = registrar.register(shapes.displaced(source)[0], apply_pose(pose, getattr(shapes, name)(2_000)))
    assert result.verdict == "ambiguous"
    assert [direction.kind for direction in result.free_directions] == kinds
    assert len(result.alternatives) < 8
    for direction in result.free_directions:
        axis, point = direction.axis @ pose[:3, :3], apply_pose(invert_pose(pose), np.array(direction.point))
        if name != "sphere":
            assert abs(axis[2]) == pytest.approx(float(name == "cylinder" or direction.kind == "spin"), abs=0.02)
        if name != "plane" and direction.kind == "spin":
            assert np.linalg.norm(np.cross(point, axis)) < 0.05


@pytest.mark.parametrize("factor", [1.03, 0.96])
def test_a_slight_error_of_scale_is_not_sure_and_is_measured(shapes, factor):
    source = shapes.rock(4_000)
    source, _ = shapes.displaced(factor * source[source[:, 0] > -0.4])
    result = registrar.register(source, shapes.rock(4_000))
    assert result.verdict != "sure"
    assert float(result.reason.split("--scale ")[1]) == pytest.approx(1 / factor, rel=0.003)


@pytest.mark.parametrize(("factor", "guessed"), [(0.013, False), (71.0, False), (3.0, True)])
def test_an_unknown_scale_is_found(shapes, factor, guessed):
    first, second = shapes.rock(4_000), shapes.rock(4_000)
    source, pose = shapes.displaced(first[first[:, 0] > -0.1])
    truth = pose @ np.diag([1 / factor] * 3 + [1])
    init = truth @ np.diag([1.05] * 3 + [1]) if guessed else None
    result = alignlab.register(factor * source, second[second[:, 1] > -0.5], scale="auto", init=init)
    assert result.verdict == "sure"
    assert result.scale == pytest.approx(1 / factor, rel=0.003)
    assert mean_displacement(result.transform, truth, factor * source) < 0.005


def yard(shapes, rocks):
    ground = 12 * shapes.plane(40_000) - [0, 0, 1]
    return np.vstack([ground, *(shapes.rock(1_500, variety) + place for variety, place in rocks)])


@pytest.mark.parametrize("small_is_source", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_small_object_is_found_among_others(shapes, small_is_source):
    large = yard(shapes, [(1, [-6, 2, 0]), (0, [5, -4, 0]), (2, [7, -2, 0])])
    small, pose = shapes.displaced(shapes.rock(2_000) + np.array([5, -4, 0]))
    result = registrar.register(*(small, large)[:: 1 if small_is_source else -1])
    assert result.verdict == "sure"
    assert mean_displacement(result.transform if small_is_source else invert_pose(result.transform), pose, small) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("variety", "verdict"), [(0, "ambiguous"), (1, "failed")])
def test_an_object_that_is_there_twice_or_not_at_all_gets_no_hint_about_units(shapes, variety, verdict):
    result = registrar.register(shapes.rock(2_000) + 50, yard(shapes, [(variety, [-6, 2, 0]), (variety, [5, -4, 0])]))
    assert result.verdict == verdict
    assert "scale" not in result.reason


def test_neither_threads_nor_preparing_change_the_result(shapes, monkeypatch):
    first, second = shapes.hills(6_000), shapes.hills(6_000)
    source, target = shapes.displaced(first[first[:, 0] < 0.2])[0], second[second[:, 0] > -0.2]
    monkeypatch.setattr("alignlab.core.threads.cpu_count", lambda: 3)
    results = []
    for threads, prepare in (("1", np.asarray), ("3", lambda points: registrar.prepare(points, seed=5))):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(registrar.register(prepare(source), prepare(target), seed=5))
    assert np.array_equal(results[0].transform, results[1].transform)
    assert results[0].confidence == results[1].confidence


def test_the_command_finds_the_scale_and_prints_the_confidence(shapes, tmp_path, capsys):
    files = [str(tmp_path / name) for name in ("a.npy", "b.npy")]
    np.save(files[0], 7 * shapes.displaced(shapes.rock(1_500))[0])
    np.save(files[1], shapes.rock(1_500))
    assert main(["register", *files, "--scale", "auto", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["scale"] == pytest.approx(1 / 7, rel=0.005)
    assert 0.9 < result["confidence"] <= 1
