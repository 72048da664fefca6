"""Procedural surfaces of about unit radius, and what a scanner would return of them."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points
from alignlab.datamodules.procedural_shapes import procedural_shape

# Draws new points of one surface at each call.
Sampler = Callable[[int], Points]


def directions(rng: np.random.Generator, count: int) -> Points:
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def irregular(rng: np.random.Generator) -> Sampler:
    """A surface without symmetry: boxes and ellipsoids stuck together, a lumpy ball, or a terrain."""
    kind, count = rng.integers(4), rng.integers(8, 50)
    if kind < 2:
        pool = procedural_shape(int(rng.integers(2**31)), 100_000)
        return lambda points: pool[rng.integers(len(pool), size=points)]
    peaks, heights = directions(rng, count), rng.uniform(-0.3, 0.5, count) * rng.uniform(0.4, 1)
    sharpness, stretch = rng.uniform(8, 60, count), rng.uniform(0.6, 1.3, 3)
    centres = rng.uniform(-1, 1, (count, 2))

    def ball(points: int) -> Points:
        rays = directions(rng, points)
        return rays * stretch * (0.8 + np.exp(sharpness * (rays @ peaks.T - 1)) @ heights).clip(min=0.2)[:, None]

    def terrain(points: int) -> Points:
        places = rng.uniform(-1, 1, (points, 2))
        squares = np.vecdot(places, places)[:, None] - 2 * places @ centres.T + np.vecdot(centres, centres)
        return np.column_stack([places, np.exp(-sharpness * squares) @ heights])

    return ball if kind == 2 else terrain


def symmetric(rng: np.random.Generator) -> Sampler:
    """A box, a cube, a sphere, a tube or a plane."""
    kind, sizes = rng.integers(5), rng.uniform(0.3, 1.2, 3)

    def sample(points: int) -> Points:
        inside, rays = rng.uniform(-1, 1, (points, 3)), directions(rng, points)
        if kind < 2:
            halves = sizes if kind else np.full(3, 0.6)
            faces = rng.choice(3, points, p=(1 / halves) / (1 / halves).sum())
            inside[np.arange(points), faces] = rng.choice([-1, 1], points)
            return inside * halves
        ring = rays[:, :2] / np.linalg.norm(rays[:, :2], axis=1, keepdims=True)
        return (rays, np.column_stack([sizes[0] * ring, inside[:, 2]]), inside * [1, sizes[0] + 0.3, 0])[kind - 2]

    return sample


def cluttered(rng: np.random.Generator, shape: Sampler) -> Sampler:
    """The shape, where it is, among others and in front of a wall."""
    others = [(irregular(rng), Rotation.random(rng=rng), 1.6 * place) for place in directions(rng, rng.integers(2, 5))]

    def sample(points: int) -> Points:
        wall = rng.uniform(-2.5, 2.5, (points, 3)) * [1, 1, 0] - [0, 0, 2]
        return np.vstack([shape(points), wall, *(turn.apply(other(points)) + place for other, turn, place in others)])

    return sample


def scanned(points: Points, viewpoint: Points, pixels: int) -> Points:
    """The points that a depth camera aimed at the origin sees, by a depth buffer of that many pixels a side."""
    turn, _ = Rotation.align_vectors([0, 0, 1], -viewpoint)
    local = turn.apply(points - viewpoint)
    image = local[:, :2] / local[:, 2:]
    pixel = np.ptp(image, axis=0).max() / pixels
    cells = ((image - image.min(axis=0)) / pixel).astype(int) @ [pixels + 1, 1]
    nearest = np.full((pixels + 1) ** 2, np.inf)
    np.minimum.at(nearest, cells, local[:, 2])
    return points[local[:, 2] < nearest[cells] * (1 + 2 * pixel)]


def cropped(rng: np.random.Generator, points: Points, kept: float) -> Points:
    """The fraction on one side of a random plane."""
    heights = points @ directions(rng, 1)[0]
    return points[heights <= np.quantile(heights, kept)]
