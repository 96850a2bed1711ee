"""From cells to pieces, and to formulas with cases.

A cell may end where only some step of the proof changes. A piece ends only where the optimum does:
where the value or theta gets another formula, a multiplier another state, or something becomes or
ceases to be unique. None of these depends on which of several optima was chosen.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import sympy

from expfam_cvx._support.arrays import frozen
from expfam_cvx._support.named import Named
from expfam_cvx.analysis.formulas.answers import (
    Answer,
    Expression,
    Formulas,
    Piece,
    Span,
    joined,
    runs,
)
from expfam_cvx.analysis.formulas.cells import Cell
from expfam_cvx.analysis.formulas.expressions import (
    as_expression,
    formula,
    limit,
    of_place,
    value_at,
)
from expfam_cvx.analysis.sparsity.states import STATES, Move
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.exact_solution import Fields


def formulas_of(
    problem: Problem, symbol: Expression, changes: Mapping[str, Any], cells: list[Cell]
) -> Formulas:
    groups = _groups(cells, symbol)
    stated = [(cell, numbers) for group in groups for cell, numbers in group]
    pieces = [_piece(problem, symbol, group) for group in groups]
    opens = [cell for cell, _ in stated if not cell.is_single]
    wide = [piece for piece in pieces if piece.low != piece.high]
    limits = [
        _answer(problem, _across([cell.fields], partial(limit, place=end, side=side)))
        for cell, end, side in ((opens[0], opens[0].low, 1), (opens[-1], opens[-1].high, -1))
    ]
    return Formulas(
        **_answer(problem, _in_cases(symbol, stated)),
        problem=problem,
        symbol=symbol,
        changes=changes,
        pieces=tuple(pieces),
        breakpoints=tuple(piece.low for piece in wide[1:]),
        moves=tuple(map(partial(_moves, problem), wide, wide[1:])),
        limits=(Answer(**limits[0]), Answer(**limits[1])),
        _cells=tuple(_piece(problem, symbol, [each]) for each in stated),
    )


def answer_at(formulas: Formulas, value: Any) -> Answer:
    value = as_expression("The value", value)
    if not (value.is_number and value.is_extended_real):
        raise InputError(f"The value of {formulas.symbol} must be a real number, not {value}.")
    cell = next((each for each in formulas._cells if value in each), None)
    if cell is None:
        raise InputError(
            f"{formulas.symbol} = {value} is not in the range, which is "
            f"{_condition(joined(list(formulas.pieces)), formulas.symbol)}. For its ends, see limits."
        )

    def there(formula: Expression) -> Expression:
        return sympy.radsimp(formula.xreplace({formulas.symbol: value}))

    numbers = {each.name: getattr(cell, each.name) for each in fields(Answer)}
    numbers["functions"] = dict(enumerate(cell.functions))
    return Answer(**_with_names(_across([numbers], there)))


_Stated = tuple[Cell, Fields]
"""A cell, with its fields in SymPy."""


def _groups(cells: list[Cell], symbol: Expression) -> list[list[_Stated]]:
    """The cells of each piece. An end of the range is left out unless it joins its neighbour."""
    in_sympy = partial(formula, symbol=symbol)
    stated = {cell: _across([cell.fields], in_sympy) for cell in cells if not cell.is_single}
    keys = {cell: _key(cell, numbers) for cell, numbers in stated.items()}
    for at, cell in enumerate(cells):
        if not cell.is_single:
            continue
        neighbours = [each for each in cells[max(at - 1, 0) : at + 2] if _continues(each, cell)]
        if not neighbours and at in (0, len(cells) - 1):
            continue
        keys[cell] = keys[neighbours[0]] if neighbours else cell
        own = cell.fields
        if own and own["ranges"] is None:
            own = own | {"ranges": neighbours[0].fields["ranges"] if neighbours else None}
        borrowed = partial(_borrowed, place=cell.low, symbol=symbol)
        stated[cell] = _across([own, *(each.fields for each in neighbours if own)], borrowed)
    kept = [cell for cell in cells if cell in keys]
    return [[(cell, stated[cell]) for cell in run] for _, run in groupby(kept, key=keys.get)]


def _key(cell: Cell, numbers: Fields) -> Any:
    if cell.levels is None:
        return cell.status
    names = ["value"]
    if not any(name.startswith(("theta", "function")) for name in cell.not_unique):
        names += ["theta", "outputs"]
    formulas = [np.ravel(numbers[name]).tolist() for name in names]
    return formulas, cell.levels.tolist(), cell.not_unique


def _continues(neighbour: Cell, single: Cell) -> bool:
    """Whether an open cell's value, or its lack of one, goes on to a single value at its end."""
    if neighbour.is_single or neighbour.status != single.status:
        return False
    if single.status != "optimal":
        return True
    own, other = (value_at(each.fields["value"], single.low) for each in (single, neighbour))
    return bool(own == other)


