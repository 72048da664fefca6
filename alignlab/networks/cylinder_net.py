"""A small rotation-invariant descriptor of local surfaces, which trains on a CPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from alignlab.core.checks import positive, whole
from alignlab.networks.batch_renorm import BatchRenorm
from alignlab.networks.cylinder_features import FEATURES_PER_SCALE, cylinder_features, turned_over
from alignlab.networks.descriptor_network import DescriptorNetwork


class CylinderNet(DescriptorNetwork):
    """Convolves each keypoint's cylindrical histograms around its normal, and pools over the sectors and both signs.

    Args:
        voxels: One for each scale, smallest first, in the cloud's unit. A scale reaches four voxels far.
        sectors: Bins of the azimuth.
        width: Of the first layer. The others have twice as many.
        descriptor: The length of the result.
    """

    def __init__(
        self, voxels: Sequence[float] = (0.06, 0.12, 0.24), sectors: int = 8, width: int = 80, descriptor: int = 64
    ) -> None:
        super().__init__()
        self.voxels = [positive("model.network.voxels", voxel) for voxel in voxels]
        self.sectors = whole("model.network.sectors", sectors, least=4)
        whole("model.network.width", width)
        self.first = nn.Linear(len(voxels) * FEATURES_PER_SCALE, width, bias=False)
        self.first_norm = BatchRenorm(width)
        self.second = nn.Linear(2 * width, 2 * width, bias=False)
        self.second_norm = BatchRenorm(2 * width)
        self.head = nn.Sequential(
            BatchRenorm(4 * width),
            nn.Linear(4 * width, 2 * width, bias=False),
            BatchRenorm(2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, whole("model.network.descriptor", descriptor)),
        )

    def forward(self, points: Tensor, rows: Tensor) -> Tensor:
        features = cylinder_features(points, rows, self.voxels, self.sectors)
        return self._pooled(features) if self.training else torch.cat(list(map(self._pooled, features.split(256))))

    def _pooled(self, features: Tensor) -> Tensor:
        # Turning the weights over does the same as turning the features over, which are far more.
        reverse = nn.functional.linear(features, turned_over(self.first.weight)).flip(1)
        values = self.first_norm(torch.stack([self.first(features), reverse], dim=1)).relu()
        # Each sector meets the one a quarter turn on, which tells left from right.
        values = self.second_norm(self.second(torch.cat([values, values.roll(self.sectors // 4, dims=2)], dim=-1)))
        values = values.relu().flatten(1, 2)
        return self.head(torch.cat([values.mean(dim=1), values.max(dim=1).values], dim=-1))
