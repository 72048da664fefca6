"""Training for PointNetLK."""

from typing import Any

from torch import Tensor

from alignlab.core.torch_poses import invert_pose
from alignlab.lightning_modules.registration.losses import distance_from_identity
from alignlab.lightning_modules.registration.network import RegistrationModule


class PointNetLkModule(RegistrationModule):
    """Penalises the pose's error and the difference that remains between the two clouds' global features.

    Args:
        pose_weight: On the mean squared error of the pose's sixteen entries.
        sum_feature_loss: Sum the squared differences over the features and the batch, as the authors' code does.
            Off, average them.
    """

    def __init__(self, pose_weight: float = 1.0, sum_feature_loss: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self.pose_weight = pose_weight
        self.sum_feature_loss = sum_feature_loss

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        pose, residual = self.predict(batch)
        pose_loss = distance_from_identity(pose @ invert_pose(batch["pose"].double()))
        feature_loss = residual.square().sum() if self.sum_feature_loss else residual.square().mean()
        return self.pose_weight * pose_loss + feature_loss
