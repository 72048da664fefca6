"""Verifying poses by the exact distances of the moving scan's points from the fixed scan's surface."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from alignlab.core.poses import Points, Poses
from alignlab.solvers.registration.auto.hypotheses import Hypothesis
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.settings import IcpSchedule
from alignlab.solvers.registration.auto.surface_fit import exact_distance, least_deviation
from alignlab.solvers.registration.geometry.gauss_newton import Weights
from alignlab.solvers.registration.geometry.normals import fit_planes

# Ten points with unit noise lie about this far from their own plane, at the 40th percentile.
_NEIGHBOURS, _ROUGHNESS_PER_NOISE = 10, 0.74


class ExactVerifier:
    """A `Verifier`, whose log odds are minus the mean Cauchy loss. They rank poses, but are no chances.

    Attributes:
        points: A uniform sample of the moving scan, or of the given part of it, in random order and without strays.
        is_fitted: Which of them the pose is fitted to: all, unless a part of the scan is known to have changed.
        smooth: Those of them that lie away from edges.
        mixed: An order of the points in which two of three are on edges or rims, for small samples to show them.
        noise: The standard deviation of the scanner's noise; more where either cloud is sparse.
    """

    def __init__(self, problem: Problem, points: Points | None = None) -> None:
        self.problem, settings = problem, problem.settings
        self.basin, self.resolution = settings.same_pose / 3, settings.exact_resolution
        self.rng = np.random.default_rng(problem.scans[0].seed)
        points = np.unique(problem.scans[0].sample(settings.exact_points), axis=0) if points is None else points
        gaps, neighbours = KDTree(points).query(points, range(1, min(_NEIGHBOURS, len(points)) + 1))
        _, roughness = fit_planes(points, neighbours)
        eccentricity = np.linalg.norm(points[neighbours].mean(axis=1) - points, axis=1) / gaps[:, -1]
        kept = self.rng.permutation(np.flatnonzero(gaps[:, -1] <= settings.outlier_distance * np.median(gaps[:, -1])))
        self.points, roughness, eccentricity = points[kept], roughness[kept], eccentricity[kept]

        self.is_fitted = np.ones(len(kept), np.bool_)
        self.noise = max(float(np.quantile(roughness, 0.4)) / _ROUGHNESS_PER_NOISE, least_deviation(problem))
        self.smooth = self.points[roughness <= np.quantile(roughness, 0.7)]
        count = max(int(settings.feature_fraction * len(kept)), min(len(kept), settings.verification_samples) // 3, 1)
        edges, rims = (np.sort(np.argsort(-measure)[:count]) for measure in (roughness, eccentricity))
        self.mixed = self.points[np.column_stack([np.arange(count), self.rng.permutation(edges), rims]).ravel()]
        # Edges tell apart what the faces cannot, but the stable part is the larger by area, so both are sampled.
        half = settings.exact_ranking_points // 2
        self._ranking_points = np.vstack([self.mixed[:half], self.points[-half:]])

    def screen(self, poses: Poses, count: int) -> Poses:
        """The levels are far quicker for rough poses, and exact distances then rank the best of them."""
        poses = LearnedVerifier(self.problem).screen(poses, len(poses))
        poses = poses[self.problem.metric.distinct(poses, self.basin)][:count]
        return self.ranked(poses, self.problem.settings.exact_icp.kernel_scales[0])

    def verify(self, poses: Poses, icp: IcpSchedule | None = None) -> list[Hypothesis]:
        poses = self.icp(poses, icp) if icp else poses
        return list(map(Hypothesis, poses, -self.costs(poses)))

    def icp(self, poses: Poses, schedule: IcpSchedule, points: Points | None = None, weights: Weights = 1) -> Poses:
        """Its kernel scales are in radii."""
        points = (self.mixed if points is None else points)[: schedule.samples]
        residual = partial(exact_distance, self.problem, points, weights=weights)
        return self.problem.fit(residual, poses, map(self._above_noise, schedule.kernel_scales))

    def costs(self, poses: Poses, points: Points | None = None, scale: float = 0) -> NDArray[np.float64]:
        """Each pose's mean Cauchy loss. Only the moving scan's points count, and never hidden faces."""
        settings, points = self.problem.settings, self._ranking_points if points is None else points
        distances = np.abs(self.problem.project(poses, points).residuals).clip(max=2 * settings.reach)
        return np.log1p(np.square(distances / self._above_noise(scale or settings.exact_ranking_scale))).mean(axis=1)

    def ranked(self, poses: Poses, scale: float) -> Poses:
        """The poses in order of their costs on a few points."""
        poses = poses[np.argsort(self.costs(poses, self.mixed[: self.problem.settings.screening_samples], scale))]
        return poses[self.problem.metric.distinct(poses, self.resolution)]

    def fit_only_behind(self, plane: NDArray[np.float64]) -> None:
        """Leave the points in front of a plane, given as its normal and offset (4,), out of every later fit."""
        self.is_fitted, self.mixed = is_behind(plane, self.points), self.mixed[is_behind(plane, self.mixed)]

    def _above_noise(self, scale: float) -> float:
        return max(scale, min(2 * self.noise, self.problem.settings.exact_icp.kernel_scales[0]))


def is_behind(plane: NDArray[np.float64], points: Points) -> NDArray[np.bool_]:
    return points @ plane[:3] + plane[3] <= 0
