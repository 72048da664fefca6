"""A solver's settings as a frozen dataclass, from whatever a caller or a config gives."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from alignlab.core.checks import number, switch, whole
from alignlab.core.errors import InputError, unknown_name

Settings = TypeVar("Settings")


def settings_from(kind: type[Settings], given: Settings | Mapping[str, Any] | None) -> Settings:
    """The defaults, with the given values in their place. Each must be of its default's type, and none negative."""
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping | None):
        raise InputError(f"settings must be a mapping of names to values, not {given!r}")
    defaults, values = asdict(kind()), {}  # type: ignore[call-overload]
    for name, value in (given or {}).items():
        if name not in defaults:
            raise unknown_name("setting", str(name), defaults)
        values[name] = _like(defaults[name], f"settings.{name}", value)
    return kind(**values)


def _like(default: Any, name: str, value: Any) -> Any:
    if isinstance(default, tuple):
        if not isinstance(value, list | tuple) or not value:
            raise InputError(f"{name} must be a list that is not empty, not {value!r}")
        return tuple(_like(default[0], name, item) for item in value)
    if isinstance(default, bool):
        return switch(name, value)
    return whole(name, value, least=0) if isinstance(default, int) else number(name, value, 0, 1e12)
