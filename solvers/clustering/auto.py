"""Clustering with nothing to set; docs/clustering.md describes the procedure."""

from dataclasses import dataclass, replace

import numpy as np

from alignlab.core.errors import InputError
from alignlab.solvers.clustering.by_distances import ByDistances
from alignlab.solvers.clustering.by_gradients import ByGradients
from alignlab.solvers.clustering.by_subspaces import BySubspaces
from alignlab.solvers.clustering.estimator import GraphClustering, Partition, check_whole
from alignlab.solvers.clustering.graphs import Array, indicators
from alignlab.solvers.clustering.pictures import as_pictures
from alignlab.solvers.clustering.proposals import CLEAR, Cut, Proposal
from alignlab.solvers.clustering.spectral import k_means

MOST_CLUSTERS = 1000
_UNLIKE_UNITS = 10
_MOSTLY_NOISE = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class AutoClustering(GraphClustering):
    """Clusters pictures by their gradients, and rows by distance or by subspace, whichever the data supports.

    Args:
        landmarks: Of more samples than this, so many are drawn and clustered, and the rest join their clusters.
    """

    landmarks: int = 8000

    def _partition(self, samples: Array, repeats: Array, seed: int) -> Partition:
        check_whole("landmarks", self.landmarks, least=3)
        if (self.n_clusters or 0) > (most := min(MOST_CLUSTERS, self.landmarks - 1)):
            raise InputError(f"auto finds up to {most:,} clusters, not {self.n_clusters:,}")
        pictures = as_pictures(samples)
        samples = samples.reshape(len(samples), -1) if pictures is None else pictures
        propose = _for_rows if pictures is None else _for_pictures
        if len(samples) <= self.landmarks:
            found = propose(samples, repeats, self.n_clusters, seed)
            return Partition(found.labels, found.affinity, method=found.method)
        drawn = np.random.default_rng(seed).choice(
            len(samples), self.landmarks, replace=False, p=repeats / repeats.sum()
        )
        found = propose(samples[drawn], repeats[drawn], self.n_clusters, seed)
        labels = found.assign(samples)
        labels[drawn] = found.labels
        return Partition(labels, found.affinity, drawn, f"{found.method}, on {self.landmarks:,} landmarks")


def _for_pictures(pictures: Array, repeats: Array, n_clusters: int | None, seed: int) -> Proposal:
    """Gradients are blind to brightness and misled by noise, so they give way where the pixels are plainly clearer."""
    gradients = ByGradients(pictures, seed)
    count = n_clusters or gradients.count()
    proposal, clarity = gradients.propose(count)
    pixels = pictures.reshape(len(pictures), -1)
    graphs = ByDistances(pixels, repeats, seed).graph(20, count), BySubspaces(pixels, seed).graphs[1]
    needed = clarity if gradients.unexplained(proposal.labels) > _MOSTLY_NOISE else max(CLEAR, clarity)
    if all(Cut.of(graph, count, seed).clarity < needed for graph in graphs):
        return proposal
    found = _for_rows(pixels, repeats, n_clusters, seed)
    return replace(found, assign=lambda others: found.assign(others.reshape(len(others), -1)))


def _for_rows(rows: Array, repeats: Array, n_clusters: int | None, seed: int) -> Proposal:
    units, rescaled = _units(rows, n_clusters or 5, seed)
    rows = rows / units
    distances, subspaces = ByDistances(rows, repeats, seed), BySubspaces(rows, seed)
    count = n_clusters or max(distances.count(), subspaces.count(), key=lambda estimate: estimate[1])[0]
    found = subspaces.challenge(*distances.propose(count), count)
    method = f"{found.method}{', on columns scaled to equal spread' * rescaled}"
    return replace(found, method=method, assign=lambda others: found.assign(others / units))


def _units(rows: Array, n_clusters: int, seed: int) -> tuple[Array, bool]:
    """What to divide the columns by, and whether each has a unit of its own.

    A column may vary most because it parts the clusters. Only one that also does so inside them is in another unit.
    """
    largest = np.abs(rows).max(axis=0).astype(np.float64)
    scaled = rows / largest.max()
    members = indicators(k_means(scaled, min(n_clusters, len(rows) // 2), seed, restarts=1))
    inside = (scaled - members @ (members.T @ scaled / members.sum(axis=0).clip(1)[:, None])).std(axis=0)
    spreads = scaled.std(axis=0)
    varies = spreads > 1e-12 * largest / largest.max()
    if inside.max() > _UNLIKE_UNITS * np.quantile(inside[varies], 0.5, method="lower"):
        return np.where(varies, spreads * largest.max(), np.inf), True
    return np.array([largest.max()]), False
