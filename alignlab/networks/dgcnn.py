"""DGCNN (Wang et al. 2019), the point embedding of DCP and PRNet."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from alignlab.core.torch_clouds import nearest_rows, take_rows, working_precision
from alignlab.networks.layers import PointwiseLayer


class Dgcnn(nn.Module):
    """Layers over the edges to each point's nearest neighbours; each layer's maximum joins the embedding.

    Args:
        edge_offsets: An edge holds its point and the offset to the neighbour. Off, its point and the neighbour itself.
        dynamic_graph: Each layer after the first finds new neighbours, by the features from the layer before.
            Off, all layers work on the edges of one graph in space.
        negative_slope: Of the leaky ReLUs; 0 makes them plain.
    """

    def __init__(
        self,
        neighbours: int,
        edge_widths: Sequence[int],
        width: int,
        *,
        edge_offsets: bool,
        dynamic_graph: bool = False,
        negative_slope: float = 0.0,
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.edge_offsets = edge_offsets
        self.dynamic_graph = dynamic_graph
        inputs = [6, *(2 * previous if dynamic_graph else previous for previous in edge_widths[:-1])]
        self.edge_layers = nn.ModuleList(
            PointwiseLayer(*sizes, negative_slope) for sizes in zip(inputs, edge_widths, strict=True)
        )
        self.output = PointwiseLayer(sum(edge_widths), width, negative_slope)

    def forward(self, clouds: Tensor, rows: Tensor | None) -> Tensor:
        """Embed the chosen points (batch, m) of clouds (batch, n, 3), shape (batch, m, width)."""
        clouds = working_precision(clouds)
        points = take_rows(clouds, rows)
        # Only the chosen points have features. Taking fewer neighbours among them keeps a neighbourhood's extent.
        feature_neighbours = math.ceil(self.neighbours * points.shape[1] / clouds.shape[1])
        edges = self._edges(points, clouds, self.neighbours)
        pooled: list[Tensor] = []
        for layer in self.edge_layers:
            if self.dynamic_graph and pooled:
                edges = self._edges(pooled[-1], pooled[-1], feature_neighbours)
            edges = layer(edges)
            pooled.append(edges.max(dim=2).values)
        return self.output(torch.cat(pooled, dim=-1))

    def _edges(self, points: Tensor, candidates: Tensor, count: int) -> Tensor:
        """From points (batch, m, c) to their `count` nearest candidates (batch, n, c), shape (batch, m, count, 2c)."""
        neighbours = take_rows(candidates, nearest_rows(points.float(), candidates.float(), count))
        centres = points[:, :, None].expand_as(neighbours)
        return torch.cat([neighbours - centres if self.edge_offsets else neighbours, centres], dim=-1)
