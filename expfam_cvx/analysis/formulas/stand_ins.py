"""State a statement that has germs in it for cvxpy, which knows only floats.

The user's code runs on the germs themselves, so its arithmetic and its branches are exact. Whenever
cvxpy asks for the float of one, it gets a random *tag*, which shows afterwards where in the
expressions the germ has gone. There each tag gives way to a *stand-in* of the germ's sign.

Stand-ins that multiply one another are on different *levels*. So cvxpy's coefficients are affine
in the sizes of those on any one level, where the size of a divisor is that of its reciprocal.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.cvxpy_internals import (
    AffAtom,
    Atom,
    Concatenate,
    DivExpression,
    Hstack,
    Huber,
    Promote,
    Vstack,
)
from expfam_cvx._support.sparse import dense
from expfam_cvx.analysis.formulas.lettering import LetteredProblem, Lettering
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model, Program, Written, name_of
from expfam_cvx.objectives.model import functions_of
from expfam_cvx.objectives.program import named_constraints
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fractions
from expfam_cvx.solvers.exact.germs import Germ
from expfam_cvx.statements.convexity import with_arguments

Key = tuple[int, str]
"""A level, and a formula as text. The stand-ins that share both are of one size."""
SizeOf = Callable[[Key, Any], Any]
"""Gives a stand-in's size, from its key and its true size."""
LARGEST_SIZE = 3

_Role = Literal["term", "divisor", "matrix"]
_SIDE_BY_SIDE = (
    *(cp.AddExpression, cp.Constraint, cp.maximum, cp.minimum),
    *(Concatenate, Hstack, Vstack),
)
"""The nodes that never multiply one of their arguments by another."""
_AS_IT_IS = (Promote, cp.broadcast_to, cp.psd_wrap)
"""Those that only repeat their argument."""
_OF_THE_SECOND: dict[type, _Role] = {
    DivExpression: "divisor",
    cp.quad_over_lin: "divisor",
    cp.QuadForm: "matrix",
}
"""The role of a node's second argument."""

_NOT_RATIONAL = (
    "cannot be stated with a letter in it. A formula can be added, multiplied, divided, compared, "
    "raised to a whole power and used in cvxpy's expressions. It cannot be made a float, be passed "
    "to sqrt, or be an option such as bounds=. To put it into an array, use np.where."
)
_IN_CVXPY = (
    "The statement applies a function of cvxpy's, or a division, to an expression that has the "
    "letter and no variable. Compute that number with Python's operators, as in weights.sum()."
)


