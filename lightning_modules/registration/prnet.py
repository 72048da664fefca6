"""Training for PRNet."""

from typing import Any

import torch
from torch import Tensor

from alignlab.lightning_modules.registration.dcp import DcpModule
from alignlab.lightning_modules.registration.losses import rotation_and_translation_loss
from alignlab.networks.prnet import Iteration


class PrnetModule(DcpModule):
    """Sums DCP's loss, a cycle loss and a global-feature loss over the iterations, each later one discounted.

    Args:
        mean_feature_loss: Take the mean absolute difference of the global features, as the authors' code does.
            Off, take the length of the difference, as their paper does.
    """

    def __init__(
        self,
        discount: float = 0.9,
        cycle_weight: float = 0.1,
        feature_weight: float = 0.1,
        mean_feature_loss: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self.discount = discount
        self.cycle_weight = cycle_weight
        self.feature_weight = feature_weight
        self.mean_feature_loss = mean_feature_loss

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        _, iterations = self.predict(batch)
        losses = [self._iteration_loss(iteration, batch["pose"]) for iteration in iterations]
        return torch.stack([loss * self.discount**number for number, loss in enumerate(losses)]).sum()

    def _iteration_loss(self, iteration: Iteration, truth: Tensor) -> Tensor:
        identity = torch.eye(4, device=truth.device)
        disparity = iteration.disparity if self.mean_feature_loss else iteration.disparity.norm(dim=-1)
        return (
            rotation_and_translation_loss(iteration.pose, truth, self.mean_pose_loss)
            + self.cycle_weight * rotation_and_translation_loss(iteration.round_trip, identity, self.mean_pose_loss)
            + self.feature_weight * disparity.mean()
        )
