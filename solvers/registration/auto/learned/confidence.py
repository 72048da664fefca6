"""The chance that the chosen pose is right, from a closer look than the search can afford for every hypothesis.

A pose can be wrong in two ways. It is in the wrong *place* if it joins surfaces that only look alike. In the right
place it may still lack *precision*, where a small or warped overlap lets it tilt or slide. One logistic regression
gives the chance of escaping each, and a third calibrates their product on pairs that overlap (Platt scaling). Clouds
that needed no downsampling have noisier detail, and so a set of regressions of their own.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from alignlab.core.poses import Pose, invert_pose
from alignlab.solvers.registration.auto.hypotheses import Hypothesis, HypothesisSet
from alignlab.solvers.registration.auto.learned.network import stored_weights
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.level import Level
from alignlab.solvers.registration.auto.refine import refine_on_levels
from alignlab.solvers.registration.geometry.correspondences import find_correspondences

# Each regression's coefficients by the name of their feature, and its `intercept`.
Regression = Mapping[str, float]
Regressions = Mapping[str, Regression]
SAMPLINGS = ("downsampled", "full resolution")

# Values below these say nothing more.
_MIN_LOG_ODDS = -6.0
_OVERLAP_FLOOR, _MISFIT_FLOOR, _SCALE_FLOOR = 0.004, 0.03, 0.005
_TINY = 1e-12
# A match counts up to this many local spacings along the surface.
_EXTENT = 1.2


class CloseLook(NamedTuple):
    """What is known of the chosen pose. All but `edge_correlation`, `share` and `sampling` are logarithms.

    Attributes:
        odds: The verifier's odds of the pose.
        other_places: The odds of the poses in other places, and of none.
        other_tilts: The odds of the other poses in this place, over those of the pose.
        overlap: Of the cloud that the other covers more.
        edge_correlation, misfit: See `_detail`.
        scale_error: How far the fitted scale is from 1.
        share: This place's part of the odds of all the poses found.
        sampling: One of `SAMPLINGS`.
    """

    odds: float
    other_places: float
    other_tilts: float
    overlap: float
    edge_correlation: float
    misfit: float
    scale_error: float
    share: float
    sampling: str

    def chance_right(self, regressions: Regressions | None = None) -> float:
        """By the stored regressions, unless others are given. No fit, however good, breaks a tie between places."""
        regressions = regressions or stored_weights("confidence")[self.sampling]
        calibrated = expit(_linear(regressions["calibration"], {"odds": self.raw_log_odds(regressions)}))
        return min(float(calibrated), self.share)

    def place_log_odds(self) -> float:
        """That the pose joins the same surfaces, however precisely."""
        return _linear(stored_weights("confidence")[self.sampling]["place"], self._asdict())

    def raw_log_odds(self, regressions: Regressions) -> float:
        """That both place and precision are right, before calibration."""
        log_chance = sum(log_expit(_linear(regressions[name], self._asdict())) for name in ("place", "precision"))
        return float(log_chance - np.log(_TINY - np.expm1(log_chance)))


def look_closely(
    hypotheses: HypothesisSet, chosen: Hypothesis, scale: float, elsewhere: Sequence[float] = ()
) -> CloseLook:
    """Weigh the pose against the other answers, and verify it once more on all the levels' points, after further ICP.

    Args:
        scale: The factor that `fit_scale` finds at this pose.
        elsewhere: The log odds of poses in other parts of a large cloud.
    """
    problem, answers = hypotheses.problem, hypotheses.answers(chosen)
    log_odds = hypotheses.log_odds(answers)
    distances = problem.metric.distances(np.array([each.pose for each in answers]), chosen.pose)
    is_here = distances < problem.settings.same_place
    here, away = log_odds[is_here], np.logaddexp.reduce([*log_odds[~is_here], *elsewhere], initial=-np.inf)

    pose = refine_on_levels(problem, chosen.pose)
    (second,) = LearnedVerifier(problem, closely=True).verify(pose[None])
    moving, fixed = problem.levels
    sides = [_detail(moving, fixed, pose, problem.spacing), _detail(fixed, moving, invert_pose(pose), problem.spacing)]
    edge_correlation, misfit = np.mean(sides, axis=0)
    return CloseLook(
        # The search favours the pose whose sample of points was luckiest, so the second opinion counts for half.
        odds=log_odds[0] + (second.logit - chosen.logit) / 2,
        other_places=np.logaddexp(0, away),
        other_tilts=np.logaddexp.reduce(here[1:] - here[0], initial=_MIN_LOG_ODDS),
        overlap=np.log(max(second.overlaps) + _OVERLAP_FLOOR),
        edge_correlation=edge_correlation,
        misfit=misfit,
        scale_error=np.log(abs(np.log(scale)) + _SCALE_FLOOR),
        share=float(expit(np.logaddexp.reduce(here) - away)),
        sampling=SAMPLINGS[problem.is_full_resolution],
    )


def _linear(regression: Regression, features: Mapping[str, float]) -> float:
    return sum(weight * (1 if name == "intercept" else features[name]) for name, weight in regression.items())


def _detail(own: Level, other: Level, pose: Pose, spacing: float) -> tuple[float, float]:
    """How well the clouds agree in what is too small for a rigid pose to fit.

    Returns:
        The correlation of the offsets from matched points to their neighbours' centroids, which are long at edges
        and creases; and the logarithm of the RMS residual, in spacings, less its local mean, which a warp explains.
    """
    near, far = own.surfels, other.surfels
    found = find_correspondences(near, far, pose[None], samples=len(near.points))
    rows, residuals, tangential, cosines = (values[0] for values in found)
    weights = (rows >= 0) * np.exp(-((tangential / (_EXTENT * far.spacings[rows])) ** 4) - (residuals / spacing) ** 4)
    first, second = own.offsets @ pose[:3, :3].T, other.offsets[rows]
    products = [weights @ np.vecdot(*both) for both in ((first, second), (first, first), (second, second))]

    # Along each point's own normal, as the other cloud's normals may change sign from one match to the next.
    signed = np.copysign(1, cosines) * residuals / spacing
    warp = (weights * signed)[near.neighbours].sum(axis=1) / (weights[near.neighbours].sum(axis=1) + _TINY)
    weights *= own.interior * other.interior[rows]
    misfit = np.sqrt(weights @ np.square(signed - warp) / (weights.sum() + _TINY))
    return products[0] / (np.sqrt(products[1] * products[2]) + _TINY), np.log(misfit + _MISFIT_FLOOR)