def with_stand_ins(lettering: Lettering, size_of: SizeOf) -> Problem:
    """A problem in floats, whose statement has been compiled."""
    problem = lettering.problem
    objective = lettering.objective(posed(problem).objective)
    name = name_of(objective)
    substitution = _Substitution(size_of)

    def write(model: Model) -> Program:
        vars(model).update(_lettered_data(lettering))
        lettering.letter.as_float = substitution.tag
        try:
            program = objective.primal(model)
        finally:
            lettering.letter.as_float = None
        if "X" in lettering.tables and any("diagonal" in vars(g) for g in functions_of(model)[1:]):
            raise InputError(f"{name} reads a further function's diagonal, so X cannot vary.")
        return substitution.in_program(program)

    write.__name__ = name
    stated = problem.replace(objective=Written(write, objective.labelled, objective.regression))
    try:
        _ = posed(stated).statement_loss.canonical.program
    except (TypeError, ValueError, AttributeError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{name} {_NOT_RATIONAL} It failed with: {error}") from error
    return stated


def _lettered_data(lettering: Lettering) -> dict[str, Numbers]:
    """Those of a model's attributes that depend on the letter."""
    data = LetteredProblem(lettering, lettering.problem)
    found = {}
    if "sample_weight" in lettering.tables:
        found["weights"] = data.weights
    if "y" in lettering.tables:
        found["targets"] = data.targets[data.rows]
    if lettering.of_kernel or "X" in lettering.tables:
        found["diagonal"] = data.gram.diagonal()
    return {name: as_fractions(table) for name, table in found.items()}


class _Substitution:
    """It hands out the tags of one run, and then puts stand-ins in their places."""

    def __init__(self, size_of: SizeOf) -> None:
        self._size_of = size_of
        self._random = np.random.default_rng(0)
        self._tags: dict[str, float] = {}
        self._germs: dict[float, Germ] = {}
        self._done: dict[tuple[int, int, _Role], tuple[Any, int]] = {}

    def tag(self, germ: Germ) -> float:
        # In other hands than cvxpy's, the float could be compared or rooted without our knowledge.
        asker = sys._getframe(2).f_globals["__name__"]  # the caller of Germ.__float__
        if not asker.startswith("cvxpy."):
            raise TypeError(f"{germ} is a formula, and a number is needed")
        tag = self._tags.setdefault(str(germ), germ.sign() * self._random.uniform(1, 2))
        if tag:
            self._germs[tag] = germ
        return tag

    def in_program(self, program: Program) -> Program:
        """Without any decision=, which has no say in the optimum."""

        def new(part: Any) -> Any:
            return self._in(part, 0, "term")[0] if hasattr(part, "args") else part

        named = {name: new(each) for name, each in named_constraints(program).items()}
        return replace(
            program,
            minimize=new(program.minimize),
            margin=new(program.margin),
            subject_to=named or [*map(new, program.subject_to)],
            decision=None,
        )

    def _in(self, node: Any, level: int, role: _Role) -> tuple[Any, int]:
        """The node with stand-ins from a level upwards, and the first level that it leaves free."""
        key = id(node), level, role
        if key not in self._done:
            substitute = self._in_constant if isinstance(node, cp.Constant) else self._in_arguments
            self._done[key] = substitute(node, level, role)
        return self._done[key]

    def _in_arguments(self, node: Any, level: int, role: _Role) -> tuple[Any, int]:
        roles = [role if isinstance(node, _AS_IT_IS) else "term" for _ in node.args]
        if type(node) in _OF_THE_SECOND:
            roles[1] = _OF_THE_SECOND[type(node)]
        arguments = []
        free = level
        for argument, its_role in zip(node.args, roles, strict=True):
            first = level if isinstance(node, _SIDE_BY_SIDE) else free
            new, end = self._in(argument, first, its_role)
            arguments.append(new)
            free = max(free, end)
        is_curved = isinstance(node, Atom) and not isinstance(node, AffAtom)
        is_sum_below_the_line = role == "divisor" and not isinstance(node, _AS_IT_IS)
        if free > level and not node.variables() and (is_curved or is_sum_below_the_line):
            raise InputError(_IN_CVXPY)
        if isinstance(node, Huber):  # its threshold is a coefficient, but no argument
            threshold, free = self._in(node.M, free, "term")
            return cp.huber(arguments[0], threshold.value), free
        return with_arguments(node, arguments), free

    def _in_constant(self, node: Any, level: int, role: _Role) -> tuple[Any, int]:
        values = np.array(dense(node.value))
        is_tag = np.isin(values, list(self._germs))
        if not is_tag.any():
            return node, level
        values[is_tag] = [self._stand_in(self._germs[tag], level, role) for tag in values[is_tag]]
        if role == "matrix":
            values += self._shift(values * ~is_tag, level)
        # cvxpy merges expressions that are equal, and no two stand-ins must pass for that.
        return cp.Constant(values) + 0 * cp.Constant(len(self._done)), level + 1

    def _stand_in(self, germ: Germ, level: int, role: _Role) -> float:
        power = -1 if role == "divisor" else 1
        size = abs(germ) ** power
        return germ.sign() * float(self._size_of((level, str(size)), size)) ** power

    def _shift(self, constants: Floats, level: int) -> Floats:
        """A diagonal whose true size is 0. It keeps a matrix of stand-ins definite (Gershgorin)."""
        bound = len(constants) * math.ceil(np.abs(constants).max() + LARGEST_SIZE)
        return float(self._size_of((level, "shift"), 0)) * bound * np.eye(len(constants))
