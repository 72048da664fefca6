"""Refining the best coarse fits on all samples, and correcting the result towards the anchors."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import count_components
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.auto.coarse_transport import CoarseFit, gromov_weight
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common import couplings
from alignlab.solvers.alignment.common.maps import NeighbourMap


def refine_transport(x: Matrix, y: Matrix, anchors: Rows, fits: list[CoarseFit]) -> tuple[CommonSpace, Rows]:
    """Places Y by its geodesics, and X by the barycentric projection of the best coupling.

    Returns:
        The result; and the matches before the correction, which show how well transport alone predicts the anchors.
    """
    metric = fits[0].metric
    within_x, within_y = (paths / paths.mean() for paths in (metric.distances(x), metric.distances(y)))
    loss, (best, *competing) = _refine(_Objective(within_x, within_y, anchors), _hypotheses(fits, within_y))

    y_coordinates = couplings.classical_mds(within_y)
    x_coordinates = couplings.barycentric_projection(best, y_coordinates)
    matches = nearest_neighbours(y_coordinates, 1, x_coordinates)[1][:, 0]
    if len(anchors) >= SETTINGS.min_anchors_to_correct:
        residuals = y_coordinates[anchors[:, 1]] - x_coordinates[anchors[:, 0]]
        x_coordinates += smooth_correction(couplings.classical_mds(within_x), anchors[:, 0], residuals)
    confidence = couplings.mass_near_matches(np.sum([best, *competing], axis=0), within_y, matches)

    notes = []
    if any(_are_distinct(best, coupling, within_y) for coupling in competing):
        cause = "the anchors leave" if len(anchors) else "with no anchors, the shapes leave"
        notes.append(f"{cause} a reflection or rotation open: another, quite different alignment fits nearly as well")
    if loss > SETTINGS.poor_loss:
        notes.append("the sets differ much in shape, or the anchors contradict it; check the matches")
    for name, rows in (("X", x), ("Y", y)):
        if (count := count_components(metric.preprocess(rows), metric.neighbours)) > 1:
            notes.append(f"{name} falls into {count} connected components, joined where nearest; anchor each of them")
    sides = (x, x_coordinates), (y, y_coordinates), (x, confidence)
    map_x, map_y, map_confidence = (NeighbourMap(rows, values, metric.preprocess) for rows, values in sides)
    return CommonSpace(map_x, map_y, map_confidence, f"transport on {metric}", tuple(notes)), matches


def smooth_correction(coordinates: Matrix, rows: Rows, residuals: Matrix) -> Matrix:
    """Extends the residuals at some rows to all rows by kernel ridge regression; zeros if it cannot predict them.

    The kernel scale and the ridge are those with the least leave-one-out error, which has a closed form.
    """
    squares = cdist(coordinates, coordinates[rows], "sqeuclidean")
    least_error = SETTINGS.max_correction_error * (residuals**2).sum()
    correction = np.zeros((len(coordinates), residuals.shape[1]))
    for scale, ridge in product(SETTINGS.correction_kernel_scales, SETTINGS.correction_ridges):
        kernel = np.exp(-squares / (2 * scale**2))
        inverse = np.linalg.inv(kernel[rows] + ridge * np.eye(len(rows)))
        weights = inverse @ residuals
        if (error := ((weights / inverse.diagonal()[:, None]) ** 2).sum()) < least_error:
            least_error, correction = error, kernel @ weights
    return correction


def _hypotheses(fits: list[CoarseFit], within_y: Matrix) -> list[CoarseFit]:
    """The best fit, and those under its metric that come close in loss but differ from every better one."""
    best = fits[0]
    within_landmarks = within_y[np.ix_(best.y_landmarks, best.y_landmarks)]
    max_loss = SETTINGS.competing_loss_factor * best.loss + SETTINGS.sampling_loss / min(best.coupling.shape)
    hypotheses = [best]
    for fit in fits:
        competes = fit.metric == best.metric and fit.loss <= max_loss
        if competes and all(_are_distinct(fit.coupling, other.coupling, within_landmarks) for other in hypotheses):
            hypotheses.append(fit)
    return hypotheses[: SETTINGS.max_hypotheses]


def _are_distinct(first: Matrix, second: Matrix, within_y: Matrix) -> bool:
    """Whether two couplings give a sample likeliest matches that are, on average, far apart in Y."""
    distance = first.sum(axis=1) @ within_y[first.argmax(axis=1), second.argmax(axis=1)]
    return bool(distance > SETTINGS.distinct_distance)


class _Objective:
    """The fused Gromov-Wasserstein loss on all samples."""

    def __init__(self, within_x: Matrix, within_y: Matrix, anchors: Rows) -> None:
        self.within = within_x, within_y
        self.alpha = gromov_weight(anchors)
        self.linear = couplings.signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        self.variance = within_x.var() + within_y.var()

    def cost(self, coupling: Matrix) -> Matrix:
        return couplings.fused_cost(self.linear, *self.within, self.alpha, coupling)

    def minimise(self, start: CoarseFit, epsilon_schedule: Sequence[float] = ()) -> tuple[float, Matrix]:
        """The loss over the variance, and the coupling, after an entropic step at each epsilon and some exact steps."""
        coupling = np.zeros(self.linear.shape)
        coupling[np.ix_(start.x_landmarks, start.y_landmarks)] = start.coupling
        for factor in epsilon_schedule:
            epsilon = max(factor * start.loss * self.variance, SETTINGS.min_epsilon)
            coupling = couplings.entropic_transport(self.cost(coupling), epsilon)
        for _ in range(SETTINGS.exact_iterations):
            coupling = couplings.exact_transport(self.cost(coupling), *map(couplings.uniform, coupling.shape))
        return max(float((self.cost(coupling) * coupling).sum() / self.variance), 0), coupling


def _refine(objective: _Objective, hypotheses: list[CoarseFit]) -> tuple[float, list[Matrix]]:
    """The least loss on all samples; and the entropic couplings of the best hypothesis and those that still compete."""
    refined = sorted(((*objective.minimise(fit), fit) for fit in hypotheses), key=lambda result: result[0])
    best_loss, best, start = refined[0]
    # Epsilon scaling removes the dependence on which landmarks were drawn, but it can also end in a worse minimum.
    scaled_loss, scaled = objective.minimise(start, SETTINGS.epsilon_schedule)
    kept = [scaled if scaled_loss <= SETTINGS.epsilon_scaling_allowance * best_loss else best]
    # A loss near zero shows that the sets are copies of each other, so little is allowed for sampling noise then.
    sampling_loss = min(SETTINGS.sampling_loss / min(best.shape), SETTINGS.max_sampling_loss_factor * best_loss)
    max_loss = SETTINGS.competing_loss_factor * best_loss + sampling_loss + 1e-9
    kept += [coupling for loss, coupling, _ in refined[1:] if loss <= max_loss]
    return best_loss, [couplings.entropic_relaxation(objective.cost(coupling), coupling) for coupling in kept]
