"""Each solver against a minimiser or a closed form that shares no code with it."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, Ridge
from sklearn.preprocessing import normalize

from alignlab.solvers.clustering.auto.ridge import Lsr
from alignlab.solvers.clustering.cass import CASS
from alignlab.solvers.clustering.common import batched_trace_lasso
from alignlab.solvers.clustering.common.trace_lasso import TraceLasso
from alignlab.solvers.clustering.lcass import LCASS
from alignlab.solvers.clustering.lrr import LRR
from alignlab.solvers.clustering.lsr import LSR
from alignlab.solvers.clustering.ssc import SSC


def by_regression(rows, model):
    coefficients = np.zeros((len(rows), len(rows)))
    for sample in range(len(rows)):
        others = np.arange(len(rows)) != sample
        coefficients[others, sample] = model.fit(rows[others].T, rows[sample]).coef_
    return coefficients


def with_stated_weights(kind, rows):
    """The default weights as numbers, by the rule in the docs."""
    noise = np.clip(np.median(np.linalg.svd(normalize(rows), compute_uv=False) ** 2), 5e-4, 5e-2)
    return kind(**{name: multiple * noise for name, multiple in kind.WEIGHTS_PER_NOISE.items()})


def trace_lasso_objective(model, rows, sample, column):
    """From the formula in the docs, on the unrotated rows."""
    distances = np.linalg.norm(rows - rows[sample], axis=1)
    value = np.sum((rows[sample] - column @ rows) ** 2) / 2 + model.penalty * np.linalg.norm(rows.T * column, "nuc")
    if isinstance(model, LCASS):
        weights = np.exp((distances / np.delete(distances, sample).mean() - 1) / model.sigma)
        value += model.locality / 2 * np.sum((weights * column) ** 2)
    return value


@pytest.mark.parametrize("width", [8, 60], ids=["tall", "wide"])
def test_lsr_is_ridge_regression_on_the_other_samples(subspaces, width):
    rows = subspaces(width=width, each=8, noise=0.1)[0]
    expected = by_regression(normalize(rows), Ridge(0.3, fit_intercept=False))
    np.testing.assert_allclose(LSR(penalty=0.3).coefficients(rows), expected, atol=1e-9)
    np.testing.assert_allclose(Lsr(normalize(rows), 0.3)[:].T, expected, atol=1e-9)


def test_ssc_reaches_the_lassos_objective(subspaces):
    rows = normalize(subspaces(noise=0.1)[0])
    best = by_regression(rows, Lasso(0.02 / rows.shape[1], fit_intercept=False, tol=1e-9, max_iter=100_000))
    found = SSC(penalty=0.02).coefficients(rows)

    def objective(coefficients):
        return np.sum((rows - coefficients.T @ rows) ** 2) / 2 + 0.02 * np.abs(coefficients).sum()

    assert not found.diagonal().any()
    assert objective(found) == pytest.approx(objective(best), rel=1e-3)


def test_lrr_of_clean_data_is_the_projection_onto_its_row_space(subspaces):
    rows = normalize(subspaces(noise=0)[0])
    np.testing.assert_allclose(LRR(penalty=100).coefficients(rows), rows @ np.linalg.pinv(rows, 1e-8), atol=1e-3)


def test_lrr_reaches_the_objective_of_a_quasi_newton_search():
    rows = normalize(np.random.default_rng(0).normal(size=(7, 4)))

    def objective(flat, smoothing=0.0):
        coefficients = flat.reshape(7, 7)
        squares = [
            np.linalg.svd(coefficients, compute_uv=False) ** 2,
            np.sum((rows - coefficients.T @ rows) ** 2, axis=1),
        ]
        return np.sqrt(squares[0] + smoothing).sum() + 0.6 * np.sqrt(squares[1] + smoothing).sum()

    best = np.zeros(49)
    for smoothing in (1e-2, 1e-5, 1e-8):
        best = minimize(objective, best, (smoothing,), "BFGS").x
    assert objective(LRR(penalty=0.6).coefficients(rows).ravel()) == pytest.approx(objective(best), rel=2e-3)


@pytest.mark.parametrize(
    "model", [CASS(solver="exact", penalty=0.02), LCASS(solver="exact", penalty=0.1, locality=0.1, sigma=0.5)], ids=repr
)
def test_the_exact_solver_agrees_with_a_derivative_free_search(model):
    rows = normalize(np.random.default_rng(1).normal(1, 1, size=(5, 7)))
    found = model.coefficients(rows)[:, 0]
    options = {"xatol": 1e-9, "fatol": 1e-13, "maxfev": 10_000}

    def objective(others):
        return trace_lasso_objective(model, rows, 0, np.r_[0, others])

    best = minimize(objective, np.full(4, 0.2), method="Nelder-Mead", options=options)
    assert found[0] == 0
    assert objective(found[1:]) == pytest.approx(best.fun, rel=1e-5)


def test_the_trace_lasso_is_the_lasso_on_orthonormal_samples():
    target = np.array([0.8, -0.5, 0.05])
    problem = TraceLasso(torch.tensor(np.c_[target, np.eye(3)]), 0.1, torch.zeros(4, 4))
    np.testing.assert_allclose(problem.solve(0), [0, 0.7, -0.4, 0], atol=1e-4)


def test_the_trace_lasso_is_the_euclidean_norm_on_identical_samples():
    # With four copies of the target, f = (1 - s)^2 / 2 + 0.1 s / 2 for coefficients that are s / 4 each.
    problem = TraceLasso(torch.tensor([[0.6] * 5, [0.8] * 5], dtype=torch.float64), 0.1, torch.zeros(5, 5))
    np.testing.assert_allclose(problem.solve(0), [0, *[0.95 / 4] * 4], atol=1e-5)


@pytest.mark.parametrize("kind", [CASS, LCASS])
def test_the_fast_solvers_land_near_the_optimum(surfaces, kind):
    rows = normalize(surfaces[0][:36].reshape(36, -1).astype(float))
    stated = with_stated_weights(kind, rows)

    def total(solver):
        coefficients = kind(solver=solver).coefficients(rows)
        assert not coefficients.diagonal().any()
        return sum(trace_lasso_objective(stated, rows, sample, column) for sample, column in enumerate(coefficients.T))

    best = total("exact")
    assert best <= total("polished") < 1.005 * best
    assert best <= total("batched") < 1.1 * best


@pytest.mark.parametrize("kind", [SSC, LSR, CASS, LCASS])
@pytest.mark.parametrize("noise", [1e-4, 0.02, 0.3], ids=["under the bounds", "within them", "over them"])
def test_the_default_weights_follow_the_noise_level(subspaces, kind, noise):
    rows = subspaces(width=41, each=15, noise=noise)[0]
    np.testing.assert_allclose(kind().coefficients(rows), with_stated_weights(kind, rows).coefficients(rows), atol=1e-4)


def test_batches_do_not_change_the_answer(subspaces, monkeypatch):
    rows = subspaces(noise=0.2)[0]
    whole = LCASS(penalty=0.02, locality=0.1, device="cpu").coefficients(rows)
    monkeypatch.setattr(batched_trace_lasso, "_BATCH_ON_CPU", 7)
    np.testing.assert_allclose(LCASS(penalty=0.02, locality=0.1, device="cpu").coefficients(rows), whole, atol=2e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("kind", [SSC, LRR, LSR, CASS, LCASS])
def test_a_gpu_agrees_with_the_cpu(subspaces, kind):
    rows = subspaces(noise=0.2)[0]
    np.testing.assert_allclose(kind(device="cuda").coefficients(rows), kind(device="cpu").coefficients(rows), atol=1e-2)
