"""Which statements and solvers a comparison has."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx._support.inputs import listing, map_numbers
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.analysis.compare.plain_cvxpy import fresh_copy
from expfam_cvx.analysis.compare.predicted import Probed, is_theta_predicted
from expfam_cvx.analysis.compare.unreadable import (
    FAULTS,
    cause_of,
    require_finite,
    require_own_variables,
    require_statement,
)
from expfam_cvx.errors import InputError
from expfam_cvx.formulations import Statement, default_form, derive, forms, require_form, state
from expfam_cvx.formulations.in_cvxpy import COST_OF_A_VARIABLE, FORMS, in_form
from expfam_cvx.objectives import Model, Objective, Program, Writer, is_trusted
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import NATIVE
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.backends import solver_name
from expfam_cvx.solvers.jobs import native_form
from expfam_cvx.statements.broadcasting import refuse_broadcasting, written_by
from expfam_cvx.statements.canonical import Canonical
from expfam_cvx.statements.convexity import cvxpy_problem_of

DERIVED = "derived dual"
"""What a user's hand-written dual is held against."""


Own = Writer | Objective | cp.Problem
"""A statement of the caller's."""


@dataclass(frozen=True)
class Entrant:
    """A built-in form, or the caller's function, written in the variables of `form`."""

    name: str
    form: str
    size: int
    """About how many coefficients it has."""
    write: Writer | None = None
    plain: cp.Problem | None = None
    """The caller's statement, if it has variables of its own in place of the model's."""
    is_divided: bool = False
    """Whether a primal may divide its scores between theta and the rest in a way of its own."""
    fault: str = ""
    """Why the caller's statement cannot be read, if it cannot."""

    @property
    def is_in_statements(self) -> bool:
        return bool(self.write or self.plain or self.fault)

    def state(self, problem: Problem) -> Statement | cp.Problem:
        if self.plain is not None:
            return fresh_copy(self.plain)
        if self.write is None:
            return derive(problem) if self.name == DERIVED else in_form(problem, self.form)
        return state(problem, self.form, self.write, Canonical(posed(problem).sample, self.write))

    def obstacle(self, seconds: float, solver: str = "") -> str | None:
        """Why it is too large for `solver`, or for every solver."""
        return residuals.too_large(self.size, seconds, solver)

    def solvers(self, problem: Problem, named: list[str] | None, seconds: float) -> list[str]:
        """Those that can take it. A statement that is too large is not even built."""
        if self.fault:
            return []
        if not self.obstacle(seconds):
            return residuals.solvers_for(in_cvxpy(self.state(problem)), named)
        unfit = "OSQP" if posed(problem).loss.is_likelihood else None  # it has no exponential cone
        usual = [name for name in residuals.USUAL if name in backends.installed() and name != unfit]
        return [name for name in named or usual if name != NATIVE] or [""]


def in_cvxpy(statement: Statement | cp.Problem) -> cp.Problem:
    return statement.cvxpy_problem if isinstance(statement, Statement) else statement


def entrants_of(problem: Problem, chosen: Any, statements: Any) -> list[Entrant]:
    """The chosen forms, and then the caller's statements."""
    names = list(forms(problem)) if chosen is None else _names("forms", chosen)
    for form in names:
        require_form(problem, form)
    entrants = [Entrant(form, form, residuals.size_of(problem, form)) for form in names]
    if chosen is None and problem.objective.has_dual and not is_trusted(problem.objective, "dual"):
        entrants.append(Entrant(DERIVED, "dual", residuals.size_of(problem, "dual")))
    for name, own in _named(statements):
        if name in (NATIVE, *(entrant.name for entrant in entrants)):
            raise InputError(
                f"The name {name!r} is taken. Name the statements, as in "
                'statements={"mine": function}.'
            )
        try:
            entrants.append(_own_entrant(problem, name, own))
        except FAULTS as error:
            entrants.append(Entrant(name, "", 0, fault=cause_of(error)))
    return entrants


