"""Batches of point clouds in torch, shape (batch, points, values)."""

import torch
from torch import Tensor

# exp of anything lower is a denormal number, on which CPUs are slow.
LOWEST_EXPONENT = -40.0


def working_precision(values: Tensor) -> Tensor:
    """The values in float32, or in float64 where that is torch's default, as under Lightning's `64-true`."""
    return values.to(torch.get_default_dtype())


def take_rows(clouds: Tensor, rows: Tensor | None) -> Tensor:
    """Each cloud's own rows: (batch, n, c) and integer (batch, ...) give (batch, ..., c). None takes all."""
    if rows is None:
        return clouds
    batch = torch.arange(len(clouds), device=clouds.device).view(-1, *[1] * (rows.dim() - 1))
    return clouds[batch, rows]


def nearest_rows(queries: Tensor, clouds: Tensor, count: int) -> Tensor:
    """The rows of the `count` points nearest to each query, nearest first, shape (batch, queries, count).

    A cloud with fewer points repeats its farthest one. Memory grows with the cloud, not with its square.
    """
    found = min(count, clouds.shape[1])
    squared_lengths = clouds.detach().square().sum(dim=-1)[:, None]
    # Neighbours cannot be told apart in bfloat16.
    with torch.autocast(clouds.device.type, enabled=False):
        chunks = [
            # A query's own squared length is the same along its row, so it does not change the order.
            torch.baddbmm(squared_lengths, chunk, clouds.detach().mT, alpha=-2).topk(found, largest=False).indices
            for chunk in queries.detach().split(512, dim=1)
        ]
    return torch.cat(chunks, dim=1)[..., torch.arange(count, device=clouds.device).clamp(max=found - 1)]
