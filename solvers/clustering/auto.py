"""Clustering with nothing to set; docs/clustering.md describes the procedure."""

from dataclasses import dataclass, replace

import numpy as np

from alignlab.core.checks import whole
from alignlab.core.errors import InputError
from alignlab.solvers.clustering.by_distances import ByDistances
from alignlab.solvers.clustering.by_gradients import ByGradients
from alignlab.solvers.clustering.by_subspaces import BySubspaces
from alignlab.solvers.clustering.estimator import GraphClustering, Partition
from alignlab.solvers.clustering.graphs import Array
from alignlab.solvers.clustering.pictures import as_pictures
from alignlab.solvers.clustering.proposals import CLEAR, Proposal

MOST_CLUSTERS = 1000
_UNLIKE_SPREADS = 5
# The share of the labels that gradients leave unexplained.
_MOSTLY_NOISE = 0.5
# An eigengap that only clusters with almost no links between them give.
_PLAIN_GAP = 2.0


@dataclass(eq=False, repr=False, kw_only=True)
class AutoClustering(GraphClustering):
    """Clusters pictures by their gradients, and rows by distance or by subspace, whichever the data supports.

    Args:
        landmarks: Of more samples than this, so many are drawn and clustered, and the rest join their clusters.
    """

    landmarks: int = 8000

    def _partition(self, samples: Array, repeats: Array, seed: int) -> Partition:
        whole("landmarks", self.landmarks, least=3)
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
    """Gradients are blind to brightness and misled by noise, so they give way where the pixels are clearer."""
    gradients = ByGradients(pictures, seed)
    count = n_clusters or gradients.count()
    proposal, clarity = gradients.propose(count)
    needed = clarity if gradients.unexplained(proposal.labels) > _MOSTLY_NOISE else max(CLEAR, clarity)
    pixels = pictures.reshape(len(pictures), -1)
    distances, subspaces = ByDistances(pixels, repeats, seed), BySubspaces(pixels, seed)
    if n_clusters is None:
        pixel_count, gap = _count(distances, subspaces)
        count = pixel_count if gap > _PLAIN_GAP else count
    if max(distances.clarity(count), subspaces.clarity(count)) < needed:
        return proposal
    found = subspaces.challenge(*distances.propose(count), count)
    return replace(found, assign=lambda others: found.assign(others.reshape(len(others), -1)))


def _for_rows(rows: Array, repeats: Array, n_clusters: int | None, seed: int) -> Proposal:
    """Columns of very unlike spread may be in unlike units, or the wide ones may be the signal: the graph decides."""
    # Dividing by the largest value keeps squares within the range of floats.
    units = np.abs(rows).max()
    spreads = (rows / units).std(axis=0, dtype=np.float64)
    varies = np.ptp(rows, axis=0) > 0
    scalings = {"": units}
    if spreads.max() > _UNLIKE_SPREADS * np.quantile(spreads[varies], 0.5, method="lower"):
        scalings[", on columns scaled to equal spread"] = np.where(varies & (spreads > 0), spreads * units, np.inf)
    seen = {name: ByDistances(rows / scale, repeats, seed) for name, scale in scalings.items()}
    scaling = next(iter(seen))
    if len(seen) > 1:
        scaling = max(seen, key=lambda name: seen[name].clarity(n_clusters) if n_clusters else seen[name].count()[1])
    distances, subspaces = seen[scaling], BySubspaces(seen[scaling].rows, seed)
    count = n_clusters or _count(distances, subspaces)[0]
    found = subspaces.challenge(*distances.propose(count), count)
    return replace(found, method=found.method + scaling, assign=lambda others: found.assign(others / scalings[scaling]))


def _count(distances: ByDistances, subspaces: BySubspaces) -> tuple[int, float]:
    return max(distances.count(), subspaces.count(), key=lambda count_and_gap: count_and_gap[1])
