"""`parametric`: read what is to vary, refuse what has no formulas, and walk the range."""

import math
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import sympy

from expfam_cvx._support.arrays import frozen
from expfam_cvx.analysis.formulas.cases import formulas_of
from expfam_cvx.analysis.formulas.changes import Changes, changed, require_variable
from expfam_cvx.analysis.formulas.expressions import as_expression, as_germ, as_place, of_place
from expfam_cvx.analysis.formulas.lettering import Lettering
from expfam_cvx.analysis.formulas.pieces import Expression, Formulas
from expfam_cvx.analysis.formulas.walk import Walk
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, posed, restated, without_structure
from expfam_cvx.solvers.exact.algebraic_numbers import Place
from expfam_cvx.solvers.exact.germs import Letter, degree_of
from expfam_cvx.solvers.exact.rational_problem import obstacle
from expfam_cvx.solvers.exact.rational_statement import statement_obstacle
from expfam_cvx.solvers.exact.typed_numbers import computed_number

MOST_MULTIPLIERS = 40
"""Whole-number points then take seconds. docs/benchmarks.md has the times."""
MOST_UNKNOWNS = 120
"""The variables and constraints of a statement, as cvxpy compiles it."""
MOST_FEATURES = 100
"""Each has a formula on each piece."""

_INSTEAD = "Instead of formulas, regularization_path gives numbers along a parameter."


def parametric(
    problem: Problem, symbol: Any, /, *, between: Any = None, **changes: Any
) -> Formulas:
    """The optimum as proved piecewise formulas in a letter, as for `C=t` or `X=[[0, 0], [t, 1]]`.

    Args:
        symbol: the letter, a `sympy.Symbol`.
        between: its range, (low, high). An end may be infinite.
        changes: new values for fields of the objective or of the kernel, for `X`, for
            `sample_weight`, or for a regression's `y`. They hold rational functions of the letter.

    Raises:
        InputError: the objective is not quadratic, or the kernel not rational, or the problem is
            not defined somewhere inside the range.
        TooLargeError: it is past one of the limits in docs/formulas.md, such as 40 multipliers.
    """
    problem = restated(problem)
    if not isinstance(symbol, sympy.Symbol):
        raise InputError(
            f'The letter must be a SymPy symbol, as sympy.Symbol("t"), not {symbol!r}.'
        )
    low, high = _range(symbol, between)
    require_variable(problem, list(changes))
    count = posed(problem).layout.rivals.size
    _require_few("multipliers, one for each point and rival class", count, MOST_MULTIPLIERS)
    letter = Letter(str(symbol), computed_number)
    changes = {name: _each(partial(as_expression, name), value) for name, value in changes.items()}
    germs = {
        name: _each(partial(as_germ, name, symbol=symbol, letter=letter), value)
        for name, value in changes.items()
    }
    lettering = _lettering(problem, letter, germs)
    _require_formulas(lettering.problem)
    try:
        cells = Walk(lettering).cells(low, high)
    except (InputError, ZeroDivisionError) as error:
        raise _placed(error, letter) from error.__cause__
    return formulas_of(problem, symbol, changes, cells)


def _range(symbol: Expression, between: Any) -> tuple[Place, Place]:
    if isinstance(between, str) or np.shape(np.array(between, dtype=object)) != (2,):
        raise InputError(f"Give the range of {symbol} as between=(low, high), not {between!r}.")
    ends = [as_expression("between", end) for end in between]
    low, high = (as_place("Each end of between", end) for end in ends)
    if not low < high:
        raise InputError(f"between must rise, and {ends[0]} is not below {ends[1]}.")
    is_cut = (symbol.is_nonnegative and ends[0] < 0) or (symbol.is_nonpositive and ends[1] > 0)
    if is_cut or symbol.is_rational or symbol.is_real is False:
        raise InputError(
            f"The assumptions of {symbol} do not let it take every value from {ends[0]} to "
            f'{ends[1]}. Use sympy.Symbol("{symbol}", real=True).'
        )
    return low, high


def _each(convert: Any, value: Any) -> Any:
    """Of a number, or of each entry of a table."""
    converted = np.frompyfunc(convert, 1, 1)(np.array(value, dtype=object))
    return frozen(converted) if isinstance(converted, np.ndarray) else converted


def _lettering(problem: Problem, letter: Letter, germs: Mapping[str, Any]) -> Lettering:
    """Changes that have no letter go into the problem itself."""
    varying = {name: each for name, each in germs.items() if degree_of(each)}
    if not varying:
        raise InputError(f"Put {letter.name} somewhere, as in C={letter.name}.")
    changes = Changes.of(problem, varying)
    fixed = {name: each for name, each in germs.items() if name not in varying}
    if (weights := changes.tables.get("sample_weight")) is not None:
        # Any weight but 1 will do. It has a statement refused that would ignore the weights.
        fixed["sample_weight"] = [2 if degree_of(each) or each != 0 else 0 for each in weights]
    problem = changed(problem, fixed)
    if not is_trusted(problem.objective):  # a user's structure is only a claim
        problem = without_structure(problem)
    return Lettering(problem, letter, *changes)


def _require_formulas(problem: Problem) -> None:
    inner = posed(problem)
    features = inner.space.features
    _require_few(
        "features", (problem.data if features is None else features).shape[1], MOST_FEATURES
    )
    is_closed = is_trusted(problem.objective)
    if reason := (obstacle if is_closed else statement_obstacle)(problem):
        raise InputError(f"{reason} {_INSTEAD}")
    if not is_closed:
        program = inner.statement_loss.canonical.program
        _require_few(
            "variables and constraints in a statement", sum(program.A.shape), MOST_UNKNOWNS
        )


def _require_few(things: str, count: int, most: int) -> None:
    if count > most:
        raise TooLargeError(
            f"Formulas are for up to {most} {things}. There are {count:,}. {_INSTEAD}"
        )


def _placed(error: Exception, letter: Letter) -> InputError:
    """The same fault, with where the letter was."""
    place = f"{letter.name} = {of_place(letter.place)}"
    if letter.place == -math.inf:
        where = f"For very negative {letter.name}"
    else:
        where = f"Just above {place}" if letter.is_above else f"At {place}"
    if not isinstance(error, InputError):
        return InputError(
            f"{where}, the problem is not defined: {error}. Take each side by itself."
        )
    # In "C must be greater than 0, not C." the formula would only confuse.
    fault = re.sub(rf", not [^.,]*{re.escape(letter.name)}[^.,]*\.$", ".", str(error))
    return type(error)(f"{where}: {fault}")
