"""What a clustering estimator needs to label new samples: reading them as the first were read, and being stored."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from alignlab.core.errors import InputError
from alignlab.core.plain_state import from_plain, to_plain
from alignlab.core.samples import Samples, dense
from alignlab.io.samples import Choices, read_samples
from alignlab.io.samples.new_samples import NewSamples
from alignlab.solvers.clustering.common.affinity import Array, Labels
from alignlab.solvers.clustering.common.estimator import GraphClustering

# Of the state that is stored. A later release reads every earlier one.
MODEL_FORMAT = 1
_SCORED_SAMPLES = 2000


class PredictingClustering(GraphClustering):
    """A clusterer whose `Partition` has a model: a dataclass of `_model_type`, whose `place` labels any samples.

    A DataFrame is read as `alignlab.cluster` reads it: ids are set aside, categories encoded and empty cells filled.
    The columns of a new one are found by name.
    """

    _model_type: ClassVar[type]

    def fit(self, X: Any, y: Any = None) -> Self:
        if not hasattr(X, "columns") or isinstance(X, Samples):
            return self.fit_samples(X if isinstance(X, Samples) else Samples(X))
        samples = read_samples(X)
        for note in samples.notes:
            warnings.warn(note, stacklevel=2)
        self.fit_samples(samples)
        validate_data(self, X, skip_check_array=True)
        return self

    def fit_samples(self, samples: Samples, choices: Choices | None = None, features: str = "pixels") -> Self:
        """Fit samples that have been read already, under these `choices`. `features` is what images became."""
        self.__dict__.pop("feature_names_in_", None)
        self._is_weighted, self.features_ = samples.is_weighted, features
        values = self._checked(samples.values)
        self.n_features_in_ = values.shape[1]
        partition, copy_of = self._fit(values)
        self.reader_ = NewSamples.like(samples, choices or Choices(), values.shape[1:])
        self.model_, self.prototypes_ = partition.model, None
        # The model's own numbers for its clusters, which the order of the input has not decided.
        self.numbers_ = np.zeros(partition.labels.max() + 1, dtype=np.intp)
        self.numbers_[partition.labels[copy_of]] = self.labels_
        if self.model_ is None:
            # There is one cluster, or one for each distinct sample, so a new sample joins the nearest.
            first = dense(values[np.unique(self.labels_, return_index=True)[1]])
            self.prototypes_ = first.reshape(len(first), -1)
        return self

    def predict(self, X: Any) -> Labels:
        """The cluster of each sample. One that was fitted gets its label in `labels_`."""
        return self.place(X)[0]

    def place(self, X: Any) -> tuple[Labels, Array, Array]:
        """Each sample's cluster, its confidence, and its coordinates as in `embedding_`."""
        check_is_fitted(self, "reader_")
        is_read = isinstance(X, Samples)
        needs_reading = not is_read and (hasattr(X, "columns") or self.reader_.features is not None)
        values = X.values if is_read else self.reader_.samples(X, keep_sparse=True).values if needs_reading else X
        if len(shape := getattr(values, "shape", ())) > 1 and (shape[1:] != self.reader_.shape):
            width, expected = math.prod(shape[1:]), math.prod(self.reader_.shape)
            if width != expected or len(shape) == 1 + len(self.reader_.shape):
                owner = type(self).__name__
                raise InputError(f"X has {width} features, but {owner} is expecting {expected} features as input")
        values = self._checked(values)
        if self.prototypes_ is not None:
            rows = dense(values).reshape(values.shape[0], -1)
            return pairwise_distances_argmin(rows, self.prototypes_), np.ones(len(rows)), rows
        placed = self.model_.place(values)
        return self.numbers_[placed.labels], placed.confidence, placed.coordinates

    def score(self, X: Any, y: Any = None) -> float:
        """The samples' mean silhouette in the predicted clusters, from -1 to 1; or 0 if they all fall in one."""
        labels, _, coordinates = self.place(X)
        some = np.random.default_rng(0).permutation(len(labels))[:_SCORED_SAMPLES]
        is_defined = 1 < len(np.unique(labels[some])) < len(some)
        return float(silhouette_score(coordinates[some], labels[some])) if is_defined else 0.0

    def state_dict(self) -> dict[str, Any]:
        """All that `predict` needs, in arrays and plain values. It is empty before `fit`."""
        if not hasattr(self, "reader_"):
            return {}
        parts = {"reader": to_plain(self.reader_), "model": to_plain(self.model_), "prototypes": self.prototypes_}
        facts = {"numbers": self.numbers_, "features": self.features_, "method": self.method_, "notes": self.notes_}
        return {"format": MODEL_FORMAT, **parts, **facts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["format"] != MODEL_FORMAT:
            raise InputError(f"the model has format {state['format']}, and this release reads {MODEL_FORMAT}; upgrade")
        self.reader_, self.model_ = (
            from_plain(NewSamples, state["reader"]),
            from_plain(self._model_type, state["model"]),
        )
        self.prototypes_, self.numbers_, self.features_ = state["prototypes"], state["numbers"], state["features"]
        self.n_clusters_, self.method_, self.notes_ = int(self.numbers_.max()) + 1, state["method"], state["notes"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
