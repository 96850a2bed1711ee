"""Roll up what a Python loop wrote, so that it reads as one formula with an index.

Expressions are turns of one loop if they differ only in their constants, and in which entries of an
array they take. Their constraints become one between arrays, and their terms one sum. Variables
that a loop made are first joined into one array.

The *stack* of some turns has a row for each, with the turn's entries flat. It is a vector if a turn
is a scalar. What all turns share is not repeated, but left to broadcasting.
"""

import functools
import operator
import pickle
import re
from collections.abc import Callable, Container, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import AddExpression, MulExpression, Sum
from cvxpy.constraints import Equality, Inequality

from expfam_cvx._support.cvxpy_internals import (
    DivExpression,
    Elementwise,
    Hstack,
    NegExpression,
    Promote,
    Vstack,
    index,
    special_index,
)
from expfam_cvx.course.derivation.affine import dense, require_small
from expfam_cvx.objectives import Program
from expfam_cvx.objectives.program import named_constraints

FEWEST_TURNS = 3
"""Two alike are as likely to be written out, like the two sides of a bound."""
FEWEST_VARIABLES = 5
"""Fewer of one name and shape may each have a part of its own, and there are letters for them."""
_BOUNDS = {"nonneg", "nonpos", "pos", "neg", "bounds"}
"""The attributes of a variable that its `domain` says in full."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    AddExpression: lambda *terms: functools.reduce(operator.add, terms),
    NegExpression: operator.neg,
    cp.multiply: cp.multiply,
    DivExpression: operator.truediv,
    Inequality: operator.le,
    Equality: operator.eq,
    **dict.fromkeys((Promote, cp.broadcast_to), lambda spread: spread),
}
"""What each kind of node does to each entry, done to stacks."""
_ON_SCALARS: dict[type, Callable[..., Any]] = {
    MulExpression: cp.multiply,
    **dict.fromkeys((Sum, cp.reshape, cp.max, cp.min), lambda scalar: scalar),
    **dict.fromkeys((cp.norm1, cp.norm_inf), cp.abs),
}
_REDUCTIONS = (Sum, cp.max, cp.min, cp.norm1, cp.norm_inf, cp.log_sum_exp, cp.quad_over_lin)
_SELECTIONS = (index, special_index)


@dataclass(frozen=True)
class Rolled:
    minimize: Any
    constraints: list[tuple[Any, tuple[str, ...]]]
    """Each with the names of its turns, if they have any."""
    members: dict[int, list[Any]]
    """By the id of each array that was joined, the variables that are its rows."""


def rolled_up(program: Program, of_model: Container[int], parts: dict[int, Any]) -> Rolled:
    """The same program, with its variables' bounds as constraints.

    The variables with ids in `of_model` are kept, and `parts` take the place of some others.
    """
    whole = cp.Problem(cp.Minimize(program.minimize), program.constraints)
    bounds = [bound for variable in whole.variables() for bound in variable.domain]
    own = [each for each in whole.variables() if each.id not in of_model and each.id not in parts]
    members = {}
    entries = dict(parts)
    for array, group in _joined(own):
        members[array.id] = group
        entries |= {variable.id: array[at] for at, variable in enumerate(group)}
    stated = [*program.constraints, *bounds]
    name_of = {id(each): name for name, each in named_constraints(program).items()}
    names = [name_of.get(id(each)) for each in stated]
    stems = [name and stem_of(name) for name in names]
    constraints = [
        (_with_sums(stack), tuple(filter(None, (names[turn] for turn in turns))))
        for stack, turns in _loops([_replaced(each, entries) for each in stated], stems)
    ]
    return Rolled(_with_sums(_replaced(whole.objective.args[0], entries)), constraints, members)


def stem_of(name: str) -> str:
    """A name without the numbers that a loop put into it."""
    return re.sub(r"[\W_]*\d[\W\d_]*", "", name)


def _joined(variables: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """An array for each group of many variables that are alike, in the order of their making."""
    alike: dict[tuple[str, tuple[int, ...]], list[Any]] = {}
    for variable in sorted(variables, key=lambda each: each.id):
        if variable.size and not odd_attributes(variable):
            stem = stem_of(variable.name()) if variable.name() != f"var{variable.id}" else ""
            alike.setdefault((stem, variable.shape), []).append(variable)
    for (stem, shape), group in alike.items():
        if len(group) >= FEWEST_VARIABLES:
            yield cp.Variable((len(group), *shape), name=stem or None), group


def odd_attributes(leaf: Any) -> list[str]:
    return [name for name, value in leaf.attributes.items() if name not in _BOUNDS and value]


def _replaced(node: Any, entries: dict[int, Any]) -> Any:
    if isinstance(node, cp.Variable):
        return entries.get(node.id, node)
    return rebuilt(node, [_replaced(argument, entries) for argument in node.args])


def rebuilt(node: Any, arguments: list[Any]) -> Any:
    return node if all(map(operator.is_, arguments, node.args)) else node.copy(arguments)


def _with_sums(node: Any) -> Any:
    if isinstance(node, AddExpression) and node.size == 1:
        terms = [cp.sum(each) if turns[1:] else each for each, turns in _loops(node.args)]
        if len(terms) < len(node.args):
            return _OPERATORS[AddExpression](*map(_with_sums, terms))
    if isinstance(node, Vstack) or (isinstance(node, Hstack) and node.ndim == 1):
        (stack, turns), *others = _loops(node.args)
        if turns[1:] and not others and stack.size == node.size:
            return cp.reshape(_with_sums(stack), node.shape, order="C")
    return rebuilt(node, list(map(_with_sums, node.args)))


def _loops(nodes: Any, stems: Any = None) -> Iterator[tuple[Any, list[int]]]:
    """Each loop's stack in the place of its first turn, and the other nodes as they are.

    Each comes with the places of its turns. Nodes whose names have different `stems` stay apart.
    """
    alike: dict[Hashable, list[int]] = {}
    for place, node in enumerate(nodes):
        alike.setdefault((_pattern(node), stems and stems[place]), []).append(place)
    found = {place: (node, [place]) for place, node in enumerate(nodes)}
    for first, *later in (each for each in alike.values() if len(each) >= FEWEST_TURNS):
        stack = _stacked([nodes[place] for place in (first, *later)])
        if stack.shape[:1] == (1 + len(later),):  # or else one thing is merely repeated
            found[first] = stack, [first, *later]
            for place in later:
                del found[place]
    yield from found.values()


def _kind(node: Any) -> str:
    if not node.size or not all(argument.size for argument in node.args):
        return "other"
    if not node.variables() and not node.parameters():
        return "number" if isinstance(node, cp.Expression) else "other"
    if isinstance(node, _SELECTIONS):
        return "entry"
    if type(node) in _OPERATORS or isinstance(node, Elementwise):
        is_entrywise = all(each.size == 1 or each.shape == node.shape for each in node.args)
        return "entrywise" if is_entrywise else "other"
    if node.size > 1:
        return "other"
    if type(node) is Sum and isinstance(node.args[0], _SELECTIONS):
        return "dot"
    if type(node) in _ON_SCALARS and all(argument.size == 1 for argument in node.args):
        return "entrywise"
    if type(node) in _REDUCTIONS and not any(each.variables() for each in node.args[1:]):
        return "reduction"
    is_product = type(node) is MulExpression and all(each.ndim == 1 for each in node.args)
    return "dot" if is_product and isinstance(_factors(node)[0], cp.Constant) else "other"


def _factors(product: Any) -> list[Any]:
    """The constant first."""
    return sorted(product.args, key=lambda factor: not isinstance(factor, cp.Constant))


def _source(node: Any) -> tuple[Any, Any]:
    """The array that an expression selects from, perhaps itself, and the flat places in that."""
    if type(node) not in _SELECTIONS:
        return node, np.arange(node.size)
    array, places = _source(node.args[0])
    return array, np.ravel(node.numeric([places.reshape(node.args[0].shape)])).astype(int)


def _pattern(node: Any) -> Hashable:
    """What all the turns of a loop have in common."""
    kind = _kind(node)
    if kind in ("entrywise", "reduction"):
        is_atom = issubclass(type(node), Elementwise)
        data = node.get_data() if is_atom else None  # such as a power
        settings = [getattr(each, "value", each) for each in data or ()]
        return node.__class__, node.shape, repr(settings), *map(_pattern, node.args)
    if kind == "entry":
        return kind, node.shape, _identity(_source(node)[0])
    if kind == "dot":
        return kind, _identity(_source(_factors(node)[-1])[0])
    return (kind, node.size) if kind == "number" else _identity(node)


def _identity(node: Any) -> Hashable:
    """The same for expressions that were built alike, as `model.f` is each time that it is used."""
    if isinstance(node, cp.Constant):
        return pickle.dumps(node.value)
    if not node.args:
        return id(node)
    return node.__class__, pickle.dumps(node.get_data()), *map(_identity, node.args)


def _stacked(turns: list[Any]) -> Any:
    """The stack of nodes with one pattern."""
    first = turns[0]
    kind = _kind(first)
    if kind == "number":
        values = np.array([dense(turn.value, (first.size,)) for turn in turns])
        values = values[:, 0] if np.all(values == values[:, :1]) else values
        is_shared = np.all(values == values[0])
        return _shared(cp.Constant(values[0])) if is_shared else cp.Constant(values)
    if kind == "entry":
        places = np.array([_source(turn)[1] for turn in turns])
        return _selected(_source(first)[0], places[:, 0] if first.size == 1 else places)
    if kind == "dot":
        return _products(turns)
    if kind == "other":
        return _shared(first)
    arguments = [_stacked(list(each)) for each in zip(*(turn.args for turn in turns), strict=True)]
    if kind == "reduction":
        return _reduced(first, arguments, len(turns))
    if first.size > 1:
        arguments = [each[:, None] if each.ndim == 1 else each for each in arguments]
    combine = (_OPERATORS | _ON_SCALARS).get(type(first))
    return combine(*arguments) if combine else first.copy(arguments)


def _shared(node: Any) -> Any:
    """The stack of turns that are all this node."""
    if not isinstance(node, cp.Expression) or not node.size or not node.shape:
        return node
    return cp.reshape(node, () if node.size == 1 else (1, node.size), order="C")


def _selected(array: Any, places: Any) -> Any:
    if np.array_equal(places.ravel(), np.arange(array.size)):
        return array if array.shape == places.shape else cp.reshape(array, places.shape, order="C")
    return array[np.unravel_index(places, array.shape)]


def _products(turns: list[Any]) -> Any:
    """Weighted sums of entries of one array, as a matrix times that array."""
    array = _source(_factors(turns[0])[-1])[0]
    require_small(len(turns) * array.size)
    matrix = np.zeros((len(turns), array.size))
    for row, turn in zip(matrix, turns, strict=True):
        *weights, operand = _factors(turn)
        np.add.at(row, _source(operand)[1], weights[0].value if weights else 1)
    return matrix @ _selected(array, np.arange(array.size))


def _reduced(atom: Any, arguments: list[Any], count: int) -> Any:
    """An atom that takes a turn's entries to a number, applied to each row of their stack."""
    if all(each.shape[:1] != (count,) for each in arguments):
        return _shared(atom)
    stack, *others = arguments
    stack = stack[:, None] if stack.ndim == 1 else stack
    stack = cp.broadcast_to(stack, (count, atom.args[0].size))
    if isinstance(atom, cp.quad_over_lin):
        return cp.sum(cp.square(stack), axis=1) / others[0]
    return type(atom)(stack, axis=1)
