"""Evaluating a batch of pairs on a CPU, where a few at a time are faster than all at once."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

Forward = TypeVar("Forward", bound=Callable[..., Any])

# Of one side. With more, the layers' values leave the cache: eight pairs of 1,024 points take a third longer each.
_POINTS_AT_ONCE = 1024


def in_parts_on_a_cpu(forward: Forward) -> Forward:
    """For a network's `forward(source, target)`. Only in eval mode, where a pair's result depends on no other pair."""

    @wraps(forward)
    def in_parts(network: nn.Module, source: Tensor, target: Tensor, *rows: Any, **named_rows: Any) -> Any:
        count = max(1, _POINTS_AT_ONCE // max(source.shape[1], target.shape[1]))
        if network.training or not source.is_cpu or len(source) <= count or rows or named_rows:
            return forward(network, source, target, *rows, **named_rows)
        parts = [forward(network, *pair) for pair in zip(source.split(count), target.split(count), strict=True)]
        return tree_map(lambda *pieces: torch.cat(pieces), *parts)

    return cast(Forward, in_parts)
