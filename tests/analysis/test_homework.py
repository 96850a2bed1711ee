"""A class's homework in one call: objectives, ridges, a tolerance, and work that cannot be read."""

import json
import sys
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_iris, make_moons

import expfam_cvx as ef
from expfam_cvx.report import as_plain
from tests.analysis import test_comparison as in_the_model
from tests.analysis.test_students_statements import SOFT, X, dual, primal
from tests.oracle import LABELLED, UNLABELLED, blobs
from tests.own_objectives import SquaredHingePrimal

RIDGE = 1e-8
DATA = {
    "iris": tuple(each[50:] for each in load_iris(return_X_y=True)),
    "moons": make_moons(100, noise=0.2, random_state=0),
}


def compared(problem=SOFT, tolerance=None, solvers="CLARABEL", **statements):
    return ef.compare(
        problem, forms=[], solvers=solvers, statements=statements, tolerance=tolerance
    )


def page(comparison):
    return " ".join(str(comparison).split())


def machine(data, kernel, C):
    objective = ef.SoftMargin(C) if C else ef.HardMargin()
    return ef.Problem(objective, *DATA[data], kernel=kernel, intercept=True)


def signs(problem):
    return np.where(problem.y == problem.classes[1], 1, -1)


def gram(problem, ridge):
    return problem.kernel(problem.X) + ridge * np.eye(len(problem.X))


def ridged_dual(problem, C, ridge=RIDGE, wrap=cp.Constant, balance=True):
    y = signs(problem)
    a = cp.Variable(len(y))
    goal = cp.sum(a) - cp.quad_form(a, wrap(np.outer(y, y) * gram(problem, ridge))) / 2
    limits = [a >= 0, *[y @ a == 0] * balance, *([a <= C] if C else [])]
    return cp.Problem(cp.Maximize(goal), limits)


def ridged_primal(problem, C):
    K = gram(problem, RIDGE)
    c = cp.Variable(len(K))
    margins = cp.multiply(signs(problem), K @ c + cp.Variable())
    if not C:
        return cp.Problem(cp.Minimize(cp.quad_form(c, K) / 2), [margins >= 1])
    return cp.Problem(cp.Minimize(cp.quad_form(c, K) / 2 + C * cp.sum(cp.pos(1 - margins))))


@pytest.mark.parametrize("objective", LABELLED + UNLABELLED, ids=repr)
def test_an_objective_agrees_with_itself(objective):
    X, y = blobs(15, 3, spread=3 if isinstance(objective, ef.MaxLikelihood) else 0.25)
    labels = {"y": y, "intercept": True} if objective.labelled else {}
    problem = ef.Problem(objective, X + 3, **labels, sample_weight=np.resize([1, 2, 1, 1, 0], 15))
    assert compared(problem, again=objective).agree


def test_objectives_are_judged_as_the_theorems_say_and_go_by_their_own_names():
    statements = [ef.Ranking(Fraction(2)), ef.SoftMargin(3), ef.HardMargin(), ef.OneClass(0.5)]
    verdicts = ef.compare(SOFT, forms=[], statements=statements).verdicts
    assert list(verdicts) == [repr(each) for each in statements]
    assert list(verdicts.values()) == ["agrees", "different", "different", "unreadable"]
    three = ef.Problem(ef.SoftMargin(1), [[0], [1], [2]], [0, 1, 2])
    assert compared(three, ranking=ef.Ranking(1)).verdicts == {"ranking": "different"}


def test_a_users_class_is_a_statement():
    problem = SOFT.replace(objective=ef.SquaredHinge(2))
    verdicts = compared(problem, right=SquaredHingePrimal(2), wrong=SquaredHingePrimal(3)).verdicts
    assert verdicts == {"right": "agrees", "wrong": "different"}


@pytest.mark.parametrize(
    ("data", "kernel", "C"),
    [
        ("iris", ef.Linear(), 0.01),
        ("iris", ef.Linear(), 1000),
        ("iris", ef.RBF(0.5), 1),
        ("moons", ef.Linear(), 1),
        ("moons", ef.RBF(0.5), 100),
        ("moons", ef.RBF(0.5), None),
    ],
    ids=str,
)
def test_the_customary_ridge_agrees_and_hides_no_mistake(data, kernel, C):
    problem = machine(data, kernel, C)
    right = {
        "dual": ridged_dual(problem, C),
        "wrapped": ridged_dual(problem, C, wrap=cp.psd_wrap),
        "primal": ridged_primal(problem, C),
    }
    wrong = {"unbalanced": ridged_dual(problem, C, balance=False)}
    if C:
        wrong |= {"low": ridged_dual(problem, 0.99 * C), "high": ridged_dual(problem, 1.01 * C)}
    verdicts = compared(problem, **right, **wrong).verdicts
    assert verdicts == dict.fromkeys(right, "agrees") | dict.fromkeys(wrong, "different")


