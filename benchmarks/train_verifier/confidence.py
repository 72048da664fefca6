"""Fits the regressions that give the chosen pose its confidence, with the verifier as it is stored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.learned.assess import choose, free_steps, needs_close_look
from alignlab.solvers.registration.auto.learned.confidence import (
    SAMPLINGS,
    CloseLook,
    Regression,
    Regressions,
    look_closely,
)
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.refine import refine_pose
from alignlab.solvers.registration.auto.scale import fit_scale
from alignlab.solvers.registration.auto.start import Found, Origin
from benchmarks.train_verifier.pairs import Example, examples
from benchmarks.train_verifier.record import SETTINGS, search

# Of about a hundred candidates, these did best on held-out rooms. Detail finer than the working points added nothing.
FEATURES = {
    "place": ("odds", "other_places", "overlap", "edge_correlation", "misfit"),
    "precision": ("odds", "other_tilts", "misfit", "scale_error"),
}


class Outcome(NamedTuple):
    """The pose that `auto` chose for a training pair, and how it turned out.

    Attributes:
        overlaps: Whether the pair is known to overlap, as most do that people register.
        is_free: Whether the pose can slide or spin, and so is never `sure`.
        has_failed: Whether the verdict is `failed`.
    """

    look: CloseLook
    is_placed: bool
    is_right: bool
    overlaps: bool
    is_free: bool
    has_failed: bool


# Each with the weight of its kind of scan.
Weighted = Sequence[tuple[Outcome, float]]


def outcomes_of(group: str, count: int, seed: int = 0) -> list[Outcome]:
    return list(filter(None, map(outcome, examples(group, count, seed))))


def outcome(example: Example) -> Outcome | None:
    """None where shared points or a symmetry settle the confidence."""
    hypotheses = HypothesisSet(LearnedVerifier(problem := Problem(example.source, example.target, SETTINGS)))
    search(example, hypotheses)
    chosen, failure, _ = choose(Found(hypotheses), Origin.AS_STORED)
    if not needs_close_look(hypotheses, chosen):
        return None
    look = look_closely(hypotheses, chosen, fit_scale(problem, chosen.pose).factor)
    is_placed = is_right = False
    if example.truth is not None:
        pose = refine_pose(problem, chosen)
        is_right = example.is_right(pose)
        is_placed = is_right or problem.distance(*map(problem.to_working, (pose, example.truth))) < SETTINGS.same_place
    is_free = not failure and len(free_steps(hypotheses, chosen)) > 0
    return Outcome(look, is_placed, is_right, example.overlaps, is_free, failure is not None)


def fit_confidence(outcomes: Weighted) -> dict[str, Regressions]:
    """The regressions for each kind of sampling."""
    return {kind: _regressions([each for each in outcomes if each[0].look.sampling == kind]) for kind in SAMPLINGS}


def _regressions(outcomes: Weighted) -> Regressions:
    def columns(name: str, chosen: Weighted) -> dict[str, list[float]]:
        return {feature: [getattr(each.look, feature) for each, _ in chosen] for feature in FEATURES[name]}

    placed, overlapping = ([each for each in outcomes if getattr(each[0], flag)] for flag in ("is_placed", "overlaps"))
    fitted = {
        "place": _logistic(columns("place", outcomes), outcomes, "is_placed"),
        "precision": _logistic(columns("precision", placed), placed, "is_right"),
    }
    odds = [each.look.raw_log_odds(fitted) for each, _ in overlapping]
    return fitted | {"calibration": _logistic({"odds": odds}, overlapping, "is_right")}


def _logistic(columns: dict[str, list[float]], outcomes: Weighted, label: str) -> Regression:
    labels = [getattr(each, label) for each, _ in outcomes]
    if len(set(labels)) < 2:
        # Laplace's rule of succession.
        return {"intercept": float(np.log((sum(labels) + 1) / (len(labels) - sum(labels) + 1)))}
    features = np.column_stack(list(columns.values()))
    scaler = StandardScaler().fit(features)
    model = LogisticRegression().fit(scaler.transform(features), labels, [weight for _, weight in outcomes])
    weights = model.coef_[0] / scaler.scale_
    return {
        **dict(zip(columns, weights.tolist(), strict=True)),
        "intercept": model.intercept_[0] - weights @ scaler.mean_,
    }
