"""Generated scenes of each kind, and what its usual scanner returns from several places, all in the scene's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.downsample import voxel_downsample
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface
from benchmarks.merging.surveys import block, pole, terrain
from benchmarks.train_verifier import solids
from benchmarks.train_verifier.solids import placed, waves

VIEWS = 6


class View(NamedTuple):
    points: Points
    viewpoint: Points


def _surface(parts: Sequence[Points]) -> MeshSurface:
    corners = np.concatenate(parts).reshape(-1, 3)
    return MeshSurface(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)))


def _direction(azimuth: np.ndarray | float, elevation: np.ndarray | float) -> Points:
    x, y, z = np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def _depth_frame(
    surface: MeshSurface,
    place: Points,
    ahead: Points,
    rng: Generator,
    *,
    pixels: int,
    noise: float,
    reach: float,
    half_width: float = 0.55,
) -> Points:
    """`noise` is relative to the range. It has a white and a blotchy part, and grazing rays return nothing."""
    steps = np.linspace(-half_width, half_width, pixels)
    right = np.cross(ahead, [0, 0, 1]) / np.linalg.norm(ahead[:2])
    rays = ahead + steps[:, None, None] * right + steps[pixels // 8 : -pixels // 8, None] * np.cross(right, ahead)
    blotches = 7 * gaussian_filter(rng.normal(size=rays.shape[:2]), 2).ravel()
    rays = (rays / np.linalg.norm(rays, axis=2, keepdims=True)).reshape(-1, 3)
    ranges, faces = surface.cast(np.tile(place, (len(rays), 1)), rays)
    is_hit = (ranges < reach) & (np.abs(np.vecdot(rays, surface.normals[faces])) > rng.uniform(0.05, 0.3))
    ranges *= 1 + noise * (rng.normal(size=len(rays)) + blotches) * np.sqrt(ranges / reach)
    return (place + rays * ranges[:, None])[is_hit]


def _warped(points: Points, viewpoint: Points, strain: float, rng: Generator) -> View:
    """As by an error of calibration or of tracking: smoothly, along the rays."""
    rays = points - viewpoint
    size = np.sqrt(np.square(rays).sum() / (len(rays) + 1)) + 1e-9
    return View(viewpoint + rays * (1 + strain * waves(rays, 1.5 * size, rng))[:, None], viewpoint)


def _room(pieces: Sequence[Points], rng: Generator) -> tuple[MeshSurface, Points]:
    """The furniture along the walls and about the floor, with the room's half length and width."""
    half, parts = rng.uniform(1.6, 3.2, 2), []
    for piece in pieces:
        wall, along = rng.integers(4), rng.uniform(-0.8, 0.8)
        against = placed(piece, along * half[wall % 2], half[1 - wall % 2] - piece[..., 1].max() - rng.uniform(0, 0.1))
        loose = placed(piece, *rng.uniform(-0.7, 0.7, 2) * half, 0, rng.uniform(0, 7))
        parts.append(placed(against, 0, 0, 0, wall * np.pi / 2) if rng.random() < 0.7 else loose)
    for wall in rng.integers(4, size=8):
        along, low, width, height, depth = rng.uniform([-1, 0, 0.2, 0.3, 0.04], [1, 1.6, 1.2, 1.4, 0.5])
        fitting = block(along * half[wall % 2], half[1 - wall % 2], width, depth**2 * 3, low, low + height)
        parts.append(placed(fitting, 0, 0, 0, wall * np.pi / 2))
    return _surface([block(0, 0, *2 * half, 0, 2.6), *parts]), half


def furnishing(rng: Generator) -> list[Points]:
    """Some pieces come several times, as chairs do."""
    return [piece for _ in range(rng.integers(4, 10)) for piece in [solids.furniture(rng)] * rng.choice([1, 1, 1, 3])]


