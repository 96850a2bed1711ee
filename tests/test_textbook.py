"""Answers known by hand or from textbooks, on inputs where other tools go wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef

ROUTES = pytest.mark.parametrize("solver", [None, "CLARABEL", "native"])
SQUARE = ef.Polynomial(degree=2)


def column(*values):
    return np.array(values, dtype=float)[:, None]


def solve(objective, X, y=None, solver=None, **options):
    options.setdefault("intercept", y is not None)
    return ef.solve(ef.Problem(objective, X, y, **options), solver=solver)


@ROUTES
def test_xor_has_four_alphas_of_an_eighth(solver):
    X, y = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-1, 1, 1, -1]
    solution = solve(ef.HardMargin(), X, y, solver, kernel=SQUARE)
    assert_allclose(solution.dual_alpha, 1 / 8)
    assert_allclose(solution.primal_alpha, np.divide(y, 8))
    assert_allclose(solution.decision_function([[2, 3]]), -6)
    assert solution.value == pytest.approx(1 / 4, rel=1e-14)


@ROUTES
def test_a_point_on_the_margin_can_have_a_multiplier_of_exactly_zero(solver):
    solution = solve(ef.HardMargin(), [[0, 0], [2, 0], [2, 1], [3, 3]], [0, 1, 1, 1], solver)
    assert_allclose(solution.margins, [1, 1, 1, 2])
    assert_array_equal(solution.support, [0, 1])


@ROUTES
def test_a_segment_of_optimal_alphas(solver):
    X = [[1, 0], [0, 1], [0, -1], [-1, 0], [0, 2], [0, -2], [-2, 0]]
    solution = solve(ef.HardMargin(), X, [-1, -1, -1, 1, 1, 1, 1], solver, kernel=SQUARE)
    assert_allclose([solution.value, solution.intercept], [38 / 27, -5 / 3], rtol=1e-13)
    assert 5 / 27 - 1e-12 <= solution.dual_alpha[1] <= 11 / 9 + 1e-12


@ROUTES
def test_without_free_support_vectors_the_intercept_is_the_middle_of_its_interval(solver):
    solution = solve(ef.SoftMargin(0.01), column(-5, 0, 1, 2, 9), [0, 0, 0, 1, 1], solver)
    assert_array_equal(solution.dual_alpha, [0, 0.01, 0.01, 0.01, 0.01])
    assert_allclose([solution.value, *solution.theta, solution.intercept], [0.035, 0.1, -0.75])


@ROUTES
@pytest.mark.parametrize("offset", [0, 23, 1e5, 1e9])
def test_the_intercept_is_not_penalised_and_an_offset_costs_nothing(solver, offset):
    X = column(-3, -2, -1, 1, 2, 3) + offset
    solution = solve(ef.SoftMargin(), X, [0, 0, 0, 1, 1, 1], solver)
    assert_allclose([solution.value, *solution.theta], [0.5, 1], rtol=1e-13)
    assert solution.intercept == pytest.approx(-offset, rel=1e-13, abs=1e-13)
    assert_array_equal(solution.support, [2, 3])


@pytest.mark.parametrize("width", [2.0**-8, 2.0**-14, 2.0**-18])
def test_a_thin_margin_is_still_a_margin(width):
    X = [[0, 0], [1, 2], [1, 0], [1 + width, 1], [2, 0], [2, 2]]
    solution = solve(ef.HardMargin(), X, [0, 0, 0, 1, 1, 1])
    assert solution.value == pytest.approx(2 / width**2, rel=1e-9)
    assert_array_equal(solution.support, [1, 2, 3])


@ROUTES
def test_crammer_singer_by_hand(solver):
    X, y = [[-1, -1], [1, -1], [0, 1], [0, 2], [0, 99]], [0, 1, 2, 2, 2]
    solution = solve(ef.SoftMargin(1 / 8), X, y, solver, intercept=False)
    assert solution.value == pytest.approx(1 / 3, rel=1e-13)
    assert_allclose(solution.theta, [[-1 / 4, 1 / 4, 0], [-1 / 6, -1 / 6, 1 / 3]], atol=1e-13)
    assert_array_equal(solution.dual_alpha[:2].sum(axis=1), 1 / 8)


@ROUTES
def test_identical_rows_are_all_normal(solver):
    X = np.tile([2.5, -1], (8, 1))
    solution = solve(ef.OneClass(0.25), X, solver=solver, kernel=ef.RBF(0.5))
    assert_allclose([solution.value, solution.rho], [-0.5, 1])
    assert_array_equal(solution.predict([*X, [0, 0]]), [1] * 8 + [-1])


@ROUTES
def test_nu_of_one_is_the_kernel_mean(solver):
    X, kernel = [[0, 0], [1, 0], [0, 2], [1, 1], [3, 3]], ef.RBF(0.5)
    solution = solve(ef.OneClass(1), X, solver=solver, kernel=kernel)
    assert_array_equal(solution.dual_alpha, 0.2)
    assert solution.value == pytest.approx(-kernel(X).mean() / 2, rel=1e-14)


@ROUTES
def test_a_polynomial_kernel_on_unscaled_features_is_certified(solver):
    age, income = [23, 31, 38, 45, 52, 29, 60, 41], [41, 52, 47, 61, 58, 66, 43, 55]
    X, y = np.column_stack([age, 1000 * np.array(income)]), [0, 0, 1, 0, 1, 1, 1, 0]
    solution = solve(ef.SoftMargin(), X, y, solver, kernel=SQUARE)
    assert solution.certificate.status == "certified"
    assert solution.margins.min() == pytest.approx(1, rel=1e-9)
    assert solution.dual_alpha.sum() == pytest.approx(np.sum(solution.theta**2), rel=1e-9)


@ROUTES
def test_maximum_likelihood_of_a_table_of_counts_is_its_log_odds(solver):
    X, y, counts = column(0, 0, 1, 1), [0, 1, 0, 1], [6, 2, 1, 4]
    solution = solve(ef.MaxLikelihood(), X, y, solver, sample_weight=counts)
    assert_allclose([solution.intercept, *solution.theta], np.log([2 / 6, 12]), rtol=1e-13)
    assert_allclose(solution.predict_proba(column(0, 1)), [[0.75, 0.25], [0.2, 0.8]])


def test_maximum_likelihood_takes_the_shortest_theta():
    x, y, counts = column(0, 0, 1, 1), [0, 1, 0, 1], [6, 2, 1, 4]
    X = np.hstack([x, 2 * x, np.ones_like(x)])
    solution = solve(ef.MaxLikelihood(), X, y, sample_weight=counts)
    assert_allclose(solution.theta, np.log(12) * np.array([1, 2, 0]) / 5, atol=1e-13)
    assert_allclose(solution.primal_alpha, np.linalg.pinv(X.T) @ solution.theta, atol=1e-13)


@ROUTES
def test_one_huge_feature_does_not_stop_logistic_regression_early(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2))
    y = X.sum(axis=1) + rng.normal(size=30) > 0
    X[:, 1] *= 1e7
    solution = solve(ef.MAP(), X, y, solver)
    residual = y - solution.predict_proba(X)[:, 1]
    assert_allclose((X.T @ residual - solution.theta) / [1, 1e7], 0, atol=1e-12)


def test_the_literal_coding_predicts_as_the_signed_one_at_four_times_c():
    X, y = column(-2, -1, 0.5, 0, 1, 3), [0, 0, 0, 1, 1, 1]
    literal = solve(ef.SoftMargin(0.1), X, y, coding=[[-1], [1]])
    signed = solve(ef.SoftMargin(0.4), X, y)
    assert_allclose(np.diff(literal.decision_function(X))[:, 0], signed.decision_function(X))


@ROUTES
def test_an_optimum_of_theta_zero_is_explained(solver):
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.warns(ef.ExpfamWarning, match="weights are 0.*do not centre"):
        solution = solve(ef.OneClass(0.3), X - X.mean(axis=0), solver=solver)
    assert (solution.value, solution.rho, solution.certificate.status) == (0, 0, "certified")
