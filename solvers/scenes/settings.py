"""Checks on settings, which come from overrides and from strangers' checkpoints."""

from typing import Any, TypeVar

from alignlab.core.errors import InputError

Part = TypeVar("Part")


def whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return value


def number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return value


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value


def part(name: str, value: Part, optional: bool = False) -> Part:
    """A stage of a pipeline, which a plain value cannot stand for."""
    if isinstance(value, str | int | float | list | dict) or (value is None and not optional):
        advice = f"set its fields, as {name}.FIELD=" + (f", or turn it off with {name}=null" if optional else "")
        raise InputError(f"{name} cannot be {value!r}; {advice}")
    return value


def choices(name: str, value: Any) -> list[Any]:
    """One value, or a list of them to choose from on the training images."""
    if value == []:
        raise InputError(f"{name} needs at least one value")
    return list(value) if isinstance(value, list | tuple) else [value]
