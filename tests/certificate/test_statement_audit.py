"""The audit of generated statements finds the true optimum, and convicts what is false."""

import math
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog

import expfam_cvx as ef
from benchmarks import generated as parts
from benchmarks.audit import fractions, precisely
from benchmarks.optimum import Program, as_quadratic, optimum
from benchmarks.statement_audit import ORIGIN, Lowering, Reading, judge, judge_answer, judge_error

PRIOR = partial(parts.prior, factor=0.5)
HARD = partial(parts.hard_margin)
HINGE = partial(parts.hinge, C=1.0)
LOGISTIC = partial(parts.logistic, C=1.0)


def on_a_line(*statement, x=(0, 1, 2, 3), y=(0, 0, 1, 1), task="two classes", **options):
    """By default, the hard margin is theta = 2 and b = -3."""
    return parts.Recipe(task, statement, np.array(x, float)[:, None], np.array(y), **options)


def mirrored(*statement):
    """Both margins are theta."""
    return on_a_line(*statement, x=(-1, 1), y=(0, 1), intercept=False)


def counts(*targets, **options):
    poisson = partial(parts.poisson, C=1.0)
    return on_a_line(poisson, x=(0, 1), y=targets, task="regression", **options)


@precisely
def truth(recipe):
    lowering = Lowering(Reading(recipe))
    return optimum(lowering.program(), [ORIGIN.value(each) for each in lowering.arguments])


def test_degenerate_linear_programs_against_scipy():
    fates = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        rows, cost = rng.integers(-2, 3, size=(6, 4)), rng.integers(-2, 3, size=3)
        limits = {"A_ub": -rows[:, :3], "b_ub": rows[:, 3], "bounds": (None, None)}
        expected = linprog(cost, **limits)
        found = optimum(Program(as_quadratic(fractions([*cost, 0])), fractions(rows)))
        fates.add(found.fate)
        assert (found.fate == "infeasible") == (not linprog(0 * cost, **limits).success)
        assert (found.fate == "attained") == expected.success
        assert not expected.success or float(found.high) == pytest.approx(expected.fun)
    assert fates == {"attained", "unbounded", "infeasible"}


@pytest.mark.parametrize(
    ("recipe", "value"),
    [
        (on_a_line(HARD, PRIOR), 2),
        (
            on_a_line(HARD, PRIOR, objective_unit=1e-12, row_units=np.array([2.0**40, 2**-40])),
            2e-12,
        ),
        (on_a_line(partial(parts.slack_hinge, C=1.0), PRIOR, variable_unit=1e9), 1.5),
        (on_a_line(HINGE, y=(0, 1, 0, 1), kernel=ef.RBF(1e-9)), 0),
        (on_a_line(HARD, PRIOR, x=(0, 1), y=(0, 1), kernel=ef.RBF(1e-30)), 1e30),
        (on_a_line(HINGE, PRIOR, x=(0, 0, 0), y=(0, 1, 2), task="three classes"), 6),
        (on_a_line(HARD, PRIOR, partial(parts.lone_fall, slope=1e-12, far=1e12)), 1),
        (mirrored(partial(parts.huber_hinge, C=1.0), partial(parts.prior, factor=4.0)), 1.25),
        (
            mirrored(
                partial(parts.power_hinge, C=1.0, exponent=3.0), partial(parts.prior, factor=1.5)
            ),
            0.625,
        ),
        (mirrored(LOGISTIC, partial(parts.norm_bound, limit=9.0)), 2 * math.log1p(math.exp(-3))),
        (mirrored(partial(parts.squared_hinge, C=1.0), partial(parts.two_norm, factor=2.0)), 1.5),
        (mirrored(partial(parts.floored_logistic, C=1.0, floor=0.01)), 0.02),
        (counts(1.0, 2.0), 3 - 2 * math.log(2)),
    ],
)
def test_optima_that_can_be_found_by_hand(recipe, value):
    found = truth(recipe)
    assert found.fate == "attained"
    assert float(found.high) == pytest.approx(value, rel=1e-15, abs=0)
    assert float(found.low) == pytest.approx(value, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("recipe", "fate"),
    [
        (on_a_line(HARD, partial(parts.ceiling, of="theta", bound=2 - 1e-15)), "infeasible"),
        (on_a_line(HARD, partial(parts.norm_bound, limit=4 - 1e-15)), "infeasible"),
        (on_a_line(HARD, partial(parts.norm_bound, limit=4 + 1e-15)), "attained"),
        (
            on_a_line(HARD, partial(parts.joint_fall, slope=1e-12, far=None, tie="square", C=1e8)),
            "unbounded",
        ),
        (on_a_line(LOGISTIC, partial(parts.margin_fall, slope=1e-12)), "unbounded"),
        (on_a_line(LOGISTIC), "unattained"),
        (on_a_line(LOGISTIC, x=(0, 1, 1, 2)), "unattained"),
        (on_a_line(LOGISTIC, x=(0, 1 + 1e-15, 1, 2)), "attained"),
        (counts(0.0, 2.0), "unattained"),
    ],
)
def test_whether_there_is_a_minimum(recipe, fate):
    assert truth(recipe).fate == fate


