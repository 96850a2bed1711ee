"""Formulas of built-in objectives, against answers that were worked out by hand."""

import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy
from sympy import Rational, oo, sqrt

import expfam_cvx as ef

t = sympy.Symbol("t", real=True)
HALF = Rational(1, 2)
PAIR = [[-1], [1]], [-1, 1]


def same(found, expected):
    found, expected = np.ravel(found), np.ravel(expected)
    pairs = zip(found, expected, strict=True)
    return all(one == other or sympy.simplify(one - other) == 0 for one, other in pairs)


def along_c(X, y, objective=ef.SoftMargin(), **options):  # noqa: B008
    return ef.parametric(ef.Problem(objective, X, y, **options), t, between=(0, oo), C=t)


def moved(objective, X, y, between=(-oo, oo), **options):
    at_seven = np.array(sympy.Matrix(X).subs(t, 7), dtype=float)
    return ef.parametric(ef.Problem(objective, at_seven, y, **options), t, between=between, X=X)


def spans(found):
    return [(p.low, p.high, p.includes_low, p.includes_high) for p in found.pieces]


def test_the_soft_margin_becomes_the_hard_one_as_c_grows():
    found = along_c(*PAIR)
    assert spans(found) == [(0, HALF, False, True), (HALF, oo, False, False)]
    assert same([p.theta for p in found.pieces], [2 * t, 1])
    assert same([p.value for p in found.pieces], [2 * t - 2 * t**2, HALF])
    assert same([p.geometric_margin.subs(t, Rational(1, 4)) for p in found.pieces], [2, 1])
    low, high = found.limits
    assert (low.value, low.theta[0], low.geometric_margin) == (0, 0, oo)
    assert (high.value, high.theta[0], high.norm) == (HALF, 1, 1)
    assert found.theta[0].subs(t, Rational(1, 8)) == Rational(1, 4)
    assert found.at(0.1).theta[0] == Rational(1, 5)


def test_a_face_with_no_free_multiplier_has_a_range_of_intercepts():
    found = along_c([[-1], [0.5], [1], [2]], [-1, -1, 1, 1], intercept=True)
    first, _, third, _ = found.pieces
    assert same(first.intercept_range, [7 * t / 2 - 1, 1 - 7 * t])
    assert same(first.intercept, -7 * t / 4)
    assert [p.not_unique for p in found.pieces] == [("intercept",), (), ("intercept",), ()]
    # With w = C / 2, b lies between max(1 - 2w, -1 - w / 2) and min(w - 1, 1 - w).
    for C in (Rational(3, 2), Rational(9, 4), 4):
        w = Rational(C, 2)
        ends = [max(1 - 2 * w, -1 - w / 2), min(w - 1, 1 - w)]
        assert [end.subs(t, C) for end in third.intercept_range] == ends
        assert third.intercept.subs(t, C) == found.at(C).intercept == sum(ends) / 2
    moves = [[(m.row, m.before, m.after) for m in each] for each in found.moves]
    assert moves == [
        [(0, "bound", "free"), (3, "bound", "free")],
        [(0, "free", "inactive"), (3, "free", "inactive")],
        [(1, "bound", "free"), (2, "bound", "free")],
    ]


def test_repeated_rows_share_what_one_heavier_row_has():
    repeated = along_c([[-1], [1], [1], [1]], [-1, 1, 1, 1], intercept=True)
    weighted = along_c([[-1], [1], [1]], [-1, 1, 1], intercept=True, sample_weight=[1, 1, 2])
    single = along_c(*PAIR, intercept=True, sample_weight=[1, 3])
    assert repeated.breakpoints == weighted.breakpoints == single.breakpoints == (HALF,)
    for three, two, one in zip(repeated.pieces, weighted.pieces, single.pieces, strict=True):
        whole = one.dual_alpha[1]
        assert same(three.dual_alpha[1:], [whole / 3] * 3)
        assert same(two.dual_alpha[1:], [whole / 3, 2 * whole / 3])
        assert (three.not_unique, one.not_unique) == (("dual_alpha",), ())


