"""The quadratic program of a statement, with germs for coefficients.

They are affine in the stand-ins of each level. So they follow exactly from a few compilations in
floats, at the *corners* where each stand-in is of size 1 or 2.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.formulas.lettering import LetteredProblem, Lettering
from expfam_cvx.analysis.formulas.stand_ins import LARGEST_SIZE, Key, with_stand_ins
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.algebraic_numbers import Coefficients, fraction_between
from expfam_cvx.solvers.exact.arithmetic import Numbers
from expfam_cvx.solvers.exact.germs import evaluated, plain
from expfam_cvx.solvers.exact.rational_statement import (
    RationalStatement,
    Written,
    statement_obstacle,
)
from expfam_cvx.solvers.exact.typed_numbers import Reading
from expfam_cvx.statements.agreement import are_alike
from expfam_cvx.statements.usage import Usage

AGREEMENT = 1e-9
"""Numbers that are computed in two ways differ by less, even where a sum mostly cancels."""

_NOT_AFFINE = (
    "The letter enters the statement other than as a coefficient or a bound, so the optimum need "
    "not be a rational function of it."
)
_NOT_ALIKE = (
    "The statement is another with a letter in it than with a number. It may test a field's type, "
    "read an expression's .value, or have the letter in an option such as an exponent."
)


class Compilation(NamedTuple):
    """A statement's coefficients in germs, for one place of the letter."""

    problem: Problem
    """That of the first corner, which has the shapes and the names of them all."""
    written: Written
    factors: list[Numbers]
    asked: dict[Coefficients, int]
    """If it was made just above a place, it also serves wherever these have the same signs."""


class LetteredStatement(RationalStatement):
    def __init__(self, lettering: Lettering, compilation: Compilation) -> None:
        super().__init__(compilation.problem, partial(LetteredProblem, lettering))
        self.written = compilation.written
        self._factors = compilation.factors
        if self.canonical.uses("theta") and self.functions[0].data.features is None:
            raise InputError(
                "The statement uses model.theta, and the kernel's features have the root of the "
                "letter. Put the features into X, and use Linear()."
            )

    def factors(self, usage: Usage) -> Numbers:
        return self._factors[self.canonical.functions.index(usage)]


def compiled(lettering: Lettering) -> Compilation:
    """At the place where the letter is now."""
    sizes = _true_sizes(lettering)
    corners = _corners(sizes)
    problems = [with_stand_ins(lettering, partial(_size_at, corner)) for corner in corners]
    at_corners = list(map(_coefficients, problems))
    _require_affine(lettering, sizes, at_corners)
    if lettering.letter.is_above:
        _require_alike(lettering)

    first = RationalStatement(problems[0])
    weights = [_weight(corner, sizes) for corner in corners]
    parts = [_exact_sum(first, tables, weights) for tables in zip(*at_corners, strict=True)]
    P, q, A, b, offset, *factors = parts
    written = Written(P, q, A, b, offset[0], first.written.n_rounded)
    return Compilation(first.problem, written, factors, dict(lettering.letter.asked))


def _true_sizes(lettering: Lettering) -> dict[Key, Any]:
    sizes = {}

    def noted(key: Key, size: Any) -> int:
        sizes[key] = size
        return 1

    try:
        with_stand_ins(lettering, noted)
    except InputError:
        if lettering.letter.is_above:  # a fault that true numbers have too is better told in those
            _ = posed(lettering.at(_next_fraction(lettering))).statement_loss
        raise
    return sizes


def _corners(sizes: Mapping[Key, Any]) -> list[set[Key]]:
    """The keys that are of size 2 in each, of which a level has one at most. The first has none."""
    levels = itertools.groupby(sorted(sizes), key=lambda key: key[0])
    choices = [[None, *keys] for _, keys in levels]
    return [set(filter(None, picks)) for picks in itertools.product(*choices)]


def _size_at(corner: set[Key], key: Key, _: Any) -> int:
    return 2 if key in corner else 1


def _weight(corner: set[Key], sizes: Mapping[Key, Any]) -> Any:
    """That of a corner at some sizes: the product of its barycentric coordinates on each level."""
    weights: dict[int, Any] = defaultdict(lambda: 1)
    for (level, _), size in sizes.items():
        weights[level] -= size - 1
    weights |= {key[0]: sizes[key] - 1 for key in corner}
    return math.prod(weights.values())


def _coefficients(problem: Problem) -> list[Floats]:
    """P, q, A, b, the offset, and each function's factors in `margin=`."""
    if reason := statement_obstacle(problem):
        raise InputError(reason)
    canonical = posed(problem).statement_loss.canonical
    program = canonical.program
    found = [program.P.toarray(), program.q, program.A.toarray(), program.b]
    found += [np.array([program.offset]), *(each.gains.factors for each in canonical.functions)]
    if not all(np.isfinite(each).all() for each in found):
        raise ZeroDivisionError("the statement divides by zero")
    return found


def _exact_sum(reader: RationalStatement, tables: Sequence[Floats], weights: list[Any]) -> Numbers:
    """The weights sum to 1, so only the few entries that differ from the first table's need one."""
    first = Reading(tables[0], reader.read(tables[0])[0])
    total = first.typed.copy()
    for table, weight in zip(tables[1:], weights[1:], strict=True):
        differs = table != first.floats
        known = Reading(first.floats[differs], first.typed[differs])
        total[differs] += weight * (reader.read(table[differs], known)[0] - known.typed)
    return plain(total)


def _require_affine(
    lettering: Lettering, sizes: Mapping[Key, Any], at_corners: list[list[Floats]]
) -> None:
    """That rests on how cvxpy compiles each atom, so it is tried at one further size."""
    found = _coefficients(with_stand_ins(lettering, lambda *_: LARGEST_SIZE))
    weights = [_weight(corner, dict.fromkeys(sizes, LARGEST_SIZE)) for corner in _corners(sizes)]
    for table, *tables in zip(found, *at_corners, strict=True):
        if any(each.shape != table.shape for each in tables):
            raise InputError(_NOT_AFFINE)
        terms = np.array([weight * each for weight, each in zip(weights, tables, strict=True)])
        if np.any(abs(table - terms.sum(axis=0)) > AGREEMENT * abs(terms).sum(axis=0)):
            raise InputError(_NOT_AFFINE)


def _require_alike(lettering: Lettering) -> None:
    """Code can tell a germ from a float, and a tag can stray. A run on plain numbers shows both."""
    value = _next_fraction(lettering)
    problems = (
        with_stand_ins(lettering, lambda _, size: evaluated(size, value)),
        lettering.at(value),
    )
    lettered, numeric = (posed(each).statement_loss.canonical.problem for each in problems)
    if not are_alike(lettered, numeric, AGREEMENT):
        raise InputError(_NOT_ALIKE)


def _next_fraction(lettering: Lettering) -> Any:
    """A value of the letter at which all that has been asked has the same answer."""
    return fraction_between(lettering.letter.place, lettering.letter.horizon)
