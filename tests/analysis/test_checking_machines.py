"""verify, same_classifier and the count of mistakes, on statements with points and functions."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.mistakes import judged, training_error
from tests import machines
from tests.analysis.test_comparing_machines import (
    KERNELS,
    soft_margin,
    summed,
    universum_on,
    with_decision,
)
from tests.machines import EXTRA, MACHINES, NARROW, SIGNAL, WIDE, X, Y, Z, hinge, problem_of

CONES = {machines.density, machines.robust, machines.two_kernels, machines.idle_kernel}
WITHOUT_F = {machines.only_further, machines.ordinal}


def solved(write, y=Y, **options):
    return ef.solve(ef.Problem(write, X, y, **{"kernel": NARROW, "extra": EXTRA} | options))


def raised_at(point):
    return lambda m: replace(soft_margin(m), subject_to=[m.at([point]) >= 1])


@KERNELS
@pytest.mark.parametrize("write", MACHINES)
def test_a_machine_is_judged_or_refused(write, kernel):
    problem = problem_of(write, kernel)
    solution = ef.solve(problem)
    assert ef.same_classifier(solution, solution).factor == pytest.approx(1)
    with pytest.raises(ef.InputError, match="likelihood"):
        ef.standard_errors(solution)
    if problem.classes is not None:
        twin = machines.in_plain_cvxpy(write, X, problem.y, kernel, True).scores(X)
        labels = np.where(twin > 0, 1, -1) if twin.ndim == 1 else twin.argmax(axis=1)
        assert training_error(solution) == pytest.approx(np.mean(labels != problem.y))
    if write in CONES:
        with pytest.raises(ef.InputError, match="not a quadratic"):
            ef.verify(problem, solution)
        return
    verdict = ef.verify(problem, solution)
    assert verdict.optimal
    assert verdict.gap < 1e-8
    assert "optimal" in str(verdict)
    if write in WITHOUT_F:
        with pytest.raises(ef.InputError, match="dual_alpha says nothing"):
            ef.verify(problem, dual_alpha=solution.dual_alpha)
        return
    assert ef.verify(problem, dual_alpha=solution.dual_alpha.round(3), decimals=3)
    assert ef.verify(problem, support=solution.support)
    doubled = ef.verify(problem, dual_alpha=2 * solution.dual_alpha)
    assert doubled.slips == ("doubled",)
    assert "not optimal" in str(doubled)
    if solution.theta is not None:
        assert ef.verify(problem, theta=solution.theta, intercept=solution.intercept)
        wrong = ef.verify(problem, theta=solution.theta + 0.01, intercept=solution.intercept)
        assert "not optimal: stationarity" in str(wrong)


def test_the_multipliers_of_the_rows_are_judged_whatever_those_of_the_points_are():
    """w = 2 is asked twice, by the row and by the point, so they share a pull of 2 in any way."""

    def twice(m):
        return ef.Program(
            minimize=m.squared_norm / 2, subject_to=[m.f >= m.targets, m.at([[2]]) >= 4]
        )

    problem = ef.Problem(twice, [[1], [3]], [2.0, 0.0])
    for share in (0, 0.5, 2):
        assert ef.verify(problem, dual_alpha=[share, 0])
    beyond = ef.verify(problem, dual_alpha=[2.5, 0])
    assert beyond.differences["dual_alpha"].nearest == pytest.approx([2, 0])
    assert beyond.margins is None  # the row's multiplier alone is no expansion of theta
    short = ef.verify(problem, theta=[3])
    assert short.margins == pytest.approx([3, 9])
    assert "the objective is 4.5, but its least value is 2" in short.reason


def test_a_statement_in_alpha_with_points():
    def sparse(m):
        fit = cp.sum_squares(m.targets - m.f)
        return ef.Program(minimize=cp.norm1(m.alpha) + fit, subject_to=[m.at(Z) >= 0])

    solution = solved(sparse, SIGNAL)
    assert ef.verify(solution.problem, solution)
    stated = ef.verify(solution.problem, primal_alpha=solution.primal_alpha + 0.01)
    assert not stated
    assert stated.margins == pytest.approx(solution.margins + 0.01 * NARROW(X, X).sum(axis=1))


def test_a_solution_is_not_accepted_on_a_part_of_it():
    here = solved(raised_at([40, 0]))
    plain = solved(ef.SoftMargin(1))
    assert here.dual_alpha == pytest.approx(plain.dual_alpha)
    for first, second in ((here, plain), (plain, here), (here, solved(raised_at([0, 40])))):
        assert "not elsewhere" in ef.same_classifier(first, second).reason
        with pytest.raises(ef.InputError, match="only a part"):
            ef.verify(first.problem, second)
    fit = solved(machines.partly_linear, SIGNAL)
    with pytest.raises(ef.InputError, match="only a part"):  # only the slope differs
        ef.verify(fit.problem, solved(machines.partly_linear, SIGNAL + X[:, 0]))


def test_a_solution_is_not_rejected_on_a_part_of_it():
    options = {"kernel": NARROW + WIDE, "intercept": True}
    one = solved(ef.SoftMargin(1), **options)
    two = solved(summed(NARROW, WIDE), **options)
    assert ef.same_classifier(one, two).factor == pytest.approx(1)
    with pytest.raises(ef.InputError, match="in another way"):
        ef.verify(one.problem, two)


@KERNELS
def test_solutions_of_other_statements(kernel):
    problem = problem_of(machines.universum, kernel)
    assert ef.verify(problem, solved(universum_on(Z[::-1]), kernel=kernel, intercept=True))
    assert not ef.verify(problem, solved(universum_on(Z[:3]), kernel=kernel, intercept=True))


def test_the_same_theta_with_another_decision_is_another_classifier():
    plain = solved(soft_margin)
    tiny = solved(with_decision(soft_margin, lambda m, Z: 1e-9 * m.at(Z)))
    shifted = solved(with_decision(soft_margin, lambda m, Z: m.at(Z) + 0.01))
    assert np.array_equal(plain.primal_alpha, shifted.primal_alpha)
    assert ef.same_classifier(plain, tiny).factor == pytest.approx(1e-9)
    assert "intercepts do not" in ef.same_classifier(plain, shifted).reason
    halves = solved(summed(NARROW, WIDE)), solved(summed(NARROW, WIDE, lambda g, h: g))
    assert not ef.same_classifier(*halves)


def test_a_further_kernel_is_given_only_points_that_it_takes():
    def overlap(A, B):
        assert np.all(A % 1 == 0)
        return 1.0 * (A[:, None] == B).sum(axis=2)

    counts = np.round(X)
    solution = ef.solve(ef.Problem(summed(NARROW, overlap), counts, Y))
    assert ef.same_classifier(solution, solution).reason.endswith("on the training points.")


def test_ties_are_measured_in_what_is_predicted():
    plain = solved(soft_margin, intercept=True)
    tiny = solved(with_decision(soft_margin, lambda m, Z: 1e-10 * m.at(Z)), intercept=True)
    assert training_error(tiny) == training_error(plain) < 0.2

    def with_a_cut(m):
        g = m.function(ef.Linear())
        cut = cp.Variable()
        prior = g.squared_norm / 2
        loss = cp.sum_squares(m.y - g.f + cut)
        return ef.Program(minimize=prior + loss, decision=lambda Z: g.at(Z) - cut)

    # By symmetry the boundary is at 0.4, where one row of each class lies.
    problem = ef.Problem(with_a_cut, [[0.1], [0.4], [0.4], [0.7]], [0, 0, 1, 1], kernel=NARROW)
    assert training_error(ef.solve(problem)) == 0.5


def test_a_far_row_is_no_tie_under_kernels_that_fade():
    def two(m):
        g = m.function(ef.RBF(1))
        loss = hinge(cp.multiply(m.y, m.f + g.f))
        prior = (m.squared_norm + g.squared_norm) / 2
        return ef.Program(minimize=prior + loss, decision=lambda Z: m.at(Z) + g.at(Z))

    solution = solved(two)
    far = np.array([[15.0, 0]])
    assert 0 < abs(solution.decision_function(far)[0]) < 1e-20
    assert judged(solution, far, solution.predict(far)).errors == [0]
