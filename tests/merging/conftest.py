"""Scans whose first rows are shared markers, and a solver that needs only those: quick, and right by construction."""

from types import SimpleNamespace

import numpy as np
import pytest

from alignlab.core.multiway import Edge, Merge
from alignlab.core.poses import apply_pose, invert_pose, procrustes
from alignlab.datamodules.scan_pairs import random_move
from alignlab.io.clouds import Cloud, write_cloud
from alignlab.solvers.registration.geometry.checks import checked_cloud
from alignlab.solvers.registration.multiway import MultiwayRegistrar

MARKERS = 20


class MarkedScans:
    """`world[i]` is scan i in the frame of its object, `stored[i]` is the same as its scanner gave it."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.world, self.stored, self.to_world, self.inits = [], [], [], []

    def new(self, thing=0, count=200, pose=None):
        markers = np.random.default_rng(thing).normal(size=(MARKERS, 3))
        self.world.append(np.vstack([markers, self.rng.normal(size=(count - MARKERS, 3))]))
        self.to_world.append(random_move(self.rng, 3.0) if pose is None else pose)
        self.stored.append(apply_pose(invert_pose(self.to_world[-1]), self.world[-1]))
        return self.stored[-1]

    def save(self, *paths, thing=0):
        for path in paths:
            write_cloud(path, Cloud(self.new(thing)))

    def pose(self, scan, first=0):
        return invert_pose(self.to_world[first]) @ self.to_world[scan]

    def model(self, *scans):
        return np.vstack([apply_pose(self.pose(scan, scans[0]), self.stored[scan]) for scan in scans])

    def solve(self, scans, init=None, **_):
        self.inits.append(init)
        markers, firsts, poses, edges = [scan.points[:MARKERS] for scan in scans], [], [], []
        for number, own in enumerate(markers):
            for first in range(number + 1):
                pose = np.eye(4) if first == number else procrustes(own, markers[first])
                if np.abs(apply_pose(pose, own) - markers[first]).max() < 0.01:
                    break
            firsts.append(first)
            poses.append(pose)
            edges += [Edge(number, first, pose, 0.99, 0.5, 0.01, used=True)] * (first != number)
        order = sorted(set(firsts), key=lambda first: (-firsts.count(first), first))
        joined = np.array([firsts.count(first) > 1 for first in firsts])
        groups = np.array(list(map(order.index, firsts)))
        return Merge(np.array(poses), groups, tuple(edges), 0.5 * joined, 0.01 * joined * np.arange(1, len(scans) + 1))


def unprepared(registrar, points, name, **_):
    return SimpleNamespace(points=checked_cloud(points, name), is_station=False)


@pytest.fixture
def marked(monkeypatch):
    scans = MarkedScans()
    monkeypatch.setattr("alignlab.core.processes.process_count", lambda: 1)
    monkeypatch.setattr(MultiwayRegistrar, "prepare", unprepared)
    monkeypatch.setattr(MultiwayRegistrar, "merge", staticmethod(scans.solve))
    return scans


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALIGNLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path
