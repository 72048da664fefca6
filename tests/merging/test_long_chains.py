"""Hundreds of scans in a row, where slight errors add up. The scans are stand-ins, so these take no time."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from alignlab.core.poses import invert_pose
from alignlab.solvers.registration.geometry.gauss_newton import held_at
from alignlab.solvers.registration.geometry.se3 import from_twists
from alignlab.solvers.registration.multiway.components import Component
from alignlab.solvers.registration.multiway.edges import Edge
from alignlab.solvers.registration.multiway.pose_graph import PoseGraph
from alignlab.solvers.registration.multiway.settings import MergeSettings

COUNT = 600
PAIRS = list(pairwise(range(COUNT)))


def straight_chain():
    poses = from_twists(np.outer(np.arange(COUNT), [0, 0, 0, 1, 0, 0]))
    return PoseGraph([SimpleNamespace(radius=1.0)] * COUNT, dict(enumerate(poses)), PAIRS, level=False)


def equations_towards(graph, twists):
    starts = graph.relative_poses()
    return held_at(optima := starts @ from_twists(twists), np.tile(1e3 * np.eye(6), (len(PAIRS), 1, 1)), starts), optima


def test_one_step_bends_a_long_chain_without_tearing_it():
    graph = straight_chain()
    equations, optima = equations_towards(graph, np.random.default_rng(0).normal(0.001, 0.002, (len(PAIRS), 6)))
    graph.step(equations)
    assert np.abs(graph.relative_poses() - optima).max() < 2e-3
    assert np.linalg.norm(graph.poses[COUNT - 1][:3, 3] - [COUNT - 1, 0, 0]) > 100


def test_a_pair_that_has_lost_its_matches_stays_as_it_was():
    graph = straight_chain()
    equations, _ = equations_towards(graph, np.random.default_rng(0).normal(0, 0.002, (len(PAIRS), 6)))
    equations[100], before = 0, graph.relative_poses()[100]
    graph.step(equations)
    assert invert_pose(before) @ graph.relative_poses()[100] == pytest.approx(np.eye(4), abs=2e-3)


def chain_of_views(margins, sides):
    views = [SimpleNamespace(view=SimpleNamespace(margin=margin, is_known=margin == 1)) for margin in margins]
    edges = (Edge(a, b, np.eye(4), information=np.eye(6), overlap=0.7, facing=sides[a] * sides[b]) for a, b in PAIRS)
    fitter = SimpleNamespace(scans=views, settings=MergeSettings())
    return Component(fitter, dict.fromkeys(range(COUNT), np.eye(4)), tuple(edges))


@pytest.mark.parametrize("seed", range(3))
def test_guessed_viewpoints_all_come_to_one_side_of_a_sheet(seed):
    rng = np.random.default_rng(seed)
    sides = rng.choice([-1, 1], COUNT)
    found = list(chain_of_views(rng.uniform(0, 0.02, COUNT), sides).sides.values())
    assert abs(sides @ found) == COUNT


def test_no_edge_outvotes_a_stated_viewpoint():
    assert set(chain_of_views([1] * COUNT, np.repeat([1, -1], COUNT // 2)).sides.values()) == {1}
