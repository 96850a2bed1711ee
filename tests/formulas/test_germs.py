"""The ordered field that the formulas are proved in."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from flint import fmpq_poly

from expfam_cvx.certificate.exact_kkt import QuadraticProgram
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.solvers.exact.algebraic_numbers import Algebraic, fraction_between, real_roots
from expfam_cvx.solvers.exact.arithmetic import is_semidefinite, null_space
from expfam_cvx.solvers.exact.germs import Germ, Letter, least

ROOT_OF_TWO = Algebraic((-2, 0, 1), 1)


def whole(number):
    return Algebraic((-number, 1))


def germ_at(place, is_above=True):
    letter = Letter("t", Fraction)
    letter.go(place, is_above=is_above)
    return Germ(letter, fmpq_poly([0, 1]))


@pytest.mark.parametrize("seed", range(5))
def test_roots_are_ranked_and_ordered_as_sympy_has_them(seed):
    random = np.random.default_rng(seed)
    x = sympy.Symbol("x")
    factors = [sympy.Poly([1, *random.integers(-9, 10, degree)], x) for degree in (1, 2, 3, 5)]
    polynomial = math.prod(factors)
    ours = sorted(real_roots(tuple(map(int, polynomial.all_coeffs()[::-1]))))
    named = [sympy.rootof(sympy.Poly(root.minimal[::-1], x), root.rank) for root in ours]
    theirs = sorted({float(root) for root in polynomial.real_roots()})
    assert list(map(float, named)) == pytest.approx(theirs, rel=1e-12)


def test_there_is_a_fraction_between_any_two_places():
    close = Algebraic((-(2 * 10**80 + 1), 0, 10**80), 1)
    assert 2 < fraction_between(ROOT_OF_TWO, close) ** 2 < 2 + Fraction(1, 10**80)
    assert (
        fraction_between(-math.inf, whole(-5))
        < -5
        < 10**30
        < fraction_between(whole(10**30), math.inf)
    )


def test_a_sign_is_exact_however_near_another_root_is():
    t = germ_at(ROOT_OF_TWO, is_above=False)
    tiny = Fraction(1, 10**200)
    assert t**2 - tiny < 2 == t**2 < 2 + tiny * t
    with pytest.raises(ZeroDivisionError):
        1 / (t**2 - 2)


def test_just_above_a_place_is_nearer_than_any_number():
    t = germ_at(ROOT_OF_TWO)
    assert 0 < (t**2 - 2) ** 2 < t**2 - 2 < Fraction(1, 10**200)
    assert germ_at(-math.inf) ** 3 < -(10**200)


def test_the_horizon_is_the_next_root_of_what_was_asked():
    t = germ_at(whole(0))
    assert t < 5
    with t.letter.unwatched():
        assert t < 1
    assert t.letter.horizon == whole(5)
    assert least(np.array([t + 4, 10 - 5 * t, 2 + t / 5])) == 2 + t / 5
    assert t.letter.horizon == Algebraic((-20, 13))  # and not 1, where the other two cross


def test_a_rank_and_a_convexity_hold_only_up_to_their_horizon():
    t = germ_at(whole(0))
    assert not len(null_space(np.array([[t, 1], [2, t]])))
    assert t.letter.horizon == ROOT_OF_TWO
    t = germ_at(whole(0))
    assert is_semidefinite(np.array([[3, t], [t, 3]]))
    assert t.letter.horizon == whole(3)


def test_the_check_proves_a_formula_as_far_as_it_is_right_and_no_further():
    def checked(t):
        """The least of x^2 / 2 - t x on 0 <= x <= 3 is at x = t."""
        nothing = np.zeros((0, 1), dtype=object)
        program = QuadraticProgram(
            lambda x: x,
            np.array([-t]),
            nothing,
            nothing[:, 0],
            np.zeros(0, bool),
            caps=np.array([3]),
        )
        program.proved_value(np.array([t]))
        return t.letter.horizon

    assert checked(germ_at(whole(0))) == whole(3)
    with pytest.raises(NotCertifiedError):
        checked(germ_at(whole(3)))
