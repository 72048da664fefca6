"""A module's loss through `torch.compile`, which on a GPU replays a step as CUDA graphs."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from alignlab.core.errors import one_line

# Torch runs a compiled function once, records its graph on the second call, and replays it from the third.
_TRIAL_STEPS = 3


class CompiledLoss:
    """Compiles on the first batch.

    Args:
        cuda_graphs: A graph reuses its memory, so this must be off while gradients are being accumulated.
        required: Raise if compiling fails, as it does without a C compiler, rather than train uncompiled.
    """

    def __init__(self, module: nn.Module, loss: Callable[[Any], Tensor], cuda_graphs: bool, required: bool) -> None:
        self.module, self.uncompiled, self.required = module, loss, required
        self.loss = torch.compile(loss, mode="reduce-overhead" if cuda_graphs else None, dynamic=False)
        self.tried = False

    def __call__(self, batch: Any) -> Tensor:
        if not self.tried:
            self.tried = True
            self._try(batch)
        torch.compiler.cudagraph_mark_step_begin()
        return self.loss(batch)

    def _try(self, batch: Any) -> None:
        """The backward pass compiles only when it runs, so whole steps are tried, and their traces are undone."""
        buffers = [(buffer, buffer.clone()) for buffer in self.module.buffers()]
        weights = [weight for weight in self.module.parameters() if weight.requires_grad]
        try:
            for _ in range(_TRIAL_STEPS):
                torch.autograd.grad(self(batch), weights, allow_unused=True)
        except Exception as error:
            if self.required:
                raise
            warnings.warn(f"training goes on uncompiled, and slower: {one_line(error)[:200]}", stacklevel=1)
            self.loss = self.uncompiled
        with torch.no_grad():
            for buffer, before in buffers:
                buffer.copy_(before)
