"""From cells to pieces, and to formulas with cases.

A cell may end where only some step of the proof changes. A piece ends only where the optimum does:
where the value or theta gets another formula, a multiplier another state, or something becomes or
ceases to be unique. None of these depends on which of several optima was chosen.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from fractions import Fraction
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import sympy

from expfam_cvx._support.arrays import frozen
from expfam_cvx._support.named import Named
from expfam_cvx.analysis.formulas.expressions import (
    are_equal_at,
    as_expression,
    condition,
    formula,
    limit,
    of_place,
    value_at,
)
from expfam_cvx.analysis.formulas.pieces import (
    Answer,
    Expression,
    Formulas,
    Piece,
    Span,
    joined,
    runs,
)
from expfam_cvx.analysis.formulas.walk import Cell
from expfam_cvx.analysis.sparsity.states import STATES, Move
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.algebraic_numbers import Algebraic, fraction_between
from expfam_cvx.solvers.exact.exact_solution import Fields
from expfam_cvx.solvers.exact.germs import plain


def formulas_of(
    problem: Problem, symbol: Expression, changes: Mapping[str, Any], cells: list[Cell]
) -> Formulas:
    opens = [cell for cell in cells if not cell.is_single]
    first = _across([opens[0].fields], partial(limit, place=opens[0].low, side=1))
    last = _across([opens[-1].fields], partial(limit, place=opens[-1].high, side=-1))
    groups = [[_in_sympy(cell, symbol) for cell in group] for group in _groups(cells)]
    cells = [cell for group in groups for cell in group]
    pieces = [_piece(problem, symbol, group) for group in groups]
    wide = [piece for piece in pieces if piece.low != piece.high]
    return Formulas(
        **_arguments(problem, _in_cases(symbol, cells)),
        not_unique=tuple(dict.fromkeys(name for cell in cells for name in cell.not_unique)),
        problem=problem,
        symbol=symbol,
        changes=changes,
        pieces=tuple(pieces),
        breakpoints=tuple(piece.low for piece in wide[1:]),
        moves=tuple(map(partial(_moves, problem), wide, wide[1:])),
        limits=(Answer(**_arguments(problem, first)), Answer(**_arguments(problem, last))),
        _cells=tuple(_piece(problem, symbol, [cell]) for cell in cells),
        _samples=_samples(opens),
    )


def answer_at(formulas: Formulas, value: Any) -> Answer:
    symbol = formulas.symbol
    value = _as_value(symbol, value)
    cell = next((each for each in formulas._cells if value in each), None)
    if cell is None:
        whole = joined(formulas.pieces)
        raise InputError(
            f"The formulas hold between {whole.low} and {whole.high}, and not at {symbol} = "
            f"{value}. What they tend to at the two ends is in limits."
        )
    numbers = {each.name: getattr(cell, each.name) for each in fields(Answer)}
    del numbers["not_unique"]
    numbers["functions"] = dict(enumerate(cell.functions))
    there = _across([numbers], lambda each: each.subs(symbol, value))
    return Answer(**_with_names(there), not_unique=cell.not_unique)


def changes_at(formulas: Formulas, value: Any) -> Fields:
    value = _as_value(formulas.symbol, value)
    there = _across([formulas.changes], lambda each: each.subs(formulas.symbol, value))
    if not all(number.is_finite for each in there.values() for number in np.ravel(each)):
        raise InputError(f"The problem is not defined at {formulas.symbol} = {value}.")
    return there


def _samples(opens: list[Cell]) -> tuple[Fraction, ...]:
    """One in each cell, since a branch holds for whole cells, and a second in the first."""
    inside = [fraction_between(cell.low, cell.high) for cell in opens]
    return fraction_between(opens[0].low, Algebraic.of(inside[0])), *inside


def _as_value(symbol: Expression, value: Any) -> Expression:
    value = as_expression(f"The value of {symbol}", value)
    if not (value.is_number and value.is_extended_real):
        raise InputError(f"The value of {symbol} must be a real number, not {value}.")
    return value


def _groups(cells: list[Cell]) -> list[list[Cell]]:
    """The cells of each piece. An end of the range is left out unless it joins its neighbour."""
    keyed = []
    for at, cell in enumerate(cells):
        if not cell.is_single:
            keyed.append((_key(cell), cell))
            continue
        neighbours = [each for each in cells[max(at - 1, 0) : at + 2] if _goes_on(each, cell)]
        neighbours.sort(key=lambda each: not _has_its_multipliers(each, cell))
        is_inner = 0 < at < len(cells) - 1
        if is_inner or (neighbours and _has_its_multipliers(neighbours[0], cell)):
            key = _key(neighbours[0]) if neighbours else ("alone", cell.low)
            keyed.append((key, _with_formulas_of(neighbours, cell)))
    return [[cell for _, cell in run] for _, run in groupby(keyed, key=lambda pair: pair[0])]


def _key(cell: Cell) -> Any:
    """What the open cells of one piece have in common."""
    if cell.levels is None:
        return cell.status
    numbers = [cell.fields["value"]]
    if not any(name.startswith(("theta", "function")) for name in cell.not_unique):
        numbers += cell.identity
    return [str(plain(each)) for each in numbers], cell.levels.tolist(), cell.not_unique


def _goes_on(neighbour: Cell, single: Cell) -> bool:
    """Whether an open cell's value, or its lack of one, goes on to a single value at its end."""
    if neighbour.is_single or neighbour.status != single.status:
        return False
    if single.status != "optimal":
        return True
    return are_equal_at(single.low, single.fields["value"], neighbour.fields["value"])


