"""Guessing a change of units from the ratio of two clouds' sizes."""

import itertools

from alignlab.solvers.registration.auto.preprocess import PreparedCloud, size_ratio
from alignlab.solvers.registration.auto.settings import SETTINGS

# Millimetres, centimetres, inches, feet and metres; kilometres are only ever mixed up with the metric ones.
_UNITS = (0.001, 0.01, 0.0254, 0.3048, 1.0)
_UNIT_FACTORS = sorted({*(first / second for first, second in itertools.permutations(_UNITS, 2)), 1e6, 1e3, 1e-3, 1e-6})


def scale_candidates(source: PreparedCloud, target: PreparedCloud) -> list[float]:
    """Factors for the source that are worth trying: the likeliest changes of units, then the ratio of the sizes."""
    ratio = target.radius / source.radius
    factors = _unit_factors_near(ratio)[: SETTINGS.unit_factors_tried]
    if all(_quotient(factor, ratio) > SETTINGS.same_size_ratio for factor in (1, *factors)):
        factors.append(ratio)
    return factors


def size_hint(source: PreparedCloud, target: PreparedCloud) -> str:
    """What to append to a failure's reason if the sizes differ, without trying a factor; otherwise empty."""
    if size_ratio(source, target) < SETTINGS.scan_size_ratio:
        return ""
    ratio = target.radius / source.radius
    factor = next(iter(_unit_factors_near(ratio)), ratio)
    return (
        f"; the {'target' if ratio > 1 else 'source'} is {size_ratio(source, target):,.1f} times as large, so if the "
        f"units differ, try --scale {factor:.6g}"
    )


def _unit_factors_near(ratio: float) -> list[float]:
    """The changes of units that could explain a ratio of sizes, nearest first."""
    factors = [factor for factor in _UNIT_FACTORS if _quotient(factor, ratio) < SETTINGS.scan_size_ratio]
    return sorted(factors, key=lambda factor: _quotient(factor, ratio))


def _quotient(first: float, second: float) -> float:
    """The larger over the smaller."""
    return max(first / second, second / first)
