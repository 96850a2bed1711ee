"""Squared slacks, regression and the ball, against scikit-learn and geometry, at every size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.svm import SVR, LinearSVC

import expfam_cvx as ef
from expfam_cvx import estimators
from tests.oracle import blobs

SIZES = pytest.mark.parametrize(("m", "solver"), [(60, "OSQP"), (1200, "native")])


def waves(m):
    X = blobs(m)[0]
    return X, 3 + np.sin(2 * X[:, 0]) + X[:, 1] / 2 + np.random.default_rng(1).normal(size=m) / 5


def solved(solver, *arguments, **options):
    solution = ef.solve(ef.Problem(*arguments, **options))
    assert (solution.solver, solution.certificate.status) == (solver, "certified")
    return solution


@SIZES
@pytest.mark.parametrize("epsilon", [0, 0.2])
@pytest.mark.parametrize(("kernel", "name"), [(ef.RBF(0.5), "rbf"), (ef.Linear(), "linear")])
def test_the_tube_is_libsvms(kernel, name, epsilon, m, solver):
    X, t = waves(m)
    solution = solved(solver, ef.EpsilonTube(2, epsilon), X, t, kernel=kernel, intercept=True)
    twin = SVR(kernel=name, gamma=0.5, C=2, epsilon=epsilon, tol=1e-6).fit(X, t)
    assert_allclose(solution.predict(X), twin.predict(X), atol=1e-3)
    residuals = t - solution.predict(X)
    assert not solution.dual_alpha[np.abs(residuals) < epsilon - 1e-9].any()
    outside = np.abs(residuals) > epsilon + 1e-9
    assert (solution.dual_alpha[outside] == 2 * np.sign(residuals[outside])).all()
    assert_allclose(solution.slacks, np.maximum(np.abs(residuals) - epsilon, 0), atol=1e-9)


@SIZES
def test_least_squares_is_ridge_regression(m, solver):
    (X, t), weights = waves(m), np.resize([1, 2, 0, 0.5], m)
    curve = solved(solver, ef.LeastSquares(2), X, t, kernel=ef.RBF(0.5), sample_weight=weights)
    twin = KernelRidge(alpha=1 / 4, kernel="rbf", gamma=0.5).fit(X, t, weights)
    assert_allclose(curve.dual_alpha, twin.dual_coef_, atol=1e-7)
    line = solved(solver, ef.LeastSquares(2), X, t, intercept=True)
    twin = Ridge(alpha=1 / 4).fit(X, t)
    assert_allclose([*line.theta, line.intercept], [*twin.coef_, twin.intercept_], atol=1e-11)


@SIZES
def test_the_squared_hinge_is_liblinears(m, solver):
    X, y = blobs(m)
    solution = solved(solver, ef.SquaredHinge(2), X, y)
    twin = LinearSVC(C=2, fit_intercept=False, tol=1e-12, dual=False).fit(X, y)
    assert_allclose(solution.theta, twin.coef_[0], atol=1e-6)
    assert_allclose(solution.dual_alpha, 4 * solution.slacks, atol=1e-11)


@SIZES
@pytest.mark.parametrize("k", [2, 3])
def test_the_squared_hinge_has_true_zeros_under_a_kernel(k, m, solver):
    X, y = blobs(m, k)
    solution = solved(solver, ef.SquaredHinge(2), X, y, kernel=ef.RBF(0.5), intercept=True)
    assert solution.support.tolist() == np.flatnonzero(solution.log_odds_ratio < 1).tolist()
    assert not np.delete(solution.primal_alpha, solution.support, axis=0).any()


@SIZES
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.Polynomial(2), ef.RBF(0.5) + ef.Linear()])
def test_a_point_scores_by_its_distance_from_the_centre(kernel, m, solver):
    X, new = blobs(m)[0] + 5, blobs(9, seed=1)[0] + 5
    ball = solved(solver, ef.EnclosingBall(0.2), X, kernel=kernel)
    a = ball.dual_alpha
    assert a.sum() == pytest.approx(1)

    def squared_distances(Z):
        return kernel(Z).diagonal() - 2 * kernel(Z, X) @ a + a @ kernel(X) @ a

    squared_radius = ball.value - ball.slacks.sum() / (0.2 * m)
    assert_allclose(ball.decision_function(new), squared_radius - squared_distances(new), atol=1e-7)
    assert_allclose(ball.slacks, np.maximum(squared_distances(X) - squared_radius, 0), atol=1e-7)
    assert np.mean(ball.predict(X) < 0) <= 0.2 <= len(ball.support) / m


def test_a_ball_around_one_point_has_no_radius():
    ball = ef.solve(ef.Problem(ef.EnclosingBall(), [[0.1, 0.7]] * 3))
    assert ball.value == pytest.approx(0, abs=1e-15)
    assert ball.predict([[0.1, 0.7], [0.1, 0.71]]).tolist() == [1, -1]


def test_a_precomputed_ball_cannot_score_new_points():
    X = blobs(12)[0]
    ball = ef.solve(ef.Problem(ef.EnclosingBall(), X @ X.T, kernel=ef.Precomputed()))
    assert_allclose(ball.slacks, ef.solve(ef.Problem(ef.EnclosingBall(), X)).slacks, atol=1e-12)
    with pytest.raises(ef.InputError, match=r"needs k\(x, x\)"):
        ball.predict((X + 1) @ X.T)


@pytest.mark.parametrize("objective", [ef.LeastSquares(), ef.EpsilonTube()], ids=repr)
def test_constant_targets_need_only_the_intercept(objective):
    solution = ef.solve(ef.Problem(objective, blobs(9)[0], [0.3] * 9, intercept=True))
    assert solution.value == pytest.approx(0, abs=1e-25)
    assert solution.intercept == pytest.approx(0.3)


LINE, SMALL = [[0], [1], [2]], [0.01, 0.03, 0.09]


@pytest.mark.parametrize(("intercept", "level", "reach"), [(True, 0.05, 0.04), (False, 0, 0.09)])
def test_a_tube_that_holds_every_target_says_why_its_fit_is_constant(intercept, level, reach):
    problem = ef.Problem(ef.EpsilonTube(), LINE, SMALL, intercept=intercept)
    with pytest.warns(ef.ExpfamWarning, match=f"constant.*epsilon = 0.1 .*below {reach},"):
        solution = ef.solve(problem)
    assert_allclose(solution.predict([[-5], [7]]), level)
    for answer in (solution, ef.exact(problem)):
        assert f"epsilon below {reach}," in " ".join(str(answer).split())
    narrower = ef.solve(problem.replace(objective=ef.EpsilonTube(epsilon=0.99 * reach)))
    assert narrower.theta[0] > 0
    assert "constant" not in str(narrower)


def test_the_estimator_says_so_too_and_passes_over_rows_without_weight():
    with pytest.warns(ef.ExpfamWarning, match="epsilon below 0.04,"):
        estimators.SVR().fit([*LINE, [3]], [*SMALL, 50], sample_weight=[1, 1, 1, 0])


def test_epsilon_is_not_blamed_for_equal_targets():
    problem = ef.Problem(ef.EpsilonTube(), LINE, [2, 2, 2], intercept=True)
    assert "constant" not in str(ef.solve(problem))
