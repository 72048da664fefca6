"""The search: global proposals, then rounds of proposals near the best pose until none of them is better."""

import logging

import numpy as np

from alignlab.core.poses import Points, Pose, Poses
from alignlab.solvers.registration.geometry.axes import CUBE_ROTATIONS, axis_alignments, fit_axes
from alignlab.solvers.registration.geometry.robust_fit import STABLE_DEVIATIONS, stable_deviation
from alignlab.solvers.registration.mesh import propose
from alignlab.solvers.registration.mesh.scan import Scan
from alignlab.solvers.registration.mesh.settings import SETTINGS, IcpSchedule
from alignlab.solvers.registration.mesh.walls import wall_variants

log = logging.getLogger(__name__)


def search_poses(scan: Scan, samples: Points, starts: Poses, rng: np.random.Generator) -> Poses:
    """Distinct local optima that may be the answer, the likeliest first.

    Args:
        samples: Points of the surface, spread evenly over it.
        starts: Poses from elsewhere, which are optimised whatever their cost.
    """
    hypotheses, axes = _Hypotheses(scan), fit_axes(samples)
    hypotheses.add(np.concatenate([starts, scan.icp(starts, SETTINGS.coarse_icp)]))
    hypotheses.add_coarse(axis_alignments(scan.axes, axes, CUBE_ROTATIONS), SETTINGS.kept_proposals // 2)
    passes, explored = propose.voted_poses(scan, samples, axes, rng), np.empty((0, 4, 4))
    for number in range(len(SETTINGS.voting_passes)):
        log.info("searching the surface for the pose, pass %d", number + 1)
        hypotheses.add_coarse(next(passes, starts[:0]), SETTINGS.kept_proposals)
        for _ in range(SETTINGS.max_rounds):
            best = hypotheses.poses[0]
            if (scan.metric.distances(explored, best) < SETTINGS.same_pose).any():
                break
            explored = np.concatenate([explored, best[None]])
            points = _with_misplaced_points(scan, best)[0]
            hypotheses.add_coarse(propose.turned_over(scan, best, axes), SETTINGS.kept_proposals // 2)
            hypotheses.add(propose.swept(scan, best, points), points=points)
        if _with_misplaced_points(scan, hypotheses.poses[0])[1] < SETTINGS.explained:
            break
    is_close = hypotheses.costs <= hypotheses.costs[0] + SETTINGS.finalist_margin
    return hypotheses.poses[is_close][: SETTINGS.finalists]


class _Hypotheses:
    """Optimised poses with their costs, the lowest first."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.poses, self.costs = np.empty((0, 4, 4)), np.empty(0)
        # Edges tell apart what the faces cannot, but the stable part is the larger by area, so both are sampled.
        half = SETTINGS.ranking_points // 2
        self._ranking_points = np.vstack([scan.mixed[:half], scan.points[-half:]])

    def add_coarse(self, poses: Poses, keep: int) -> None:
        """Optimise rough poses on a few points, and add the best of them."""
        if len(poses):
            scan = self._scan.on_coarse_surface()
            scales, points = SETTINGS.coarse_icp.kernel_scales, SETTINGS.coarse_icp.points
            poses = poses[scan.metric.distinct(poses, SETTINGS.same_coarse_pose)]
            for part, count in ((scales[:2], SETTINGS.coarse_survivors), (scales[2:], keep)):
                poses = scan.icp(poses, IcpSchedule(part, points))
                poses = _best_of(scan, poses, part[-1], SETTINGS.same_coarse_pose)[:count]
            self.add(poses)

    def add(self, poses: Poses, points: Points | None = None) -> None:
        """Optimise poses, and add each new one with the best of its variants on the other faces of thin walls."""
        if not len(poses):
            return
        scan = self._scan
        for pose in self._insert(scan.icp(poses, SETTINGS.fine_icp, points)):
            if len(variants := wall_variants(scan, pose, scan.smooth)):
                variants = _best_of(scan, variants, SETTINGS.ranking_scale, SETTINGS.same_pose)
                self._insert(scan.icp(variants[: SETTINGS.kept_wall_variants], SETTINGS.fine_icp))

    def _insert(self, poses: Poses) -> Poses:
        """Returns those that were not there before."""
        known, merged = len(self.poses), np.concatenate([self.poses, poses])
        poses = merged[[row for row in self._scan.metric.distinct(merged, SETTINGS.same_pose) if row >= known]]
        if len(poses):
            costs = np.concatenate([self.costs, self._scan.costs(poses, self._ranking_points)])
            order = np.argsort(costs, kind="stable")
            self.poses, self.costs = np.concatenate([self.poses, poses])[order], costs[order]
        return poses


def _best_of(scan: Scan, poses: Poses, scale: float, min_distance: float) -> Poses:
    """The distinct poses in order of their costs on a few points."""
    poses = poses[np.argsort(scan.costs(poses, scan.mixed[: SETTINGS.comparing_points], scale))]
    return poses[scan.metric.distinct(poses, min_distance)]


def _with_misplaced_points(scan: Scan, pose: Pose) -> tuple[Points, float]:
    """A sample of which up to a quarter is points that the pose leaves off the surface; and the share of those.

    A better pose differs in just those points, and they may be too few, such as one hole's, for any other sample.
    """
    heights = scan.project(pose[None], scan.points).heights[0]
    limit = min(stable_deviation(heights, scan.least_deviation), SETTINGS.ranking_scale * scan.radius)
    misplaced = scan.points[np.abs(heights) > STABLE_DEVIATIONS * limit]
    return np.vstack([misplaced[: SETTINGS.sweep_points // 4], scan.mixed]), len(misplaced) / len(heights)
