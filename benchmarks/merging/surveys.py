"""Generated laser surveys: levelled stations, ray-cast in scenes of prisms, with 1 mm of noise along each ray."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points, Pose, Poses, invert_pose, make_pose
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface

NOISE, TRIPOD = 0.001, 1.55
_LOWEST_ELEVATION = np.radians(-55)


class Scene(NamedTuple):
    """Arrays of triangles (n, 3, 3), the stations' places on the ground, and the scanner's reach."""

    parts: list[Points]
    places: Points
    reach: float


class Survey(NamedTuple):
    """Each scan in its scanner's frame, with its pose in the scene."""

    scans: list[Points]
    poses: Poses

    def errors(self, poses: Poses, groups: np.ndarray) -> Points:
        """How far each station is from its true place beside the first of its group."""
        firsts = np.unique(groups, return_index=True)[1][groups]
        found, true = (invert_pose(each[firsts]) @ each for each in (poses, self.poses))
        return np.linalg.norm((found - true)[:, :3, 3], axis=1)

    def rough_poses(self, rng: Generator) -> list[Pose]:
        """Each 5 cm and 0.5 degrees off."""
        axes, shifts = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in rng.normal(size=(2, len(self.poses), 3)))
        return list(self.poses @ make_pose(Rotation.from_rotvec(0.5 * axes, degrees=True).as_matrix(), 0.05 * shifts))


def prism(outline: np.ndarray, low: float, high: float) -> Points:
    """Upright, over a convex outline given as complex numbers."""
    below, above = (np.column_stack([outline.real, outline.imag, np.full(len(outline), z)]) for z in (low, high))
    after = np.roll(np.arange(len(outline)), -1)
    sides = [(below, below[after], above), (above, below[after], above[after])]
    caps = [(ring[[0] * (len(ring) - 2)], ring[1:-1], ring[2:]) for ring in (below, above)]
    return np.concatenate([np.stack(corners, axis=1) for corners in sides + caps])


def block(x: float, y: float, length: float, width: float, low: float, high: float, heading: float = 0) -> Points:
    corners = np.array([-1, 1, 1, -1]) * length / 2 + np.array([-1j, -1j, 1j, 1j]) * width / 2
    return prism(complex(x, y) + corners * np.exp(1j * heading), low, high)


def pole(x: float, y: float, radius: float, low: float, high: float, sides: int = 32) -> Points:
    return prism(complex(x, y) + radius * np.exp(2j * np.pi * np.arange(sides) / sides), low, high)


def terrain(half_width: float, relief: float, rng: Generator) -> tuple[Points, Callable[[Points], Points]]:
    """Gentle hills, and a function that puts places (n, 2) on them."""
    centres, heights = rng.uniform(-half_width, half_width, (60, 2)), rng.normal(0, relief, 60)

    def on_ground(places: Points) -> Points:
        return np.column_stack([places, np.exp(-np.square(places[:, None] - centres).sum(axis=2) / 150) @ heights])

    corners = on_ground(rng.uniform(-half_width, half_width, (9_000, 2)))
    return corners[Delaunay(corners[:, :2]).simplices], on_ground


def yard(rng: Generator) -> Scene:
    ground, on_ground = terrain(70, 0.15, rng)
    parts = [ground]
    for angle in np.linspace(0, 2 * np.pi, 7)[:-1] + rng.uniform(0, 0.5, 6):
        centre, (length, width, height) = 31 * np.exp(1j * angle), rng.uniform([8, 12, 5], [12, 22, 14])
        parts.append(block(centre.real, centre.imag, length, width, -2, height, angle))
        for along, level in rng.uniform([-0.4, 1], [0.4, 4], (6, 2)):
            place = centre + (-length / 2 + 1j * along * width) * np.exp(1j * angle)
            parts.append(block(place.real, place.imag, 1, 1.4, level, level + 0.8, angle))
    places = 14 * np.exp(1j * (np.arange(6) + rng.uniform(0, 0.5, 6)))
    parts += [block(*rng.uniform(-7, 7, 2), 6, 2.4, -1, 2.6, rng.uniform(0, 3)) for _ in range(3)]
    return Scene(parts, on_ground(np.column_stack([places.real, places.imag])), 70)


def car_park(rng: Generator, bays: int = 10) -> Scene:
    """Identical bays, so that only the cars and the far ends tell them apart."""
    length = 7.5 * bays
    parts = [block(length / 2, 0, length, 30, 0, 2.7)]
    for x in 7.5 * np.arange(1, bays):
        parts += [block(x, y, 0.45, 0.45, 0, 2.7) for y in (-7.5, 0, 7.5)] + [block(x, 0, 0.45, 30, 2.35, 2.7)]
    slots = [(x, y) for x in 2.5 * np.arange(3 * bays) + 1.25 for y in (-12, -2.7, 12) if rng.random() < 0.3]
    parts += [block(x, y, 1.75, rng.uniform(4, 4.7), 0.2, rng.uniform(1.3, 1.9), rng.normal(0, 0.03)) for x, y in slots]
    along = np.arange(5, length - 5, 12)
    return Scene(
        parts, np.column_stack([along, 0 * along + 4, 0 * along]) + rng.normal(0, [0.7, 0.5, 0], (len(along), 3)), 45
    )


