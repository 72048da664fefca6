"""`alignlab.compare` and `alignlab compare`, against brute force and closed forms."""

import json
import re
from pathlib import Path

import laspy
import numpy as np
import pytest
import trimesh

import alignlab
from alignlab.cli import main
from alignlab.core.poses import apply_pose, invert_pose, make_pose
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.reports.deviation_colours import UNMEASURED
from benchmarks import parts
from benchmarks.inspection import brute_force_distances

HALF_SIDES = np.array([3.0, 2.0, 1.0])
BOX = trimesh.creation.box(2 * HALF_SIDES)
SHEET = mesh_cloud([[0, 0, 0], [40, 0, 0], [40, 30, 0], [0, 30, 0]], [[0, 1, 2], [0, 2, 3]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def from_box(points, half_sides=HALF_SIDES):
    beyond = np.abs(points) - half_sides
    return np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)


def joined(*meshes):
    return mesh_cloud(*parts.assembly([parts.Mesh(np.array(vertices), np.array(faces)) for vertices, faces in meshes]))


def dented(rng, count=12_000):
    """A scan of `SHEET` with a round dent, 0.5 deep and 8 across, at (10, 20)."""
    points = np.column_stack([rng.uniform([0, 0], [40, 30], (count, 2)), rng.normal(0, 0.02, count)])
    points[:, 2] -= 0.5 * np.clip(4 - np.linalg.norm(points[:, :2] - [10, 20], axis=1), 0, 1)
    return points


@pytest.mark.parametrize("family", parts.FAMILIES)
def test_distances_are_those_of_brute_force(family, rng):
    mesh = parts.FAMILIES[family](rng)
    points = mesh_cloud(*mesh).surface_points(60) + rng.normal(size=(60, 3)) * 10 ** rng.uniform(-3, 2, (60, 1))
    distances = alignlab.compare(points, mesh_cloud(*mesh)).distances
    closest = brute_force_distances(points, mesh)
    # Inside a solid of several bodies, the closest triangle may be buried.
    is_exact = (distances > 0) | (family in ("bracket", "shell"))
    assert np.abs(distances[is_exact]) == pytest.approx(closest[is_exact], abs=1e-9)
    assert (np.abs(distances) >= closest - 1e-9).all()


def damaged_box(kind, rng):
    vertices, faces = np.array(BOX.vertices), np.array(BOX.faces)
    if kind == "inside out":
        faces = faces[:, ::-1]
    if kind in ("some flipped", "soup"):
        faces = np.where(rng.random((12, 1)) < 0.5, faces, faces[:, ::-1])
    if kind == "two-sided":
        faces = np.vstack([faces[:, ::-1], faces, faces[:3]])
    if kind == "soup":
        vertices, faces = vertices[faces].reshape(-1, 3), np.arange(36).reshape(12, 3)
    if kind in ("T-junction", "sliver"):
        first, second, third = faces[0]
        vertices = np.vstack([vertices, (vertices[first] + vertices[second]) / 2, [np.nan] * 3])
        faces = np.vstack([faces[1:], [[first, 8, third], [8, second, third]]])
    if kind == "sliver":
        faces = np.vstack([faces, [[first, second, 8], [0, 0, 7], [1, 2, 9]]])
    return mesh_cloud(vertices, faces)


@pytest.mark.parametrize("kind", ["clean", "inside out", "some flipped", "two-sided", "soup", "T-junction", "sliver"])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-6, 0), (1, 5e6)])
def test_a_damaged_box_has_the_signed_distances_of_a_box(kind, unit, origin, rng):
    points, mesh = rng.uniform(-4, 4, (1500, 3)), damaged_box(kind, rng)
    result = alignlab.compare(unit * points + origin, Cloud(unit * mesh.points + origin, faces=mesh.faces))
    assert result.distances / unit == pytest.approx(from_box(points), abs=1e-7)


def test_the_sign_is_right_at_knife_edges_and_points(rng):
    spike = trimesh.convex.convex_hull([[0, 0, 0], [9, 1, 0], [9, -1, 0], [9, 0, 0.3]])
    points = rng.uniform([-2, -2, -0.5], [11, 2, 0.8], (4000, 3))
    is_inside = (np.vecdot(points[:, None] - spike.triangles_center, spike.face_normals) < 0).all(axis=1)
    assert np.array_equal(alignlab.compare(points, spike).distances < 0, is_inside)


