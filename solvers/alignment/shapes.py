"""Aligning sets of any shape by transport: the best rough fits are refined on all samples, and bent to the anchors."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from alignlab.core.alignment import Matrix, Rows
from alignlab.core.graphs import count_pieces
from alignlab.core.neighbours import nearest_neighbours
from alignlab.solvers.alignment import couplings
from alignlab.solvers.alignment.base import CommonSpace
from alignlab.solvers.alignment.geometries import RoughFit, gromov_weight, rough_fits
from alignlab.solvers.alignment.maps import NeighbourMap

_MOST_RIVALS = 3
# Blurs, in units of the rough fit's loss.
_COOLING = (4, 4, 2, 2, 1, 1, 0.5, 0.5)
_LEAST_BLUR = 0.005
_COOLED_FACTOR = 1.05
_EXACT_STEPS = 3
# Two fits differ if they send a sample to places this far apart on average, the mean geodesic being 1.
_DIFFERENT = 0.3
# A rival's loss is within this factor of the least, plus what sampling alone adds to a loss.
_CLOSE_FACTOR, _LOSS_TIMES_SAMPLES = 1.15, 2.0
_POOR_LOSS = 0.3
_FEWEST_ANCHORS_TO_BEND = 4


def align_shapes(x: Matrix, y: Matrix, anchors: Rows, rng: np.random.Generator) -> tuple[CommonSpace, Rows]:
    """The result, and the matches before bending, which show how well transport alone predicts the anchors."""
    fits = rough_fits(x, y, anchors, rng)
    geometry = fits[0].geometry
    within_x, within_y = (paths / paths.mean() for paths in (geometry.paths(x), geometry.paths(y)))
    least, plans = _close_plans(_Objective(within_x, within_y, anchors), _rivals(fits, within_y))

    y_coordinates = couplings.coordinates_of(within_y)
    x_coordinates = couplings.carried(plans[0], y_coordinates)
    own_matches = nearest_neighbours(y_coordinates, 1, x_coordinates)[1][:, 0]
    if len(anchors) >= _FEWEST_ANCHORS_TO_BEND:
        misses = y_coordinates[anchors[:, 1]] - x_coordinates[anchors[:, 0]]
        x_coordinates += smooth_correction(couplings.coordinates_of(within_x), anchors[:, 0], misses)
    confidence = couplings.share_near(np.sum(plans, axis=0), within_y, own_matches)

    notes = []
    if any(_apart(plans[0], plan, within_y) > _DIFFERENT for plan in plans[1:]):
        cause = "the anchors leave" if len(anchors) else "with no anchors, the shapes leave"
        notes.append(f"{cause} a reflection or rotation open: another, quite different alignment fits nearly as well")
    if least > _POOR_LOSS:
        notes.append("the sets differ much in shape, or the anchors contradict it; check the matches")
    for name, rows in (("X", x), ("Y", y)):
        if (pieces := count_pieces(geometry.view(rows), geometry.neighbours)) > 1:
            notes.append(f"{name} falls into {pieces} pieces, joined by their shortest links; anchor each of them")
    sides = (x, x_coordinates), (y, y_coordinates), (x, confidence)
    map_x, map_y, map_confidence = (NeighbourMap(rows, values, geometry.view) for rows, values in sides)
    return CommonSpace(map_x, map_y, map_confidence, f"transport on {geometry}", tuple(notes)), own_matches


def smooth_correction(coordinates: Matrix, rows: Rows, misses: Matrix) -> Matrix:
    """The misses at some rows, spread to all by kernel ridge regression; zeros if that predicts them no better.

    The width and the ridge are those with the least leave-one-out error, which has a closed form.
    """
    squares = cdist(coordinates, coordinates[rows], "sqeuclidean")
    least, correction = 0.8 * (misses**2).sum(), np.zeros((len(coordinates), misses.shape[1]))
    for width, ridge in product((0.25, 0.5, 1, 2), (0.01, 0.1, 1)):
        kernel = np.exp(-squares / (2 * width**2))
        inverse = np.linalg.inv(kernel[rows] + ridge * np.eye(len(rows)))
        weights = inverse @ misses
        if (error := ((weights / inverse.diagonal()[:, None]) ** 2).sum()) < least:
            least, correction = error, kernel @ weights
    return correction


def _rivals(fits: list[RoughFit], within_y: Matrix) -> list[RoughFit]:
    """The best fit, and those under its geometry that come close in loss but differ from every better one."""
    best = fits[0]
    among = within_y[np.ix_(best.y_landmarks, best.y_landmarks)]
    ceiling = _CLOSE_FACTOR * best.loss + _LOSS_TIMES_SAMPLES / min(best.coupling.shape)
    rivals = [best]
    for fit in fits:
        is_close = fit.geometry == best.geometry and fit.loss <= ceiling
        if is_close and all(_apart(fit.coupling, rival.coupling, among) > _DIFFERENT for rival in rivals):
            rivals.append(fit)
    return rivals[:_MOST_RIVALS]


def _apart(first: Matrix, second: Matrix, within_y: Matrix) -> float:
    """The mean geodesic between the places that two couplings most favour for a sample."""
    return float(first.sum(axis=1) @ within_y[first.argmax(axis=1), second.argmax(axis=1)])


class _Objective:
    """The fused Gromov-Wasserstein loss on all samples."""

    def __init__(self, within_x: Matrix, within_y: Matrix, anchors: Rows) -> None:
        self.within = within_x, within_y
        self.alpha = gromov_weight(anchors)
        self.linear = couplings.signature_cost(within_x[:, anchors[:, 0]], within_y[:, anchors[:, 1]])
        self.variance = within_x.var() + within_y.var()

    def cost(self, coupling: Matrix) -> Matrix:
        return (1 - self.alpha) * self.linear + self.alpha * couplings.distortion(*self.within, coupling)

    def refined(self, fit: RoughFit, cooling: Sequence[float] = ()) -> tuple[float, Matrix]:
        """The loss over the variance, and the coupling, after entropic steps at these blurs and then exact ones."""
        coupling = np.zeros(self.linear.shape)
        coupling[np.ix_(fit.x_landmarks, fit.y_landmarks)] = fit.coupling
        for blur in cooling:
            coupling = couplings.soft_transport(self.cost(coupling), max(blur * fit.loss * self.variance, _LEAST_BLUR))
        for _ in range(_EXACT_STEPS):
            coupling = couplings.transport(self.cost(coupling), *map(couplings.uniform, coupling.shape))
        return max(float((self.cost(coupling) * coupling).sum() / self.variance), 0), coupling


def _close_plans(objective: _Objective, rivals: list[RoughFit]) -> tuple[float, list[Matrix]]:
    """The least loss after refinement, and the blurred couplings that come close to it, the best first."""
    refined = sorted(((*objective.refined(fit), fit) for fit in rivals), key=lambda entry: entry[0])
    least, best, fit = refined[0]
    # Cooling forgets the accidents of the landmarks, but it can also melt a fit into a worse one.
    cooled_loss, cooled = objective.refined(fit, _COOLING)
    # An exact fit leaves no room for luck in the sampling.
    ceiling = _CLOSE_FACTOR * least + min(_LOSS_TIMES_SAMPLES / min(best.shape), 3 * least) + 1e-9
    close = [cooled if cooled_loss <= _COOLED_FACTOR * least else best]
    close += [coupling for loss, coupling, _ in refined[1:] if loss <= ceiling]
    return least, [couplings.plausible(objective.cost(coupling), coupling) for coupling in close]