def offices(rng: Generator) -> Scene:
    """Identical rooms off a corridor, with walls of 12 cm. A station stands in each room, and before each door."""
    parts, places = [block(7.5, 1.5, 15, 7, 0, 2.8)], []
    for x in (0, 5, 10):
        parts += [block(x + 0.75, 0, 1.5, 0.12, 0, 2.8), block(x + 3.75, 0, 2.5, 0.12, 0, 2.8)]
        parts += [block(x + 2, 0, 1, 0.12, 2.1, 2.8), block(x + 5, 2.5, 0.12, 5, 0, 2.8)]
        for u, v, *sides in rng.uniform([0.6, 3.3, 0.4, 0.4, 0.5], [4.4, 4.4, 1.2, 1, 1.9], (4, 5)):
            parts.append(block(x + u, v, sides[0], sides[1], 0, sides[2], rng.uniform(0, 1.5)))
        parts.append(block(x + rng.uniform(0.5, 4.5), -1.85, rng.uniform(0.4, 1), 0.3, 0, rng.uniform(0.8, 2)))
        places += [(x + 2, -0.9, 0), (x + 2.1, 1.3, 0)]
    return Scene(parts, np.array(places) + rng.normal(0, [0.15, 0.1, 0], (6, 3)), 30)


def tunnel(rng: Generator) -> Scene:
    """A round lining with a floor and a kerb. Only a few boxes on the walls fix a station's place along it."""
    lining = pole(0, 1.8, 3.6, -150, 250, sides=120)[..., [2, 0, 1]]
    parts = [lining, block(50, 0, 400, 8, -1, 0), block(50, -2.9, 400, 1, 0, 0.3)]
    for x in np.cumsum(rng.uniform(4, 11, 30)) - 60:
        low, side = rng.uniform(0.8, 2.2), rng.choice([-3.3, 3.3])
        parts.append(block(x, side, rng.uniform(0.4, 1), 0.9, low, low + rng.uniform(0.5, 1)))
    return Scene(parts, np.column_stack([14 * np.arange(6), rng.normal(0, 0.4, 6), np.zeros(6)]), 55)


def wood(rng: Generator) -> Scene:
    ground, on_ground = terrain(55, 0.8, rng)
    parts, places = [ground], np.array([(0, 0), (10, 2), (3, 10), (-9, 4), (-2, -10)]) + rng.normal(size=(5, 2))
    for x, y, z in on_ground(rng.uniform(-42, 42, (400, 2))):
        if np.hypot(*(places - (x, y)).T).min() > 2:
            top = z + rng.uniform(12, 20)
            parts.append(pole(x, y, rng.uniform(0.1, 0.3), z - 1, top))
            parts.append(rng.normal((x, y, top - 2), (1.3, 1.3, 2), (300, 1, 3)) + rng.normal(0, 0.15, (300, 3, 3)))
            parts.append(rng.normal((x, y + 1, z + 0.5), 0.3, (120, 1, 3)) + rng.normal(0, 0.04, (120, 3, 3)))
    return Scene(parts, on_ground(places), 45)


SCENES = {"yard": yard, "car park": car_park, "offices": offices, "tunnel": tunnel, "wood": wood}


def scanned(scene: Scene, rays: int, rng: Generator) -> Survey:
    """With about so many rays from each station, on a grid of azimuths and elevations."""
    corners = np.concatenate(scene.parts).reshape(-1, 3)
    surface = MeshSurface(Mesh(corners, np.arange(len(corners)).reshape(-1, 3)))
    step = np.sqrt(2 * np.pi * (np.pi / 2 - _LOWEST_ELEVATION) / rays)
    grid = np.meshgrid(np.arange(_LOWEST_ELEVATION, np.pi / 2, step), np.arange(0, 2 * np.pi, step))
    elevations, azimuths = map(np.ravel, grid)
    directions = np.column_stack(
        [np.cos(elevations) * np.cos(azimuths), np.cos(elevations) * np.sin(azimuths), np.sin(elevations)]
    )
    headings = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi, (len(scene.places), 1))).as_matrix()
    poses, scans = make_pose(headings, scene.places + np.array([0, 0, TRIPOD])), []
    for pose in poses:
        ranges, _ = surface.cast(np.tile(pose[:3, 3], (len(directions), 1)), directions @ pose[:3, :3].T)
        is_hit = ranges < scene.reach
        scans.append(directions[is_hit] * rng.normal(ranges[is_hit], NOISE)[:, None])
    return Survey(scans, poses)
