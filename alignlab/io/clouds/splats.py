"""Gaussian splats, in the fields that the original 3D Gaussian Splatting code (Kerbl et al. 2023) writes.

`rot_0` to `rot_3` are a quaternion w, x, y, z of any length, and each `scale_i` is the logarithm of a radius. The
`f_rest_i` are the coefficients of real spherical harmonics from degree 1 up: red's, then green's, then blue's.
"""

from collections.abc import Mapping
from itertools import count, takewhile
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.errors import InputError
from alignlab.core.poses import nearest_rotation
from alignlab.io.clouds.fields import Fields, stacked
from alignlab.io.clouds.rotations import LARGEST_DISTORTION, quaternion_of

_QUATERNION = ("rot_0", "rot_1", "rot_2", "rot_3")
_CHANNELS = 3


def are_splats(fields: Mapping[str, Any]) -> bool:
    return all(name in fields for name in (*_QUATERNION, "scale_0"))


def moved_splats(fields: Mapping[str, Any], linear: NDArray[np.float64]) -> Fields:
    """The fields that change under a rotation with a uniform scale, shape (3, 3)."""
    stretches = np.linalg.svd(linear, compute_uv=False)
    if stretches[0] > (1 + LARGEST_DISTORTION) * stretches[-1]:
        raise InputError(
            "Gaussian splats can be scaled only by one factor, and the matrix stretches its axes unequally"
        )
    rotation = nearest_rotation(linear)
    w, x, y, z = quaternion_of(rotation)
    moved = _mixed(fields, _QUATERNION, np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]))
    for name in _numbered(fields, "scale_"):
        moved[name] = fields[name] + float(np.log(stretches).mean())

    names = _numbered(fields, "f_rest_")
    per_channel = len(names) // _CHANNELS
    top_degree = isqrt(per_channel + 1) - 1
    if len(names) != _CHANNELS * ((top_degree + 1) ** 2 - 1):
        raise InputError(
            f"its {len(names)} f_rest fields are not whole degrees of spherical harmonics in three colours"
        )
    for degree in range(1, top_degree + 1):
        mixing = _harmonics_rotation(degree, rotation)
        for first in range(degree**2 - 1, len(names), per_channel):
            moved |= _mixed(fields, names[first : first + len(mixing)], mixing)
    return moved


def _numbered(fields: Mapping[str, Any], prefix: str) -> tuple[str, ...]:
    return tuple(takewhile(fields.__contains__, (f"{prefix}{number}" for number in count())))


def _mixed(fields: Mapping[str, Any], names: tuple[str, ...], mixing: NDArray[np.float64]) -> Fields:
    if (values := stacked(fields, names)) is None:
        raise InputError(f"the splats' fields {names[0]} to {names[-1]} are not all numbers")
    return dict(zip(names, (mixing @ values.T).astype(np.result_type(values, np.float32)), strict=True))


def _harmonics_rotation(degree: int, rotation: NDArray[np.float64]) -> NDArray[Any]:
    """The Wigner matrix: new coefficients show along `rotation @ d` what the old ones showed along `d`.

    Each degree's harmonics span a space that rotations preserve, so a least-squares fit on enough directions is exact.
    """
    directions = np.random.default_rng(0).normal(size=(8 * (2 * degree + 1), 3))
    return np.linalg.lstsq(_real_harmonics(degree, directions @ rotation.T), _real_harmonics(degree, directions))[0]


def _real_harmonics(degree: int, directions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Orders from -degree to degree, with the Condon-Shortley phase, shape (directions, 2 degree + 1)."""
    from scipy.special import sph_harm_y

    x, y, z = directions.T[..., None]
    orders = np.arange(-degree, degree + 1)
    harmonics = sph_harm_y(degree, np.abs(orders), np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
    return np.where(orders < 0, harmonics.imag, harmonics.real) * np.where(orders == 0, 1, np.sqrt(2))
