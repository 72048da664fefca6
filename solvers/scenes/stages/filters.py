"""The paper's two filters: on ill-conditioned keypoints, and on the commonest and rarest words."""

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import number, switch
from alignlab.core.scenes import Floats
from alignlab.solvers.scenes.stages.fitted import Fitted


class ConditionFilter(Fitted):
    """Drops the keypoints whose condition number is above a threshold, which training keypoints set.

    Args:
        keep: The fraction of training keypoints that pass. The paper kept 539 of 1,277.
        at_encoding: Whether an image loses those keypoints too, or only the sample that the words are learned from.
    """

    threshold_: float

    def __init__(self, keep: float = 0.422, at_encoding: bool = False) -> None:
        self.keep = number("keep", keep, 0.05, 1)
        self.at_encoding = switch("at_encoding", at_encoding)

    def fit(self, conditions: Floats) -> "ConditionFilter":
        self.threshold_ = float(np.quantile(conditions, self.keep))
        return self

    def passes(self, conditions: Floats) -> NDArray[np.bool_]:
        return conditions <= self.threshold_


class StopWords(Fitted):
    """Drops these fractions of the words, ranked by their count in the training images."""

    kept_: NDArray[np.intp]

    def __init__(self, commonest: float = 0, rarest: float = 0) -> None:
        self.commonest = number("commonest", commonest, 0, 0.49)
        self.rarest = number("rarest", rarest, 0, 0.49)

    def fit(self, counts: Floats) -> "StopWords":
        ranked = np.argsort(counts.sum(axis=0), kind="stable")
        self.kept_ = np.sort(ranked[int(self.rarest * len(ranked)) : len(ranked) - int(self.commonest * len(ranked))])
        return self

    def transform(self, counts: Floats) -> Floats:
        return counts[:, self.kept_]
