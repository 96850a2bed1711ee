"""Solve a statement, and measure the answer by that statement's own optimality conditions.

Every solver gets a cone program, and `ConeProgram` gives the residuals of its KKT conditions. Each
is priced here in units of the objective, which tells how far the solver's value may be off.
"""

from dataclasses import dataclass
from math import prod

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.cones.cone_program import ConeProgram
from expfam_cvx.formulations.in_cvxpy import COST_OF_A_VARIABLE, n_coefficients
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.cone_adapter import ADAPTERS
from expfam_cvx.statements.canonical import Canonical

USUAL = ("OSQP", "ECOS", "CLARABEL")
READABLE = tuple(ADAPTERS)
"""The solvers whose raw answers the cone adapter reads."""

ACCURATE = 1e-6
"""An answer counts only if its own relative error is at most this."""

TIME_LIMIT = 20.0
"""The seconds that one solver is given for one statement, unless the caller says otherwise."""
MOST_COEFFICIENTS = 1.1e6
"""What a solver can finish in that time: a kernel of full rank on a thousand rows."""
MOST_FOR_ECOS = 2e5
"""ECOS is slower, and cannot be stopped once it has begun."""
EQUAL_SIDES = 1e-11
"""The share by which rounding may part the two sides of an equation that holds."""


@dataclass(frozen=True)
class Outcome:
    """What a solver said, and how far its value may be from the statement's optimum."""

    word: str
    value: float = np.nan
    error: float = np.inf
    """Each residual, times the multiplier or the variable that goes with it."""
    primal_doubt: float = np.inf
    """The same for the constraints if the multipliers, at their length, lay the worst way."""
    residual: float = np.inf
    """What the answer misses, for each unit of a variable or a multiplier that it never found."""
    length: float = 0.0

    def doubt(self, length: float) -> float:
        """The error at worst, if the true variables are as long as the solver's or as `length`."""
        return self.error + self.primal_doubt + self.residual * max(length, self.length)


def solvers_for(statement: cp.Problem, named: list[str] | None = None) -> list[str]:
    """Those of the named solvers, or of the usual ones, that can take a statement."""
    capable = backends.capable(statement)
    return [solver for solver in named or USUAL if solver in capable]


def run(statement: cp.Problem, solver: str, seconds: float) -> Outcome:
    """Solve, which leaves the answer in the statement's variables, and measure it."""
    statement = cp.Problem(
        statement.objective, statement.constraints
    )  # the caller's stays unsolved
    word, program, pair = backends.run(statement, solver, tight=True, seconds=seconds)
    if word not in cp.settings.SOLUTION_PRESENT or program is None or pair is None:
        return Outcome(word)
    x, z = pair
    slacks = program.b - program.A @ x
    primal = program.excess(slacks) + EPS * program.row_terms(x)
    dual = np.abs(program.gradient(pair)) + program.dual_excess(z) @ abs(program.A)
    dual += EPS * program.column_sizes(pair)
    variable_units, row_units = _units(program)
    unseen = np.append(dual / variable_units, primal / row_units - primal)
    return Outcome(
        word,
        value=float(statement.solution.opt_val),
        error=float(np.abs(z) @ primal + np.abs(x) @ dual + abs(z @ slacks)),
        primal_doubt=float(np.linalg.norm(z) * np.linalg.norm(primal)),
        residual=float(np.linalg.norm(unseen)),
        length=float(np.linalg.norm(x)),
    )


def is_infeasible(statement: cp.Problem, length: float, seconds: float) -> bool:
    """Whether Farkas' lemma rules out every point up to `length` long.

    A feasible x has b'z >= x'A'z for each z in the dual cone. Clarabel offers a z that breaks it.
    """
    if not statement.constraints:
        return False
    feasibility = cp.Problem(cp.Minimize(0), statement.constraints)
    word, program, pair = backends.run(feasibility, "CLARABEL", tight=True, seconds=seconds)
    if word not in cp.settings.INF_OR_UNB or program is None or pair is None:
        return False
    rounding = len(pair.z) * EPS
    left_over = np.abs(program.gradient(pair)) + rounding * program.column_sizes(pair)
    left_over /= _units(program)[0]
    most = program.b @ pair.z + rounding * np.abs(program.b) @ np.abs(pair.z)
    return bool(most < -length * np.linalg.norm(left_over))


