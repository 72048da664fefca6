"""Scoring candidate alignments on anchors that they were not given, and blending them by those scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax

from alignlab.core.alignment import Matrix, Rows, closer_fraction
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common.couplings import mass_near_matches
from alignlab.solvers.alignment.common.maps import AffineMap, Chain, Concatenation, NeighbourMap, unit_rows


@dataclass(frozen=True, eq=False)
class Candidate:
    """An alignment from all the anchors.

    Attributes:
        left_out: Shape (l, n): the squared distance from each anchor's x to every y, in a fit without that anchor.
        prior_weight: Its weight in the blend before any anchor is seen.
        x_modes: X's diffusion features, if it used any, for `_round_trip`.
    """

    space: CommonSpace
    left_out: Matrix
    prior_weight: float = SETTINGS.prior_weight
    x_modes: Matrix | None = None

    def finds_partners(self, anchors: Rows) -> bool:
        """Whether so many left-out anchors are matched exactly that no other candidate need be tried."""
        hits = np.count_nonzero(self.left_out.argmin(axis=1) == anchors[:, 1])
        return bool(hits >= max(SETTINGS.min_anchors_to_validate, SETTINGS.exact_fraction * len(anchors)))


def left_out_distances(embed: Callable[[Rows], Sequence[Matrix]], anchors: Rows) -> Matrix:
    """`Candidate.left_out` by cross-validation. `embed` takes anchors, and returns the coordinates of X and of Y."""
    rows = []
    for fold in np.array_split(np.arange(len(anchors)), min(SETTINGS.folds, len(anchors))):
        x, y = embed(np.delete(anchors, fold, axis=0))
        rows.append(cdist(x[anchors[fold, 0]], y, "sqeuclidean"))
    return np.vstack(rows)


def blend_candidates(x: Matrix, y: Matrix, anchors: Rows, candidates: list[Candidate], is_large: bool) -> CommonSpace:
    """A product of experts: y is the partner of x with a probability in proportion to exp(-sum_c w_c d_c(x, y)^2).

    The weights w make the left-out anchors' partners likeliest. The common space is the candidates' coordinates side by
    side, each times the root of its weight, and turned to their principal axes.

    Args:
        is_large: Whether x and y stand for sets so large that matches must be sought in few dimensions.
    """
    left_out = np.stack([candidate.left_out for candidate in candidates])
    units = left_out.mean(axis=(1, 2)) + 1e-100
    priors = np.array([candidate.prior_weight for candidate in candidates])
    strengths = _likeliest_weights(left_out / units[:, None, None], anchors[:, 1], priors)
    ranked = np.argsort(-strengths).tolist()
    strengths[strengths < SETTINGS.min_blend_share * strengths.sum()] = 0
    weights, shares = strengths / units, strengths / strengths.sum()
    kept = [number for number in ranked if shares[number]]
    spaces = [candidates[number].space for number in kept]

    map_x = Concatenation([space.map_x for space in spaces], np.sqrt(weights[kept]))
    map_y = Concatenation([space.map_y for space in spaces], np.sqrt(weights[kept]))
    x_coordinates, y_coordinates = map_x(x), map_y(y)
    axes = _principal_axes(np.vstack([x_coordinates, y_coordinates]), SETTINGS.tree_dimensions if is_large else None)
    squares = cdist(x_coordinates, y_coordinates, "sqeuclidean")
    probabilities = softmax(-squares, axis=1)
    confidence = mass_near_matches(probabilities, cdist(y_coordinates, y_coordinates), squares.argmin(axis=1))
    blended = np.tensordot(weights, left_out, 1)
    confidence *= 1 - _outlier_fraction(blended, anchors[:, 1])

    errors = {candidate.space.choice: closer_fraction(candidate.left_out, anchors[:, 1]) for candidate in candidates}
    error = closer_fraction(blended, anchors[:, 1])
    choice = spaces[0].choice
    if len(kept) > 1:
        choice = "a blend of " + ", ".join(f"{shares[n]:.0%} {candidates[n].space.choice}" for n in kept)
    notes = tuple(note for n in kept if shares[n] >= SETTINGS.min_share_for_notes for note in candidates[n].space.notes)
    if len(anchors) >= SETTINGS.min_anchors_to_doubt and error > SETTINGS.poor_left_out_error:
        notes += ("left-out anchors are placed little better than by chance; check that the anchors are true pairs",)
    maps = Chain(map_x, axes), Chain(map_y, axes), NeighbourMap(x, confidence)
    x_modes = next((candidates[n].x_modes for n in ranked if candidates[n].x_modes is not None), None)
    affinities = []
    if x_modes is not None and not is_large:
        affinities = list(map(NeighbourMap, (x, y), _round_trip(squares, anchors, x_modes)))
    return CommonSpace(
        *maps,
        choice,
        notes,
        crowding_cost=SETTINGS.crowding_cost,
        affinities=affinities,
        left_out_error=error,
        candidate_errors=errors,
    )


def _round_trip(squares: Matrix, anchors: Rows, x_modes: Matrix) -> tuple[Matrix, Matrix]:
    """Rows whose inner product is how alike, within X, an x is expected to be to a y's true partner.

    Where Y confuses two classes that X tells apart, the common space merges them. Of equally near y, this prefers one
    whose own partner is surely of x's kind, as an anchor's is. Its weight is fixed, so a sharp blend outweighs it.
    """
    places = unit_rows(x_modes[:, : SETTINGS.round_trip_modes])
    expected = softmax(-squares, axis=0).T @ places
    expected[anchors[:, 1]] = places[anchors[:, 0]]
    return SETTINGS.round_trip_weight * places, expected


def _likeliest_weights(distances: Matrix, partners: Rows, priors: Matrix) -> Matrix:
    """Takes (candidates, l, n). An anchor may be an outlier, as when it was the only one of its cluster."""
    count, _, y_count = distances.shape
    to_partners = distances[:, np.arange(len(partners)), partners]

    def loss(log_weights: Matrix) -> tuple[float, Matrix]:
        weights = np.exp(log_weights)
        probabilities = softmax(-np.tensordot(weights, distances, 1), axis=1)
        inlier = (1 - SETTINGS.outlier_prior) * probabilities[np.arange(len(partners)), partners]
        likelihoods = inlier + SETTINGS.outlier_prior / y_count
        slopes = (np.einsum("cln,ln->cl", distances, probabilities) - to_partners) @ (inlier / likelihoods)
        deviations = (log_weights - np.log(priors)) / SETTINGS.log_weight_deviation
        gradient = deviations / SETTINGS.log_weight_deviation - weights * slopes
        return float((deviations**2).sum() / 2 - np.log(likelihoods).sum()), gradient

    # With outliers the loss is not convex, so each candidate is also tried as the dominant one.
    prior = np.log(priors)
    starts = [prior, *(prior + step * one for one, step in product(np.eye(count), (2, 4)))]
    start = min(starts, key=lambda log_weights: loss(log_weights)[0])
    return np.exp(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-10, 15)] * count, tol=1e-4).x)


def _outlier_fraction(distances: Matrix, partners: Rows) -> float:
    """The posterior fraction of left-out anchors that the blend does not explain."""
    inlier = (1 - SETTINGS.outlier_prior) * softmax(-distances, axis=1)[np.arange(len(partners)), partners]
    outlier = SETTINGS.outlier_prior / distances.shape[1]
    return float(np.mean(outlier / (inlier + outlier)))


def _principal_axes(rows: Matrix, dimensions: int | None) -> AffineMap:
    centre = rows.mean(axis=0)
    return AffineMap(centre, np.linalg.svd(rows - centre, full_matrices=False)[2][:dimensions].T)
