"""Control points: their table, the poses that they give, and what `merge` and `register` make of them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.core.control import SITE
from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, invert_pose, make_pose, mean_displacement
from alignlab.datamodules.procedural_shapes import procedural_shape
from alignlab.datamodules.scan_pairs import random_move
from alignlab.io.scans.control import read_control
from alignlab.solvers.registration.geometry.control import fit_points

COLUMNS = ["point", "scan", "x", "y", "z"]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("level", [False, True])
def test_one_mistyped_point_among_few_does_not_move_the_pose(seed, level):
    rng = np.random.default_rng(seed)
    rotation = Rotation.from_euler("z", rng.uniform(0, 6)) if level else Rotation.random(rng=rng)
    source, truth = (
        rng.uniform(-20, 20, (rng.integers(4, 8), 3)),
        make_pose(rotation.as_matrix(), rng.normal(0, 1e5, 3)),
    )
    target = apply_pose(truth, source) + rng.normal(0, 0.002, source.shape)
    target[rng.integers(len(source)), rng.integers(3)] += rng.choice([0.9, -10, 1000])
    assert mean_displacement(fit_points(source, target, level), truth, source) < 0.01


def test_points_on_a_line_or_of_another_shape_fix_no_pose():
    line = np.outer([0, 1, 3], [1.0, 1, 0])
    assert fit_points(line, line, level=False) is None
    assert np.allclose(fit_points(line, line + 1, level=True), make_pose(np.eye(3), np.ones(3)))
    assert fit_points(np.eye(3), 3.28 * np.eye(3), level=False) is None


@pytest.mark.parametrize(
    "text",
    [
        "point,scan,x,y,z\n007,a.ply,1.5,2,3\n007,site,4,5,6\n",
        "Survey of May\n\nName;Station;Northing (m);Easting (m);Height (m)\n007;A;2;1,5;3\n\n007;;5;4;6\n",
        "Z\tY\tX\tFILE\tID\n3\t2\t1.5\tscans\\a.las\t007\n6\t5\t4\tSITE\t007\n",
    ],
)
def test_a_table_is_read_as_people_save_it(tmp_path, text):
    (path := tmp_path / "points.csv").write_text(text)
    picks = read_control(path).picks(["scans/b.ply", "scans/a.ply"])
    assert {frame: {name: point.tolist() for name, point in own.items()} for frame, own in picks.items()} == {
        1: {"007": [1.5, 2, 3]},
        SITE: {"007": [4, 5, 6]},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("point,x,y,z\nA,1,2,3\n", "no column for scan"),
        ("point,scan,x,y,z\nA,a,1,2,3\nB,a,1,,3\n", "line 3 lacks"),
        ("point,scan,x,y,z\nA,a,1,2,3\nB,c,1,2,3\n", "line 3: no single scan is named 'c'"),
        ("point,scan,x,y,z\nA,a,1,2,3\na,a,1,2,4\n", "line 3: the point A is given twice"),
    ],
)
def test_a_faulty_table_is_refused_by_its_line(tmp_path, text, cause):
    (path := tmp_path / "points.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_control(path).picks(["a.ply", "b.ply"])


def table(marked, seen, places, site=None):
    rows = [
        (f"P{row}", f"scan {scan}", *apply_pose(invert_pose(marked.to_world[scan]), places[row]))
        for scan, own in enumerate(seen)
        for row in own
    ]
    rows += [] if site is None else [(f"P{row}", "site", *place) for row, place in enumerate(apply_pose(site, places))]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.fixture
def apart(marked, here, monkeypatch):
    """Two scans of one thing, and one of another; and five points."""
    monkeypatch.setattr("alignlab.api.merging.reading.ReadScan.is_station", False)
    return [marked.new(0), marked.new(0), marked.new(1)], np.random.default_rng(0).uniform(-9, 9, (5, 3))


def test_points_that_a_group_shares_with_a_scan_join_them(marked, apart):
    scans, places = apart
    result = alignlab.merge(scans, control=table(marked, [[0, 1], [2, 4], [0, 1, 2]], places), report="page.html")
    assert result.groups.tolist() == [0, 0, 0]
    assert np.allclose(result.poses[2], marked.pose(2))
    assert [np.isnan(each.residual) for each in result.control] == [each.point == "P4" for each in result.control]
    page = Path("page.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", page)[2::3] == ["Plan and sections", "Control points"]
    assert page.count(">not checked<") == 1


def test_site_coordinates_set_the_frame_and_a_mistyped_one_is_named(marked, apart, caplog):
    (scans, places), site = apart, random_move(np.random.default_rng(0), 1e5)
    picks = table(marked, [[0, 1, 2], [3, 4], [0, 1, 4]], places, site)
    picks.loc[(picks["point"] == "P3") & (picks["scan"] == "site"), "z"] += 0.45
    result = alignlab.merge(scans, control=picks)
    assert np.allclose(result.poses, site @ np.array(marked.to_world), rtol=0, atol=1e-6)
    (wrong,) = (each for each in result.control if each.is_outlier)
    assert (wrong.point, wrong.scan, result.site_group) == ("P3", 1, 0)
    assert wrong.offset == pytest.approx((0, 0, -0.45), abs=1e-6)
    assert "P3 is 0.450 off" in caplog.text


def test_site_coordinates_that_fix_no_frame_are_refused(marked, apart):
    scans, places = apart
    with pytest.raises(InputError, match="needs 3 points"):
        alignlab.merge(scans, control=table(marked, [[0, 1]], places, np.eye(4)))
    with pytest.raises(InputError, match="fit the picks of no group"):
        alignlab.merge(scans, control=table(marked, [[0, 1, 2, 3]], places, np.diag([3.28, 3.28, 3.28, 1])))


def test_picked_pairs_choose_among_the_poses_of_a_symmetric_shape():
    rng = np.random.default_rng(0)
    half = procedural_shape(3, 1000).astype(float) + np.array([1, 0, 0])
    target, truth = np.vstack([half, half * [-1, -1, 1]]), random_move(rng, 1)
    source = apply_pose(invert_pose(truth), target) + rng.normal(0, 0.002, target.shape)
    for offset, turn in ((0, np.eye(4)), (1000, np.diag([-1.0, -1, 1, 1]))):
        rows = [(row, "source", *source[row]) for row in range(4)]
        rows += [(row, "target", *target[row + offset] + rng.normal(0, 0.005, 3)) for row in range(4)]
        result = alignlab.register(source, target, control=pd.DataFrame(rows, columns=COLUMNS))
        assert mean_displacement(result.transform, turn @ truth, source) < 0.002
        assert [each.residual < 0.03 for each in result.control] == [True] * 4
    with pytest.raises(InputError, match="either them or init"):
        alignlab.register(source, target, init=truth, control=pd.DataFrame(rows, columns=COLUMNS))