def test_a_tie_keeps_every_row_that_can_support():
    """The shortest multipliers leave row 2 out for t < 1/3, but other optima use it."""
    X = [[0, 1], [1, 1], [2, 1], [t, -1]]
    found = moved(ef.HardMargin(), X, [1, 1, 1, -1], (0, 2), intercept=True)
    (piece,) = found.pieces
    assert list(piece.support) == [0, 1, 2, 3]
    for value in (Rational(1, 10), 1, Rational(19, 10)):
        a = found.at(value).dual_alpha
        assert all(a > 0)
        assert (sum(a[:3]), a[3], a[1] + 2 * a[2]) == (HALF, HALF, value / sympy.S(2))


def test_a_very_short_piece_is_not_missed():
    gap = Fraction(1, 10**30)
    X = [[0], [1 + gap], [t]]
    found = moved(ef.HardMargin(), X, [-1, 1, 1], (1, 2), intercept=True)
    assert found.breakpoints == (1 + Rational(gap),)


def test_breakpoints_of_any_degree_are_exact():
    found = moved(ef.HardMargin(), [[0], [1], [t**3 - t]], [-1, 1, 1], (1, oo), intercept=True)
    (plastic,) = found.breakpoints
    assert sympy.minimal_polynomial(plastic, t) == t**3 - t - 1
    assert same([p.theta for p in found.pieces], [2 / (t**3 - t), 2])
    assert found.limits[0].theta[0] == oo


def test_an_end_may_be_irrational():
    found = moved(ef.HardMargin(), [[0], [t**2 - 2]], [0, 1], (-sqrt(2), sqrt(2)), intercept=True)
    assert spans(found) == [(-sqrt(2), sqrt(2), False, False)]
    assert [(each.value, each.theta[0]) for each in found.limits] == [(oo, -oo)] * 2


def test_one_value_without_an_optimum_is_a_piece_of_its_own():
    found = moved(ef.HardMargin(), [[2], [t**2]], [-1, 1], (0, oo), intercept=True)
    assert found.breakpoints == (sqrt(2),)
    assert [p.status for p in found.pieces] == ["optimal", "infeasible", "optimal"]
    assert spans(found)[1] == (sqrt(2), sqrt(2), True, True)
    assert found.at(sqrt(2)).value is None
    assert found.value.subs(t, sqrt(2)) is sympy.nan
    assert found.value.subs(t, 1) == 2


def test_a_nu_that_the_classes_cannot_balance_has_no_optimum():
    problem = ef.Problem(ef.NuMargin(), [[-1], [1], [2], [3]], [0, 1, 1, 1], intercept=True)
    found = ef.parametric(problem, t, between=(0, 1), nu=t)
    assert spans(found) == [(0, HALF, False, True), (HALF, 1, False, True)]
    assert [p.status for p in found.pieces] == ["optimal", "unbounded"]
    assert same([found.pieces[0].theta[0], found.pieces[0].rho], [t, t])


def test_rho_has_a_range_at_single_values_of_nu():
    found = ef.parametric(ef.Problem(ef.OneClass(), [[1], [3]]), t, between=(0, 1), nu=t)
    assert same([p.theta for p in found.pieces], [1, 3 - 1 / t])
    assert [p.not_unique for p in found.pieces] == [(), ()]
    assert list(found.at(HALF).rho_range) == [1, 3]
    assert list(found.at(1).rho_range) == [6, oo]
    assert found.at(HALF).not_unique == found.not_unique == ("rho",)


def test_the_ball_around_three_points():
    X = [[-1, 0], [1, 0], [0, t]]
    found = moved(ef.EnclosingBall(1 / 3), X, None, (0, oo))
    assert found.breakpoints == (1,)
    assert same(found.pieces[1].theta, [0, (t**2 - 1) / (2 * t)])
    assert [found.at(each).radius for each in (HALF, 2)] == [1, Rational(5, 4)]


def test_a_target_and_the_width_of_the_tube():
    problem = ef.Problem(ef.EpsilonTube(C=1, epsilon=0.5), [[1]], [0])
    found = ef.parametric(problem, t, between=(-oo, oo), y=[t])
    assert found.breakpoints == (-3 * HALF, -HALF, HALF, 3 * HALF)
    assert same([p.theta for p in found.pieces], [-1, t + HALF, 0, t - HALF, 1])
    found = ef.parametric(problem, t, between=(0, oo), epsilon=t, y=[3], C=2)
    assert same([p.theta for p in found.pieces], [2, 3 - t, 0])


