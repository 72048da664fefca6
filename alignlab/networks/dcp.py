"""Deep Closest Point (Wang and Solomon 2019), in its second form, with attention."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor, nn

from alignlab.core.torch_clouds import take_rows
from alignlab.core.torch_poses import procrustes
from alignlab.networks.cpu_batches import in_parts_on_a_cpu
from alignlab.networks.dgcnn import Dgcnn
from alignlab.networks.pair_frame import FramedNetwork, PairFrame


class CoAttention(nn.Module):
    """One transformer encoder and decoder, which add to each cloud's embedding what it reads from the other's."""

    def __init__(self, width: int, heads: int, hidden: int, negative_slope: float = 0.0) -> None:
        super().__init__()
        activation = partial(nn.functional.leaky_relu, negative_slope=negative_slope) if negative_slope else "relu"
        options: dict[str, Any] = {"activation": activation, "dropout": 0, "batch_first": True, "norm_first": True}
        self.encoder = nn.TransformerEncoderLayer(width, heads, hidden, **options)
        self.encoder_norm = nn.LayerNorm(width)
        self.decoder = nn.TransformerDecoderLayer(width, heads, hidden, **options)
        self.decoder_norm = nn.LayerNorm(width)

    def forward(self, source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return source + self._read(source, target), target + self._read(target, source)

    def _read(self, cloud: Tensor, other: Tensor) -> Tensor:
        return self.decoder_norm(self.decoder(cloud, self.encoder_norm(self.encoder(other))))


def match_scores(source: Tensor, target: Tensor) -> Tensor:
    """Scaled inner products of embeddings (batch, n, width) and (batch, m, width), shape (batch, n, m)."""
    return (source @ target.mT).float() / source.shape[-1] ** 0.5


class Dcp(FramedNetwork):
    """Embeds both clouds, matches each source point to a softmax-weighted mean of target points, and fits the pose.

    `conf/model/dcp.yaml` holds the authors' settings; `Dgcnn` explains those of the embedding.
    """

    def __init__(
        self,
        neighbours: int = 20,
        edge_widths: Sequence[int] = (64, 64, 128, 256),
        width: int = 512,
        heads: int = 4,
        hidden: int = 1024,
        edge_offsets: bool = True,
    ) -> None:
        super().__init__()
        self.embedding = Dgcnn(neighbours, edge_widths, width, edge_offsets=edge_offsets)
        self.attention = CoAttention(width, heads, hidden)

    @in_parts_on_a_cpu
    def forward(
        self, source: Tensor, target: Tensor, source_rows: Tensor | None = None, target_rows: Tensor | None = None
    ) -> tuple[Tensor]:
        """The poses (batch, 4, 4); the arguments are those of `MixtureNetwork`."""
        frame = PairFrame(source, target)
        features = self.attention(self.embedding(frame.source, source_rows), self.embedding(frame.target, target_rows))
        matched = match_scores(*features).softmax(dim=-1).double() @ take_rows(frame.target, target_rows)
        return (frame.restore(procrustes(take_rows(frame.source, source_rows), matched)),)
