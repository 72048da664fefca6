"""Candidates that learn from the anchors, and then from their own matches, by kernel CCA.

Both place samples at unit length, so that distance is the cosine of the angle between them.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse.linalg import svds

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import directed_graph
from alignlab.core.neighbours import nearest_neighbours
from alignlab.core.whitening import locally_whitened
from alignlab.solvers.alignment.auto.blend import Candidate, left_out_distances
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.auto.weighting import Map, has_dominant_column, standardised
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.canonical import KernelPca, canonical_directions
from alignlab.solvers.alignment.common.couplings import quick_transport
from alignlab.solvers.alignment.common.maps import Chain, LinearMap, NeighbourMap, unit_rows

_CANONICAL_DIMENSIONS, _DIFFUSION_MODES, _KERNEL_COMPONENTS, _PRINCIPAL_COMPONENTS = 30, 100, 120, 50
# The samples on which the Gaussian kernel's components are fitted, and those that are matched softly.
_KERNEL_SAMPLES, _SOFT_SAMPLES = 600, 300


class KernelCca:
    """Two sets' features under a random walk and under a wide Gaussian kernel, and the candidates that use them."""

    def __init__(self, x: Matrix, y: Matrix, rng: np.random.Generator, settings: Settings) -> None:
        self.sets, self.rng, self.settings, self.size = (x, y), rng, settings, min(len(x), len(y))
        components = min(_KERNEL_COMPONENTS, max(2, self.size // 4))
        self.maps = [KernelPca.fit(rng.permutation(rows)[:_KERNEL_SAMPLES], components, width=2) for rows in (x, y)]
        self.features = [to_features(rows) for to_features, rows in zip(self.maps, self.sets, strict=True)]
        self._diffused = cache(self._diffusion_cca)
        self.drawn = [rng.permutation(len(rows))[:_SOFT_SAMPLES] for rows in (x, y)]

    @cached_property
    def modes(self) -> list[Matrix]:
        """The diffusion features, and at half their weight the Gaussian kernel's, which tell neighbours apart."""
        sides = zip(map(_whitened, self.sets) if self.settings.whiten else self.sets, self.features, strict=True)
        return [np.hstack([_diffusion_features(rows), own[:, :40] / 2]) / 1.25**0.5 for rows, own in sides]

    def diffusion_candidate(
        self, anchors: Rows, sets: Sequence[Matrix], scalings: Sequence[Map], name: str
    ) -> Candidate:
        """For the user's `sets`, which the `scalings` take to those that were given here."""
        map_x, map_y = map(NeighbourMap, sets, self._diffused(anchors.tobytes()), scalings)
        left_out = left_out_distances(lambda some: self._diffused(some.tobytes()), anchors, self.settings.folds)
        return Candidate(CommonSpace(map_x, map_y, choice=name), left_out, x_modes=self.modes[0])

    def candidates(self, anchors: Rows) -> list[Candidate]:
        found = [self.diffusion_candidate(anchors, self.sets, [np.asarray] * 2, "diffusion CCA")]
        if self.settings.self_training:
            left_out = left_out_distances(
                lambda some: self._embedded(self._trained(some)), anchors, self.settings.folds
            )
            found.append(Candidate(self.self_trained(anchors), left_out))
        # A column with most of the variance may only be in smaller units. The anchors can tell.
        if self.settings.weighting and any(are_dominated := list(map(has_dominant_column, self.sets))):
            scalings = [
                standardised(s) if is_so else np.asarray for s, is_so in zip(self.sets, are_dominated, strict=True)
            ]
            scaled = KernelCca(scalings[0](self.sets[0]), scalings[1](self.sets[1]), self.rng, self.settings)
            found.append(
                scaled.diffusion_candidate(anchors, self.sets, scalings, "diffusion CCA on standardised columns")
            )
        return found

    def _diffusion_cca(self, pairs: bytes) -> list[Matrix]:
        """CCA of the anchors on the modes, which spread each through its cluster; then Wasserstein Procrustes.

        That turns the modes to fit a soft matching in which every sample is used (Grave, Joulin and Berthet 2019), and
        so places the clusters that have no anchor. It counts for less as the anchors grow in number.
        """
        anchors = np.frombuffer(pairs, np.intp).reshape(-1, 2)
        a, b = (side[rows] for side, rows in zip(self.modes, anchors.T, strict=True))
        directions = canonical_directions(a, b, self.settings.diffusion_ridge, _CANONICAL_DIMENSIONS, power=2)
        anchored = [unit_rows(side @ columns) for side, columns in zip(self.modes, directions, strict=True)]
        x, y = (side[rows] for side, rows in zip(self.modes, self.drawn, strict=True))
        kept = len(anchors) / (len(anchors) + 15)
        cosines = start = anchored[0][self.drawn[0]] @ anchored[1][self.drawn[1]].T
        for _ in range(self.settings.soft_rounds * self.settings.soft_matching):
            # One of Sinkhorn's iterations spreads the matches, and unlike many it lets a class have unequal shares.
            coupling = quick_transport(-cosines.astype(np.float32), self.settings.soft_temperature + 1e-3, iterations=1)
            left, values, right = np.linalg.svd(x.T @ coupling @ y + a.T @ b / 100, full_matrices=False)
            directions = left[:, :20] * values[:20] ** 0.25, right[:20].T * values[:20] ** 0.25
            cosines = kept * start + (1 - kept) * unit_rows(x @ directions[0]) @ unit_rows(y @ directions[1]).T
        sides = zip(anchored, self.modes, directions, strict=True)
        return [np.hstack([kept**0.5 * first, (1 - kept) ** 0.5 * unit_rows(side @ to)]) for first, side, to in sides]

    def self_trained(self, anchors: Rows, guesses: Rows | None = None) -> CommonSpace:
        """CCA under the Gaussian kernel, refitted as it adds its own best mutual matches to the anchors.

        Where the sets are two views of the same samples, this finds each one's own partner. `guesses` only start it.
        """
        sides = zip(self.maps, self._trained(anchors, guesses), strict=True)
        map_x, map_y = (Chain(to_features, LinearMap(directions), unit_rows) for to_features, directions in sides)
        return CommonSpace(map_x, map_y, choice="self-trained kernel CCA")

    def _trained(self, anchors: Rows, guesses: Rows | None = None) -> tuple[Matrix, Matrix]:
        pairs = anchors if guesses is None else np.vstack([anchors, guesses])
        guides, directions = self._diffused(pairs.tobytes()), self._directions(pairs, power=2)
        for done in np.linspace(0, 1, self.settings.rounds + 1)[1:]:
            # Diffusion CCA guides the early rounds, in which the pairs are too few to place whole clusters.
            weight = max(0, 1 - done / 0.75) ** 0.5
            sides = zip(self._embedded(directions), guides, strict=True)
            x, y = (np.hstack([own, weight * guide] if weight else [own], dtype=np.float32) for own, guide in sides)
            pairs = _mutual_matches(x @ y.T, anchors)[: round(0.8 * done * self.size)]
            if done < 1:
                # A pair that is trained on is found again, right or wrong. Leaving some out lets mistakes be undone.
                pairs = pairs[self.rng.random(len(pairs)) >= 0.3]
            if len(pairs := np.vstack([anchors, pairs])):
                directions = self._directions(pairs, power=8)
        return directions

    def _directions(self, pairs: Rows, power: float) -> tuple[Matrix, Matrix]:
        a, b = (side[rows] for side, rows in zip(self.features, pairs.T, strict=True))
        return canonical_directions(a, b, self.settings.kernel_ridge, _CANONICAL_DIMENSIONS, power)

    def _embedded(self, directions: tuple[Matrix, Matrix]) -> list[Matrix]:
        return [unit_rows(side @ columns) for side, columns in zip(self.features, directions, strict=True)]


def _mutual_matches(similarities: NDArray[Any], anchors: Rows) -> Rows:
    """Pairs, anchors aside, that are each other's best, the clearest first. `similarities` is overwritten.

    As in cross-domain similarity local scaling (Conneau et al. 2018), a sample near to everything is discounted.
    """
    x_best, y_best = similarities.max(axis=1, keepdims=True), similarities.max(axis=0)
    similarities -= x_best / 2
    similarities -= y_best / 2
    similarities[anchors[:, 0]] = similarities[:, anchors[:, 1]] = -np.inf
    matches = similarities.argmax(axis=1)
    scores = similarities[np.arange(len(matches)), matches]
    rows = np.flatnonzero((scores >= similarities.max(axis=0)[matches]) & np.isfinite(scores))
    rows = rows[np.argsort(-(scores[rows] + x_best[rows, 0]), kind="stable")]
    return np.column_stack([rows, matches[rows]])


def _whitened(rows: Matrix) -> Matrix:
    """The leading principal components, whitened so that fewer neighbours lie in another class."""
    if rows.shape[1] > _PRINCIPAL_COMPONENTS:
        left, values, _ = svds(rows - rows.mean(axis=0), min(_PRINCIPAL_COMPONENTS, len(rows) - 2), tol=1e-2, rng=0)
        rows = left * values
    return locally_whitened(rows, shrinkage=1.5)


def _diffusion_features(rows: Matrix) -> Matrix:
    """The slowest modes of a random walk on the neighbour graph, each over its rate of decay (n, d)."""
    distances, neighbours = nearest_neighbours(rows, int(np.clip(len(rows) // 12, 3, 15)))
    directed = directed_graph(neighbours, np.exp(-4 * (distances / distances[:, -1:].clip(min=1e-100)) ** 2))
    weights = (directed + directed.T).astype(np.float32).toarray()
    # One step in a hundred jumps anywhere, which connects the graph.
    weights += 0.01 * weights.mean()
    inverse_roots = weights.sum(axis=1) ** -0.5
    laplacian = np.eye(len(rows), dtype=np.float32) - weights * inverse_roots * inverse_roots[:, None]
    rates, modes = eigh(laplacian, subset_by_index=[1, min(_DIFFUSION_MODES, len(rows) - 1)], driver="evx")
    features = inverse_roots[:, None] * modes / (rates + rates[1]).astype(float)
    return features / np.sqrt((features**2).sum(axis=1).mean())