@pytest.mark.parametrize("winding", [1, -1])
def test_an_inner_part_is_inside_and_a_cavity_is_not(winding, rng):
    points, faces = rng.uniform(-1, 1, (1500, 3)) * 1.2 * HALF_SIDES, BOX.faces[:, ::winding]
    outer, inner = from_box(points), from_box(points, HALF_SIDES / 2)
    with_part = alignlab.compare(points, joined((BOX.vertices, faces), (BOX.vertices / 2, faces)))
    hollow = alignlab.compare(points, joined((BOX.vertices, faces), (BOX.vertices / 2, faces[:, ::-1])))
    assert with_part.distances == pytest.approx(outer, abs=0.1)
    assert np.mean(np.isclose(with_part.distances, outer)) > 0.99
    assert hollow.distances == pytest.approx(np.maximum(outer, -inner))


def test_an_open_mesh_keeps_its_side_and_material_beyond_its_border_deviates():
    points = [[5, 5, 2], [20, 15, -1], [45, 5, 1], [-1, -1, 0], [40, 30, 0.5], [np.nan, 0, 0], [0, 0, 0], [0, 0, 0]]
    result = alignlab.compare(np.array(points), SHEET)
    np.testing.assert_allclose(result.distances, [2, -1, np.sqrt(26), np.sqrt(2), 0.5, np.nan, np.nan, np.nan])
    assert (result.measured, result.minimum, result.maximum) == (5, -1, np.sqrt(26))
    assert (result.mean, result.rms, result.percentiles[50]) == pytest.approx(
        ((1.5 + 26**0.5 + 2**0.5) / 5, np.sqrt(33.25 / 5), 2**0.5)
    )
    assert alignlab.compare(np.array(points), SHEET, max_distance=1.2).measured == 2


def test_a_dent_is_found_with_its_depth_place_and_size(rng):
    (region,) = alignlab.compare(dented(rng), SHEET, tolerance=0.1).regions
    assert region.peak == pytest.approx(-0.5, abs=0.01)
    assert region.place[:2] == pytest.approx((10, 20), abs=1)
    assert (region.length, region.width) == pytest.approx((7.6, 7.6), abs=0.6)
    assert not alignlab.compare(dented(rng)[:, :2] @ np.eye(2, 3), SHEET).regions


PLATE = trimesh.creation.box(bounds=[[0, 0, -1], [40, 30, 0]])


@pytest.mark.parametrize("both_faces", [False, True])
@pytest.mark.parametrize("depth", [0.5, 0.9, 1, 1.6])
def test_a_dent_past_the_middle_of_a_wall_keeps_its_depth(depth, both_faces, rng, monkeypatch):
    monkeypatch.setattr("alignlab.inspection.deep_dents._LINKED_POINTS", 15_000)
    front, back = (rng.uniform([1, 1], [39, 29], (10_000, 2)) for _ in range(2))
    places, sides = (np.vstack([front, back]), np.repeat([1, -1], 10_000)) if both_faces else (front, np.ones(10_000))
    heights = rng.normal(0, 0.02, len(places)) - depth * np.clip(3 - np.linalg.norm(places - 15, axis=1) / 2, 0, 1)
    result = alignlab.compare(np.column_stack([places, heights + (sides - 1) / 2]), PLATE, tolerance=0.1)
    # Where the two scanned faces cross, a point could belong to either.
    assert np.mean(np.abs(result.distances - sides * heights) < 1e-6) > (0.997 if both_faces and depth > 1 else 0.999)
    assert min(region.peak for region in result.regions) == pytest.approx(-depth, abs=0.01)


