"""Which method each shape of problem gets. Switching a fast one off would change no answer."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import expfam_cvx as ef
from expfam_cvx.solution import point_of
from expfam_cvx.solvers import backends, dispatch
from expfam_cvx.solvers.jobs import Proposal
from tests.oracle import blobs


def text(n_rows, n_words):
    X = scipy.sparse.random_array(
        (n_rows, n_words), density=20 / n_words, rng=np.random.default_rng(0)
    )
    return X.tocsr(), np.arange(n_rows) % 2


def wide(n_rows, n_columns):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns)) / 30, np.arange(n_rows) % 2


def hinge(model):
    return ef.Program(minimize=model.squared_norm / 2 + cp.sum(cp.pos(1 - model.margins)))


RBF, LINEAR = ef.RBF(1), ef.Linear()
ROUTES = [
    (ef.SoftMargin(), blobs(40), RBF, "a quadratic program", ["OSQP", "active set"]),
    (hinge, blobs(1100), LINEAR, "a quadratic program", ["OSQP"]),
    (ef.SoftMargin(), blobs(1200), RBF, "chunking", ["chunking"]),
    (ef.SoftMargin(), blobs(2500), RBF, "shrinking suits many points", ["working sets"]),
    (ef.SoftMargin(), blobs(1200, 3), RBF, "shrinking suits many points", ["working sets"]),
    (ef.SoftMargin(), blobs(1200), LINEAR, "few features", ["augmented Lagrangian", "active set"]),
    (ef.SoftMargin(), text(300, 5000), LINEAR, "coordinate descent", ["coordinate descent"]),
    (ef.SoftMargin(), wide(300, 4000), LINEAR, "shrinking on the Gram matrix", ["working sets"]),
    (ef.SoftMargin(), blobs(300, 8), RBF, "the active-set method", ["active set"]),
    (ef.MAP(), wide(300, 4000), LINEAR, "Newton's method on the Gram matrix", ["Newton"]),
    (ef.MAP(), blobs(1200), RBF, "Newton's method suits", ["Newton"]),
]


@pytest.mark.parametrize(("objective", "data", "kernel", "reason", "first_stages"), ROUTES)
def test_each_shape_is_proved_by_its_own_method_at_the_first_try(
    objective, data, kernel, reason, first_stages
):
    problem, reports = ef.Problem(objective, *data, kernel=kernel, intercept=True), []
    solution = ef.solve(problem, callback=reports.append)
    (attempt,) = solution.attempts
    assert reason in attempt.reason
    assert solution.certificate.status == "certified"
    stages = list(dict.fromkeys(report.stage for report in reports))
    assert stages[: len(first_stages)] == first_stages


def test_chunking_hands_a_large_support_on():
    X = np.random.default_rng(0).normal(size=(1800, 20))
    solution = ef.solve(ef.Problem(ef.SoftMargin(), X, np.arange(1800) % 2, kernel=ef.RBF(1)))
    first, second = solution.attempts
    assert "chunking" in first.reason
    assert first.outcome == "chunking left a start for the next method"
    assert "shrinking" in second.reason
    assert second.outcome.startswith("certified")


def test_a_row_that_solves_another_problem_is_found_out(monkeypatch):
    problem = ef.Problem(ef.SoftMargin(1), *blobs(40, spread=2), kernel=RBF)
    other = ef.solve(problem.replace(objective=ef.SoftMargin(0.5)))
    row = dispatch.native_method(
        "it is wrong",
        accepts=lambda job: True,
        run=lambda job: Proposal([], point_of(other)),
        refine=lambda job, point: point,
    )
    monkeypatch.setattr(dispatch, "NATIVE_METHODS", [row, *dispatch.NATIVE_METHODS])
    solution = ef.solve(problem, solver="native")
    assert solution.attempts[0].outcome.startswith("uncertified")
    assert solution.value == pytest.approx(ef.solve(problem).value, rel=1e-12)


def test_a_row_must_name_a_solver_that_cvxpy_knows():
    assert dispatch.cvxpy_solver("scs", str).solver == "SCS"
    with pytest.raises(ef.InputError, match="QUICK is not a solver"):
        dispatch.cvxpy_solver("quick", str)


def test_the_dispatchers_summary_has_its_own_numbers():
    for limit in (dispatch.MANY_ROWS, dispatch.MOST_WEIGHTS, dispatch.MOST_CHUNKED_ROWS):
        assert f"up to {limit:,} " in dispatch.__doc__


def programs():
    """One for each kind of cone, with its optimum by hand."""
    x, X = cp.Variable(3), cp.Variable((3, 3), symmetric=True)
    costs = np.array([[2, 1, 0], [1, 2, 0], [0, 0, 7]])
    yield "linear", cp.Maximize(x[0] + 2 * x[1] + 5), [x >= 0, cp.sum(x) == 1], 7
    yield "squares", cp.Minimize(cp.sum_squares(x - 1) + cp.square(x[0] - x[1])), [x <= 0], 3
    yield "free", cp.Minimize(cp.sum_squares(x - 1) + 4), [], 4
    yield "second-order", cp.Maximize(3 * x[0] + 4 * x[1]), [cp.norm(x) <= 1], 5
    yield "exponential", cp.Maximize(cp.sum(cp.entr(x))), [cp.sum(x) == 1], np.log(3)
    yield "power", cp.Maximize(x[2]), [cp.PowCone3D(*x, 0.25), x[0] <= 16, x[1] <= 1], 2
    yield "semidefinite", cp.Minimize(cp.trace(costs @ X)), [X >> 0, cp.trace(X) == 1], 1


@pytest.mark.parametrize("case", list(programs()), ids=lambda case: case[0])
def test_every_solver_gets_every_cone_that_it_knows(case):
    _, goal, constraints, optimum = case
    twin = cp.Problem(goal, constraints)
    twin.solve(cp.CLARABEL)
    prices = [np.copy(each.dual_value) for each in constraints]
    for solver in backends.capable(twin):
        statement = cp.Problem(goal, constraints)
        assert backends.run(statement, solver, tight=True).word in cp.settings.SOLUTION_PRESENT
        assert statement.value == pytest.approx(optimum, abs=1e-6), solver
        assert statement.solution.opt_val == pytest.approx(optimum, abs=1e-6), solver
        for constraint, price in zip(constraints, prices, strict=True):
            assert np.asarray(constraint.dual_value) == pytest.approx(price, abs=1e-3), solver
