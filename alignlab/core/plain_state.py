"""Dataclasses of arrays as nested dicts, which a checkpoint can hold, and back."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


def to_plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    return type(value)(map(to_plain, value)) if isinstance(value, list | tuple) else value


def from_plain(kind: Any, state: Any) -> Any:
    """A value of the type `kind`. Every class comes from our own annotations, and none from what was stored."""
    if state is None:
        return None
    if get_origin(kind) is UnionType:
        kind = get_args(kind)[0]
    if get_origin(kind) is list:
        return [from_plain(get_args(kind)[0], item) for item in state]
    if isinstance(kind, type) and is_dataclass(kind):
        kinds = get_type_hints(kind)
        return kind(**{name: from_plain(kinds[name], item) for name, item in state.items()})
    return state
