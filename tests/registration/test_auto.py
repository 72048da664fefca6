import logging
from types import SimpleNamespace

import numpy as np
import pytest

from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, invert_pose, make_pose, mean_displacement, rms_radius
from alignlab.solvers.registration.auto import AutoRegistrar

register = AutoRegistrar().register


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def assert_sure_and_right(source, target, pose, within, measured_on=None, **options):
    result = register(source, target, **options)
    assert (result.verdict, result.reason, result.alternatives) == ("sure", "", ())
    assert mean_displacement(result.transform, pose, source if measured_on is None else measured_on) < within
    return result


@pytest.mark.parametrize("count", [5, 12, 60, 1_000, 30_000])
def test_a_copy_is_put_back_exactly(shapes, count):
    target = shapes.rock(count)
    source, pose = shapes.displaced(target)
    result = register(source, target)
    assert result.verdict != "failed"
    assert mean_displacement(result.transform, pose, source) < 1e-9
    assert (result.overlap, result.residual) == pytest.approx((1, 0), abs=1e-9)


@pytest.mark.parametrize("variety", [0, slow(1)])
def test_partial_views_sampled_apart(shapes, variety):
    first, second = shapes.rock(12_000, variety), shapes.rock(12_000, variety)
    source, pose = shapes.displaced(shapes.noisy(first[first[:, 0] > -0.1], 0.002))
    target = shapes.noisy(second[second[:, 1] > -0.1], 0.002)
    result = assert_sure_and_right(source, target, pose, 0.003)
    assert result.overlap == pytest.approx(np.mean(apply_pose(pose, source)[:, 1] > -0.1), abs=0.06)


def test_a_rotation_of_180_degrees(shapes):
    source, pose = shapes.displaced(shapes.rock(2_000), degrees=180)
    assert_sure_and_right(source, shapes.rock(2_000), pose, 0.005)


@pytest.mark.parametrize("same_points", [True, False])
def test_map_coordinates_keep_their_millimetres(shapes, same_points):
    offset = make_pose(np.eye(3), np.array([386_000.0, 5_819_000.0, 30.0]))
    target = 5 * shapes.hills(60_000)
    source, pose = shapes.displaced(target if same_points else 5 * shapes.hills(60_000))
    source, target = (apply_pose(offset, cloud).round(3) for cloud in (source, target))
    assert_sure_and_right(source, target, offset @ pose @ invert_pose(offset), 0.001)


@pytest.mark.parametrize("unit", [1e-3, 1e3, 1e-40, 1e40])
def test_the_unit_does_not_matter(shapes, unit):
    (source, _), target = shapes.displaced(shapes.rock(1_500)), shapes.rock(1_500)
    plain, scaled = register(source, target), register(unit * source, unit * target)
    assert scaled.verdict == plain.verdict == "sure"
    assert np.allclose(apply_pose(scaled.transform, unit * source) / unit, apply_pose(plain.transform, source))
    assert scaled.residual / unit == pytest.approx(plain.residual)


SPOILERS = {
    "rows of NaN": lambda cloud, rng: np.where(rng.random((len(cloud), 1)) < 0.01, np.nan, cloud),
    "thousands at the origin": lambda cloud, rng: np.vstack([cloud, np.zeros((5_000, 3))]),
    "duplicates": lambda cloud, rng: np.repeat(cloud, rng.integers(1, 20, len(cloud)), axis=0),
    "far outliers": lambda cloud, rng: np.vstack([cloud, rng.normal(size=(8, 3)) * np.logspace(1, 8, 8)[:, None]]),
    "a haze of outliers": lambda cloud, rng: np.vstack([cloud, cloud.mean(axis=0) + rng.uniform(-2, 2, (200, 3))]),
}


@pytest.mark.parametrize("place", [slow(0), 1e5])
@pytest.mark.parametrize("spoiler", SPOILERS)
def test_spoilt_clouds(shapes, spoiler, place):
    offset = make_pose(np.eye(3), np.full(3, place))
    source, pose = shapes.displaced(shapes.rock(3_000))
    clean = [apply_pose(offset, cloud) for cloud in (source, shapes.rock(3_000))]
    spoilt = [SPOILERS[spoiler](cloud, shapes.rng) for cloud in clean]
    assert_sure_and_right(*spoilt, offset @ pose @ invert_pose(offset), 0.005, measured_on=clean[0])


