"""Two scans in the coordinates that every later stage works in, and the fitting of a pose between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from alignlab.core.errors import InputError
from alignlab.core.poses import Points, Pose, Poses, apply_pose, invert_pose, make_pose, nearest_rotation
from alignlab.solvers.registration.auto.scan import Scan
from alignlab.solvers.registration.auto.settings import IcpSchedule, Settings
from alignlab.solvers.registration.geometry.axes import fit_axes
from alignlab.solvers.registration.geometry.checks import checked_cloud
from alignlab.solvers.registration.geometry.correspondences import point_to_plane
from alignlab.solvers.registration.geometry.gauss_newton import Motions, NormalEquations, Residual, gauss_newton
from alignlab.solvers.registration.geometry.photometric import TexturedPair
from alignlab.solvers.registration.geometry.se3 import PoseMetric, levelled
from alignlab.solvers.registration.geometry.surface import Projection, Surface

# A `Residual` that is told which problem it is part of.
ProblemResidual = Callable[["Problem", Poses, float], NormalEquations]


class Problem:
    """One scan is *moving* and the other *fixed*, whichever is the source.

    *Working* coordinates are each scan's principal axes, with the moving scan's radius as the unit. A working pose puts
    the moving scan onto the fixed one; an input pose puts the user's source onto the user's target.

    Attributes:
        scans, levels: The moving and the fixed scan, and the two at the resolution of the search.
        moving, fixed; moving_axes, fixed_axes: Those levels' surfels, and their principal axes.
        unit: The working unit of length, in the input's units.
        size_ratio: The larger radius over the smaller.
        spacing: The point spacing of the sparser level, which is the finest detail that the search sees.
        metric, motions: The distance between working poses, in radii; and the motions that fits may make.
        is_full_resolution: Whether downsampling left nearly all points as they were.
    """

    def __init__(
        self,
        source: Scan,
        target: Scan,
        settings: Settings,
        residuals: Sequence[ProblemResidual] = (),
        *,
        swapped: bool | None = None,
        max_voxel_ratio: float = 1,
    ) -> None:
        """Args:
        residuals: Further terms for every fit.
        swapped: Whether the target moves. By default the smaller scan does.
        max_voxel_ratio: The fixed scan gets a finer level if its voxels are over this many times the moving one's.
        """
        self.source, self.target, self.settings, self.residuals = source, target, settings, residuals
        self.swapped = source.radius > target.radius if swapped is None else swapped
        self.scans = moving, fixed = (target, source) if self.swapped else (source, target)
        self.unit, ratio = moving.radius, fixed.radius / moving.radius
        self.size_ratio = max(ratio, 1 / ratio)
        self._fixed_voxel = max_voxel_ratio * moving.voxel / ratio
        self.levels = moving.level(), fixed.level(self._fixed_voxel).scaled(ratio)
        self.moving, self.fixed = (level.surfels for level in self.levels)
        self._keypoints = self.levels[0].keypoints
        self.moving_axes, self.fixed_axes = fit_axes(self.moving.points), fit_axes(self.fixed.points)
        self.spacing = max(self.moving.spacing, self.fixed.spacing)
        self.metric = PoseMetric(self.moving_axes)
        self.motions = Motions.rigid(self.moving.points, self.moving.spacing, moving.up if settings.level else None)
        kept = (len(self.moving.points) + len(self.fixed.points)) / (source.distinct_count + target.distinct_count)
        self.is_full_resolution = kept >= settings.full_resolution_fraction

    def between(self, moving: Scan, fixed: Scan, *, keep_roles: bool = False) -> "Problem":
        """The same problem, with other scans in the same input coordinates in the place of `scans`."""
        source, target = (fixed, moving) if self.swapped else (moving, fixed)
        return Problem(source, target, self.settings, self.residuals, swapped=self.swapped if keep_roles else None)

    def onto(self, fixed: Scan) -> "Problem":
        """The same problem, with this one of its scans as the fixed one."""
        if fixed is self.scans[1]:
            return self
        return Problem(self.source, self.target, self.settings, self.residuals, swapped=not self.swapped)

    def kept_level(self) -> "Problem":
        return Problem(
            self.source, self.target, replace(self.settings, level=True), self.residuals, swapped=self.swapped
        )

    @cached_property
    def onto_denser(self) -> "Problem":
        """Raw points are matched from the cloud that has fewer to the one that has more."""
        return self.onto(max(self.target, self.source, key=lambda scan: len(scan.points)))

    @cached_property
    def channel(self) -> str | None:
        """The name of the first kind of paint that both scans have: their colour, or else their intensity."""
        first, second = (scan.paint.channels if scan.paint else {} for scan in self.scans)
        shared = [name for name in first if name in second and first[name].shape[1] == second[name].shape[1]]
        return shared[0] if shared and self.settings.runs("colour") else None

    @cached_property
    def textures(self) -> TexturedPair | None:
        """Those of the two levels."""
        if not (name := self.channel):
            return None
        moving, fixed = self.scans
        return TexturedPair(self.moving, self.fixed, moving.texture(name), fixed.texture(name, self._fixed_voxel))

    def cropped(self, pose: Pose) -> "Problem | None":
        """With a far larger scan cropped to where an input pose puts the smaller; None if nothing is there."""
        if self.size_ratio <= self.settings.wide_size_ratio:
            return self
        small, large = self.scans
        centre = apply_pose(self.oriented(pose), small.frame[:3, 3])
        rows = large.tree.query_ball_point(centre, self.settings.crop_radius * small.radius)
        try:
            return self.between(small, large.part(checked_cloud(large.points[rows], "the crop")))
        except InputError:
            return None

    def oriented(self, pose: Pose) -> Pose:
        """Converts a pose of the source onto the target to one of the moving scan onto the fixed, and back."""
        return invert_pose(pose) if self.swapped else pose

    def to_working(self, pose: Pose) -> Pose:
        local = invert_pose(self.target.frame) @ pose @ self.source.frame
        return self.allowed(self.oriented(make_pose(nearest_rotation(local[:3, :3]), local[:3, 3] / self.unit)))

    def allowed(self, poses: Poses, centre: ArrayLike = (0, 0, 0)) -> Poses:
        """The nearest working poses that `motions` can reach. This point of the moving scan stays where it is put."""
        if not self.settings.level:
            return poses
        about = make_pose(np.eye(3), np.asarray(centre, float))
        return levelled(poses @ about, *(scan.up for scan in self.scans)) @ invert_pose(about)

    def to_input(self, pose: Pose) -> Pose:
        pose = self.allowed(pose)
        local = make_pose(nearest_rotation(pose[:3, :3]), pose[:3, 3] * self.unit)
        return self.target.frame @ self.oriented(local) @ invert_pose(self.source.frame)

    def working_points(self, in_source: Points, in_target: Points) -> tuple[Points, Points]:
        """Points of the source and of the target, as those of the moving and of the fixed scan."""
        source = self.source.to_local(in_source) * (self.source.radius / self.unit)
        target = self.target.to_local(in_target) * (self.target.radius / self.unit)
        return (target, source) if self.swapped else (source, target)

    def distance(self, first: Pose, second: Pose) -> float:
        """Between two working poses, in radii."""
        return float(self.metric.distances(first[None], second)[0])

    def fit(
        self, residual: Residual, poses: Poses, kernel_scales: Iterable[float], min_information: float = 0.0
    ) -> Poses:
        """Gauss-Newton from each working pose, on this residual and the problem's own."""
        residuals: list[Residual] = [residual, *(partial(each, self) for each in self.residuals)]
        return gauss_newton(residuals, self.allowed(poses), kernel_scales, self.motions, min_information)

    def icp(self, poses: Poses, schedule: IcpSchedule, *, freeze_degenerate: bool = False) -> Poses:
        """Robust ICP between the levels. `freeze_degenerate` stops it sliding where the surfaces allow that."""
        geometric = partial(
            point_to_plane,
            self.moving if schedule.two_way else self._keypoints,
            self.fixed,
            samples=schedule.samples,
            point_to_point_weight=schedule.point_to_point_weight,
            two_way=schedule.two_way,
            exact=schedule.two_way,
        )

        def residual(poses: Poses, scale: float) -> NormalEquations:
            if not schedule.two_way or not self.textures:
                return geometric(poses, scale)
            # The shapes are matched both ways, and so have twice the weight.
            return geometric(poses, scale) + 2 * self.settings.colour_weight * self.textures.equations(
                poses, schedule.samples
            )

        scales = self.spacing * np.array(schedule.kernel_scales)
        return self.fit(residual, poses, scales, self.settings.degenerate_information * freeze_degenerate)

    @cached_property
    def surface(self) -> Surface:
        return self.scans[1].surface()

    def project(self, poses: Poses, points: Points) -> Projection:
        """The moving scan's points (n, 3) onto the fixed scan's exact surface, under working poses (..., 4, 4).

        The residuals (..., n) are in the working unit, and the normals are taken back to the moving scan's frame.
        """
        poses = self.scans[1].frame @ np.diag([self.unit] * 3 + [1]) @ poses
        moved = points @ poses[..., :3, :3].mT + poses[..., None, :3, 3]
        found = self.surface.project(moved.reshape(-1, 3))
        normals, shape = found.normals.reshape(moved.shape) @ (poses[..., :3, :3] / self.unit), moved.shape[:-1]
        return Projection(found.residuals.reshape(shape) / self.unit, normals, found.is_opposite.reshape(shape))
