"""What all the clustering estimators share: checks, duplicates, and the numbering of clusters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_array, validate_data

from alignlab.core.checks import whole
from alignlab.core.duplicates import distinct_rows
from alignlab.core.errors import InputError
from alignlab.core.samples import dense
from alignlab.solvers.clustering.common.affinity import Affinity, Array, Labels, own_edge_share


@dataclass(frozen=True)
class Partition:
    """Labels, and the graph that was cut for them, which is over the samples in `graph_rows`, or over all.

    The fields become the attributes of `GraphClustering`. Without a `confidence`, the graph gives one. The `model`
    is for methods that can label new samples.
    """

    labels: Labels
    affinity: Affinity = None
    graph_rows: Labels | None = None
    method: str = ""
    confidence: Array | None = None
    embedding: Array | None = None
    other_counts: Sequence[int] = ()
    notes: Sequence[str] = ()
    model: Any = None


@dataclass(eq=False, repr=False, kw_only=True)
class GraphClustering(ClusterMixin, BaseEstimator, ABC):
    """Clusters rows (n, d) or images (n, h, w). Identical samples are clustered once, and share their label.

    Args:
        n_clusters: None to estimate it.
        random_state: Fixes every random choice, as in scikit-learn.

    Attributes:
        labels_: Shape (n,). Clusters are numbered from 0 in the order in which they first appear.
        n_clusters_: How many there are.
        affinity_matrix_: The graph that was cut; None where the answer needed none.
        graph_rows_: The sample behind each row of that graph.
        method_: How the clusters were found, in words.
        confidence_: Shape (n,). From 0 to 1, how firmly each sample belongs to its cluster. It is not a probability.
        embedding_: Shape (n, m). The coordinates in which the samples were compared, if the method has any.
        other_counts_: Where the count was estimated, others that fit nearly as well.
        notes_: Doubts about the answer, a line each.
    """

    n_clusters: int | None = field(default=None, kw_only=False)
    random_state: Any = 0

    @abstractmethod
    def _partition(self, samples: Any, sample_weights: Array, seed: int) -> Partition:
        """Cluster three or more distinct samples, each of which stands for `sample_weights` identical ones."""

    def fit(self, X: Any, y: None = None) -> Self:
        self._fit(self._checked(X))
        validate_data(self, X, skip_check_array=True)
        return self

    def _checked(self, X: Any) -> Any:
        accept_sparse = "csr" if get_tags(self).input_tags.sparse else False
        samples = check_array(X, accept_sparse, allow_nd=True, dtype=[np.float64, np.float32], input_name="X")
        if samples.ndim > 3:
            raise InputError(f"the samples have shape {samples.shape}; give rows (n, d) or grey images (n, h, w)")
        return _canonical(samples) if sparse.issparse(samples) else samples

    def _fit(self, samples: Any) -> tuple[Partition, Labels]:
        """Sets the attributes. Returns the partition of the distinct samples, and each sample's place among them."""
        distinct, copy_of = _by_first_appearance(distinct_rows(samples)[1])
        wanted = self._checked_count(len(copy_of), len(distinct))
        if wanted == 1:
            partition = Partition(np.zeros(len(distinct), dtype=np.intp), method="one cluster")
        elif wanted == len(distinct) or len(distinct) < 3:
            partition = Partition(np.arange(len(distinct)), method="one cluster for each distinct sample")
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
            kept = samples if len(distinct) == len(copy_of) else samples[distinct]
            partition = self._partition(kept, np.bincount(copy_of), seed)
        self.labels_ = _by_first_appearance(partition.labels)[1][copy_of]
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.affinity_matrix_ = partition.affinity
        self.graph_rows_ = distinct if partition.graph_rows is None else distinct[partition.graph_rows]
        self.method_ = partition.method
        self.confidence_ = _confidence(partition)[copy_of]
        self.embedding_ = None if partition.embedding is None else partition.embedding[copy_of]
        self.other_counts_, self.notes_ = list(partition.other_counts), list(partition.notes)
        return partition, copy_of

    def _checked_count(self, samples: int, distinct: int) -> int | None:
        if self.n_clusters is None:
            return None
        whole("the number of clusters", self.n_clusters)
        if self.n_clusters > distinct:
            counted = (
                f"{samples} samples" if distinct == samples else f"{distinct} distinct among the {samples} samples"
            )
            raise InputError(f"{self.n_clusters} clusters were asked for, but there are only {counted}")
        return self.n_clusters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def fit_copy(estimator: Any, samples: Any, n_clusters: int | None, seed: int) -> Any:
    """A fitted copy of any scikit-learn clusterer. It gets images as rows, and sparse rows as dense, if it needs to."""
    copy = clone(estimator)
    settings = {"n_clusters": n_clusters, "random_state": seed}
    copy.set_params(**{name: value for name, value in settings.items() if name in copy.get_params()})
    takes = get_tags(copy).input_tags
    if not takes.sparse:
        samples = dense(samples)
    return copy.fit(samples.reshape(len(samples), -1) if samples.ndim > 2 and not takes.three_d_array else samples)


def _canonical(matrix: Any) -> sparse.csr_array:
    """With sorted columns, each at most once in a row. The caller's matrix is not changed."""
    matrix = sparse.csr_array(matrix, copy=not matrix.has_canonical_format)
    matrix.sum_duplicates()
    return matrix


def _confidence(partition: Partition) -> Array:
    if partition.confidence is not None:
        return partition.confidence
    if partition.affinity is None:
        return np.ones(len(partition.labels))
    return own_edge_share(partition.affinity, partition.labels)


def _by_first_appearance(values: Array) -> tuple[Labels, Labels]:
    """Where each distinct value first appears, ascending, and each value's index in that list."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[inverse]
