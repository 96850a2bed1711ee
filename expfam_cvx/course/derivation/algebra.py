"""Formulas in index notation: sums of products, such as C Σ_i w_i ξ_i.

A vector of the feature space carries no index of its own, since that space may have no
coordinates. A term has at most two vectors, and their product is the inner product.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats

ROUNDING = 1e-12
"""Numbers that differ by this share are one number that took two routes through float64."""
AGREEMENT = 1000 * ROUNDING
"""Two readings of one statement differ by no more, even where a sum mostly cancels."""


class Axis(Enum):
    """The kind of thing that an index runs over."""

    ROW = auto()
    POINT = auto()
    RIVAL = auto()
    FEATURE = auto()
    CLASS = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Range:
    """All that an index runs over. No two ranges share a letter."""

    axis: Axis
    size: int
    identity: object = None
    """What tells it from others of its kind and size."""
    count: Symbol | None = field(default=None, compare=False)
    """The letter for its size, if it has one."""


@dataclass(frozen=True, eq=False)
class Index:
    range: Range

    @property
    def axis(self) -> Axis:
        return self.range.axis

    @property
    def size(self) -> int:
        return self.range.size


Place = tuple[Index | None, ...]
"""An entry of an array. An axis of length 1 has no index."""


def new_place(shape: tuple[int, ...], axes: Iterable[Axis]) -> Place:
    """New indices for an array. Any axes after the given ones have no meaning of their own."""
    pairs = zip(itertools.chain(axes, itertools.repeat(Axis.OTHER)), shape, strict=False)
    return place_in(Range(axis, size) for axis, size in pairs)


def place_in(ranges: Iterable[Range]) -> Place:
    return tuple(Index(each) if each.size > 1 else None for each in ranges)


def indices_of(place: Iterable[Index | None]) -> tuple[Index, ...]:
    return tuple(index for index in place if index is not None)


def in_order(indices: Iterable[Index]) -> tuple[Index, ...]:
    return tuple(sorted(dict.fromkeys(indices), key=lambda index: list(Axis).index(index.axis)))


class Underivable(Exception):
    """The statement is outside the class that can be derived. The text says why."""


class Role(Enum):
    DATUM = auto()
    COUNT = auto()
    """The number of points, or the sum of their weights."""
    ARRAY = auto()
    """A constant of the statement that is none of the problem's named data."""
    LABEL = auto()
    """Signs, whose square is 1."""
    MULTIPLIER = auto()
    VARIABLE = auto()
    SCORE = auto()
    """A name for an affine function of theta and the intercept."""


@dataclass(frozen=True, eq=False)
class Symbol:
    wishes: str
    """The names that suit it, best first, between bars. Braces stand for indices."""
    role: Role
    axes: tuple[Index, ...] = ()
    value: Any = None
    is_vector: bool = False
    origin: str = ""
    """Its name in the user's code."""

    def at(self, *place: Index | None) -> Formula:
        return single(Entry(self, indices_of(place)))

    @property
    def entry(self) -> Formula:
        return self.at(*self.axes)

    @property
    def is_constant(self) -> bool:
        return self.role in (Role.DATUM, Role.COUNT, Role.ARRAY, Role.LABEL)


@dataclass(frozen=True)
class Entry:
    symbol: Symbol
    at: tuple[Any, ...]
    """Indices, or whole numbers once those are filled in; or a label, as y_i is in b_{y_i}."""

    @property
    def entries(self) -> list[Entry]:
        return [self]

    @property
    def free(self) -> list[Index]:
        places = (each.free if isinstance(each, Entry) else [each] for each in self.at)
        return [index for place in places for index in place if isinstance(index, Index)]

    def renamed(self, names: Mapping[Index, Any]) -> Entry:
        at = (i.renamed(names) if isinstance(i, Entry) else names.get(i, i) for i in self.at)
        return Entry(self.symbol, tuple(at))


