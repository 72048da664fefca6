"""Random parts about 200 mm long, and one-sided scans of them. Lengths are in millimetres."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from alignlab.core.poses import Points, Pose, make_pose
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface, dots

LENGTH = 200.0
NOISE = 0.02
WALLS = (1.0, 1.0, 1.5, 2.0, 3.0, 6.0)
SCANNER_DISTANCE = 500.0
# A scanner gets no return from a surface that it sees at a steeper angle than this.
MAX_INCIDENCE = np.radians(78)
_HOLE_SIDES = 24

# The centre's two coordinates, and the radius.
Hole = tuple[float, float, float]


def plate(outlines: Sequence[Points], holes: Sequence[Hole], thickness: float) -> Mesh:
    """Convex polygons that share their edges, less round holes, extruded from z = 0 into one closed solid."""
    angles = np.linspace(0, 2 * np.pi, _HOLE_SIDES, endpoint=False)
    circle, flat = np.column_stack([np.cos(angles), np.sin(angles)]), []
    for outline in outlines:
        own = [hole for hole in holes if Delaunay(outline).find_simplex(hole[:2]) >= 0]
        points = np.vstack([outline, *((x, y) + radius * circle for x, y, radius in own)])
        corners = points[Delaunay(points).simplices]
        for x, y, radius in own:
            corners = corners[np.linalg.norm(corners - (x, y), axis=2).max(axis=1) > 1.001 * radius]
        flat.append(corners)
    vertices, top = np.unique(np.vstack(flat).reshape(-1, 2), axis=0, return_inverse=True)
    top, count = top.reshape(-1, 3), len(vertices)
    edges = {(a, b) for triangle in top for a, b in pairwise([*triangle, triangle[0]])}
    rim = [(a, b) for a, b in sorted(edges) if (b, a) not in edges]
    sides = [face for a, b in rim for face in ((a, b, b + count), (a, b + count, a + count))]
    layers = [np.column_stack([vertices, np.full(count, height)]) for height in (0, thickness)]
    return Mesh(np.vstack(layers), np.vstack([top[:, ::-1], top + count, sides]))


def rectangle(left: float, right: float, bottom: float, top: float) -> Points:
    return np.array([[left, bottom], [right, bottom], [right, top], [left, top]], dtype=float)


def assembly(parts: Sequence[Mesh]) -> Mesh:
    """Solids side by side in one mesh, with the faces where they touch left inside it."""
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    triangles = [part.triangles + start for part, start in zip(parts, starts, strict=False)]
    return Mesh(np.vstack([part.vertices for part in parts]), np.vstack(triangles))


def bracket(rng: Generator, thickness: float | None = None) -> Mesh:
    """Sheet metal with one to three right-angled bends, either way, and holes in its flanges."""
    thickness, width = thickness or rng.choice(WALLS), rng.uniform(60, 140)
    flanges = rng.permutation([0.8 * LENGTH, *rng.uniform(30, 90, rng.integers(1, 4))])
    steps, turns, holes = [], [], []
    for flange in flanges:
        holes += _holes(rng, rectangle(sum(steps), sum(steps) + flange, 0, width), rng.integers(1, 3))
        steps += [flange, *[0.6 * thickness] * 4]
        turns += [rng.choice([-1, 1]) * np.pi / 10] * 5
    return _bent_sheet(np.array(steps[:-4]), np.array(turns[:-5]), width, holes, thickness)


def shell(rng: Generator) -> Mesh:
    """A thin panel whose curvature varies along it, with a few holes."""
    thickness, width, steps = rng.choice(WALLS), rng.uniform(80, 160), np.full(14, LENGTH / 12)
    strips = rng.choice(len(steps), 3, replace=False) * steps[0]
    holes = [hole for start in strips for hole in _holes(rng, rectangle(start, start + steps[0], 0, width), 1)]
    return _bent_sheet(steps, np.linspace(*rng.uniform(0.03, 0.3, 2), len(steps) - 1), width, holes, thickness)


def block(rng: Generator) -> Mesh:
    """A machined block with steps, pockets and bores."""
    xs, ys = (np.cumsum([0, *rng.dirichlet(np.full(3, 12)) * side]) for side in (LENGTH, rng.uniform(90, 150)))
    cells = [rectangle(*x, *y) for x, y in product(pairwise(xs), pairwise(ys))]
    heights = rng.choice(rng.uniform(15, 70, 3), len(cells))
    return assembly([plate([c], _holes(rng, c, rng.integers(2)), h) for c, h in zip(cells, heights, strict=True)])


def box(rng: Generator) -> Mesh:
    """A thin-walled enclosure without its lid, with holes in the floor and in some walls."""
    wall, sides = rng.choice(WALLS[:-1]), np.array([LENGTH, rng.uniform(90, 160), rng.uniform(30, 90)])
    panels = []
    for axis, is_far in ((2, False), (0, False), (0, True), (1, False), (1, True)):
        outline = rectangle(0, sides[axis - 2], 0, sides[axis - 1])
        vertices, triangles = plate([outline], _holes(rng, outline, rng.integers(axis == 2, 3)), wall)
        vertices[:, 2] += is_far * (sides[axis] - wall)
        panels.append(Mesh(np.roll(vertices, axis + 1, axis=1), triangles))
    return assembly(panels)


def flange(rng: Generator) -> Mesh:
    """A turned flange with a hub and a ring of bolts. One dowel hole is all that fixes its angle."""
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    circle, bolts = np.column_stack([np.cos(angles), np.sin(angles)]), rng.choice([4, 6, 8])
    holes = [(*(82 * place), 6.0) for place in circle[:: 96 // bolts]] + [(*(68 * circle[5]), rng.uniform(3, 6))]
    bore, thickness = (0.0, 0.0, rng.uniform(15, 30)), rng.uniform(4, 15)
    hub = plate([rng.uniform(38, 55) * circle], [bore], thickness + rng.uniform(10, 40))
    return assembly([plate([LENGTH / 2 * circle], [*holes, bore], thickness), hub])


FAMILIES: dict[str, Callable[[Generator], Mesh]] = {f.__name__: f for f in (bracket, block, box, shell, flange)}


def scan(mesh: Mesh, rng: Generator, rays: int = 240, noise: float = NOISE, *, on_bench: bool = False) -> Points:
    """What a pinhole scanner with `rays` squared beams sees from a random side, with Gaussian noise on each axis.

    Args:
        on_bench: Whether the beams that miss the part meet a plane that touches it from behind.
    """
    surface = MeshSurface(mesh)
    centre, axes = (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2, Rotation.random(rng=rng).as_matrix()
    scanner, across = centre - SCANNER_DISTANCE * axes[2], np.linspace(-0.52, 0.52, rays) * surface.size
    directions = np.column_stack([*map(np.ravel, np.meshgrid(across, across)), np.full(rays**2, SCANNER_DISTANCE)])
    directions = directions @ axes / np.linalg.norm(directions, axis=1, keepdims=True)
    ranges, _ = surface.cast(np.tile(scanner, (rays**2, 1)), directions)
    misses = directions[np.isnan(ranges) & on_bench]
    bench = scanner + misses * (((mesh.vertices - scanner) @ axes[2]).max() / (misses @ axes[2]))[:, None]
    directions, ranges = directions[~np.isnan(ranges)], ranges[~np.isnan(ranges)]
    points = scanner + ranges[:, None] * directions
    points = points[np.abs(dots(surface.normals[surface.closest(points)[1]], directions)) >= np.cos(MAX_INCIDENCE)]
    return np.vstack([points, bench]) + rng.normal(0, noise, (len(points) + len(bench), 3))


def random_pose(rng: Generator) -> Pose:
    return make_pose(Rotation.random(rng=rng).as_matrix(), rng.uniform(-LENGTH, LENGTH, 3))


def _holes(rng: Generator, within: Points, count: int) -> list[Hole]:
    """Holes at random places in a rectangle, each in its own part of the longer side."""
    low, sides = within[0], within[2] - within[0]
    part = np.where(np.arange(2) == sides.argmax(), sides / max(count, 1), sides)
    holes = []
    for number in range(count):
        radius = min(rng.uniform(3, 10), 0.3 * part.min())
        x, y = low + number * (part < sides) * part + rng.uniform(1.5 * radius, part - 1.5 * radius)
        holes.append((x, y, radius))
    return holes


def _bent_sheet(steps: Points, turns: Points, width: float, holes: Sequence[Hole], thickness: float) -> Mesh:
    """Flat strips of lengths `steps`, with a mitred turn of so many radians between each and the next."""
    stations = np.cumsum([0, *steps])
    vertices, triangles = plate([rectangle(*ends, 0, width) for ends in pairwise(stations)], holes, thickness)
    along, across, depth = vertices.T
    headings = np.exp(1j * np.cumsum([0, *turns]))
    mitres = 1j * np.array([headings[0], *headings[:-1] * (1 + 1j * np.tan(turns / 2)), headings[-1]])
    middle = np.interp(along, stations, np.cumsum([0, *steps * headings]))
    profile = middle + (depth - thickness / 2) * np.interp(along, stations, mitres)
    return Mesh(np.column_stack([profile.real, across, profile.imag]), triangles)
