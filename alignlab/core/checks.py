"""Checks on settings, which come from overrides, from callers and from strangers' checkpoints."""

import math
from numbers import Integral, Real
from typing import Any

from alignlab.core.errors import InputError


def whole(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= (most or math.inf):
        allowed = f"of {least} or more" if most is None else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}")
    return int(value)


def whole_or_none(name: str, value: Any) -> int | None:
    """A count, where None stands for all."""
    return None if value is None else whole(name, value)


def number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise InputError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return value
