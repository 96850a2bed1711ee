"""dual_alpha is the multiplier of the constraint in `margin=`, whatever else uses the margins."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from tests.oracle import blobs


def fair(m):
    xi = cp.Variable((4, 1), nonneg=True)
    limit = np.array([-1, 1, -1, 1]) @ m.f <= 2
    cost = m.squared_norm / 2 + cp.sum(xi)
    return ef.Program(minimize=cost, margin=m.margins >= 1 - xi, subject_to=[limit])


# The limit holds w at 2/5, so the inner points have slacks, and multipliers of C.
FAIR = ef.Problem(fair, [[-3], [-1], [1], [4]], [0, 0, 1, 1], intercept=True)


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("form", [None, *ef.forms(FAIR)])
def test_in_every_form(form, refine):
    solution = ef.solve(FAIR, form=form, refine=refine)
    assert_allclose(solution.dual_alpha, [0, 1, 1, 0], atol=1e-6)
    assert_allclose(solution.primal_alpha @ FAIR.X, 0.4, atol=1e-6)


def test_in_every_analysis():
    assert list(ef.exact(FAIR).dual_alpha) == [0, 1, 1, 0]
    found = ef.sparsity(ef.solve(FAIR))
    assert list(found.state) == ["inactive", "bound", "bound", "inactive"]
    assert found.unique
    assert ef.verify(FAIR, dual_alpha=[0, 1, 1, 0]).optimal
    assert not ef.verify(FAIR, dual_alpha=[-0.32, 1.32, 1.32, -0.32]).optimal
    assert ef.compare(FAIR).agree


SIZES = np.linspace(0.5, 3, 12)


@pytest.mark.parametrize(
    ("constraint", "other"),
    [
        (lambda m, xi: m.margins[:, 0] >= 1 - xi, lambda m: cp.sum_squares(m.f) / 10),
        (lambda m, xi: 3 * cp.multiply(m.y, m.f) >= 1 - xi, lambda m: cp.sum(cp.exp(-m.margins))),
        (lambda m, xi: cp.multiply(SIZES, m.margins[:, 0]) >= 1 - xi, lambda m: 0),
        (lambda m, xi: m.f <= xi - 1, lambda m: cp.sum_squares(m.f - m.y)),
        (lambda m, xi: m.f >= SIZES - xi, lambda m: cp.norm1(m.margins)),
    ],
    ids=["shared", "scaled", "by row", "an upper limit", "on f"],
)
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
def test_each_multiplier_is_the_slope_of_its_own_slack(constraint, other, kernel):
    """Stationarity in xi says so, of the constraint as it was typed."""
    xi = cp.Variable(12)

    def write(m):
        cost = m.squared_norm + cp.sum_squares(xi) + other(m)
        return ef.Program(minimize=cost, margin=constraint(m, xi))

    problem = ef.Problem(write, *blobs(12), kernel=kernel, intercept=True)
    solution = ef.solve(problem)
    assert solution.certificate.status == "certified"
    assert solution.dual_alpha.max() > 0.1
    assert_allclose(solution.dual_alpha, 2 * xi.value, atol=1e-9)
    assert_allclose(ef.solve(problem, form="factored").dual_alpha, solution.dual_alpha, atol=1e-9)


def test_with_several_classes_and_scores_elsewhere():
    xi = cp.Variable((12, 2))

    def write(m):
        cost = m.squared_norm + cp.sum_squares(xi) + cp.sum_squares(m.scores) / 8
        return ef.Program(minimize=cost, margin=m.margins >= 1 - xi)

    X, y = blobs(12, 3)
    problem = ef.Problem(write, X.round(1), y, intercept=True)
    alpha = ef.solve(problem).dual_alpha
    is_rival = y[:, None] != np.arange(3)
    assert_allclose(alpha[is_rival], 2 * xi.value.ravel(), atol=1e-9)
    assert not alpha[~is_rival].any()
    assert_allclose(ef.exact(problem).dual_alpha.astype(float), alpha, atol=1e-9)


@pytest.mark.parametrize("other", [lambda m: 0, lambda m: cp.sum_squares(m.scores) / 10])
@pytest.mark.parametrize("factors", [1, np.arange(1, 19).reshape(6, 3) / 4])
def test_a_constraint_on_the_scores_has_a_multiplier_for_each(other, factors):
    X, y = [[0, 1], [1, 0], [2, 2], [0, 2], [1, 1], [3, 1]], np.arange(6) % 3
    signs, named = factors * (2 * np.eye(3)[y] - 1), []

    def one_against_all(m):
        xi = cp.Variable((6, 3), nonneg=True)
        named.append(cp.multiply(signs, m.scores) >= 1 - xi)
        return ef.Program(minimize=m.squared_norm + cp.sum_squares(xi) + other(m), margin=named[-1])

    problem = ef.Problem(one_against_all, X, y, intercept=True)
    solution = ef.solve(problem)
    twice_the_slacks = 2 * np.maximum(1 - signs * solution.decision_function(X), 0)
    assert_allclose(solution.dual_alpha, twice_the_slacks, atol=1e-9)
    assert_allclose(ef.exact(problem).dual_alpha.astype(float), twice_the_slacks, atol=1e-9)
    assert_allclose(ef.sparsity(solution).alpha_max, twice_the_slacks, atol=1e-7)
    assert_allclose(ef.solve(problem, refine=False).dual_alpha, twice_the_slacks, atol=1e-5)
    assert ef.verify(problem, dual_alpha=twice_the_slacks).optimal
    assert ef.compare(problem).agree


def test_a_constraint_on_something_else_is_refused():
    def write(m):
        return ef.Program(minimize=cp.sum_squares(1 - m.margins), margin=m.theta >= 0)

    with pytest.raises(ef.InputError, match=r"0 <= model\.theta is none"):
        ef.solve(ef.Problem(write, *blobs(6)))
