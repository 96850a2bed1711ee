"""One of the two formulations, and its proved optimum on a data set."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from expfam_cvx._support.inputs import map_numbers
from expfam_cvx.analysis.compare.lineup import program_of
from expfam_cvx.analysis.counterexample.dual_as_primal import dual_as_primal
from expfam_cvx.errors import InputError, NoOptimumError, NotSeparableError
from expfam_cvx.objectives import Model, Objective, Program, Writer, Written, is_trusted
from expfam_cvx.predictor import Predictor
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.arithmetic import as_fraction
from expfam_cvx.solvers.exact.exact_solution import converted, in_floats, solution_of, with_geometry
from expfam_cvx.solvers.exact.rational_optima import statement_optimum
from expfam_cvx.solvers.exact.rational_problem import obstacle
from expfam_cvx.solvers.exact.rational_statement import RationalStatement, statement_obstacle
from expfam_cvx.solvers.exact.roots import root
from expfam_cvx.solvers.exact.stated_fields import statement_fields
from expfam_cvx.solvers.solving import solve
from expfam_cvx.statements.canonical import Canonical

Number = Fraction | float

MOST_UNGUIDED = 60
"""Up to so many unknowns, pivoting from nothing is quicker than getting a guess from float64."""


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """One side's answer. Its numbers are Fractions, or else floats with a certificate."""

    name: str
    is_dual: bool
    value: Number | None
    """None if there is proved to be no optimum."""
    bounds: tuple[Number, Number] | None
    """The true value lies between them. In fractions they are equal."""
    reason: str
    """Why there is no optimum, if there is none."""
    _problem: Problem
    _solved: Solution | ExactSolution | None = None
    """For a dual, these two are those of `dual_as_primal`, whose function is v(a)."""

    @property
    def solution(self) -> Solution | ExactSolution | None:
        """A primal's whole answer."""
        return None if self.is_dual else self._solved

    @property
    def dual_alpha(self) -> Any:
        """A primal's multipliers, or a dual's `model.a`, shaped as in a solution."""
        if self._solved is None:
            return None
        if not self.is_dual:
            return self._solved.dual_alpha
        layout = posed(self._problem).layout
        a = self._solved.variables["a"]
        return a[:, 0] if layout.is_flat else layout.widen(a)

    @cached_property
    def _predictor(self) -> Predictor:
        predictor = predictor_of(in_floats(self._solved))
        return replace(predictor, why_no_scores=None) if self.is_dual else predictor

    def __repr__(self) -> str:
        return f"<Optimum of {self.name}: {'none' if self.value is None else self.value}>"


UNBOUNDED = "its objective improves without end"
INFEASIBLE = "its constraints cannot all be met"
UNATTAINED = "its objective keeps improving along a ray"
"""With cones, the value may have a finite limit there."""


@dataclass(frozen=True)
class Side:
    """An objective, or a function that writes a primal or a dual."""

    given: Objective | Writer
    name: str

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.given, Objective) and is_trusted(self.given)

    def write(self, model: Model) -> Any:
        _ = model.weights  # to ignore them is here a difference, and no reason for a refusal
        given = map_numbers(self.given, float)
        return program_of(given.primal if isinstance(given, Objective) else given, model)

    def optimum(self, setting: Problem) -> Optimum:
        """On the data of `setting`, whose own objective only says how y is read."""
        if self.is_built_in:
            return optimum_of(setting.replace(objective=self.given), self.name)
        sample = posed(setting).sample
        reading = Canonical(sample, self.write)
        if not (reading.uses("a") or reading.reads("v")):
            return optimum_of(rewritten(setting, self._minimised, self.name), self.name)
        if reading.is_extended or set(reading.variables) != {"a"}:
            raise InputError(
                "A dual uses model.a, model.v and model.balance, and none of a primal's variables."
            )
        write = partial(dual_as_primal, self._minimised, sample)
        problem = rewritten(setting.replace(intercept=False), write, self.name)
        return optimum_of(problem, self.name, is_dual=True)

    def _minimised(self, model: Model) -> Program:
        """As in `compare`, a dual may be minimised, and a primal maximised, with the other sign."""
        program: Program = self.write(model)
        if program.maximize is None:
            return program
        return replace(program, minimize=-program.maximize, maximize=None)


def rewritten(problem: Problem, write: Writer, name: str) -> Problem:
    """With another primal, which reads y in the same way."""

    def named(model: Model) -> Program:
        return write(model)

    named.__name__ = name
    task = problem.objective
    return problem.replace(objective=Written(named, task.labelled, task.regression))


def optimum_of(problem: Problem, name: str, is_dual: bool = False) -> Optimum:
    """That of a built-in objective, or of one that was `rewritten`."""
    loss = posed(problem).loss
    try:
        solved = _solved(problem)
    except NotSeparableError:
        return Optimum(name, is_dual, None, None, INFEASIBLE, problem)
    except NoOptimumError:
        has_cones = loss.is_likelihood or not (
            loss.is_closed_form or posed(problem).statement_loss.canonical.is_quadratic
        )
        return Optimum(name, is_dual, None, None, UNATTAINED if has_cones else UNBOUNDED, problem)
    value: Any = solved.value
    low = high = value
    if isinstance(solved, Solution):
        certificate = solved.certificate
        error = certificate.error * max(abs(value), abs(certificate.dual_value))
        low = min(value, certificate.dual_value) - error
        high = value + error
    if is_dual:
        return Optimum(name, is_dual, 0 - value, (0 - high, 0 - low), "", problem, solved)
    return Optimum(name, is_dual, value, (low, high), "", problem, solved)


def _solved(problem: Problem) -> Solution | ExactSolution:
    """In fractions, unless there are none or they would be those of rounded coefficients."""
    if posed(problem).loss.is_closed_form:
        return solve(problem) if obstacle(problem) else exact(problem)
    if statement_obstacle(problem):
        return solve(problem)
    statement = RationalStatement(problem)
    if statement.written.n_rounded:
        return solve(problem)
    if sum(statement.program.A.shape) > MOST_UNGUIDED:
        return exact(problem)
    fields = converted(
        statement_fields(statement, *statement_optimum(statement, None)), as_fraction
    )
    return solution_of(problem, with_geometry(problem, fields, root))
