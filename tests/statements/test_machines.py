"""Further points, norms and functions have the optimum that plain cvxpy finds, with a proof."""

import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.problem import posed
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.certifying import certify
from expfam_cvx.solvers.cone_adapter import interior_point
from tests import machines
from tests.machines import (
    EXTRA,
    MACHINES,
    NARROW,
    NEW,
    SIGNAL,
    WIDE,
    X,
    Y,
    Z,
    hinge,
    in_plain_cvxpy,
    problem_of,
)

every_machine = pytest.mark.parametrize("write", MACHINES, ids=lambda write: write.__name__)


def solved(*arguments, **options):
    solution = ef.solve(ef.Problem(*arguments, **options))
    assert solution.certificate.status == "certified"
    return solution


@every_machine
@pytest.mark.parametrize("kernel", [NARROW, ef.Linear(), ef.Polynomial(2)], ids=repr)
def test_the_optimum_is_that_of_plain_cvxpy(write, kernel):
    problem = problem_of(write, kernel)
    twin = in_plain_cvxpy(write, X, MACHINES[write], kernel, problem.intercept)
    solution = ef.solve(problem)
    assert solution.certificate.status == "certified"
    assert solution.value == pytest.approx(twin.value, rel=1e-7)
    # An optimal intercept need not be unique.
    assert np.ptp(solution.decision_function(NEW) - twin.scores(NEW), axis=0).max() < 2e-3


@every_machine
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_every_form_has_that_optimum(write):
    problem = problem_of(write)
    value = ef.solve(problem).value
    for form in ef.forms(problem):
        stated = ef.formulate(problem, form).cvxpy_problem
        assert stated.solve("CLARABEL") == pytest.approx(value, rel=1e-5)
        solution = ef.solve(problem, form=form)
        assert solution.certificate.status == "certified"
        assert solution.value == pytest.approx(value, rel=2e-9)


@every_machine
def test_no_spoilt_function_is_certified(write):
    solution = ef.solve(problem_of(write))
    point = replace(point_of(solution), pair=None)
    assert certify(solution.problem, point).status == "certified"
    for number, function in enumerate(point.functions):
        if function.theta.any():
            parts = list(point.functions)
            parts[number] = replace(function.stretched(1.01), b=function.b)
            found = certify(solution.problem, replace(parts[0], further=tuple(parts[1:])))
            assert found.status == "uncertified"
            assert found.dual_value <= solution.value + 1e-9 * abs(solution.value)


def test_the_expansion_grows_to_cover_the_points():
    """One row and one point, with K = [[1, c], [c, 1]]: both constraints hold with equality."""

    def both(m):
        return ef.Program(minimize=m.squared_norm, subject_to=[m.f >= 1, m.at([[1.0]]) <= -1])

    solution = solved(both, [[0.0]], kernel=ef.RBF(1))
    c = np.exp(-1)
    (function,) = solution.functions
    assert solution.value == pytest.approx(2 / (1 - c))
    assert function.points.tolist() == [[0], [1]]
    assert function.alpha == pytest.approx([1 / (1 - c), -1 / (1 - c)])
    assert solution.primal_alpha == pytest.approx([1 / (1 - c)])
    assert solution.norm == function.norm == pytest.approx(solution.value**0.5)
    assert function.at([[0], [1]]) == pytest.approx([1, -1])


def test_a_feature_that_no_row_has_is_fitted_at_the_points():
    def beyond(m):
        return ef.Program(minimize=m.squared_norm, subject_to=[m.f >= 1, m.at([[0, 2]]) >= 1])

    assert solved(beyond, [[1, 0]]).theta == pytest.approx([1, 0.5])


def test_a_statement_in_alpha_keeps_to_the_rows():
    def sparse(m):
        loss = hinge(m.margins) + cp.norm1(m.at(Z))
        return ef.Program(minimize=cp.norm1(m.alpha) / 5 + loss)

    alpha, b = cp.Variable(30), cp.Variable()
    loss = hinge(cp.multiply(Y, NARROW(X) @ alpha + b)) + cp.norm1(NARROW(Z, X) @ alpha + b)
    twin = cp.Problem(cp.Minimize(cp.norm1(alpha) / 5 + loss))
    solution = solved(sparse, X, Y, kernel=NARROW, intercept=True)
    assert solution.value == pytest.approx(twin.solve("CLARABEL"), rel=1e-7)
    assert not solution.functions[0].alpha[30:].any()
    assert ef.solve(solution.problem, form="representer").value == pytest.approx(solution.value)


