"""Scoring candidate alignments on anchors that they were not given, and blending them by those scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

from alignlab.core.alignment import Matrix, Rows, closer_fraction
from alignlab.solvers.alignment.auto.settings import Settings
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.couplings import mass_near_matches
from alignlab.solvers.alignment.common.maps import AffineMap, Chain, Concatenation, NeighbourMap, unit_rows

# With fewer, too few remain when one is left out.
MIN_ANCHORS = 3
# The prior chance that a left-out anchor cannot be placed at all.
_OUTLIER_PRIOR = 0.1


@dataclass(frozen=True, eq=False)
class Candidate:
    """An alignment from all the anchors.

    Attributes:
        left_out: Shape (l, n): the squared distance from each anchor's x to every y, in a fit without that anchor.
        extra_weight: Added to its weight in the blend before any anchor is seen.
        x_modes: X's diffusion features, if it used any, for `_round_trip`.
    """

    space: CommonSpace
    left_out: Matrix
    extra_weight: float = 0
    x_modes: Matrix | None = None

    def finds_partners(self, anchors: Rows) -> bool:
        """Whether so many left-out anchors are matched exactly that no other candidate need be tried."""
        hits = np.count_nonzero(self.left_out.argmin(axis=1) == anchors[:, 1])
        return bool(hits >= max(MIN_ANCHORS, len(anchors) / 2))


def left_out_distances(embed: Callable[[Rows], Sequence[Matrix]], anchors: Rows, folds: int) -> Matrix:
    """`Candidate.left_out` by cross-validation. `embed` takes anchors, and returns the coordinates of X and of Y."""
    rows = []
    for fold in np.array_split(np.arange(len(anchors)), np.clip(folds, 2, len(anchors))):
        x, y = embed(np.delete(anchors, fold, axis=0))
        rows.append(cdist(x[anchors[fold, 0]], y, "sqeuclidean"))
    return np.vstack(rows)


def blend_candidates(
    x: Matrix, y: Matrix, anchors: Rows, candidates: list[Candidate], is_large: bool, settings: Settings
) -> CommonSpace:
    """A product of experts: y is the partner of x with a probability in proportion to exp(-sum_c w_c d_c(x, y)^2).

    The weights w make the left-out anchors' partners likeliest. The common space is the candidates' coordinates side by
    side, each times the root of its weight, and turned to their principal axes; to ten of them if `is_large`.
    """
    left_out, partners = np.stack([candidate.left_out for candidate in candidates]), anchors[:, 1]
    left_out /= (units := left_out.mean(axis=(1, 2)) + 1e-100)[:, None, None]
    priors = np.array([settings.prior_weight + candidate.extra_weight + 1e-3 for candidate in candidates])
    fit = partial(_likeliest_weights, priors=priors, deviation=settings.log_weight_deviation + 1e-3)
    strengths = fit(left_out, partners)
    blended = np.tensordot(strengths, left_out, 1)
    # Weights that were fitted to a few anchors flatter those anchors, so each is scored by the weights of the others.
    for one in range(len(anchors)) if len(anchors) < settings.many_anchors else ():
        blended[one] = fit(np.delete(left_out, one, axis=1), np.delete(partners, one)) @ left_out[:, one]
    ranked = np.argsort(-strengths)
    kept = [n for n in ranked if strengths[n] >= 0.03 * strengths.sum()]
    spaces, shares = [candidates[n].space for n in kept], strengths[kept] / strengths[kept].sum()

    factors = np.sqrt(strengths / units)[kept]
    map_x, map_y = (Concatenation([getattr(space, side) for space in spaces], factors) for side in ("map_x", "map_y"))
    both = np.vstack([map_x(x), map_y(y)])
    both -= (centre := both.mean(axis=0))
    axes = AffineMap(centre, np.linalg.eigh(both.T @ both)[1][:, ::-1][:, : 10 if is_large else None])
    lengths = np.vecdot(both, both)
    squares, within_y = np.split(lengths[:, None] + lengths[len(x) :] - 2 * both @ both[len(x) :].T, [len(x)])
    confidence = mass_near_matches(softmax(-squares, axis=1), within_y, squares.argmin(axis=1))
    # It is lowered by the posterior fraction of left-out anchors that the blend does not explain.
    inliers = (1 - _OUTLIER_PRIOR) * softmax(-blended, axis=1)[np.arange(len(partners)), partners]
    confidence *= np.mean(inliers / (inliers + _OUTLIER_PRIOR / len(y)))

    parts = ", ".join(f"{share:.0%} {space.choice}" for share, space in zip(shares, spaces, strict=True))
    x_modes = next((modes for n in ranked if (modes := candidates[n].x_modes) is not None and not is_large), None)
    trips = () if x_modes is None else _round_trip(squares, anchors, x_modes, settings.round_trip_weight)
    return CommonSpace(
        Chain(map_x, axes),
        Chain(map_y, axes),
        NeighbourMap(x, confidence),
        f"a blend of {parts}" if len(kept) > 1 else spaces[0].choice,
        tuple(note for share, space in zip(shares, spaces, strict=True) if share >= 0.15 for note in space.notes),
        settings.crowding_cost,
        list(map(NeighbourMap, (x, y), trips)),
        closer_fraction(blended, partners),
        {candidate.space.choice: closer_fraction(candidate.left_out, partners) for candidate in candidates},
    )


def _round_trip(squares: Matrix, anchors: Rows, x_modes: Matrix, weight: float) -> tuple[Matrix, Matrix]:
    """Rows whose inner product is how alike, within X, an x is expected to be to a y's true partner.

    Where Y confuses two classes that X tells apart, the common space merges them. Of equally near y, this prefers one
    whose own partner is surely of x's kind, as an anchor's is. Its weight is fixed, so a sharp blend outweighs it.
    """
    places = unit_rows(x_modes[:, :50])
    expected = softmax(-squares, axis=0).T @ places
    expected[anchors[:, 1]] = places[anchors[:, 0]]
    return weight * places, expected


def _likeliest_weights(distances: Matrix, partners: Rows, priors: Matrix, deviation: float) -> Matrix:
    """Takes (candidates, l, n). An anchor may be an outlier, as when it was the only one of its cluster."""
    count, _, y_count = distances.shape
    to_partners = distances[:, np.arange(len(partners)), partners]

    def loss(log_weights: Matrix) -> tuple[float, Matrix]:
        weights = np.exp(log_weights)
        probabilities = softmax(-np.tensordot(weights, distances, 1), axis=1)
        inlier = (1 - _OUTLIER_PRIOR) * probabilities[np.arange(len(partners)), partners]
        likelihoods = inlier + _OUTLIER_PRIOR / y_count
        slopes = (np.einsum("cln,ln->cl", distances, probabilities) - to_partners) @ (inlier / likelihoods)
        deviations = (log_weights - np.log(priors)) / deviation
        gradient = deviations / deviation - weights * slopes
        return float((deviations**2).sum() / 2 - np.log(likelihoods).sum()), gradient

    # With outliers the loss is not convex, so each candidate is also tried as the dominant one.
    prior = np.log(priors)
    starts = [prior, *(prior + step * one for one, step in product(np.eye(count), (2, 4)))]
    start = min(starts, key=lambda log_weights: loss(log_weights)[0])
    return np.exp(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-10, 15)] * count, tol=1e-4).x)
