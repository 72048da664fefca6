"""E57, PTX, KITTI, COLMAP and GLB."""

import json
import struct
import sys
from contextlib import suppress
from itertools import product

import numpy as np
import pye57
import pytest
import trimesh
from pye57 import libe57
from scipy.spatial.transform import Rotation

from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, make_pose
from alignlab.io.clouds import read_cloud, read_crs, read_points, write_cloud
from alignlab.io.clouds.fields import NORMAL, colours, stacked
from alignlab.io.clouds.triangles import area_vectors, triangulate

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.uniform(-20, 20, (12, 3)).astype(np.float32).astype(float)
COLOURS = RANDOM.integers(256, size=(12, 3), dtype=np.uint8)
POSES = [make_pose(Rotation.random(rng=seed).as_matrix(), [386000 + seed, 5819000, 30]) for seed in range(2)]


def write_e57(path):
    """Two scans whose first two points are no-returns: flagged in one, and zeros in the other."""
    with pye57.E57(str(path), "w") as file:
        for number, pose in enumerate(POSES):
            data = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T.copy(), strict=True))
            data |= dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOURS.T.copy(), strict=True))
            if number == 0:
                data["cartesianInvalidState"] = np.array([2, 1, *[0] * 10], np.int8)
            else:
                data["cartesianX"][:2] = data["cartesianY"][:2] = data["cartesianZ"][:2] = 0
            quaternion = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
            file.write_scan_raw(data, rotation=quaternion, translation=pose[:3, 3])


def write_ptx(path):
    lines = []
    for pose in POSES:
        rows = [[4], [3], [0, 0, 0], *np.eye(3), *pose.T, [0, 0, 0, 0.5], [0, 0, 0, 0.5, 0, 0, 0]]
        rows += [[*point, 0.25, *colour] for point, colour in zip(POINTS[2:], COLOURS[2:], strict=True)]
        lines += [" ".join(map(str, row)) + "\r\n" for row in rows]
    path.write_text("".join(lines), newline="")


def write_kitti(path):
    np.column_stack([POINTS, np.linspace(0, 1, 12)]).astype("<f4").tofile(path)


def write_colmap(path, header=True):
    lines = ["# POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)", "# Number of points: 12"]
    lines *= header
    for row, (point, colour) in enumerate(zip(POINTS, COLOURS, strict=True)):
        lines.append(" ".join(map(str, [3 * row + 1, *point, *colour, 0.5, *[7, 8] * (row % 3)])))
    path.write_text("\n".join(lines) + "\n")


def write_glb(path):
    path.write_bytes(trimesh.Scene(trimesh.PointCloud(POINTS, COLOURS)).export(file_type="glb"))


def edited_glb(path, edit):
    write_glb(path)
    content = path.read_bytes()
    end = 20 + struct.unpack_from("<I", content, 12)[0]
    edit(scene := json.loads(content[20:end]))
    text, rest = json.dumps(scene).encode(), content[end:]
    path.write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text + rest), len(text), b"JSON") + text + rest)
    return path


WRITERS = {"a.e57": write_e57, "a.ptx": write_ptx, "a.bin": write_kitti, "a.txt": write_colmap, "a.glb": write_glb}


@pytest.mark.parametrize("name", ["a.e57", "a.ptx"])
def test_scans_are_placed_by_their_poses_and_can_be_had_apart(tmp_path, onto_map, name):
    WRITERS[name](path := tmp_path / f"点 {name.upper()}")
    cloud = read_cloud(path)
    assert cloud.fields["scan_index"].tolist() == [0] * 10 + [1] * 10
    assert cloud.viewpoint is None
    for scan, pose in zip(cloud.moved(onto_map).scans(), POSES, strict=True):
        np.testing.assert_allclose(scan.points, apply_pose(onto_map @ pose, POINTS[2:]), rtol=0, atol=1e-6)
        np.testing.assert_allclose(scan.scanner_poses[0], onto_map @ pose, rtol=0, atol=1e-6)
        np.testing.assert_array_equal(stacked(scan.fields, ("red", "green", "blue")), COLOURS[2:])
    with pytest.raises(InputError, match="read but not written"):
        write_cloud(tmp_path / "b.ptx", cloud)


