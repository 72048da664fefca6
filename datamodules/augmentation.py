"""Random changes to a pair of real scans that keep its pose exact."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.checks import number, switch
from alignlab.core.poses import Points, Pose, apply_pose, invert_pose, make_pose, rms_radius


@dataclass(frozen=True)
class Augmentation:
    """Lengths are in RMS radii of the target.

    Attributes:
        rotate: Give each cloud any rotation of its own. Off, both keep the orientation in which they are stored.
        mirror: Reflect half of the pairs.
        stretch: Both clouds are stretched alike along three random axes, each by up to this share.
        crop: Each cloud loses up to this share of its points beyond a random plane.
        drop: Each cloud loses up to this share of its points at random.
        noise: The deviation of Gaussian noise is drawn from zero to this.
    """

    rotate: bool = True
    mirror: bool = True
    stretch: float = 0.15
    crop: float = 0.2
    drop: float = 0.2
    noise: float = 0.005

    def __post_init__(self) -> None:
        for name in ("rotate", "mirror"):
            switch(f"data.augmentation.{name}", getattr(self, name))
        for name in ("stretch", "crop", "drop", "noise"):
            number(f"data.augmentation.{name}", getattr(self, name), 0, 0.9)

    def __call__(
        self, source: Points, target: Points, pose: Pose, rng: np.random.Generator
    ) -> tuple[Points, Points, Pose]:
        """Both clouds, each near the origin, and the pose between them."""
        centre, radius = target.mean(axis=0), rms_radius(target)
        axes, factors = Rotation.random(rng=rng).as_matrix(), 1 + rng.uniform(-self.stretch, self.stretch, 3)
        factors[0] *= rng.choice([-1, 1]) if self.mirror else 1
        # In the target's frame, where the clouds coincide, any change to both alike leaves them so.
        deformation = axes * factors @ axes.T
        clouds, moves = [], []
        for cloud, stored in ((apply_pose(pose, source), pose[:3, :3].T), (target, np.eye(3))):
            cloud = (self._reduced(cloud, centre, rng) - centre) @ deformation
            cloud += rng.uniform(0, self.noise * radius) * rng.standard_normal(cloud.shape, dtype=np.float32)
            rotation = Rotation.random(rng=rng).as_matrix() if self.rotate else stored
            moves.append(make_pose(rotation, -rotation @ cloud.mean(axis=0)))
            clouds.append(apply_pose(moves[-1], cloud))
        return clouds[0], clouds[1], moves[1] @ invert_pose(moves[0])

    def _reduced(self, cloud: Points, centre: Points, rng: np.random.Generator) -> Points:
        heights = (cloud - centre) @ rng.standard_normal(3)
        kept = np.flatnonzero(heights <= np.quantile(heights, 1 - rng.uniform(0, self.crop)))
        return cloud[rng.permutation(kept)[: int(np.ceil(len(kept) * (1 - rng.uniform(0, self.drop))))]]