def test_a_ridge_agrees_in_the_models_variables_and_in_a_written_dual():
    class Ridged(ef.SoftMargin):
        def dual(self, m):
            goal = cp.sum(m.a) - (cp.sum_squares(m.v) + RIDGE * cp.sum_squares(m.a)) / 2
            return ef.Program(maximize=goal, subject_to=[m.a >= 0, m.a <= self.C, *m.balance])

    problem = SOFT.replace(kernel=ef.RBF(0.5))
    assert compared(problem, mine=Ridged(2).dual).rows[0].tolerated > 0
    assert ef.compare(problem.replace(objective=Ridged(2)), forms="dual").agree


def test_a_ridge_may_raise_the_dual_of_the_ball():
    problem = ef.Problem(ef.EnclosingBall(0.5), X, kernel=ef.RBF(0.5))
    K = gram(problem, RIDGE)
    a = cp.Variable(7)
    limits = [a >= 0, a <= 2 / 7, cp.sum(a) == 1]
    found = compared(
        problem, mine=cp.Problem(cp.Maximize(K.diagonal() @ a - cp.quad_form(a, K)), limits)
    )
    assert found.agree
    assert found.rows[0].value > found.bracket[1]


def test_the_page_says_how_far_a_ridge_has_moved_the_optimum():
    # On two points at a distance d, each multiplier is 2 / d^2, and so is the value.
    # A ridge r makes that 2 / (d^2 + 2 r).
    def two_points(d):
        problem = ef.Problem(ef.HardMargin(), [[0], [d]], [-1, 1], intercept=True)
        return compared(problem, mine=ridged_dual(problem, None))

    near = two_points(1)
    assert near.tolerance == pytest.approx(4e-8)
    assert "within the tolerance: mine by 2e-08" in page(near)
    far = two_points(0.001)
    assert (far.verdicts, far.tolerance) == ({"mine": "different"}, 1e-4)
    assert "off by a relative 0.02" in page(far)


def test_a_missing_balance_that_costs_as_little_as_a_ridge_does_not_pass_for_one():
    problem = machine("iris", ef.RBF(0.5), None)  # a few large multipliers make up the value
    statements = {str(each): ridged_dual(problem, None, each, balance=False) for each in (0, RIDGE)}
    found = compared(problem, **statements)
    assert max(row.value_distance for row in found.rows) < found.tolerance
    assert set(found.verdicts.values()) == {"different"}
    assert compared(problem, found.tolerance, **statements).agree


def test_a_value_like_a_ridges_is_not_enough_without_the_scores():
    problem = machine("iris", ef.RBF(0.5), None)
    lowered = ridged_dual(problem, None, 3 * RIDGE, balance=False)
    found = compared(problem, mine=lowered)
    assert found.bracket[0] > found.rows[0].value
    assert found.verdicts == {"mine": "undecided"}
    assert "Take any ridge out, or pass a tolerance" in page(found)
    assert compared(problem, found.tolerance, mine=lowered).agree


@pytest.mark.parametrize("write", [primal, dual, ef.SoftMargin, lambda C: in_the_model.dual(cap=C)])
def test_the_tolerance_is_a_share_of_the_optimum(write):
    problem = SOFT.replace(objective=ef.SoftMargin(0.3))
    right, wrong = (ef.exact(SOFT.replace(objective=ef.SoftMargin(C))).value for C in (0.3, 0.31))
    share = float(wrong / right - 1)
    assert compared(problem, 0.99 * share, mine=write(0.31)).verdicts == {"mine": "different"}
    found = compared(problem, 1.01 * share, mine=write(0.31))
    assert found.agree
    assert found.rows[0].tolerated == pytest.approx(share)


def test_the_bound_on_theta_covers_what_was_tolerated():
    problem = SOFT.replace(objective=ef.SoftMargin(0.03))
    other = problem.replace(objective=ef.SoftMargin(0.031))
    apart = np.linalg.norm(ef.solve(problem).theta - ef.solve(other).theta)
    assert 1e-3 < apart <= compared(problem, 0.05, mine=other.objective).theta_bound


def test_a_tolerance_excuses_no_other_theta_and_no_built_in_form(monkeypatch):
    assert not compared(SOFT, 0.01, swapped=in_the_model.primal(sign=-1)).agree
    assert not compared(SOFT, 0, mine=ridged_dual(SOFT, 2)).agree
    monkeypatch.setattr(ef.SoftMargin, "dual", lambda _, model: ef.Ranking(2.0001).dual(model))
    found = ef.compare(SOFT, forms="dual", solvers="CLARABEL", tolerance=0.1)
    assert (found.verdicts, found.tolerance) == ({"dual": "different"}, None)


@pytest.mark.parametrize("tolerance", [-1e-9, 1, np.nan, np.inf, "1e-3", True])
def test_a_tolerance_is_checked(tolerance):
    with pytest.raises(ef.InputError, match="tolerance"):
        ef.compare(SOFT, tolerance=tolerance)


def divides_by_zero(model):
    return ef.Program(minimize=model.squared_norm * (1 / (model.n_samples - 7)))