def test_a_further_function_has_weights_of_its_own():
    def partly_sparse(m):
        line = m.function(ef.Linear())
        misfit = cp.sum_squares(m.targets - m.f - line.f)
        return ef.Program(minimize=m.squared_norm + 6 * cp.norm1(line.theta) + misfit)

    u, w = cp.Variable(30), cp.Variable(2)
    misfit = cp.sum_squares(SIGNAL - np.linalg.cholesky(NARROW(X)) @ u - X @ w)
    twin = cp.Problem(cp.Minimize(cp.sum_squares(u) + 6 * cp.norm1(w) + misfit))
    solution = solved(partly_sparse, X, SIGNAL, kernel=NARROW)
    assert solution.value == pytest.approx(twin.solve("CLARABEL"), rel=1e-7)
    assert solution.functions[1].theta == pytest.approx(w.value, abs=1e-6)


def test_a_point_counts_once_however_often_it_is_asked_for():
    def repeated(m):
        twice = m.at(np.vstack([Z[:4], Z[:4]]))
        singly = [m.at(Z[i : i + 1]) for i in range(9)]
        near = cp.sum_squares(twice) + cp.sum_squares(cp.hstack(singly))
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + near)

    solution = solved(repeated, X, Y, kernel=NARROW)
    assert len(solution.functions[0].points) == 39
    assert solution.value == pytest.approx(in_plain_cvxpy(repeated, X, Y, NARROW, False).value)


def test_a_kernel_that_is_not_worth_its_price_is_exactly_zero():
    solution = ef.solve(problem_of(machines.idle_kernel))
    assert solution.functions[1].norm == 0 < solution.functions[0].norm
    assert not solution.functions[1].alpha.any()


@pytest.mark.parametrize("share", [1 - 1e-7, 1 - 1e-4, 1 + 1e-4, 2])
def test_zero_is_certified_only_where_it_is_optimal(share):
    """|w| share + the hinge of w is least at w = 1 below a share of 1, and at 0 above."""

    def priced(m):
        return ef.Program(minimize=share * m.norm + cp.sum(cp.pos(1 - m.f)))

    solution = solved(priced, [[1.0]])
    assert solution.value == pytest.approx(min(share, 1), rel=1e-9)
    zero = replace(point_of(solution).stretched(0), pair=None)
    assert (certify(solution.problem, zero).status == "certified") == (share > 1)


def test_the_square_of_the_norm_is_still_a_quadratic_program():
    def squared(m):
        return ef.Program(minimize=m.norm**2 / 2 + hinge(m.margins))

    solution = solved(squared, X, Y, kernel=NARROW)
    twin = solved(ef.SoftMargin(), X, Y, kernel=NARROW)
    assert solution.solver == "OSQP"
    assert solution.support.tolist() == twin.support.tolist()


def test_precomputed_kernels_can_be_combined():
    def two_matrices(m):
        g = m.function(ef.Precomputed(), WIDE(X))
        loss = hinge(cp.multiply(m.y, m.f + g.f))
        return ef.Program(minimize=cp.square(m.norm + 0.4 * g.norm) / 2 + 2 * loss)

    solution = solved(two_matrices, NARROW(X), Y, kernel=ef.Precomputed(), intercept=True)
    assert solution.value == pytest.approx(ef.solve(problem_of(machines.two_kernels)).value)


@pytest.mark.parametrize("write", [machines.universum, machines.svm_plus, machines.fair])
def test_a_row_of_weight_zero_is_absent(write):
    kept = np.arange(30) % 5 > 0
    extra = {name: values[kept] for name, values in EXTRA.items()}
    found = ef.solve(problem_of(write, sample_weight=1.0 * kept))
    twin = solved(write, X[kept], Y[kept], kernel=NARROW, intercept=True, extra=extra)
    assert_allclose(found.decision_function(NEW), twin.decision_function(NEW), atol=1e-8)
    assert_allclose(found.dual_alpha[kept], twin.dual_alpha, atol=1e-7)


