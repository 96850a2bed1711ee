import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.cone_adapter import ADAPTERS
from tests.oracle import blobs

X, y = blobs(40)
SVM = ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(), intercept=True)
LOGISTIC = SVM.replace(objective=ef.MAP())
FOR_CONES = "ECOS" if "ECOS" in backends.installed() else "CLARABEL"


def break_solvers(monkeypatch, *names):
    def fails(program, **options):
        raise FloatingPointError

    for name in names:
        monkeypatch.setitem(ADAPTERS, name, ADAPTERS[name]._replace(call=fails))


@pytest.mark.parametrize(("m", "k"), [(200, 2), (200, 3), (120, 4)])
def test_the_cones_choose_the_solver_at_teaching_size(m, k):
    problem = ef.Problem(ef.SoftMargin(), *blobs(m, k), kernel=ef.RBF(), intercept=True)
    (attempt,) = ef.solve(problem).attempts
    assert (attempt.solver, attempt.form) == ("OSQP", "factored")
    assert "quadratic" in attempt.reason
    solution = ef.solve(problem.replace(objective=ef.MAP(), kernel=ef.Linear()))
    assert (solution.solver, solution.form) == (FOR_CONES, "features")
    assert "exponential cones" in solution.attempts[-1].reason


def test_without_ecos_clarabel_answers_and_says_why(monkeypatch):
    monkeypatch.setattr(backends, "installed", lambda: ["CLARABEL", "OSQP"])
    solution = ef.solve(LOGISTIC)
    assert solution.solver == "CLARABEL"
    assert "ECOS is not installed" in solution.attempts[-1].reason
    with pytest.raises(ef.InputError, match=r"ECOS is not installed\. These can: CLARABEL, native"):
        ef.solve(LOGISTIC, solver="ECOS")


@pytest.mark.parametrize("broken", [["OSQP"], ["OSQP", "CLARABEL"]])
def test_each_fallback_is_recorded(monkeypatch, broken):
    value = ef.solve(SVM).value
    break_solvers(monkeypatch, *broken)
    solution = ef.solve(SVM)
    tried = [attempt.solver for attempt in solution.attempts]
    assert tried == ["OSQP", "CLARABEL", "native"][: len(broken) + 1]
    assert "no answer" in solution.attempts[0].outcome
    assert solution.value == pytest.approx(value, rel=1e-12)


@pytest.mark.parametrize("named", [{"solver": "OSQP"}, {"form": "loss"}])
def test_what_is_named_is_never_replaced(monkeypatch, named):
    break_solvers(monkeypatch, "OSQP", "CLARABEL")
    with pytest.raises(ef.NotCertifiedError, match="OSQP: solver_error"):
        ef.solve(SVM, **named)


def test_any_installed_solver_can_be_named():
    solution = ef.solve(SVM, solver="scs", form="dual")
    assert (solution.solver, solution.certificate.status) == ("SCS", "certified")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "OSQP"}, "OSQP cannot take.*exponential cones. These can: CLARABEL"),
        ({"solver": "QUICK"}, "not a solver that cvxpy knows"),
        ({"solver": 3}, "solver must be a name"),
        ({"form": "loss"}, "MAP has no slacks.*representer, factored, dual"),
        ({"form": "features"}, "infinite"),
        ({"form": "primal"}, "no such form"),
        ({"solver": "native", "form": "dual"}, "works in the representer form"),
        ({"solver": "native", "refine": False}, "needs refine=True"),
        ({"time_limit": 0}, "time_limit must be greater than 0"),
        ({"callback": 1}, "callback must be a function"),
        ({"start": 1}, "start must be a Solution"),
    ],
)
def test_refusals_give_the_reason(options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.solve(LOGISTIC, **options)


def test_unrefined_representer_alphas_are_the_solvers_own():
    problem = SVM.replace(kernel=ef.Linear())
    raw = ef.solve(problem, form="representer", solver="CLARABEL", refine=False)
    statement = ef.formulate(problem, "representer").cvxpy_problem
    backends.run(statement, "CLARABEL", tight=True)
    assert_array_equal(raw.primal_alpha, statement.var_dict["alpha"].value)
    assert len(raw.support) > len(ef.solve(problem).support)


@pytest.mark.parametrize("before", [ef.SoftMargin(0.1), ef.MAP(), ef.NuMargin(0.2)], ids=repr)
@pytest.mark.parametrize("after", [ef.SoftMargin(3), ef.MAP(3), ef.NuMargin(0.6)], ids=repr)
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(1)], ids=repr)
def test_any_start_leads_to_the_optimum(before, after, kernel):
    start, problem = (
        ef.solve(SVM.replace(objective=before)),
        SVM.replace(objective=after, kernel=kernel),
    )
    warm = ef.solve(problem, start=start)
    assert [attempt.solver for attempt in warm.attempts] == ["native"]
    assert_allclose(warm.decision_function(X), ef.solve(problem).decision_function(X), atol=1e-8)