def plain(goal, **attributes):
    return cp.Problem(cp.Minimize(goal(cp.Variable(2, name="w", **attributes))))


UNREADABLE = {
    "not DCP": (plain(lambda w: w @ w), "w @ w breaks cvxpy's rules"),
    "concave": (lambda model: ef.Program(minimize=-model.squared_norm), "DCP"),
    "integers": (plain(lambda w: cp.norm1(X @ w), integer=True), "integer variables"),
    "no value": (plain(lambda w: cp.norm1(w - cp.Parameter(name="C"))), "C has no value"),
    "NaN": (plain(lambda w: cp.norm1(w - np.nan)), "NaN"),
    "infinite": (dual(C=np.inf), "leave out a bound that is infinite"),
    "raises": (
        divides_by_zero,
        f"ZeroDivisionError in line {divides_by_zero.__code__.co_firstlineno + 1} of test_homework",
    ),
    "exits": (lambda model: sys.exit(), "raised SystemExit"),
    "shapes": (lambda model: model.f @ np.ones(3), "Incompatible dimensions"),
    "returns None": (lambda model: None, "must return a Program, not NoneType"),
    "only rho": (lambda model: ef.Program(maximize=model.rho), "problem's variables"),
    "nothing": (None, "It must be a function"),
    "text": ("min w'w", "not str"),
    "a class": (ef.SoftMargin, "Give an instance"),
    "a problem": (SOFT, "Give its objective"),
    "regression": (ef.EpsilonTube(), "is for regression, and the problem is for classification"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_gets_its_cause_and_stops_nothing(name):
    statement, cause = UNREADABLE[name]
    found = compared(first=primal(), bad=statement, last=dual())
    assert found.verdicts == {"first": "agrees", "bad": "unreadable", "last": "agrees"}
    assert not found.agree
    assert "All agree" not in page(found)
    assert cause in page(found).partition("UNREADABLE: bad: ")[2]
    assert cause in found.to_frame().set_index("form").reason["bad"]
    assert cause in json.loads(json.dumps(as_plain(found), allow_nan=False))["rows"][1]["reason"]


def test_a_function_may_fail_at_a_later_reading():
    readings = []

    def failing_at(number):
        def write(model):
            readings.append(number)
            if readings.count(number) == number:
                raise RuntimeError("used up")
            return in_the_model.dual()(model)

        return write

    assert compared(never=failing_at(0)).agree
    found = compared(second=failing_at(2), last=failing_at(len(readings)), right=dual())
    assert found.verdicts == {"second": "unreadable", "last": "unreadable", "right": "agrees"}


def test_workers_give_the_same_verdicts():
    statements = {
        "ridged": ridged_dual(SOFT, 2),
        "objective": ef.Ranking(2),
        "bad": divides_by_zero,
    }
    found = ef.compare(SOFT, forms=[], solvers="CLARABEL", statements=statements, n_jobs=2)
    assert list(found.verdicts.values()) == ["agrees", "agrees", "unreadable"]


def test_only_a_lone_statement_that_cannot_be_read_is_refused():
    with pytest.raises(ef.InputError, match=r"nothing to compare.*'mine'.*ZeroDivisionError"):
        compared(mine=divides_by_zero)
    assert set(compared(one=divides_by_zero, other=None).verdicts.values()) == {"unreadable"}
    beside = ef.compare(SOFT, forms="loss", solvers="CLARABEL", statements=divides_by_zero)
    assert beside.verdicts == {"loss": "agrees", "divides_by_zero": "unreadable"}


def test_ctrl_c_still_stops():
    def interrupted(model):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compared(mine=interrupted)


def test_a_fault_of_the_problem_itself_is_still_an_error():
    with pytest.raises(ZeroDivisionError):
        compared(SOFT.replace(objective=divides_by_zero), one=primal(), other=dual())


def test_the_page_of_a_class_counts_and_groups():
    found = compared(Ada=primal(), Ben=primal(), Cy=None, Di=None, Ed=dual(balance=False))
    assert "verdicts agrees: 2, different: 1, unreadable: 2" in page(found)
    assert "UNREADABLE: Cy, Di: It must be" in page(found)
    assert "Ada, Ben were each checked by" in page(found)


def test_a_name_that_cannot_be_had_stops_nothing():
    class Nameless(ef.SoftMargin):
        def __repr__(self):
            raise RuntimeError

    found = ef.compare(SOFT, forms=[], solvers="CLARABEL", statements=[Nameless(2), ef.Ranking(2)])
    assert found.verdicts == {"statement 1": "agrees", "Ranking(C=2)": "agrees"}


def test_a_statement_needs_variables_but_no_numbers():
    unbounded = cp.Problem(cp.Maximize(cp.sum(cp.Variable(len(X)))))
    found = compared(unbounded=unbounded, empty=cp.Problem(cp.Minimize(0)))
    assert found.verdicts == {"unbounded": "different", "empty": "unreadable"}
    assert "It has no variables" in page(found)