def fused_room(rng: Generator, pieces: Sequence[Points] = ()) -> list[View]:
    """Each fragment is fused from a few depth frames, with a slight drift between them."""
    (surface, half), views = _room(pieces or furnishing(rng), rng), []
    heading, strain = rng.uniform(0, 7), rng.uniform(0.002, 0.012)
    for _ in range(VIEWS):
        place = np.append(rng.uniform(-0.5, 0.5, 2) * half, rng.uniform(1.2, 1.7))
        heading += rng.normal(0.45, 0.3)
        aims = np.linspace(0, rng.normal(0, [0.45, 0.2]), 3) + np.array([heading, rng.uniform(-0.7, -0.1)])
        frames = [
            _depth_frame(
                surface, place + rng.normal(0, 0.08, 3), _direction(*aim), rng, pixels=90, noise=0.002, reach=3.8
            )
            for aim in aims
        ]
        views.append(_warped(voxel_downsample(np.vstack(frames), 0.025), place, strain, rng))
    return views


def shelf(rng: Generator) -> list[View]:
    """Close-range depth frames, some of them very noisy, with holes and with points that fly between surfaces."""
    is_table = rng.random() < 0.3
    things = [placed(solids.small_thing(0.25, rng), *rng.uniform(-0.35, 0.35, 2), 0.5) for _ in range(7)]
    parts = [block(0, 0, 1.2, 0.9, 0.45, 0.5), *things] if is_table else [solids.shelves(1, 0.4, 1.1, 4, rng)]
    surface, noise, views = _surface(parts), np.exp(rng.uniform(-6.2, -4.3)), []
    for _ in range(VIEWS):
        ahead = _direction(np.pi / 2 + rng.normal(0, 0.45), rng.normal(-0.7 * is_table, 0.25))
        place = rng.normal([0, -0.1, 0.55], [0.12, 0, 0.1]) - rng.uniform(0.35, 0.65) * ahead
        points = _depth_frame(surface, place, ahead, rng, pixels=140, noise=noise, reach=1.0)
        flying = np.flatnonzero(np.linalg.norm(np.diff(points, axis=0), axis=1) > 0.04)[:: rng.choice([1, 9])]
        points[flying] += rng.random((len(flying), 1)) * (points[flying + 1] - points[flying])
        views.append(_warped(points[waves(points, 0.2, rng) < rng.uniform(0.5, 2)], place, noise, rng))
    return views


def box_on_floor(rng: Generator) -> list[View]:
    """Depth frames from all round a thing that looks the same from several sides, with little or nothing beside it."""
    length, height, stretch = rng.uniform([0.4, 0.4, 1], [0.9, 1.0, 1.6])
    body = block(0, 0, length, length * rng.choice([1, 1.1, stretch]), 0, height)
    parts = [block(0, 0, 20, 20, -1, 0), body if rng.random() < 0.85 else pole(0, 0, length / 2, 0, height)]
    for x, y in rng.uniform(-1.3, 1.3, (rng.choice([0, 0, 0, 1, 3]), 2)):
        parts.append(placed(solids.small_thing(0.4, rng), x, y))
    surface, noise, views = _surface(parts), rng.uniform(0.001, 0.006), []
    for azimuth in np.cumsum(rng.uniform(0.2, 1.2, VIEWS)):
        ahead = _direction(azimuth, rng.uniform(-0.85, -0.4))
        place = rng.normal([0, 0, height / 2], 0.12) - rng.uniform(1.2, 2) * ahead
        points = _depth_frame(surface, place, ahead, rng, pixels=130, noise=noise, reach=rng.uniform(2.5, 4))
        views.append(_warped(points, place, 1.5 * noise, rng))
    return views


def turntable(rng: Generator) -> list[View]:
    """Range images of a statue, from afar."""
    surface, views = _surface([solids.statue(rng)]), []
    distance, noise, pixels = rng.uniform(2, 8), np.exp(rng.uniform(-8.5, -5.8)), rng.integers(220, 480)
    for azimuth in np.cumsum(rng.uniform(0.4, 1.1, VIEWS)):
        ahead = _direction(azimuth, rng.normal(-0.05, 0.12))
        place = [0, 0, 0.55] - distance * ahead
        frame = _depth_frame(
            surface,
            place,
            ahead,
            rng,
            pixels=pixels,
            noise=noise / distance,
            reach=distance + 1,
            half_width=0.85 / distance,
        )
        views.append(View(frame, place))
    return views