@pytest.mark.parametrize("side", [45, slow(150)])
@pytest.mark.parametrize("cells_apart", [0, 0.2, 0.5])
def test_regular_grids_do_not_lock_onto_each_other(shapes, side, cells_apart):
    steps, cell = np.linspace(-1, 1, side, retstep=True)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    source, pose = shapes.displaced(shapes.hills(grid[grid[:, 0] < 0.6] + cells_apart * cell))
    assert_sure_and_right(source, shapes.hills(grid), pose, 0.1 * cell)


@pytest.mark.parametrize("counts", [(700, 50_000), (50_000, 700)])
def test_sparse_against_dense(shapes, counts):
    source, pose = shapes.displaced(shapes.rock(counts[0]))
    assert_sure_and_right(source, shapes.rock(counts[1]), pose, 0.005)


@pytest.mark.parametrize("view_is_source", [True, False])
def test_one_view_against_the_whole_model(shapes, view_is_source):
    model, view = shapes.rock(20_000), shapes.rock(20_000)
    view = shapes.noisy(view[view[:, 0] > 0.4], 0.002)
    source, pose = shapes.displaced(view if view_is_source else model)
    assert_sure_and_right(source, model if view_is_source else view, pose, 0.003)


@pytest.mark.parametrize("name", ["box", "cube", "cylinder", "sphere", "plane"])
@pytest.mark.parametrize(("count", "same_points"), [(1_000, False), (1_000, True), slow(10_000, False)])
def test_symmetric_shapes_are_ambiguous(shapes, name, count, same_points):
    target = getattr(shapes, name)(count)
    source, _ = shapes.displaced(target if same_points else getattr(shapes, name)(count))
    result = register(source, target)
    assert result.verdict == "ambiguous"
    assert result.reason
    assert result.alternatives
    assert result.overlap > 0.8
    assert min(mean_displacement(pose, result.transform, source) for pose in result.alternatives) > 0.05


def test_a_box_lists_its_four_poses(shapes):
    source, pose = shapes.displaced(shapes.noisy(shapes.box(3_000)))
    result = register(source, shapes.noisy(shapes.box(3_000)))
    assert len(result.alternatives) == 3
    for signs in ([1, 1, 1, 1], [1, -1, -1, 1], [-1, 1, -1, 1], [-1, -1, 1, 1]):
        listed = (result.transform, *result.alternatives)
        assert min(mean_displacement(found, np.diag(signs) @ pose, source) for found in listed) < 0.02


def test_shared_points_fix_the_pose_of_a_round_shape(shapes):
    target = shapes.cylinder(1_000)
    source, pose = shapes.displaced(shapes.noisy(target))
    assert mean_displacement(register(source, shapes.noisy(target)).transform, pose, source) < 0.002


@pytest.mark.parametrize("count", [1_000, slow(6_000)])
@pytest.mark.parametrize("other", ["rock", "box", "hills"])
def test_unrelated_things_fail(shapes, count, other):
    target = shapes.rock(count, variety=1) if other == "rock" else getattr(shapes, other)(count)
    result = register(shapes.rock(count), target)
    assert (result.verdict, result.alternatives) == ("failed", ())
    assert result.reason


@pytest.mark.parametrize("part", [False, True])
def test_a_mirror_image_fails_with_a_proper_rotation(shapes, part):
    source = shapes.rock(5_000)
    source, _ = shapes.displaced((source[source[:, 0] > 0] if part else source) * [-1, 1, 1])
    result = register(source, shapes.rock(5_000))
    assert result.verdict == "failed"
    assert "mirror" in result.reason
    assert np.linalg.det(result.transform[:3, :3]) == pytest.approx(1)


@pytest.mark.parametrize("factor", [1000, 25.4, 0.3048, slow(0.001), slow(10)])
def test_other_units_fail_and_name_the_factor(shapes, factor):
    source = shapes.rock(3_000)
    source, _ = shapes.displaced(source[source[:, 0] > -0.4] / factor)
    result = register(source, shapes.rock(3_000))
    assert result.verdict == "failed"
    assert result.reason.endswith(f"they fit with --scale {factor}")