@dataclass(frozen=True)
class Call:
    """A function of formulas, which may run `over` indices as max does. A bracket has no name."""

    name: str
    arguments: tuple[Formula, ...]
    over: tuple[Index, ...] = ()

    @property
    def entries(self) -> list[Entry]:
        return [entry for argument in self.arguments for entry in argument.entries]

    @property
    def free(self) -> list[Index]:
        return [i for argument in self.arguments for i in argument.free if i not in self.over]

    def renamed(self, names: Mapping[Index, Any]) -> Call:
        return replace(self, arguments=tuple(each.renamed(names) for each in self.arguments))


Factor = Entry | Call


@dataclass(frozen=True)
class Term:
    """A number times powers of factors, summed `over` some indices."""

    number: float
    factors: tuple[tuple[Factor, int], ...] = ()
    over: tuple[Index, ...] = ()

    def renamed(self, names: Mapping[Index, Any]) -> Term:
        factors = [(factor.renamed(names), power) for factor, power in self.factors]
        return _term(self.number, factors, [names.get(index, index) for index in self.over])

    def refreshed(self) -> Term:
        """With summation indices that nothing else uses."""
        return self.renamed({index: replace(index) for index in self.over})

    def without(self, factor: Factor) -> Term:
        return replace(self, factors=tuple(each for each in self.factors if each[0] != factor))

    @property
    def alone(self) -> Formula:
        return Formula((self,))


@dataclass(frozen=True)
class Formula:
    terms: tuple[Term, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Formula) -> Formula:
        return added([self, other])

    def __sub__(self, other: Formula) -> Formula:
        return self + -other

    def __neg__(self) -> Formula:
        return self * -1

    def __mul__(self, other: Formula | float) -> Formula:
        right = other if isinstance(other, Formula) else number(other)
        pairs = ((s.refreshed(), t.refreshed()) for s in self.terms for t in right.terms)
        return _merged(
            _term(s.number * t.number, s.factors + t.factors, s.over + t.over) for s, t in pairs
        )

    def __truediv__(self, other: Formula) -> Formula:
        (term,) = bracket(other).terms
        return self * _term(1 / term.number, [(f, -power) for f, power in term.factors]).alone

    def __pow__(self, power: int) -> Formula:
        product = math.prod([self] * abs(power), start=number(1))
        return product if power >= 0 else number(1) / product

    @property
    def entries(self) -> list[Entry]:
        return [entry for t in self.terms for factor, _ in t.factors for entry in factor.entries]

    @property
    def symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(entry.symbol for entry in self.entries))

    @property
    def free(self) -> tuple[Index, ...]:
        """The indices that are not summed."""
        found = (i for t in self.terms for f, _ in t.factors for i in f.free if i not in t.over)
        return in_order(found)

    @property
    def is_constant(self) -> bool:
        return all(symbol.is_constant for symbol in self.symbols)

    @property
    def is_number(self) -> bool:
        """Whether it has no letters but counts."""
        return all(symbol.role is Role.COUNT for symbol in self.symbols)

    def renamed(self, names: Mapping[Index, Any]) -> Formula:
        return _merged(term.renamed(names) for term in self.terms)

    def summed(self, over: Iterable[Index | None]) -> Formula:
        indices = indices_of(over)
        terms = (_term(t.number, t.factors, [*indices, *t.over]) for t in self.terms)
        return _merged(term.refreshed() for term in terms)

    def mapped(self, change: Callable[[Factor], Formula]) -> Formula:
        """With each factor replaced, and the products multiplied out."""
        return added(
            math.prod((change(f) ** p for f, p in t.factors), start=number(t.number)).summed(t.over)
            for t in self.terms
        )

    def substituted(self, symbol: Symbol, meaning: Formula) -> Formula:
        """With `meaning`, a formula in the symbol's own axes, in its place."""

        def change(factor: Factor) -> Formula:
            if all(entry.symbol is not symbol for entry in factor.entries):
                return single(factor)
            if isinstance(factor, Entry):
                return meaning.renamed(dict(zip(symbol.axes, factor.at, strict=True)))
            inner = [argument.substituted(symbol, meaning) for argument in factor.arguments]
            return call(factor.name, *inner, over=factor.over) if factor.name else bracket(*inner)

        return self.mapped(change)

    def split(self, symbol: Symbol, power: int = 1) -> tuple[Formula, Formula]:
        """The coefficient of a power of the symbol's entry, and the terms without that power."""
        having = []
        others = []
        for term in self.terms:
            found = [f for f, p in term.factors if p == power and isinstance(f, Entry)]
            if entry := next((each for each in found if each.symbol is symbol), None):
                over = tuple(index for index in term.over if index not in entry.at)
                names = dict(zip(entry.at, symbol.axes, strict=True))
                having.append(replace(term.without(entry), over=over).renamed(names))
            else:
                others.append(term)
        return _merged(having), Formula(tuple(others))

    def gathered(self, symbols: Iterable[Symbol]) -> Formula:
        """With one term for each of some symbols, whose indices are all summed."""
        parts = []
        rest = self
        for symbol in symbols:
            coefficient, rest = rest.split(symbol)
            parts.append((bracket(coefficient) * symbol.entry).summed(symbol.axes))
        return added([*parts, rest])

    def values(self, at: tuple[Index, ...]) -> Floats:
        """The numbers of a constant formula, with an axis for each index."""
        total = np.zeros([index.size for index in at])
        sizes = np.zeros(total.shape)
        for term in self.terms:
            label = {index: place for place, index in enumerate([*at, *term.over])}
            operands: list[Any] = [np.ones(total.shape), list(range(len(at)))]
            for factor, power in term.factors:
                if isinstance(factor, Entry):
                    array = factor.symbol.value
                    axes = factor.at
                else:
                    axes = factor.arguments[0].free
                    array = factor.arguments[0].values(axes)
                operands += [np.power(array, float(power)), [label[index] for index in axes]]
            total = total + term.number * np.einsum(*operands, list(range(len(at))))
            operands[::2] = map(np.abs, operands[::2])
            sizes = sizes + abs(term.number) * np.einsum(*operands, list(range(len(at))))
        return np.where(np.abs(total) <= ROUNDING * sizes, 0, total)  # terms that cancel


