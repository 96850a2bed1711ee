"""Roll up what a Python loop wrote, so that it reads as one formula with an index.

Scalar expressions are turns of one loop if they differ only in their constants, and in which entry
of an array they take. Their constraints become one between vectors, and their terms one sum.
"""

import functools
import operator
import pickle
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.constraints import Equality, Inequality

from expfam_cvx.objectives import Program

FEWEST_TURNS = 3
"""Two alike are as likely to be written out, like the two sides of a bound."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    AddExpression: lambda *terms: functools.reduce(operator.add, terms),
    NegExpression: operator.neg,
    cp.multiply: cp.multiply,
    MulExpression: cp.multiply,
    DivExpression: operator.truediv,
    Inequality: operator.le,
    Equality: operator.eq,
    **dict.fromkeys((Sum, Promote, cp.reshape), lambda scalar: scalar),
}
"""What each kind of node does to scalars, done to each entry of vectors."""


def rolled_up(program: Program) -> Program:
    constraints = [stack for stack, _ in _loops(program.constraints)]
    goal = _with_sums(cp.Minimize(program.minimize).args[0])
    return Program(minimize=goal, subject_to=list(map(_with_sums, constraints)))


def _with_sums(node: Any) -> Any:
    if isinstance(node, AddExpression) and node.size == 1:
        terms = [cp.sum(each) if is_loop else each for each, is_loop in _loops(node.args)]
        if len(terms) < len(node.args):
            return _OPERATORS[AddExpression](*map(_with_sums, terms))
    arguments = list(map(_with_sums, node.args))
    return node if all(map(operator.is_, arguments, node.args)) else node.copy(arguments)


def _loops(nodes: Any) -> Iterator[tuple[Any, bool]]:
    """Each loop's stack in the place of its first turn, and the other nodes as they are."""
    alike: dict[Hashable, list[int]] = {}
    for place, node in enumerate(nodes):
        alike.setdefault(_pattern(node), []).append(place)
    found = {place: (node, False) for place, node in enumerate(nodes)}
    for first, *later in (each for each in alike.values() if len(each) >= FEWEST_TURNS):
        stack = _stacked([nodes[place] for place in (first, *later)])
        if nodes[first].size < stack.size:  # or else one thing is merely repeated
            found[first] = stack, True
            for place in later:
                del found[place]
    yield from found.values()


def _kind(node: Any) -> str:
    if node.size != 1:
        return "other"
    if not node.variables() and not node.parameters():
        return "number" if isinstance(node, cp.Expression) else "other"
    if isinstance(node, index | special_index):
        return "entry"
    if all(argument.size == 1 for argument in node.args):
        return "scalar" if type(node) in _OPERATORS or isinstance(node, Elementwise) else "other"
    is_product = type(node) is MulExpression and all(each.ndim == 1 for each in node.args)
    return "dot" if is_product and isinstance(_factors(node)[0], cp.Constant) else "other"


def _factors(product: Any) -> list[Any]:
    """The constant first."""
    return sorted(product.args, key=lambda factor: not isinstance(factor, cp.Constant))


def _pattern(node: Any) -> Hashable:
    """What all the turns of a loop have in common."""
    kind = _kind(node)
    if kind == "scalar":
        data = node.get_data() if type(node) not in _OPERATORS else None  # such as a power
        settings = [getattr(each, "value", each) for each in data or ()]
        return node.__class__, repr(settings), *map(_pattern, node.args)
    if kind in ("entry", "dot"):
        return kind, _identity(_factors(node)[-1])
    return kind if kind == "number" else _identity(node)


def _identity(node: Any) -> Hashable:
    """The same for expressions that were built alike, as `model.f` is each time that it is used."""
    if isinstance(node, cp.Constant):
        return pickle.dumps(node.value)
    if not node.args:
        return id(node)
    return node.__class__, pickle.dumps(node.get_data()), *map(_identity, node.args)


def _stacked(turns: list[Any]) -> Any:
    """A vector of nodes with one pattern, or a scalar if they are all the same."""
    first, kind = turns[0], _kind(turns[0])
    if kind == "number":
        values = np.array([np.ravel(turn.value)[0] for turn in turns], dtype=float)
        return cp.Constant(values if np.ptp(values) else values[0])
    if kind == "entry":
        (array,) = first.args
        every = np.arange(array.size)
        places = [int(np.ravel(turn.numeric([every.reshape(array.shape)]))[0]) for turn in turns]
        flat = array if array.ndim == 1 else cp.vec(array, order="C")
        return flat if np.array_equal(places, every) else flat[places]
    if kind == "dot":
        return np.array([_factors(turn)[0].value for turn in turns]) @ _factors(first)[1]
    if kind == "other":
        return cp.reshape(first, (), order="C") if first.size == 1 and first.shape else first
    arguments = [_stacked(list(each)) for each in zip(*(turn.args for turn in turns), strict=True)]
    combine = _OPERATORS.get(type(first))
    return combine(*arguments) if combine else first.copy(arguments)
