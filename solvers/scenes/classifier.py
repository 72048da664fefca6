"""One-against-rest kernel machines that choose their settings by cross-validation, and give probabilities."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from alignlab.core.checks import number, whole
from alignlab.core.errors import unknown_name
from alignlab.core.scenes import Floats
from alignlab.core.threads import thread_count, threaded_map
from alignlab.solvers.scenes.fitted import Fitted
from alignlab.solvers.scenes.settings import choices
from alignlab.solvers.scenes.validation import (
    NEVER_HELD_OUT,
    Codes,
    balancing_weights,
    calibrate,
    class_mean_accuracy,
    folds_of,
)

Matrix = NDArray[np.float64]

# Above the rounding of a float32 kernel, which copies of an image would otherwise leave indefinite.
_JITTER = 1e-4
# Where no image can be held out: a score of 1 against 0 then means about 90%.
_UNCALIBRATED_SHARPNESS = 2.0


@dataclass(frozen=True)
class _Trial:
    gamma: float | None
    cost: float
    accuracy: float = math.nan
    sharpness: float = _UNCALIBRATED_SHARPNESS
    log_loss: float = 0.0


class KernelClassifier(Fitted):
    """Every class weighs the same, whatever its size.

    Args:
        loss: `hinge`, which is the SVM, or `squared`, its least-squares form, which solves for all classes at once.
        gamma: Values of g in exp(-g |f - f'|^2 / the mean of that over the training set), or None for f . f'.
        cost: Values of C, the weight of the loss.

    Attributes:
        estimate_: The mean per-class accuracy of the chosen settings on held-out folds.
        log_loss_: By which they were chosen; accuracy is too coarse to choose by on a small set.
    """

    support_: Floats | None
    weights_: Floats
    bias_: Matrix
    gamma_: float | None
    sharpness_: float
    estimate_: float
    log_loss_: float

    def __init__(self, loss: str = "hinge", gamma: Any = None, cost: Any = 1.0, folds: int = 5) -> None:
        if loss not in _SOLVERS:
            raise unknown_name("loss", str(loss), _SOLVERS)
        self.loss = loss
        self.gammas = [None if g is None else number("gamma", g, 1e-4, 1e3) for g in choices("gamma", gamma)]
        self.costs = [number("cost", value, 1e-4, 1e3) for value in choices("cost", cost)]
        self.folds = whole("folds", folds, 2, 100)

    def fit(
        self, features: Floats, codes: Codes, ranks: Codes, more: Iterable[Floats] = (), more_codes: Sequence[int] = ()
    ) -> "KernelClassifier":
        """Learn the classes 0, 1, ... from rows of features, with their `ranks_in_class`.

        Args:
            more: Batches of further rows, each seen once and not kept. With these the loss is squared, and the machine
                is linear in a row's kernel values with `features`, so its size does not depend on their number.
        """
        solve = _least_squares if len(more_codes) else _SOLVERS[self.loss]
        products, folds = features @ features.T, folds_of(codes, ranks, self.folds)
        squares = products.diagonal()
        spread = max(2 * float(squares.mean() - products.mean()), 1e-6)
        trials = []
        for gamma in (g and g / spread for g in self.gammas):
            kernel = _kernel(products, squares, squares, gamma)
            trials += [_cross_validate(solve, kernel, codes, folds, gamma, cost) for cost in self.costs]
        best = min(trials, key=lambda trial: trial.log_loss)
        self.gamma_, self.sharpness_ = best.gamma, best.sharpness
        self.estimate_, self.log_loss_ = best.accuracy, best.log_loss

        kernel = _kernel(products, squares, squares, best.gamma)
        if len(more_codes):
            further = (_kernel(_products(rows, features), _squares(rows), squares, best.gamma) for rows in more)
            duals, self.bias_ = _streamed_least_squares(kernel, further, np.append(codes, more_codes), best.cost)
        else:
            duals, self.bias_ = solve(kernel, codes, best.cost)
        # A linear machine folds its training rows into one vector a class.
        self.support_ = None if best.gamma is None else features
        self.weights_ = duals.astype(np.float32) if best.gamma else features.T @ duals.astype(np.float32)
        return self

    def scores(self, features: Floats) -> Matrix:
        if self.support_ is None:
            return features @ self.weights_ + self.bias_
        kernel = _kernel(features @ self.support_.T, _squares(features), _squares(self.support_), self.gamma_)
        return kernel @ self.weights_ + self.bias_

    def probabilities(self, features: Floats) -> Matrix:
        return softmax(self.sharpness_ * self.scores(features), axis=1)


def _cross_validate(solve: Any, kernel: Matrix, codes: Codes, folds: Codes, gamma: float | None, cost: float) -> _Trial:
    judged = folds != NEVER_HELD_OUT
    if not judged.any():
        return _Trial(gamma, cost)
    scores = np.zeros((len(codes), codes.max() + 1))
    for fold in np.unique(folds[judged]):
        held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        columns = kernel.take(rest, axis=1)
        duals, bias = solve(columns[rest], codes[rest], cost)
        scores[held] = columns[held] @ duals + bias
    accuracy = class_mean_accuracy(codes[judged], scores[judged].argmax(axis=1))
    return _Trial(gamma, cost, accuracy, *calibrate(scores[judged], codes[judged]))


def _kernel(products: Floats, row_squares: Floats, column_squares: Floats, gamma: float | None) -> Matrix:
    if gamma is None:
        return products.astype(np.float64)
    return np.exp(gamma * (2 * products - row_squares[:, None] - column_squares).clip(max=0)).astype(np.float64)


def _products(rows: Floats, columns: Floats) -> Floats:
    """On threads of our own, since the matrix library is held to one for as long as images stream in."""
    return np.hstack(list(threaded_map(lambda part: rows @ part.T, np.array_split(columns, thread_count()))))


def _squares(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def _svm(kernel: Matrix, codes: Codes, cost: float) -> tuple[Matrix, Matrix]:
    from sklearn.svm import SVC

    duals, bias = np.zeros((len(codes), codes.max() + 1)), np.zeros(codes.max() + 1)
    for code in range(len(bias)):
        machine = SVC(C=cost, kernel="precomputed").fit(kernel, codes == code, balancing_weights(codes))
        duals[machine.support_, code], bias[code] = machine.dual_coef_[0], machine.intercept_[0]
    return duals, bias


def _least_squares(kernel: Matrix, codes: Codes, cost: float) -> tuple[Matrix, Matrix]:
    """Minimise cost * sum of weight |target - f(x)|^2 + |f|^2. The 1 added to the kernel is the bias."""
    system = kernel + 1
    system[np.diag_indices(len(codes))] += 1 / (cost * balancing_weights(codes))
    duals = cho_solve(cho_factor(system.T, overwrite_a=True), _targets(codes, codes.max() + 1))
    return duals, duals.sum(axis=0)


def _streamed_least_squares(
    kernel: Matrix, further: Iterable[Matrix], codes: Codes, cost: float
) -> tuple[Matrix, Matrix]:
    """The same over all rows, with f in the span of the first ones (Nystrom's method), by its normal equations."""
    weights, classes = cost * balancing_weights(codes), codes.max() + 1
    system, moments, start = kernel + 1 + _JITTER * np.eye(len(kernel)), np.zeros((len(kernel), classes)), 0
    for block in chain([kernel], further):
        rows = slice(start, start := start + len(block))
        roots = np.sqrt(weights[rows, None])
        weighted = roots * (block + 1)
        system += weighted.T @ weighted
        moments += weighted.T @ (roots * _targets(codes[rows], classes))
    duals = np.linalg.solve(system, moments).astype(np.float64)
    return duals, duals.sum(axis=0)


def _targets(codes: Codes, classes: int) -> Matrix:
    return (codes[:, None] == np.arange(classes)) - 1 / classes


_SOLVERS = {"hinge": _svm, "squared": _least_squares}
