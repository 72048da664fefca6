"""Laying a user's values over a solver's frozen dataclass of settings."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from alignlab.core.checks import number, switch, whole
from alignlab.core.errors import InputError, unknown_name

Settings = TypeVar("Settings", bound=Any)

_LARGEST = 1e12


def with_overrides(defaults: Settings, given: Any, name: str = "settings") -> Settings:
    """The defaults with the values of a mapping, each of which must be of its default's kind; or given settings.

    Names in the class's `RETIRED` are passed over, so that the settings of a stored model stay valid.
    """
    if given is None or isinstance(given, type(defaults)):
        return given or defaults
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must map names to values, not be {given!r}")
    given = {key: value for key, value in given.items() if key not in getattr(defaults, "RETIRED", ())}
    known = {field.name for field in fields(defaults)}
    if unknown := given.keys() - known:
        raise unknown_name("setting", min(map(str, unknown)), known)
    checked = {key: _like(getattr(defaults, key), value, f"{name}.{key}") for key, value in given.items()}
    return replace(defaults, **checked)


def _like(default: Any, value: Any, name: str) -> Any:
    """An int is a count, of 1 or more unless its default is 0. A float may be negative only if its default is."""
    if is_dataclass(default):
        return with_overrides(default, value, name)
    if isinstance(default, bool):
        return switch(name, value)
    if isinstance(default, int):
        return whole(name, value, least=min(default, 1))
    if isinstance(default, float):
        return number(name, value, -_LARGEST if default < 0 else 0, _LARGEST)
    if not isinstance(default, tuple):
        return value
    values = value if isinstance(value, Sequence) and not isinstance(value, str) else [] if value is None else [value]
    if default and not values:
        raise InputError(f"{name} must not be empty")
    return tuple(
        _like(default[min(row, len(default) - 1)], each, name) if default else each for row, each in enumerate(values)
    )
