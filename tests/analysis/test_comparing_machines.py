"""Comparisons in which the problem, the caller's statement or both have points or functions."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests import machines
from tests.machines import MACHINES, NARROW, SIGNAL, WIDE, X, Y, Z, hinge, problem_of

KERNELS = pytest.mark.parametrize("kernel", [NARROW, ef.Linear()], ids=["rbf", "linear"])


def compared(problem, **statements):
    return ef.compare(problem, forms=[], solvers="CLARABEL", statements=statements)


def assert_verdicts(problem, right, wrong):
    found = compared(problem, **right, **wrong).verdicts
    assert found == dict.fromkeys(right, "agrees") | dict.fromkeys(wrong, "different")


def universum_on(*tables):
    def write(m):
        contradictions = sum(cp.sum(cp.pos(cp.abs(m.at(each)) - 0.1)) for each in tables)
        return ef.Program(minimize=m.norm**2 / 2 + 2 * hinge(m.margins) + contradictions)

    return write


def summed(first, second, decide=lambda g, h: g + h):
    def write(m):
        g = m.function(first, intercept=True)
        h = m.function(second)
        loss = hinge(cp.multiply(m.y, g.f + h.f))
        return ef.Program(
            minimize=(g.squared_norm + h.squared_norm) / 2 + loss,
            decision=decide and (lambda Z: decide(g.at(Z), h.at(Z))),
        )

    return write


def soft_margin(m):
    return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins))


def with_decision(write, decide):
    return lambda m: replace(write(m), decision=lambda Z: decide(m, Z))


@KERNELS
@pytest.mark.parametrize("write", MACHINES)
def test_a_machine_agrees_with_itself_in_every_form(write, kernel):
    found = ef.compare(problem_of(write, kernel), solvers="CLARABEL", statements={"again": write})
    assert found.agree
    assert {"representer", "factored", "dual", "again"} <= found.verdicts.keys()
    assert "All agree" in str(found)


@KERNELS
def test_points_count_and_their_order_does_not(kernel):
    def by_points_alone(m):
        f = m.at(np.vstack([Z, X]))
        loss = 2 * hinge(cp.multiply(Y, f[9:])) + cp.sum(cp.pos(cp.abs(f[:9]) - 0.1))
        return ef.Program(minimize=m.squared_norm / 2 + loss)

    right = {"turned": universum_on(Z[::-1]), "cut": universum_on(Z[4:], Z[:4])}
    right["by points alone"] = by_points_alone
    wrong = {"moved": universum_on(Z + 0.1), "fewer": universum_on(Z[:3]), "none": universum_on()}
    assert_verdicts(problem_of(machines.universum, kernel), right, wrong)


def test_a_theta_that_differs_only_far_from_the_rows_is_different():
    def raised_at(point):
        return lambda m: replace(soft_margin(m), subject_to=[m.at([point]) >= 1])

    problem = ef.Problem(raised_at([40, 0]), X, Y, kernel=NARROW)
    found = compared(problem, here=raised_at([40, 0]), there=raised_at([0, 40]))
    assert found.verdicts == {"here": "agrees", "there": "different"}
    assert found.rows[1].value == pytest.approx(found.rows[0].value, rel=1e-8)
    assert "far from the points" in found.rows[1].reason


@KERNELS
def test_a_statement_with_idle_points_is_the_built_in_objective(kernel):
    def bounded(limit):
        return lambda m: replace(soft_margin(m), subject_to=[m.at(Z) <= limit])

    problem = ef.Problem(ef.SoftMargin(1), X, Y, kernel=kernel, intercept=True)
    assert_verdicts(problem, {"idle": bounded(50)}, {"binding": bounded(0)})
    assert compared(problem, idle=bounded(50)).theta_bound < 1e-3


@KERNELS
@pytest.mark.parametrize("intercept", [True, False])
def test_the_robust_machine_in_two_ways(kernel, intercept):
    def by_a_bound(radius, side=1):
        def write(m):
            t = cp.Variable()
            loss = 2 * hinge(side * m.margins - radius * t)
            return ef.Program(minimize=t**2 / 2 + loss, subject_to=[m.norm <= t])

        return write

    problem = problem_of(machines.robust, kernel, intercept=intercept)
    wrong = {"wider": by_a_bound(0.11), "swapped labels": by_a_bound(0.1, side=-1)}
    assert_verdicts(problem, {"bound": by_a_bound(0.1)}, wrong)


@pytest.mark.parametrize("objective", [ef.SoftMargin(1), soft_margin, summed(NARROW, WIDE)])
def test_two_functions_are_one_under_the_sum_of_their_kernels(objective):
    problem = ef.Problem(objective, X, Y, kernel=NARROW + WIDE, intercept=True)
    right = {"one": soft_margin, "two": summed(NARROW, WIDE), "turned": summed(WIDE, NARROW)}
    wrong = {
        "another kernel": summed(NARROW, ef.RBF(0.1)),
        "half a decision": summed(NARROW, WIDE, lambda g, h: g),
        "shifted": summed(NARROW, WIDE, lambda g, h: g + h + 0.05),
        "swapped labels": lambda m: ef.Program(minimize=m.squared_norm / 2 + hinge(-m.margins)),
    }
    assert_verdicts(problem, right, wrong)


def test_theta_convicts_nothing_where_it_is_a_part_of_the_prediction():
    def shared(own, side=1, has_decision=True):
        """Two functions under one kernel, of which the model's takes a share `own`."""

        def write(m):
            g = m.function(NARROW)
            prior = m.squared_norm / own + g.squared_norm / (1 - own)
            return ef.Program(
                minimize=prior / 2 + hinge(cp.multiply(m.y, side * m.f + g.f)),
                decision=(lambda Z: side * m.at(Z) + g.at(Z)) if has_decision else None,
            )

        return write

    silent = shared(0.6, has_decision=False)
    for objective in (ef.SoftMargin(1), shared(0.25)):
        problem = ef.Problem(objective, X, Y, kernel=NARROW, intercept=True)
        found = compared(problem, other=shared(0.75), negated=shared(0.25, -1), silent=silent)
        assert found.agree
        assert found.theta_bound is None
        assert found.checked["other"] == "its value, and what it predicts"
        assert found.checked["silent"] == "its value, and none of its variables"


