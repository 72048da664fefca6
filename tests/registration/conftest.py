import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from alignlab.core.poses import apply_pose, invert_pose, make_pose


class Shapes:
    """Clouds about one unit in radius. Every call draws new points, so two calls give two samples of one surface."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def rock(self, count, variety=0):
        """A closed, lumpy surface with no symmetry; each variety is another one."""
        lumps = np.random.default_rng(variety)
        peaks, heights = _unit(lumps.normal(size=(16, 3))), lumps.uniform(-0.3, 0.6, 16)
        directions = _unit(self.rng.normal(size=(count, 3)))
        radii = 0.8 + np.exp(14 * (directions @ peaks.T - 1)) @ heights
        return directions * radii[:, None] * [1.25, 1, 0.75]

    def hills(self, places):
        """Hills over the square from -1 to 1, at places (n, 2) or at that many random ones."""
        places = self.rng.uniform(-1, 1, (places, 2)) if isinstance(places, int) else places
        rng = np.random.default_rng(7)
        centres, heights = rng.uniform(-1, 1, (30, 2)), rng.uniform(-0.25, 0.25, 30)
        return np.column_stack([places, np.exp(-20 * np.square(places[:, None] - centres).sum(axis=2)) @ heights])

    def box(self, count, half_sizes=(1, 0.7, 0.4)):
        areas = np.prod(half_sizes) / np.array(half_sizes)
        points = self.rng.uniform(-1, 1, (count, 3))
        points[np.arange(count), self.rng.choice(3, count, p=areas / areas.sum())] = self.rng.choice([-1, 1], count)
        return points * half_sizes

    def cube(self, count):
        return self.box(count, (0.6, 0.6, 0.6))

    def cylinder(self, count):
        angles = self.rng.uniform(0, 2 * np.pi, count)
        return np.column_stack([0.5 * np.cos(angles), 0.5 * np.sin(angles), self.rng.uniform(-1, 1, count)])

    def sphere(self, count):
        return _unit(self.rng.normal(size=(count, 3)))

    def plane(self, count):
        return self.rng.uniform(-1, 1, (count, 3)) * [1.3, 1, 0]

    def noisy(self, points, deviation=0.005):
        return points + self.rng.normal(0, deviation, points.shape)

    def pose(self, degrees=None, translation=1.0):
        """A random pose: a rotation by that angle, or by any, and up to `translation` along each axis."""
        rotation = Rotation.random(rng=self.rng)
        if degrees is not None:
            rotation = Rotation.from_rotvec(degrees * _unit(self.rng.normal(size=3)), degrees=True)
        return make_pose(rotation.as_matrix(), self.rng.uniform(-translation, translation, 3))

    def displaced(self, points, degrees=None, translation=1.0):
        """The points moved away and shuffled, and the pose that brings them back."""
        pose = self.pose(degrees, translation)
        return self.rng.permutation(apply_pose(invert_pose(pose), points)), pose


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.fixture
def shapes():
    return Shapes(0)
