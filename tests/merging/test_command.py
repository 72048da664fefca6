import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alignlab
from alignlab.cli import main
from alignlab.core.errors import InputError
from alignlab.core.poses import make_pose
from alignlab.io.clouds import Cloud, read_cloud, read_points, write_cloud
from alignlab.io.clouds.crs import CoordinateSystem
from tests.systems import CAN_LINK, native

pytestmark = pytest.mark.usefixtures("here")


def paths(*names):
    return [Path("scans", name) for name in names]


def test_a_folder_gives_poses_matrices_a_model_and_a_page(marked, capsys):
    files = paths("s1.ply", "S2.PCD", "s3.csv", "s10.laz", "s11.npy")
    marked.save(*files)
    words = "merge scans -o out/model.ply --poses out/poses.json --matrices out/m --report out/page.html --json"
    assert main(words.split()) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == json.loads(Path("out/poses.json").read_text())
    assert (printed["format"], printed["groups"]) == (1, [{"scans": [0, 1, 2, 3, 4], "model": native("out/model.ply")}])
    assert [scan["name"] for scan in printed["scans"]] == list(map(str, files))
    model = read_cloud("out/model.ply")
    assert np.array_equal(model.points[:200], marked.stored[0])
    assert np.allclose(model.points, marked.model(*range(5)), atol=1e-3)
    assert np.array_equal(model.fields["scan_index"], np.repeat(range(5), 200))
    for matrix in ("out/m/s10.pose.txt", "out/poses.json"):
        assert main(["transform", "scans/s10.laz", "--matrix", matrix, "-o", "moved.ply"]) == 0
        assert np.array_equal(read_points("moved.ply"), model.points[600:800])
    table = Path("out/page.html").read_text(encoding="utf-8").partition("worst first")[2]
    assert table.index("4: s11.npy") < table.index("1: S2.PCD") < table.index("0: s1.ply")
    with pytest.raises(InputError, match="not exactly one of them is named like moved"):
        alignlab.transform("moved.ply", "out/poses.json")


def test_without_an_output_the_matrices_are_printed(marked, capsys):
    marked.save(*paths("a.ply", "b.ply"))
    assert main(["merge", "scans/a.ply", "scans/b.ply"]) == 0
    assert np.allclose(np.loadtxt(capsys.readouterr().out.splitlines()[-4:]), marked.pose(1))


def test_a_long_run_shows_its_pairs_and_the_time_left(marked, monkeypatch, capsys):
    def solve(_, scans, progress, **settings):
        progress(1, 4)
        progress(2, 8)
        return marked.solve(scans)

    monkeypatch.setattr("alignlab.api.merging.MultiwayRegistrar.merge", solve)
    for name in ("_QUIET_SECONDS", "_SECONDS_BETWEEN_LOGGED_LINES"):
        monkeypatch.setattr(f"alignlab.core.progress.{name}", 0)
    alignlab.merge([marked.new(), marked.new()], progress=False)
    assert not capsys.readouterr().err
    alignlab.merge(marked.stored)
    assert re.search(r"registering: +25%.* 2/8 \[\d\d:\d\d<\d\d:\d\d", capsys.readouterr().err)


def test_python_takes_whatever_register_takes(marked):
    marked.save(Path("a.ply"))
    scans = ["a.ply", marked.new(), pd.DataFrame(marked.new(), columns=list("xyz")), Cloud(marked.new())]
    result = alignlab.merge(iter(scans))
    assert result.names == ("a.ply", "scan 1", "scan 2", "scan 3")
    assert np.allclose(result.poses, [marked.pose(scan) for scan in range(4)])
    assert np.allclose(alignlab.merge(np.array(marked.stored)).poses, result.poses)
    assert alignlab.merge({"left": scans[1], "right": scans[2]}).names == ("left", "right")
    assert alignlab.merge([scans[1], scans[1], "a.ply", "a.ply"]).groups.tolist() == [0] * 4
    for alone in (scans[0], scans[1], scans[2], scans[3], [scans[1]]):
        assert np.array_equal(alignlab.merge(alone).poses, [np.eye(4)])
    for bad, cause in (([], "0 scans"), ([scans[1], np.zeros((2, 3))], "scan 1"), ([scans[1], None], "scan 1")):
        with pytest.raises(InputError, match=cause):
            alignlab.merge(bad)