def _borrowed(own: Any, *others: Any, place: Any, symbol: Expression) -> Expression:
    """A number at a single value, as the formula of a neighbour if that gives it."""
    value = None if own is None else value_at(own, place)
    if value is None:
        return None
    for other in others:
        if other is not None and value_at(other, place) == value:
            return formula(other, symbol)
    return value


def _piece(problem: Problem, symbol: Expression, group: list[_Stated]) -> Piece:
    cells = [cell for cell, _ in group]
    typical = next((cell for cell in cells if not cell.is_single), cells[0])
    span = asdict(joined([*map(_span, cells)]))
    if typical.levels is None:
        return Piece(**span, status=typical.status)
    return Piece(
        **span,
        **_answer(problem, _in_cases(symbol, group)),
        status=typical.status,
        support=frozen(np.flatnonzero(typical.levels.reshape(len(typical.levels), -1).any(axis=1))),
        states=frozen(np.array(STATES)[typical.levels]),
        not_unique=typical.not_unique,
    )


def _in_cases(symbol: Expression, stated: list[_Stated]) -> Fields:
    spans = [_span(cell) for cell, _ in stated]

    def in_cases(*formulas: Expression) -> Expression:
        cases = runs(spans, [sympy.nan if each is None else each for each in formulas])
        if len(cases) == 1:
            return cases[0][1]
        pairs = [(each, _condition(span, symbol)) for span, each in cases]
        return sympy.Piecewise(*pairs, evaluate=False)

    return _across([numbers for _, numbers in stated], in_cases)


def _span(cell: Cell) -> Span:
    return _span_between(cell.low, cell.high)


@cache
def _span_between(low: Any, high: Any) -> Span:
    is_single = low == high
    return Span(
        low=of_place(low), high=of_place(high), includes_low=is_single, includes_high=is_single
    )


def _condition(span: Span, symbol: Expression) -> Expression:
    if span.low == span.high:
        return sympy.Eq(symbol, span.low)
    bounds = []
    if span.low.is_finite:
        bounds.append(symbol >= span.low if span.includes_low else symbol > span.low)
    if span.high.is_finite:
        bounds.append(symbol <= span.high if span.includes_high else symbol < span.high)
    return sympy.And(*bounds)


def _moves(problem: Problem, below: Piece, above: Piece) -> tuple[Move, ...]:
    if below.states is None or above.states is None:
        return ()
    moves = []
    for index in map(tuple, np.argwhere(below.states != above.states).tolist()):
        rival = problem.classes.tolist()[index[1]] if index[1:] else None  # type: ignore[union-attr]
        moves.append(Move(index[0], str(below.states[index]), str(above.states[index]), rival))
    return tuple(moves)


def _answer(problem: Problem, numbers: Fields) -> Fields:
    """The arguments of an `Answer`, from the fields of cells."""
    found = {name: each for name, each in numbers.items() if name not in ("outputs", "ranges")}
    if (ranges := numbers.get("ranges")) is not None:
        found["intercept_range"] = ranges[0] if posed(problem).layout.is_flat else ranges[:-1]
        found["rho_range"] = None if numbers["rho"] is None else ranges[-1]
    return _with_names(found)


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
            name: _across([(part or {}).get(name) for part in parts], combine) for name in names
        }
    shape = np.shape(present[0])
    alike = [part if np.shape(part) == shape else None for part in parts]
    combined = np.empty(shape, dtype=object)
    tables = [np.broadcast_to(np.array(part, dtype=object), shape) for part in alike]
    for index in np.ndindex(shape):
        combined[index] = combine(*(table[index] for table in tables))
    return frozen(combined) if shape else combined[()]