def test_points_are_read_as_a_prediction_reads_them():
    table = pd.DataFrame(100 * X + 7, columns=["a", "b"])
    points = pd.DataFrame(100 * Z + 7, columns=["a", "b"])[["b", "a"]]

    def pinned(m):
        loss = cp.sum_squares(m.targets - m.f)
        return ef.Program(minimize=m.squared_norm + loss, subject_to=[m.at(points[:3]) == 2])

    recipe = ef.Preprocessing.fit(table, standardize=True)
    problem = ef.Problem(pinned, table, SIGNAL, kernel=NARROW, preprocessing=recipe)
    for each in (problem, problem.replace(intercept=True), problem.replace(objective=pinned)):
        assert ef.solve(each).predict(points[:3]) == pytest.approx([2, 2, 2])

    found = ef.cross_validate(problem, folds=3, error=lambda t, f: (t - f) ** 2)
    kept = found.fold > 0
    recipe = ef.Preprocessing.fit(table[kept], standardize=True)
    fold = solved(pinned, table[kept], SIGNAL[kept], kernel=NARROW, preprocessing=recipe)
    assert found.margins[0, ~kept] == pytest.approx(fold.predict(table[~kept]))


@pytest.mark.parametrize("kernel", [ef.Linear(), NARROW], ids=repr)
def test_sparse_rows_take_points(kernel):
    def padded(table):
        return scipy.sparse.hstack([table, scipy.sparse.csr_array((len(table), 40_000))], "csr")

    def universum(m):
        contradictions = cp.sum(cp.pos(cp.abs(m.at(padded(Z))) - 0.1))
        return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins) + contradictions)

    solution = solved(universum, padded(X), Y, kernel=kernel, intercept=True)
    twin = ef.solve(problem_of(machines.universum, kernel))
    assert scipy.sparse.issparse(solution.problem.data)
    assert_allclose(solution.decision_function(padded(NEW)), twin.decision_function(NEW), atol=1e-7)


@every_machine
def test_a_pickle_predicts_the_same(write):
    solution = ef.solve(problem_of(write))
    copy = pickle.loads(pickle.dumps(solution))
    assert np.array_equal(copy.decision_function(NEW), solution.decision_function(NEW))


def test_contradictions_at_points_are_proved():
    def both_ways(m):
        g = m.function(WIDE)
        limits = [m.at(Z) + g.at(Z) >= 1, m.at(Z[:1]) <= 0, g.at(Z[:1]) <= 0]
        return ef.Program(minimize=m.squared_norm + hinge(m.margins), subject_to=limits)

    with pytest.raises(ef.NotSeparableError, match="infeasible"):
        solved(both_ways, X, Y, kernel=NARROW)


def test_a_function_without_a_prior_can_run_away():
    def runaway(m):
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + cp.sum(m.function(WIDE).f))

    with pytest.raises(ef.NoOptimumError, match="unbounded"):
        solved(runaway, X, Y, kernel=NARROW)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        (lambda m: m.at(np.ones((2, 3))), r"Z in at\(Z\).* 3 columns, but the problem has 2"),
        (lambda m: m.at([1.0, 2.0]), r"Z in at\(Z\)"),
        (lambda m: m.at([[1.0, np.nan]]), r"Z in at\(Z\).*NaN"),
        (lambda m: m.function(WIDE, X[:, :1]).at(Z), r"Z in at\(Z\).* 2 columns"),
        (lambda m: m.function("rbf").f, r"model.function.*kernel must be"),
        (lambda m: m.function(WIDE, [1, 2]).f, r"model.function.*X"),
        (lambda m: m.function(WIDE, intercept=1).f, "intercept must be True or False"),
        (lambda m: m.function(ef.Precomputed()).f, "X must be given"),
        (lambda m: m.function(ef.Precomputed(), WIDE(X)).at(WIDE(X)), "kernel among the points"),
        (lambda m: m.function(ef.Sigmoid(1, -1)).f, "indefinite"),
        (lambda m: m.function(WIDE).function(WIDE).f, "has no function"),
        (lambda m: m.function(WIDE).margins, r"has no margins.*cp.multiply\(model.y, g.f\)"),
        (lambda m: m.X, 'Give the problem extra={"X": X}'),
        (lambda m: m.function(WIDE).y, "has no y"),
    ],
)
@pytest.mark.parametrize("y", [Y, SIGNAL], ids=["labels", "targets"])
def test_a_bad_argument_is_named(term, words, y):
    def write(m):
        spoilt = cp.sum_squares(term(m))
        return ef.Program(minimize=spoilt + cp.norm1(m.f - (m.y if y is Y else m.targets)))

    with pytest.raises(ef.InputError, match=words):
        solved(write, X, y)


