"""What all formats promise alike."""

import json
import os
from contextlib import suppress
from dataclasses import replace

import laspy
import numpy as np
import pye57
import pytest
import trimesh
from pypcd4 import PointCloud
from scipy.spatial import KDTree

from alignlab.core.errors import InputError
from alignlab.io.clouds import CLOUD_SUFFIXES, Cloud, read_cloud, read_points, write_cloud
from alignlab.io.clouds.fields import NORMAL, colours, stacked

MESH_SUFFIXES = (".ply", ".off", ".obj", ".stl")
POINT_SUFFIXES = [suffix for suffix in CLOUD_SUFFIXES if suffix != ".stl"]
COUNTED_SUFFIXES = (".ply", ".pcd", ".las", ".laz", ".pts", ".npy", ".off", ".stl")


def read_with_another_library(path):
    match path.suffix.lower():
        case ".las" | ".laz":
            return laspy.read(path).xyz
        case ".pcd":
            return PointCloud.from_path(path).numpy(["x", "y", "z"])
        case ".e57":
            with pye57.E57(str(path)) as file:
                scan = file.read_scan(0, ignore_missing_fields=True)
            return np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"])
        case ".npy":
            return np.load(path)[:, :3]
        case ".csv":
            return np.loadtxt(path, delimiter=",", skiprows=1)[:, :3]
        case ".xyz" | ".xyzn" | ".xyzrgb" | ".asc" | ".txt" | ".pts":
            return np.loadtxt(path, skiprows=int(path.suffix.lower() == ".pts"))[:, :3]
        case ".off":  # trimesh knows only the keywords OFF and COFF.
            return np.loadtxt(path, skiprows=2, max_rows=30)[:, :3]
    return trimesh.load(path, process=False).vertices


@pytest.mark.parametrize("suffix", CLOUD_SUFFIXES)
def test_map_coordinates_reach_other_libraries_within_a_millimetre(tmp_path, mesh, onto_map, suffix):
    path = tmp_path / f"点 云{suffix.upper()}"
    write_cloud(path, mesh.moved(onto_map))
    expected = KDTree(mesh.points @ onto_map[:3, :3].T + onto_map[:3, 3])
    for points in (read_with_another_library(path), read_points(path)):
        distances, rows = expected.query(points)
        assert distances.max() < 1e-4
        assert sorted(rows) == list(range(30))
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("output", POINT_SUFFIXES)
@pytest.mark.parametrize("source", POINT_SUFFIXES)
def test_colours_and_turned_normals_survive_any_conversion(tmp_path, mesh, onto_map, source, output):
    write_cloud(tmp_path / f"in{source}", mesh)
    write_cloud(tmp_path / f"out{output}", read_cloud(tmp_path / f"in{source}").moved(onto_map))
    result = read_cloud(tmp_path / f"out{output}")
    np.testing.assert_allclose(result.points, mesh.points @ onto_map[:3, :3].T + onto_map[:3, 3], rtol=0, atol=2e-4)
    np.testing.assert_array_equal(colours(result.fields)[:, :3], colours(mesh.fields))
    turned = stacked(mesh.fields, NORMAL) @ onto_map[:3, :3].T
    np.testing.assert_allclose(stacked(result.fields, NORMAL), turned, atol=1e-6)
    if {source, output} <= set(MESH_SUFFIXES):
        np.testing.assert_array_equal(result.faces.corners.values, mesh.faces.corners.values)


@pytest.mark.parametrize("suffix", CLOUD_SUFFIXES)
@pytest.mark.parametrize("unit", [1e-6, 1e3])
def test_precision_follows_the_size_of_the_cloud(tmp_path, mesh, suffix, unit):
    write_cloud(tmp_path / f"a{suffix}", replace(mesh, points=mesh.points * unit))
    distances, _ = KDTree(mesh.points * unit).query(read_points(tmp_path / f"a{suffix}"))
    assert distances.max() < min(1e-3, 4e-4 * unit)