def test_a_start_must_fit():
    with pytest.raises(ef.InputError, match=r"shape \(40,\).*shape \(30,\)"):
        ef.solve(ef.Problem(ef.SoftMargin(), *blobs(30)), start=ef.solve(SVM))


def test_a_request_that_cannot_fit_is_refused():
    problem = ef.Problem(ef.MAP(), *blobs(300_000), kernel=ef.RBF())
    with pytest.raises(ef.TooLargeError, match=r"300,000 points needs about [\d,]+ GB.*native"):
        ef.solve(problem, solver="CLARABEL")


def test_small_problems_load_no_heavy_library():
    program = (
        "import sys, expfam_cvx as ef\n"
        "problem = ef.Problem(ef.SoftMargin(), [[0], [1], [3]], [0, 1, 1], kernel=ef.RBF())\n"
        "str(ef.solve(problem))\n"
        "print({'sklearn', 'pandas', 'matplotlib', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_zeros_are_zeros_and_bounds_are_met():
    weights = np.random.default_rng(0).uniform(0.5, 2, 60)
    problem = ef.Problem(ef.SoftMargin(0.3), *blobs(60, 4), kernel=ef.RBF(), sample_weight=weights)
    solution = ef.solve(problem)
    beyond, within = solution.margins > 1 + 1e-9, solution.slacks > 0
    assert beyond.any()
    assert within.any()
    assert not solution.dual_alpha[beyond].any()
    assert_array_equal(solution.dual_alpha.sum(axis=1)[within], 0.3 * weights[within])


def test_a_ball_around_the_origin_draws_no_warning():
    ball = ef.solve(ef.Problem(ef.EnclosingBall(0.1), [[-2], [2], [1]]))
    assert ball.decision_function([[0], [3]]) == pytest.approx([4, -5])


@pytest.mark.parametrize("solver", [None, "CLARABEL", "SCS", "native"])
@pytest.mark.parametrize("kernel", [ef.Linear(), lambda A, B: A @ B.T], ids=["features", "gram"])
@pytest.mark.parametrize("copies", [1, 3])
def test_a_likelihoods_theta_is_exactly_zero_on_any_solver(solver, kernel, copies):
    """With the second class thrice, the intercept alone gives it odds of 3 to 1."""
    X = 0.3 * np.array([[-1, -1], [1, 1], *[[-1, 1], [1, -1]] * copies])
    y = np.arange(len(X)) >= 2
    with pytest.warns(ef.ExpfamWarning, match="weights are 0"):
        solution = ef.solve(
            ef.Problem(ef.MAP(), X, y, kernel=kernel, intercept=copies > 1), solver=solver
        )
    assert solution.norm == 0
    assert np.ptp(scores := solution.decision_function(X)) == 0
    assert scores[0] == pytest.approx(np.log(copies), abs=1e-12)


def test_a_tiny_theta_is_not_taken_for_zero():
    """At theta = 0 each multiplier is 1/2, so theta is sigma2 v = 1e-20 (1 + 1) / 2."""
    solution = ef.solve(ef.Problem(ef.MAP(1e-20), [[-1], [1]], [0, 1]))
    assert solution.theta == pytest.approx([1e-20], rel=1e-9, abs=0)