def _has_its_multipliers(neighbour: Cell, single: Cell) -> bool:
    own, other = (np.ravel(each.fields.get("dual_alpha", ())) for each in (single, neighbour))
    return all(map(partial(are_equal_at, single.low), own, other))


def _with_formulas_of(neighbours: list[Cell], single: Cell) -> Cell:
    """Each number at a single value becomes the formula of a neighbour, if one gives it."""

    def borrowed(number: Any, *others: Any) -> Any:
        if number is None:
            return None
        found = next((each for each in others if are_equal_at(single.low, number, each)), None)
        return value_at(number, single.low) if found is None else found

    own = dict(single.fields)
    theta = neighbours[0].fields.get("theta") if neighbours else None
    is_shorter = theta is not None and np.size(own["theta"]) < theta.size
    if is_shorter and _has_its_multipliers(neighbours[0], single):
        own["theta"] = theta  # where coef0 is 0, a kernel leaves out the features that vanish
    numbers = _across([own, *(each.fields for each in neighbours)], borrowed)
    return replace(single, fields=numbers)


def _in_sympy(cell: Cell, symbol: Expression) -> Cell:
    return replace(cell, fields=_across([cell.fields], partial(formula, symbol=symbol)))


def _piece(problem: Problem, symbol: Expression, cells: list[Cell]) -> Piece:
    typical = next((cell for cell in cells if not cell.is_single), cells[0])
    span = vars(joined([*map(_span, cells)]))
    if typical.levels is None:
        return Piece(**span, status=typical.status)
    by_row = typical.levels.reshape(len(typical.levels), -1)
    return Piece(
        **span,
        **_arguments(problem, _in_cases(symbol, cells)),
        status=typical.status,
        support=frozen(np.flatnonzero(by_row.any(axis=1))),
        states=frozen(np.array(STATES)[typical.levels]),
        not_unique=typical.not_unique,
    )


def _in_cases(symbol: Expression, cells: list[Cell]) -> Fields:
    """One expression for each number. It is NaN in a cell that lacks the number."""
    spans = list(map(_span, cells))

    def in_cases(*formulas: Expression) -> Expression:
        cases = runs(spans, [sympy.nan if each is None else each for each in formulas])
        if len(cases) == 1:
            return cases[0][1]
        pairs = [(each, condition(span, symbol)) for span, each in cases]
        return sympy.Piecewise(*pairs, evaluate=False)

    return _across([cell.fields for cell in cells], in_cases)


def _span(cell: Cell) -> Span:
    return Span(
        low=of_place(cell.low),
        high=of_place(cell.high),
        includes_low=cell.is_single,
        includes_high=cell.is_single,
    )


def _moves(problem: Problem, below: Piece, above: Piece) -> tuple[Move, ...]:
    if below.states is None or above.states is None:
        return ()
    moves = []
    for row, *rival in np.argwhere(below.states != above.states).tolist():
        before = below.states.item(row, *rival)
        after = above.states.item(row, *rival)
        label = np.asarray(problem.classes).item(*rival) if rival else None
        moves.append(Move(row, before, after, label))
    return tuple(moves)


def _arguments(problem: Problem, numbers: Fields) -> Fields:
    """Those of an `Answer`, from the fields of cells."""
    numbers = dict(numbers)
    if (ranges := numbers.pop("ranges", None)) is not None:
        numbers["intercept_range"] = ranges[0] if posed(problem).layout.is_flat else ranges[:-1]
        numbers["rho_range"] = None if numbers["rho"] is None else ranges[-1]
    return _with_names(numbers)


def _with_names(numbers: Fields) -> Fields:
    return numbers | {
        "variables": Named("variable", numbers.get("variables")),
        "multipliers": Named("constraint", numbers.get("multipliers")),
        "functions": tuple(Named("part", each) for each in numbers.get("functions", {}).values()),
    }


def _across(parts: list[Any], combine: Callable[..., Any]) -> Any:
    """`combine` of the numbers that have the same place in some mappings or arrays, to any depth.

    It gets None from a part that has no such place.
    """
    present = [part for part in parts if part is not None]
    if not present:
        return None
    if isinstance(present[0], Mapping):
        names = dict.fromkeys(name for part in present for name in part)
        return {
            name: _across([(each or {}).get(name) for each in parts], combine) for name in names
        }
    shape = max(map(np.shape, present))
    alike = [np.array(part if np.shape(part) == shape else None, dtype=object) for part in parts]
    tables = np.broadcast_arrays(*alike, np.empty(shape))[:-1]
    combined = np.empty(shape, dtype=object)
    for index in np.ndindex(shape):
        combined[index] = combine(*(table[index] for table in tables))
    return frozen(combined) if shape else combined[()]
