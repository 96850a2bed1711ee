"""A change of variables leaves a problem as it is, so `compare` never calls it different."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.analysis.test_students_statements import LIKELIHOOD, SOFT, X, compared, logistic, y

SAME = np.eye(2)
WHITENING = np.linalg.cholesky(np.linalg.inv(np.cov(X.T)))
GROUPS = np.array([1, -1, 1, -1, 1, -1, 0])
COUNTS = np.array([1.0, 0, 3, 5, 2, 0, 1])


def primal(mixing=SAME, origin=0, b_unit=1, xi_unit=1, row_unit=1):
    w, b, xi = cp.Variable(2, name="w"), cp.Variable(name="b"), cp.Variable(7, nonneg=True)
    margins = cp.multiply(y, (X - origin) @ mixing @ w + b_unit * b)
    goal = cp.sum_squares(mixing @ w) / 2 + 2 * xi_unit * cp.sum(xi)
    return cp.Problem(cp.Minimize(goal), [row_unit * margins >= row_unit * (1 - xi_unit * xi)])


def dual(unit=1, shift=0):
    z = cp.Variable(7, name="z")
    a = unit * z + shift
    goal = cp.sum(a) - cp.sum_squares(X.T @ cp.multiply(y, a)) / 2
    return cp.Problem(cp.Maximize(goal), [a >= 0, a <= 2, y @ a == 0])


def dual_in_the_model(unit):
    def write(m):
        goal = unit * cp.sum(m.a) - cp.sum_squares(unit * m.v) / 2
        return ef.Program(maximize=goal, subject_to=[m.a >= 0, m.a <= 2 / unit, *m.balance])

    return write


def fair(m):
    loss = 2 * cp.sum(cp.pos(1 - m.margins))
    return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=[GROUPS @ m.f >= 1])


def fair_dual(a, v):
    price = cp.Variable(nonneg=True)
    goal = cp.sum(a) + price - cp.sum_squares(v + price * (X.T @ GROUPS)) / 2
    return cp.Problem(cp.Maximize(goal), [a >= 0, a <= 2, y @ a == 0])


def plain_fair_dual():
    a = cp.Variable(7)
    return fair_dual(a, X.T @ cp.multiply(y, a))


def poisson(m):
    loss = cp.sum(cp.exp(m.f) - cp.multiply(m.targets, m.f))
    return ef.Program(minimize=m.squared_norm / 2 + loss)


def poisson_dual():
    mean = cp.Variable(7)
    goal = cp.sum(cp.entr(mean) + mean) - cp.sum_squares(X.T @ (COUNTS - mean)) / 2
    return cp.Problem(cp.Maximize(goal), [cp.sum(mean) == COUNTS.sum()])


def slacks_by_class():
    """Its only variable of theta's shape is each class's total slack."""
    w1, w2, b, totals = cp.Variable(), cp.Variable(), cp.Variable(), cp.Variable(2)
    slacks = cp.pos(1 - cp.multiply(y, X[:, 0] * w1 + X[:, 1] * w2 + b))
    limits = [totals[0] >= cp.sum(slacks[y < 0]), totals[1] >= cp.sum(slacks[y > 0])]
    return cp.Problem(cp.Minimize((w1**2 + w2**2) / 2 + 2 * cp.sum(totals)), limits)


FAIR = SOFT.replace(objective=fair)
POISSON = ef.Problem(poisson, X, COUNTS, intercept=True)
RIGHT = {
    "rescaled": (primal(2 * SAME), SOFT, "w as 0.5 times the weights"),
    "flipped": (primal(-SAME, b_unit=-1), SOFT, "w as -1 times the weights"),
    "whitened": (primal(WHITENING), SOFT, "and its scores"),
    "centred": (primal(origin=X.mean(axis=0)), SOFT, "w as the weights"),
    "theta's shape": (slacks_by_class(), SOFT, "and its scores"),
    "flipped logistic": (logistic(-y), LIKELIHOOD, "w as -1 times the weights"),
    "shares of C": (dual(unit=2), SOFT, "none of its variables"),
    "room below C": (dual(unit=-1, shift=2), SOFT, "none of its variables"),
    "model.a as shares of C": (dual_in_the_model(2), SOFT, "none of its variables"),
    "a further multiplier": (plain_fair_dual(), FAIR, "none of its variables"),
    "the same with model.a": (lambda m: fair_dual(m.a[:, 0], m.v[:, 0]), FAIR, "none of its"),
    "mean parameters": (poisson_dual(), POISSON, "none of its variables"),
}


@pytest.mark.parametrize("name", RIGHT)
def test_it_agrees_and_says_what_was_recognised(name):
    statement, problem, checked = RIGHT[name]
    comparison = compared(statement, problem)
    assert comparison.verdicts == {"mine": "agrees"}
    assert checked in comparison.checked["mine"]
    assert (comparison.theta_bound is None) == (name != "centred")


@pytest.mark.parametrize("unit", [1e-7, 1e-12])
def test_units_that_defeat_a_solver_convict_nothing(unit):
    statements = [
        primal(unit * SAME),
        primal(b_unit=unit),
        primal(xi_unit=unit),
        primal(row_unit=unit),
        dual(unit),
        dual_in_the_model(unit),
    ]
    comparison = ef.compare(SOFT, forms=[], statements=statements, time_limit=0.2)
    assert "different" not in comparison.verdicts.values()


def test_another_direction_of_the_same_length_does_not_agree():
    # On a square, the wrong labels give theta = (0, 2) where (2, 0) is right.
    square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    problem = ef.Problem(ef.HardMargin(), square, [-1, -1, 1, 1], intercept=True)
    w, b = cp.Variable(2, name="w"), cp.Variable()
    limits = [square[[1, 3]] @ w + b >= 1, square[[0, 2]] @ w + b <= -1]
    (row,) = compared(cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), limits), problem).rows
    assert (row.verdict, "w is no multiple of" in row.reason) == ("undecided", True)
