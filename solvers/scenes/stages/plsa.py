"""Probabilistic latent semantic analysis (Hofmann 1999): each image is a mixture of topics, each topic of words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from alignlab.core.checks import switch, whole
from alignlab.core.scenes import Floats
from alignlab.solvers.scenes.stages.fitted import Fitted

# Added before each normalisation, so that an image without words gets uniform topics.
_FLOOR = np.float32(1e-8)


class Plsa(Fitted):
    """Maximises sum N log(H B) by EM, for counts N, mixtures H = P(topic | image) and B = P(word | topic).

    Args:
        per_class: Fit the topics once a class, as the paper's text has it, and stack them.
        rounds: The iterations of EM that learn the topics.
        folding_rounds: The iterations of EM that find an image's mixture with the topics fixed (folding in). Stopping
            early smooths the mixtures, which classifies better.
    """

    topics_: Floats | None

    def __init__(self, per_class: bool = False, rounds: int = 300, folding_rounds: int = 10) -> None:
        self.per_class = switch("per_class", per_class)
        self.rounds = whole("rounds", rounds, 1, 10_000)
        self.folding_rounds = whole("folding_rounds", folding_rounds, 1, 10_000)

    def fit(self, counts: Floats, classes: NDArray[Any], topics: int | None, seed: int = 0) -> "Plsa":
        """Without `topics`, each word is a topic of its own. No model has more topics than images."""
        rng = np.random.default_rng(seed)
        groups = [counts[classes == label] for label in np.unique(classes)] if self.per_class else [counts]
        self.topics_ = None if topics is None else np.vstack([self._fit_one(group, topics, rng) for group in groups])
        return self

    def transform(self, counts: Floats) -> Floats:
        """Each image's mixture. Training images are folded in like any other, so that both are distributed alike."""
        if self.topics_ is None:
            return _normalised(counts)
        mixtures = _normalised(np.ones((len(counts), len(self.topics_)), np.float32))
        for _ in range(self.folding_rounds):
            mixtures = _normalised(mixtures * (counts / (mixtures @ self.topics_) @ self.topics_.T))
        return mixtures

    def _fit_one(self, counts: Floats, count: int, rng: np.random.Generator) -> Floats:
        count = min(count, len(counts))
        mixtures = _normalised(rng.random((len(counts), count), np.float32))
        topics = _normalised(rng.random((count, counts.shape[1]), np.float32))
        for _ in range(self.rounds):
            ratios = counts / (mixtures @ topics)
            mixtures, topics = _normalised(mixtures * (ratios @ topics.T)), _normalised(topics * (mixtures.T @ ratios))
        return topics


def _normalised(rows: Floats) -> Floats:
    rows = rows + _FLOOR
    return rows / rows.sum(axis=1, keepdims=True)