def test_scans_that_do_not_connect_are_named_and_all_written(marked, capsys):
    for name, thing in zip("abcdef", (1, 0, 0, 1, 0, 2), strict=True):
        marked.save(*paths(f"{name}.ply"), thing=thing)
    Path("model-group1.ply").write_text("mine")
    assert main(["merge", "scans", "-o", "model.ply", "--report", "page.html"]) == 3
    assert native("group 1 in model-group1.ply: scans/a.ply, scans/d.ply") in capsys.readouterr().err
    for file, scans in (("model", (1, 2, 4)), ("model-group1", (0, 3)), ("model-group2", (5,))):
        cloud = read_cloud(f"{file}.ply")
        assert np.allclose(cloud.points, marked.model(*scans))
        assert tuple(np.unique(cloud.fields["scan_index"])) == scans
    assert Path("model-group1.1.ply").read_text() == "mine"
    assert main(["merge", "scans/a.ply", "scans/b.ply", "--report", "page.html"]) == 4


@pytest.mark.parametrize("suffix", ["laz", "xyz"])
def test_a_rerun_does_not_take_its_own_outputs_for_scans(marked, suffix):
    marked.save(*paths("1.txt", "2.txt"))
    marked.save(*paths("3.txt"), thing=1)
    words = f"merge scans -o scans/model.{suffix} --poses scans/poses.json --matrices scans".split()
    for run in range(3):
        assert main(words) == 3
        assert len(read_points(f"scans/model.{suffix}")) == 400
        shutil.copy(f"scans/model.{suffix}", f"scans/kept{run}.{suffix}")
    assert len(json.loads(Path("scans/poses.json").read_text())["scans"]) == 3


def test_a_model_from_elsewhere_is_no_scan_unless_models_are_what_is_merged(marked):
    marked.save(*paths("1.ply", "2.ply"))
    alignlab.merge("scans", "models/a.ply")
    alignlab.merge(paths("2.ply", "1.ply"), "models/b.ply")
    shutil.copy("models/a.ply", "scans/old.ply")
    assert len(alignlab.merge("scans").names) == 2
    alignlab.merge("models", "all.ply")
    fields = read_cloud("all.ply").fields
    assert np.array_equal(fields["source_scan_index"], np.repeat([0, 1, 0, 1], 200))
    assert np.array_equal(fields["scan_index"], np.repeat([0, 1], 400))
    alignlab.merge(["all.ply"], "again.ply")
    assert np.array_equal(read_cloud("again.ply").fields["source_source_scan_index"], fields["source_scan_index"])


def test_side_files_and_copies_are_passed_over(marked, capsys):
    marked.save(*paths("all exposed.txt", "b.ply", "sub/c.ply"))
    shutil.copy("scans/b.ply", "scans/b (copy).ply")
    if CAN_LINK:
        Path("scans/link.ply").symlink_to("b.ply")
    for name in ("notes.txt", "._b.ply", "photo.png", "Thumbs.db"):
        Path("scans", name).write_text("Scanned on Monday.")
    np.savetxt("scans/targets.csv", marked.rng.normal(size=(6, 3)), delimiter=",")
    np.savetxt("scans/trajectory.txt", marked.rng.normal(size=(500, 8)))
    assert main(["merge", "scans", "--json"]) == 0
    printed, notes = capsys.readouterr()
    assert [scan["name"] for scan in json.loads(printed)["scans"]] == [
        native("scans/all exposed.txt"),
        native("scans/b.ply"),
    ]
    assert all(name in notes for name in ("notes.txt", "targets.csv", "trajectory.txt", "b (copy).ply"))


@pytest.mark.parametrize("name", ["trajan_column.csv", "times_square.txt", "pose_1.txt", "calibration wall.npy"])
@pytest.mark.parametrize("width", [3, 4, 8])
def test_a_word_in_its_name_does_not_make_a_scan_a_side_file(marked, name, width):
    marked.save(*paths("a.ply"))
    # With 8 columns, the last four are a normal and a small curvature, which pass for a quaternion.
    rows = np.column_stack([marked.new(), np.tile([7, 0, 0.6, 0.8, 0.01], (200, 1))])[:, :width]
    if name.endswith(".npy"):
        np.save(f"scans/{name}", rows)
    else:
        np.savetxt(f"scans/{name}", rows, delimiter=",")
    assert alignlab.merge("scans").names == (native("scans/a.ply"), native(f"scans/{name}"))


