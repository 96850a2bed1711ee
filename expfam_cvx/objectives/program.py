"""What a statement returns: an objective, its constraints, and what it predicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp

from expfam_cvx.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Program:
    """An objective to minimize (a primal) or to maximize (a dual), and its constraints."""

    minimize: cp.Expression | None = None
    maximize: cp.Expression | None = None
    margin: cp.Constraint | None = None
    """In a primal, `model.margins >= ...`. Its multiplier is dual_alpha."""
    moments: cp.Constraint | None = None
    """In a dual without a prior, `model.v == 0`. Its multiplier is theta."""
    subject_to: Sequence[cp.Constraint] | Mapping[str, cp.Constraint] = ()
    """Those that have names come back in `Solution.multipliers`."""
    decision: Callable[[Any], cp.Expression] | None = None
    """What is predicted at points Z, in `model.at(Z)` and the statement's variables."""

    def __post_init__(self) -> None:
        if (self.minimize is None) == (self.maximize is None):
            raise InputError("A Program takes exactly one of minimize= and maximize=.")
        if any(isinstance(g, cp.Minimize | cp.Maximize) for g in (self.minimize, self.maximize)):
            raise InputError("A Program takes an expression, without cp.Minimize or Maximize.")
        if self.decision is not None and not callable(self.decision):
            raise InputError(
                "decision= takes a function of new points, as in decision=lambda Z: model.at(Z)."
            )
        given: Any = self.subject_to
        if isinstance(given, Mapping):
            _check_names(given)
            vars(self).update(subject_to=dict(given))
        elif not isinstance(given, Sequence):  # a generator could be read only once
            is_many = isinstance(given, Iterable) and not isinstance(given, cp.Expression)
            vars(self).update(subject_to=list(given) if is_many else [given])

    @property
    def constraints(self) -> list[cp.Constraint]:
        """All of them, in one list."""
        given = self.margin, self.moments, *_listed(self)
        # One that is given twice, as `margin=` and by name, would share its multipliers.
        return list({id(each): each for each in given if each is not None}.values())


def named_constraints(program: Program) -> Mapping[str, cp.Constraint]:
    return program.subject_to if isinstance(program.subject_to, Mapping) else {}


def with_constraints(program: Program, *more: cp.Constraint) -> Program:
    """With more in `subject_to`, which is then a list."""
    return replace(program, subject_to=[*_listed(program), *more]) if more else program


def _listed(program: Program) -> Iterable[cp.Constraint]:
    given = program.subject_to
    return given.values() if isinstance(given, Mapping) else given


def _check_names(constraints: Mapping[Any, Any]) -> None:
    seen: dict[int, str] = {}
    for name, constraint in constraints.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"In subject_to, a constraint's name must be text, not {name!r}.")
        if isinstance(constraint, list | tuple):
            raise InputError(
                f"subject_to[{name!r}] is a list, but a name takes one constraint. Give each its "
                "own name, or stack their sides with cp.hstack."
            )
        if isinstance(constraint, cp.Constraint) and id(constraint) in seen:
            raise InputError(
                f"In subject_to, {seen[id(constraint)]!r} and {name!r} are one constraint. "
                "Leave one out."
            )
        seen[id(constraint)] = name
