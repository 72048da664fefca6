"""What moves with a cloud, what stays, and what keeps every digit."""

import numpy as np
import pytest
import trimesh
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, make_pose
from alignlab.io.clouds import Cloud, read_cloud, write_cloud
from alignlab.io.clouds.fields import NORMAL, colours, stacked

ROTATION = Rotation.from_rotvec([0.3, -1.1, 2.0])
POSE = make_pose(ROTATION.as_matrix(), np.array([1.5, -2, 4]))
TIMES = {
    "i8": [1_700_000_000_123_456_789, -1_700_000_000_123_456_787, 1],
    "u8": [2**64 - 1, 1_700_000_000_123_456_789, 0],
}


def text_pcd(field, kind, size, values, viewpoint="0 0 0 1 0 0 0"):
    header = f"FIELDS x y z {field}\nSIZE 4 4 4 {size}\nTYPE F F F {kind}\nWIDTH {len(values)}\nVIEWPOINT {viewpoint}\n"
    return header + "DATA ascii\n" + "".join(f"1 2 {row} {value}\n" for row, value in enumerate(values))


def splats(degree, count=6):
    names = ["f_dc_0", "opacity", *(f"scale_{i}" for i in range(3)), *(f"rot_{i}" for i in range(4))]
    names += [f"f_rest_{i}" for i in range(3 * ((degree + 1) ** 2 - 1))]
    random = np.random.default_rng(degree)
    return Cloud(random.normal(size=(count, 3)), {name: random.normal(size=count).astype("f4") for name in names})


def numbered(fields, prefix):
    return np.array([values for name, values in fields.items() if name.startswith(prefix)]).reshape(-1, 6).T


def covariances(fields):
    axes = Rotation.from_quat(numbered(fields, "rot_"), scalar_first=True).as_matrix()
    axes *= np.exp(numbered(fields, "scale_"))[:, None]
    return axes @ axes.mT


def colour_along(fields, direction):
    """The part that depends on the view, with the polynomials and constants that renderers of splats use."""
    x, y, z = direction
    polynomials = [-y, z, -x, x * y, -y * z, 3 * z * z - 1, -x * z, x * x - y * y]
    polynomials += [-y * (3 * x * x - y * y), x * y * z, -y * (5 * z * z - 1), z * (5 * z * z - 3)]
    polynomials += [-x * (5 * z * z - 1), z * (x * x - y * y), -x * (x * x - 3 * y * y)]
    constants = [0.4886025] * 3 + [1.0925484, 1.0925484, 0.3153916, 1.0925484, 0.5462742]
    constants += [0.5900436, 2.8906114, 0.4570458, 0.3731763, 0.4570458, 1.4453057, 0.5900436]
    coefficients = numbered(fields, "f_rest_")
    per_channel = coefficients.shape[1] // 3
    return coefficients.reshape(6, 3, per_channel) @ np.multiply(polynomials, constants)[:per_channel]


@pytest.mark.parametrize("degree", range(4))
def test_splats_keep_their_shape_and_the_colour_seen_from_each_side(tmp_path, degree):
    before, matrix = splats(degree), POSE @ np.diag([2.5, 2.5, 2.5, 1])
    write_cloud(tmp_path / "a.ply", before.moved(matrix))
    after = read_cloud(tmp_path / "a.ply").fields
    expected = matrix[:3, :3] @ covariances(before.fields) @ matrix[:3, :3].T
    np.testing.assert_allclose(covariances(after), expected, rtol=1e-4, atol=1e-4)
    for direction in Rotation.random(10, rng=0).apply([0, 0, 1]):
        seen = colour_along(after, ROTATION.apply(direction))
        np.testing.assert_allclose(seen, colour_along(before.fields, direction), atol=1e-5)
    np.testing.assert_array_equal(after["opacity"], before.fields["opacity"])
    assert b"double" not in (tmp_path / "a.ply").read_bytes()


def test_splats_that_cannot_be_moved_rightly_are_refused():
    with pytest.raises(InputError, match="only by one factor"):
        splats(0).moved(np.diag([1, 1, 3, 1]))
    del (cloud := splats(1)).fields["f_rest_8"]
    with pytest.raises(InputError, match="not whole degrees"):
        cloud.moved(POSE)


def test_normals_stay_perpendicular_when_one_axis_is_stretched():
    triangle = np.random.default_rng(0).normal(size=(3, 3))
    normal = np.cross(*(triangle[1:] - triangle[0]))
    moved = Cloud(triangle, dict(zip(NORMAL, np.tile(normal, (3, 1)).T, strict=True))).moved(POSE * [1, 1, 3, 1])
    expected = np.cross(*(moved.points[1:] - moved.points[0]))
    expected *= np.linalg.norm(normal) / np.linalg.norm(expected)
    np.testing.assert_allclose(stacked(moved.fields, NORMAL)[0], expected)


def test_a_pcd_viewpoint_moves_as_the_scanner_would(saved, tmp_path):
    cloud = read_cloud(saved("a.pcd", text_pcd("i", "U", 1, [1, 2], "10 -5 2 0.8 0 0 0.6")))
    assert cloud.viewpoint.tolist() == [10, -5, 2]
    write_cloud(tmp_path / "b.pcd", cloud.moved(POSE))
    viewpoint = PointCloud.from_path(tmp_path / "b.pcd").metadata.viewpoint
    np.testing.assert_allclose(viewpoint[:3], apply_pose(POSE, cloud.viewpoint))
    turned = Rotation.from_quat(viewpoint[3:], scalar_first=True)
    assert turned.approx_equal(ROTATION * Rotation.from_quat([0, 0, 0.6, 0.8]))