def number(value: float) -> Formula:
    return Formula((Term(float(value)),) if value else ())


def single(factor: Factor) -> Formula:
    return Term(1.0, ((factor, 1),)).alone


def call(name: str, *arguments: Formula, over: Iterable[Index | None] = ()) -> Formula:
    return single(Call(name, arguments, indices_of(over)))


def bracket(formula: Formula) -> Formula:
    """The formula as one factor, unless it is a plain product. A common minus stays outside."""
    if len(formula.terms) <= 1 and not any(term.over for term in formula.terms):
        return formula
    if all(term.number < 0 for term in formula.terms):
        return -call("", -formula)
    return call("", Formula(tuple(sorted(formula.terms, key=lambda term: term.number < 0))))


def added(formulas: Iterable[Formula]) -> Formula:
    return _merged(term for formula in formulas for term in formula.terms)


def _term(value: float, factors: Iterable[tuple[Factor, int]], over: Iterable[Any] = ()) -> Term:
    powers: dict[Factor, int] = {}
    for factor, power in factors:
        powers[factor] = powers.get(factor, 0) + power
        if isinstance(factor, Entry) and factor.symbol.role is Role.LABEL:
            powers[factor] %= 2
    used = {index for factor, power in powers.items() if power for index in factor.free}
    indices = [index for index in over if isinstance(index, Index)]
    for repeats in (index.range for index in indices if index not in used):
        if repeats.count:
            count = Entry(repeats.count, ())
            powers[count] = powers.get(count, 0) + 1
        else:
            value *= repeats.size
    kept = tuple((factor, power) for factor, power in powers.items() if power)
    return Term(value, kept, in_order(index for index in indices if index in used))


def _merged(terms: Iterable[Term]) -> Formula:
    """Like terms as one, whatever their summation indices are called."""
    alike: dict[object, list[Term]] = {}
    for term in terms:
        names = {index: (place, index.size) for place, index in enumerate(term.over)}
        key = frozenset((f.renamed(names) if names else f, power) for f, power in term.factors)
        alike.setdefault(key, []).append(term)
    merged = []
    for group in alike.values():
        total = math.fsum(term.number for term in group)
        if abs(total) > ROUNDING * max(abs(term.number) for term in group):
            merged.append(replace(group[0], number=total))
    return Formula(tuple(merged))
