"""The cloud that is put onto a surface: its samples, and the fitting of its pose."""

from copy import copy

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Pose, Poses, make_pose
from alignlab.solvers.registration.geometry.axes import fit_axes
from alignlab.solvers.registration.geometry.downsample import subsample
from alignlab.solvers.registration.geometry.normals import fit_planes
from alignlab.solvers.registration.geometry.projection import Projection, TargetSurface
from alignlab.solvers.registration.geometry.robust_fit import Motions, cauchy_weights, weighted_step
from alignlab.solvers.registration.geometry.se3 import PoseMetric
from alignlab.solvers.registration.mesh.settings import SETTINGS, IcpSchedule

# Ten points with unit noise lie about this far from their own plane, at the 40th percentile.
_ROUGHNESS_PER_NOISE = 0.74


class Scan:
    """A sample of a cloud, centred on the origin. Poses in this package put these points onto the surface.

    Attributes:
        centring: The pose from the user's coordinates to these.
        points: A uniform sample in random order, without isolated strays.
        is_fitted: Which of them the pose is fitted to: all, unless a part of the scan is known to have changed.
        smooth: Those of them that lie away from edges.
        mixed: An order of the points in which two of three are on edges or rims, for small samples to show them.
        noise: The standard deviation of the scanner's noise; more where either cloud is sparse.
        stray_share: The fraction of the cloud that was left out as strays.
    """

    def __init__(self, cloud: Points, surface: TargetSurface, rng: np.random.Generator) -> None:
        self.surface = surface
        points = np.unique(subsample(cloud, SETTINGS.max_points, rng), axis=0)
        gaps, neighbours = KDTree(points).query(points, range(1, min(SETTINGS.neighbours, len(points)) + 1))
        _, roughness = fit_planes(points, neighbours)
        lopsidedness = np.linalg.norm(points[neighbours].mean(axis=1) - points, axis=1) / gaps[:, -1]
        kept = rng.permutation(np.flatnonzero(gaps[:, -1] <= SETTINGS.isolation_limit * np.median(gaps[:, -1])))
        self.stray_share = 1 - len(kept) / len(points)
        points, roughness, lopsidedness = points[kept], roughness[kept], lopsidedness[kept]

        self.centring = make_pose(np.eye(3), -points.mean(axis=0))
        self.points = points - points.mean(axis=0)
        self.is_fitted = np.ones(len(points), np.bool_)
        self.axes = fit_axes(self.points)
        self.radius = float(np.sqrt(self.axes.variances.sum()))
        self.least_deviation = least_deviation(self.radius, surface)
        self.noise = max(float(np.quantile(roughness, 0.4)) / _ROUGHNESS_PER_NOISE, self.least_deviation)
        self.motions, self.metric = Motions(self.points), PoseMetric(self.axes)
        self.smooth = self.points[roughness <= np.quantile(roughness, 0.7)]
        count = max(int(SETTINGS.feature_share * len(points)), min(len(points), SETTINGS.ranking_points) // 3, 1)
        edges, rims = (np.sort(np.argsort(-measure)[:count]) for measure in (roughness, lopsidedness))
        self.mixed = self.points[np.column_stack([np.arange(count), rng.permutation(edges), rims]).ravel()]

    def on_coarse_surface(self) -> "Scan":
        scan = copy(self)
        scan.surface = self.surface.coarse
        return scan

    def fit_only_behind(self, plane: NDArray[np.float64]) -> None:
        """Leave the points in front of a plane, given as its normal and offset (4,), out of every later fit."""
        self.is_fitted = self.points @ plane[:3] + plane[3] <= 0
        self.mixed = self.mixed[self.mixed @ plane[:3] + plane[3] <= 0]

    def project(self, poses: Poses, points: Points) -> Projection:
        """For each of k poses, shapes (k, n) and (k, n, 3), with the normals taken back to the scan's frame."""
        moved = points @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        heights, normals, is_opposite = self.surface.project(moved.reshape(-1, 3))
        shape = moved.shape[:2]
        return Projection(
            heights.reshape(shape), normals.reshape(moved.shape) @ poses[:, :3, :3], is_opposite.reshape(shape)
        )

    def linearise(self, pose: Pose, points: Points) -> tuple[NDArray[np.float64], Projection]:
        """The Jacobian (n, 6) of the heights under one pose, and its projection."""
        projection = Projection(*(values[0] for values in self.project(pose[None], points)))
        return self.motions.jacobian(points, projection.normals), projection

    def icp(self, poses: Poses, schedule: IcpSchedule, points: Points | None = None) -> Poses:
        """Gauss-Newton on the exact distances, under a Cauchy kernel."""
        points = (self.mixed if points is None else points)[: schedule.points]
        for scale in schedule.kernel_scales:
            heights, normals, _ = self.project(poses, points)
            weights = cauchy_weights(heights, max(scale * self.radius, self._least_scale))
            poses = poses @ self.motions.poses(weighted_step(self.motions.jacobian(points, normals), heights, weights))
        return poses

    def costs(self, poses: Poses, points: Points, scale: float = SETTINGS.ranking_scale) -> NDArray[np.float64]:
        """Each pose's mean Cauchy loss at a scale in radii. Only the scan's points count, and never hidden faces."""
        distances = np.abs(self.project(poses, points).heights).clip(max=2 * SETTINGS.reach * self.radius)
        return np.log1p(np.square(distances / max(scale * self.radius, self._least_scale))).mean(axis=1)

    @property
    def _least_scale(self) -> float:
        return min(2 * self.noise, SETTINGS.fine_icp.kernel_scales[0] * self.radius)


def least_deviation(radius: float, surface: TargetSurface) -> float:
    """Distances below this are rounding, or the error of a cloud's patches."""
    return max(SETTINGS.min_deviation * radius, SETTINGS.min_cloud_deviation * surface.resolution)
