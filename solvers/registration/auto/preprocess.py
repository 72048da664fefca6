"""Preprocessing: outlier removal, a canonical frame and scale, voxel downsampling and normals."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, Poses, invert_pose, make_pose, nearest_rotation, rms_radius
from alignlab.solvers.registration.auto.settings import SETTINGS, IcpSchedule
from alignlab.solvers.registration.geometry.axes import fit_axes
from alignlab.solvers.registration.geometry.downsample import subsample, voxel_downsample_to
from alignlab.solvers.registration.geometry.point_to_plane import robust_icp
from alignlab.solvers.registration.geometry.se3 import PoseMetric
from alignlab.solvers.registration.geometry.surface import make_surface


class PreparedCloud:
    """One cloud, downsampled in the frame of its own principal axes, so that little depends on the pose it came in.

    Attributes:
        raw: The input points.
        subsample: A few thousand of those, without duplicates or far outliers.
        distinct_count: How many different points there are: exact for a small cloud, an estimate otherwise.
        frame: The pose from the principal axes' frame to the input coordinates.
        fine: The centroids of fine voxels, in that frame and the input's units, without far outliers.
        radius: The RMS radius of `fine`.
    """

    def __init__(self, cloud: Points, rng: np.random.Generator) -> None:
        self.raw = cloud
        many = subsample(cloud, SETTINGS.max_raw_points, rng)
        few = _distinct(subsample(many, SETTINGS.subsample_points, rng))
        # Scanners write the same placeholder point for every ray without a return, and it may be most of the file.
        if len(few) < min(len(many), SETTINGS.subsample_points) // 2:
            many = subsample(_distinct(cloud), SETTINGS.max_raw_points, rng)
            few = subsample(many, SETTINGS.subsample_points, rng)
        distances = np.linalg.norm(few - _central_point(few), axis=1)
        limit = SETTINGS.outlier_distance * np.sort(distances)[len(few) * 9 // 10]
        self.subsample = few[distances <= limit]
        self.distinct_count = len(few) if len(many) <= SETTINGS.subsample_points else len(many)

        self.frame, variances = fit_axes(self.subsample)
        local = (many - self.frame[:3, 3]) @ self.frame[:3, :3]
        near = np.einsum("ij,ij->i", local, local) <= limit**2
        min_voxel = SETTINGS.min_fine_voxel * np.sqrt(variances.sum())
        self.fine, _ = voxel_downsample_to(local if near.all() else local[near], SETTINGS.fine_points, min_voxel)
        self.radius = rms_radius(self.fine)

    @cached_property
    def tree(self) -> KDTree:
        """A k-d tree of the raw points. It gets few queries, so its options favour a quick build."""
        return KDTree(self.raw, leafsize=64, balanced_tree=False, compact_nodes=False)


class Pair:
    """Two clouds at the resolution of the search, in *working* coordinates.

    Those are each cloud's principal axes, with the smaller cloud's radius as the unit. The smaller cloud is `moving`
    and the larger `fixed`, whichever is the source. A working pose puts `moving` onto `fixed`; an input pose puts the
    user's source onto the user's target.

    Attributes:
        source, target; small, large: The two prepared clouds, by role and by size.
        moving, fixed: Their surfaces.
        moving_axes, fixed_axes: The surfaces' principal axes.
        unit: The working unit of length, in the input's units.
        spacing: The point spacing of the sparser surface, which is the finest detail that the search sees.
        metric: The distance between working poses, in radii.
        is_full_resolution: Whether downsampling left nearly all points as they were.
    """

    def __init__(self, source: PreparedCloud, target: PreparedCloud, rng: np.random.Generator) -> None:
        self.source, self.target = source, target
        self._swapped = source.radius > target.radius
        self.small, self.large = (target, source) if self._swapped else (source, target)
        self.unit = self.small.radius
        small, large = self.small.fine / self.unit, self.large.fine / self.unit
        small, voxel = voxel_downsample_to(small, SETTINGS.working_points, SETTINGS.min_working_voxel)
        large, _ = voxel_downsample_to(large, SETTINGS.larger_working_points, voxel)
        self.moving, self.fixed = (
            make_surface(
                points, rng, neighbour_count=SETTINGS.normal_neighbours, isolation_limit=SETTINGS.isolation_limit
            )
            for points in (small, large)
        )
        self.moving_axes, self.fixed_axes = fit_axes(self.moving.points), fit_axes(self.fixed.points)
        self.metric = PoseMetric(self.moving_axes)
        self.spacing = max(self.moving.spacing, self.fixed.spacing)
        distinct_count = source.distinct_count + target.distinct_count
        self.is_full_resolution = len(small) + len(large) >= SETTINGS.full_resolution_fraction * distinct_count

    def to_working(self, pose: Pose) -> Pose:
        local = invert_pose(self.target.frame) @ pose @ self.source.frame
        local = make_pose(nearest_rotation(local[:3, :3]), local[:3, 3] / self.unit)
        return invert_pose(local) if self._swapped else local

    def to_input(self, pose: Pose) -> Pose:
        local = make_pose(nearest_rotation(pose[:3, :3]), pose[:3, 3] * self.unit)
        return self.target.frame @ (invert_pose(local) if self._swapped else local) @ invert_pose(self.source.frame)

    def distance(self, first: Pose, second: Pose) -> float:
        """Between two working poses, in radii."""
        return float(self.metric.distances(first[None], second)[0])

    def icp(self, poses: Poses, schedule: IcpSchedule, *, freeze_degenerate: bool = False) -> Poses:
        """Robust ICP from each working pose. `freeze_degenerate` stops it sliding where the surfaces allow that."""
        return robust_icp(
            self.moving,
            self.fixed,
            poses,
            kernel_scales=[self.spacing * scale for scale in schedule.kernel_scales],
            samples=schedule.samples,
            point_to_point_weight=schedule.point_to_point_weight,
            two_way=schedule.two_way,
            degeneracy_threshold=SETTINGS.degeneracy_threshold if freeze_degenerate else 0.0,
        )


def size_ratio(first: PreparedCloud, second: PreparedCloud) -> float:
    """The larger radius over the smaller."""
    return max(first.radius, second.radius) / min(first.radius, second.radius)


def sizes_differ_widely(first: PreparedCloud, second: PreparedCloud) -> bool:
    return size_ratio(first, second) > SETTINGS.wide_size_ratio


def _central_point(points: Points) -> Points:
    """The point nearest to the coordinate-wise median, which outliers cannot move."""
    return points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]


def _distinct(points: Points) -> Points:
    """The same rows as `np.unique(points, axis=0)`, which takes over twice as long."""
    ordered = points[np.lexsort(points.T)]
    return ordered[np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])]
