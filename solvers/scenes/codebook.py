"""The robust visual codebook of Yang, Li and Zhao: SIFT, a condition filter, ALLE, ALBG, stop words, PLSA, an SVM."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from alignlab.core.checks import number, switch, whole
from alignlab.core.errors import InputError, unknown_name
from alignlab.core.scenes import Description, Floats, Images
from alignlab.core.seeds import derive_seed
from alignlab.solvers.scenes.pipeline import ScenePipeline
from alignlab.solvers.scenes.stages.affinity import MAX_POINTS, affinity_propagation
from alignlab.solvers.scenes.stages.checks import choices, part
from alignlab.solvers.scenes.stages.classifier import KernelClassifier
from alignlab.solvers.scenes.stages.embedding import Embedding
from alignlab.solvers.scenes.stages.filters import ConditionFilter, StopWords
from alignlab.solvers.scenes.stages.lbg import albg, lbg, nearest_words, silhouette
from alignlab.solvers.scenes.stages.plsa import Plsa
from alignlab.solvers.scenes.stages.sift import DogSift, unit_descriptors
from alignlab.solvers.scenes.stages.validation import Labels

QUANTISERS = ("albg", "lbg")
_MIN_DESCRIPTORS_PER_WORD = 10


class Codebook(ScenePipeline):
    """The robust visual codebook of Yang, Li and Zhao. Its equations are reconstructed from the paper's text.

    An image's SIFT descriptors are embedded (ALLE) and counted by their nearest word (ALBG); the counts become topic
    proportions (PLSA), which an SVM classifies. Each stage states its own objective. `fit` takes n images and their
    labels (n,), and `probabilities` returns (n, classes).

    `filter`, `embedding`, `stop_words` and `topics` may be None, which turns that stage off.

    Args:
        root: RootSIFT in place of SIFT.
        descriptors: How many, after the filter, the words are learned from.
        landmarks: How many of those go through affinity propagation, whose cost is quadratic.
        quantiser: `albg` starts from the landmarks with the most support, and `lbg` at random.
        words: A count, or a list of counts to choose from by cross-validation. Lowered if descriptors are few.
        topics: A count or a list of counts too.
        damping: Of affinity propagation's messages.
    """

    words_: Floats

    def __init__(
        self,
        features: DogSift,
        root: bool,
        descriptors: int,
        filter: ConditionFilter | None,
        landmarks: int,
        damping: float,
        embedding: Embedding | None,
        quantiser: str,
        words: Any,
        stop_words: StopWords | None,
        topics: Any,
        plsa: Plsa,
        classifier: KernelClassifier,
    ) -> None:
        super().__init__(features, classifier)
        if quantiser not in QUANTISERS:
            raise unknown_name("quantiser", str(quantiser), QUANTISERS)
        self.root = switch("root", root)
        self.filter = part("filter", filter, optional=True)
        self.embedding = part("embedding", embedding, optional=True)
        self.quantiser = quantiser
        self.stop_words = part("stop_words", stop_words, optional=True) or StopWords()
        self.plsa = part("plsa", plsa)
        self.descriptors = whole("descriptors", descriptors, 1, 2_000_000)
        self.landmarks = whole("landmarks", landmarks, 2, MAX_POINTS)
        self.damping = number("damping", damping, 0.5, 0.99)
        max_words = landmarks if quantiser == "albg" else MAX_POINTS
        self.words = [whole("words (under albg, at most landmarks)", n, 1, max_words) for n in choices("words", words)]
        self.topics = [None if n is None else whole("topics", n, 1, 1000) for n in choices("topics", topics)]

    def _learn(self, images: Images, labels: Labels, ranks: Labels, seed: int) -> Floats:
        with self._timed("sampling"):
            points = self._filtered_sample(images, seed)
        landmarks = points[: self.landmarks]
        if self.embedding or self.quantiser == "albg":
            with self._timed("affinity"):
                clusters = affinity_propagation(landmarks, self.damping, derive_seed(seed, "ties"))
            self.facts["clusters"] = len(clusters.exemplars)
        if self.embedding:
            with self._timed("embedding"):
                points = self.embedding.fit(landmarks, clusters).transform(points)

        candidates = []
        max_words = max(1, len(points) // _MIN_DESCRIPTORS_PER_WORD)
        for count in dict.fromkeys(min(count, max_words) for count in self.words):
            with self._timed("quantiser"):
                if self.quantiser == "albg":
                    self.words_ = albg(points, points[np.argsort(-clusters.support, kind="stable")[:count]])
                else:
                    self.words_ = lbg(points, count, derive_seed(seed, "words"))
            counts = self._pooled(images)
            for topics in self.topics:
                features = self._fit_topics(counts, labels, topics, seed)
                compared = len(self.words) * len(self.topics) > 1
                loss = self.classifier.fit(features, labels, ranks).log_loss_ if compared else 0
                candidates.append((loss, self.words_, self.stop_words.state_dict(), self.plsa.state_dict(), features))
        _, self.words_, stop_words, plsa, features = min(candidates, key=lambda candidate: candidate[0])
        self.stop_words.load_state_dict(stop_words)
        self.plsa.load_state_dict(plsa)
        self.facts |= {"words": len(self.words_), "topics": features.shape[1]}
        self.facts["silhouette"] = silhouette(points, self.words_)
        return features

    def _filtered_sample(self, images: Images, seed: int) -> Floats:
        count = round(self.descriptors / (self.filter.keep if self.filter else 1))
        descriptors, conditions = self._sample(images, count, seed)
        if not len(descriptors):
            raise InputError("no training image has a keypoint: all blank, or only straight edges; try `dense`")
        if self.filter:
            descriptors = descriptors[self.filter.fit(conditions).passes(conditions)]
        return unit_descriptors(descriptors, self.root)

    def _fit_topics(self, counts: Floats, labels: Labels, topics: int | None, seed: int) -> Floats:
        self.plsa.fit(self.stop_words.fit(counts).transform(counts), labels, topics, derive_seed(seed, "topics"))
        return self._postprocess(counts)

    def _pool(self, description: Description) -> Floats:
        descriptors, conditions = description
        if self.filter and self.filter.at_encoding:
            descriptors = descriptors[self.filter.passes(conditions)]
        points = unit_descriptors(descriptors, self.root)
        nearest = nearest_words(self.embedding.transform(points) if self.embedding else points, self.words_)
        return np.bincount(nearest, minlength=len(self.words_)).astype(np.float32)

    def _postprocess(self, pooled: Floats) -> Floats:
        # Square roots make Euclidean distance Hellinger's distance between the mixtures.
        return np.sqrt(self.plsa.transform(self.stop_words.transform(pooled)))

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        started, key = time.process_time(), f"{stage}_cpu_seconds"
        yield
        self.facts[key] = self.facts.get(key, 0) + time.process_time() - started