def test_any_optimal_prediction_counts():
    """Every threshold between 1 and 2 is optimal, and the solvers choose the middle."""

    def thresholded(low, high):
        def write(m):
            g = m.function(ef.Linear())
            cut = cp.Variable(name="cut")
            return ef.Program(
                minimize=g.squared_norm + cp.sum_squares(g.f - m.extra["x"][:, 0]),
                subject_to=[cut >= low, cut <= high],
                decision=lambda Z: g.at(Z) - cut,
            )

        return write

    right = {"wider": thresholded(1, 9)}
    wrong = {"elsewhere": thresholded(3, 9)}
    assert_verdicts(ef.Problem(thresholded(1, 2), X, Y, extra={"x": X}), right, wrong)


def test_a_decision_may_read_theta_and_the_intercept():
    by_hand = with_decision(soft_margin, lambda m, Z: Z @ m.theta + m.b[1] - m.b[0])
    forgetful = with_decision(soft_margin, lambda m, Z: Z @ m.theta)
    problem = ef.Problem(ef.SoftMargin(1), X, Y, intercept=True)
    assert_verdicts(problem, {"by hand": by_hand}, {"forgetful": forgetful})


def test_a_curved_decision_agrees_or_is_left_undecided():
    def normalised(shift):
        return with_decision(machines.density, lambda m, Z: cp.exp(m.at(Z) - shift))

    problem = ef.Problem(normalised(1), X, kernel=NARROW)
    found = compared(problem, same=normalised(1), other=normalised(2), silent=machines.density)
    assert found.verdicts == {"same": "agrees", "other": "undecided", "silent": "agrees"}


def test_a_decision_that_cannot_be_probed_is_left_undecided():
    problem = ef.Problem(ef.SoftMargin(1), NARROW(X, X), Y, kernel=ef.Precomputed())
    found = compared(problem, negated=with_decision(soft_margin, lambda m, Z: -m.at(Z)))
    assert found.verdicts == {"negated": "undecided"}
    assert "ask same_classifier" in " ".join(str(found).split())


def test_novelty_and_several_classes_are_held_to_their_decisions():
    def one_class(m):
        loss = cp.sum(cp.pos(m.rho - m.f)) / 10.5
        return ef.Program(minimize=m.squared_norm / 2 - m.rho + loss)

    right = {"said": with_decision(one_class, lambda m, Z: m.at(Z) - m.rho)}
    wrong = {"no threshold": with_decision(one_class, lambda m, Z: m.at(Z))}
    assert_verdicts(ef.Problem(ef.OneClass(0.35), X, kernel=NARROW), right, wrong)
    write = machines.multiclass_universum
    right = {"raised": with_decision(write, lambda m, Z: m.at(Z) + 1)}
    wrong = {"reversed": with_decision(write, lambda m, Z: m.at(Z)[:, ::-1])}
    assert_verdicts(problem_of(write), right, wrong)


@KERNELS
@pytest.mark.parametrize(
    "write", [machines.universum, machines.two_kernels, machines.ordinal, machines.partly_linear]
)
def test_plain_cvxpy_against_a_machine(write, kernel):
    def plain(y):
        program = machines.in_plain_cvxpy(write, X, y, kernel, True).program
        return cp.Problem(cp.Minimize(program.minimize), program.constraints)

    y = MACHINES[write]
    wrong = {"misaligned": plain(np.roll(y, 1))}
    assert_verdicts(problem_of(write, kernel), {"plain": plain(y)}, wrong)


