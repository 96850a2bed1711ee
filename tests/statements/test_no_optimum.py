"""A statement without an optimum gets an error, whose proof is checked here by hand."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.oracle import blobs


def hard_margin(m):
    return ef.Program(minimize=m.squared_norm / 2, subject_to=[m.margins >= 1])


def likelihood(m):
    return ef.Program(minimize=cp.sum(cp.logistic(-m.margins)))


def refusal(kind, write, X, y, **options):
    with pytest.raises(kind) as caught:
        ef.solve(ef.Problem(write, X, y, intercept=True, **options))
    return caught.value


def test_the_witness_has_v_zero():
    X, y = blobs(40)
    a = refusal(ef.NotSeparableError, hard_margin, X, y).witness
    assert a.min() >= 0
    assert a.sum() == pytest.approx(1)
    assert a * (2 * y - 1) @ np.column_stack([X, np.ones(40)]) == pytest.approx(0, abs=1e-13)


def test_under_rbf_only_equal_points_are_inseparable():
    X, y = blobs(40)
    twins = refusal(ef.NotSeparableError, hard_margin, [*X, X[0]], [*y, 1], kernel=ef.RBF(1))
    assert np.flatnonzero(twins.witness).tolist() == [0, 40]
    # float64 cannot separate these, but they can be separated, so nothing may be claimed.
    refusal(ef.NotCertifiedError, hard_margin, *blobs(100, spread=2), kernel=ef.RBF(0.01))


def test_a_contradiction_need_not_touch_a_margin():
    def write(m):
        t = cp.Variable()
        return ef.Program(minimize=cp.sum_squares(m.f) + t, subject_to=[t >= 1, t <= 0])

    assert refusal(ef.NotSeparableError, write, *blobs(8)).witness is None


def test_a_ray_lowers_the_objective():
    def write(m):
        return ef.Program(minimize=-cp.sum(m.margins), subject_to=[m.margins >= -1])

    X, y = blobs(20, spread=0.2)
    error = refusal(ef.NoOptimumError, write, X, y)
    margins = (2 * y - 1) * (X @ error.direction + error.intercept)
    assert margins.min() >= -1e-13
    assert margins.sum() > 0.1


def test_an_infimum_that_is_not_attained():
    X, y = np.array([[0], [1], [1], [2]]), np.array([0, 0, 1, 1])
    error = refusal(ef.NoOptimumError, likelihood, X, y)
    margins = (2 * y - 1) * (X @ error.direction + error.intercept)
    assert margins / margins[0] == pytest.approx([1, 0, 0, 1], abs=1e-13)


def test_an_exponential_that_does_not_count_may_die_away():
    def write(m):
        return ef.Program(minimize=likelihood(m).minimize, subject_to=[cp.exp(cp.Variable()) <= 5])

    X, y = blobs(30, spread=1.5)
    known = ef.solve(ef.Problem(ef.MaxLikelihood(), X, y))
    assert ef.solve(ef.Problem(write, X, y)).value == pytest.approx(known.value, rel=1e-9)


@pytest.mark.parametrize(
    ("cost", "limit"),
    [
        (lambda M: cp.pos(1 - M), lambda M: cp.exp(-M) <= 5),
        (lambda M: cp.pos(1 - M), lambda M: cp.log(M) >= -1),
        (lambda M: cp.pos(cp.logistic(-M) - 0.1), lambda M: M >= -9),
    ],
)
def test_exponentials_that_are_all_idle_leave_an_optimum(cost, limit):
    def write(m):
        return ef.Program(minimize=3 + cp.sum(cost(m.margins)), subject_to=[limit(m.margins)])

    assert ef.solve(ef.Problem(write, *blobs(20, spread=0.2))).value == pytest.approx(3)


@pytest.mark.parametrize("cost", [lambda M: -cp.sum(cp.log(M)), lambda M: cp.log_sum_exp(-M)])
def test_a_logarithm_may_fall_for_ever(cost):
    X, y = blobs(30, d=3)
    error = refusal(ef.NoOptimumError, lambda m: ef.Program(minimize=cost(m.margins)), X, y)
    margins = (2 * y - 1) * (X @ error.direction + error.intercept)
    assert margins.min() >= -1e-13 < 0.1 < margins.max()


def test_a_perfect_fit_has_the_value_zero():
    X = blobs(12)[0]
    problem = ef.Problem(
        lambda m: ef.Program(minimize=cp.sum_squares(m.f - m.targets)), X, X @ [1, 2]
    )
    solution = ef.solve(problem)
    assert (solution.value, solution.certificate.status) == (0, "certified")


@pytest.mark.parametrize("loose", [1e6, 1e12, 1e18])
def test_a_loose_bound_hides_no_infeasibility(loose):
    def write(m):  # theta >= 2 is needed
        limits = [m.margins >= 1, m.theta <= 1.99999, m.margins <= loose]
        return ef.Program(minimize=m.squared_norm / 2, subject_to=limits)

    witness = refusal(ef.NotSeparableError, write, [[0], [1], [2], [3]], [0, 0, 1, 1]).witness
    assert witness == pytest.approx([0, 0.5, 0.5, 0])


def test_a_bound_on_the_norm_may_contradict_the_margins():
    def write(m):  # |theta|^2 = 2 / (1 - 1/e) is needed, which is 3.16
        return ef.Program(minimize=0, subject_to=[m.margins >= 1, m.squared_norm <= 3.1])

    refusal(ef.NotSeparableError, write, [[0], [1]], [0, 1], kernel=ef.RBF(1))


@pytest.mark.parametrize("slope", [1e-3, 1e-9])
@pytest.mark.parametrize("tie", [lambda t: 0, lambda t: 1e8 * cp.abs(t - cp.Variable())])
def test_a_steep_cost_hides_no_slow_fall(tie, slope):
    def write(m):
        t, hinge = cp.Variable(), cp.sum(cp.pos(1 - m.margins))
        return ef.Program(minimize=m.squared_norm + 1e8 * hinge + tie(t) - slope * t)

    assert "unbounded" in str(refusal(ef.NoOptimumError, write, *blobs(12, spread=2)))


@pytest.mark.filterwarnings("ignore:No answer could be proved")
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF()], ids=repr)
@pytest.mark.parametrize(
    ("cost", "least"),
    [
        (lambda M: cp.maximum(cp.logistic(-M), 0.01), 0.4),
        (lambda M: cp.pos(cp.exp(-M) - 0.5) + 1, 40),
        (lambda M: 0 * cp.exp(-M) + cp.pos(1 - M) + 1, 40),
    ],
)
def test_an_exponential_that_stops_mattering_leaves_a_minimum(cost, least, kernel):
    X = np.random.default_rng(0).normal(size=(40, 2))
    problem = ef.Problem(
        lambda m: ef.Program(minimize=cp.sum(cost(m.margins))), X, X[:, 0] > 0, kernel=kernel
    )
    assert ef.solve(problem).value == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("cost", [lambda M: cp.inv_pos(M), lambda M: -cp.sqrt(M)])
def test_a_reciprocal_or_a_root_may_fall_for_ever(cost):
    X, y = blobs(12, spread=0.2)
    error = refusal(ef.NoOptimumError, lambda m: ef.Program(minimize=cp.sum(cost(m.margins))), X, y)
    margins = (2 * y - 1) * (X @ error.direction + error.intercept)
    assert margins.min() >= -1e-13 < 0.1 < margins.max()


def test_a_prior_does_not_hold_a_variable_of_one_s_own():
    def write(m):  # the first row has an intercept to itself
        lead = np.eye(12)[:, :1] * cp.Variable()
        return ef.Program(minimize=m.squared_norm + cp.sum(cp.logistic(-m.margins - lead)))

    assert not refusal(ef.NoOptimumError, write, *blobs(12)).direction.any()


@pytest.mark.parametrize("slope", [1e-2, 1e-4])
def test_a_singular_form_hides_no_slow_fall(slope):
    def write(m):
        u = cp.Variable(2)
        steep = cp.sum(cp.pos(1 - m.margins)) + cp.quad_form(u, np.array([[1, -1], [-1, 1]]))
        return ef.Program(minimize=m.squared_norm / 2 + 1e8 * steep - slope * cp.sum(u))

    with pytest.raises(ef.NoOptimumError):
        ef.solve(ef.Problem(write, [[0], [1], [2], [3]], [0, 1, 0, 1], intercept=True))
