"""An index has its letter and its description from what it runs over, whatever its length."""

import re

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests import machines
from tests.course import printed, statements
from tests.course.test_derivation import THREE, TWO, X
from tests.course.test_derived_machines import HINTS, check, posed_with, program
from tests.machines import WIDE, hinge

SIZES = {"rows": 13, "features": 5, "classes": 4, "rivals": 3}
UNLIKE = 8
"""No other axis is as long."""


def numbers(*shape):
    return np.random.default_rng([*shape, 1]).uniform(1, 2, shape)


def posed(write, rows=13, features=5, classes=4):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(rows, features))
    options = {
        "sample_weight": generator.uniform(1, 2, rows),
        "extra": {"side": generator.normal(size=(rows, 2))},
    }
    return ef.Problem(write, points, np.arange(rows) % classes, intercept=True, **options)


def loss(m):
    return cp.sum(m.weights @ cp.pos(1 - m.margins))


def reading(problem):
    """The formulas, and what the legend says of their indices."""
    derivation = ef.derive_dual(problem)
    assert derivation.dual, derivation.reason
    later = [step for step in derivation.steps if step.section not in ("Primal", "In a solution")]
    formulas = [step.formulas for step in later if step.section != "The dual in numbers"]
    without_sizes = re.sub(r"\d+ values", "values", legend(derivation))
    said = re.findall(r"The index .*?\.|\S+ picks the \w+", without_sizes)
    return derivation.primal, formulas, said, derivation.steps[-1].meanings


def legend(derivation):
    return next(step.text for step in derivation.steps if step.text.startswith("The index"))


def points_in_the_goal(m, n):
    return program(m, loss(m) + cp.sum(cp.abs(m.at(numbers(n, 5)))))


def points_in_a_constraint(m, n):
    return program(m, loss(m), low=m.at(numbers(n, 5)) <= 0.25)


def points_with_slacks_and_costs(m, n):
    slack = cp.Variable(n, name="zeta", nonneg=True)
    worst = cp.max(m.at(numbers(n, 5)), axis=1) if m.shape[1] > 1 else m.at(numbers(n, 5))
    return program(m, loss(m) + numbers(n) @ slack, low=worst <= slack)


def some_of_the_points(m, n):
    g = m.function(WIDE)
    return program(m, loss(m) + g.squared_norm, low=g.at(numbers(n, 5))[:2] <= -1)


def points_beside_theta(m, n):
    return ef.Program(minimize=cp.norm1(m.theta) + loss(m) + cp.sum_squares(m.at(numbers(n, 5))))


def rows_of_its_own(m, n):
    g = m.function(WIDE, numbers(n, 1))
    return program(m, loss(m) + g.squared_norm + hinge(g.f))


def alpha_of_its_own(m, n):
    g = m.function(WIDE, numbers(n, 1))
    return program(m, loss(m) + cp.norm1(g.alpha) + hinge(g.f))


def thresholds(m, n):
    g = m.function(WIDE)
    cuts = cp.Variable(n, name="cuts")
    sides = np.sign(numbers(m.n_samples, n) - 1.5)
    misses = cp.pos(1 - cp.multiply(sides, g.f[:, None] - cuts[None, :]))
    return program(m, loss(m) + g.squared_norm + cp.sum(misses))


