"""Generated things to scan, as arrays of triangles (n, 3, 3), in metres, standing at the origin with z up."""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.axes import spread_directions
from benchmarks.merging.surveys import block, pole


def waves(places: Points, wavelength: float, rng: Generator, count: int = 24) -> Points:
    """A smooth random function of unit deviation, at places (..., d)."""
    frequencies = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(places.shape[-1]), (places.shape[-1], count))
    return np.sqrt(2 / count) * np.sin((places @ frequencies + rng.uniform(0, 7, count)).astype(np.float32)).sum(-1)


def placed(solid: Points, x: float, y: float, z: float = 0, heading: float = 0) -> Points:
    return solid @ Rotation.from_euler("z", heading).as_matrix().T + [x, y, z]


@cache
def _sphere(count: int) -> tuple[Points, np.ndarray]:
    return (rays := spread_directions(count)), ConvexHull(rays).simplices


def lump(sizes: Points, rng: Generator, roughness: float = 0.1, squareness: float = 2, corners: int = 200) -> Points:
    """A superellipsoid with folds of three widths, the finest of which its corners can just resolve."""
    rays, triangles = _sphere(corners)
    finest = 14 / np.sqrt(corners)
    folds = sum(waves(rays, width, rng) * width**0.7 for width in np.geomspace(finest, 2, 3))
    radii = np.exp(roughness * folds) / np.linalg.norm(rays, ord=squareness, axis=1)
    return ((rays * radii[:, None] + [0, 0, 1]) * np.asarray(sizes) / 2)[triangles]


def small_thing(size: float, rng: Generator) -> Points:
    length, width, height = size * rng.uniform(0.3, 1, 3)
    match rng.integers(3):
        case 0:
            return block(0, 0, length, width, 0, height)
        case 1:
            return pole(0, 0, width / 2.5, 0, height, sides=16)
    return lump(np.array([length, width, height]), rng, 0.12, rng.uniform(2, 5))


def _on_legs(length: float, width: float, height: float) -> list[Points]:
    legs = [block(x * length, y * width, 0.05, 0.05, 0, height) for x in (-0.45, 0.45) for y in (-0.45, 0.45)]
    return [block(0, 0, length, width, height - 0.05, height), *legs]


def _cluttered(length: float, width: float, height: float, size: float, count: int, rng: Generator) -> list[Points]:
    spots = rng.uniform([-0.4 * length, -0.3 * width, 0], [0.4 * length, 0.3 * width, 3], (count, 3))
    return [placed(small_thing(size, rng), x, y, height, heading) for x, y, heading in spots]


def shelves(length: float, width: float, height: float, rows: int, rng: Generator) -> Points:
    """Open towards -y, with things on each board."""
    parts = [block(x * length, 0, 0.02, width, 0, height) for x in np.linspace(-0.5, 0.5, rng.integers(2, 5))]
    parts += [block(0, width / 2, length, 0.02, 0, height)] * (rng.random() < 0.7)
    for level in np.linspace(0, height, rows + 1):
        parts.append(block(0, 0, length, width, level, level + 0.02))
        parts += _cluttered(length, width, level, 0.8 * height / rows, rng.integers(7), rng)
    return np.concatenate(parts)


