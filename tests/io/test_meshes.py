"""PLY, OFF, OBJ and STL, against hand-written files and trimesh."""

import struct

import numpy as np
import pytest
import trimesh

from alignlab.core.errors import InputError
from alignlab.core.poses import make_pose
from alignlab.io.clouds import Cloud, read_cloud, read_points, write_cloud
from alignlab.io.clouds.faces import Faces
from alignlab.io.clouds.ragged import Ragged
from alignlab.io.clouds.triangles import area_vectors, triangulate

CORNERS = [[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0], [0, 0, 3]]
CORNER_LINES = "".join("{} {} {}\n".format(*corner) for corner in CORNERS)
POLYGONS = [[0, 1, 4], [0, 1, 2, 3]]
QUARTER_TURN = make_pose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([10.0, 0, 0]))
PLY_HEADER = """ply
format {} 1.0
comment TextureFile wood #2.png
element vertex 5
property float x
property float y
property float z
element face 2
property list ushort int vertex_indices
property uchar material
element edge 1
property short vertex1
property short vertex2
end_header
"""
TEXT_PLY = PLY_HEADER.format("ascii") + CORNER_LINES + "3 0 1 4 7\n4 0 1 2 3 9\n2 4\n"
OBJ = """# a roof
mtllib roof.mtl
v 0 0 0 1 0 0
v 2 0 0 0 1 0
v 2 1 0 0 0 1
v 9 9 9 1 1 1
vt 0.25 0.5
vt 0.75 1
vn 1 0 0
usemtl tile
f 1/1/1 -3/2/-1 \\
3/1/1
"""


def binary_ply(order):
    header = PLY_HEADER.format({"<": "binary_little_endian", ">": "binary_big_endian"}[order])
    faces = struct.pack(f"{order}H3iB", 3, 0, 1, 4, 7) + struct.pack(f"{order}H4iB", 4, 0, 1, 2, 3, 9)
    return header.encode() + np.array(CORNERS, f"{order}f4").tobytes() + faces + struct.pack(f"{order}2h", 2, 4)


@pytest.mark.parametrize(
    "content",
    [TEXT_PLY, TEXT_PLY.replace("\n", "\r\n").encode("utf-16"), binary_ply("<"), binary_ply(">")],
    ids=["text", "windows", "little", "big"],
)
def test_ply_keeps_mixed_polygons_and_everything_else(saved, tmp_path, content):
    write_cloud(tmp_path / "out.ply", read_cloud(saved("in.ply", content)))
    header, body = (tmp_path / "out.ply").read_bytes().split(b"end_header\n")
    assert b"comment TextureFile wood #2.png\n" in header
    rest = struct.pack("<B3iB", 3, 0, 1, 4, 7) + struct.pack("<B4iB", 4, 0, 1, 2, 3, 9) + struct.pack("<2h", 2, 4)
    assert body == np.array(CORNERS, "<f8").tobytes() + rest


def test_text_ply_keeps_digits_beyond_its_declared_type(saved):
    points = read_points(saved("a.ply", TEXT_PLY.replace("2 1 0\n", "386000.123 5819000.456 0\n")))
    assert points[2].tolist() == [386000.123, 5819000.456, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("vertex 5", "vertex 99999999999999", "the limit is 250,000,000"),
        ("vertex 5", "vertex -5", "'-5' as its number"),
        ("2 4\n", "", "cut short"),
        ("2 4\n", "2 4\n1 1\n", "more rows than its header says"),
        ("2 1 0\n", "2 1\n", "vertex row 3 has fewer values"),
        ("2 1 0\n", "2 1x5 0\n", "line 17: '1x5' is not a number"),
        ("3 0 1 4 7", "3 0 1 5 7", "a face names a vertex"),
        ("3 0 1 4 7", "60000 0 1 4 7", "face row 1 has fewer values"),
        ("float z", "float depth", "no numbers named x, y and z"),
    ],
)
def test_a_faulty_ply_names_the_cause(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        read_points(saved("a.ply", TEXT_PLY.replace(old, new)))


@pytest.mark.parametrize("header", ["OFF\n5 2 0\n", "OFF5 2 0\n", "# by hand\nOFF 5 2 9\n\n"])
def test_off_headers(saved, header):
    cloud = read_cloud(saved("a.off", header + CORNER_LINES + "3 0 1 4\n4 0 1 2 3\n"))
    assert (cloud.points.tolist(), list(cloud.faces.corners.rows())) == (CORNERS, POLYGONS)


def test_off_keeps_the_colours_of_faces(saved, tmp_path):
    cloud = read_cloud(saved("a.off", "OFF\n5 2 0\n" + CORNER_LINES + "3 0 1 4 1.0 0.2 0\n4 0 1 2 3 0 0 1.0\n"))
    write_cloud(tmp_path / "b.off", cloud)
    assert (tmp_path / "b.off").read_text().endswith("3 0 1 4 255 51 0\n4 0 1 2 3 0 0 255\n")


def test_obj_to_obj_changes_only_places_and_normals(saved, tmp_path):
    write_cloud(tmp_path / "b.obj", read_cloud(saved("a.obj", OBJ)).moved(QUARTER_TURN))
    lines = (tmp_path / "b.obj").read_text().splitlines()
    assert lines[:2] + lines[6:8] + lines[9:10] == [OBJ.splitlines()[i] for i in (0, 1, 6, 7, 9)]
    assert lines[3:6] == ["v 10.0 2.0 0.0 0 1 0", "v 9.0 2.0 0.0 0 0 1", "v 1.0 9.0 9.0 1 1 1"]
    np.testing.assert_allclose(np.array(lines[8].split()[1:], float), [0, 1, 0], atol=1e-12)
    assert lines[10].split() == ["f", "1/1/1", "-3/2/-1", "3/1/1"]


def test_texture_coordinates_pass_through_ply_and_back(saved, tmp_path):
    write_cloud(tmp_path / "b.ply", read_cloud(saved("a.obj", OBJ)))
    write_cloud(tmp_path / "c.obj", read_cloud(tmp_path / "b.ply"))
    for name in ("b.ply", "c.obj"):
        loaded = trimesh.load(tmp_path / name, process=False)
        assert loaded.visual.uv[loaded.faces[0]].tolist() == [[0.25, 0.5], [0.75, 1], [0.25, 0.5]]


@pytest.mark.parametrize(
    ("ending", "message"),
    [("f 1 2\n", "may be cut short"), ("f 1 2 5\n", "'5' names nothing"), ("f 0 1 2\n", "'0'"), ("v 1 2\n", "fewer")],
)
def test_a_faulty_obj_names_the_cause(saved, ending, message):
    with pytest.raises(InputError, match=message):
        read_points(saved("a.obj", OBJ + ending))


@pytest.mark.parametrize(
    ("name", "content", "named"), [("a.obj", OBJ, "roof.mtl"), ("a.ply", TEXT_PLY, "wood #2.png")], ids=["obj", "ply"]
)
def test_files_named_inside_a_mesh_are_not_opened(saved, monkeypatch, name, content, named):
    path = saved(name, content)
    saved(named, "private")
    opened, real_open = [], open

    def spy(file, *arguments, **options):
        opened.append(str(file))
        return real_open(file, *arguments, **options)

    monkeypatch.setattr("io.open", spy)
    monkeypatch.setattr("builtins.open", spy)
    read_cloud(path)
    assert set(opened) == {str(path)}


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "ply", "obj", "off"])
def test_a_box_from_trimesh_is_sampled_by_area(saved, kind):
    content = trimesh.creation.box([2, 4, 8]).export(file_type=kind)
    cloud = read_cloud(saved(f"box.{kind[:3]}", content))
    assert len(cloud.points) == 8
    points = cloud.surface_points(20_000, seed=0)
    on_side = np.isclose(np.abs(points), [1, 2, 4])
    np.testing.assert_allclose(on_side.mean(axis=0), np.array([32, 16, 8]) / 56, atol=0.015)
    np.testing.assert_allclose(points[on_side[:, 0], 1:].var(axis=0), np.array([16, 64]) / 12, rtol=0.05)
    np.testing.assert_array_equal(points, cloud.surface_points(20_000, seed=0))


