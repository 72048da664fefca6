"""Laser surveys, ray-cast with 1 mm of noise, whose true poses are known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, invert_pose, make_pose, mean_displacement
from alignlab.io.clouds import Cloud, read_cloud
from alignlab.io.clouds.crs import CoordinateSystem
from alignlab.solvers.registration import AutoRegistrar, MultiwayRegistrar
from alignlab.solvers.registration.auto.raw_pair import RawPair
from alignlab.solvers.registration.geometry.surface_matches import surface_gap
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.edges import EdgeFitter
from alignlab.solvers.registration.multiway.proposals import Proposal
from alignlab.solvers.registration.multiway.refine import refine_component
from benchmarks.merging.surveys import NOISE, Survey, car_park, offices, scanned, tunnel
from tests.rooms import Room, furniture

registrar = MultiwayRegistrar()


def surveyed(scene, stations, rays=60_000):
    return scanned(scene._replace(places=scene.places[stations]), rays, np.random.default_rng(0))


@pytest.fixture(scope="module")
def bays():
    survey = surveyed(car_park(np.random.default_rng(0), bays=6), [0, 1, 2])
    return survey, list(map(registrar.prepare, survey.scans))


def merge(scans, **options):
    return registrar.merge(scans, processes=1, **options)


def test_identical_bays_are_told_apart_and_fitted_to_the_noise(bays):
    survey, scans = bays
    found = merge(scans)
    errors = survey.errors(found.poses, found.groups)
    assert not found.groups.any()
    assert errors.max() < NOISE / 2
    assert (found.residuals > NOISE / 2).all()
    assert (found.residuals < 2 * NOISE).all()
    assert (errors <= 5 * found.uncertainties).all()
    assert found.uncertainties.max() < NOISE / 2
    assert np.isnan(found.moved).all()


def test_true_poses_come_back_untouched_and_rough_ones_say_how_far_they_moved(bays):
    survey, scans = bays
    found = merge(scans, init=list(survey.poses))
    assert survey.errors(found.poses, found.groups).max() < 1e-9
    assert found.moved.max() < 1e-9
    shifted = [*survey.poses[:2], make_pose(np.eye(3), [0.03, 0.04, 0]) @ survey.poses[2]]
    assert merge(scans, init=shifted).moved == pytest.approx([0, 0, 0.05], abs=NOISE / 2)


def test_the_gap_shows_a_shift_that_leaves_floor_and_ceiling_in_place(bays):
    survey, (first, second, _) = bays
    for shift in (0.02, 0.3):
        moved = make_pose(np.eye(3), [shift, 0, 0]) @ survey.poses[0] @ first.frame
        matches = RawPair(first, second).facing(invert_pose(survey.poses[1] @ second.frame) @ moved, 1.0)
        assert surface_gap(matches.residuals, matches.normals) == pytest.approx(shift, rel=0.1)


def test_register_finds_a_station_and_keeps_it_level_if_asked(bays):
    survey, _ = bays
    tilt = make_pose(Rotation.from_euler("x", 0.05, degrees=True).as_matrix(), np.zeros(3))
    source, truth = apply_pose(tilt, survey.scans[0]), invert_pose(survey.poses[1]) @ survey.poses[0] @ tilt.T
    free, level = (alignlab.register(source, survey.scans[1], level=level) for level in (False, True))
    assert free.verdict == "sure"
    assert mean_displacement(free.transform, truth, source) < NOISE / 2
    assert NOISE / 2 < free.residual < 2 * NOISE
    assert np.allclose(level.transform[2, :3], [0, 0, 1], rtol=0, atol=1e-12)
    assert mean_displacement(level.transform, truth, source) < 0.02


def test_thin_walls_do_not_attract_scans_that_came_in_site_coordinates():
    """No file says where the scanner stood, and the two stations see opposite faces of a wall of 12 cm."""
    survey = surveyed(offices(np.random.default_rng(0)), [2, 3])
    rough = make_pose(np.eye(3), [5e5, 5e6, 100]) @ np.array(survey.rough_poses(np.random.default_rng(0)))
    found = merge(list(map(apply_pose, rough, survey.scans)), init=[np.eye(4)] * 2)
    assert not found.groups.any()
    assert survey.errors(found.poses @ rough, found.groups).max() < NOISE


@pytest.mark.slow
def test_picked_points_join_a_tunnel_and_put_it_in_the_sites_frame(here, capsys):
    survey, rng = surveyed(tunnel(np.random.default_rng(1)), [0, 1, 2], 150_000), np.random.default_rng(0)
    site, rows = make_pose(Rotation.from_euler("z", 1).as_matrix(), [5e5, 5e6, 80]), []
    for number, x in enumerate([4, 7, 10, 18, 21, 24]):
        point = np.array([x, (-1) ** number * 3, 0.5 + number % 3])
        for scan in (number // 3, number // 3 + 1):
            picked = apply_pose(invert_pose(survey.poses[scan]), point) + rng.normal(0, 0.002, 3)
            rows.append((f"P{number}", f"s{scan}", *picked))
        rows.append((f"P{number}", "site", *apply_pose(site, point) + np.array([0, 0.9 * (number == 4), 0])))
    pd.DataFrame(rows, columns=["point", "scan", "x", "y", "z"]).to_csv("points.csv", index=False)
    for number, scan in enumerate(survey.scans):
        np.save(f"s{number}.npy", scan)
    assert main(["merge", ".", "--control", "points.csv", "--level", "-o", "site.e57", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    poses = np.array([scan["transform"] for scan in result["scans"]])
    assert np.abs(poses - site @ survey.poses)[:, :3, 3].max() < 0.006
    assert np.allclose(poses[:, 2, :3], [0, 0, 1], rtol=0, atol=1e-12)
    assert {pick["point"] for pick in result["control"] if pick["is_outlier"]} == {"P4"}
    assert np.allclose(read_cloud("site.e57").scanner_poses, poses)


def test_look_alikes_that_their_files_or_starts_put_apart_stay_there(here, caplog):
    rng = np.random.default_rng(0)
    room, crs = Room(6, 5, furniture(rng, 12, 6, 5)), CoordinateSystem.named("EPSG:25832")
    places = np.array([[5e5, 5e6, 0], [5e5 + 500, 5e6, 0]])
    scans = [Cloud(room.scan([0, 0], 10 * number, rng) + place, crs=crs) for number, place in enumerate(places)]
    for result in (alignlab.merge(scans), alignlab.merge([scan.points for scan in scans], init=[np.eye(4)] * 2)):
        assert result.groups.tolist() == [0, 1]
        assert np.array_equal(result.poses, [np.eye(4)] * 2)
    assert "--init none" in caplog.text
    joined = alignlab.merge(scans, init="none")
    assert mean_displacement(joined.poses[1], make_pose(np.eye(3), [-500, 0, 0]), scans[1].points) < 0.01


def test_views_of_a_plain_box_from_opposite_corners_are_not_folded():
    rng, room = np.random.default_rng(0), Room(30, 30, [[0, 0, 1.2, 0.8, 0.9, 0]])
    views = [room.scan(side * np.array([1.5, 1.2]), 128 + 90 * side, rng, max_range=3.2) for side in (1, -1)]
    assert merge(views).groups.tolist() == [0, 1]


def test_a_narrow_overlap_does_not_tilt_level_strips_but_a_true_tilt_is_found():
    rng = np.random.default_rng(0)
    houses = rng.uniform([0, 0, 3], [200, 100, 9], (40, 3))

    def strip(low):
        points = rng.uniform([0, low, 0], [200, low + 60, 0], (12_000, 3))
        for x, y, height in houses:
            is_roof = (np.abs(points[:, :2] - [x, y]) < 6).all(axis=1)
            points[is_roof, 2] = height - 0.5 * np.abs(points[is_roof, int(x) % 2] - (x, y)[int(x) % 2])
        return points + rng.normal(0, 0.05, points.shape)

    source, target = strip(0), strip(40)
    assert np.allclose(alignlab.register(source, target).transform[2, :3], [0, 0, 1], rtol=0, atol=1e-12)
    assert np.allclose(merge([target, source], init=[np.eye(4)] * 2).poses[1, 2, :3], [0, 0, 1], rtol=0, atol=1e-12)
    tilt = make_pose(Rotation.from_euler("y", 0.2, degrees=True).as_matrix(), np.zeros(3))
    assert alignlab.register(apply_pose(tilt, source), target).transform[2, 0] == pytest.approx(0.0035, rel=0.1)


def test_a_turntable_before_a_still_room_is_noticed_and_the_range_joins_the_object(here, caplog):
    rng, frames, angles = np.random.default_rng(0), [], (0, 20)
    boxes = np.array([[0.15, 0.1, 0.3, 0.2, 1.1, 0], [-0.15, 0.1, 0.2, 0.3, 0.8, 30], [0, -0.2, 0.4, 0.15, 0.95, 70]])
    camera = np.array([-1.2, 0, 1.4])
    for angle in angles:
        turned = Rotation.from_euler("z", angle, degrees=True).apply(boxes[:, :3] * [1, 1, 0])[:, :2]
        room = Room(
            9, 8, [*furniture(np.random.default_rng(1), 14, 9, 8), *np.c_[turned, boxes[:, 2:5], boxes[:, 5] + angle]]
        )
        frames.append(room.scan(camera[:2], 0, rng, pixels=160) - camera)
    assert np.allclose(alignlab.merge(frames).poses, np.eye(4), atol=0.01)
    low, high = map(float, caplog.text.split("--range ")[1].split()[0].split(","))
    assert 0.7 < low < 1.2 < 1.5 < high < 2.2
    result = alignlab.merge(frames, "model.ply", range="0,1.65")
    assert Rotation.from_matrix(result.poses[1, :3, :3]).as_rotvec(degrees=True) == pytest.approx([0, 0, -20], abs=0.5)
    assert len(read_cloud("model.ply").points) == sum(map(len, frames))


def test_scans_that_already_share_a_frame_are_not_taken_for_a_turntable(here, caplog):
    rng = np.random.default_rng(0)
    room = Room(6, 5, furniture(rng, 12, 6, 5))
    frames = [room.scan([0, 0], heading, rng, pixels=160) for heading in (0, 25)]
    assert np.allclose(alignlab.merge(frames).poses, np.eye(4), atol=0.01)
    assert "turntable" not in caplog.text


def test_an_exact_edge_does_not_bring_back_a_wrong_start(bays):
    survey, scans = bays
    fitter = EdgeFitter([scan.transformed(invert_pose(scan.frame)) for scan in scans], registrar.settings)
    truth = {number: pose @ scans[number].frame for number, pose in enumerate(survey.poses)}
    edges = [fitter.fit(Proposal(n, n + 1, invert_pose(truth[n + 1]) @ truth[n])) for n in (0, 1)]
    component = Component(fitter, truth, (replace(edges[0], is_exact=True), edges[1]))
    starts = truth | {2: make_pose(np.eye(3), [2.0, 1.0, 0.5]) @ truth[2]}
    poses = refine_component(component, starts).component.poses
    assert np.allclose(invert_pose(poses[0]) @ poses[2], invert_pose(truth[0]) @ truth[2], atol=2 * NOISE)


@pytest.mark.slow
@pytest.mark.parametrize("level", [False, True])
def test_a_small_detail_scan_is_fitted_to_a_stations_raw_points(level):
    rng = np.random.default_rng(0)
    scene = offices(rng)
    whole, close = (
        surveyed(scene, [1], 300_000),
        surveyed(scene._replace(places=scene.places + np.array([0.4, 1, 0])), [1], 900_000),
    )
    placed = apply_pose(close.poses[0], close.scans[0])
    detail = close.scans[0][np.linalg.norm(placed - [2.5, 3.8, 0.5], axis=1) < 1.1]
    survey = Survey([whole.scans[0], detail], np.concatenate([whole.poses, close.poses]))
    found = MultiwayRegistrar({"level": level}).merge(survey.scans, init=survey.rough_poses(rng), processes=1)
    assert not found.groups.any()
    assert survey.errors(found.poses, found.groups).max() < NOISE


def test_a_part_of_a_moved_scan_keeps_its_vertical(bays):
    scan = bays[1][0].transformed(invert_pose(bays[1][0].frame))
    part = scan.part(scan.points[scan.points[:, 2] > 0])
    assert part.frame[:3, :3] @ part.up == pytest.approx(bays[1][0].frame[2, :3])


def test_the_settings_of_a_given_registrar_reach_the_scans(bays, here, monkeypatch):
    seen = []
    solve = MultiwayRegistrar.merge
    monkeypatch.setattr(MultiwayRegistrar, "merge", lambda self, scans, **_: seen.extend(scans) or solve(self, scans))
    alignlab.merge(bays[0].scans[:1], method=AutoRegistrar(settings={"without": ["stations"]}))
    assert bays[1][0].is_station
    assert not seen[0].is_station
    with pytest.raises(ValueError, match="residuals"):
        alignlab.merge(bays[0].scans[:1], method=AutoRegistrar(residuals=[print]))


def test_depth_that_is_rounded_to_steps_gives_no_facets():
    """Each step is exactly flat and faces the camera, so facets would pull the steps of two frames together."""
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-0.5, 0.5, 300)] * 2))
    exact = 2 / (1 + 0.3 * x + 0.1 * y)
    for depths, has_detail in ((exact, True), (np.round(exact / 0.02) * 0.02, False)):
        assert bool(registrar.prepare(np.column_stack([x * depths, y * depths, depths])).detail) == has_detail
