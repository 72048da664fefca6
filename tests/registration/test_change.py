"""Change between two clouds: its significance, its sign, what could not be seen, and volumes. Lengths are in metres."""

import numpy as np
import pytest

import alignlab
from alignlab.inspection.regions import group
from alignlab.io.clouds import Cloud
from benchmarks.deviations import epochs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def flat(rng, count=8_000, noise=0.01):
    return np.column_stack([rng.uniform(0, 10, (count, 2)), rng.normal(0, noise, count)])


def test_noise_exceeds_the_level_of_detection_at_most_once_in_twenty_and_a_slight_change_does(rng):
    before, after = flat(rng), flat(rng)
    result = alignlab.compare(after, before)
    assert 0.01 < result.significant.mean() < 0.05
    assert (result.regions, result.cut, result.fill) == ((), 0, 0)
    # Averaging takes it below the noise of one point, which would allow 0.02.
    assert np.nanmedian(result.level_of_detection) < 0.013

    after[np.linalg.norm(after[:, :2] - 5, axis=1) < 2, 2] -= 0.03
    (region,) = alignlab.compare(after, before).regions
    assert (region.peak, region.length) == pytest.approx((-0.03, 4), rel=0.25)


def test_a_wide_slight_change_ranks_before_a_small_high_one(rng):
    after = flat(rng, 20_000, noise=0.002)
    after[after[:, 0] < 4, 2] += 0.02
    after[np.linalg.norm(after[:, :2] - 7, axis=1) < 0.7, 2] += 0.2
    peaks = [region.peak for region in alignlab.compare(after, flat(rng, 20_000, noise=0.002)).regions]
    assert peaks == pytest.approx([0.02, 0.2], rel=0.15)


@pytest.mark.parametrize("shift", [0, 0.01])
def test_two_stations_see_a_moved_wall_and_none_of_their_shadows(shift, rng):
    before = epochs.station_scan(epochs.yard(1), epochs.STATIONS[0], 300_000, rng)
    after = epochs.station_scan(epochs.yard(1, shift), epochs.STATIONS[1], 300_000, rng)
    result = alignlab.compare(after, before)
    assert 0.7 < result.measured / len(after) < 0.99
    assert result.significant.sum() < 0.05 * result.measured
    assert [(round(region.peak, 2), round(region.place[1])) for region in result.regions] == [(0.01, 12)] * bool(shift)


def test_the_rings_of_a_lidar_show_no_change(rng):
    def sweep():
        azimuths, elevations = np.meshgrid(rng.uniform(-0.3, 0.3, 400), np.radians(np.linspace(-15, 15, 16)))
        rays = np.stack([np.ones_like(azimuths), np.tan(azimuths), np.tan(elevations) / np.cos(azimuths)], axis=-1)
        return (rays * (5 + rng.normal(0, 0.01, (16, 400, 1)))).reshape(-1, 3)

    result = alignlab.compare(sweep(), sweep(), tolerance=0.05)
    assert (result.passed, result.regions) == (True, ())
    assert np.nanmax(np.abs(result.distances)) < 0.03


def test_repeated_points_change_nothing(rng):
    before, after = flat(rng, 3_000), flat(rng, 2_000) + np.array([0, 0, 0.1])
    plain = alignlab.compare(after, before).distances
    repeated = alignlab.compare(np.repeat(after, 3, axis=0), np.tile(before, (4, 1))).distances
    np.testing.assert_allclose(repeated, np.repeat(plain, 3), atol=1e-9)


def test_normals_give_the_sign_only_if_they_are_oriented(shapes):
    target, source = shapes.sphere(3_000), 1.1 * shapes.sphere(500)
    for sides, is_signed in ((np.ones(3_000), True), (np.sign(target[:, 2]), False)):
        result = alignlab.compare(source, Cloud(target, dict(zip(("nx", "ny", "nz"), target.T * sides, strict=True))))
        assert result.signed == is_signed
        assert result.distances == pytest.approx(0.1, abs=1e-3)


@pytest.mark.parametrize("heap", epochs.HEAPS)
def test_a_heap_has_its_volume_when_it_is_built_and_when_it_is_removed(heap, rng):
    ground, heaped = epochs.terrain(25_000, rng), epochs.terrain(25_000, rng, heap)
    built, removed, volume = alignlab.compare(heaped, ground), alignlab.compare(ground, heaped), epochs.HEAPS[heap][1]
    assert (built.fill, removed.cut) == pytest.approx((volume, volume), rel=0.01)
    assert max(built.cut, removed.fill) < 0.01 * volume


def test_one_vague_point_does_not_set_a_regions_peak(rng):
    points, distances, levels = rng.uniform(0, [1, 1, 0], (500, 3)), rng.normal(0.01, 3e-4, 500), np.full(500, 1e-3)
    distances[0], levels[0] = 0.17, 0.16
    (region,) = group(points, distances, distances / levels - 1, levels=levels).regions()
    assert region.peak == pytest.approx(0.01, rel=0.1)


def test_the_volume_of_a_change_that_reaches_the_scans_boundary(rng):
    before, after = (rng.uniform(0, [10, 10, 0], (3_000, 3)) + np.array([0, 0, height]) for height in (0, 0.1))
    assert alignlab.compare(after, before).fill == pytest.approx(10, rel=0.02)