def _own_entrant(problem: Problem, name: str, own: Own) -> Entrant:
    require_statement(problem, own)
    write: Writer = partial(program_of, own)
    sample = posed(problem).sample
    canonical = Canonical(sample, write)
    require_finite(canonical.problem)
    functions = canonical.functions
    is_primal = any(each.uses("margins", "scores", "at", "theta", "alpha") for each in functions)
    is_dual = any(each.uses("a") for each in functions)
    if is_primal or is_dual:
        if not (is_dual if canonical.written.minimize is None else is_primal):
            write = partial(_turned, write)
            canonical = Canonical(sample, write)
        return _in_the_model(problem, name, write, canonical)
    require_own_variables(canonical)
    plain = cvxpy_problem_of(canonical.written)
    size = sum(np.size(each.value) for each in plain.constants())
    size += COST_OF_A_VARIABLE * sum(each.size for each in plain.variables())
    return Entrant(name, "", size, plain=plain)


def _in_the_model(problem: Problem, name: str, write: Writer, canonical: Canonical) -> Entrant:
    """A primal also gets the points at which it will be held against the optimum."""
    is_divided = False
    if canonical.written.minimize is not None:
        is_divided = not (is_theta_predicted(problem) and is_theta_predicted(problem, canonical))
        if is_divided:
            write = Probed.of(problem, write, canonical) or write
        elif posed(problem).loss.sample.grown_from:
            write = partial(_covering, problem, write)
        canonical = Canonical(posed(problem).sample, write)
    form = default_form(problem, canonical)
    size = residuals.size_of(problem, form, canonical)
    return Entrant(name, form, size, write, is_divided=is_divided)


def _covering(problem: Problem, write: Writer, model: Model) -> Program:
    """With the problem's own points first, so that its expansion can express the optimal theta."""
    sample = posed(problem).loss.sample
    model.at(sample.reader.as_given(sample.X[len(problem.data) :]))
    return write(model)


def program_of(own: Own, model: Model) -> Any:
    """What the caller has written, with a cvxpy problem as a `Program`."""
    if isinstance(own, Objective):
        own = map_numbers(own, float).primal
    written: Any = own
    parameters = list(signature(own).parameters) if callable(own) else []
    if not isinstance(own, cp.Problem):
        try:
            if parameters:
                signature(own).bind(model)
        except TypeError:
            raise InputError(
                f"It takes ({', '.join(parameters)}), where a statement takes a Model or nothing. "
                "Call it yourself, and give the cvxpy Problem that it returns."
            ) from None
        written = written_by(own, model) if parameters else written()
    if not isinstance(written, cp.Problem):
        return written
    if not parameters:  # then a message must not name the model's arrays
        refuse_broadcasting(written, None)
    goal = written.objective.expr
    constraints = written.constraints
    if isinstance(written.objective, cp.Minimize):
        return Program(minimize=goal, subject_to=constraints)
    return Program(maximize=goal, subject_to=constraints)


def _turned(write: Writer, model: Model) -> Program:
    """A dual that is minimised, as for a QP solver, or a primal that is maximised."""
    program = write(model)
    if program.minimize is not None:
        return replace(program, minimize=None, maximize=-program.minimize)
    assert program.maximize is not None
    return replace(program, minimize=-program.maximize, maximize=None)


def chosen_solvers(problem: Problem, solvers: Any) -> list[str] | None:
    """The caller's solvers, as they are reported."""
    if solvers is None:
        return None
    names = list(dict.fromkeys(map(solver_name, _names("solvers", solvers))))
    usable = [name for name in residuals.READABLE if name in backends.installed()]
    if native_form(problem):
        usable.append(NATIVE)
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
    is_list = isinstance(statements, Iterable) and not isinstance(statements, str)
    listed = list(statements) if is_list else [statements]
    names = [_own_name(own) for own in listed]
    # A function called "dual" must not pass for the built-in form.
    taken = {NATIVE, *FORMS, *(name for name in names if names.count(name) > 1)}
    return [
        (name if name and name not in taken else f"statement {number}", own)
        for number, (name, own) in enumerate(zip(names, listed, strict=True), 1)
    ]


def _own_name(own: Any) -> str:
    """A lambda has none, and nor has what fails to give one."""
    with suppress(*FAULTS):
        if isinstance(own, Objective):
            return repr(own)
        if own.__name__.isidentifier():
            return str(own.__name__)
    return ""
