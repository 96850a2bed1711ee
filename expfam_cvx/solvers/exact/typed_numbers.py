"""Recover from a float the number that was typed. docs/exact.md states the rule."""

import math
import numbers
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fmpqs, as_fraction
from expfam_cvx.solvers.exact.germs import Germ

# The most digits of a decimal, and the largest |p| q of a fraction p / q, that are unlikely to
# match a float by chance.
_SHORT = {np.float64: (11, 1e8), np.float32: (7, 1e4)}
MOST_READINGS = 1024
"""So many are kept, since small problems repeat a few simple numbers."""
MOST_ROUNDINGS = 4
"""How far the arithmetic in a statement is taken to have moved one of its coefficients."""
CHANCE = 1e-5
"""About this share of arbitrary floats is near enough to a short number to be read as it."""


class Reading(NamedTuple):
    """Some floats, and the numbers that they are taken for."""

    floats: Floats
    typed: Numbers


def typed_number(number: float) -> Fraction:
    if isinstance(number, numbers.Rational | Germ):
        return as_fraction(number)
    return typed_together(np.array([number], dtype=float))[0]


def typed_columns(table: Floats) -> Numbers:
    return np.column_stack([typed_together(column) for column in table.T])


def typed_together(values: Floats) -> Numbers:
    """Fractions for values of one origin: either all of them passed through float32, or none."""
    distinct, places = np.unique(values, return_inverse=True)
    readings = [_short_reading(value) for value in distinct]
    if None in readings:
        with np.errstate(over="ignore"):
            singles = distinct.astype(np.float32)
        if np.array_equal(singles, distinct):
            as_singles = [_short_reading(value) for value in singles]
            readings = readings if None in as_singles else as_singles
    fractions = [
        _shortest_decimal(value) if reading is None else reading
        for value, reading in zip(distinct, readings, strict=True)
    ]
    return np.array(fractions, dtype=object)[places].reshape(values.shape)


def computed_numbers(values: Floats, known: Floats, meanings: Numbers) -> tuple[Numbers, int]:
    """The fmpq that a statement's coefficients stand for, and how many have no short reading.

    A coefficient may be a few roundings off, as 3 * (0.3 * 48) is, or be one of the `known` floats
    times a power of two.
    """
    distinct, places = np.unique(values, return_inverse=True)
    # Floats that differ by a power of two have one significand, and are off by the same factor.
    exactly = zip(np.abs(known), np.abs(meanings), strict=True)
    factors = {math.frexp(x)[0]: as_fraction(meant) / Fraction(x) for x, meant in exactly if x}
    cancelled = 2 * EPS * np.abs(distinct).max(initial=0)  # a small one may be a difference
    fractions = []
    count = 0
    for value in distinct:
        reading = _short_reading(value)
        factor = factors.get(abs(math.frexp(value)[0]))
        if reading is None and factor:
            reading = factor * Fraction(value)
        if reading is None:
            reading = _near_reading(value, max(MOST_ROUNDINGS * EPS * abs(value), cancelled))
        if reading is None:
            reading = _shortest_decimal(value)
            count += 1
        fractions.append(reading)
    return as_fmpqs(np.array(fractions, dtype=object))[places].reshape(values.shape), count


def computed_number(number: float) -> Fraction:
    """The same for one number of any type."""
    if isinstance(number, numbers.Rational):
        return as_fraction(number)
    nothing = np.zeros(0)
    return as_fraction(computed_numbers(np.array([float(number)]), nothing, nothing)[0][0])


def n_rounded(readings: Iterable[Reading]) -> int:
    """How many floats have no short reading, and so were probably computed and rounded.

    A table that is read twice, as by two functions, counts once.
    """
    distinct = {each.floats.tobytes(): each for each in readings}
    return sum(
        _short_reading(value) is None and float(as_fraction(read)) == value
        for floats, typed in distinct.values()
        for value, read in zip(floats.flat, typed.flat, strict=True)
    )


def _shortest_decimal(value: float) -> Fraction:
    """The reading of last resort: the digits that Python prints."""
    return Fraction(repr(float(value)))


def _near_reading(value: float, error: float) -> Fraction | None:
    """A short decimal, or else a simple fraction, that is within `error` and not by chance."""
    size = abs(float(value))
    digits = math.floor(math.log10(CHANCE * size / error))
    if digits <= 0:
        return None
    readings = [Fraction(f"{value:.{digits - 1}e}")]
    # Fractions with denominators up to q are about 1 / q^2 apart.
    bound = int(math.sqrt(CHANCE / error))
    if bound > 0:
        readings.append(Fraction(float(value)).limit_denominator(bound))
    return next((each for each in readings if abs(each - Fraction(float(value))) <= error), None)


@lru_cache(MOST_READINGS, typed=True)
def _short_reading(value: np.floating) -> Fraction | None:
    """The short decimal, or else the simple fraction, that rounds to `value` in its own type."""
    most_digits, largest = _SHORT[type(value)]
    decimal = Decimal(np.format_float_scientific(value))
    digits = len(decimal.normalize().as_tuple().digits)
    if digits < most_digits or (value.is_integer() and float(decimal) == float(value)):
        return Fraction(decimal)
    bound = math.sqrt(largest) / math.sqrt(abs(value))
    fraction = Fraction(float(value)).limit_denominator(max(1, int(min(bound, largest))))
    if type(value)(float(fraction)) == value:  # in float32, 22/7 is also 3.142857
        return fraction
    return Fraction(decimal) if digits == most_digits else None
