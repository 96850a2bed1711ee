"""Users' statements with a letter in them, against hand arithmetic and against `exact`."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
import sympy
from sympy import Rational, oo

import expfam_cvx as ef
from expfam_cvx.analysis.formulas import lettered_statement

t = sympy.Symbol("t", real=True)
X, Y = [[-1, 0], [0.5, 1], [1, 0], [2, 1]], [-1, -1, 1, 1]


@dataclass(frozen=True)
class Stated(ef.Objective):
    """A function of the model and of one number."""

    write: object
    c: float = 1

    def primal(self, m):
        return self.write(m, self.c)


@dataclass(frozen=True)
class StatedRegression(Stated):
    regression = True


def formulas(write, between=(0, oo), X=X, y=Y, **options):
    problem = ef.Problem(Stated(write), X, y, **options)
    return ef.parametric(problem, t, between=between, c=t)


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def with_prior(m, loss, **more):
    return ef.Program(minimize=m.squared_norm / 2 + loss, **more)


def class_prices(m, c):
    return with_prior(m, np.where(m.y > 0, c, 1) @ cp.pos(1 - m.margins[:, 0]))


def scaled_margin(m, c):
    xi = cp.Variable(m.shape, name="xi")
    return with_prior(
        m, cp.sum(xi) / c, margin=c * m.margins >= 1 - xi, subject_to={"sign": xi >= 0}
    )


def two_functions(m, c):
    g = m.function(ef.Polynomial(2))
    loss = c * g.squared_norm + hinge(cp.multiply(m.y, m.f + g.f))
    return with_prior(m, loss, decision=lambda Z: m.at(Z) + c * g.at(Z))


def twice(m, c):
    once = cp.Constant(+c)
    return with_prior(m, once * (once * hinge(m.margins)))


STATEMENTS = {
    "a price for each class": class_prices,
    "a factor in margin=": scaled_margin,
    "a further function": two_functions,
    "nested products": lambda m, c: with_prior(m, c * cp.sum_squares(cp.pos(c - c * m.margins))),
    "a divisor": lambda m, c: ef.Program(minimize=m.squared_norm / (2 * c) + hinge(m.margins)),
    "quad_over_lin": lambda m, c: with_prior(m, cp.quad_over_lin(1 - m.margins, c)),
    "huber": lambda m, c: with_prior(m, cp.sum(cp.huber(cp.pos(1 - m.margins), c))),
    "a constant that is used twice": twice,
    "terms that meet at one value": lambda m, c: with_prior(
        m, hinge(m.margins) + cp.sum(cp.pos(c - m.margins)) + cp.sum(cp.pos(2 * c - m.margins))
    ),
    "a matrix": lambda m, c: ef.Program(
        minimize=cp.quad_form(m.theta, c * np.array([[2, 1], [1, 2]])) + hinge(m.margins)
    ),
    "a branch": lambda m, c: with_prior(m, hinge(m.margins) if c < 2 else c * hinge(2 * m.margins)),
    "max and abs": lambda m, c: with_prior(m, max(abs(c - 2), 0.3) * hinge(m.margins)),
    "a loop": lambda m, c: with_prior(
        m, sum(c * i * cp.pos(1 - m.margins[i, 0]) for i in range(4))
    ),
    "a linear program": lambda m, c: ef.Program(minimize=cp.norm1(m.theta) + c * hinge(m.margins)),
    "alpha": lambda m, c: ef.Program(minimize=cp.sum_squares(m.alpha) + c * hinge(m.margins)),
    "further points": lambda m, c: with_prior(m, hinge(m.margins) + c * cp.norm1(m.at([[3, 1]]))),
    "a rounded factor": lambda m, c: with_prior(m, c * (math.sqrt(2) * hinge(m.margins))),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_statement_s_formulas_give_what_exact_does(name):
    found = formulas(STATEMENTS[name], intercept=True)
    for value in (Fraction(1, 8), Fraction(1, 2), 1, 2, 4, 16):
        problem = found.problem.replace(objective=replace(found.problem.objective, c=value))
        there, exactly = found.at(value), ef.exact(problem)
        assert float(there.value) == pytest.approx(float(exactly.value), rel=1e-15)
        assert there.value == exactly.value or name == "a rounded factor"
        for field in {"theta", "dual_alpha", "intercept"} - set(there.not_unique):
            ours, theirs = (np.array(getattr(each, field), float) for each in (there, exactly))
            assert ours == pytest.approx(theirs, rel=1e-14, abs=0)


def test_a_statement_has_the_pieces_of_the_built_in_that_it_restates():
    stated = formulas(lambda m, c: with_prior(m, c * hinge(m.margins)), intercept=True)
    problem = stated.problem.replace(objective=ef.SoftMargin())
    built_in = ef.parametric(problem, t, between=(0, oo), C=t)
    assert stated.breakpoints == built_in.breakpoints
    for field in ("value", "theta", "intercept", "dual_alpha", "intercept_range"):
        for ours, theirs in zip(stated.pieces[1:], built_in.pieces[1:], strict=True):
            assert np.all(getattr(ours, field) == getattr(theirs, field))


def test_variables_and_named_multipliers_have_formulas():
    """With u = t theta, this is a soft margin of u whose C is t."""
    piece = formulas(scaled_margin, X=[[1], [-1]], y=[1, 0]).pieces[0]
    assert (piece.high, piece.theta[0]) == (Rational(1, 2), 2)
    assert list(piece.variables["xi"].flat) == [1 - 2 * t] * 2
    assert list(piece.multipliers["sign"].flat) == [0, 0]
    assert list(piece.dual_alpha) == [1 / t] * 2


def test_a_linear_program_says_that_theta_is_not_unique():
    found = formulas(STATEMENTS["a linear program"], X=[[1, 1], [-1, -1]], y=[1, 0])
    assert found.breakpoints == (Rational(1, 2),)
    assert "theta" in found.pieces[1].not_unique
    assert list(found.pieces[1].theta) == [Rational(1, 2)] * 2


def test_a_value_that_jumps_at_one_place_is_a_piece_of_its_own():
    """t theta = t holds for any theta where t = 0."""

    def write(m, c):
        return with_prior(m, 0, subject_to=[c * m.theta[0] == c])

    found = formulas(write, (-1, 1))
    assert [(p.low, p.high, 2 * p.value) for p in found.pieces] == [
        (-1, 0, 1),
        (0, 0, 0),
        (0, 1, 1),
    ]


def test_infeasible_is_told_from_unbounded():
    def write(m, c):
        return ef.Program(minimize=-m.theta[0], subject_to=[m.theta[1] >= c, m.theta[1] <= 0])

    pieces = formulas(write, (-1, 1)).pieces
    assert [(p.status, p.includes_high) for p in pieces] == [
        ("unbounded", True),
        ("infeasible", True),
    ]


def test_what_a_class_derives_from_its_fields_follows_the_letter():
    @dataclass
    class Regularised(ef.Objective):
        penalty: float = 1

        def __post_init__(self):
            self.C = 0.5 / self.penalty

        def primal(self, m):
            return with_prior(m, self.C * hinge(m.margins))

    problem = ef.Problem(Regularised(), [[-1], [1]], [0, 1])
    found = ef.parametric(problem, t, between=(0, oo), penalty=t)
    assert [p.theta[0] for p in found.pieces] == [1, 1 / t]


def test_a_field_may_be_a_list():
    write = lambda m, prices: with_prior(m, cp.pos(1 - m.margins[:, 0]) @ np.array(prices))  # noqa: E731
    problem = ef.Problem(Stated(write, (1, 1)), [[-0.5], [0.5]], [0, 1])
    assert ef.parametric(problem, t, between=(0, oo), c=[1, t]).breakpoints == (3,)


def test_a_further_function_follows_a_moving_row():
    def write(m, _):
        g = m.function(ef.Linear())
        return ef.Program(minimize=g.squared_norm / 2, subject_to=[g.f >= m.targets])

    problem = ef.Problem(StatedRegression(write), [[5], [2]], [1, 1])
    found = ef.parametric(problem, t, between=(0, oo), X=[[t], [2]])
    assert [p.functions[1]["theta"][0] for p in found.pieces] == [1 / t, Rational(1, 2)]


def test_what_is_compiled_at_one_value_is_not_used_at_another():
    """At t = 0 the second point's k(x, x) is 0. At t = 2 the ball is around 3, 2 and 3."""

    def ball(m):
        return ef.Program(minimize=m.squared_norm + cp.max(m.diagonal - 2 * m.f))

    problem = ef.Problem(ball, [[0], [1], [3]])
    found = ef.parametric(problem, t, between=(-2, 5), X=[[t + 1], [t], [3]])
    assert found.breakpoints == (2, 3)
    assert (found.at(2).value, found.at(2).theta[0]) == (Rational(1, 4), Rational(5, 2))


