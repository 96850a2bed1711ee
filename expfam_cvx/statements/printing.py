"""Print a piece of a statement as its author typed it, for a message.

cvxpy's own printing shows its class names, whole arrays, and the model's private variables.
"""

import contextlib
import re
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import AddExpression, Power, broadcast_to
from cvxpy.constraints import Equality, Inequality

from expfam_cvx._support.cvxpy_internals import (
    BinaryOperator,
    NegExpression,
    Promote,
    index,
    special_index,
)
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model
from expfam_cvx.objectives.model import functions_of

_DATA = "weights", "y", "targets", "diagonal", "labels"
_UNNAMED = {"var#": "variable", "param#": "cp.Parameter()"}
_SIGNS: dict[type, str] = {AddExpression: "+", Inequality: "<=", Equality: "=="}
LONGEST = 80
"""Characters of an expression in a message: about a line."""


def as_typed(operand: Any, model: Model | None = None, most: int = LONGEST) -> str:
    """An expression in one line, with the model's names and without the entries of its arrays.

    Further functions are g1, g2 and so on.
    """
    text = _text(operand, model).replace("+ -", "- ")
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _text(node: Any, model: Model | None) -> str:
    for number, function in enumerate(functions_of(model) if model else ()):
        if name := _name_in_model(node, function):
            return f"g{number}.{name}" if number else f"model.{name}"
    if isinstance(node, cp.Constant):
        return f"{np.ravel(node.value)[0]:g}" if node.shape == () else "array"
    if isinstance(node, cp.Variable | cp.Parameter):
        return _UNNAMED.get(re.sub(r"\d+$", "#", node.name()), node.name())
    parts = [_text(each, model) for each in node.args]
    if sign := _SIGNS.get(type(node)):
        return f" {sign} ".join(parts)
    if isinstance(node, Promote | broadcast_to | cp.Minimize | cp.Maximize):
        return parts[0]
    if isinstance(node, BinaryOperator):
        return f" {node.OP_NAME} ".join(map(_bracketed, parts))
    if isinstance(node, NegExpression):
        return f"-{_bracketed(parts[0])}"
    if isinstance(node, index | special_index):
        key = node.key if isinstance(node, special_index) else node.get_data()[1]
        return f"{_bracketed(parts[0])}[{_key(key)}]"
    return _call(node, parts)


def _call(node: Any, arguments: list[str]) -> str:
    name = type(node).__name__.removesuffix("Approx")
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if isinstance(node, cp.quad_over_lin) and arguments[1] == "1":
        return f"sum_squares({arguments[0]})"
    if isinstance(node, Power):
        arguments = [*arguments, _text(node.p, None)]
    if isinstance(node, cp.Pnorm):
        arguments = [*arguments, f"{float(node.original_p):g}"]
    return f"{name}({', '.join(arguments)})"


def _key(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_key, key))
    if isinstance(key, slice):
        ends = ["" if end is None else str(end) for end in (key.start, key.stop, key.step)]
        return ":".join(ends).removesuffix(":")
    return "array" if np.ndim(key) else str(key)


def _bracketed(text: str) -> str:
    """In brackets, if it has an operator outside all brackets of its own."""
    bare = text
    count = 1
    while count:
        bare, count = re.subn(r"\([^()]*\)|\[[^\[\]]*\]", "", bare)
    return f"({text})" if " " in bare else text


def _name_in_model(node: Any, model: Model) -> str | None:
    if any(node is each for each in model._at_points):
        return "at(Z)"
    for name, expression in vars(model).items():
        if expression is node and not name.startswith("_"):
            return name
    if isinstance(node, cp.Constant) and node.shape == (model.n_samples,):
        for name in _DATA:
            with contextlib.suppress(InputError):  # which a model raises for what it lacks
                if np.array_equal(node.value, getattr(model, name)):
                    return name
    return None