def answer(theta=2.0, intercept=-3.0, value=2.0, dual=None, error=1e-15, status="certified"):
    dual = value if dual is None else dual
    return SimpleNamespace(
        theta=np.array([theta]),
        intercept=intercept,
        rho=None,
        primal_alpha=np.zeros(4),
        dual_alpha=np.array([0, 2, 2, 0]),
        value=value,
        certificate=SimpleNamespace(
            primal_value=value, dual_value=dual, error=error, status=status
        ),
    )


@pytest.mark.parametrize(
    ("statement", "solution", "fault"),
    [
        ([HARD, PRIOR], answer(value=2 + 1e-13, dual=2), "value:"),
        ([HARD, PRIOR], answer(value=2.1, dual=-math.inf, status="uncertified"), "value:"),
        ([HARD, PRIOR], answer(error=1e-8), "error above the bar"),
        ([HARD, PRIOR], answer(theta=4, intercept=-6, value=8), "dual value above the optimum"),
        ([HARD, PRIOR], answer(intercept=-3 + 1e-8), "constraint: 0[1]"),
        ([HARD, PRIOR], answer(2 - 2**-40, -3, (2 - 2**-40) ** 2 / 2), "value below the optimum"),
        ([HARD, PRIOR], answer(theta=math.nan, intercept=math.nan), "missing numbers"),
        ([HINGE], answer(intercept=-3 + 1e-12, value=0.0), "value:"),
        ([HINGE, partial(parts.margin_fall, slope=1.0)], answer(value=-8.0), "unbounded"),
        ([HARD, PRIOR, partial(parts.tight_mean, gap=1e-3)], answer(), "constraint"),
        ([HARD, PRIOR, partial(parts.whole_weights)], answer(), "not convex"),
        ([HARD, partial(parts.wrapped_form, matrix=-np.eye(1))], answer(value=-4), "not convex"),
    ],
)
def test_a_doctored_answer_is_convicted(statement, solution, fault):
    assert judge_answer(on_a_line(*statement), solution, {})[1].startswith(fault)


def test_a_weak_prior_does_not_make_an_optimum_zero():
    recipe = on_a_line(HARD, partial(parts.prior, factor=2.0**-70))
    wrong = answer(theta=4, intercept=-6, value=2.0**-66)
    assert judge_answer(recipe, wrong, {})[1].startswith("dual value above the optimum")


@pytest.mark.parametrize(
    ("statement", "solution", "outcome"),
    [
        ([HARD, PRIOR], answer(), "certified"),
        ([HARD, PRIOR], answer(intercept=-3 + 1e-10), "certified"),
        ([HINGE], answer(intercept=-3 + 1e-15, value=0.0), "certified, zero"),
        ([LOGISTIC], answer(200, -300, value=0.0), "certified, not attained, zero"),
        (
            [HARD, PRIOR, partial(parts.ceiling, of="theta", bound=2 - 1e-12)],
            answer(),
            "certified, feasible only to the tolerance",
        ),
    ],
)
def test_a_true_answer_is_acquitted(statement, solution, outcome):
    assert judge_answer(on_a_line(*statement), solution, {}) == (outcome, None)


def test_a_false_error_is_convicted():
    def raised(kind):
        return kind.__new__(kind)  # the audit needs no proof from it

    separable = on_a_line(HARD, PRIOR)
    for kind in (ef.NotSeparableError, ef.NoOptimumError, ef.InputError):
        assert judge_error(separable, raised(kind))[1]
    mixed = replace(separable, y=np.array([0, 1, 0, 1]))
    assert judge_error(mixed, raised(ef.NotSeparableError)) == ("infeasible", None)
    assert judge_error(on_a_line(LOGISTIC), raised(ef.NoOptimumError)) == ("no optimum", None)


def test_the_product_and_the_audit_read_the_same_statement():
    recipe = on_a_line(partial(parts.slack_hinge, C=1.0), PRIOR, weights=np.array([1, 2, 2, 1.0]))
    assert judge(recipe) == ("certified", None)


def test_a_statement_depends_on_its_seed_and_number_alone():
    assert str(parts.recipe(3, 7)) == str(parts.recipe(3, 7)) != str(parts.recipe(3, 8))
