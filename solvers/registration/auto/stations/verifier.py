"""Fitting and verifying poses between two stations, on their raw points and their panoramas."""

from functools import partial

import numpy as np

from alignlab.core.poses import Pose, Poses
from alignlab.solvers.registration.auto.hypotheses import Hypothesis
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.raw_pair import NOISE_INFORMATION, RawPair
from alignlab.solvers.registration.auto.settings import IcpSchedule
from alignlab.solvers.registration.geometry.gauss_newton import Array
from alignlab.solvers.registration.geometry.surface_matches import SurfaceMatches

# A point is firm against a motion if that takes it off its facet by this fraction of the motion's RMS length.
# Gentler slopes count in part, down to those that an error in a normal explains.
_FIRM, _SLOPE_ERROR, _FEWEST_FIRM = 0.3, 0.05, 8
# Both counts start from this, so that a handful of points says little.
_PRIOR_POINTS = 3
# Beyond this part of the overlap, more firm points do not excuse more violations: a wrong bay has as many.
_MAX_FIRM_FRACTION = 0.1
_SCREENING_POINTS = 1_000


class StationVerifier:
    """A `Verifier`. Floors and repeated columns fit under many poses, so the size of the overlap says little.

    A pose's log odds grow with the points that hold it along its weakest motion, and fall with those that it puts where
    the other station saw through.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.pair = problem, RawPair(*problem.scans, problem.unit)
        self.basin, self.resolution = problem.settings.same_pose / 3, problem.settings.same_pose / 10

    def screen(self, poses: Poses, count: int) -> Poses:
        schedule = self.problem.settings.raw_icp
        poses = self.icp(poses[:count], IcpSchedule(schedule.kernel_scales, _SCREENING_POINTS))
        return poses[np.argsort([-self._measured(pose, 4 * _SCREENING_POINTS).logit for pose in poses], stable=True)]

    def verify(self, poses: Poses, icp: IcpSchedule | None = None) -> list[Hypothesis]:
        return [self._measured(pose, None) for pose in (self.icp(poses, icp) if icp else poses)]

    def icp(self, poses: Poses, schedule: IcpSchedule) -> Poses:
        scales = self.problem.spacing * np.array(schedule.kernel_scales)
        return self.problem.fit(
            partial(self.pair.equations, samples=schedule.samples), poses, scales, NOISE_INFORMATION
        )

    def free_steps(self, hypothesis: Hypothesis) -> Array:
        """The motions that too few points resist."""
        firm, steps = self._firm_points(*self._on_surfaces(hypothesis.pose, None))
        return steps[firm < _FEWEST_FIRM]

    def _on_surfaces(self, pose: Pose, samples: int | None) -> tuple[SurfaceMatches, Array]:
        """The matches that lie within the noise, and their information."""
        matches, scale = self.pair.fitted_matches(pose, 0, samples)
        matches = matches.where(np.abs(matches.residuals) < scale)
        return matches, matches.equations(scale)[:6, :6]

    def _firm_points(self, matches: SurfaceMatches, information: Array) -> tuple[Array, Array]:
        """For each of the three weakest motions, how many of the matches resist it; and its step."""
        steps = self.problem.motions.eigenmotions(information)[1][:3]
        slopes = self.problem.motions.jacobian(matches.points, matches.normals) @ steps.T
        return ((slopes**2 - _SLOPE_ERROR**2) / _FIRM**2).clip(0, 1).sum(axis=0), steps

    def _measured(self, pose: Pose, samples: int | None) -> Hypothesis:
        settings, (matches, information) = self.problem.settings, self._on_surfaces(pose, samples)
        count, violations = len(matches.rows), self.pair.violations(pose, samples)
        firm = min(self._firm_points(matches, information)[0].min(), _MAX_FIRM_FRACTION * count)
        overlap = min(count / max(self.pair.count(samples), 1), 1)
        # Scans that barely meet violate nothing, wherever they are put.
        odds = (
            (firm + _PRIOR_POINTS) / (violations + _PRIOR_POINTS) * min(overlap / settings.min_overlap + 1e-3, 1) ** 2
        )
        conflict, logit = violations / max(violations + count, 1), settings.station_slope * float(np.log(odds))
        return Hypothesis(pose, logit, (overlap, overlap), conflict_ratio=conflict, information=information)