@pytest.mark.parametrize("suffix", POINT_SUFFIXES)
def test_rows_that_are_not_finite_keep_their_place_or_are_reported(tmp_path, mesh, onto_map, suffix, caplog):
    points = mesh.points.copy()
    points[[0, 7]] = np.nan
    write_cloud(tmp_path / f"a{suffix}", Cloud(points, mesh.fields).moved(onto_map))
    assert len(read_points(tmp_path / f"a{suffix}")) == 28
    if suffix in (".las", ".laz", ".e57"):
        assert "not finite" in caplog.text
    else:
        assert np.flatnonzero(~read_cloud(tmp_path / f"a{suffix}").finite).tolist() == [0, 7]


def test_what_a_format_cannot_hold_is_reported(tmp_path, mesh, caplog):
    write_cloud(tmp_path / "a.ply", mesh)
    assert not caplog.text
    write_cloud(tmp_path / "a.pcd", mesh)
    write_cloud(tmp_path / "a.stl", mesh)
    assert [message.split(": ")[-1] for message in caplog.messages] == ["faces", "red, green, blue, nx, ny, nz"]


@pytest.mark.parametrize("suffix", COUNTED_SUFFIXES)
def test_a_file_cut_anywhere_is_refused(tmp_path, mesh, suffix):
    path = tmp_path / f"a{suffix}"
    write_cloud(path, mesh)
    whole = path.read_bytes()
    is_text = suffix in (".pts", ".off")
    # A cut inside the very last line of a text file can leave a valid file.
    last = whole.rstrip().rfind(b"\n") if is_text else len(whole) - 1
    for length in np.linspace(0, last, 40).astype(int):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"a\{suffix}: [^\n]+$"):
            read_points(path)


@pytest.mark.parametrize("suffix", CLOUD_SUFFIXES)
@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_keeps_its_count(tmp_path, mesh, suffix):
    path = tmp_path / f"a{suffix}"
    write_cloud(path, mesh)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    random = np.random.default_rng(1)
    counts = set()
    for _ in range(30):
        damaged = whole.copy()
        damaged[random.integers(min(len(whole), 400))] = random.integers(256)
        path.write_bytes(damaged.tobytes())
        with suppress(InputError):
            counts.add(len(read_cloud(path).points))
    # Damage may turn one line of a format that states no count into a comment.
    assert counts <= ({30} if suffix in COUNTED_SUFFIXES else {29, 30})


@pytest.mark.parametrize("suffix", CLOUD_SUFFIXES)
@pytest.mark.parametrize(
    "content",
    [b"", b"\n\n", b"<html><body>Not found</body></html>\n", b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4],
    ids=["empty", "blank", "page", "image"],
)
def test_a_file_of_the_wrong_kind_gets_one_line(saved, suffix, content):
    with pytest.raises(InputError, match=rf"a\{suffix}: [^\n]+$"):
        read_points(saved(f"a{suffix}", content))


def test_unknown_extensions_folders_and_huge_files_are_refused_unread(tmp_path, saved):
    with pytest.raises(InputError, match=r"must be one of \.ply"):
        read_points(saved("a.dwg", "1 2 3\n"))
    (tmp_path / "folder.ply").mkdir()
    with pytest.raises(InputError, match="not a file"):
        read_points(tmp_path / "folder.ply")
    os.truncate(saved("huge.xyz", "1 2 3\n"), 2**31 + 1)
    with pytest.raises(InputError, match="the limit is 2,147,483,648"):
        read_points(tmp_path / "huge.xyz")


def test_other_programs_files_match_their_counts_and_centroids(real_data, tmp_path, onto_map):
    expected = json.loads((real_data / "formats/expected.json").read_text())
    assert len(expected) == 22
    for name, facts in expected.items():
        cloud = read_cloud(real_data / "formats" / name)
        assert (len(cloud.points), len(cloud.finite_points())) == (facts["points"], facts["finite_points"]), name
        np.testing.assert_allclose(cloud.finite_points().mean(axis=0), facts["centroid"], rtol=0, atol=1e-6)
        write_cloud(tmp_path / name, cloud.moved(onto_map))
        written = read_cloud(tmp_path / name)
        centroid = onto_map[:3, :3] @ facts["centroid"] + onto_map[:3, 3]
        np.testing.assert_allclose(written.finite_points().mean(axis=0), centroid, rtol=0, atol=1e-4)
        assert (len(written.points), set(written.fields)) == (len(cloud.points), set(cloud.fields)), name
