"""Checks on the settings that only pipelines have: stages, and lists to choose from."""

from typing import Any, TypeVar

from alignlab.core.errors import InputError

Part = TypeVar("Part")


def part(name: str, value: Part, optional: bool = False) -> Part:
    """Refuses a plain value where a stage of a pipeline is expected."""
    if isinstance(value, str | int | float | list | dict) or (value is None and not optional):
        advice = f"set its fields, as {name}.FIELD=" + (f", or turn it off with {name}=null" if optional else "")
        raise InputError(f"{name} cannot be {value!r}; {advice}")
    return value


def choices(name: str, value: Any) -> list[Any]:
    """One value, or a list of them to choose from on the training images."""
    if value == []:
        raise InputError(f"{name} needs at least one value")
    return list(value) if isinstance(value, list | tuple) else [value]