def furniture(rng: Generator) -> Points:
    """A table, a chair, a cupboard, shelves, a sofa, a bed or a heap, with its back towards +y."""
    length, width, height = rng.uniform([0.6, 0.4, 0.5], [1.9, 0.9, 1.0])
    match rng.integers(7):
        case 0:
            parts = _on_legs(length, width, 0.74) + _cluttered(length, width, 0.74, 0.4, rng.integers(7), rng)
        case 1:
            back = placed(lump(np.array([0.45, 0.08, 0.6 * height]), rng, 0.03, 4), 0, 0.22, 0.5)
            parts = [*_on_legs(0.45, 0.45, 0.46), back]
        case 2:
            height *= rng.choice([1, 2])
            parts = [block(0, 0, length, width, 0, height), *_cluttered(length, width, height, 0.3, 3, rng)]
        case 3:
            parts = [shelves(length, 0.35, 2 * height, rng.integers(2, 6), rng)]
        case 4:
            sizes = np.array([[length, 0.85, 0.45], [length, 0.25, 0.85], [0.2, 0.85, 0.6], [0.2, 0.85, 0.6]])
            spots = [(0, 0), (0, 0.35), (-length / 2, 0), (length / 2, 0)]
            parts = [placed(lump(size, rng, 0.02, 6), *spot) for size, spot in zip(sizes, spots, strict=True)]
        case 5:
            mattress = lump(np.array([length, 1.9, 0.55]), rng, 0.02, 8, 800)
            pillow = placed(lump(np.array([0.6, 0.4, 0.2]), rng), 0, 0.65, 0.5)
            parts = [mattress, pillow, block(0, 0.95, length, 0.06, 0, 0.5 + height / 2)]
        case _:
            parts = _cluttered(length, width, 0, 0.7, 3, rng)
    return np.concatenate(parts)


def statue(rng: Generator) -> Points:
    """About a metre high. Most have a pedestal that looks the same from several sides, and often upside down."""
    width, depth, base = rng.uniform([0.25, 0.12, 0.1], [0.6, 0.4, 0.35])
    roughness, parts = rng.uniform(0.03, 0.2), []
    if rng.random() < 0.75:
        tiers, sides = rng.uniform(0.55, 0.95, rng.integers(1, 4)), rng.choice([4, 4, 6, 40])
        tiers = np.append(tiers, tiers[::-1] if rng.random() < 0.6 else [])
        levels = np.linspace(0, base, len(tiers) + 1)
        for radius, low, high in zip(width * tiers, levels, levels[1:], strict=False):
            parts.append(placed(pole(0, 0, radius, low, high, sides), 0, 0, 0, np.pi / 4))
    parts.append(
        placed(lump(np.array([width, depth, rng.uniform(0.4, 0.9)]), rng, roughness, 2.5, 5_000), 0, 0, 0.8 * base)
    )
    for x, y, z, *sizes in rng.uniform([-0.4, -0.3, 0, 0.06, 0.05, 0.1], [0.4, 0.3, 0.6, 0.25, 0.2, 0.35], (4, 6)):
        parts.append(placed(lump(np.array(sizes), rng, roughness, 2, 800), x * width, y * depth, base + z))
    return np.concatenate(parts)


def tree(height: float, rng: Generator, leaves: int = 120) -> Points:
    """A trunk, and a crown of loose leaves through which some rays pass."""
    radius, rays = height * rng.uniform(0.12, 0.28), rng.normal(size=(leaves, 1, 3))
    rays *= rng.uniform(0.5, 1, (leaves, 1, 1)) / np.linalg.norm(rays, axis=2, keepdims=True)
    rays[..., :2] *= 1 - rng.choice([0, 0.6]) * rays[..., 2:]
    crown = rays * [radius, radius, 0.3 * height] + [0, 0, 0.7 * height] + rng.normal(0, radius / 4.5, (leaves, 3, 3))
    return np.concatenate([pole(0, 0, height / 60, -1, 0.6 * height, sides=6), crown])


def house(rng: Generator) -> Points:
    """Two wings, with a flat or a pitched roof."""
    parts = []
    for x, y, length, width, height in rng.uniform([-4, -4, 6, 5, 3], [4, 4, 18, 10, 12], (2, 5)):
        roof = block(x, y, length, width, height, height + width / 3)
        roof[..., 1] = np.where(roof[..., 2] > height, y, roof[..., 1])
        parts += [block(x, y, length, width, -3, height), *[roof] * (rng.random() < 0.6)]
    return np.concatenate(parts)


def car(rng: Generator) -> Points:
    body, cabin = (
        lump(np.array(sizes), rng, 0.02, 5, 80) for sizes in ([4.3, 1.8, 0.9], [2.4, 1.6, rng.uniform(1.3, 2)])
    )
    return np.concatenate([body, cabin]) + np.array([0, 0, 0.15])
