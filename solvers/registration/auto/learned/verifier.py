"""Verifying poses between the two levels, by the learned log odds of their evidence."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses
from alignlab.core.threads import thread_count, threaded_map
from alignlab.solvers.registration.auto.hypotheses import Hypothesis
from alignlab.solvers.registration.auto.learned import network
from alignlab.solvers.registration.auto.learned.evidence import Term, as_areas, conflict_ratios, measure
from alignlab.solvers.registration.auto.learned.shared_points import SharedPointTest
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.settings import IcpSchedule

# Less work than this many point matches is not worth a thread.
_MATCHES_PER_THREAD = 20_000


class LearnedVerifier:
    """A `Verifier`. With `closely`, it looks at all the levels' points rather than a sample, but for no shared ones."""

    def __init__(self, problem: Problem, *, closely: bool = False) -> None:
        self.problem, settings = problem, problem.settings
        self.basin = self.resolution = settings.same_pose
        self._samples = settings.level_points if closely else settings.verification_samples
        may_share = problem.is_full_resolution and not closely and settings.runs("shared_points")
        self._shared_point_test = SharedPointTest(problem.moving, problem.fixed) if may_share else None

    def screen(self, poses: Poses, count: int) -> Poses:
        settings = self.problem.settings
        if len(poses) > count:
            poses = self._ranked(poses, settings.screening_samples // 2, None)[:count]
        return self._ranked(poses, settings.screening_samples, settings.coarse_icp)

    def verify(self, poses: Poses, icp: IcpSchedule | None = None) -> list[Hypothesis]:
        problem, settings = self.problem, self.problem.settings

        def measured(poses: Poses) -> tuple[NDArray[np.floating], ...]:
            poses = problem.icp(poses, icp) if icp else poses
            z_scores = self._shared_point_test.z_scores(poses) if self._shared_point_test else np.zeros(len(poses))
            return poses, *measure(problem, poses, self._samples, exact=True), z_scores

        matches_per_pose = 4 * min(self._samples, len(problem.moving.points))
        poses, terms, information, z_scores = _in_threads(measured, poses, matches_per_pose)
        features, areas = network.verifying_features(problem, terms, information, z_scores), as_areas(problem, terms)
        overlaps, conflicts = terms[..., Term.OVERLAP], conflict_ratios(areas)
        is_full = overlaps.min(axis=1) >= settings.full_overlap
        is_shared = (z_scores >= settings.shared_z) & (conflicts <= settings.max_shared_conflict)
        logits, likelihoods = network.logits("verify", features), areas[:, Term.LIKELIHOOD]
        by_colour = np.zeros(len(poses))
        if problem.textures:
            by_colour, added = problem.textures.agreement(poses, self._samples)
            weights = settings.colour_weight * np.abs(np.trace(information[:, 3:, 3:], axis1=1, axis2=2))
            information = information + weights[:, None, None] * added
        columns = logits + by_colour, overlaps, is_full, z_scores, is_shared, conflicts, likelihoods, by_colour
        return list(map(Hypothesis, poses, *(column.tolist() for column in columns), information, features))

    def _ranked(self, poses: Poses, samples: int, icp: IcpSchedule | None) -> Poses:
        """The poses, as they are or after ICP, best first by a look at few points."""

        def measured(poses: Poses) -> tuple[Poses, NDArray[np.float64]]:
            poses = self.problem.icp(poses, icp) if icp else poses
            return poses, measure(self.problem, poses, samples, exact=False)[0]

        poses, terms = _in_threads(measured, poses, samples * (6 if icp else 2))
        scores = network.logits("screen", network.screening_features(self.problem, terms))
        return poses[np.argsort(-scores, kind="stable")]


def _in_threads(
    function: Callable[[Poses], tuple[NDArray[np.floating], ...]], poses: Poses, matches_per_pose: int
) -> list[NDArray[np.float64]]:
    """Apply a function that treats each pose apart, so that its results do not depend on the number of threads."""
    parts = min(len(poses) * matches_per_pose // _MATCHES_PER_THREAD, len(poses))
    parts = min(parts, thread_count()) if parts > 1 else 1
    results = threaded_map(function, np.array_split(poses, parts)) if parts > 1 else [function(poses)]
    return [np.concatenate(column) for column in zip(*results, strict=True)]
