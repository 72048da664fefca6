import numpy as np
import pytest

from alignlab.core.poses import invert_pose, make_pose, mean_displacement, procrustes
from alignlab.solvers.registration import refine_and_verify


def test_shared_points_are_matched_almost_as_well_as_with_the_answer_known(shapes):
    errors, floors = [], []
    for variety in range(6):
        clean = shapes.rock(1_024, variety)
        source, target = shapes.noisy(clean, 0.015), shapes.noisy(clean, 0.015)
        result = refine_and_verify(shapes.rng.permutation(source), target, shapes.pose(5 * variety, 0.05), refine=True)
        assert result.verdict == "sure"
        errors.append(mean_displacement(result.transform, np.eye(4), source))
        floors.append(mean_displacement(procrustes(source, target), np.eye(4), source))
    assert np.mean(errors) < 1.25 * np.mean(floors)


@pytest.mark.parametrize(("unit", "place"), [(1, 0), (1e-3, 0), (1e3, 5e6)])
def test_scans_sampled_apart_are_refined_at_any_scale_and_place(shapes, unit, place):
    first, second = shapes.hills(20_000), shapes.hills(20_000)
    source, target = unit * first[first[:, 0] < 0.5] + place, unit * second[second[:, 0] > -0.5] + place
    offset = make_pose(np.eye(3), np.full(3, place))
    result = refine_and_verify(source, target, offset @ shapes.pose(4, 0.03 * unit) @ invert_pose(offset), refine=True)
    assert result.verdict == "sure"
    assert mean_displacement(result.transform, np.eye(4), source) < 0.001 * unit


def test_without_refining_the_pose_stays_and_the_figures_describe_it(shapes):
    source, target, pose = shapes.rock(1_500), shapes.rock(1_500), shapes.pose(1, 0.005)
    result = refine_and_verify(source, target, pose, refine=False)
    assert np.array_equal(result.transform, pose)
    assert result.verdict == "sure"
    assert result.overlap > 0.85
    # The points lie 0.04 from each other, but the surfaces only as far as the pose moves them.
    assert 0.002 < result.residual < 0.01


@pytest.mark.parametrize(("degrees", "refine"), [(15, False), (130, True), (180, True), (180, False)])
def test_a_wrong_pose_fails(shapes, degrees, refine):
    result = refine_and_verify(shapes.rock(512), shapes.rock(512), shapes.pose(degrees, 0), refine=refine)
    assert result.verdict == "failed"
    assert result.reason


def test_a_pose_that_fits_fairly_fails_when_another_fits_clearly_better(shapes):
    source, target = (np.vstack([shapes.box(3_000), 0.3 * shapes.rock(400) + [0.6, 0.3, 0.6]]) for _ in range(2))
    assert refine_and_verify(source, target, np.diag([-1.0, -1, 1, 1]), refine=True).verdict == "failed"
    assert refine_and_verify(source, target, np.eye(4), refine=True).verdict == "sure"


@pytest.mark.parametrize("name", ["box", "cylinder", "plane"])
def test_symmetric_shapes_are_ambiguous(shapes, name):
    source, target = (shapes.noisy(getattr(shapes, name)(1_024)) for _ in range(2))
    result = refine_and_verify(source, target, np.eye(4), refine=True)
    assert result.verdict == "ambiguous"
    assert result.alternatives
    assert mean_displacement(result.transform, np.eye(4), source) < 0.1


@pytest.mark.parametrize("pose", [make_pose(np.eye(3), np.full(3, 1e12)), np.full((4, 4), np.nan)])
def test_a_wild_pose_fails(shapes, pose):
    result = refine_and_verify(shapes.rock(300), shapes.rock(300), pose, refine=True)
    assert (result.verdict, result.overlap) == ("failed", 0)
    assert np.isfinite(result.transform).all()


def test_other_units_get_a_hint(shapes):
    result = refine_and_verify(1000 * shapes.rock(500), shapes.rock(500), np.eye(4), refine=True)
    assert result.verdict == "failed"
    assert "--scale 0.001" in result.reason
