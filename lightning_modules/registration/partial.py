"""Training for `ma_ce_partial`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from alignlab.core.torch_clouds import LOWEST_EXPONENT, take_rows, working_precision
from alignlab.core.torch_poses import apply_pose
from alignlab.lightning_modules.registration.network import RegistrationModule
from alignlab.networks.match_fitting import mean_fit
from alignlab.networks.pair_frame import PairFrame
from alignlab.networks.partial_network import Matching, PartialNetwork

# In RMS radii: a point this near to the other cloud is in the overlap, and its true shares (responsibilities) fall off
# as a Gaussian of this deviation.
_OVERLAP_RADIUS = 0.2
_SHARE_DEVIATION = 0.08


class PartialModule(RegistrationModule):
    """Trains on a sample of each cloud's points.

    Args:
        supervise_shares: Teach each point its shares and its overlap from the true pose. Off, only the pose is taught.
        points: The size of the sample, whose features still come from the whole cloud.
    """

    network: PartialNetwork

    def __init__(self, supervise_shares: bool = True, points: int = 112, **settings: Any) -> None:
        super().__init__(**settings)
        self.supervise_shares = supervise_shares
        self.points = points

    def loss(self, batch: dict[str, Tensor]) -> Tensor:
        frame = PairFrame(batch["source"], batch["target"])
        source, target = working_precision(frame.source), working_precision(frame.target)
        moved = frame.as_target(apply_pose(batch["pose"].double(), batch["source"].double())).to(source.dtype)
        # Validation draws the same sample every time, so that its errors can be compared.
        generator = None if self.training else torch.Generator(source.device).manual_seed(0)
        with torch.autocast(source.device.type, enabled=False):
            source_rows, target_rows = _sample(moved, target, self.points, generator)
        # Partners are hidden from attention. It would learn to match the two samples' layouts, which no test offers.
        matching = self.network.match(source, target, source_rows, target_rows, visible=source_rows.shape[1] // 2)
        with torch.autocast(source.device.type, enabled=False):
            moved_sample, target_sample = take_rows(moved, source_rows), take_rows(target, target_rows)
            if not self.supervise_shares:
                sample = take_rows(source, source_rows)
                pose = mean_fit(sample, target_sample, *matching)
                return (apply_pose(pose, sample) - moved_sample).norm(dim=-1).mean()
            forward = _share_loss(matching, moved_sample, target_sample, target)
            return (forward + _share_loss(matching.swapped(), target_sample, moved_sample, moved)) / 2

    def validation_errors(self, problems: list[dict[str, Any]]) -> list[float]:
        """The loss: a pose's error is mostly chance flips of symmetric shapes, and would pick epochs at random."""
        errors = np.empty(len(problems))
        for rows, batch in self.stacked(problems):
            # Only the mean of the errors counts, so each pair stands for its group's.
            errors[rows] = float(self.loss(batch))
        return errors.tolist()


def _sample(moved: Tensor, target: Tensor, points: int, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
    """Rows of each cloud: half drawn at random, and half the partners of the other cloud's draw, or else spare ones."""
    half = min(points, moved.shape[1], target.shape[1]) // 2

    def draw(cloud: Tensor) -> tuple[Tensor, ...]:
        return torch.rand(cloud.shape[:2], generator=generator, device=cloud.device).topk(2 * half).indices.chunk(2, 1)

    def rows(cloud: Tensor, drawn: Tensor, spare: Tensor, others: Tensor) -> Tensor:
        distance, nearest = torch.cdist(others, cloud).min(dim=-1)
        return torch.cat([drawn, torch.where(distance < _OVERLAP_RADIUS, nearest, spare)], dim=1)

    (first, first_spare), (second, second_spare) = draw(moved), draw(target)
    return (
        rows(moved, first, first_spare, take_rows(target, second)),
        rows(target, second, second_spare, take_rows(moved, first)),
    )


def _share_loss(matching: Matching, points: Tensor, components: Tensor, other_cloud: Tensor) -> Tensor:
    """Cross-entropy of the points' shares in the components, where they overlap, and of that overlap."""
    in_overlap = (torch.cdist(points, other_cloud).amin(dim=-1) < _OVERLAP_RADIUS).to(points.dtype)
    distances = torch.cdist(points, components)
    true_shares = (-0.5 * (distances / _SHARE_DEVIATION).square()).clamp(min=LOWEST_EXPONENT).softmax(dim=-1)
    cross_entropy = -(true_shares * matching.affinity.log_softmax(dim=-1)).sum(dim=-1)
    has_partner = distances.amin(dim=-1) < _OVERLAP_RADIUS
    return (cross_entropy * has_partner).mean() + binary_cross_entropy_with_logits(matching.source_overlap, in_overlap)
