"""Refining the best coarse fits on all samples, and correcting the result towards the anchors."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import component_labels
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment.auto.blend import Candidate, left_out_distances
from alignlab.solvers.alignment.auto.coarse_transport import CoarseFit, gromov_weight, local_minima
from alignlab.solvers.alignment.auto.settings import SETTINGS
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.common import couplings
from alignlab.solvers.alignment.common.maps import NeighbourMap


class Transport:
    """Places Y by its geodesics, and X by the barycentric projection of a coupling, from the `fits` of landmarks."""

    def __init__(self, x: Matrix, y: Matrix, fits: list[CoarseFit]) -> None:
        self.sets, self.fits, self.metric = (x, y), fits, fits[0].metric
        self.within = [paths / paths.mean() for paths in map(self.metric.distances, (x, y))]
        self.y_coordinates = couplings.classical_mds(self.within[1])

    def refined(self, anchors: Rows) -> tuple[CommonSpace, Rows | None]:
        """Transport between all samples; and each x's likeliest partner, unless the sets are copies of each other."""
        (x, y), (within_x, within_y), metric = self.sets, self.within, self.metric
        objective = _Objective(within_x, within_y, anchors)
        loss, (best, *competing) = _refine(objective, _hypotheses(self.fits, within_y), self.y_coordinates)
        x_coordinates = couplings.barycentric_projection(best, self.y_coordinates)
        nearest = nearest_neighbours(self.y_coordinates, 1, x_coordinates)[1][:, 0]
        confidence = couplings.mass_near_matches(np.sum([best, *competing], axis=0), within_y, nearest)

        notes = []
        if any(_are_distinct(best, coupling, within_y) for coupling in competing):
            cause = "the anchors leave" if len(anchors) else "with no anchors, the shapes leave"
            notes.append(
                f"{cause} a reflection or rotation open: another, quite different alignment fits nearly as well"
            )
        if loss > SETTINGS.poor_loss:
            notes.append("the sets differ much in shape, or the anchors contradict it; check the matches")
        for name, rows, anchored in zip("XY", (x, y), anchors.T, strict=True):
            components = component_labels(metric.preprocess(rows), metric.neighbours)
            if (count := components.max() + 1) > max(1, len(set(components[anchored]))):
                notes.append(f"{name} falls into {count} connected components, joined where nearest; anchor each")
        sides = (x, self._corrected(x_coordinates, anchors)), (y, self.y_coordinates), (x, confidence)
        map_x, map_y, map_confidence = (NeighbourMap(rows, values, metric.preprocess) for rows, values in sides)
        choice = f"transport on {metric}"
        space = CommonSpace(map_x, map_y, map_confidence, choice, tuple(notes), crowding_cost=0)
        return space, None if loss < SETTINGS.exact_loss else best.argmax(axis=1)

    def rough(self, anchors: Rows, rng: np.random.Generator) -> CommonSpace:
        """Transport between the landmarks alone."""
        sides = zip(self.sets, self._from_landmarks(anchors, rng), strict=True)
        map_x, map_y = (NeighbourMap(rows, values, self.metric.preprocess) for rows, values in sides)
        return CommonSpace(map_x, map_y, choice=f"transport of landmarks on {self.metric}")

    def candidate(self, space: CommonSpace, anchors: Rows, rng: np.random.Generator) -> Candidate:
        """Its left-out distances come from the landmarks alone, so they understate a refined `space` a little.

        Three anchors less one leave a reflection open, so the loss has a say in its weight too.
        """
        loss = max(self.fits[0].loss, SETTINGS.exact_loss)
        prior_weight = SETTINGS.prior_weight + SETTINGS.prior_weight_times_loss / loss
        return Candidate(space, left_out_distances(partial(self._from_landmarks, rng=rng), anchors), prior_weight)

    def _from_landmarks(self, anchors: Rows, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
        x_landmarks, y_landmarks = landmarks = [self.fits[0].x_landmarks, self.fits[0].y_landmarks]
        paths = [partial(np.take, within, axis=0) for within in self.within]
        fits = local_minima(self.metric, paths, landmarks, anchors[: SETTINGS.max_coarse_anchors], rng)
        coupling = min(fits, key=lambda fit: fit.loss).coupling
        placed = couplings.barycentric_projection(coupling, self.y_coordinates[y_landmarks])
        x_coordinates = NeighbourMap(self._x_isomap[x_landmarks], placed)(self._x_isomap)
        return self._corrected(x_coordinates, anchors), self.y_coordinates

    def _corrected(self, x_coordinates: Matrix, anchors: Rows) -> Matrix:
        if len(anchors) < SETTINGS.min_anchors_to_correct:
            return x_coordinates
        residuals = self.y_coordinates[anchors[:, 1]] - x_coordinates[anchors[:, 0]]
        return x_coordinates + smooth_correction(self._x_isomap, anchors[:, 0], residuals)

    @cached_property
    def _x_isomap(self) -> Matrix:
        return couplings.classical_mds(self.within[0])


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
        # Products of these matrices are most of the cost, and single precision halves it.
        self.within: tuple[Any, Any] = within_x.astype(np.float32), within_y.astype(np.float32)
        self.alpha = gromov_weight(anchors, SETTINGS.anchors_at_half_weight)
        self.linear = couplings.signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        self.variance = within_x.var() + within_y.var()

    def cost(self, coupling: Matrix) -> Matrix:
        # Subnormal numbers would be slow.
        single: Any = np.where(coupling > 1e-20, coupling, 0).astype(np.float32)
        return couplings.fused_cost(self.linear, *self.within, self.alpha, single)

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


def _refine(objective: _Objective, hypotheses: list[CoarseFit], y_coordinates: Matrix) -> tuple[float, list[Matrix]]:
    """The least loss on all samples; and the entropic couplings of the best hypothesis and those that still compete."""
    refined = sorted(((*objective.minimise(fit), fit) for fit in hypotheses), key=lambda result: result[0])
    best_loss, best, start = refined[0]
    # Epsilon scaling removes the dependence on which landmarks were drawn, but it can also end in a worse minimum.
    scaled_loss, scaled = objective.minimise(start, SETTINGS.epsilon_schedule)
    kept = [scaled if scaled_loss <= SETTINGS.epsilon_scaling_allowance * best_loss else best]
    # A loss near zero shows that the sets are copies of each other, so little is allowed for sampling noise then.
    sampling_loss = min(SETTINGS.sampling_loss / min(best.shape), SETTINGS.max_sampling_loss_factor * best_loss)
    max_loss = SETTINGS.competing_loss_factor * best_loss + sampling_loss + 1e-5
    kept += [coupling for loss, coupling, _ in refined[1:] if loss <= max_loss]
    relaxed = (couplings.entropic_relaxation(objective.cost(coupling), coupling) for coupling in kept)
    return best_loss, [_sharpened(coupling, y_coordinates) for coupling in relaxed]


def _sharpened(coupling: Matrix, y_coordinates: Matrix) -> Matrix:
    """The coupling at a smaller epsilon, if its barycentric projection would draw all of X into the middle of Y."""
    least_variance = SETTINGS.min_projected_variance * y_coordinates.var(axis=0).sum()
    for _ in range(SETTINGS.max_halvings):
        if couplings.barycentric_projection(coupling, y_coordinates).var(axis=0).sum() >= least_variance:
            break
        coupling = couplings.entropic_transport(-np.log(coupling + 1e-300), epsilon=0.5)
    return coupling