def test_a_residual_that_changes_sign_makes_no_breakpoint():
    problem = ef.Problem(ef.LeastSquares(0.5), [[1], [2]], [0, 1])
    (piece,) = ef.parametric(problem, t, between=(-oo, oo), y=sympy.Matrix([t, 1])).pieces
    assert same(piece.theta, (t + 2) / 6)
    assert [each for each, _ in piece.norm.args] == [-(t + 2) / 6, (t + 2) / 6]


def test_a_weight_with_a_row_that_is_absent():
    problem = ef.Problem(ef.SoftMargin(1), [[-0.5], [9], [0.5]], [0, 0, 1])
    found = ef.parametric(problem, t, between=(0, oo), sample_weight=[1, 0, t])
    assert found.breakpoints == (3,)
    assert same(found.pieces[0].dual_alpha, [1, 0, t])


def test_a_kernel_s_parameter_gives_theta_with_its_roots():
    X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, -1, -1]
    problem = ef.Problem(ef.HardMargin(), X, y, kernel=ef.Polynomial(2))
    (piece,) = ef.parametric(problem, t, between=(0, oo), gamma=t).pieces
    assert same(piece.dual_alpha, [1 / (8 * t**2)] * 4)
    assert [each.subs(t, 3) for each in piece.theta] == [0, 0, 0, 0, sqrt(2) / 6, 0]


@pytest.mark.parametrize(("between", "coef0"), [((0, 5), t), ((-2, 2), t**2), ((-5, 0), -t)])
def test_features_that_vanish_at_one_value_keep_their_places(between, coef0):
    """The features are (coef0, sqrt(2 coef0) x, x^2), and theta is phi(1) / (1 + k(1, 1))."""
    problem = ef.Problem(ef.LeastSquares(0.5), [[1]], [1], kernel=ef.Polynomial(2))
    (piece,) = ef.parametric(problem, t, between=between, coef0=coef0).pieces
    for value in (0, between[0], between[1]):
        c = coef0.subs(t, value)
        expected = np.array([c, sqrt(2 * c), 1]) / (1 + (1 + c) ** 2)
        assert [each.subs(t, value) for each in piece.theta] == list(expected)


def test_a_gram_matrix_is_taken_only_where_it_is_semidefinite():
    problem = ef.Problem(ef.HardMargin(), np.eye(2), [0, 1], kernel=ef.Precomputed())
    (piece,) = ef.parametric(problem, t, between=(-1, 1), X=[[1, t], [t, 1]]).pieces
    assert same(piece.value, 1 / (1 - t))
    assert piece.theta is None
    with pytest.raises(ef.KernelError, match="above t = 1"):
        ef.parametric(problem, t, between=(-1, 2), X=[[1, t], [t, 1]])


def test_three_classes_name_the_rival_of_a_move():
    found = along_c(np.eye(3), ["a", "b", "c"], ef.Ranking())
    assert found.breakpoints == (Rational(1, 3),)
    assert same(found.pieces[0].theta, t * (3 * np.eye(3, dtype=int) - 1))
    assert [(move.row, move.rival) for move in found.moves[0][:2]] == [(0, "b"), (0, "c")]


def test_floats_in_a_formula_are_read_as_typed():
    problem = ef.Problem(ef.SoftMargin(), *PAIR)
    found = ef.parametric(problem, t, between=(0.1, float("inf")), C=0.1 * t + 1 / 3)
    assert spans(found)[0][:3] == (Rational(1, 10), Rational(5, 3), True)


def test_the_problem_at_a_value_has_the_changes():
    problem = ef.Problem(ef.SoftMargin(), *PAIR, kernel=ef.Polynomial())
    found = ef.parametric(problem, t, between=(0, 9), C=1 / t, X=[[t], [2]], degree=1)
    there = found.problem_at(3)
    assert (there.objective.C, there.kernel.degree) == (Fraction(1, 3), 1)
    assert there.X.tolist() == [[3], [2]]
    assert pytest.approx(2**-0.5) == found.problem_at(sqrt(2)).objective.C
    with pytest.raises(ef.InputError, match="not defined at t = 0"):
        found.problem_at(0)


def test_formulas_survive_a_pickle():
    found = along_c(*PAIR)
    assert pickle.loads(pickle.dumps(found)).at(3).value == HALF