def test_e57_with_spherical_coordinates_normals_times_and_a_pose_in_another_order(tmp_path):
    columns = {"sphericalRange": [2.0, 3], "sphericalAzimuth": [np.pi / 2, 0], "sphericalElevation": [0, np.pi / 2]}
    columns |= {"nor:normalX": [1.0, 1], "nor:normalY": [0.0, 0], "nor:normalZ": [0.0, 0], "timeStamp": [2**60 + 1, 5]}
    columns |= {name: [0, 1023] for name in ("colorRed", "colorGreen", "colorBlue")}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        image = file.image_file
        image.extensionsAdd("nor", "http://www.libe57.org/E57_NOR_surface_normals.txt")

        def structure(entries):
            node = libe57.StructureNode(image)
            for key, value in entries.items():
                kinds = {float: libe57.FloatNode, int: libe57.IntegerNode}
                node.set(key, kinds[type(value)](image, value) if type(value) in kinds else value)
            return node

        arrays = {name: np.array(v, "q" if name[0] in "tc" else "d") for name, v in columns.items()}
        prototype = structure({name: array[0].item() for name, array in arrays.items()})
        points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        quarter_turn = structure({"x": 0.0, "y": 0.0, "z": 0.5**0.5, "w": 0.5**0.5})
        limits = {
            f"color{c}{end}": v for c in ("Red", "Green", "Blue") for end, v in (("Minimum", 0), ("Maximum", 1023))
        }
        parts = {"points": points, "pose": structure({"rotation": quarter_turn}), "colorLimits": structure(limits)}
        file.data3d.append(structure(parts))
        buffers = libe57.VectorSourceDestBuffer()
        for name, array in arrays.items():
            buffers.append(libe57.SourceDestBuffer(image, name, array, 2, True, True))
        writer = points.writer(buffers)
        writer.write(2)
        writer.close()
    cloud = read_cloud(tmp_path / "a.e57")
    np.testing.assert_allclose(cloud.points, [[-2, 0, 0], [0, 0, 3]], atol=1e-12)
    np.testing.assert_allclose(stacked(cloud.fields, NORMAL), [[0, 1, 0]] * 2, atol=1e-12)
    assert cloud.fields["timestamp"].tolist() == [2**60 + 1, 5]
    assert colours(cloud.fields)[:, 0].tolist() == [0, 255]


@pytest.mark.parametrize(("stated", "unit"), [("EPSG:2227", "US survey foot"), ("site grid", None), ("", None)])
def test_e57_states_its_coordinate_system(tmp_path, monkeypatch, stated, unit):
    # pye57 writes an empty system, and a node cannot be set twice.
    node = libe57.StringNode
    monkeypatch.setattr(libe57, "StringNode", lambda image, text: node(image, text or stated))
    write_e57(tmp_path / "a.e57")
    monkeypatch.undo()
    for crs in (read_cloud(tmp_path / "a.e57").crs, read_crs(tmp_path / "a.e57")):
        assert (crs and crs.units[0].name) == unit