def test_a_basis_that_changes_at_one_value_makes_no_case():
    """The rows span the plane, but for t = 0, where two of them coincide."""
    problem = ef.Problem(lambda m: with_prior(m, 0, margin=m.margins >= 1), np.eye(2))
    found = ef.parametric(problem, t, between=(-1, 1), X=[[1, 0], [1, t]])
    (piece,) = found.pieces
    assert list(piece.dual_alpha) == [1, 0]
    assert found.at(0).not_unique == ("dual_alpha",)


def test_without_a_prior_theta_is_free_outside_the_span_of_the_rows():
    def ols(m):
        return ef.Program(minimize=cp.sum_squares(m.f - m.targets))

    problem = ef.Problem(ols, [[1, 1], [2, 3]], [0, 1.5])
    found = ef.parametric(problem, t, between=(0, 4), X=[[1, 1], [2, t]])
    assert [p.not_unique for p in found.pieces] == [(), ("theta",), ()]
    assert found.breakpoints == (2,)


def test_a_form_s_matrix_is_taken_only_where_it_is_convex():
    def write(m, c):
        prior = cp.quad_form(m.theta, np.array([[1, c], [c, 1]]))
        return ef.Program(minimize=prior, subject_to=[m.margins >= 1])

    (piece,) = formulas(write, (-1, 1), X=[[1, 0], [-1, 0]], y=[1, 0]).pieces
    assert (piece.value, list(piece.theta)) == (1 - t**2, [1, -t])
    with pytest.raises(ef.InputError, match=r"above t = 1.*not convex"):
        formulas(write, (-1, 2), X=[[1, 0], [-1, 0]], y=[1, 0])