def test_sympy_is_loaded_only_for_formulas():
    script = (
        "import sys, expfam_cvx as ef; ef.Formulas\n"
        "str(ef.exact(ef.Problem(ef.SoftMargin(), [[0], [1]], [0, 1])))\n"
        "sys.exit('sympy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


SOFT = ef.Problem(ef.SoftMargin(), *PAIR)
SCALED = SOFT.replace(kernel=ef.Polynomial(2, gamma="scale"))
MANY = ef.Problem(ef.SoftMargin(), np.arange(41)[:, None], np.arange(41) % 2)
WIDE = ef.Problem(ef.SoftMargin(), np.eye(2, 101), [0, 1])


@pytest.mark.parametrize(
    ("problem", "between", "changes", "cause"),
    [
        (SOFT.replace(objective=ef.MAP()), (0, 1), {"sigma2": t}, "not quadratic"),
        (SOFT.replace(kernel=ef.RBF(1)), (0, 1), {"C": t}, "not known to be rational"),
        (SOFT, (0, 1), {"C": sqrt(t)}, "ratio of polynomials"),
        (SOFT, (0, 1), {"C": sqrt(2) * t}, "rational coefficients"),
        (SOFT, (0, 1), {"C": t * sympy.Symbol("s")}, "but it has s"),
        (SOFT, (0, 1), {"C": sympy.Symbol("t")}, "another symbol of that name"),
        (SOFT, (0, 1), {"C": "1/t"}, "numbers or SymPy expressions"),
        (SOFT, (0, 1), {"C": 2}, "Put t somewhere"),
        (SOFT, (0, 1), {"C": [t, 1]}, "C must be a finite number"),
        (SOFT, (0, 1), {"nu": t}, "What can: C, X, sample_weight"),
        (SOFT, (0, 1), {"y": [t, 1]}, "y cannot vary"),
        (SOFT, (0, 1), {"X": [[t, 1]]}, r"shape, \(2, 1\)"),
        (SOFT, (0, 1), {"X": [[t], [np.nan]]}, "not nan"),
        (SOFT, None, {"C": t}, r"between=\(low, high\)"),
        (SOFT, (1, 1), {"C": t}, "must rise"),
        (SOFT, (0, sympy.pi), {"C": t}, "a fraction, a root or an infinity"),
        (SOFT, (0, 5), {"C": 2 - t}, r"t = 2: C must be greater than 0\.$"),
        (SOFT, (-1, 1), {"C": t**2}, "At t = 0: C must be greater than 0"),
        (SOFT, (-1, 1), {"X": [[1 / t], [1]]}, "At t = 0, the problem is not defined"),
        (SOFT, (-oo, 1), {"sample_weight": [t, 1]}, "very negative t: The weight of point 1"),
        (SOFT.replace(objective=ef.NuMargin()), (0, 2), {"nu": t}, "t = 1: nu is a share"),
        (SOFT.replace(kernel=ef.Polynomial()), (1, 2), {"degree": t}, "whole number"),
        (SCALED, (0, 1), {"X": [[t], [1]]}, "Give gamma as a number"),
        (SOFT, (0, 1), {"C": (t + 1) ** 10**9}, "12 is the most"),
        (SOFT, (0, 1), {"X": [[t**7], [1]]}, "kernel matrix is of degree 14"),
        (MANY, (0, 1), {"C": t}, "up to 40 multipliers"),
        (WIDE, (0, 1), {"C": t}, "up to 100 features"),
    ],
)
def test_what_has_no_formulas_is_refused_with_the_cause(problem, between, changes, cause):
    with pytest.raises(ef.ExpfamError, match=cause):
        ef.parametric(problem, t, between=between, **changes)


def test_the_letter_must_be_a_symbol_that_can_take_the_range():
    with pytest.raises(ef.InputError, match="SymPy symbol"):
        ef.parametric(SOFT, "t", between=(0, 1), C=t)
    positive = sympy.Symbol("p", positive=True)
    with pytest.raises(ef.InputError, match="assumptions of p"):
        ef.parametric(SOFT, positive, between=(-1, 1), X=[[positive], [2]])
    with pytest.raises(ef.InputError, match="limits"):
        along_c(*PAIR).at(0)
