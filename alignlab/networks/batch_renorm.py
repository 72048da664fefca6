"""Batch renormalisation (Ioffe 2017), for batches that are not typical of the data."""

import torch
from torch import Tensor, nn


class BatchRenorm(nn.Module):
    """Over the last axis. It has batch norm's gradient, but its values follow the running statistics in training too.

    A descriptor's batch is one region of one room. Batch norm would let the network lean on that region's statistics,
    which a test does not offer; and without any, the descriptors start out nearly equal and learn slowly.
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    # No subclass of torch's batch norm, which `sync_batchnorm` would replace.
    def __init__(self, features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight, self.bias = nn.Parameter(torch.ones(features)), nn.Parameter(torch.zeros(features))
        self.register_buffer("running_mean", torch.zeros(features))
        self.register_buffer("running_var", torch.ones(features))
        self.register_buffer("num_batches_tracked", torch.tensor(0))

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2).to(self.weight.dtype)
        if not self.training or len(rows) == 1:
            # Copies, which the backward pass still finds unchanged after a later batch.
            statistics = self.running_mean.clone(), self.running_var.clone()
            return self._normalised(rows, *statistics, self.weight, self.bias).view_as(values)
        with torch.no_grad():
            mean = rows.mean(dim=0)
            variance = (rows - mean).square().mean(dim=0)
            # A plain average at first, so that the starting values leave no trace.
            share = (1 / self.num_batches_tracked.add_(1)).clamp(min=0.02).to(mean.dtype)
            self.running_var.lerp_(variance + (1 - share) * (mean - self.running_mean).square(), share)
            self.running_mean.lerp_(mean, share)
            inverse = (self.running_var + self.eps).rsqrt()
            ratio, offset = (variance + self.eps).sqrt() * inverse, (mean - self.running_mean) * inverse
        return self._normalised(rows, None, None, self.weight * ratio, self.bias + self.weight * offset).view_as(values)

    def _normalised(self, rows: Tensor, mean: Tensor | None, variance: Tensor | None, *affine: Tensor) -> Tensor:
        return nn.functional.batch_norm(rows, mean, variance, affine[0], affine[1], training=mean is None, eps=self.eps)