def test_the_default_viewpoint_says_nothing_and_stays(saved, tmp_path):
    cloud = read_cloud(saved("a.pcd", text_pcd("i", "U", 1, [1, 2])))
    write_cloud(tmp_path / "b.pcd", cloud.moved(POSE))
    assert cloud.viewpoint is None
    assert PointCloud.from_path(tmp_path / "b.pcd").metadata.viewpoint == (0, 0, 0, 1, 0, 0, 0)


@pytest.mark.parametrize("height", [0, 3])
def test_a_ply_camera_moves_unless_it_is_the_default(saved, tmp_path, height):
    names = [stem + axis for stem in ("view_p", "x_axis", "y_axis", "z_axis") for axis in "xyz"]
    text = "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\n"
    text += "element camera 1\n" + "".join(f"property float {name}\n" for name in names)
    text += f"end_header\n1 2 3\n0 0 {height} 1 0 0 0 1 0 0 0 1\n"
    write_cloud(tmp_path / "b.ply", read_cloud(saved("a.ply", text)).moved(POSE))
    (pose,) = read_cloud(tmp_path / "b.ply").scanner_poses
    assert pose == pytest.approx(POSE @ make_pose(np.eye(3), [0, 0, 3])) if height else pose is None


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".npy", ".xyz", ".laz"])
def test_no_returns_stay_no_returns_and_are_not_registered(tmp_path, suffix):
    points = np.random.default_rng(0).normal(size=(9, 3))
    points[[1, 5]] = 0
    write_cloud(tmp_path / f"a{suffix}", Cloud(points).moved(POSE))
    after = read_cloud(tmp_path / f"a{suffix}")
    assert np.flatnonzero(~after.points.any(axis=1)).tolist() == [1, 5]
    np.testing.assert_allclose(after.surface_points(1), apply_pose(POSE, np.delete(points, [1, 5], 0)), atol=1e-4)


def test_a_lone_point_or_a_vertex_at_the_origin_moves(mesh):
    mesh.points[:2] = 0
    for cloud in (mesh, Cloud(mesh.points[1:])):
        np.testing.assert_array_equal(cloud.moved(POSE).points[0], POSE[:3, 3])


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las", ".laz", ".npy", ".csv", ".xyz", ".txt", ".pts"])
@pytest.mark.parametrize("dtype", TIMES)
@pytest.mark.parametrize("name", ["timestamp", "gps_time"])
def test_64_bit_integers_keep_every_digit(tmp_path, suffix, dtype, name):
    write_cloud(path := tmp_path / f"a{suffix}", Cloud(np.eye(3), {name: np.array(TIMES[dtype], dtype)}).moved(POSE))
    if suffix in (".csv", ".xyz", ".txt", ".pts"):
        assert [int(line.replace(",", " ").split()[-1]) for line in path.read_text().splitlines()[-3:]] == TIMES[dtype]
    else:
        fields = read_cloud(path).fields
        assert fields.get(f"source_{name}", fields[name]).tolist() == TIMES[dtype]


def test_64_bit_integers_in_ply_use_only_its_standard_types(tmp_path):
    write_cloud(tmp_path / "a.ply", Cloud(np.eye(3), {"t": np.array(TIMES["i8"])}))
    rows = trimesh.load(tmp_path / "a.ply").metadata["_ply_raw"]["vertex"]["data"]
    assert (rows["t"].dtype, rows["t__low_bits"].dtype) == (np.float64, np.uint16)
    assert [int(high) + int(low) for high, low in rows[["t", "t__low_bits"]]] == TIMES["i8"]


@pytest.mark.parametrize(("dtype", "kind", "ply_type"), [("i8", "I", "int64"), ("u8", "U", "uint64")])
def test_64_bit_integers_are_read_from_text_with_every_digit(saved, dtype, kind, ply_type):
    pcd = text_pcd("t", kind, 8, TIMES[dtype])
    ply = "ply\nformat ascii 1.0\nelement vertex 3\n" + "".join(f"property float {axis}\n" for axis in "xyz")
    ply += f"property {ply_type} t\nend_header\n" + pcd.partition("ascii\n")[2]
    for path in (saved("a.pcd", pcd), saved("a.ply", ply)):
        assert read_cloud(path).fields["t"].tolist() == TIMES[dtype]
    with pytest.raises(InputError, match="not a whole number in its range"):
        read_cloud(saved("a.pcd", text_pcd("t", kind, 8, [2**64])))


@pytest.mark.parametrize(
    ("kind", "text", "colour"),
    [
        ("F", "4.2108e+06", [0x80, 0x80, 0xE0]),
        ("F", "4210800.0", [0x80, 0x80, 0xE0]),
        ("F", "4210800", [0x40, 0x40, 0x70]),
        ("U", "4210800", [0x40, 0x40, 0x70]),
    ],
)
def test_a_float_colour_in_a_text_pcd_is_its_bits(saved, kind, text, colour):
    assert colours(read_cloud(saved("a.pcd", text_pcd("rgb", kind, 4, [text]))).fields).tolist() == [colour]