def test_a_compiler_that_is_not_affine_is_noticed(monkeypatch):
    coefficients = lettered_statement._coefficients
    monkeypatch.setattr(
        lettered_statement, "_coefficients", lambda problem: [x**2 for x in coefficients(problem)]
    )
    with pytest.raises(ef.InputError, match="other than as a coefficient"):
        formulas(STATEMENTS["a divisor"])


def test_a_kernel_with_the_letter_has_no_rational_theta():
    problem = ef.Problem(Stated(STATEMENTS["a linear program"]), X, Y, kernel=ef.Polynomial(1))
    with pytest.raises(ef.InputError, match="root of the letter"):
        ef.parametric(problem, t, between=(0, 3), gamma=t)


def test_a_statement_that_ignores_its_weights_is_refused():
    problem = ef.Problem(Stated(lambda m, c: with_prior(m, hinge(m.margins))), X, Y)
    with pytest.raises(ef.InputError, match="would be ignored"):
        ef.parametric(problem, t, between=(0, 1), sample_weight=[t, 1, 1, 1])


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda m, c: np.sqrt(c) * hinge(m.margins), "passed to sqrt"),
        (lambda m, c: hinge(m.margins + cp.Variable(bounds=[0, c])), "bounds="),
        (lambda m, c: cp.sum_largest(cp.pos(1 - m.margins), c), "be an option"),
        (lambda m, c: (5 if c in {1, 2} else c) * hinge(m.margins), "unhashable"),
        (
            lambda m, c: (c if isinstance(c, int | float) else 1) * hinge(m.margins),
            "a field's type",
        ),
        (lambda m, c: min(cp.Constant(c).value + 3, 10) * hinge(m.margins), r"\.value"),
        (lambda m, c: c**0.5 * hinge(m.margins), "not a rational function"),
        (lambda m, c: min(float(c), 9) * hinge(m.margins), "made a float"),
        (lambda m, c: cp.minimum(c, 9) * hinge(m.margins), "Python's operators"),
        (lambda m, c: hinge(m.margins) / (cp.Constant(1) + c), "Python's operators"),
        (lambda m, c: cp.sum(cp.pos(1 - m.margins) ** (c + 1)), "not a quadratic"),
        (lambda m, c: hinge(m.margins) + c * m.norm, "makes a cone"),
        (lambda m, c: (2 - c) * hinge(m.margins), "above t = 2.*convex"),
        (lambda m, c: cp.sum_squares(m.at([[c, 0]])), "at\\(Z\\)"),
    ],
)
def test_a_letter_that_does_not_enter_rationally_is_refused(loss, cause):
    with pytest.raises(ef.InputError, match=cause):
        formulas(lambda m, c: with_prior(m, loss(m, c)))