def test_a_dent_is_one_region_where_a_scan_is_sparse_or_repeats_its_points_and_strays_are_none(rng):
    radii, angles = np.exp(rng.uniform(-1, 3, 20_000)), rng.uniform(0, np.pi / 2, 20_000)
    points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), rng.normal(0, 0.002, 20_000)])
    points[np.linalg.norm(points[:, :2] - 12, axis=1) < 2, 2] -= 0.5
    strays = rng.uniform([0, 0, 1], [20, 20, 20], (200, 3))
    for scan in (np.vstack([points, strays]), np.repeat(points, 6, axis=0)):
        (region,) = alignlab.compare(scan, SHEET, tolerance=0.1).regions
        assert (region.peak, region.length) == pytest.approx((-0.5, 4), rel=0.1)


@pytest.mark.parametrize(
    ("mesh", "cause"),
    [(mesh_cloud(SHEET.points, [[0, 1]]), "have no area"), (mesh_cloud(1e90 * BOX.vertices, BOX.faces), "the limit")],
)
def test_a_mesh_that_cannot_be_measured_is_named(mesh, cause):
    with pytest.raises(ValueError, match=f"the target: .*{cause}"):
        alignlab.compare(BOX.vertices, mesh)


def test_noise_does_not_deepen_a_densely_scanned_dent(rng):
    points = np.column_stack([rng.uniform(5, 15, (30_000, 2)), rng.normal(-0.5, 0.02, 30_000)])
    assert alignlab.compare(points, SHEET, tolerance=0.1).regions[0].peak == pytest.approx(-0.5, abs=0.005)


def test_a_pointed_dent_is_not_blunted(rng):
    points = dented(rng, 3000) * [1, 1, 0]
    points[:, 2] = rng.normal(0, 0.005, 3000) + 0.5 * np.exp(-np.square(points[:, :2] - 15).sum(axis=1) / 4**2)
    assert alignlab.compare(points, SHEET, tolerance=0.1).regions[0].peak == pytest.approx(0.5, abs=0.01)


def test_the_spacing_of_a_cloud_is_not_an_error(shapes):
    target, directions = shapes.sphere(3000), shapes.sphere(500)
    assert alignlab.compare(directions, target).maximum < 2e-4
    assert not alignlab.compare(target, target).distances.any()
    unsigned = alignlab.compare(0.9 * directions, target)
    assert not unsigned.signed
    assert unsigned.distances == pytest.approx(0.1, abs=1e-3)
    with_normals = Cloud(target, dict(zip(("nx", "ny", "nz"), target.T, strict=True)))
    assert alignlab.compare(0.9 * directions, with_normals).distances == pytest.approx(-0.1, abs=1e-3)
    seen_from_inside = Cloud(target, scanner_poses=(make_pose(np.eye(3), np.full(3, 0.1)),))
    assert alignlab.compare(1.2 * directions, seen_from_inside).distances == pytest.approx(-0.2, abs=2e-3)


@pytest.mark.parametrize(("place", "sign"), [([1010, 2010, 35], -1), ([0, 0, 0], 1), ([990, 2010, 50], 1)])
def test_a_terrain_is_positive_upwards_unless_a_scanner_that_fits_the_points_stood_below(rng, place, sign):
    x, y = rng.uniform(0, 20, (2, 4000))
    ground = np.column_stack([x + 1000, y + 2000, 50 + 0.5 * np.sin(x / 2) * np.cos(y / 3)])
    target = Cloud(ground, scanner_poses=(make_pose(np.eye(3), np.array(place, float)),))
    raised = ground[:300] + np.array([0, 0, 0.1])
    assert np.nanmin(sign * alignlab.compare(raised, target).distances) > 0.08
    assert np.nanmax(alignlab.compare(raised, target, positive=(0, 0, -2)).distances) < -0.08


def test_points_beyond_a_cloud_or_over_a_hole_are_marked(rng):
    target = rng.uniform(-10, 10, (5000, 3)) * [1, 1, 0]
    target = target[np.linalg.norm(target, axis=1) > 3]
    points = np.array([[6, 6, 0.5], [-6, 5, 8], [0, 0, 0.5], [12, 0, 0.1], [30, 30, 0]])
    np.testing.assert_allclose(alignlab.compare(points, target).distances, [0.5, 8, np.nan, np.nan, np.nan])


