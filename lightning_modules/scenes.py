"""Scoring a scene classifier on a split, or an embedding on a draw of images."""

import copy
import json
import time
from collections import Counter
from typing import Any

import numpy as np
from sklearn.metrics import silhouette_score
from torchmetrics import Metric

from alignlab.core.errors import InputError
from alignlab.core.labels import matched_accuracy
from alignlab.lightning_modules.method import Scoring
from alignlab.lightning_modules.metrics import ColumnMean, Row
from alignlab.solvers.scenes.image_clusters import ImageClusters
from alignlab.solvers.scenes.pipeline import ScenePipeline
from alignlab.solvers.scenes.stages.validation import class_mean_accuracy


class SceneScoring(Scoring):
    """A classifier's `accuracy` is the mean over the classes; an embedding's is that of its best-matched clusters."""

    def __init__(self) -> None:
        self._columns = ["accuracy"]

    def predict(self, solver: ScenePipeline | ImageClusters, problem: dict[str, Any]) -> Any:
        if isinstance(solver, ImageClusters):
            return solver.cluster(problem["images"], problem["seed"])[1]
        solver.check_fitted()
        return solver.classes_[solver.probabilities(problem["images"]).argmax(axis=1)]

    def score(self, solver: ScenePipeline | ImageClusters, problem: dict[str, Any]) -> Row:
        if isinstance(solver, ImageClusters):
            self._columns = ["accuracy", "silhouette", "clusters"]
            return {"name": problem["name"], **_score_embedding(solver, problem)}
        self._columns = ["accuracy", "estimate", "accuracy_with_unknown"]
        return {"name": problem["name"], **_score_classifier(solver, problem)}

    def metrics(self) -> dict[str, Metric]:
        return {column: ColumnMean(column) for column in self._columns}


def _score_classifier(solver: ScenePipeline, problem: dict[str, Any]) -> Row:
    if "training_set" not in problem:
        raise InputError("this dataset has no training images, so it takes model=alle or model=lle, not a classifier")
    solver.check_fitted()
    if problem["refit"]:
        # A fit keeps nothing of the one before. The copy leaves the run's own model as it was saved.
        solver = copy.deepcopy(solver).fit(**problem["training_set"])
    # A stored model may come from another seed or split.
    seen = set(solver.trained_on_)
    rows = [row for row, digest in enumerate(problem["images"].digests) if digest not in seen]
    if not rows:
        raise InputError("the model was trained on every test image of this split, so none is left to score it on")
    truth = problem["labels"][rows]
    if unknown := sorted(set(truth.tolist()) - set(solver.classes_.tolist())):
        raise InputError(f"the model was not trained on these classes: {', '.join(map(str, unknown))}")
    started = time.process_time()
    prediction = solver.classify(problem["images"].take(rows))
    seconds = time.process_time() - started
    predicted = solver.classes_[prediction.if_taught.argmax(axis=1)]
    outcomes = list(zip(truth.tolist(), predicted.tolist(), strict=True))
    return {
        "accuracy": class_mean_accuracy(truth, predicted),
        "accuracy_with_unknown": class_mean_accuracy(truth, np.where(prediction.is_unknown, np.array(None), predicted)),
        "estimate": solver.classifier.estimate_,
        "confidence": float(prediction.if_taught.max(axis=1).mean()),
        "training_images": len(solver.trained_on_),
        "test_images": len(rows),
        **solver.facts,
        "test_cpu_seconds": seconds,
        "confusion": json.dumps([[*pair, count] for pair, count in sorted(Counter(outcomes).items())]),
        "_mistakes": [(row, *pair) for row, pair in zip(rows, outcomes, strict=True) if pair[0] != pair[1]],
    }


def _score_embedding(solver: ImageClusters, problem: dict[str, Any]) -> Row:
    points, labels = solver.cluster(problem["images"], problem["seed"])
    count = len(np.unique(labels))
    return {
        "accuracy": matched_accuracy(problem["labels"], labels),
        "silhouette": float(silhouette_score(points, labels, metric="sqeuclidean")) if 1 < count < len(labels) else 0.0,
        "clusters": count,
        "_clusters": labels,
    }
