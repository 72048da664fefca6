"""Training for Deep Closest Point."""

from typing import Any

from torch import Tensor

from alignlab.lightning_modules.registration.losses import rotation_and_translation_loss
from alignlab.lightning_modules.registration.network import RegistrationModule


class DcpModule(RegistrationModule):
    """Penalises the squared errors of the rotation and the translation.

    Args:
        mean_pose_loss: Average each over its entries, as the authors' code does. Off, sum them, as their paper does.
    """

    def __init__(self, mean_pose_loss: bool = False, **settings: Any) -> None:
        super().__init__(**settings)
        self.mean_pose_loss = mean_pose_loss

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        (pose,) = self.predict(batch)
        return rotation_and_translation_loss(pose, batch["pose"], self.mean_pose_loss)