def test_e57_without_its_extra_says_how_to_install_it(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    monkeypatch.delitem(sys.modules, "alignlab.io.clouds.e57", raising=False)
    with pytest.raises(InputError, match=r"a\.e57: .*pip install .*\[e57\]"):
        read_points(saved("a.e57", b"ASTM-E57"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4\r\n3\r\n", "99999\r\n99999\r\n", "the limit is 250,000,000"),
        ("4\r\n3\r\n", "4\r\n2\r\n", "line 19 has 7 values"),
        ("30.0 1.0", "30.0 2.0", "line 7: the scan's matrix"),
        (" 0.25 ", " ", "must all have"),
    ],
)
def test_a_faulty_ptx_names_the_cause(tmp_path, old, new, message):
    write_ptx(path := tmp_path / "a.ptx")
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    with pytest.raises(InputError, match=message):
        read_points(path)


def test_kitti_and_nuscenes_sweeps(tmp_path):
    write_kitti(tmp_path / "a.bin")
    np.column_stack([POINTS, np.ones((12, 2))]).astype("<f4").tofile(tmp_path / "a.pcd.bin")
    for name in ("a.bin", "a.pcd.bin"):
        cloud = read_cloud(tmp_path / name)
        np.testing.assert_array_equal(cloud.points, POINTS)
        assert (cloud.fields["intensity"][-1], cloud.viewpoint.tolist()) == (1, [0, 0, 0])


@pytest.mark.parametrize("name", ["a.bin", "a.pcd.bin"])
@pytest.mark.parametrize(("width", "origin"), [(3, 0), *product([4, 5, 6, 7], [0, 600])])
def test_the_values_of_a_bin_tell_the_length_of_its_rows(saved, name, origin, width):
    random = np.random.default_rng(0)
    rows = np.column_stack([random.normal(origin, [20, 20, 1], (840, 3)), random.integers(32, size=(840, 4))])
    rows = rows[:, :width].astype("f4")
    cloud = read_cloud(saved(name, rows.tobytes()))
    np.testing.assert_array_equal(np.column_stack([cloud.points, *cloud.fields.values()]), rows)


@pytest.mark.parametrize("width", [3, 4, 5, 6, 7])
@pytest.mark.parametrize("place", ["unit cube", "whole", "signed", "ahead", "x in 0 to 1", "y in 0 to 1", "map"])
@pytest.mark.parametrize("rest", ["fractions", "bytes", "signed whole", "speeds"])
def test_a_bin_is_never_read_at_a_wrong_length(saved, width, place, rest):
    random = np.random.default_rng(0)
    unit, others = random.random((420, 3)), random.random((420, 4))
    signed = 40 * unit - 20
    points = {"unit cube": unit, "whole": (500 * unit).round(), "signed": signed, "map": signed + 600}.get(
        place, signed
    )
    if place in ("ahead", "x in 0 to 1", "y in 0 to 1"):
        points[:, int(place[0] == "y")] = unit[:, 0] * (40 if place == "ahead" else 1)
    fields = {"fractions": others, "bytes": 255 * others // 1, "signed whole": 90 * others // 1 - 45}
    rows = np.column_stack([points, fields.get(rest, 6 * others - 3)])[:, :width].astype("f4")
    try:
        np.testing.assert_array_equal(read_points(saved("a.bin", rows.tobytes())), rows[:, :3])
    except InputError:
        assert place not in ("signed", "ahead") or (rest == "speeds" and width > 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [(POINTS, "not rows of floats"), ((POINTS + 600).astype("f4"), "may be x, y and z alone, or have more values")],
)
def test_a_bin_of_an_unknown_layout_is_refused(saved, rows, message):
    with pytest.raises(InputError, match=message):
        read_points(saved("a.bin", rows.tobytes()))


@pytest.mark.parametrize(("name", "header"), [("renamed.txt", True), ("points3D.txt", False)])
def test_colmap_is_known_by_its_comment_or_its_name(tmp_path, name, header):
    write_colmap(tmp_path / name, header)
    cloud = read_cloud(tmp_path / name)
    np.testing.assert_array_equal(cloud.points, POINTS)
    np.testing.assert_array_equal(colours(cloud.fields), COLOURS)
    assert (cloud.fields["point3d_id"][-1], cloud.fields["track_length"][:4].tolist()) == (34, [0, 1, 2, 0])
    write_cloud(tmp_path / name, cloud)
    np.testing.assert_array_equal(read_points(tmp_path / name), POINTS)


def test_glb_places_each_instance_and_keeps_it_facing_outwards(saved):
    box, scene = trimesh.creation.box([1, 2, 3]), trimesh.Scene()
    box.visual.vertex_colors = COLOURS[:8]
    parent, mirror = make_pose(POSES[0][:3, :3], [5, 0, 0]), np.diag([-2.0, 1, 1, 1])
    scene.add_geometry(box, node_name="parent", geom_name="box", transform=parent)
    scene.graph.update("child", "parent", matrix=mirror, geometry="box")
    cloud = read_cloud(saved("a.glb", scene.export(file_type="glb")))
    expected = np.vstack([apply_pose(parent, box.vertices), apply_pose(parent @ mirror, box.vertices)])
    assert sorted(cloud.points.round(5).tolist()) == sorted(expected.round(5).tolist())
    np.testing.assert_array_equal(colours(cloud.fields)[:8, :3], COLOURS[:8])
    triangles = triangulate(cloud.points, cloud.faces.corners)
    assert np.sum(cloud.points[triangles[:, 0]] * area_vectors(cloud.points, triangles)) / 6 == pytest.approx(6 + 12)


def test_a_glb_of_points_with_a_small_mesh_is_a_cloud(saved, caplog):
    scene = trimesh.Scene([trimesh.PointCloud(POINTS, COLOURS), trimesh.creation.box()])
    cloud = read_cloud(saved("a.glb", scene.export(file_type="glb")))
    np.testing.assert_array_equal(cloud.surface_points(5), POINTS)
    np.testing.assert_array_equal(colours(cloud.fields)[:, :3], COLOURS)
    assert "left out" in caplog.text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda scene: scene.update(extensionsRequired=["KHR_draco_mesh_compression"]), "draco.*unsupported"),
        (lambda scene: scene.update(extensionsRequired=["ACME_bending"]), "ACME_bending.*unsupported"),
        (lambda scene: scene.update(extensions={"CESIUM_RTC": {"center": [4e6, 1e6, 4.8e6]}}), "geocentric CESIUM_RTC"),
        (lambda scene: scene["meshes"][0].update(weights=[0, 0.5]), "morph targets"),
        (lambda scene: scene["nodes"][-1].update(weights=[1]), "morph targets"),
        (lambda scene: scene["buffers"][0].update(uri="private.bin"), "other files"),
        (lambda scene: scene["accessors"].append({"count": 10**12}), "the limit"),
        (lambda scene: scene["nodes"][-1].update(children=[0]), "damaged"),
    ],
)
def test_a_glb_that_would_be_misread_is_refused(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        read_points(edited_glb(tmp_path / "a.glb", edit))


def test_a_glb_is_moved_to_its_centre_and_needs_no_materials_or_resting_morphs(tmp_path):
    def edit(scene):
        scene["extensions"] = {"CESIUM_RTC": {"center": [431200.125, 5112800.5, 210]}}
        scene["extensionsRequired"] = ["CESIUM_RTC", "KHR_materials_unlit", "EXT_texture_webp"]
        scene["meshes"][0]["weights"] = [1]
        scene["nodes"][-1].update(weights=[0], matrix=np.diag([2, 2, 2, 1]).ravel().tolist())

    points = read_points(edited_glb(tmp_path / "a.glb", edit))
    np.testing.assert_allclose(points, 2 * POINTS + [431200.125, 5112800.5, 210], rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_file_or_one_of_the_wrong_kind_gets_one_line(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    # A cut in the last line of text, or between two rows of a sweep, leaves a valid file.
    last = whole.rstrip().rfind(b"\n") if name in ("a.ptx", "a.txt") else len(whole) - 1
    cuts = [whole[:length] for length in range(1, last, last // 20 + 1) if name != "a.bin" or length % 16]
    for content in (*cuts, b"\n" * 16, b"<html><body>Not found</body></html>\n".ljust(48), bytes(range(256))):
        path.write_bytes(content)
        with pytest.raises(InputError, match=rf"{name}: [^\n]+$"):
            read_points(path)


@pytest.mark.parametrize("name", ["a.e57", "a.ptx", "a.bin", "a.glb"])
@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_keeps_its_count(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole, count = np.frombuffer(path.read_bytes(), np.uint8), len(read_points(path))
    random = np.random.default_rng(1)
    counts = set()
    for _ in range(40):
        damaged = whole.copy()
        damaged[random.integers(len(whole))] = random.integers(256)
        path.write_bytes(damaged.tobytes())
        with suppress(InputError):
            counts.add(len(read_cloud(path).points))
    assert counts <= {count}
