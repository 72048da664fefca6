"""Registration from matched rows of which most are wrong."""

import numpy as np
import pytest

import alignlab
from alignlab.core.errors import InputError
from alignlab.core.poses import apply_pose, invert_pose, mean_displacement
from alignlab.datamodules.scan_pairs import random_move
from alignlab.solvers.registration import AutoRegistrar
from alignlab.solvers.registration.geometry.consensus import consensus_poses
from tests.rooms import Room, furniture


@pytest.mark.parametrize("seed", range(3))
def test_three_right_matches_in_a_hundred_give_the_pose(seed):
    rng = np.random.default_rng(seed)
    (source, target), truth = rng.normal(size=(2, 1000, 3)), random_move(rng, 1)
    target[:30] = apply_pose(truth, source[:30]) + rng.normal(0, 0.01, (30, 3))
    assert mean_displacement(consensus_poses(source, target, 0.06, 3)[0], truth, source) < 0.02


def test_rows_count_the_points_as_given_and_lead_to_a_pose_that_no_search_proposes():
    rng = np.random.default_rng(0)
    target, truth = Room(6, 5, furniture(rng, 12, 6, 5)).scan([0, 0], 0, rng), random_move(rng, 3)
    kept = np.flatnonzero(target[:, 1] > 0)
    source = np.vstack([np.full((5, 3), np.nan), apply_pose(invert_pose(truth), target[kept])])
    rows = rng.integers([len(source), len(target)], size=(1000, 2))
    rows[:30] = np.column_stack([5 + np.arange(30), kept[:30]])
    blind = AutoRegistrar(settings={"without": ["axes", "voting", "later_passes", "height_maps"]})
    assert mean_displacement(alignlab.register(source, target, blind).transform, truth, source[5:]) > 0.1
    result = alignlab.register(source, target, blind, correspondences=rows)
    assert mean_displacement(result.transform, truth, source[5:]) < 1e-3
    assert alignlab.register(source, target, correspondences=[]).verdict == alignlab.register(source, target).verdict
    with pytest.raises(InputError, match=f"row {len(target)} of the target"):
        alignlab.register(source, target, correspondences=[[0, len(target)]])
    with pytest.raises(InputError, match="shape"):
        alignlab.register(source, target, correspondences=rows.T)
