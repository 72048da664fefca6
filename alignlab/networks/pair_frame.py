"""The common frame in which networks see a pair of clouds."""

import torch
from torch import Tensor, nn

from alignlab.core.torch_poses import make_pose


class PairFrame:
    """Centres each cloud (batch, n, 3) and divides both by one factor, which makes their RMS radius 1.

    It works in float64, so that clouds in map coordinates keep their shape.
    """

    def __init__(self, source: Tensor, target: Tensor) -> None:
        self._centres = [cloud.double().mean(dim=1, keepdim=True) for cloud in (source, target)]
        source, target = source - self._centres[0], target - self._centres[1]
        mean_square = (_mean_square(source) + _mean_square(target)) / 2
        self._scale = torch.where(mean_square > 0, mean_square, 1).sqrt()
        self.source, self.target = source / self._scale, target / self._scale

    def as_target(self, points: Tensor) -> Tensor:
        """Points (batch, k, 3) that are given in the target's own coordinates, in this frame."""
        return (points - self._centres[1]) / self._scale

    def restore(self, pose: Tensor, reverse: bool = False) -> Tensor:
        """A pose from source to target in this frame, or the `reverse`, in the clouds' own coordinates."""
        origin, destination = reversed(self._centres) if reverse else self._centres
        rotation = pose[:, :3, :3]
        return make_pose(rotation, (self._scale * pose[:, None, :3, 3] + destination - origin @ rotation.mT)[:, 0])


def _mean_square(clouds: Tensor) -> Tensor:
    return clouds.square().sum(dim=-1, keepdim=True).mean(dim=1, keepdim=True)


class FramedNetwork(nn.Module):
    """A network that puts its clouds into a `PairFrame` first, and so takes them unrounded."""

    input_dtype = torch.float64
