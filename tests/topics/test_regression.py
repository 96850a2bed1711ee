"""Regression in both forms is kernel ridge, the Gaussian-process mean, and least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge

import expfam_cvx as ef
from expfam_cvx.topics import fit_regression
from tests.oracle import blobs

X, y = blobs(25, d=3, spread=1.5)
Z, T, WEIGHTS = blobs(6, d=3, seed=1)[0], np.sin(X[:, 0]) + X[:, 1] + 4, np.arange(25) % 3
FORMS = pytest.mark.parametrize("form", ["primal", "dual"])


@FORMS
def test_kernel_ridge_and_the_gaussian_process(form):
    fit = fit_regression(X, T, kernel=ef.RBF(0.5), sigma2=4, noise=0.1, form=form)
    ridge = KernelRidge(alpha=0.1 / 4, kernel="rbf", gamma=0.5).fit(X, T)
    process = GaussianProcessRegressor(4 * kernels.RBF(1), alpha=0.1, optimizer=None).fit(X, T)
    assert_allclose(fit.predict(Z), ridge.predict(Z), rtol=1e-10)
    assert_allclose(fit.predict(Z), process.predict(Z), rtol=1e-10)
    assert_allclose(fit.dual_alpha, process.alpha_, rtol=1e-9)
    assert fit.value == pytest.approx(T @ process.alpha_ / 2, rel=1e-12)
    assert fit.formulate().solve("CLARABEL") == pytest.approx(fit.value, rel=1e-7)
    assert (fit.form, fit.solver, fit.certificate.status) == (form, "OSQP", "certified")


@FORMS
@pytest.mark.parametrize("intercept", [False, True])
def test_weighted_ridge_by_every_route(form, intercept):
    twin = Ridge(0.5 / 3, fit_intercept=intercept).fit(X, T, WEIGHTS)
    options = {"sigma2": 3, "noise": 0.5, "intercept": intercept, "sample_weight": WEIGHTS}
    for kernel, train, test in [
        (ef.Linear(), X, Z),
        (lambda A, B: A @ B.T, X, Z),
        (ef.Precomputed(), X @ X.T, Z @ X.T),
    ]:
        fit = fit_regression(train, T, kernel=kernel, form=form, **options)
        assert_allclose(fit.predict(test), twin.predict(Z), rtol=1e-9)
        assert_allclose(fit.dual_alpha, WEIGHTS * (T - twin.predict(X)) / 0.5, atol=1e-9)


def test_least_squares_has_the_least_norm_and_survives_an_offset():
    wide = X[:, [0, 1, 1]]
    twin = LinearRegression().fit(wide, T)
    assert_allclose(fit_regression(wide + 1e6, T, sigma2=None, intercept=True).theta, twin.coef_)
    assert_allclose(fit_regression(X, X @ [1, 2, 3], sigma2=None).theta, [1, 2, 3], rtol=1e-13)


def test_linear_and_logistic_regression_share_their_equation():
    linear, logistic = fit_regression(X, y, sigma2=2), ef.solve(ef.Problem(ef.MAP(2), X, y))
    assert_allclose((y - linear.predict(X)) @ X, linear.theta / 2, rtol=1e-10)
    assert_allclose((y - logistic.predict_proba(X)[:, 1]) @ X, logistic.theta / 2, rtol=1e-10)


def test_an_answer_that_float64_cannot_prove_is_refused():
    with pytest.raises(ef.NotCertifiedError, match="lower sigma2"):
        fit_regression(X[:, :1], y, kernel=ef.RBF(0.01), sigma2=1e18)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"t": T[1:]}, "24 values"),
        ({"noise": 0}, "noise"),
        ({"form": "both"}, "primal"),
        ({"intercept": "yes"}, "True or False"),
        ({"sigma2": None, "kernel": ef.RBF()}, "Give sigma2"),
        ({"sigma2": None, "form": "dual"}, "Give sigma2"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ef.InputError, match=message):
        fit_regression(**{"X": X, "t": T} | options)


@FORMS
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
def test_it_is_the_objective_least_squares_in_other_units(form, kernel):
    options = {"kernel": kernel, "intercept": True, "sample_weight": WEIGHTS}
    fit = fit_regression(X, T, sigma2=3, noise=0.5, form=form, **options)
    twin = ef.solve(ef.Problem(ef.LeastSquares(C=3), X, T, **options))
    assert_allclose(fit.predict(Z), twin.predict(Z), rtol=1e-10)
    assert_allclose(3 * fit.dual_alpha, twin.dual_alpha, atol=1e-10)
    assert 3 * fit.value == pytest.approx(twin.value, rel=1e-12)
    assert fit.formulate().solve("CLARABEL") == pytest.approx(fit.value, rel=1e-7)


def test_the_program_of_least_squares_has_its_value():
    fit = fit_regression(X, T, sigma2=None, noise=2, intercept=True, sample_weight=WEIGHTS)
    assert fit.formulate().solve("CLARABEL") == pytest.approx(fit.value, rel=1e-7)


def test_a_flat_fit_draws_no_warning():
    fit = fit_regression([[-1], [0], [1]], [2, 5, 2], intercept=True)
    assert_allclose(fit.predict([[7]]), [3])


@FORMS
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
def test_constant_targets_are_the_intercept_exactly(form, kernel):
    fit = fit_regression(X, np.full(25, 0.3), kernel=kernel, intercept=True, form=form)
    assert (fit.value, fit.intercept, fit.dual_alpha.any()) == (0, 0.3, False)


@FORMS
def test_the_multipliers_expand_to_theta_despite_an_offset(form):
    fit = fit_regression(X + 1e5, T + 1e5, form=form)
    assert fit.certificate.status == "certified"
    assert_allclose(fit.dual_alpha @ (X + 1e5), fit.theta, rtol=1e-8)


@pytest.mark.parametrize(
    ("objective", "kernel", "points", "targets"),
    [
        (ef.LeastSquares(5e4), ef.RBF(0.3), blobs(400, d=4)[0], np.sin(blobs(400, d=4)[0][:, 0])),
        (ef.LeastSquares(), ef.Linear(), X, np.full(25, 3.0)),
    ],
    ids=["weak prior", "perfect fit"],
)
def test_a_quadratic_takes_few_newton_steps(objective, kernel, points, targets):
    problem, steps = ef.Problem(objective, points, targets, kernel=kernel, intercept=True), []
    assert (
        ef.solve(problem, solver="native", callback=steps.append).certificate.status == "certified"
    )
    assert len(steps) <= 5


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(1)])
@pytest.mark.parametrize("solver", [None, "native"])
def test_constant_targets_need_no_support(kernel, solver):
    problem = ef.Problem(ef.LeastSquares(), X, np.full(25, 0.3), kernel=kernel, intercept=True)
    solution = ef.solve(problem, solver=solver)
    assert (solution.value, solution.intercept, len(solution.support)) == (0, 0.3, 0)
