"""The close look at the chosen pose, and the refinement of a small overlap."""

import numpy as np
import pytest

from alignlab.core.poses import apply_pose, invert_pose, mean_displacement
from alignlab.solvers.registration import AutoRegistrar
from alignlab.solvers.registration.auto import refine
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.learned.confidence import SAMPLINGS, CloseLook, look_closely
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.geometry.se3 import from_twists

registrar = AutoRegistrar()


def in_place(source, target):
    hypotheses = HypothesisSet(
        LearnedVerifier(Problem(registrar.prepare(source), registrar.prepare(target), registrar.settings))
    )
    (chosen,) = hypotheses.add(hypotheses.problem.to_working(np.eye(4))[None])
    return hypotheses, chosen


def strips(shapes, width):
    """Two parts of the hills that share a strip."""
    first, second = shapes.hills(16_000), shapes.hills(16_000)
    return first[first[:, 0] < width / 2], second[second[:, 0] > -width / 2]


def test_the_chance_is_the_calibrated_product_and_never_breaks_a_tie():
    look = CloseLook(np.log(3), 0, 0, 0, 0, 0, 0, share=1, sampling=SAMPLINGS[0])
    regressions = {"place": {"odds": 1}, "precision": {"intercept": 0}, "calibration": {"odds": 1}}
    assert look.chance_right(regressions) == pytest.approx(3 / 4 * 1 / 2)
    assert look.chance_right(regressions | {"calibration": {"odds": 1, "intercept": np.log(5)}}) == pytest.approx(3 / 4)
    for sampling in SAMPLINGS:
        assert look._replace(odds=800, other_places=780, share=0.5, sampling=sampling).chance_right() <= 0.5


def test_misfit_sees_unshared_detail_but_not_a_smooth_warp(shapes):
    source, target = strips(shapes, 1.2)
    x, y, _ = source.T
    changes = 0 * x, 0.01 * np.sin(3 * y), 0.01 * np.sin(50 * x) * np.sin(50 * y) * 2
    same, warped, rippled = (look_closely(*in_place(source + np.outer(z, [0, 0, 1]), target), 1.0) for z in changes)
    assert rippled.misfit > same.misfit + 0.5
    assert warped.misfit == pytest.approx(same.misfit, abs=0.15)
    assert rippled.chance_right() < min(same.chance_right(), warped.chance_right())


def test_edges_correlate_only_where_both_clouds_have_them(shapes):
    plate, wider = shapes.plane(12_000), shapes.plane(48_000) * 2
    assert look_closely(*in_place(plate, shapes.plane(12_000)), 1.0).edge_correlation > 0.3
    assert abs(look_closely(*in_place(plate, wider), 1.0).edge_correlation) < 0.1


def test_a_patch_of_a_plane_has_little_confidence(shapes):
    result = registrar.register(shapes.displaced(shapes.plane(5_000))[0], 2 * shapes.plane(15_000))
    assert result.verdict != "sure"
    assert result.confidence < 0.3


@pytest.mark.parametrize(("bend", "is_right"), [(0, True), (1.1, False)])
def test_a_pose_that_a_bent_overlap_tilts_is_not_sure(shapes, bend, is_right):
    straight, target = strips(shapes, 0.4)
    bent = straight + np.outer((straight[:, 0] + 0.2).clip(min=0) ** 2, [0, 0, bend])
    source, pose = shapes.displaced(shapes.noisy(bent, 0.003))
    result = registrar.register(source, shapes.noisy(target, 0.003))
    assert (mean_displacement(result.transform, pose, source) < 0.1) == is_right
    assert (result.verdict == "sure") == is_right


@pytest.mark.parametrize(("start", "end"), [(0, 0.1), (0.04, 0)])
def test_refinement_of_a_small_overlap_keeps_the_pose_that_the_verifier_prefers(shapes, monkeypatch, start, end):
    source, target = strips(shapes, 0.4)
    hypotheses, _ = in_place(source, target)
    pair = hypotheses.problem
    before, after = map(pair.to_working, from_twists(np.outer([start, end], [0, 1, 0, 0, 0, 0]) * 2))
    monkeypatch.setattr(refine, "_refine_on_fine_voxels", lambda pair, pose: after)
    assert mean_displacement(refine.refine_pose(pair, *hypotheses.add(before[None])), np.eye(4), source) < 1e-3


def test_a_slight_error_of_scale_is_named_on_a_small_overlap(shapes):
    first, second = shapes.rock(12_000), shapes.rock(12_000)
    source = apply_pose(invert_pose(shapes.pose()), 1.03 * first[first[:, 0] > -0.25])
    result = registrar.register(source, second[second[:, 0] < 0.25])
    assert result.verdict != "sure"
    assert float(result.reason.split("--scale ")[1]) == pytest.approx(1 / 1.03, rel=0.005)
