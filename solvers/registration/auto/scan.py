"""The one type for a cloud or a mesh, and its preprocessing: outlier removal, a canonical frame, and downsampling."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, apply_pose, make_pose, rms_radius
from alignlab.solvers.registration.auto.detail import MAX_POINTS, MAX_STATION_POINTS, Detail
from alignlab.solvers.registration.auto.level import Level
from alignlab.solvers.registration.auto.settings import Settings
from alignlab.solvers.registration.geometry.axes import fit_axes
from alignlab.solvers.registration.geometry.downsample import subsample, voxel_downsample_to
from alignlab.solvers.registration.geometry.mesh import Mesh, MeshSurface
from alignlab.solvers.registration.geometry.panorama import find_station
from alignlab.solvers.registration.geometry.patches import CloudSurface, quick_tree
from alignlab.solvers.registration.geometry.se3 import PoseMetric
from alignlab.solvers.registration.geometry.surface import Surface
from alignlab.solvers.registration.geometry.surfels import Surfels, make_surfels
from alignlab.solvers.registration.geometry.texture import Paint, Texture
from alignlab.solvers.registration.geometry.thin_walls import two_layer_fraction
from alignlab.solvers.registration.geometry.visibility import find_view


class Scan:
    """A cloud, with all that depends on it alone.

    What is derived from the points is kept in *local* coordinates: those of the cloud's principal axes, with its radius
    as the unit. So little depends on the pose or the unit that the cloud came in.

    Attributes:
        frame: The rigid pose from the principal axes to the input coordinates.
        radius: The RMS radius of the fine voxels, in the input's units.
        subsample: A few thousand of the points, without duplicates or far outliers; local.
        distinct_count: How many different points there are: exact for a small cloud, an estimate otherwise.
        fine: The centroids of fine voxels, without far outliers; local.
        voxel: The size of the voxels of the coarsest level; local.
        view: Where the cloud was seen from; local.
        is_station: Whether it is the panorama of one laser station, which then stood at the view's viewpoint.
        paint: A sample of its points with their colours, if it has any; local.
        up: The z axis of the coordinates that it came in; local.
    """

    def __init__(
        self,
        points: Points,
        settings: Settings,
        seed: int,
        viewpoint: Points | None = None,
        mesh: Mesh | None = None,
        paint: Paint | None = None,
        to_stored: NDArray[np.float64] | None = None,
    ) -> None:
        """With a mesh, the points are samples of it by area. `to_stored` undoes any rotation since they were read."""
        self._points, self._mesh, self._transform, self.settings, self.seed = points, mesh, np.eye(4), settings, seed
        rng, few_points = np.random.default_rng(seed), settings.subsample_points
        many = subsample(points, settings.max_raw_points, rng)
        few = _distinct(subsample(many, few_points, rng))
        # Scanners write the same placeholder point for every ray without a return, and it may be most of the file.
        if len(few) < 0.95 * min(len(many), few_points):
            self._points = _distinct(points)
            many = subsample(self._points, settings.max_raw_points, rng)
            few = subsample(many, few_points, rng)
        self.distinct_count = len(few) if len(many) <= few_points else len(many)
        distances = np.linalg.norm(few - _central_point(few), axis=1)
        limit = settings.outlier_distance * np.sort(distances)[len(few) * 9 // 10]

        self.frame, variances = fit_axes(few := few[distances <= limit])
        centred = (many - self.frame[:3, 3]) @ self.frame[:3, :3]
        near = np.einsum("ij,ij->i", centred, centred) <= limit**2
        min_voxel = settings.min_fine_voxel * np.sqrt(variances.sum())
        fine, fine_voxel = voxel_downsample_to(
            centred if near.all() else centred[near], settings.fine_points, min_voxel
        )
        self.radius = rms_radius(fine)
        self.fine, self._fine_voxel, self.subsample = fine / self.radius, fine_voxel / self.radius, self.to_local(few)

        voxels, self.voxel = voxel_downsample_to(self.fine, settings.level_points, settings.min_level_voxel)
        surfels = self.surfels_of(voxels, rng)
        self._stored_axes = self.frame[:3, :3] if to_stored is None else to_stored @ self.frame[:3, :3]
        stated = None if viewpoint is None else self.to_local(viewpoint)
        self.up, station = self._stored_axes[2], None
        if not mesh and len(many) >= settings.min_station_points and settings.runs("stations"):
            station = find_station(
                self.sample(settings.min_station_points), stated, self.to_local(np.zeros(3)), self.up
            )
        self.is_station = station is not None
        self.view = find_view(surfels, rng, stated if station is None else station)
        self._levels = {0: Level.of(surfels, self.view, settings, rng)}
        self.paint = paint and paint._replace(points=self.to_local(paint.points).astype(np.float32))
        self._textures: dict[tuple[str, int], Texture] = {}

    def to_local(self, points: Points) -> Points:
        return (points - self.frame[:3, 3]) @ self.frame[:3, :3] / self.radius

    def to_input(self, points: Points) -> Points:
        return apply_pose(self.frame, self.radius * points)

    def level(self, voxel: float = np.inf) -> Level:
        """The cloud at about this local voxel size, if that is finer than its own. Each level is made once."""
        settings, growth = self.settings, self.settings.wide_size_ratio
        if (number := self._level_number(voxel)) not in self._levels:
            rng, size = np.random.default_rng([self.seed, number]), self.voxel * 2 ** (-number / 2)
            voxels, _ = voxel_downsample_to(self.fine, int(growth * settings.level_points), size)
            self._levels[number] = Level.of(self.surfels_of(voxels, rng), self.view, settings, rng)
        return self._levels[number]

    def texture(self, name: str, voxel: float = np.inf) -> Texture:
        """That of one of the `paint`'s channels on a level."""
        if (key := (name, self._level_number(voxel))) not in self._textures:
            assert self.paint
            surfels, (points, channels) = self.level(voxel).surfels, self.paint
            self._textures[key] = Texture.of(surfels, points.astype(float), channels[name])
        return self._textures[key]

    def _level_number(self, voxel: float) -> int:
        return int(2 * np.log2(np.clip(self.voxel / voxel, 1, self.settings.wide_size_ratio)) + 0.25)

    def surfels_of(self, points: Points, rng: np.random.Generator, **grid: Any) -> Surfels:
        count, limit = self.settings.normal_neighbours, self.settings.outlier_distance
        return make_surfels(points, rng, neighbour_count=count, isolation_limit=limit, **grid)

    def sample(self, count: int) -> Points:
        """At most so many of the raw points, in random order; local."""
        rows = np.random.default_rng(self.seed).choice(len(self.points), min(count, len(self.points)), replace=False)
        return self.to_local(self.points[rows])

    def surface(self) -> Surface:
        """For exact distances, in the input coordinates: the mesh's triangles, or else patches on the raw points."""
        return MeshSurface(self.mesh) if self.mesh else CloudSurface(self.tree)

    def part(self, points: Points) -> "Scan":
        """Some of the raw points as a scan of their own."""
        viewpoint = self.to_input(self.view.viewpoint) if self.view.is_known else None
        paint = self.paint and self.paint._replace(points=self.to_input(self.paint.points.astype(float)))
        to_stored = self._stored_axes @ self.frame[:3, :3].T
        return Scan(points, self.settings, self.seed, viewpoint, paint=paint, to_stored=to_stored)

    def transformed(self, similarity: Pose) -> "Scan":
        """The scan with its input coordinates moved or scaled. That takes no time, since local ones do not change."""
        scan, factor = copy(self), np.cbrt(np.linalg.det(similarity))
        scan._transform, scan.radius = similarity @ self._transform, factor * self.radius
        scan.frame = similarity @ self.frame @ np.diag([1 / factor] * 3 + [1])
        for name in ("points", "mesh", "tree", "metric", "coarse", "keypoints"):
            vars(scan).pop(name, None)
        return scan

    def scaled(self, factor: float) -> "Scan":
        return self.transformed(make_pose(factor * np.eye(3), np.zeros(3)))

    def thinned(self) -> "Scan":
        """A scan of a few megabytes, with its `detail`. It keeps few raw points, unless it has thin walls."""
        kept: Any = self.detail.points if self.detail else self.fine
        kept = self.sample(self.settings.max_raw_points) if self.has_thin_walls else kept
        scan = self.transformed(np.eye(4))
        scan._points, scan._mesh, scan._transform = kept, None, self.frame @ np.diag([self.radius] * 3 + [1])
        return scan

    @cached_property
    def detail(self) -> Detail | None:
        """What the raw points hold beyond the fine voxels; None if they are too few or too rough to hold more."""
        is_dense = self.distinct_count >= max(self.settings.min_station_points, 2 * len(self.fine))
        return self._detail(self._fine_voxel) if is_dense else None

    def beside(self, other: "Scan") -> "Scan":
        """A small scan may be rough for its own voxels, and yet hold detail that those of a larger one would lose."""
        voxel = other._fine_voxel * other.radius / self.radius
        if self.detail or not other.detail or voxel < 2 * self._fine_voxel:
            return self
        scan = copy(self)
        scan.detail = self._detail(voxel) if len(self.points) >= self.settings.min_dense_points else None
        return scan

    def _detail(self, voxel: float) -> Detail | None:
        """If the points are smooth enough for this local voxel size."""
        if not self.settings.runs("facets"):
            return None
        count = MAX_STATION_POINTS if self.is_station else MAX_POINTS
        points = self.to_local(subsample(self.points, count, np.random.default_rng(self.seed)))
        viewpoint, axes = (
            self.view.viewpoint if self.view.is_known else None,
            self._stored_axes if self.is_station else None,
        )
        max_noise, rng = self.settings.max_facet_noise * voxel, np.random.default_rng(self.seed)
        return Detail.of(points, self._fine_voxel, max_noise, viewpoint, axes, rng)

    @cached_property
    def points(self) -> Points:
        """The raw points, in the input coordinates. Where many are repeats, they are left out."""
        return self._points if (self._transform == np.eye(4)).all() else apply_pose(self._transform, self._points)

    @cached_property
    def mesh(self) -> Mesh | None:
        return self._mesh and self._mesh._replace(vertices=apply_pose(self._transform, self._mesh.vertices))

    @cached_property
    def tree(self) -> KDTree:
        return quick_tree(self.points)

    @cached_property
    def has_thin_walls(self) -> bool:
        settings = self.settings
        if len(self._points) < settings.min_dense_points or self.is_station:
            return False
        fraction = two_layer_fraction(self.sample(settings.exact_points))
        return fraction >= settings.min_wall_fraction and settings.runs("thin_walls")

    @property
    def is_bare(self) -> bool:
        """Whether its main planes hold nearly all of it, as they do in any view of a box on a floor."""
        return self.level().relief < self.settings.min_relief

    @cached_property
    def metric(self) -> PoseMetric:
        """The distance between two poses of its input coordinates, in its radii."""
        return PoseMetric(fit_axes(self.to_input(self.level().surfels.points)))

    @cached_property
    def coarse(self) -> Level:
        """The coarsest level, along the principal axes but in the input's units."""
        return self.level().scaled(self.radius)

    @cached_property
    def keypoints(self) -> Points:
        """A fixed number of its points, drawn in favour of the distinctive. They repeat if it has too few."""
        return self.coarse.surfels.points[np.resize(self.coarse.order, self.settings.keypoints)]


def _central_point(points: Points) -> Points:
    """The point nearest to the coordinate-wise median, which outliers cannot move."""
    return points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]


def _distinct(points: Points) -> Points:
    """The same rows as `np.unique(points, axis=0)`, which takes over twice as long."""
    ordered = points[np.lexsort(points.T)]
    return ordered[np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])]