def test_stl_is_told_apart_by_size_and_needs_its_ending(saved):
    box = trimesh.creation.box()
    assert len(read_points(saved("a.stl", b"solid" + box.export(file_type="stl")[5:]))) == 8
    text = box.export(file_type="stl_ascii")
    with pytest.raises(InputError, match="cut short"):
        read_points(saved("a.stl", text + text[: text.rindex("facet normal")]))


@pytest.mark.parametrize("seed", range(10))
def test_concave_polygons_are_covered_exactly(seed):
    random = np.random.default_rng(seed)
    count = random.integers(4, 30)
    star = random.uniform(0.2, 1, count) * np.exp(2j * np.pi * np.arange(count) / count)
    shoelace = (star.conj() * np.roll(star, -1)).imag.sum() / 2
    plane = np.linalg.qr(random.normal(size=(3, 3)))[0][:2]
    points = np.column_stack([star.real, star.imag]) @ plane + [386000, 5819000, 30]
    triangles = triangulate(points, Ragged(np.array([3, count]), np.r_[0, 1, 2, np.arange(count)]))
    np.testing.assert_allclose(np.linalg.norm(area_vectors(points, triangles[1:]), axis=1).sum() / 2, shoelace)


def test_a_mesh_without_area_is_refused():
    with pytest.raises(InputError, match="no area"):
        Cloud(np.zeros((3, 3)), faces=Faces(Ragged(np.array([3]), np.arange(3)))).surface_points(10)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("comment TextureFile", "Created by Blender3D 247, source file:"),
        ("uchar material", "bool material"),
        ("float z\n", "float z\ncomment\n"),
        ("uchar material", "uchar material index"),
        ("2 1 0\n", "2,0 1,0 0,0\n"),
    ],
)
def test_slightly_off_standard_ply_headers(saved, old, new):
    assert read_points(saved("a.ply", TEXT_PLY.replace(old, new))).tolist() == CORNERS


def test_meshlab_lists_corner_colours_where_it_declared_one_colour(saved):
    text = TEXT_PLY.replace("uchar material", "uchar red\nproperty uchar green\nproperty uchar blue")
    text = text.replace(" 7\n", " 9" + " 0.75" * 9 + "\n").replace("3 9\n", "3 12" + " 1" * 12 + "\n")
    faces = read_cloud(saved("a.ply", text)).faces
    assert (list(faces.corners.rows()), faces.fields["color"].sizes.tolist()) == (POLYGONS, [9, 12])
    with pytest.raises(InputError, match="face row 2 has more values"):
        read_points(saved("a.ply", TEXT_PLY.replace("3 9\n", "3 9 0\n")))


@pytest.mark.parametrize("normal", ["-1.#IND00 1.#QNAN0 0", "-nan(ind) nan 0", "-1 0 0"])
@pytest.mark.filterwarnings("error")
def test_obj_normals_that_are_undefined_or_cancel_are_zero(saved, normal):
    cloud = read_cloud(saved("a.obj", f"{OBJ}vn {normal}\nf 1//2 2//2 3//2\n"))
    assert not np.any([cloud.fields[name] for name in ("nx", "ny", "nz")])
