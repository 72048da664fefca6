"""`auto` for clusters that lie near subspaces, which may cross each other."""

import numpy as np
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.graphs import Array, Links, mean_cut
from alignlab.solvers.clustering.mixture import USUAL_FLOOR, Mixture, affordable_rounds
from alignlab.solvers.clustering.proposals import CLEAR, CLEARER, Cut, Proposal, ridge_codes, uses_all
from alignlab.solvers.clustering.spectral import Spectrum

_KEEPS = (5, 10)
# With fewer columns than this, directions alone form chains, whose cuts look clear whatever the data.
_FEWEST_COLUMNS = 8
# Gains in log-likelihood per value: what only flat clusters can give, what is beyond chance, and what is a tie.
_DECISIVE_GAIN, _REAL_GAIN, _SLIGHT_GAIN = 0.15, 0.01, 0.001
_UNEVEN_NOISE = 10
# How many times the graph's own cut a refinement may cut, unless its likelihood is decisive.
_MIXTURE_ALLOWANCE = 1.2


class BySubspaces:
    def __init__(self, rows: Array, seed: int) -> None:
        self.rows, self.seed = rows, seed
        self.is_wide = rows.shape[1] >= _FEWEST_COLUMNS
        # The mean eigenvalue, as a ridge, keeps the noise of many samples from being weighted up like signal.
        ridges = (0.1, max(1.0, len(rows) / rows.shape[1]))
        codes = ridge_codes(normalize(rows).astype(np.float32), ridges)
        links = [Links.strongest(np.abs(code, out=code), max(_KEEPS)) for code in codes]
        self.graphs = [strongest.graph(keep) for strongest in links for keep in _KEEPS]

    def count(self) -> tuple[int, float]:
        """The number of clusters, and the eigengap that shows it."""
        if not self.is_wide:
            return 2, -np.inf
        gaps = np.max([Spectrum.for_counting(graph).gaps() for graph in self.graphs[1::2]], axis=0)
        return int(gaps.argmax()), float(gaps.max())

    def clarity(self, n_clusters: int) -> float:
        """Of one graph alone, as a quick look."""
        return Cut.of(self.graphs[-1], n_clusters, self.seed).clarity

    def challenge(self, rival: Proposal, rival_clarity: float, n_clusters: int) -> Proposal:
        """Subspaces, if they explain the data better than the rival's clusters do; otherwise the rival."""
        cut = max((Cut.of(graph, n_clusters, self.seed) for graph in self.graphs), key=lambda cut: cut.clarity)
        is_clearer = self.is_wide and cut.clarity > CLEARER * rival_clarity
        if rival_clarity > CLEAR and not is_clearer:
            return rival
        rows, rounds = _unrounded(self.rows, self.seed), affordable_rounds(self.rows)
        # In few dimensions subspaces lie close together, and only thin components can tell them apart.
        floor = USUAL_FLOOR if self.is_wide else USUAL_FLOOR / 10
        to_beat = Mixture.fitted(rows, rival.labels, 0, floor).score
        start, refined = (Mixture.fitted(rows, cut.labels, count, floor) for count in (0, rounds))
        if refined.score - to_beat > _DECISIVE_GAIN * rows.shape[1]:
            refined = repaired(refined, rows, rounds, floor, self.seed)
        gain, refined_gain = ((mixture.score - to_beat) / rows.shape[1] for mixture in (start, refined))
        # One flat cluster beside thick ones is more likely a column that is often zero than a union of subspaces.
        noises = [component.noise for component in refined.components]
        is_decisive = refined_gain > _DECISIVE_GAIN and (rival_clarity < 1 or max(noises) < _UNEVEN_NOISE * min(noises))
        if not is_decisive and not (self.is_wide and gain > (-_SLIGHT_GAIN if is_clearer else _REAL_GAIN)):
            return rival
        if is_decisive or mean_cut(cut.affinity, refined.labels) < _MIXTURE_ALLOWANCE * mean_cut(
            cut.affinity, cut.labels
        ):
            # The clusters are flat, so their true thickness can now be trusted.
            final = Mixture.fitted(rows, refined.labels, rounds, floor=1e-6)
            if uses_all(final.labels, n_clusters):
                return Proposal(final.labels, cut.affinity, "LSR, then a mixture of subspaces", final.assign)
        return Proposal(cut.labels, cut.affinity, "LSR", start.assign)


def repaired(mixture: Mixture, rows: Array, rounds: int, floor: float, seed: int) -> Mixture:
    """Two components may be stuck on one subspace, and one on two: moves the least needed to split the worst."""
    for _ in mixture.components:
        if len(mixture.components) < 3 or not uses_all(mixture.labels, len(mixture.components)):
            break
        densities = mixture.log_densities(rows)
        runner_up, best = np.sort(densities, axis=1)[:, -2:].T
        worst = np.argmin(np.bincount(mixture.labels, best) / np.bincount(mixture.labels))
        losses = np.bincount(mixture.labels, best - runner_up)
        losses[worst] = np.inf
        densities[:, losses.argmin()] = -np.inf
        labels = densities.argmax(axis=1)
        members = np.flatnonzero(labels == worst)
        if len(members) <= 2 * max(_KEEPS):
            break
        halves = Cut.of(BySubspaces(rows[members], seed).graphs[-1], 2, seed).labels
        labels[members[halves == 1]] = losses.argmin()
        moved = Mixture.fitted(rows, labels, rounds, floor)
        if moved.score < mixture.score + _REAL_GAIN:
            break
        mixture = moved
    return mixture


def _unrounded(rows: Array, seed: int) -> Array:
    """Each value spread over its column's smallest step, or a column of yes and no would pass for two subspaces."""
    steps = np.diff(np.sort(rows, axis=0), axis=0)
    smallest = np.where(steps > 0, steps, steps.max(axis=0)).min(axis=0)
    return rows + smallest * np.random.default_rng(seed).uniform(-0.5, 0.5, rows.shape)
