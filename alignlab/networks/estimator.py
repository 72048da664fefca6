"""A registration network behind the NumPy interface of the solvers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from alignlab.core.checks import whole_or_none
from alignlab.core.poses import Points, Pose
from alignlab.core.torch_batches import groups_by_shape
from alignlab.core.torch_poses import make_pose

# Farthest-point sampling looks at this many candidates for each point that it keeps.
_CANDIDATES_PER_POINT = 16
# Of one side in one call: the paper's batch. It bounds the memory that larger clouds take.
_POINTS_AT_ONCE = 32 * 1024
# In RMS radii. A cloud that the network's precision would round by more is centred first.
_LARGEST_ROUNDING = 5e-7


class NetworkEstimator:
    """Runs a network, which must be in eval mode, on clouds in its `input_dtype` or else that of its weights.

    Args:
        most_points: If either cloud has more, both are subsampled. None takes every cloud whole.
        sample_points: The size of that sample; by default `most_points`.
    """

    def __init__(self, network: nn.Module, most_points: int | None = None, sample_points: int | None = None) -> None:
        self.network = network
        self.most_points = whole_or_none("model.inference.most_points", most_points)
        self.sample_points = whole_or_none("model.inference.sample_points", sample_points) or self.most_points

    def estimate(self, source: Points, target: Points, seed: int = 0) -> Pose:
        return self.estimate_batch([source], [target])[0]

    def estimate_batch(self, sources: Sequence[Points], targets: Sequence[Points]) -> Pose:
        """The poses (pairs, 4, 4). Pairs whose clouds have the same sizes go through the network together."""
        pairs = [self.subsampled(*pair) for pair in zip(sources, targets, strict=True)]
        weight = next(self.network.parameters())
        dtype = getattr(self.network, "input_dtype", weight.dtype)
        poses = np.empty((len(pairs), 4, 4))
        # Without autocast, weights score the same on any hardware, whatever precision they were trained in.
        with torch.inference_mode(), torch.autocast(weight.device.type, enabled=False):
            for rows in groups_by_shape(pairs):
                points = max(map(len, pairs[rows[0]]))
                count = max(1, _POINTS_AT_ONCE // points)
                for part in (rows[first : first + count] for first in range(0, len(rows), count)):
                    sides = (np.stack([pairs[row][side] for row in part]) for side in range(2))
                    source, target = (torch.from_numpy(side).to(weight.device).double() for side in sides)
                    poses[part] = self._poses(source, target, dtype).cpu().numpy()
        return poses

    def takes_whole(self, *sizes: int) -> bool:
        return self.most_points is None or max(sizes) <= self.most_points

    def subsampled(self, source: Points, target: Points) -> tuple[Points, Points]:
        if self.sample_points is None or self.takes_whole(len(source), len(target)):
            return source, target
        return farthest_point_sample(source, self.sample_points), farthest_point_sample(target, self.sample_points)

    def _poses(self, source: Tensor, target: Tensor, dtype: torch.dtype) -> Tensor:
        origin, destination = _safe_origin(source, dtype), _safe_origin(target, dtype)
        pose = self.network((source - origin).to(dtype), (target - destination).to(dtype))[0].double()
        rotation = pose[:, :3, :3]
        return make_pose(rotation, pose[:, :3, 3] + (destination - origin @ rotation.mT)[:, 0])


def _safe_origin(clouds: Tensor, dtype: torch.dtype) -> Tensor:
    """Zero, as in training; but the centroid of a cloud that `dtype` cannot hold, such as one in map coordinates."""
    centroids = clouds.mean(dim=1, keepdim=True)
    radii = (clouds - centroids).square().sum(dim=-1, keepdim=True).mean(dim=1, keepdim=True).sqrt()
    rounding = (clouds - clouds.to(dtype)).abs().amax(dim=(1, 2), keepdim=True)
    return centroids * (rounding > _LARGEST_ROUNDING * radii)


def farthest_point_sample(points: Points, count: int) -> Points:
    """Evenly spread points, picked without regard to the cloud's pose or order: a moved copy gives the same ones."""
    if len(points) <= count:
        return points
    by_radius = np.argsort(-np.linalg.norm(points - points.mean(axis=0), axis=1))
    candidates = points[by_radius[:: max(1, len(points) // (_CANDIDATES_PER_POINT * count))]]
    x, y, z = np.ascontiguousarray(candidates.T)
    distance = np.full(len(candidates), np.inf)
    picked = [0]
    while len(picked) < count:
        last = picked[-1]
        np.minimum(distance, (x - x[last]) ** 2 + (y - y[last]) ** 2 + (z - z[last]) ** 2, out=distance)
        picked.append(int(distance.argmax()))
    return candidates[picked]