def test_long_side_files_are_told_by_their_content(marked):
    marked.save(*paths("hall.txt", "kitchen.npy"))
    times, places = np.arange(300) / 10, marked.rng.normal(size=(300, 3))
    np.savetxt("scans/lidar_trajectory.txt", np.column_stack([times, places, np.tile([0, 0.6, 0, 0.8], (300, 1))]))
    np.savetxt("scans/car_poses.txt", np.tile(marked.to_world[0][:3].ravel(), (300, 1)))
    np.savetxt("scans/wheel_odom.txt", np.column_stack([places, places / 9]), header="x y z roll pitch yaw")
    np.savetxt("scans/stamps.txt", times)
    np.save("scans/labels.npy", times)
    Path("scans/list.txt").write_text("".join(f"{time} depth/{time}.png {time} rgb/{time}.png\n" for time in times))
    result = alignlab.merge("scans")
    assert (result.names, result.unreadable) == ((native("scans/hall.txt"), native("scans/kitchen.npy")), {})


@pytest.mark.parametrize("name", ["attic.txt", "attic.csv", "attic.npy", "empty.txt"])
def test_a_damaged_scan_is_unreadable_whatever_its_name(marked, name):
    marked.save(*paths("hall.txt", "kitchen.npy", name))
    content = Path("scans", name).read_bytes()
    middle = content.index(b".", len(content) // 2)
    damaged = content[:middle] if name.endswith(".npy") else content[:middle] + b"oops" + content[middle:]
    Path("scans", name).write_bytes(b"" if name == "empty.txt" else damaged)
    assert main(["merge", "scans", "--poses", "poses.json"]) == 1
    assert list(json.loads(Path("poses.json").read_text())["unreadable"]) == [native(f"scans/{name}")]


def test_a_users_matrix_is_kept_as_a_backup_and_one_that_was_read_is_not_replaced(marked):
    marked.save(*paths("a.ply", "b.ply"))
    np.savetxt("scans/b.pose.txt", marked.to_world[1])
    mine = Path("scans/b.pose.txt").read_text()
    with pytest.raises(InputError, match=r"would overwrite the input scans.b\.pose\.txt"):
        alignlab.merge("scans", init="scans", matrices="scans")
    for _ in range(2):
        alignlab.merge("scans", matrices="scans")
    assert [path.read_text() for path in Path("scans").glob("*.pose.*.txt")] == [mine]
    assert np.allclose(np.loadtxt("scans/b.pose.txt"), marked.pose(1))


def test_transform_moves_a_scan_of_another_group_only_when_asked(marked, capsys):
    marked.save(*paths("1.ply", "2.ply", "3.ply"))
    marked.save(Path("other/1.ply"), Path("other/2.ply"), thing=1)
    alignlab.merge(["scans", "other"], poses="poses.json")
    words = ["transform", "other/2.ply", "--matrix", "poses.json", "-o", "moved.ply"]
    assert main(words) == 1
    assert "--group 1" in capsys.readouterr().err
    assert not Path("moved.ply").exists()
    assert main([*words, "--group", "1"]) == 0
    assert np.allclose(read_points("moved.ply"), marked.model(3, 4)[200:])
    # Nor does it start from the pose of its namesake in the largest group.
    alignlab.merge(["scans", "other"], init="poses.json")
    assert [start is None for start in marked.inits[-1]] == [False, False, False, True, True]


@pytest.mark.parametrize(("name", "content"), [("3.ply", "ply\n"), ("3.txt", ""), ("3.xyz", "0 0 1\n1 0 0\n")])
def test_a_bad_file_in_a_folder_costs_only_itself_and_a_named_one_stops_the_run(marked, capsys, name, content):
    marked.save(*paths("1.txt", "2.txt"))
    Path("scans", name).write_text(content)
    assert main(["merge", "scans/1.txt", f"scans/{name}", "-o", "model.ply"]) == 1
    assert capsys.readouterr().err.startswith(native(f"alignlab: scans/{name}"))
    assert not Path("model.ply").exists()
    assert main(["merge", "scans", "-o", "model.ply", "--json"]) == 1
    assert list(json.loads(capsys.readouterr().out)["unreadable"]) == [native(f"scans/{name}")]
    assert np.allclose(read_points("model.ply"), marked.model(0, 1))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o scans/b.ply", "would overwrite the input"),
        ("-o scans/c.ply", native("would overwrite the input scans/c-group1.ply")),
        ("-o model.ptx", "read but not written"),
        ("-o model.stl", "only triangles"),
        ("-o scans/b.ply/model.ply", "cannot be written"),
        ("--poses a.json --report a.json", "two outputs"),
        ("--poses poses.txt", "--matrices"),
        ("--matrices scans/b.ply", "need a folder"),
        ("--voxel 1", "no model"),
        ("-o model.ply --voxel 0", "positive"),
        ("--depth-scale 5000", "16-bit PNG"),
        ("missing.ply", "missing.ply"),
        ("cache", "holds no scans"),
    ],
)
def test_bad_settings_are_refused_before_the_work(marked, capsys, words, cause):
    marked.save(*paths("b.ply", "c-group1.ply"))
    Path("cache").mkdir()
    before = sorted(Path().rglob("*"))
    assert main(["merge", "scans", *words.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert (marked.inits, sorted(Path().rglob("*"))) == ([], before)


def test_a_scan_that_changes_during_the_run_is_not_moved_by_the_old_pose(marked, monkeypatch):
    marked.save(*paths("a.ply", "b.ply"))

    def solve(_, scans, **settings):
        marked.save(*paths("b.ply"))
        return marked.solve(scans, **settings)

    monkeypatch.setattr("alignlab.api.merging.MultiwayRegistrar.merge", solve)
    with pytest.raises(InputError, match=r"b\.ply has changed"):
        alignlab.merge("scans", "out/model.ply", poses="out/poses.json")
    assert not list(Path("out").iterdir())


def test_the_first_scan_keeps_its_map_coordinates_and_feet_become_its_metres(marked):
    on_map = make_pose(np.eye(3), -np.array([500_000.0, 5_400_000, 300]))
    metres, feet = CoordinateSystem.named("EPSG:25832"), CoordinateSystem.named("EPSG:2263")
    write_cloud(Path("scans/1.laz"), Cloud(marked.new(pose=on_map), crs=metres))
    write_cloud(Path("scans/2.laz"), Cloud(marked.new(pose=on_map) * 3937 / 1200, crs=feet))
    marked.save(*paths("3.ply"))
    result = alignlab.merge("scans", "model.laz", poses="poses.json")
    model = read_cloud("model.laz")
    assert np.allclose(model.points, marked.model(0, 1, 2), rtol=0, atol=1e-3)
    assert model.crs.is_same_as(metres)
    assert np.allclose(alignlab.transform("scans/2.laz", result.poses[1]).points, model.points[200:400], 0, 1e-3)
    alignlab.merge("scans", init="poses.json")
    assert np.allclose(marked.inits[-1][1], np.eye(4), atol=500)
    assert np.linalg.det(marked.inits[-1][1]) == pytest.approx(1)


def test_names_stay_text_in_the_page_and_stay_inside_the_folder_of_matrices(marked):
    scans = {"<script>alert(1)</script>": marked.new(), "../A": marked.new(), "x/a": marked.new()}
    alignlab.merge(scans, report="page.html", matrices="m")
    assert "<script>alert" not in Path("page.html").read_text(encoding="utf-8")
    assert sorted(map(Path.as_posix, Path().rglob("*.txt"))) == [
        "m/A-1.pose.txt",
        "m/a-2.pose.txt",
        "m/script_.pose.txt",
    ]


@pytest.mark.parametrize("words", ["a.ply b.ply c.ply -o d.ply", "."])
def test_register_points_to_merge(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(["register", *words.split()])
    assert "alignlab merge" in capsys.readouterr().err
