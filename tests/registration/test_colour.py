"""Colour fixes what shapes leave free, and costs nothing where it misleads."""

import json

import numpy as np
import pytest
from matplotlib import colormaps

import alignlab
from alignlab.cli import main
from alignlab.core.poses import invert_pose, make_pose, mean_displacement
from alignlab.io.clouds import Cloud, write_cloud
from alignlab.io.clouds.fields import RGB
from benchmarks import painted

POINTS = 25_000
SLIDE = make_pose(np.eye(3), np.array([0.04, 0, 0.03]))


def two_scans(surface, pattern=None, seed=0):
    rng = np.random.default_rng(seed)
    return [painted.scanned(surface, pattern or painted.mural(seed), centre, rng, POINTS) for centre in (0, 0.6)]


def coloured(points, colours):
    return Cloud(points, dict(zip(RGB, np.asarray(colours, np.uint8).T, strict=True)))


def error(result, source, move=None):
    return mean_displacement(result.transform @ (np.eye(4) if move is None else move), np.eye(4), source.points)


@pytest.mark.parametrize("surface", painted.SURFACES)
@pytest.mark.parametrize("has_guess", [True, False])
def test_a_painted_surface_is_fixed_to_a_millimetre_in_other_light(shapes, surface, has_guess):
    (source, target), move = two_scans(surface), shapes.pose()
    result = alignlab.register(source.moved(move), target, init=SLIDE @ invert_pose(move) if has_guess else None)
    assert result.verdict == "sure"
    assert error(result, source, move) < 0.001


def test_intensity_serves_as_colour_does(shapes):
    source, target = (Cloud(each.points, {"intensity": 257.0 * each.fields["green"]}) for each in two_scans("wall"))
    result = alignlab.register(source.moved(move := shapes.pose()), target)
    assert result.verdict == "sure"
    assert error(result, source, move) < 0.002


def test_the_command_uses_colour_unless_told_not_to(tmp_path, capsys):
    source, target = two_scans("wall")
    files = [tmp_path / name for name in ("a.ply", "b.ply")]
    write_cloud(files[0], source.moved(SLIDE))
    write_cloud(files[1], target)
    results = []
    for options, code in (([], 0), (["--no-colour"], 3)):
        assert main(["register", *map(str, files), "--json", *options]) == code
        results.append(json.loads(capsys.readouterr().out))
    assert mean_displacement(results[0]["transform"] @ SLIDE, np.eye(4), source.points) < 0.001
    assert results[1]["free_directions"]


@pytest.mark.parametrize(
    "pattern",
    [
        pytest.param(lambda places: np.full(places.shape, 0.5), id="plain, under a headlamp"),
        pytest.param(lambda places: 0.4 + 0.2 * np.sign(np.sin(15 * places[:, [0, 0, 0]])), id="stripes"),
        pytest.param(
            lambda places: 0.4 + 0.2 * np.sign(np.sin(15 * places[:, [0] * 3]) * np.sin(15 * places[:, [2] * 3])),
            id="tiles",
        ),
    ],
)
def test_a_wall_whose_colours_do_not_tell_its_places_apart_is_not_sure(shapes, pattern):
    source, target = two_scans("wall", pattern)
    assert alignlab.register(source.moved(shapes.pose()), target).verdict == "ambiguous"


def test_two_walls_with_different_paintings_are_not_sure(shapes):
    source, target = two_scans("wall", seed=1)[0], two_scans("wall", seed=2)[1]
    assert alignlab.register(source.moved(shapes.pose()), target).verdict != "sure"


MISLEADING = {
    "one colour a scan": lambda points, rng: np.tile(rng.integers(30, 255, 3), (len(points), 1)),
    "a height ramp": lambda points, rng: (
        255 * colormaps["jet"](np.argsort(points[:, 2].argsort()) / len(points))[:, :3]
    ),
    "noise": lambda points, rng: rng.integers(0, 256, points.shape),
}


@pytest.mark.parametrize("colours", MISLEADING.values(), ids=MISLEADING)
def test_colours_that_were_not_measured_change_nothing(shapes, colours):
    source, target = shapes.displaced(shapes.noisy(shapes.hills(8_000)))[0], shapes.noisy(shapes.hills(8_000))
    plain = alignlab.register(source, target)
    result = alignlab.register(*(coloured(each, colours(each, shapes.rng)) for each in (source, target)))
    assert result.verdict == plain.verdict == "sure"
    assert mean_displacement(result.transform, plain.transform, source) < 1e-4


def test_merge_joins_painted_walls_only_by_their_colours(shapes):
    rng, moves = np.random.default_rng(3), [np.eye(4), shapes.pose(), shapes.pose()]
    scans = [painted.scanned("wall", painted.mural(3), centre, rng, POINTS) for centre in (0, 0.8, 1.6)]
    moved = [scan.moved(move) for scan, move in zip(scans, moves, strict=True)]
    result = alignlab.merge(moved)
    assert len(set(result.groups)) == 1
    for pose, move, scan in zip(result.poses, moves, scans, strict=True):
        assert mean_displacement(pose @ move, np.eye(4), scan.points) < 0.002
    assert len(set(alignlab.merge(moved, colour=False).groups)) == 3


def test_flat_scans_that_start_a_little_off_each_others_plane_are_joined():
    scans = two_scans("wall")
    result = alignlab.merge(scans, init=[np.eye(4), make_pose(np.eye(3), np.array([0.02, 0.03, 0.02]))])
    assert not result.groups.any()
    assert mean_displacement(result.poses[1], np.eye(4), scans[1].points) < 0.002
