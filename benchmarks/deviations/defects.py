"""Scans of good and of bad parts, in the frame of their models. Lengths are in millimetres."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from alignlab.core.poses import Points
from alignlab.inspection.outside import Solid
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.objects import mesh_cloud
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface
from benchmarks import parts

RAYS, MODEL_POINTS, STRAYS = 170, 120_000, 10


class Part(NamedTuple):
    """A scan without noise, and the model that it is checked against."""

    points: Points
    model: Mesh


class Spot(NamedTuple):
    """A good part's scan, the outward normals at its points, and the row of one in the middle of a smooth face."""

    part: Part
    normals: Points
    row: int

    @staticmethod
    def on(mesh: Mesh, rng: Generator) -> "Spot":
        points, surface = parts.scan(mesh, rng, RAYS, noise=0), MeshSurface(mesh)
        normals, rows = surface.normals[surface.closest(points)[1]], rng.choice(len(points), 100)
        patches = KDTree(points).query_ball_point(points[rows], 15)
        smoothness = [(normals[near] @ normals[row] > 0.98).sum() for row, near in zip(rows, patches, strict=True)]
        return Spot(Part(points, mesh), normals, rows[np.argmax(smoothness)])

    def displaced(self, amounts: Points) -> Part:
        """Along the normal at the spot."""
        return self.part._replace(points=self.part.points + np.outer(amounts, self.normals[self.row]))

    def within(self, radius: float) -> Points:
        """1 for the points on the spot's face within that radius, and 0 for the others."""
        gaps = np.linalg.norm(self.part.points - self.part.points[self.row], axis=1)
        return 1.0 * ((gaps < radius) & (self.normals @ self.normals[self.row] > 0.9))

    def rib(self, thickness: float, rng: Generator) -> Mesh:
        """A body 10 high and 24 long that stands on the spot."""
        normal = self.normals[self.row]
        frame = np.linalg.qr(np.column_stack([normal, rng.normal(size=(3, 2))])).Q[:, [1, 2, 0]]
        frame[:, 2] = normal
        frame[:, 0] *= np.linalg.det(frame)
        vertices, triangles = parts.plate([parts.rectangle(-12, 12, -thickness / 2, thickness / 2)], [], 10)
        return Mesh(vertices @ frame.T + self.part.points[self.row], triangles)


def dented(spot: Spot, size: float, rng: Generator) -> Part:
    """With a flat bottom and no sides. Half are as deep as a whole number of millimetres, as the walls are thick."""
    return spot.displaced(-(np.ceil(size) if rng.random() < 0.5 else size) * spot.within(rng.uniform(5, 12)))


def burred(spot: Spot, size: float, rng: Generator) -> Part:
    return spot.displaced(size * spot.within(rng.uniform(3, 5)))


def moved(spot: Spot, size: float, rng: Generator) -> Part:
    """The third of the scan that holds the spot."""
    gaps = np.linalg.norm(spot.part.points - spot.part.points[spot.row], axis=1)
    return spot.displaced(rng.choice([-size, size]) * (gaps < np.quantile(gaps, 1 / 3)))


def bowed(spot: Spot, size: float, rng: Generator) -> Part:
    offsets = spot.part.points - spot.part.points[spot.row]
    along = offsets @ np.linalg.eigh(np.cov(offsets.T)).eigenvectors[:, -1]
    return spot.displaced(-size * (1 - np.square(along / np.abs(along).max())))


def missing_rib(spot: Spot, size: float, rng: Generator) -> Part:
    return spot.part._replace(model=parts.assembly([spot.part.model, spot.rib(5, rng)]))


def missing_fin(spot: Spot, size: float, rng: Generator) -> Part:
    """A rib that is only 1 or 2 thick, which is about the spacing of the scan's points."""
    return spot.part._replace(model=parts.assembly([spot.part.model, spot.rib(rng.choice([1, 2]), rng)]))


def extra_rib(spot: Spot, size: float, rng: Generator) -> Part:
    rib = parts.scan(spot.rib(rng.choice([1, 2, 5]), rng), rng, 30, noise=0)
    return spot.part._replace(points=np.vstack([spot.part.points, rib]))


def unpunched(spot: Spot, size: float, rng: Generator) -> Part:
    """A plain plate, whose model has a hole."""
    outline, thickness = parts.rectangle(0, 160, 0, 90), rng.choice(parts.WALLS)
    hole = (rng.uniform(30, 130), rng.uniform(30, 60), rng.uniform(4, 10))
    return Part(_face_on(outline, thickness), parts.plate([outline], [hole], thickness))


def too_long(spot: Spot, size: float, rng: Generator) -> Part:
    thickness, model = rng.choice(parts.WALLS), parts.rectangle(0, 160, 0, 90)
    return Part(
        _face_on(parts.rectangle(0, 160 + rng.uniform(4, 30), 0, 90), thickness), parts.plate([model], [], thickness)
    )


DEFECTS: dict[str, Callable[[Spot, float, Generator], Part]] = {
    each.__name__.replace("_", " "): each
    for each in (dented, burred, moved, missing_rib, missing_fin, too_long, bowed, extra_rib, unpunched)
}
# These were first run after the choices were made.
KEPT_ASIDE = ("bowed", "extra rib", "unpunched")


def as_scanned(points: Points, tolerance: float, rng: Generator) -> Points:
    """With noise of a tenth of the tolerance, and a few returns from the air."""
    strays = points[rng.choice(len(points), STRAYS)] + rng.normal(0, 8, (STRAYS, 3))
    return np.vstack([points + rng.normal(0, tolerance / 10, points.shape), strays])


def as_target(model: Mesh, kind: str, tolerance: float, rng: Generator) -> Cloud | Points:
    """The mesh, or a cloud of its outside with as much noise as the scan has."""
    if kind == "mesh":
        return mesh_cloud(*model)
    points, surface = mesh_cloud(*model).surface_points(MODEL_POINTS), MeshSurface(model)
    points = points[~Solid(surface, patch_count=2).is_buried(points, surface.normals[surface.closest(points)[1]])]
    return points + rng.normal(0, tolerance / 10, points.shape)


def _face_on(outline: Points, height: float) -> Points:
    xs, ys = (np.arange(0.5, side, 1.1) for side in outline[2])
    return np.stack(np.meshgrid(xs, ys, [height]), axis=-1).reshape(-1, 3)
