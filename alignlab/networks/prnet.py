"""PRNet (Wang and Solomon 2019): DCP with a dynamic graph, keypoints and hard matches, iterated."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from alignlab.core.torch_clouds import take_rows
from alignlab.core.torch_poses import apply_pose, procrustes
from alignlab.networks.cpu_batches import in_parts_on_a_cpu
from alignlab.networks.dcp import CoAttention, match_scores
from alignlab.networks.dgcnn import Dgcnn
from alignlab.networks.layers import pointwise_layers
from alignlab.networks.pair_frame import FramedNetwork, PairFrame

_TEMPERATURE_RANGE = (0.01, 100.0)


class Iteration(NamedTuple):
    """What the loss needs from one iteration.

    Attributes:
        pose: The whole pose so far, in the clouds' own coordinates, (batch, 4, 4).
        round_trip: This iteration's step followed by the reverse step, ideally the identity, (batch, 4, 4).
        disparity: The difference between the mean embeddings of the two sets of keypoints, (batch, width).
    """

    pose: Tensor
    round_trip: Tensor
    disparity: Tensor


class Prnet(FramedNetwork):
    """Matches keypoints, fits a pose and moves the source, `iterations` times.

    `conf/model/prnet.yaml` holds the authors' settings; `Dgcnn` explains those of the embedding.

    Args:
        keypoint_share: The share of each cloud that is matched.
        negative_slope: Of the leaky ReLUs in the embedding and the transformer; 0 makes them plain.
        detach_iterations: Keep an iteration's loss from reaching the iterations before it.
    """

    def __init__(
        self,
        iterations: int = 3,
        keypoint_share: float = 0.5,
        neighbours: int = 20,
        edge_widths: Sequence[int] = (64, 64, 128, 256),
        width: int = 512,
        heads: int = 4,
        hidden: int = 1024,
        edge_offsets: bool = True,
        dynamic_graph: bool = False,
        negative_slope: float = 0.0,
        detach_iterations: bool = True,
    ) -> None:
        super().__init__()
        self.iterations = iterations
        self.keypoint_share = keypoint_share
        self.detach_iterations = detach_iterations
        self.embedding = Dgcnn(
            neighbours,
            edge_widths,
            width,
            edge_offsets=edge_offsets,
            dynamic_graph=dynamic_graph,
            negative_slope=negative_slope,
        )
        self.attention = CoAttention(width, heads, hidden, negative_slope)
        self.temperature = nn.Sequential(pointwise_layers([width, 128, 128, 128]), nn.Linear(128, 1), nn.Softplus())

    @in_parts_on_a_cpu
    def forward(
        self, source: Tensor, target: Tensor, source_rows: Tensor | None = None, target_rows: Tensor | None = None
    ) -> tuple[Tensor, list[Iteration]]:
        """The poses (batch, 4, 4) and the iterations that led to them; the arguments are those of `MixtureNetwork`."""
        frame = PairFrame(source, target)
        target_embedding = self.embedding(frame.target, target_rows)
        pose = torch.eye(4, dtype=torch.float64, device=source.device).expand(len(source), 4, 4)
        iterations = []
        for _ in range(self.iterations):
            if self.detach_iterations:
                pose = pose.detach()
            moved = apply_pose(pose, frame.source)
            source_features, target_features = self.attention(self.embedding(moved, source_rows), target_embedding)
            source_keys, source_features = self._keypoints(take_rows(moved, source_rows), source_features)
            target_keys, target_features = self._keypoints(take_rows(frame.target, target_rows), target_features)

            disparity = (source_features.mean(dim=1) - target_features.mean(dim=1)).abs()
            scores = match_scores(source_features, target_features)
            step = procrustes(source_keys, self._matches(scores, disparity) @ target_keys)
            back = procrustes(target_keys, self._matches(scores.mT, disparity) @ source_keys)
            pose = step @ pose
            iterations.append(Iteration(frame.restore(pose), back @ step, disparity))
        return iterations[-1].pose, iterations

    def _keypoints(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The points whose embeddings are longest, and those embeddings."""
        rows = features.norm(dim=-1).topk(max(1, round(points.shape[1] * self.keypoint_share))).indices
        return take_rows(points, rows), take_rows(features, rows)

    def _matches(self, scores: Tensor, disparity: Tensor) -> Tensor:
        """One-hot rows. Training draws them, with the gradient of a softmax at the predicted temperature."""
        if not self.training:
            return nn.functional.one_hot(scores.argmax(dim=-1), scores.shape[-1]).double()
        temperature = self.temperature(disparity).float().clamp(*_TEMPERATURE_RANGE)[..., None]
        return nn.functional.gumbel_softmax(scores, temperature, hard=True).double()