@pytest.mark.parametrize("name", ["rock", "box", "cylinder", "plane", "sphere"])
@pytest.mark.parametrize("by_init", [False, True])
def test_a_nearly_aligned_pair_stays_so(shapes, name, by_init):
    first, second = (shapes.noisy(getattr(shapes, name)(4_000), 0.002) for _ in range(2))
    source, pose = shapes.displaced(first[first[:, 0] < 0.4], degrees=2, translation=0.02)
    far = shapes.pose() if by_init else np.eye(4)
    before = mean_displacement(np.eye(4), pose, source)
    result = register(apply_pose(invert_pose(far), source), second[second[:, 0] > -0.3], init=far if by_init else None)
    assert result.verdict == ("sure" if name == "rock" else "ambiguous")
    # A symmetric shape cannot improve along its free directions, but must not drift along them.
    limit = 0.1 * before if name == "rock" else 1.2 * before
    assert mean_displacement(result.transform @ invert_pose(far), pose, source) < limit


def test_a_wrong_init_is_overruled(shapes):
    source, pose = shapes.displaced(shapes.rock(2_000))
    assert_sure_and_right(source, shapes.rock(2_000), pose, 0.005, init=shapes.pose())


@pytest.mark.parametrize("small_is_source", [True, False])
def test_a_small_scan_stays_in_its_place_in_a_large_map(shapes, small_is_source):
    small = shapes.rock(3_000)
    large = np.vstack([shapes.rock(3_000), 30 * shapes.plane(30_000) - [0, 0, 2]])
    moved, pose = shapes.displaced(small, degrees=3, translation=0.03)
    if small_is_source:
        assert_sure_and_right(moved, large, pose, 0.005)
    else:
        assert_sure_and_right(large, moved, invert_pose(pose), 0.005, measured_on=small)


def test_extra_proposers_are_verified_and_the_best_wins(shapes):
    target = shapes.rock(1_000)
    source, pose = shapes.displaced(target, degrees=120)

    def register_with(*poses):
        proposers = [SimpleNamespace(estimate=lambda source, target, seed, pose=pose: pose) for pose in poses]
        without = ["axes", "voting", "later_passes", "height_maps"]
        return AutoRegistrar(proposers, settings={"without": without}).register(source, target)

    wrong, nearly_right = shapes.pose(180, 0) @ pose, shapes.pose(5, 0.02) @ pose
    result = register_with(wrong, np.full((4, 4), np.nan), nearly_right)
    assert result.verdict == "sure"
    assert mean_displacement(result.transform, pose, source) < 1e-9
    assert register_with(wrong).verdict == "failed"


def test_a_seed_fixes_the_result_and_inputs_stay_untouched(shapes):
    (source, _), target = shapes.displaced(shapes.rock(4_000)), shapes.rock(4_000)
    source.flags.writeable = target.flags.writeable = False
    first, second, other = (register(source, target, seed=seed) for seed in (3, 3, 4))
    assert np.array_equal(first.transform, second.transform)
    assert not np.array_equal(first.transform, other.transform)
    assert np.allclose(first.transform[:3, :3] @ first.transform[:3, :3].T, np.eye(3), atol=1e-12)


def test_refining_improves_on_the_search(shapes, caplog):
    (source, pose), target = shapes.displaced(shapes.hills(30_000)), shapes.hills(30_000)
    with caplog.at_level(logging.INFO, "alignlab.solvers"):
        rough, fine = (register(source, target, refine=refine).transform for refine in (False, True))
    assert mean_displacement(fine, pose, source) < mean_displacement(rough, pose, source) < 0.01 * rms_radius(source)
    assert caplog.messages.count("refining the pose") == 1


@pytest.mark.parametrize("counts", [(3, 3), (3, 2_000), (2_000, 4), (9, 14)])
def test_a_handful_of_unrelated_points_is_never_sure(shapes, counts):
    result = register(shapes.rock(counts[0]), shapes.box(counts[1]))
    assert result.verdict != "sure"
    assert np.linalg.det(result.transform) == pytest.approx(1)


def test_bad_input_is_refused(shapes):
    with pytest.raises(InputError, match="the target has all its points on one line"):
        register(shapes.rock(100), np.outer(np.arange(100), [1, 2, 3]))


@pytest.mark.slow
def test_dense_clouds_are_refined_below_the_voxel(shapes):
    (source, pose), target = shapes.displaced(shapes.hills(150_000)), shapes.hills(150_000)
    assert_sure_and_right(source, target, pose, 1e-5)
