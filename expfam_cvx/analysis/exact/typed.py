"""Recover from a float the number that was typed. docs/exact.md states the rule."""

import math
import numbers
from decimal import Decimal
from fractions import Fraction

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.exact.pivoting import Numbers

# The most digits of a decimal, and the largest |p| q of a fraction p / q, that are unlikely to
# match a float by chance.
_SHORT = {np.float64: (11, 1e8), np.float32: (7, 1e4)}


def typed_number(number: float) -> Fraction:
    if isinstance(number, numbers.Rational):
        return Fraction(int(number.numerator), int(number.denominator))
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
        Fraction(repr(float(value))) if reading is None else reading
        for value, reading in zip(distinct, readings, strict=True)
    ]
    return np.array(fractions, dtype=object)[places].reshape(values.shape)


def count_rounded(values: Floats, typed: Numbers) -> int:
    """How many of `values` have no short reading, and so were probably computed and rounded."""
    pairs = zip(values.flat, typed.flat, strict=True)
    return sum(_short_reading(value) is None and float(read) == value for value, read in pairs)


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
