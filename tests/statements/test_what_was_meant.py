"""Ways of writing a statement or a subclass under which another problem could be solved."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from tests.oracle import blobs

X, y = blobs(30, d=3)
LINE = {"X": [[-1], [1]], "y": [0, 1]}


def soft(m, C=1):
    return m.squared_norm / 2 + C * cp.sum(cp.pos(1 - m.margins))


@pytest.mark.parametrize("wrap", [list, iter, lambda each: map(lambda c: c, each)])  # noqa: C417
def test_constraints_may_come_from_a_generator(wrap):
    def hard(m):
        each = (m.margins[i] >= 1 for i in range(2))
        return ef.Program(minimize=m.squared_norm / 2 + cp.sum(m.margins), subject_to=wrap(each))

    assert ef.solve(ef.Problem(hard, **LINE)).value == pytest.approx(2.5)


def test_a_cvxpy_goal_is_named_as_the_mistake():
    problem = ef.Problem(lambda m: ef.Program(minimize=cp.Minimize(soft(m))), **LINE)
    with pytest.raises(ef.InputError, match=r"without cp\.Minimize"):
        ef.solve(problem)
    problem = ef.Problem(lambda m: ef.Program(minimize=soft(m), subject_to=None), **LINE)
    assert ef.solve(problem).value == pytest.approx(0.5)


def test_a_parameter_is_read_at_each_call_and_old_solutions_keep_theirs():
    C = cp.Parameter(nonneg=True, value=0.125)
    problem = ef.Problem(lambda m: ef.Program(minimize=soft(m, C)), **LINE)
    first = ef.solve(problem)
    C.value = 0.25
    # theta = 2C, so the value is 2C - 2C^2.
    assert first.value == pytest.approx(7 / 32)
    assert ef.solve(problem).value == pytest.approx(3 / 8)
    assert ef.exact(problem).value * 8 == 3
    assert_allclose(ef.compare(problem).bracket, 3 / 8)
    assert ef.formulate(problem, "dual").cvxpy_problem.solve() == pytest.approx(3 / 8, rel=1e-4)
    assert_allclose(ef.sparsity(first).alpha_max, 0.125)


def test_a_changed_objective_is_read_again_and_its_variables_get_values():
    @dataclass
    class Mutable(ef.Objective):
        C: float

        def primal(self, m):
            made["xi"] = xi = cp.Variable(m.shape, nonneg=True)
            made["met"] = m.margins >= 1 - xi
            cost = m.squared_norm / 2 + self.C * cp.sum(xi)
            return ef.Program(minimize=cost, subject_to=[made["met"]])

    objective, made = Mutable(0.125), {}
    problem = ef.Problem(objective, **LINE)
    for objective.C in (0.125, 0.25):
        assert_allclose(ef.solve(problem).theta, 2 * objective.C)
        assert_allclose(made["xi"].value, 1 - 2 * objective.C)
        assert_allclose(made["met"].dual_value, objective.C)


def test_the_scale_of_a_named_margin_is_not_rounded():
    def third(m):
        return ef.Program(minimize=m.squared_norm / 2, margin=m.margins / 3 >= 1e6)

    assert_allclose(ef.solve(ef.Problem(third, **LINE)).dual_alpha.sum(), 9e6, rtol=1e-12)


class Shifted(ef.SoftMargin):
    def primal(self, m):
        program = super().primal(m)
        return replace(program, minimize=program.minimize + 7)


@pytest.mark.parametrize("refine", [True, False])
def test_a_structure_must_give_the_value_as_well_as_the_point(refine):
    solution = ef.solve(ef.Problem(Shifted(), **LINE), refine=refine)
    assert solution.value == pytest.approx(7.5, rel=1e-6)


@pytest.mark.parametrize("named", [{"solver": "native"}, {"form": "loss"}])
def test_a_named_route_is_not_replaced_in_silence(named):
    with pytest.warns(ef.ExpfamWarning, match="cannot be used"):
        assert ef.solve(ef.Problem(Shifted(), **LINE), **named).value == pytest.approx(7.5)


def test_a_structure_that_is_set_aside_leaves_the_analyses_whole():
    problem = ef.Problem(Shifted(), **LINE)
    comparison = ef.compare(problem)
    assert comparison.agree
    assert "loss" not in comparison.verdicts
    assert "left out" in comparison.notes[0]
    path = ef.regularization_path(problem, C=[0.125, 0.25])
    assert_allclose([each.value for each in path.solutions], [7 + 7 / 32, 7 + 3 / 8])


def test_a_constraint_that_is_idle_at_one_optimum_still_cuts_off_others():
    class Limited(ef.SoftMargin):
        def primal(self, m):
            program = super().primal(m)
            return replace(program, subject_to=[*program.subject_to, cp.sum(m.f) <= 0.5])

    # theta = 1/4, and the hinge alone is flat for |b| <= 3/4. The limit says b <= 1/4.
    problem = ef.Problem(Limited(0.125), **LINE, intercept=True)
    found = ef.sparsity(ef.solve(problem))
    assert_allclose([found.intercept_min, found.intercept_max], [-0.75, 0.25])
    assert ef.verify(problem, theta=[0.25], intercept=-0.5).optimal
    assert not ef.verify(problem, theta=[0.25], intercept=0.5).optimal


def test_a_primal_that_is_worded_anew_keeps_its_structure():
    class Reworded(ef.SoftMargin):
        def primal(self, m):
            hinge = cp.sum(cp.pos(1 - m.margins))
            return ef.Program(minimize=m.squared_norm / 2 + hinge)

    problem, twin = (ef.Problem(o, X, y) for o in (Reworded(), ef.SoftMargin()))
    expected = ef.solve(twin)
    for options in ({}, {"solver": "native"}, {"form": "factored"}, {"start": expected}):
        solution = ef.solve(problem, **options)
        assert_allclose(solution.theta, expected.theta, atol=1e-9)
        assert_allclose(solution.slacks, expected.slacks, atol=1e-9)


def test_sparsity_gives_the_range_of_theta_without_a_prior():
    def one_norm(m):
        return ef.Program(minimize=cp.norm1(m.theta), margin=m.margins >= 1)

    # Two equal features can share the weight 1 in any way. The third is of no use.
    found = ef.sparsity(ef.solve(ef.Problem(one_norm, [[-1, -1, 0], [1, 1, 0]], [0, 1])))
    assert_allclose([found.theta_min, found.theta_max], [[0, 0, 0], [1, 1, 0]], atol=1e-12)
    assert "not unique, in features x₁, x₂" in str(found)


def test_rounding_is_no_range():
    def one_norm(m):
        return ef.Program(minimize=cp.norm1(m.theta) + cp.sum(cp.pos(1 - m.margins)))

    found = ef.sparsity(ef.solve(ef.Problem(one_norm, X + 3, y, intercept=True)))
    assert found.intercept_min == found.intercept_max
    assert np.array_equal(found.theta_min, found.theta_max)


def test_scores_that_are_made_by_hand_draw_a_warning():
    def by_hand(m):
        f = np.array([[1], [3]]) @ m.theta + cp.Variable()
        return ef.Program(minimize=m.squared_norm / 2, subject_to=[cp.multiply(m.y, f) >= 1])

    with pytest.warns(ef.ExpfamWarning, match="no point has a multiplier"):
        solution = ef.solve(ef.Problem(by_hand, [[1], [3]], [0, 1]))
    assert solution.value == pytest.approx(0.5)
    with pytest.raises(ef.InputError, match=r"adds a variable of shape \(\)"):
        solution.predict([[1]])


@pytest.mark.parametrize(("unit", "loose"), [(1e5, 1e3), (1e7, 1e3), (1, 1e12)])
@pytest.mark.parametrize("factor", [0.1, 1e-9])
def test_a_certified_linear_program_has_its_sparsity_in_any_units(factor, unit, loose):
    def priced(m):
        xi = cp.Variable(6, nonneg=True)
        limits = [factor * m.margins[:, 0] >= factor * (1 - xi), m.theta >= 0, xi <= loose]
        cost = 2 * cp.norm1(m.theta) + np.array([2, 1, 0.5, 1e4, 0.5, 0.5]) @ xi
        return ef.Program(minimize=cost, subject_to=limits)

    X = np.array([[-1, 2], [-1, -1], [2, -2], [0, -1], [-2, 1], [2, 1]]) * [1, unit]
    problem = ef.Problem(priced, X, [1, 0, 1, 0, 0, 1], intercept=True)
    found, answer = ef.sparsity(ef.solve(problem)), ef.exact(problem)
    alpha = answer.dual_alpha.astype(float)
    assert np.all((found.alpha_min <= alpha + 1e-9) & (alpha <= found.alpha_max + 1e-9))
    assert found.intercept_min - 1e-9 <= answer.intercept <= found.intercept_max + 1e-9


def test_the_range_of_rho_is_measured_from_the_answer_s_own():
    points = [[-2], [0], [-1], [0], [-2], [3], [-2]]
    found, known = (
        ef.sparsity(ef.solve(ef.Problem(each, points)))
        for each in (lambda m: ef.EnclosingBall(1).primal(m), ef.EnclosingBall(1))
    )
    assert found.rho_min == pytest.approx(known.rho_min) == pytest.approx(1 / 14)