def passes(statement: cp.Problem, value: float, by: float, seconds: float) -> bool:
    """Whether a point is found that meets the constraints, and is better than `value` by `by`."""
    sign = 1 if isinstance(statement.objective, cp.Minimize) else -1
    progress = sign * (value - statement.objective.expr) / by
    search = _innermost([*statement.constraints, progress >= 1])
    word = backends.run(search, "CLARABEL", tight=True, seconds=seconds).word
    if word not in cp.settings.SOLUTION_PRESENT:
        return False
    with np.errstate(all="ignore"):
        return all(map(_holds, statement.constraints)) and bool(progress.value >= 1)


def size_of(problem: Problem, form: str, canonical: Canonical | None = None) -> int:
    """About how many coefficients a form has: of the problem, or of another statement."""
    inner = posed(problem)
    if canonical is None and not inner.loss.is_closed_form:
        canonical = inner.statement_loss.canonical
    shapes = [usage.shape for usage in canonical.functions] if canonical else [inner.layout.shape]
    return n_coefficients(problem, form, canonical) + COST_OF_A_VARIABLE * sum(map(prod, shapes))


def size_obstacle(problem: Problem, form: str, seconds: float, solver: str = "") -> str | None:
    """Why `solver`, or every cvxpy solver, would take far more than `seconds`."""
    return too_large(size_of(problem, form), seconds, solver)


def too_large(count: int, seconds: float, solver: str) -> str | None:
    """The same for any statement with `count` coefficients."""
    most = MOST_FOR_ECOS if solver == "ECOS" else MOST_COEFFICIENTS
    # A dense factorisation takes time in proportion to count ** 1.5.
    if count <= most * max(seconds / TIME_LIMIT, 1) ** (2 / 3):
        return None
    return f"too large for {solver or 'the cvxpy solvers'}, at about {count:.0e} coefficients"


def _units(program: ConeProgram) -> tuple[Floats, Floats]:
    """The largest coefficient of each variable, and of each constraint, up to 1.

    A variable in tiny units must be huge to count, and a solver may stop before it has grown. A
    tiny price shows such units too, and a bound on that variable alone does not.
    """
    c = program.q
    entries = abs(program.A).tocoo()
    entries.eliminate_zeros()
    rows = np.zeros(len(program.b))
    np.maximum.at(rows, entries.row, entries.data)
    is_shared = np.bincount(entries.row)[entries.row] > 1
    columns = np.sqrt(np.abs(program.P.diagonal()))
    np.maximum.at(columns, entries.col[is_shared], entries.data[is_shared])
    columns[columns == 0] = 1
    columns[c != 0] = np.minimum(columns, np.abs(c))[c != 0]
    rows[rows == 0] = 1
    return np.minimum(columns, 1), np.minimum(rows, 1)


def _innermost(constraints: list[cp.Constraint]) -> cp.Problem:
    """The program that looks for a point as deep inside the inequalities as it can, up to 1."""
    depth = cp.Variable(name="depth")
    tightened = [
        each.expr + depth <= 0 if isinstance(each, cp.constraints.Inequality) else each
        for each in constraints
    ]
    return cp.Problem(cp.Maximize(depth), [*tightened, depth <= 1])


def _holds(constraint: cp.Constraint) -> bool:
    """An inequality must hold exactly, and an equation to the last few digits of its sides."""
    size = max(1, *(np.abs(side.value).max() for side in constraint.args))
    allowed = EQUAL_SIDES * size if isinstance(constraint, cp.constraints.Equality) else 0
    return bool(np.max(constraint.violation()) <= allowed)
