"""Between a list of problems, each a dict of NumPy arrays and other values, and the batch that a loader gives."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch


def collate_problems(problems: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A tensor for each key whose values are numeric arrays of one shape, and a list for every other key."""
    return {key: _stacked([problem[key] for problem in problems]) for key in problems[0]}


def collate_clouds(pairs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """For training: as `collate_problems`, but arrays of unequal shapes become a list of tensors."""
    return {
        key: [torch.from_numpy(v) if isinstance(v, np.ndarray) else v for v in own] if isinstance(own, list) else own
        for key, own in collate_problems(pairs).items()
    }


def split_batch(batch: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The problems in a batch from `collate_problems` or from torch's default, with NumPy arrays for tensors."""
    if not isinstance(batch, Mapping):
        raise TypeError(f"a batch must be a dict with one entry a field, not a {type(batch).__name__}")
    columns = [[_as_numpy(value) for value in _as_numpy(column)] for column in batch.values()]
    return [dict(zip(batch, values, strict=True)) for values in zip(*columns, strict=True)]


def groups_by_shape(items: Sequence[Iterable[Any]]) -> list[list[int]]:
    """The positions of the items, each a few arrays, that can be stacked together."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    for position, arrays in enumerate(items):
        groups.setdefault(tuple(array.shape for array in arrays), []).append(position)
    return list(groups.values())


def _stacked(values: list[Any]) -> Any:
    numeric = all(type(value) is np.ndarray and value.dtype.kind in "biuf" and value.ndim for value in values)
    if numeric and len({(value.shape, value.dtype) for value in values}) == 1:
        return torch.from_numpy(np.stack(values))
    return values


def _as_numpy(value: Any) -> Any:
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else value
