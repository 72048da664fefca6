"""Scenes whose bulk is symmetric, or has no normals. None of these seeds trained the verifier."""

import numpy as np
import pytest

import alignlab
from alignlab.core.poses import mean_displacement, rms_radius
from alignlab.solvers.registration.auto.height_maps import height_map_poses
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.settings import Settings
from tests.rooms import Room


def is_right(pose, truth, source, radii=0.1):
    return mean_displacement(pose, truth, source) < radii * rms_radius(source)


def canopy(shapes, centre):
    """A tile 40 m wide. Half of its points are on the ground, and the rest anywhere within the crowns."""
    trees = np.random.default_rng(5).uniform([-60, -20, 8], [60, 20, 25], (150, 3))
    crowns = trees[shapes.rng.integers(len(trees), size=24_000)] + shapes.rng.normal(0, 1.3, (24_000, 3))
    points = np.vstack([crowns, shapes.rng.uniform([-60, -20, 0], [60, 20, 0.1], (24_000, 3))])
    return points[np.abs(points[:, 0] - centre) < 20]


def test_height_maps_propose_the_pose_of_a_canopy_at_a_third_of_overlap(shapes):
    source, truth = shapes.displaced(canopy(shapes, 0))
    problem = Problem(*(Scan(each, Settings(), 0) for each in (source, canopy(shapes, 27))), Settings())
    assert any(is_right(problem.to_input(pose), truth, source, 0.2) for pose in height_map_poses(problem)[:3])


@pytest.mark.parametrize("degrees", [50, 100])
def test_a_plain_box_on_a_floor_is_not_sure_and_its_true_pose_is_listed(shapes, degrees):
    room, views = Room(30, 30, [(0, 0, 0.8, 0.5, 0.6, 0)]), []
    for heading in (25, 25 + degrees):
        place = -1.9 * np.array([np.cos(np.radians(heading)), np.sin(np.radians(heading))])
        views.append(room.scan(place, heading, shapes.rng, max_range=3.4, pixels=170))
    source, truth = shapes.displaced(views[0])
    result = alignlab.register(source, views[1])
    assert result.verdict == "ambiguous"
    assert result.confidence < 0.9
    assert any(is_right(pose, truth, source) for pose in (result.transform, *result.alternatives))
