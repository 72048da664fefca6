"""Painted surfaces that their shapes alone cannot fix, scanned twice in other light. Lengths are in metres."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from alignlab.core.poses import Points
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.fields import RGB
from benchmarks.train_verifier.solids import waves

NOISE = 0.001
# From places on a surface (n, 3) to the share of each channel that it reflects.
Pattern = Callable[[Points], Points]


def _wall(along: Points, across: Points) -> tuple[Points, Points]:
    return np.column_stack([along, 0 * along, across]), np.tile([0.0, -1, 0], (len(along), 1))


def _corner(along: Points, across: Points) -> tuple[Points, Points]:
    """A wall and its floor."""
    is_wall = across > 0
    return np.column_stack([along, across * ~is_wall, across * is_wall]), np.column_stack(
        [0 * along, -1.0 * is_wall, ~is_wall]
    )


def _pipe(along: Points, across: Points) -> tuple[Points, Points]:
    """The near side of one that is a metre thick."""
    normals = np.column_stack([0 * along, -np.cos(1.6 * across), np.sin(1.6 * across)])
    return normals / 2 + np.outer(along, [1, 0, 0]), normals


SURFACES = {"wall": _wall, "corner": _corner, "pipe": _pipe}


def mural(seed: int) -> Pattern:
    """Patches of colour with hard edges, and fainter marks of several sizes."""

    def pattern(places: Points) -> Points:
        rng = np.random.default_rng(seed)
        patches = np.column_stack([np.tanh(6 * waves(places, 0.6, rng)) for _ in RGB])
        marks = sum(waves(places, width, rng) for width in (0.3, 0.1))
        return 0.45 * np.exp(0.25 * patches + 0.08 * marks[:, None])

    return pattern


def scanned(surface: str, pattern: Pattern, centre: float, rng: Generator, count: int = 60_000) -> Cloud:
    """A stretch 2.4 m long, lit by a lamp 2 m before its `centre`, at a random exposure and white balance."""
    points, normals = SURFACES[surface](centre + rng.uniform(-1.2, 1.2, count), rng.uniform(-0.8, 0.8, count))
    rays = np.array([centre, -2, 0.8 * (surface == "corner")]) - points
    light = 1 + 3 * np.vecdot(rays, normals).clip(min=0) * (2 / np.linalg.norm(rays, axis=1)) ** 3 / 2
    seen = pattern(points) * light[:, None] / 4 * rng.uniform(0.6, 1.3) * rng.uniform(0.85, 1.15, 3)
    colours = (255 * seen + rng.normal(0, 2, seen.shape)).round().clip(0, 255).astype(np.uint8)
    return Cloud(points + rng.normal(0, NOISE, points.shape), dict(zip(RGB, colours.T, strict=True)))
