"""Which statements and solvers a comparison has."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.errors import InputError
from expfam_cvx.formulations import (
    Statement,
    default_form,
    derive,
    forms,
    formulate,
    require_form,
    state,
)
from expfam_cvx.formulations.statement import FORMS
from expfam_cvx.losses.general import Canonical
from expfam_cvx.objectives import Writer
from expfam_cvx.problem import Problem
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.attempts import NATIVE
from expfam_cvx.solvers.dispatch import solver_name

DERIVED = "derived dual"
"""What a user's hand-written dual is held against."""


@dataclass(frozen=True)
class Entrant:
    """A built-in form, or the caller's function, written in the variables of `form`."""

    name: str
    form: str
    write: Writer | None = None

    def state(self, problem: Problem) -> Statement:
        if self.write is None:
            return derive(problem) if self.name == DERIVED else formulate(problem, self.form)
        canonical = Canonical(problem.sample, self.write)
        needed = ("a",) if canonical.written.minimize is None else ("margins", "scores")
        if not canonical.uses(*needed):
            raise InputError(
                f"The statement {self.name!r} is not over the problem's variables. A primal "
                "(minimize=) uses model.margins or model.f, and a dual (maximize=) uses model.a."
            )
        return state(problem, self.form, self.write, canonical)

    def solvers(self, problem: Problem, named: list[str] | None, seconds: float) -> list[str]:
        """Those that can take it. A statement that is too large is not even built."""
        if not residuals.size_obstacle(problem, self.form, seconds):
            return residuals.solvers_for(self.state(problem).cvxpy_problem, named)
        has_cones = problem.loss.is_likelihood
        usual = [name for name in residuals.USUAL[has_cones:] if name in backends.installed()]
        return [name for name in named or usual if name != NATIVE] or [""]


def entrants_of(problem: Problem, chosen: Any, statements: Any) -> list[Entrant]:
    """The chosen forms, and then the caller's statements."""
    names = list(forms(problem)) if chosen is None else _names("forms", chosen)
    for form in names:
        require_form(problem, form)
    entrants = [Entrant(form, form) for form in names]
    if chosen is None and problem.objective.has_dual and not problem.is_built_in:
        entrants.append(Entrant(DERIVED, "dual"))
    for name, write in _named(statements):
        if not callable(write):
            raise InputError(
                f"The statement {name!r} must be a function that takes a Model and returns a "
                f"Program, not {type(write).__name__}."
            )
        if name in (NATIVE, *(entrant.name for entrant in entrants)):
            raise InputError(
                f"The name {name!r} is taken. Name the statements, as in "
                'statements={"mine": function}.'
            )
        try:
            form = default_form(problem, Canonical(problem.sample, write))
        except InputError as error:
            raise InputError(f"In the statement {name!r}: {error}") from error
        entrants.append(Entrant(name, form, write))
    return entrants


def chosen_solvers(problem: Problem, solvers: Any) -> list[str] | None:
    """The caller's solvers, as they are reported."""
    if solvers is None:
        return None
    names = list(dict.fromkeys(map(solver_name, _names("solvers", solvers))))
    usable = [name for name in residuals.READABLE if name in backends.installed()]
    usable += [NATIVE] * problem.loss.is_closed_form
    if not names or not set(names) <= set(usable):
        stray = listing([name for name in names if name not in usable]) or "an empty list"
        raise InputError(
            f"solvers cannot be {stray}. A comparison needs a solver that is installed, takes this "
            f"objective, and has residuals that can be read: {listing(usable)}."
        )
    return names


def _names(argument: str, names: Any) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise InputError(f"{argument} must be a name or a list of names, not {names!r}.")
    return list(dict.fromkeys(listed))


def _named(statements: Any) -> list[tuple[str, Any]]:
    if statements is None:
        return []
    if isinstance(statements, Mapping):
        return [(str(name), write) for name, write in statements.items()]
    listed = list(statements) if isinstance(statements, Iterable) else [statements]
    names = [getattr(write, "__name__", "") for write in listed]
    # A lambda has no name, and a function called "dual" must not pass for the built-in form.
    taken = {NATIVE, *FORMS, *(name for name in names if names.count(name) > 1)}
    return [
        (name if name.isidentifier() and name not in taken else f"statement {number}", write)
        for number, (name, write) in enumerate(zip(names, listed, strict=True), 1)
    ]