def test_merged_weights_raise_no_doubt_in_a_plain_statement():
    w = cp.Variable(2, name="w")
    b = cp.Variable(name="b")
    plain = cp.Problem(cp.Minimize(cp.sum_squares(w) / 4 + hinge(cp.multiply(Y, X @ w + b))))

    def twice(m):
        g = m.function(ef.Linear())
        loss = hinge(cp.multiply(m.y, m.f + g.f))
        prior = (m.squared_norm + g.squared_norm) / 2
        return ef.Program(minimize=prior + loss, decision=lambda Z: m.at(Z) + g.at(Z))

    found = compared(ef.Problem(twice, X, Y, intercept=True), plain=plain)
    assert found.agree
    assert found.checked["plain"] == "its value, and its scores"


def svm_plus_dual(m, gamma=0.5):
    """The dual of SVM+, in which the slack function has multipliers of its own."""
    slack = m.function(NARROW, m.extra["privileged"], intercept=True)
    value = cp.sum(m.a) - cp.sum_squares(m.v) / 2 - cp.sum_squares(slack.v) / (2 * gamma)
    limits = [m.a >= 0, slack.a >= m.a - 1, *m.balance, *slack.balance]
    return ef.Program(maximize=value, subject_to=limits)


@KERNELS
def test_duals_written_by_hand(kernel):
    wrong = {"another price": lambda m: svm_plus_dual(m, gamma=1)}
    assert_verdicts(problem_of(machines.svm_plus, kernel), {"dual": svm_plus_dual}, wrong)

    def without_points(m):
        value = cp.sum(m.a) - cp.sum_squares(m.v) / 2
        return ef.Program(maximize=value, subject_to=[m.a >= 0, m.a <= 2, *m.balance])

    def over_all_points(m):
        f = m.function(kernel, np.vstack([X, Z]), intercept=True)
        a = cp.multiply(Y, f.a[:30, 0])
        value = cp.sum(a) - 0.1 * cp.norm1(f.a[30:]) - cp.sum_squares(f.v) / 2
        limits = [a >= 0, a <= 2, cp.abs(f.a[30:]) <= 1, *f.balance]
        return ef.Program(maximize=value, subject_to=limits)

    problem = problem_of(machines.universum, kernel)
    assert_verdicts(problem, {"all points": over_all_points}, {"no points": without_points})


def test_an_objective_s_own_dual_may_have_functions():
    @dataclass(frozen=True)
    class Plus(ef.Objective):
        def primal(self, model):
            return machines.svm_plus(model)

        def dual(self, model):
            return svm_plus_dual(model)

    problem = ef.Problem(Plus(), X, Y, kernel=NARROW, intercept=True, extra=machines.EXTRA)
    found = ef.compare(problem, solvers="CLARABEL")
    assert found.agree
    assert {"dual", "derived dual"} <= found.verdicts.keys()


def test_rows_of_weight_zero_standardised_columns_and_workers():
    data = ef.read_data("moons", standardize=True)
    weights = np.arange(len(data.y)) % 5 == 0
    options = {"sample_weight": weights, "preprocessing": data.preprocessing}
    problem = ef.Problem(universum_on(Z), data.X, data.y, kernel=NARROW, **options)
    statements = {
        "turned": universum_on(Z[::-1]),
        "said": with_decision(universum_on(Z), lambda m, Z: m.at(Z)),
        "negated": with_decision(universum_on(Z), lambda m, Z: -m.at(Z)),
    }
    found = ef.compare(problem, forms="dual", solvers="ECOS", statements=statements, n_jobs=2)
    assert list(found.verdicts.values()) == ["agrees", "agrees", "agrees", "different"]


def test_points_and_functions_count_towards_the_size():
    many = np.random.default_rng(0).normal(size=(1500, 2)) * 30

    def with_a_function(m):
        g = m.function(NARROW, many)
        return ef.Program(minimize=soft_margin(m).minimize + g.squared_norm + cp.sum(g.f))

    problem = ef.Problem(ef.SoftMargin(1), X, Y, kernel=NARROW)
    found = compared(problem, points=universum_on(many), function=with_a_function)
    assert [row.verdict for row in found.rows] == ["too large", "too large"]


def test_the_notes_speak_of_what_the_statement_has():
    def notes(write, kernel=NARROW):
        return " ".join(ef.compare(problem_of(write, kernel), solvers="CLARABEL").notes)

    assert notes(machines.ordinal, ef.Linear()) == ""  # its own function and intercept are unused
    assert "β of further function 2 is not unique: K has numerical rank 2" in notes(
        machines.only_further
    )


def test_points_whose_multipliers_vary_leave_dual_alpha_unique():
    def floored(m):
        loss = cp.sum_squares(m.targets - m.f)
        floors = m.at([[5, 0], [10, 0]]) >= [50, 100]  # under Linear, these are one constraint
        return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=[floors])

    found = ef.compare(ef.Problem(floored, X, SIGNAL), forms="features")
    assert found.agree
    assert found.notes == ()
