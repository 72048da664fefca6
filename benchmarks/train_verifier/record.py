"""Runs the search on a training pair, and keeps what the verifier was asked."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alignlab.core.poses import Poses
from alignlab.solvers.registration.auto.hypotheses import HypothesisSet
from alignlab.solvers.registration.auto.learned.evidence import measure
from alignlab.solvers.registration.auto.learned.network import screening_features
from alignlab.solvers.registration.auto.learned.verifier import LearnedVerifier
from alignlab.solvers.registration.auto.problem import Problem
from alignlab.solvers.registration.auto.search import search_poses
from alignlab.solvers.registration.auto.settings import Settings
from benchmarks.train_verifier.pairs import Example, examples

SETTINGS = Settings()
# Of each screened list, this many of the best poses are kept, and this many of the rest.
_SCREENED_BEST, _SCREENED_OTHERS = 25, 20


class Choice(NamedTuple):
    """Poses to choose among.

    Attributes:
        stage: `screen`; `early` or `final`, for the hypotheses after a pass or after the last; or `completed`, for
            those of a search that missed the true pose, with that pose added.
    """

    stage: str
    features: NDArray[np.float32]
    right: NDArray[np.bool]


def search(example: Example, hypotheses: HypothesisSet) -> None:
    if example.truth is not None and example.is_symmetric:
        hypotheses.add(hypotheses.problem.to_working(example.truth)[None], SETTINGS.fine_icp)
    search_poses(hypotheses)


def recorded(group: str, count: int) -> list[Choice]:
    return [choice for example in examples(group, count) for choice in record(example)]


def record(example: Example) -> list[Choice]:
    hypotheses = _RecordingSet(example)
    search(example, hypotheses)
    hypotheses.keep("final")
    if example.truth is not None and not hypotheses.choices[-1].right.any():
        (added,) = hypotheses.add(hypotheses.problem.to_working(example.truth)[None], SETTINGS.fine_icp)
        if max(added.overlaps) > SETTINGS.min_overlap:
            hypotheses.keep("completed")
    return hypotheses.choices


class _RecordingVerifier(LearnedVerifier):
    def __init__(self, example: Example) -> None:
        super().__init__(Problem(example.source, example.target, SETTINGS))
        self.example = example
        self.choices: list[Choice] = []

    def screen(self, poses: Poses, count: int) -> Poses:
        poses, samples = super().screen(poses, count), SETTINGS.screening_samples
        if self.example.truth is not None and len(poses) > _SCREENED_BEST + _SCREENED_OTHERS:
            near = (
                self.problem.metric.distances(poses, self.problem.to_working(self.example.truth))
                < 2 * SETTINGS.same_pose
            )
            others = poses[~near]
            spread = np.linspace(min(_SCREENED_BEST, len(others)), len(others), _SCREENED_OTHERS, endpoint=False)
            if near.any() and len(others) > _SCREENED_BEST:
                kept = np.concatenate([poses[near][:3], others[:_SCREENED_BEST], others[spread.astype(int)]])
                features = screening_features(self.problem, measure(self.problem, kept, samples, exact=False)[0])
                right = np.arange(len(kept)) < min(near.sum(), 3)
                self.choices.append(Choice("screen", features.astype(np.float32), right))
        return poses


class _RecordingSet(HypothesisSet):
    def __init__(self, example: Example) -> None:
        super().__init__(verifier := _RecordingVerifier(example))
        self.example, self.choices = example, verifier.choices

    def confidence(self) -> float:
        if (confidence := super().confidence()) < SETTINGS.stop_confidence:
            self.keep("early")
        return confidence

    def keep(self, stage: str) -> None:
        answers = self.answers()
        right = np.array([self.example.is_right(self.problem.to_input(each.pose)) for each in answers])
        features = np.array([each.features for each in answers], dtype=np.float32)
        self.choices.append(Choice(stage, features, right))
