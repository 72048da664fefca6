"""Laser scans of a yard, and terrains with heaps of known volumes. Lengths are in metres."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface
from benchmarks import parts

RANGE_NOISE = 0.001
STATIONS = np.array([[-5.0, -3.0, 1.6], [6.0, 2.0, 1.8]])
# The wall that can move is the face of this box towards the stations.
WALL_CENTRE, WALL_SIDES = np.array([0.0, 12.0]), (8.0, 0.3, 3.0)


def yard(seed: int, wall_shift: float = 0.0) -> Mesh:
    """Ground, buildings around it, and crates, columns and thin fences within."""
    rng = np.random.default_rng(seed)

    def box(centre: Points, sides: tuple[float, float, float], heading: float = 0.0, foot: float = 0.0) -> Mesh:
        outline = parts.rectangle(-sides[0] / 2, sides[0] / 2, -sides[1] / 2, sides[1] / 2)
        vertices, triangles = parts.plate([outline], [], sides[2])
        return Mesh(Rotation.from_euler("z", heading).apply(vertices) + np.array([*centre, foot]), triangles)

    bodies = [box(np.zeros(2), (90, 90, 1), foot=-1), box(WALL_CENTRE - [0, wall_shift], WALL_SIDES)]
    for angle in np.arange(6) * np.pi / 3:
        bodies.append(box(26 * np.array([np.cos(angle), np.sin(angle)]), (8, 16, rng.uniform(5, 12)), angle))
    kinds = [(1.5, 1.2, 1.1), (0.5, 0.5, 3.0), (4.0, 0.12, 2.0)]
    for number, place in enumerate(rng.uniform([-16, -16], [16, 8], (18, 2))):
        if np.linalg.norm(STATIONS[:, :2] - place, axis=1).min() > 3:
            bodies.append(box(place, kinds[number % 3], rng.uniform(0, np.pi)))
    return parts.assembly(bodies)


def station_scan(scene: Mesh, station: Points, beams: int, rng: Generator) -> Points:
    """From a levelled scanner that sweeps from 60 degrees down to the zenith, in the scene's frame."""
    rows = int(np.sqrt(beams / 2.4))
    azimuths = rng.uniform(0, 1) + np.linspace(0, 2 * np.pi, beams // rows, endpoint=False)
    azimuth, elevation = (each.ravel() for each in np.meshgrid(azimuths, np.radians(np.linspace(-60, 89, rows))))
    rays = np.column_stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    )
    ranges = MeshSurface(scene).cast(np.tile(station, (len(rays), 1)), rays)[0] + rng.normal(0, RANGE_NOISE, len(rays))
    return (station + ranges[:, None] * rays)[~np.isnan(ranges)]


def terrain(count: int, rng: Generator, heap: str = "", noise: float = 0.005) -> Points:
    """Rolling ground, 100 by 100 for a million points, with one of `HEAPS` in its middle."""
    side = np.sqrt(count) / 10
    places = rng.uniform(-side / 2, side / 2, (count, 2))
    heights = 0.6 * np.sin(places[:, 0] / 3) * np.cos(places[:, 1] / 4) + 0.1 * places[:, 0]
    heights += HEAPS[heap][0](np.linalg.norm(places, axis=1)) if heap else 0
    return np.column_stack([places, heights + rng.normal(0, noise, count)])


# The height by the distance from the middle, and the volume.
HEAPS = {
    "cone": (lambda radii: 3 * (1 - radii / 5).clip(min=0), np.pi * 25),
    "dome": (lambda radii: 0.5 * (1 - radii**2 / 36).clip(min=0), np.pi * 9),
    "block": (lambda radii: 1.5 * (radii < 5), np.pi * 37.5),
}