def pairs(m, n):
    g = m.function(WIDE)
    xi = cp.Variable(n, name="xi", nonneg=True)
    lead = g.f[np.arange(n) // 2] - g.f[-1 - np.arange(n) % 2]
    return program(m, loss(m) + g.squared_norm + cp.sum(xi), order=lead >= 1 - xi)


def mixtures(m, n):
    return program(m, loss(m), mixed=numbers(n, m.n_samples) @ m.margins >= 1)


def a_loop_over_mixtures(m, n):
    g = m.function(WIDE)
    limits = {f"mix {at}": row @ g.f >= 1 for at, row in enumerate(numbers(n, m.n_samples))}
    return program(m, loss(m) + g.squared_norm, **limits)


WITH_AN_AXIS = [
    points_in_the_goal,
    points_in_a_constraint,
    points_with_slacks_and_costs,
    some_of_the_points,
    points_beside_theta,
    rows_of_its_own,
    alpha_of_its_own,
    thresholds,
    pairs,
    mixtures,
    a_loop_over_mixtures,
]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("write", WITH_AN_AXIS)
def test_an_axis_as_long_as_another_reads_the_same(write, classes):
    def of_length(n):
        *formulas, meanings = reading(posed(lambda m: write(m, n), classes=classes))
        return *formulas, [(name, text.split(",")[0]) for name, text in meanings.items()]

    expected = of_length(UNLIKE)
    for like, n in SIZES.items():
        assert of_length(n) == expected, like


def in_theta(m):
    bound = cp.Variable(m.theta.shape, name="u")
    return ef.Program(minimize=cp.sum(bound) + loss(m), subject_to=[cp.abs(m.theta) <= bound])


def in_scores(m):
    level = cp.Variable((1, m.scores.shape[1]), name="level")
    return program(m, loss(m) + cp.sum_squares(m.scores - level) + cp.sum_squares(m.b))


def with_a_slope(m):
    slope = cp.Variable(2, name="slope")
    return program(
        m, cp.sum(m.weights @ cp.pos(1 - m.margins - (m.extra["side"] @ slope)[:, None]))
    )


@pytest.mark.parametrize("write", [ef.SoftMargin(), ef.MAP(), in_theta, in_scores, with_a_slope])
@pytest.mark.parametrize(
    ("rows", "features", "classes"),
    [(13, 13, 4), (13, 4, 4), (13, 3, 4), (13, 2, 3), (4, 5, 4), (13, 2, 2), (13, 13, 2)],
)
def test_the_shape_of_the_data_changes_no_formula(write, rows, features, classes):
    *found, _ = reading(posed(write, rows, features, classes))
    *expected, _ = reading(posed(write, classes=4 if classes > 2 else 2))
    assert found == expected


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("write", [*WITH_AN_AXIS, in_theta, in_scores, with_a_slope, ef.MAP()])
def test_no_letter_has_two_meanings(write, classes):
    stated = (lambda m: write(m, UNLIKE)) if write in WITH_AN_AXIS else write
    has_one_meaning(ef.derive_dual(posed(stated, classes=classes)))


@pytest.mark.parametrize("write", [machines.laplacian, machines.monotone, machines.partly_linear])
def test_no_letter_of_a_machine_has_two_meanings(write):
    has_one_meaning(ef.derive_dual(machines.problem_of(write)))


def has_one_meaning(derivation):
    """Each index is told once, is no symbol, and has one length in all the arrays that it is on."""
    sentence = re.sub(r"the points \$z.*?\$", "", legend(derivation).split(".")[0])
    told = [printed.unprimed(each) for each in re.findall(r"\$([a-z]'?)\$", sentence)]
    assert len(told) == len(set(told))
    lengths = {}
    for token in printed.TOKEN.findall(f"{derivation.lagrangian} {derivation.dual}"):
        name, letters = printed.name_and_letters(token)
        assert set(letters) <= set(told), token
        assert not letters or name[0] not in told or (name.isalpha() and name[1:]), token
        shape = np.shape(derivation.constants.get(name))
        for letter, length in zip(letters.lower(), shape, strict=False):
            assert lengths.setdefault(letter, length) == length, token


def test_two_points_are_not_the_two_rivals():
    def write(m):
        return program(m, loss(m), low=m.at(X[:2] + 0.5) <= 0.25)

    derivation = ef.derive_dual(posed_with(write, THREE, sample_weight=[1, 2, 1, 2, 1, 2]))
    assert derivation.primal.endswith("subject to w_c·φ(z_l) + b_c ≤ 1/4, Σ_c b_c = 0")


def test_thresholds_are_not_rivals():
    derivation = ef.derive_dual(machines.problem_of(machines.ordinal))
    assert "A_il cuts_l" in derivation.primal
    assert legend(derivation).startswith(
        "The index $i$ (or $j$) runs over the points, and $l$ over 2 values."
    )
    assert derivation.steps[-1].meanings == {"cuts_l": 'solution.variables["cuts"][l]'}


def test_the_columns_of_a_code_are_not_rivals():
    problem = ef.Problem(statements.lasso, X, THREE, coding=[[1, 0], [0.5, 1], [-1, 0.25]])
    assert "Σ_kl |w_kl|" in ef.derive_dual(problem).primal


def test_points_are_not_numbered_as_the_rows_that_have_weight():
    def write(m):
        return program(m, hinge(m.margins), low=m.at(X[:5] + 0.5) <= 0)

    dual = ef.derive_dual(posed_with(write, sample_weight=[0, 1, 1, 1, 1, 1])).dual_in_numbers
    assert set(re.findall(r"α_(\d)", dual)) == set("23456")
    assert set(re.findall(r"α\^low_(\d)", dual)) == set("12345")


def test_a_cost_for_each_class_is_not_the_weights_that_it_equals():
    def write(m):
        return program(m, loss(m) + np.array([1, 2, 4]) @ cp.abs(m.b))

    problem = ef.Problem(write, X[:3], THREE[:3], intercept=True, sample_weight=[1, 2, 4])
    assert "Σ_c g_c |b_c|" in ef.derive_dual(problem).primal


@pytest.mark.parametrize(
    ("term", "formula"),
    [
        (lambda m: cp.abs(m.at(X + 0.5)), "Σ_l |w·φ(z_l) + b|"),
        (lambda m: cp.abs(m.at(X)), "Σ_i |w·φ(z_i) + b|"),
        (lambda m: cp.abs(m.at(X + 0.5) - m.f), "Σ_i |w·φ(z_i) + b − (w·φ(x_i) + b)|"),
        (lambda m: cp.pos(-cp.multiply(TWO, m.at(X + 0.5))), "Σ_i max(−y_i (w·φ(z_i) + b), 0)"),
    ],
)
def test_points_are_rows_only_where_the_statement_has_one_for_each_row(term, formula):
    problem = posed_with(lambda m: program(m, hinge(m.margins) + cp.sum(term(m))))
    derivation, *_ = check(problem, sizes={"l": len(X)})
    assert derivation.primal.endswith(formula)


def test_a_functions_own_x_is_by_row_once_it_is_paired_with_the_rows():
    def svm_plus(m):
        slack = m.function(WIDE, HINTS)
        reach = m.margins[:, 0] >= 1 - slack.f
        return program(m, slack.squared_norm + cp.sum(slack.f), alpha=reach, beta=slack.f >= 0)

    assert reading(posed_with(svm_plus, extra={})) == reading(posed_with(svm_plus))
