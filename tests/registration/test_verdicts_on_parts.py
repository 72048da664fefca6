"""`compare` passes no bad part and fails no good one. Lengths are in millimetres."""

import numpy as np
import pytest
import trimesh

import alignlab
from alignlab.io.clouds.objects import mesh_cloud
from benchmarks import parts

OUTLINE = parts.rectangle(0, 80, 0, 50)
PLATE = parts.plate([OUTLINE], [], 1)
SHEET = mesh_cloud(np.column_stack([OUTLINE, np.ones(4)]), [[0, 1, 2, 3]])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def top_face(rng, count=8_000, length=80):
    return np.column_stack([rng.uniform(0, [length, 50], (count, 2)), rng.normal(1, 0.02, count)])


def as_target(mesh, kind, rng):
    cloud = mesh_cloud(*mesh)
    return cloud if kind == "mesh" else cloud.surface_points(50_000) + rng.normal(0, 0.01, (50_000, 3))


@pytest.mark.parametrize(("thickness", "sunk"), [(1, 0), (6, 0), (6, 0.5)])
def test_a_missing_rib_is_measured_from_its_top_and_not_from_a_buried_face(thickness, sunk, rng):
    vertices, triangles = parts.plate([parts.rectangle(20, 60, 25, 25 + thickness)], [], 10 + sunk)
    model = parts.assembly([PLATE, parts.Mesh(vertices + np.array([0, 0, 1 - sunk]), triangles)])
    result = alignlab.compare(top_face(rng), mesh_cloud(*model), tolerance=0.6)
    assert not result.passed
    assert result.regions[0].peak == pytest.approx(-10, abs=0.3)
    assert np.ptp(result.points[result.distances < -9, 0]) == pytest.approx(40, abs=3)


@pytest.mark.parametrize("kind", ["mesh", "cloud"])
@pytest.mark.parametrize("defect", ["bowed", "flat dent", "too long", "out of place", "unpunched", None])
def test_a_thin_plate_passes_only_without_a_defect(defect, kind, rng):
    points = top_face(rng, length=110 if defect == "too long" else 80)
    x, y, _ = points.T
    points[:, 2] -= {"bowed": 1 - (x / 40 - 1) ** 2, "flat dent": np.hypot(x - 30, y - 25) < 12}.get(defect, 0)
    points[:, 0] += 79 * (defect == "out of place")
    model = parts.plate([OUTLINE], [(30, 25, 5)] * (defect == "unpunched"), 1)
    result = alignlab.compare(points, as_target(model, kind, rng), tolerance=0.6)
    assert result.passed == (defect is None)
    assert bool(result.regions) == (defect is not None)
    if kind == "mesh" and defect in ("bowed", "flat dent"):
        assert abs(result.regions[0].peak) == pytest.approx(1, abs=0.05)


def test_scans_of_both_faces_that_overlap_in_part_are_no_dent(rng):
    top, bottom = top_face(rng), top_face(rng) - [0, 0, 1]
    points = np.vstack([top[top[:, 0] < 50], bottom[bottom[:, 0] > 40]])
    for kind in ("mesh", "cloud"):
        assert alignlab.compare(points, as_target(PLATE, kind, rng), tolerance=0.2).passed


def test_material_beyond_an_open_sheet_is_a_deviation(rng):
    result = alignlab.compare(top_face(rng, length=110), SHEET, tolerance=0.6)
    assert (result.passed, result.maximum) == (False, pytest.approx(30, abs=0.1))


@pytest.mark.parametrize("kind", ["mesh", "cloud"])
@pytest.mark.parametrize("part", [1, 0.5])
def test_coverage_is_the_share_of_the_area_that_was_scanned(part, kind, rng):
    result = alignlab.compare(top_face(rng, length=80 * part), as_target(PLATE, kind, rng))
    assert result.coverage == pytest.approx(part * 4000 / 8260, abs=0.03)
    assert np.mean((result.unchecked[:, 2] > 0.9) & (result.unchecked[:, 0] < 80 * part)) < 0.05


def test_ten_points_are_no_evidence(rng):
    points = top_face(rng, 30_000)
    points[10:] = np.nan
    result = alignlab.compare(points, SHEET, tolerance=0.6)
    assert (result.within_tolerance, result.passed) == (1, False)
    assert alignlab.compare(points, SHEET, tolerance=0.6, min_coverage=0).passed


def test_strays_are_set_aside_and_counted_but_a_burr_of_a_few_points_is_not(rng):
    points = np.vstack([top_face(rng), rng.uniform([0, 0, 3], [80, 50, 30], (20, 3))])
    result = alignlab.compare(points, SHEET, tolerance=0.2)
    assert (result.passed, result.strays, result.regions) == (True, 20, ())
    assert result.maximum < 0.2 < result.distances[-20:].min()

    points[np.argsort(np.linalg.norm(points - [30, 20, 1], axis=1))[:4], 2] += 0.4
    result = alignlab.compare(points, SHEET, tolerance=0.2)
    assert (result.passed, result.strays, result.regions[0].points) == (False, 20, 4)


def test_noise_beyond_the_tolerance_is_not_taken_for_strays(rng):
    assert not alignlab.compare(top_face(rng), SHEET, tolerance=0.04).passed


@pytest.mark.parametrize(("share", "beyond"), [(99.9, 8), (99.3, 56), (95, 400)])
def test_the_least_share_is_met_exactly(share, beyond, rng):
    for count, passes in ((beyond, True), (beyond + 1, False)):
        points = top_face(rng)
        points[np.argsort(np.linalg.norm(points - [30, 20, 1], axis=1))[:count], 2] += 0.4
        assert alignlab.compare(points, SHEET, tolerance=0.2, min_share=share).passed == passes


def test_two_scans_of_one_box_agree_at_its_edges(shapes):
    first, second = (shapes.noisy(shapes.box(20_000, (20, 15, 10)), 0.01) for _ in range(2))
    result = alignlab.compare(first, second, tolerance=0.1)
    assert result.passed
    assert (result.distances > 0.1).sum() < 5
    assert result.maximum < 0.2
    assert result.measured > 0.95 * len(first)


def test_a_dent_in_a_solid_has_its_volume(rng):
    points = top_face(rng, 20_000)
    points[:, 2] -= 2 * (1 - np.square(points[:, :2] - 25).sum(axis=1) / 15**2).clip(min=0)
    result = alignlab.compare(points, trimesh.creation.box(bounds=[[0, 0, -20], [80, 50, 1]]))
    assert (result.cut, result.fill) == pytest.approx((np.pi * 15**2, 0), rel=0.01)