def test_the_two_faces_of_a_wall_and_a_clouds_edges_are_kept_apart(shapes):
    half_sides = (20, 15, 0.5)
    result = alignlab.compare(shapes.box(1000, half_sides), shapes.noisy(shapes.box(12_000, half_sides), 0.005))
    assert result.measured > 900
    assert result.percentiles[90] < 0.01


def test_scan_lines_and_dense_noise_still_make_a_surface(rng):
    lines = np.column_stack([rng.uniform(0, 10, 5000), rng.integers(11, size=5000), rng.normal(0, 0.005, 5000)])
    rough = np.column_stack([rng.uniform(0, 10, (8000, 2)), rng.normal(0, 0.1, 8000)])
    points = rng.uniform([2, 2, 1], [8, 8, 1], (100, 3))
    for target in (lines, rough):
        result = alignlab.compare(points, target)
        assert result.measured >= 97
        assert result.mean == pytest.approx(1, abs=0.05)


class TestCommand:
    @pytest.fixture(autouse=True)
    def _files(self, tmp_path, monkeypatch, rng):
        monkeypatch.chdir(tmp_path)
        self.points = np.vstack([dented(rng), [50, 50, 0]])
        colour = np.full(len(self.points), 7, np.uint8)
        alignlab.write_cloud("scan.ply", Cloud(self.points, dict.fromkeys(("red", "green", "blue"), colour)))
        alignlab.write_cloud("part.stl", SHEET)

    def run(self, *options):
        return main(["compare", "scan.ply", "part.stl", "--max-distance", "9", *options])

    def test_the_exit_code_says_whether_the_part_passes(self, capsys):
        assert self.run() == self.run("--tolerance", "0.7") == self.run("--tolerance", "0.1", "--min-share", "95") == 0
        capsys.readouterr()
        assert self.run("--tolerance", "0.1", "--json") == 5
        printed, heights = json.loads(capsys.readouterr().out), self.points[:-1, 2]
        assert (printed["points"], printed["measured"], printed["passed"]) == (12_001, 12_000, False)
        assert printed["mean"] == pytest.approx(heights.mean(), rel=2e-3)
        assert printed["within_tolerance"] == pytest.approx((abs(heights) <= 0.1).mean(), abs=2e-4)
        assert printed["percentiles"]["99"] == pytest.approx(np.percentile(abs(heights), 99), rel=1e-3)

    @pytest.mark.parametrize("name", ["out.ply", "out.laz", "out.pcd", "out.csv"])
    def test_the_output_holds_distances_and_colours_and_loses_nothing(self, name):
        self.run("--tolerance", "0.1", "-o", name)
        fields, heights = alignlab.read_cloud(name).fields, self.points[:-1, 2]
        np.testing.assert_allclose(fields["scalar_" * name.endswith("ply") + "distance"], [*heights, np.nan], atol=1e-6)
        assert (fields["scan_red"] == 7).all()
        colours = np.column_stack([fields[channel] for channel in ("red", "green", "blue")])
        colours = colours // (257 if colours.max() > 255 else 1)
        assert tuple(colours[-1]) == UNMEASURED
        assert np.array_equal((colours[:-1] == colours[abs(heights).argmin()]).all(axis=1), abs(heights) <= 0.1)
        assert colours[heights.argmin()].argmax() == 2

    def test_a_scanners_own_distance_is_kept(self):
        alignlab.compare(Cloud(self.points, {"distance": self.points[:, 0]}), SHEET, output="out.pcd")
        assert np.array_equal(alignlab.read_cloud("out.pcd").fields["scan_distance"][:-1], self.points[:-1, 0])

    @pytest.mark.parametrize(("version", "before", "after"), [("1.1", 0, 2), ("1.2", 1, 3), ("1.4", 6, 7)])
    def test_a_las_without_colours_gets_them_where_viewers_look(self, version, before, after):
        scan = laspy.create(point_format=before, file_version=version)
        scan.add_extra_dim(laspy.ExtraBytesParams("echo", "u2"))
        scan.x, scan.y, scan.z = self.points.T
        scan.intensity = scan.echo = scan.point_source_id = np.arange(len(self.points))
        scan.write("scan.las")
        alignlab.compare("scan.las", SHEET, output="out.las", max_distance=5)
        written = laspy.read("out.las")
        assert (written.point_format.id, written.red[-1]) == (after, 257 * UNMEASURED[0])
        assert all(np.array_equal(written[name], scan.echo) for name in ("intensity", "echo", "point_source_id"))

    def test_a_tilde_is_the_home_folder(self, tmp_path, monkeypatch):
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setenv(name, str(tmp_path))
        alignlab.compare("~/scan.ply", "~/part.stl", output="~/out.ply")
        assert (tmp_path / "out.ply").exists()
        with pytest.raises(ValueError, match="would overwrite"):
            alignlab.compare("scan.ply", "part.stl", output="~/scan.ply")

    def test_a_matrix_and_a_scale_move_the_source_first(self, rng, capsys):
        pose = parts.random_pose(rng)
        np.save("scan.npy", apply_pose(invert_pose(pose), self.points) / 1000)
        np.savetxt("pose.txt", pose)
        assert main(["compare", "scan.npy", "part.stl", "--init", "pose.txt", "--scale", "1000", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["minimum"] == pytest.approx(self.points[:-1, 2].min())

    @pytest.mark.parametrize("scale", [1000, 0.001])
    def test_a_rounded_matrix_that_includes_the_scale_is_not_scaled_again(self, scale, rng):
        pose = parts.random_pose(rng)
        scan, matrix = apply_pose(invert_pose(pose), self.points[:-1]) / scale, pose @ np.diag([scale] * 3 + [1])
        for init in (np.vectorize(lambda value: float(f"{value:.5g}"))(matrix), pose):
            assert alignlab.compare(scan, SHEET, init=init, scale=scale).percentiles[50] < 0.05

    def test_too_little_coverage_fails_and_the_page_shows_what_was_not_seen(self, capsys):
        alignlab.write_cloud("scan.ply", self.points[self.points[:, 0] > 20])
        assert self.run("--tolerance", "0.2", "--report", "page.html") == 0
        assert re.search(r"tolerance: pass.*coverage 5[01]\.?\d?% of the target", capsys.readouterr().out)
        page = Path("page.html").read_text(encoding="utf-8")
        assert "Not checked" in page
        assert '"choices": [[0], [1]]' in page, "the scan must not hide the other view"
        assert self.run("--tolerance", "0.2", "--min-coverage", "80") == 5
        assert "under the 80% needed" in capsys.readouterr().out

    def test_nothing_is_written_when_nothing_is_measured(self, capsys):
        alignlab.write_cloud("scan.ply", self.points + 100)
        assert self.run("--tolerance", "1", "-o", "out.ply", "--report", "page.html") == 4
        assert "--register" in capsys.readouterr().err
        assert not [*Path().glob("out.ply"), *Path().glob("page.html")]

    @pytest.mark.parametrize(
        ("options", "cause"),
        [
            (["--tolerance", "-1"], "positive"),
            (["--min-share", "90"], "needs a --tolerance"),
            (["--tolerance", "1", "--max-distance", "0.5"], "must exceed"),
            (["--min-coverage", "90"], "needs a --tolerance"),
            (["--tolerance", "1", "--min-share", "0.99"], "looks like a fraction; write 99,"),
            (["--positive", "down"], "must be up, or a direction"),
            (["--positive", "0,0,0"], "must be up, or a direction"),
            (["-o", "scan.ply"], "would overwrite"),
            (["-o", "out.obj"], "cannot hold the distances"),
            (["-o", "out.e57"], "cannot hold the distances"),
        ],
    )
    def test_bad_input_gets_one_line(self, options, cause, capsys):
        assert self.run(*options) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line


@pytest.mark.parametrize("step", [0.5, 0.01])
def test_the_noise_of_a_grid_or_a_dense_scan_is_no_change(step, rng):
    places = 1 + step * np.stack(np.meshgrid(range(50), range(50)), axis=-1).reshape(-1, 2)
    result = alignlab.compare(np.column_stack([places, rng.normal(0, 0.02, len(places))]), PLATE)
    assert np.median(result.level_of_detection) == pytest.approx(1.96 * 0.02, rel=0.1)
    assert (result.regions, result.cut, result.fill) == ((), 0, 0)
