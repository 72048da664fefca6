"""`alignlab transform`, and its agreement with `register` across units, coordinate systems and kinds of input."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import laspy
import numpy as np
import pandas as pd
import pytest
import trimesh
from pyproj import CRS
from scipy.spatial.transform import Rotation

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, make_pose, procrustes
from alignlab.core.registration import Registration

US_FOOT = 1200 / 3937
POSE = make_pose(Rotation.from_rotvec([0.3, -0.2, 2.5]).as_matrix(), np.array([2000000.0, 600000, 50]))
SOURCE = np.random.default_rng(0).uniform(0, [60, 40, 10], (50, 3))
TARGET = apply_pose(POSE, SOURCE)
# Each system's units, in metres.
SYSTEMS = {None: 1, "EPSG:26943": 1, "EPSG:2227": US_FOOT, "EPSG:26943+6360": [1, 1, US_FOOT]}
SYSTEMS["EPSG:2227+5703"] = [US_FOOT, US_FOOT, 1]


@pytest.fixture(autouse=True)
def guesses(tmp_path, monkeypatch):
    """Work in an empty folder, with a solver that fits a rigid pose to the rows in order and records its guesses."""
    seen = []

    def register(source, target, *, init, **_):
        seen.append(init)
        return Registration(procrustes(source, target), "ambiguous", 1.0, 0.0, (np.eye(4),), "told so")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("alignlab.api.registration.load_solver", lambda *_: SimpleNamespace(register=register))
    return seen


def save_las(name, points, system, step=1e-5):
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.broadcast_to(step, 3), points.mean(axis=0).round()
    if system:
        header.add_crs(CRS(system))
    las = laspy.LasData(header)
    las.xyz = points
    las.write(name)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("EPSG:2227", "EPSG:26943"),
        ("EPSG:26943+6360", "EPSG:26943+6360"),
        ("EPSG:26943+6360", "EPSG:2227+5703"),
        (None, "EPSG:26943+6360"),
        ("EPSG:26943+6360", None),
    ],
)
def test_the_matrix_the_file_and_transform_agree_in_the_targets_units(capsys, guesses, source, target):
    save_las("a.laz", SOURCE / SYSTEMS[source], source)
    save_las("b.laz", expected := TARGET / SYSTEMS[target], target)
    main(["register", "a.laz", "b.laz", "-o", "out.laz", "--json"])
    printed = capsys.readouterr()
    Path("result.json").write_text(printed.out)
    assert "US survey foot" in printed.err
    matrix = np.array(json.loads(printed.out)["transform"])
    np.testing.assert_allclose(apply_pose(matrix, laspy.read("a.laz").xyz), expected, rtol=0, atol=1e-4)

    assert main(["transform", "a.laz", "--matrix", "result.json", "--crs", "b.laz", "-o", "again.laz"]) == 0
    assert Path("again.laz").read_bytes() == Path("out.laz").read_bytes()
    written = laspy.read("out.laz")
    np.testing.assert_allclose(written.xyz, expected, rtol=0, atol=2e-4)
    assert written.header.parse_crs() == (target and CRS(target))

    alignlab.register("a.laz", "b.laz", init="result.json")
    np.testing.assert_allclose(guesses[-1][:3, :3], POSE[:3, :3], atol=1e-6)


@pytest.mark.parametrize(("stored", "scale"), [(SOURCE / US_FOOT, US_FOOT), (SOURCE, 1)], ids=["same", "mislabelled"])
def test_a_given_scale_replaces_that_of_the_units(stored, scale):
    save_las("a.laz", stored, "EPSG:2227")
    save_las("b.laz", TARGET, "EPSG:26943")
    matrix = alignlab.register("a.laz", "b.laz", scale=scale).transform
    np.testing.assert_allclose(apply_pose(matrix, stored), TARGET, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("system", "metres_a_degree"), [("EPSG:4326", 1e5), ("EPSG:4269+5703", 300), ("EPSG:4326", 20), (None, 1e5)]
)
def test_degrees_are_refused(capsys, system, metres_a_degree):
    save_las("a.laz", SOURCE / [metres_a_degree, metres_a_degree, 1] + [-120, 37, 0], system, [1e-8, 1e-8, 1e-3])
    np.save("b.npy", TARGET)
    np.savetxt("pose.txt", np.eye(4))
    for words in (["register", "a.laz", "b.npy"], ["register", "b.npy", "a.laz"], ["transform", "a.laz"]):
        assert main([*words, "-o", "out.laz", "--matrix", "pose.txt"]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert line.startswith("alignlab: a.laz: its x and y")
    assert len(alignlab.read_points("a.laz")) == 50
    assert not Path("out.laz").exists()


def test_a_small_object_that_claims_to_be_in_degrees_is_moved():
    save_las("a.laz", SOURCE / 100, "EPSG:4326")
    np.testing.assert_allclose(alignlab.transform("a.laz", np.eye(4)).points, SOURCE / 100, atol=1e-5)


def test_the_encoding_is_that_of_both_clouds(capsys):
    for name, points in (("a.csv", SOURCE), ("b.csv", TARGET)):
        np.savetxt(name, points, "%.4f,%.4f,%.4f,дуб", header="x,y,z,code", comments="", encoding="cp1251")
    main(["register", "a.csv", "b.csv", "--encoding", "cp1251"])
    said = capsys.readouterr().err
    assert "read b.csv" in said
    assert "not Unicode" not in said


def test_metres_that_claim_to_be_degrees_are_registered(caplog):
    save_las("a.laz", SOURCE, "EPSG:4326")
    save_las("b.laz", TARGET, "EPSG:4326")
    np.testing.assert_allclose(alignlab.register("a.laz", "b.laz").transform, POSE, rtol=0, atol=1e-4)
    assert "taken as lengths" in caplog.text


@pytest.mark.parametrize(
    "options", [[], ["--json"], *(["--matrix", f"m.{end}"] for end in ("txt", "csv", "json", "npy"))]
)
def test_transform_takes_whatever_register_prints_or_saves(capsys, options):
    np.save("a.npy", SOURCE)
    np.save("b.npy", TARGET)
    main(["register", "a.npy", "b.npy", *options])
    # As PowerShell saves a command's output.
    Path("printed.log").write_text(capsys.readouterr().out, encoding="utf-16", newline="\r\n")
    assert main(["transform", "a.npy", "--matrix", (options[1:] or ["printed.log"])[0], "-o", "out.ply"]) == 0
    np.testing.assert_allclose(alignlab.read_points("out.ply"), TARGET, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ("verdict: failed (no overlap)\noverlap: 0%\n", [], "registration that failed"),
        (json.dumps({"transform": POSE.tolist(), "verdict": "failed"}), [], "registration that failed"),
        (str(POSE.T.tolist()), [], "transposed"),
        (str(np.diag([1, 1, 0, 1]).tolist()), [], "flattens"),
        (str(np.diag([1, 1, -1, 1]).tolist()), [], "mirror"),
        (str(POSE.tolist()), ["-o", "a.npy"], "would overwrite the input"),
        (str(POSE.tolist()), ["-o", "m.txt"], "would overwrite the input"),
        (str(POSE.tolist()), ["--crs", "EPSG:1"], "not a known coordinate system"),
        (str(POSE.tolist()), ["--crs", "absent.laz"], "absent.laz"),
    ],
    ids=range(9),
)
def test_transform_refuses_in_one_line(capsys, matrix, options, message):
    np.save("a.npy", SOURCE)
    Path("m.txt").write_text(matrix)
    assert main(["transform", "a.npy", "--matrix", "m.txt", "-o", "out.ply", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "m.txt"]


def test_transform_keeps_a_coordinate_system_only_where_it_is_known_to_hold(caplog):
    save_las("a.laz", SOURCE, "EPSG:26943")
    for matrix, crs, expected in ((np.eye(4), None, 26943), (POSE, "EPSG:25833", 25833), (POSE, None, None)):
        assert not caplog.text
        alignlab.transform("a.laz", matrix, "out.laz", crs)
        stated = laspy.read("out.laz").header.parse_crs()
        assert (stated and stated.to_epsg()) == expected
    assert "--crs" in caplog.text


def tensor(array):
    import torch

    return torch.tensor(array, requires_grad=True)


def open3d_tensor_cloud(array):
    positions = SimpleNamespace(cpu=lambda: SimpleNamespace(numpy=lambda: array), numpy=None)
    return SimpleNamespace(point={"positions": positions})


@pytest.mark.parametrize(
    "convert",
    [
        lambda points: np.column_stack([points, np.arange(50)]),
        lambda points: points.reshape(5, 10, 3),
        lambda points: np.rec.fromarrays(points.T[::-1], names="Z,Y,X"),
        lambda points: np.ma.masked_equal(np.vstack([points, [-999, 1, 1]]), -999),
        lambda points: np.vstack([points, np.zeros((9, 3))]),
        tensor,
        lambda points: tensor(points[None]),
        lambda points: pd.DataFrame(points),
        lambda points: pd.DataFrame(points[:, ::-1], columns=["z", "y", "x"]),
        lambda points: pd.DataFrame({"id": "a", "Northing": points[:, 1], "Easting": points[:, 0], "Z": points[:, 2]}),
        trimesh.PointCloud,
        lambda points: trimesh.Scene(trimesh.PointCloud(points - 1)).apply_translation([1, 1, 1]),
        lambda points: SimpleNamespace(points=list(points), colors=np.empty((0, 3)), normals=[]),
        open3d_tensor_cloud,
        lambda points: alignlab.Cloud(points.tolist()),
    ],
)
def test_python_objects_are_clouds(convert):
    result = alignlab.register(convert(SOURCE), convert(TARGET))
    np.testing.assert_allclose(result.transform, POSE, rtol=0, atol=1e-6)
    moved = alignlab.transform(convert(SOURCE), result)
    np.testing.assert_allclose(np.asarray(moved)[:50], TARGET, rtol=0, atol=1e-6)


def test_meshes_keep_their_faces_and_colours_and_frames_their_columns():
    box = trimesh.creation.box(vertex_colors=[255, 0, 51, 255])
    open3d_like = SimpleNamespace(vertices=box.vertices, triangles=box.faces, vertex_colors=[[1, 0, 0.2]] * 8)
    for mesh in (box, open3d_like):
        alignlab.write_cloud("box.ply", mesh)
        written = trimesh.load("box.ply", process=False)
        assert (written.volume, written.visual.vertex_colors[0].tolist()) == (pytest.approx(1), [255, 0, 51, 255])
    time = pd.Timestamp(1_700_000_000_123_456_789)
    alignlab.write_cloud("a.pcd", pd.DataFrame(SOURCE, columns=list("xyz")).assign(time=time))
    assert alignlab.read_cloud("a.pcd").fields["time"][0] == time.value


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (SOURCE.T, "points are rows"),
        (np.ones((6, 50)), "points are rows"),
        (np.ones((3, 20, 30)), "points are rows"),
        (SOURCE[:, :2], "points are rows"),
        (pd.DataFrame(np.ones((9, 4)), columns=list("abcd")), "tell x, y and z"),
        (pd.DataFrame(SOURCE, columns=["y", "x", "depth"]), "tell x, y and z"),
        (alignlab.Cloud(SOURCE, {"time": np.ones(3)}), "one value for each point"),
        ([[1, 2, 3], [4]], "cannot be read"),
        (None, "not this NoneType"),
        ([], "no points"),
    ],
)
def test_what_is_no_cloud_is_refused(given, message):
    with pytest.raises(ValueError, match=f"the source.*{message}"):
        alignlab.register(given, TARGET)


def test_files_that_need_no_optional_reader_import_none():
    alignlab.write_cloud("a.ply", SOURCE)
    program = (
        "import sys, numpy, alignlab; alignlab.transform('a.ply', numpy.eye(4), 'b.ply');"
        "print(*{'laspy', 'pye57', 'pyproj', 'trimesh', 'torch', 'pandas'} & set(sys.modules))"
    )
    environment = {"PYTHONPATH": str(Path(alignlab.__file__).parents[1])}
    assert subprocess.check_output([sys.executable, "-c", program], text=True, env=environment).strip() == ""