def _landscape(half_width: float, trees: int, houses: int, rng: Generator) -> MeshSurface:
    """The strip within 7 m of the x axis is left as a road, with cars and posts along it."""
    ground, on_ground = terrain(half_width, rng.choice([0, 0.1, 1.0]) if half_width < 70 else 0.1, rng)
    parts, tallest, is_aligned = [ground], rng.uniform(10, 28), rng.random() < 0.6
    for x, y, z in on_ground(rng.uniform(-half_width, half_width, (trees, 2))):
        parts += [placed(solids.tree(tallest * rng.uniform(0.3, 1), rng, 60), x, y, z)] * bool(abs(y) > 7 or not houses)
    for x, y, z in on_ground(
        rng.uniform([-half_width, 17], [half_width, 45], (houses, 2)) * rng.choice([-1, 1], (houses, 2))
    ):
        parts.append(placed(solids.house(rng), x, y, z, rng.uniform(0, 7) * (not is_aligned)))
    for x, y, z in on_ground(
        rng.uniform([-half_width, 3], [half_width, 8], (houses, 2)) * rng.choice([-1, 1], (houses, 2))
    ):
        parts.append(placed(solids.car(rng), x, y, z) if y**2 < 36 else pole(x, y, 0.12, z, z + 6, sides=6))
    return _surface(parts)


def airborne(rng: Generator) -> list[View]:
    """Tiles of a forest or a village, from flight lines on either side."""
    is_forest, side = rng.random() < 0.6, rng.uniform(40, 75)
    surface, views = (
        _landscape(65, rng.integers(250, 700) if is_forest else rng.integers(80), 0 if is_forest else 22, rng),
        [],
    )
    for centre in rng.uniform(-0.38, 0.38, (VIEWS, 2)) * side:
        count, ray = int(np.exp(rng.uniform(8.4, 10))), np.append(rng.normal(0, 0.15, 2), -1)
        spots = centre + side * rng.uniform(-0.5, 0.5, (count, 2)) * [1, rng.uniform(0.6, 1)]
        origins, ray = np.pad(spots, ((0, 0), (0, 1))) - 60 * ray, ray / np.linalg.norm(ray)
        points = origins + ray * surface.cast(origins, np.tile(ray, (count, 1)))[0][:, None]
        points = points[np.isfinite(points[:, 0])]
        views.append(View(points + rng.normal(0, 0.04, points.shape), np.append(centre, 0) - 500 * ray))
    return views


def street(rng: Generator) -> list[View]:
    """Sweeps of a spinning LiDAR of 16 or 32 beams, or of a solid-state one that looks ahead."""
    surface, views = _landscape(110, rng.integers(10, 250), rng.integers(8, 40), rng), []
    beams, reach, step = rng.choice([0, 16, 32, 32]), rng.uniform(45, 100), rng.uniform(4, 22)
    for x in np.cumsum(rng.uniform(0.3, 1.3, VIEWS) * step) - 2.5 * step:
        place = np.array([x, rng.normal(0, 0.8), 1.9])
        if beams:
            rays = _direction(np.linspace(0, 2 * np.pi, 550)[:, None], np.linspace(-0.016 * beams, 0.2, beams))
        else:
            rays = _direction(rng.normal(0.3, 0.3) + rng.uniform(-0.6, 0.6, 9_000), rng.uniform(-0.3, 0.6, 9_000))
        rays = Rotation.from_rotvec(rng.normal(0, 0.02, 3)).apply(rays.reshape(-1, 3))
        ranges = surface.cast(np.tile(place, (len(rays), 1)), rays)[0] + rng.normal(0, 0.02, len(rays))
        views.append(_warped((place + rays * ranges[:, None])[ranges < reach], place, 0.002, rng))
    return views