def test_points_count_towards_the_size_limit(monkeypatch):
    def vast(m):
        points = np.random.default_rng(0).normal(size=(5000, 2))
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + cp.norm1(m.at(points)))

    monkeypatch.setattr(ef.RBF, "gram", lambda self, A, B: np.eye(30))  # K of them all would fail
    with pytest.raises(ef.TooLargeError, match=r"30 points and 5,000 points of at\(Z\)"):
        solved(vast, X, Y, kernel=NARROW)


def test_a_form_refuses_points_that_change():
    def restless(m):
        points = np.random.default_rng().normal(size=(3, 2))
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + cp.norm1(m.at(points)))

    with pytest.raises(ef.InputError, match="other points or functions each time"):
        ef.formulate(ef.Problem(restless, X, Y))


@every_machine
def test_substituting_for_the_links_keeps_the_optimum_and_its_multipliers(write):
    tied = posed(problem_of(write)).statement_loss.tied
    smaller = tied.substituted()
    pair = smaller.leave(interior_point(smaller.program))
    assert tied.program.error(pair) < 1e-6
    assert tied.program.value(pair.x) == pytest.approx(ef.solve(problem_of(write)).value, rel=1e-7)


def test_a_large_statement_is_certified_without_its_links():
    rows = np.random.default_rng(0).normal(size=(120, 2))
    problem = ef.Problem(machines.universum, rows, rows[:, 0] > 0, kernel=NARROW, intercept=True)
    tied = posed(problem).statement_loss.tied
    assert len(tied.substituted().program.b) == len(tied.program.b) - 120
    solution = ef.solve(problem)
    assert len(solution.attempts) == 1
    assert_allclose(solution.dual_alpha, ef.solve(problem, form="factored").dual_alpha, atol=1e-7)


def test_points_that_are_an_argument_show_only_their_shape():
    def near(m, points, C):
        return ef.Program(minimize=m.squared_norm + C * cp.norm1(m.at(points) - 1))

    assert repr(ef.Problem(partial(near, points=Z, C=2), X).objective) == (
        "near(points=<9 x 2 ndarray>, C=2)"
    )


@pytest.mark.parametrize("shortfall", [1e-7, 1e-8, 1e-10])
def test_a_zero_that_could_run_far_is_not_certified(shortfall):
    """g gains `shortfall` for each unit of its length, up to a length of 1e8."""

    def nearly_worth_it(m):
        g = m.function(ef.Linear(), [[1.0]])
        cost = m.squared_norm + cp.sum_squares(m.f - 2) + (1 - shortfall) * g.norm - cp.sum(g.f)
        return ef.Program(minimize=cost, subject_to=[g.norm <= 1e8])

    problem = ef.Problem(nearly_worth_it, [[1.0]])
    loss = posed(problem).statement_loss
    one = np.ones((1, 1))
    (g,) = loss.origin().further
    at_zero = replace(loss.origin(), a=2 * one, alpha=one, theta=one, further=(replace(g, a=one),))
    assert certify(problem, at_zero).dual_value <= 2 - 0.99e8 * shortfall


def test_weights_are_not_ignored_beside_a_hard_margin():
    def write(m):
        cost = m.squared_norm + cp.sum_squares(m.at(X + 0.1))
        return ef.Program(minimize=cost, subject_to=[m.margins >= 1])

    with pytest.raises(ef.InputError, match=r"does not use model\.weights"):
        solved(write, X, Y, kernel=NARROW, sample_weight=1 + np.arange(30) % 3)


def test_a_pull_above_the_price_of_the_norm_is_called_unbounded():
    with pytest.raises(ef.NotCertifiedError, match="may be unbounded"):
        solved(lambda m: ef.Program(minimize=0.1 * m.norm - cp.mean(m.f)), X, kernel=WIDE)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_a_long_statement_compiles_in_little_memory():
    script = """if True:
        import numpy as np, expfam_cvx as ef
        rows = np.random.default_rng(0).normal(size=(8000, 3))
        ef.derive_dual(ef.Problem(ef.SoftMargin(), rows, np.arange(8000) % 3))
        print(*(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
    """
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script]))
    assert kilobytes < 1_000_000  # a table of all pairs of its unknowns would take 2.5 GB
